//! The command line.

use crate::facts::units::parse_duration;
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use std::path::PathBuf;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  devcheck builtin:gpu                     Does at least one GPU run a kernel?
  devcheck expect.yaml --junit report.xml  Gate a CI job
  devcheck list --launch                   What is here, and does it work?

Exit codes:
  0  ready    1  not ready    2  bad usage or input    3  devcheck could not do its job";

/// Tells whether a machine is ready for GPU work.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub check: CheckArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the devices that each backend sees
    List(ListArgs),
    /// Say what a diagnosis means and how to fix it
    Explain {
        /// A code from a report, such as `cuda-stub-library`. Without one, all are listed
        code: Option<String>,
    },
}

#[derive(Args)]
pub struct CheckArgs {
    /// The expectations: a path, `-` for standard input, or `builtin:NAME`
    #[arg(default_value = "expect.yaml", value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    #[command(flatten)]
    pub reports: ReportArgs,
    #[command(flatten)]
    pub machine: MachineArgs,
    /// Try again until the machine is ready, for at most this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "snapshot")]
    pub wait: Option<Duration>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write a JUnit XML report
    #[arg(long, value_name = "PATH")]
    pub junit: Vec<PathBuf>,
    /// Write a JSON result
    #[arg(long, value_name = "PATH")]
    pub json: Vec<PathBuf>,
}

#[derive(Args)]
pub struct MachineArgs {
    /// Use a recorded machine (a snapshot or a JSON result), and load no driver
    #[arg(long, value_name = "PATH")]
    pub snapshot: Option<PathBuf>,
    /// The deadline of each probe [default: the file's, or 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Junit,
}

#[derive(Args)]
pub struct ListArgs {
    /// Look through this backend only; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub backend: Vec<String>,
    /// Show every fact of every platform and device
    #[arg(long, short)]
    pub verbose: bool,
    /// Launch a kernel on each device and verify its answer
    #[arg(long)]
    pub launch: bool,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: ListFormat,
    /// Also write the whole listing as a log, for a bug report
    #[arg(long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub machine: MachineArgs,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ListFormat {
    #[default]
    Text,
    /// A snapshot
    Json,
    /// The lines that oneAPI's sycl-ls prints
    SyclLs,
    /// The GPUs' identifiers, for CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES
    Uuids,
}
