//! What `check` prints.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::text::{self, brief, columns, count, plural, printable};
use crate::check::{Advice, Changes, Status, Verdict, Weighting};
use crate::program::Name;

/// How many callees a line of text names.
const CALLEES: usize = 3;

/// The shares, at most `top` of the stale functions, and the advice.
pub fn text(out: &mut dyn Write, verdict: &Verdict, top: usize) -> io::Result<()> {
    let what = match verdict.weighting {
        Weighting::Instructions => "the old code",
        Weighting::ExecutedInstructions | Weighting::Counters => "the profile's weight",
    };
    writeln!(
        out,
        "{} of {what} is in functions that kept their shape.\n",
        percent(verdict.valid())
    )?;
    let row = |status: Status| {
        let share = percent(verdict.share(|other| other == status));
        vec![status.to_string(), count(verdict.count(status) as u64), share]
    };
    columns(out, &["status", ">functions", ">weight"], Status::ALL.map(row))?;
    if verdict.added > 0 {
        writeln!(out, "\nThe new code also has {}.", plural(verdict.added, "new function"))?;
    }

    let stale: Vec<_> =
        verdict.functions.iter().filter(|function| function.status.is_stale()).collect();
    if stale.len().min(top) > 0 {
        let shown = if stale.len() > top {
            format!(", the heaviest {top} of {}", count(stale.len() as u64))
        } else {
            String::new()
        };
        writeln!(out, "\nStale functions{shown}:")?;
    }
    let whole = verdict.weight();
    let mut namesakes = BTreeMap::new();
    verdict
        .functions
        .iter()
        .for_each(|function| *namesakes.entry(&function.name).or_insert(0) += 1);
    for function in stale.into_iter().take(top) {
        let unit = function.unit.as_ref().filter(|_| namesakes[&function.name] > 1);
        let unit = unit.map_or(String::new(), |unit| format!(" ({})", printable(unit)));
        let share = percent(function.weight as f64 / whole);
        writeln!(out, "  {share:>6}  {:8}  {}{unit}", function.status, brief(&function.name))?;
        for line in describe(&function.changes) {
            writeln!(out, "{:20}{line}", "")?;
        }
    }

    let surviving =
        format!("{} of the weight is in code that still exists", percent(verdict.surviving()));
    match (verdict.advice(), verdict.weighting) {
        (Advice::Keep, _) => writeln!(out, "\nAdvice: keep the profile."),
        (Advice::Propagate, _) => writeln!(
            out,
            "\nAdvice: propagate the profile with `blockmark propagate`; {surviving}."
        ),
        (Advice::RecordAgain, Weighting::Counters) => {
            writeln!(out, "\nAdvice: record again; clang ignores the counts of stale functions.")
        }
        (Advice::RecordAgain, _) => writeln!(out, "\nAdvice: record again; only {surviving}."),
    }
}

/// Never rounds to all or nothing, which would hide a stale function.
fn percent(share: f64) -> String {
    match text::percent(share).as_str() {
        "0.0%" if share > 0.0 => "<0.1%".into(),
        "100.0%" if share < 1.0 => ">99.9%".into(),
        rounded => rounded.into(),
    }
}

fn describe(changes: &Changes) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some([old, new]) = changes.outlines {
        let parts = [
            ("loops", old.loops, new.loops),
            ("conditions", old.conditions, new.conditions),
            ("switch arms", old.switch_arms, new.switch_arms),
            ("exits", old.exits, new.exits),
        ];
        let changed = parts.into_iter().filter(|(_, old, new)| old != new);
        let changed: Vec<_> =
            changed.map(|(part, old, new)| format!("{part} {old} -> {new}")).collect();
        lines.push(match changed.is_empty() {
            true => "as many loops, conditions and exits, but connected otherwise".into(),
            false => changed.join(", "),
        });
    }
    for (label, callees) in
        [("more calls of", &changes.calls_added), ("fewer calls of", &changes.calls_removed)]
    {
        let names: Vec<_> = callees.iter().take(CALLEES).map(|name| brief(name)).collect();
        match callees.len() {
            0 => {}
            1..=CALLEES => lines.push(format!("{label} {}", names.join(", "))),
            all => lines.push(format!("{label} {} and {} more", names.join(", "), all - CALLEES)),
        }
    }
    if let Some(blocks @ 1..) = changes.blocks_changed {
        let place = changes.heaviest_change.as_ref().map_or(String::new(), |place| {
            let file = place.file.rsplit('/').next().unwrap_or_default();
            format!(", the heaviest at {}:{} in the old source", printable(file), place.line)
        });
        lines.push(format!("{} changed{place}", plural(blocks, "block")));
    }
    lines
        .extend(changes.renamed_to.iter().map(|name| format!("{} has the same code", brief(name))));
    lines.extend(changes.counters.map(|[old, new]| match old == new {
        true => "as many counters, but another hash".into(),
        false => format!("counters {old} -> {new}"),
    }));
    lines
}

pub fn json(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    #[derive(Serialize)]
    struct Body<'a> {
        advice: Advice,
        valid: f64,
        surviving: f64,
        shares: BTreeMap<String, f64>,
        weighting: Weighting,
        hash_version: Option<u32>,
        added_functions: usize,
        functions: Vec<Function<'a>>,
    }
    #[derive(Serialize)]
    struct Function<'a> {
        name: &'a Name,
        unit: &'a Option<Name>,
        status: Status,
        weight: u64,
        share: f64,
        old_hash: String,
        new_hash: Option<String>,
        changes: &'a Changes,
    }
    let whole = verdict.weight();
    let hex = |hash: u64| format!("{hash:#018x}");
    let functions = verdict.functions.iter().map(|function| Function {
        name: &function.name,
        unit: &function.unit,
        status: function.status,
        weight: function.weight,
        share: function.weight as f64 / whole,
        old_hash: hex(function.old_hash),
        new_hash: function.new_hash.map(hex),
        changes: &function.changes,
    });
    let share = |status: Status| (status.to_string(), verdict.share(|other| other == status));
    let body = Body {
        advice: verdict.advice(),
        valid: verdict.valid(),
        surviving: verdict.surviving(),
        shares: Status::ALL.map(share).into(),
        weighting: verdict.weighting,
        hash_version: verdict.hash_version,
        added_functions: verdict.added,
        functions: functions.collect(),
    };
    text::json(out, "blockmark-check", 1, &body)
}
