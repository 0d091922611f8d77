//! The binary, tested from outside.
//!
//! Tests marked `ignore` need what `scripts/test` installs. That script runs them, and they fail if it is missing.

mod causes;
mod cuda;
mod deep;
mod expectations;
mod health;
mod hip;
mod judging;
mod level_zero;
mod listing;
mod opencl;
mod pipelines;
mod plugins;
mod reports;
mod supervision;
mod support;
mod sycl;
mod system;
mod vulkan;
