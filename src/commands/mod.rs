//! One file a command. This is the only code that knows every layer.

mod check;
mod exit;
mod explain;
mod io;
mod list;

pub use exit::Exit;

use crate::cli::{Cli, Command};

pub fn run(cli: Cli) -> Exit {
    let result = match cli.command {
        None => check::run(&cli.check),
        Some(Command::List(arguments)) => list::run(&arguments),
        Some(Command::Explain { code }) => explain::run(code.as_deref()),
    };
    let exit = result.unwrap_or_else(|refusal| {
        io::console::complain(&refusal);
        refusal.exit()
    });
    crate::supervise::os::caught_signal().map_or(exit, Exit::Signal)
}
