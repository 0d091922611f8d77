//! One file a command. This is the only code that knows every layer.

mod check;
mod diff;
mod exit;
mod explain;
mod init;
mod io;
mod list;
mod merge;
mod reference;
mod validate;

pub use exit::Exit;

use crate::cli::{Cli, Command};

pub fn run(cli: Cli) -> Exit {
    let result = match cli.command {
        None => check::run(&cli.check),
        Some(Command::List(arguments)) => list::run(&arguments),
        Some(Command::Init(arguments)) => init::run(&arguments),
        Some(Command::Validate { files }) => validate::run(&files),
        Some(Command::Diff(arguments)) => diff::run(&arguments),
        Some(Command::Merge(arguments)) => merge::run(&arguments),
        Some(Command::Builtin { name }) => reference::builtin(name.as_deref()),
        Some(Command::Schema) => reference::schema(),
        Some(Command::Completions { shell }) => reference::completions(shell),
        Some(Command::Man) => reference::manual(),
        Some(Command::Explain { code }) => explain::run(code.as_deref()),
    };
    let exit = result.unwrap_or_else(|refusal| {
        io::console::complain(&refusal);
        refusal.exit()
    });
    crate::supervise::os::caught_signal().map_or(exit, Exit::Signal)
}
