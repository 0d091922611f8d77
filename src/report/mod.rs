//! A verdict or a snapshot to text, one file a format. Nothing here does I/O or picks an exit code.

pub mod escape;
pub mod json;
pub mod junit;
pub mod listing;
pub mod log;
pub mod problems;
pub mod style;
pub mod sycl;
pub mod terminal;
pub mod uuids;
pub mod verbose;
