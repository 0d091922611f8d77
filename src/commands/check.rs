//! `devcheck [FILE]`: judges a machine.

use super::exit::{Exit, Refusal};
use super::io::reports::Reports;
use super::io::{input, machine, retry};
use crate::cli::CheckArgs;
use crate::diagnose;
use crate::evaluate::{self, Finding, Grade, Verdict};
use crate::facts::Snapshot;
use crate::gather::Plan;
use crate::probes::linux;
use crate::spec::{Spec, builtin};
use crate::supervise::os;
use std::path::Path;
use std::time::Instant;

pub fn run(arguments: &CheckArgs) -> Result<Exit, Refusal> {
    let started = Instant::now();
    let inputs: Vec<&Path> =
        [arguments.file.as_path()].into_iter().chain(arguments.machine.snapshot.as_deref()).collect();
    let (reports, usable) = Reports::open(&arguments.reports, &inputs);
    let (spec, recorded) = usable
        .and_then(|()| read_inputs(arguments))
        .map_err(|refusal| reports.refuse(default_name(&arguments.file), linux::host_name(), refusal))?;

    let name = spec.name.clone().unwrap_or_else(|| default_name(&arguments.file));
    let judge = |snapshot: Snapshot| {
        let mut findings = evaluate::evaluate(&spec, &snapshot);
        diagnose::explain(&mut findings, &snapshot);
        Verdict::new(name.clone(), findings, snapshot)
    };
    let mut verdict = match recorded {
        Some(snapshot) => judge(snapshot),
        None => {
            let (plan, timeout) = (Plan::for_spec(&spec), arguments.machine.timeout.or(spec.timeout));
            // The flag overrides both of the file's limits.
            let (wait, tries) = arguments.wait.map_or((spec.wait, spec.tries), |wait| (Some(wait), None));
            retry::until_ready(wait, tries, || judge(machine::look(&plan, timeout, &spec)))
        }
    };
    if let Some(signal) = os::caught_signal() {
        verdict.abort(
            "run",
            Finding::plain(Grade::Error, format!("the run is incomplete: it was ended by {}", os::signal_name(signal))),
        );
    }
    (verdict.time, verdict.seconds) = (Some(machine::now()), started.elapsed().as_millis() as f64 / 1e3);
    reports.write(&verdict)?;
    Ok(Exit::ready_if(verdict.ready))
}

fn read_inputs(arguments: &CheckArgs) -> Result<(Spec, Option<Snapshot>), Refusal> {
    let snapshot = arguments.machine.snapshot.as_deref();
    if input::is_stdin(&arguments.file) && snapshot.is_some_and(input::is_stdin) {
        return Err(Refusal::Input(
            "the expectations and the snapshot cannot both come from standard input".to_owned(),
        ));
    }
    let recorded = snapshot.map(input::snapshot).transpose()?;
    Ok((input::expectations(&arguments.file, recorded.as_ref())?, recorded))
}

/// What a report is called when its file does not say.
fn default_name(file: &Path) -> String {
    let stem = file.file_stem().filter(|_| !input::is_stdin(file)).map(|stem| stem.to_string_lossy());
    stem.as_deref().unwrap_or("devcheck").trim_start_matches(builtin::PREFIX).to_owned()
}
