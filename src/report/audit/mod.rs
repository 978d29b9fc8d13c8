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
/// A demangled template can run to thousands of characters.
const NAME_WIDTH: usize = 60;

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

/// A symbol for people, without its template arguments and parameters if those make it long.
fn brief(symbol: &str) -> String {
    let full = text::symbol(symbol);
    if full.len() <= NAME_WIDTH {
        return full;
    }
    let (mut name, mut depth) = (String::new(), 0usize);
    for c in full.chars() {
        // Rust's `<T as Trait>::f` and C++'s `operator<` open no list.
        let ends_name = name.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        match c {
            '<' | '(' if depth > 0 => depth += 1,
            '>' | ')' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '<' | '(' if ends_name && !name.ends_with("operator") => depth = 1,
            _ => name.push(c),
        }
    }
    if let Some((end, _)) = name.char_indices().nth(NAME_WIDTH) {
        name.replace_range(end.., "...");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::brief;

    #[test]
    fn only_long_names_lose_their_arguments() {
        assert_eq!(brief("_ZN3foo3barEi"), "foo::bar(int)");
        assert_eq!(brief("_ZNSt6vectorIP5ShapeSaIS1_EE9push_backEOS1_"), "std::vector::push_back");
    }
}
