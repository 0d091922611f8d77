//! The files and streams that commands share.

pub mod console;
pub mod input;
pub mod machine;
pub mod reports;
pub mod retry;
pub mod target;
