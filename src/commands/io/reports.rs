//! The reports that one run was asked for.

use super::console;
use super::target::Target;
use crate::cli::{Format, ReportArgs};
use crate::commands::exit::Refusal;
use crate::evaluate::{Finding, Grade, Verdict};
use crate::facts::Snapshot;
use crate::report::{json, junit, problems, terminal};
use std::path::Path;

pub struct Reports {
    format: Format,
    targets: Vec<(Format, Target)>,
}

fn render(verdict: &Verdict, format: Format) -> String {
    match format {
        Format::Text => terminal::render(verdict),
        Format::Json => json::render(verdict),
        Format::Junit => junit::render(verdict),
    }
}

impl Reports {
    /// The reports that can be written, and the first reason why another cannot.
    pub fn open(arguments: &ReportArgs, inputs: &[&Path]) -> (Reports, Result<(), Refusal>) {
        let mut reports = Reports { format: arguments.format, targets: Vec::new() };
        let mut usable = Ok(());
        for (format, paths) in [(Format::Junit, &arguments.junit), (Format::Json, &arguments.json)] {
            for path in paths {
                let added = Target::open(path, inputs).and_then(|target| reports.add(format, target, path));
                usable = usable.and(added);
            }
        }
        (reports, usable)
    }

    fn add(&mut self, format: Format, target: Target, path: &Path) -> Result<(), Refusal> {
        let is_taken = match target {
            Target::Stream(_) => false,
            Target::StandardOutput if self.format != Format::Text && self.format != format => true,
            _ => self.targets.iter().any(|(_, other)| *other == target),
        };
        if is_taken {
            return Err(Refusal::Input(format!("two reports would go to {}", path.display())));
        }
        self.targets.push((format, target));
        Ok(())
    }

    /// Writes every report that can be written, even after one has failed.
    pub fn write(&self, verdict: &Verdict) -> Result<(), Refusal> {
        let written = self.write_files(verdict);
        // Standard output carries one format only.
        if !self.targets.iter().any(|(_, target)| *target == Target::StandardOutput) {
            console::print(&render(verdict, self.format))?;
        } else if self.format == Format::Text {
            console::print_aside(&render(verdict, Format::Text));
        }
        written
    }

    fn write_files(&self, verdict: &Verdict) -> Result<(), Refusal> {
        let written: Vec<_> =
            self.targets.iter().map(|(format, target)| target.write(&render(verdict, *format))).collect();
        written.into_iter().collect()
    }

    /// Reports a run that never started, so that an earlier run's green reports do not survive it.
    pub fn refuse(&self, name: String, host: String, refusal: Refusal) -> Refusal {
        let why = match &refusal {
            Refusal::Input(cause) | Refusal::Internal(cause) => Finding::plain(Grade::Error, cause),
            Refusal::Expectations(all) => Finding {
                file: all.first().map(|first| first.at.source.name.clone()),
                line: all.first().map(|first| first.at.line),
                ..Finding::trouble(Grade::Error, "a valid expectations file", problems::brief(all), Vec::new())
            },
        };
        let mut verdict =
            Verdict { time: Some(super::machine::now()), ..Verdict::new(name, Vec::new(), Snapshot::new(host)) };
        verdict.abort("input", why);
        let written = if self.format == Format::Text { self.write_files(&verdict) } else { self.write(&verdict) };
        if let Err(failure) = written {
            console::complain(&failure);
        }
        refusal
    }
}
