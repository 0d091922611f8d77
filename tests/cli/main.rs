//! The binary, tested from outside.
//!
//! Tests marked `ignore` need what `scripts/test` installs. That script runs them, and they fail if it is missing.

mod cuda;
mod expectations;
mod judging;
mod opencl;
mod reports;
mod supervision;
mod support;
