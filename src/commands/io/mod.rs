//! The files and streams that commands share.

pub mod console;
pub mod github;
pub mod input;
pub mod machine;
pub mod reports;
pub mod results;
pub mod retry;
pub mod target;
