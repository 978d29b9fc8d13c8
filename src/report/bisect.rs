//! Decisions in words: match markers, the progress of a search, and what it found.

use std::io::{self, Write};

use serde::Serialize;

use super::text::{self, brief, count, plural, printable};
use crate::bisect::{Bisection, Claim, DecisionIndex, Decisions, Outcome, Pattern, Progress};
use crate::llvm::profile_data::instrumented::{ValueKind, ValueSite};

/// How many of a site's values are listed.
const LISTED_VALUES: usize = 4;

/// What a decision tells the compiler.
fn told(claim: &Claim) -> String {
    let counted = |value: u64, noun| plural(value as usize, noun);
    match claim {
        Claim::Samples { total, head, .. } => format!(
            "the function has a profile of {} and was entered {}",
            counted(*total, "sample"),
            counted(*head, "time")
        ),
        Claim::Inlined { callee, total } => {
            format!("inline {} here, where it has {}", brief(callee), counted(*total, "sample"))
        }
        Claim::Line { count } => format!("this line ran {}", counted(*count, "time")),
        Claim::Target { callee, count } => {
            format!("this call went to {} {}", brief(callee), counted(*count, "time"))
        }
        Claim::Counters { counters, largest, .. } => format!(
            "the function has a profile of {}, the largest {}",
            plural(*counters, "counter"),
            count(*largest)
        ),
        Claim::Values(site) => values(site),
        Claim::Layout { blocks, .. } if blocks.is_empty() => "the function has a profile".into(),
        Claim::Layout { blocks, .. } => format!("lay the function out as blocks {blocks}"),
        Claim::Cluster { blocks } => format!("put blocks {blocks} in a section of their own"),
        Claim::ClonePath { blocks } => format!("clone the blocks along the path {blocks}"),
        Claim::Prefetch { site } => format!("mark block and call {site} as a prefetch target"),
        Claim::Branches { total, .. } => format!("the function took {}", counted(*total, "branch")),
        Claim::Branch { offset, target, target_offset, count } => format!(
            "the branch at offset {offset:#x} went to {}+{target_offset:#x} {}",
            brief(target),
            counted(*count, "time")
        ),
    }
}

fn values(site: &ValueSite) -> String {
    let (what, verb) = match site.kind {
        ValueKind::CallTarget => ("indirect call", "went to"),
        ValueKind::MemorySize => ("memory operation", "had size"),
        ValueKind::VTable => ("vtable load", "found"),
    };
    let value = |(value, count): &(String, u64)| {
        format!("{} {}", brief(value), plural(*count as usize, "time"))
    };
    let mut listed: Vec<_> = site.values.iter().take(LISTED_VALUES).map(value).collect();
    if site.values.len() > LISTED_VALUES {
        listed.push(format!("and {} more", site.values.len() - LISTED_VALUES));
    }
    format!("{what} number {} {verb} {}", site.index + 1, listed.join(", "))
}

/// Each frame of a decision's inline stack, outermost first.
fn frames(decisions: &Decisions, index: DecisionIndex) -> Vec<String> {
    let frame = |(function, location)| match location {
        Some(location) => format!("{}, {location}", brief(function)),
        None => brief(function),
    };
    decisions.stack(index).into_iter().map(frame).collect()
}

fn one_line(decisions: &Decisions, index: DecisionIndex) -> String {
    let claim = &decisions[index].claim;
    format!("{} in {}: {}", claim.kind(), frames(decisions, index).join(" > "), told(claim))
}

/// Writes the marker of each decision that `pattern` reports, as Go's driver reads them.
pub fn markers(out: &mut dyn Write, decisions: &Decisions, pattern: &Pattern) -> io::Result<()> {
    for index in decisions.indices().filter(|&index| pattern.reports(decisions[index].id)) {
        if pattern.is_verbose() {
            // A name must not pass for a marker.
            let words = one_line(decisions, index).replace("[bisect-match", "[bisect match");
            write!(out, "{words} ")?;
        }
        writeln!(out, "[bisect-match 0x{}]", decisions[index].id)?;
    }
    Ok(())
}

