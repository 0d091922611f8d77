//! `devcheck list`: shows what is there.

use super::exit::{Exit, Refusal};
use super::io::{console, input, machine};
use crate::cli::{ListArgs, ListFormat};
use crate::facts::{BUILT_IN, Backend, Outcome, Snapshot, Status};
use crate::gather::Plan;
use crate::report::{json, listing, verbose};
use crate::spec::canonical_backend;

pub fn run(arguments: &ListArgs) -> Result<Exit, Refusal> {
    let recorded = arguments.machine.snapshot.as_deref().map(input::snapshot).transpose()?;
    let named: Vec<String> = arguments.backend.iter().map(|name| canonical_backend(name.trim())).collect();
    for name in &named {
        if let Some(help) = input::unknown_backend(name, recorded.as_ref()) {
            return Err(Refusal::Input(format!("unknown backend `{name}`: {help}")));
        }
    }
    let snapshot = match recorded {
        Some(recorded) => narrowed(recorded, &named),
        None => {
            let all = || BUILT_IN.iter().map(|name| (*name).to_owned()).collect();
            let names = if named.is_empty() { all() } else { named.clone() };
            machine::look(&Plan::for_listing(&names, arguments.launch), arguments.machine.timeout, &|_| Vec::new())
        }
    };
    console::print(&match arguments.format {
        ListFormat::Text if arguments.verbose => verbose::render(&snapshot),
        ListFormat::Text => listing::render(&snapshot),
        ListFormat::Json => json::render(&snapshot),
    })?;
    Ok(Exit::ready_if(!snapshot.backends.iter().any(|backend| fails(backend, !named.is_empty(), arguments.launch))))
}

fn narrowed(mut snapshot: Snapshot, named: &[String]) -> Snapshot {
    snapshot.backends.retain(|backend| named.is_empty() || named.contains(&backend.name));
    for name in named {
        if snapshot.backend(name).is_none() {
            snapshot.backends.push(Backend::new(name, Outcome::new(Status::Absent, "not in the snapshot")));
        }
    }
    snapshot
}

fn fails(backend: &Backend, named: bool, launch: bool) -> bool {
    let launch_failed =
        backend.views().any(|view| view.device.kernel.as_ref().map_or(launch, |kernel| !kernel.is_ok()));
    backend.outcome.status.is_death() || (named && !backend.outcome.is_ok()) || launch_failed
}
