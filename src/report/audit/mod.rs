//! An audit as text, JSON and SARIF.

mod findings;
mod sarif;
mod summary;

use std::io::{self, Write};

use super::text::{self, count, plural};
use crate::audit::{Audit, Baseline, Rule};
pub use sarif::sarif;

/// The width that prose is wrapped to.
const WIDTH: usize = 80;

/// How much of an audit the text report shows, and how.
pub struct View<'a> {
    /// How many findings.
    pub top: usize,
    /// The rules whose findings fail the check. Those come first.
    pub denied: &'a [Rule],
    pub colours: bool,
}

pub fn text(out: &mut dyn Write, audit: &Audit, view: &View) -> io::Result<()> {
    summary::write(out, audit)?;
    let mut shown: Vec<_> = audit.findings.iter().filter(|f| f.new != Some(false)).collect();
    shown.sort_by_key(|finding| !finding.fails(view.denied));
    let total = shown.len();
    shown.truncate(view.top);
    findings::write(out, &shown, view)?;

    let noun = if audit.summary.baseline.is_some() { "new finding" } else { "finding" };
    writeln!(out)?;
    if total == 0 {
        return writeln!(out, "No {noun}s.");
    } else if total > shown.len() {
        writeln!(
            out,
            "Showing {} of {}. For the rest, use --all, --rule RULE, --function GLOB or --format json.",
            count(shown.len() as u64),
            plural(total, noun)
        )?;
    }
    writeln!(out, "`blockmark audit --explain RULE` says what a finding costs and what to do.")
}

pub fn json(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    text::json(out, Audit::FORMAT, Audit::VERSION, audit)
}

pub fn baseline(out: &mut dyn Write, baseline: &Baseline) -> io::Result<()> {
    text::json(out, Baseline::FORMAT, Baseline::VERSION, baseline)
}

pub fn explain(out: &mut dyn Write, rule: Rule) -> io::Result<()> {
    let entry = rule.explanation();
    writeln!(out, "{}: {}", entry.name, entry.title)?;
    let parts = [("Cause", entry.cause), ("Cost", entry.cost), ("What to do", entry.remedy)];
    for (heading, prose) in parts {
        write!(out, "\n{heading}\n ")?;
        let mut column = 1;
        for word in prose.split(' ') {
            if column + 1 + word.len() > WIDTH {
                write!(out, "\n ")?;
                column = 1;
            }
            write!(out, " {word}")?;
            column += 1 + word.len();
        }
        writeln!(out)?;
    }
    Ok(())
}
