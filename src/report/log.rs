//! `devcheck list --output`: the whole listing, to attach to a bug report.

use super::{escape, listing, verbose};
use crate::facts::Snapshot;
use crate::facts::text::joined;

/// `incomplete` says what failed to start or run. It is the last line, so a cut log shows as cut.
pub fn render(snapshot: &Snapshot, incomplete: &[String]) -> String {
    let head = escape::line(&format!("devcheck {} on {}", env!("CARGO_PKG_VERSION"), snapshot.host.name));
    let last = match incomplete {
        [] => "Listing complete.".to_owned(),
        causes => escape::line(&format!("Listing incomplete: {}", joined(causes, "; "))),
    };
    let text = format!("{head}\n\n{}\n{}\n{last}\n", listing::render(snapshot), verbose::render(snapshot));
    anstream::adapter::strip_str(&text).to_string()
}
