//! Looks at the live machine, with progress.

use super::console::Waiting;
use crate::facts::Snapshot;
use crate::gather::{self, Address, Plan};
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn look(plan: &Plan, timeout: Option<Duration>, unlaunched: &dyn Fn(&Snapshot) -> Vec<Address>) -> Snapshot {
    let mut waiting = Waiting::start();
    gather::gather(plan, timeout.unwrap_or(DEFAULT_TIMEOUT), unlaunched, &mut |what| waiting.show(what))
}

/// Seconds since 1970.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