/// One line on a finished run.
pub fn progress(run: &Progress, decisions: usize) -> String {
    let verdict = match run.ending.outcome() {
        Outcome::Good => "good",
        Outcome::Bad => "bad",
        Outcome::CannotTell => "cannot tell",
    };
    let time = run.time.map_or("cached".to_owned(), |time| format!("{:.1} s", time.as_secs_f64()));
    format!(
        "run {}: {} of {} on: {verdict} ({}, {time}); about {} left",
        run.runs,
        count(run.decisions_on as u64),
        plural(decisions, "decision"),
        run.ending,
        plural(run.trials_left as usize, "trial"),
    )
}

pub fn text(out: &mut dyn Write, decisions: &Decisions, bisection: &Bisection) -> io::Result<()> {
    let Bisection { findings, runs, smallest, workaround, .. } = bisection;
    writeln!(out, "Searched {} in {}.", plural(decisions.len(), "decision"), plural(*runs, "run"))?;
    for (number, set) in findings.sets.iter().enumerate() {
        let opening = if number == 0 { "The command fails" } else { "It also fails" };
        match set.culprits.len() {
            1 => writeln!(out, "\n{opening} with this decision:")?,
            many => writeln!(out, "\n{opening} with these {many} decisions together:")?,
        }
        for &culprit in &set.culprits {
            let decision = &decisions[culprit];
            writeln!(out, "\n  {} 0x{}", decision.claim.kind(), decision.id)?;
            for (depth, frame) in frames(decisions, culprit).iter().rev().enumerate() {
                writeln!(out, "    {} {frame}", if depth == 0 { "in" } else { "inlined into" })?;
            }
            writeln!(out, "    the compiler was told: {}", told(&decision.claim))?;
        }
        if !set.holders.is_empty() {
            writeln!(out, "\n  To take effect, that needs what is around it:")?;
        }
        for &holder in &set.holders {
            writeln!(out, "    {}", one_line(decisions, holder))?;
        }
    }
    let state = match findings.workaround {
        Outcome::Good => "Work-around, which passes",
        Outcome::Bad => "Without these culprits, which still fails",
        Outcome::CannotTell => "Work-around, which the command could not judge",
    };
    for (what, (path, pattern)) in [("Smallest failing profile", smallest), (state, workaround)] {
        writeln!(out, "\n{what}: {}", printable(&path.to_string_lossy()))?;
        writeln!(out, "  --pgohash={pattern}")?;
    }
    Ok(())
}

pub fn json(out: &mut dyn Write, decisions: &Decisions, bisection: &Bisection) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        decisions: usize,
        runs: usize,
        sets: Vec<Set<'a>>,
        smallest: Written<'a>,
        workaround: Written<'a>,
    }
    #[derive(Serialize)]
    struct Set<'a> {
        culprits: Vec<Entry<'a>>,
        holders: Vec<Entry<'a>>,
    }
    #[derive(Serialize)]
    struct Entry<'a> {
        id: String,
        kind: &'static str,
        stack: Vec<Frame<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        callee: Option<&'a str>,
        told: String,
    }
    #[derive(Serialize)]
    struct Frame<'a> {
        function: &'a str,
        #[serde(flatten)]
        location: Option<crate::bisect::Location>,
    }
    #[derive(Serialize)]
    struct Written<'a> {
        path: String,
        pattern: &'a str,
        outcome: Outcome,
    }

    let entry = |&index: &DecisionIndex| {
        let claim = &decisions[index].claim;
        let stack = decisions.stack(index).into_iter();
        Entry {
            id: format!("0x{}", decisions[index].id),
            kind: claim.kind(),
            stack: stack.map(|(function, location)| Frame { function, location }).collect(),
            callee: match claim {
                Claim::Inlined { callee, .. } | Claim::Target { callee, .. } => Some(callee),
                _ => None,
            },
            told: told(claim),
        }
    };
    let Bisection { findings, runs, smallest, workaround, .. } = bisection;
    let sets = findings.sets.iter().map(|set| Set {
        culprits: set.culprits.iter().map(entry).collect(),
        holders: set.holders.iter().map(entry).collect(),
    });
    let [smallest, workaround] = [(smallest, Outcome::Bad), (workaround, findings.workaround)].map(
        |((path, pattern), outcome)| Written { path: path.display().to_string(), pattern, outcome },
    );
    let (decisions, sets) = (decisions.len(), sets.collect());
    let document = Document { decisions, runs: *runs, sets, smallest, workaround };
    text::json(out, "blockmark-bisect", 1, &document)
}
