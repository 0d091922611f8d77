//! Looks at the live machine, with progress.

use super::console::Waiting;
use crate::evaluate;
use crate::facts::Snapshot;
use crate::gather::{self, Judge, Plan};
use crate::spec::Spec;
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn look(plan: &Plan, timeout: Option<Duration>, judge: &dyn Judge) -> Snapshot {
    let mut waiting = Waiting::start();
    gather::gather(plan, timeout.unwrap_or(DEFAULT_TIMEOUT), judge, &mut |what| waiting.show(what))
}

/// What only the expectations can tell the gathering.
impl Judge for Spec {
    fn unlaunched(&self, snapshot: &Snapshot) -> Vec<gather::Address> {
        evaluate::unlaunched(self, snapshot)
    }

    fn orders(&self, snapshot: &Snapshot) -> std::collections::BTreeMap<gather::Address, crate::facts::trial::Order> {
        evaluate::orders(self, snapshot)
    }

    fn finds_fault(&self, snapshot: &Snapshot) -> bool {
        evaluate::evaluate(self, snapshot).iter().any(|finding| !finding.subjects.is_empty())
    }
}

/// Seconds since 1970.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
