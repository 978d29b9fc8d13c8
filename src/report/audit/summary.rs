//! The first screen of the text report.

use std::collections::BTreeSet;
use std::io::{self, Write};

use crate::audit::{Audit, Comparison, FunctionSummary, Rule, Summary, Tallies, Tally};
use crate::report::text::{brief, columns, count, percent, plural, printable};

const WORST_FUNCTIONS: usize = 5;

pub fn write(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    let summary = &audit.summary;
    let inputs = match &audit.inputs[..] {
        [input] => printable(input).into_owned(),
        inputs => plural(inputs.len(), "file"),
    };
    write!(out, "{inputs}: {} audited", plural(summary.functions, "function"))?;
    for (left_out, why) in [
        (summary.functions_without_debug_info, "without debug info"),
        (summary.undecodable_functions.len(), "not decoded"),
    ] {
        if left_out > 0 {
            write!(out, ", {} {why}", count(left_out as u64))?;
        }
    }
    writeln!(out, "\n")?;
    shares(out, summary)?;
    rules(out, summary)?;
    worst_functions(out, &audit.functions, summary.executed.is_some())?;
    if !audit.advice.is_empty() {
        writeln!(out, "\nFlags that would help, if they are not on yet:")?;
        for advice in &audit.advice {
            let findings = plural(advice.findings, "finding");
            writeln!(out, "  {}\n      {} (up to {findings})", advice.flag, advice.effect)?;
        }
    }
    if let Some(comparison) = &audit.comparison {
        changes(out, &inputs, summary, comparison)?;
    }
    if let Some(baseline) = summary.baseline {
        let [new, known, fixed] = [baseline.new, baseline.known, baseline.fixed].map(number);
        writeln!(out, "\nAgainst the baseline: {new} new, {known} known, {fixed} fixed.")?;
    }
    Ok(())
}

fn number(value: usize) -> String {
    count(value as u64)
}

/// Rounding must not turn a few losses into none.
fn usable(tally: &Tally) -> String {
    match tally.affected() {
        _ if tally.total == 0 => "-".to_owned(),
        0 => percent(1.0),
        _ => percent(tally.share().min(0.999)),
    }
}

fn shares(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let row = |label: String, tally: Tally| {
        let faults = [tally.line_zero, tally.missing, tally.shared, tally.wrapped].map(count);
        [label, usable(&tally), count(tally.total)].into_iter().chain(faults).collect()
    };
    let rows = |prefix, Tallies { calls, branches }| {
        [row(format!("{prefix}calls"), calls), row(format!("{prefix}branches"), branches)]
    };
    let executed = summary.executed.into_iter().flat_map(|executed| rows("executed ", executed));
    let headings = ["", ">Usable", ">Total", ">Line 0", ">Missing", ">Shared", ">Wrapped"];
    columns(out, &headings, rows("", summary.sites).into_iter().chain(executed))?;
    let copies = summary.sites.calls.accounted_copies + summary.sites.branches.accounted_copies;
    if copies > 0 {
        writeln!(
            out,
            "  {} of the usable ones are copies that the loader accounts for.",
            count(copies)
        )?;
    }
    if let Some(Tallies { calls, branches }) = summary.executed {
        let [calls, branches] = [calls, branches].map(|tally| percent(1.0 - tally.share()));
        writeln!(
            out,
            "  {calls} of executed calls and {branches} of executed branches are affected."
        )?;
    }
    Ok(())
}

fn rules(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    if summary.rules.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    let rows = summary.rules.iter().map(|(rule, &found)| vec![rule.to_string(), number(found)]);
    columns(out, &["Rule", ">Findings"], rows)
}

fn worst_functions(
    out: &mut dyn Write,
    functions: &[FunctionSummary],
    has_profile: bool,
) -> io::Result<()> {
    if functions.is_empty() {
        return Ok(());
    }
    let row = |function: &FunctionSummary| {
        let name = brief(&function.name);
        let part = |tally: Tally| format!("{} of {}", count(tally.affected()), count(tally.total));
        let mut cells = vec![name, part(function.sites.calls), part(function.sites.branches)];
        cells.extend(has_profile.then(|| count(function.executed.unwrap_or_default().affected())));
        cells
    };
    let headings = ["Worst functions", ">Calls affected", ">Branches affected", ">Times they ran"];
    writeln!(out)?;
    let rows = functions.iter().take(WORST_FUNCTIONS).map(row);
    columns(out, &headings[..3 + usize::from(has_profile)], rows)
}

fn changes(
    out: &mut dyn Write,
    name: &str,
    first: &Summary,
    comparison: &Comparison,
) -> io::Result<()> {
    let (other, second) = (printable(&comparison.second), &comparison.summary);
    writeln!(out, "\nWhat {other} gained or lost against {name}:")?;
    let share = |label: &str, a: Tally, b: Tally| {
        let change = format!("{:+.1} points", (b.share() - a.share()) * 100.0);
        vec![label.to_owned(), usable(&a), usable(&b), change]
    };
    let mut rows = vec![
        share("usable calls", first.sites.calls, second.sites.calls),
        share("usable branches", first.sites.branches, second.sites.branches),
    ];
    let rules: BTreeSet<_> = first.rules.keys().chain(second.rules.keys()).collect();
    for rule in rules.into_iter().filter(|&&rule| rule != Rule::UnstableLocation) {
        let [a, b] = [first, second].map(|build| build.rules.get(rule).copied().unwrap_or(0));
        let sign = ["-", "", "+"][(b.cmp(&a) as isize + 1) as usize];
        let change = format!("{sign}{}", number(a.abs_diff(b)));
        rows.push(vec![rule.to_string(), number(a), number(b), change]);
    }
    columns(out, &["", ">First", ">Second", ">Change"], rows)?;
    writeln!(
        out,
        "  Blocks: {} paired by hash, {} of them with another location; {} unpaired.",
        number(comparison.paired_blocks),
        number(comparison.unstable_blocks),
        number(comparison.unpaired_blocks)
    )?;
    let [gained, lost] = [comparison.gained_lines, comparison.lost_lines].map(number);
    writeln!(out, "  Paired calls and branches: {gained} gained a line, {lost} lost one.")?;
    if comparison.moved_functions > 0 {
        let moved = plural(comparison.moved_functions, "function");
        writeln!(out, "  {moved} moved to another line, which a profile survives.")?;
    }
    Ok(())
}
