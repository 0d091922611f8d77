//! Turns a plan into a snapshot, by running probes under the supervisor.

mod death;
mod plan;
pub mod plugin;
mod recover;
mod session;
mod transcript;

pub use plan::Plan;
pub use session::Progress;

use crate::facts::{BUILT_IN, Snapshot};
use crate::probes::protocol::Request;
use plan::Wanted;
use session::Session;
use std::time::Duration;
use transcript::Transcript;

/// A view, by its backend's name and its position there.
pub type Address = (String, usize);

/// Looks at this machine, within twice `timeout`.
///
/// `unlaunched` names the views that still need a kernel. A probe picks its devices from its own view
/// of them, and misses those that only another backend's facts select.
pub fn gather(
    plan: &Plan,
    timeout: Duration,
    unlaunched: &dyn Fn(&Snapshot) -> Vec<Address>,
    progress: Progress,
) -> Snapshot {
    let mut session = Session::new(timeout, progress);
    let mut snapshot = Snapshot::new(crate::probes::linux::host_name());
    let first_job = |wanted: &Wanted| match wanted.is_plugin() {
        true => plugin::job(wanted, &session),
        false => session.probe(&wanted.name, &Request { only: None, launch: wanted.launch.clone() }),
    };
    let jobs = plan.backends.iter().map(first_job).collect();
    let mut first = Vec::new();
    for (wanted, finished) in plan.backends.iter().zip(session.run(jobs)) {
        match wanted.is_plugin() {
            true => snapshot.backends.push(plugin::read(&wanted.name, &finished)),
            false => first.push((Transcript::read(&wanted.name, finished), wanted)),
        }
    }

    let jobs = first.iter().map(|(first, wanted)| recover::jobs(first, wanted, &session)).collect();
    let settled =
        first.into_iter().zip(session.run_groups(jobs)).map(|((first, _), alone)| recover::settle(first, alone));
    snapshot.backends.extend(settled);
    snapshot
        .backends
        .sort_by_key(|backend| BUILT_IN.iter().position(|name| *name == backend.name).unwrap_or(usize::MAX));

    let owed = [unlaunched(&snapshot), recover::locked_out(&snapshot)].concat();
    for backend in snapshot.backends.iter_mut().filter(|backend| BUILT_IN.contains(&backend.name.as_str())) {
        let indexes: Vec<usize> =
            owed.iter().filter(|(name, _)| *name == backend.name).map(|(_, index)| *index).collect();
        recover::launch(backend, &indexes, &mut session);
    }
    snapshot
}
