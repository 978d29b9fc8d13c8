//! One function's blocks, counts and probabilities beside its source lines.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::{Ranked, Traffic, lines_of, odds};
use crate::profile::Confidence;
use crate::program::{Block, Function};
use crate::report::sources::{Sources, file_name};
use crate::report::text::{columns, count, percent, plural, printable, symbol};

/// Blocks that did not run are folded into one row for each stretch, unless `all` is set.
pub fn listing(
    out: &mut dyn Write,
    ranked: &Ranked,
    sources: &mut Sources,
    all: bool,
) -> io::Result<()> {
    let Ranked { function, record, .. } = ranked;
    write!(out, "{}", ranked.title(symbol))?;
    if let Some((file, line)) = ranked.declaration() {
        write!(out, " at {}:{line}", printable(file))?;
    }
    write!(
        out,
        "\n{} of the weight, entry count {}, {} of {} ran",
        percent(ranked.share),
        count(record.counts.entry()),
        count(record.counts.blocks().count() as u64),
        plural(function.blocks.len(), "block")
    )?;
    if record.confidence != Confidence::FULL {
        write!(out, ", confidence {}", percent(record.confidence.share()))?;
    }
    writeln!(out, "\n")?;

    let blocks: Vec<_> = function.blocks.iter().zip(ranked.traffic()).collect();
    let is_folded = |(_, traffic): &(_, Traffic)| !all && traffic.count == 0;
    let mut rows = Vec::new();
    for stretch in blocks.chunk_by(|a, b| is_folded(a) && is_folded(b)) {
        let (block, traffic) = &stretch[0];
        let mut lines = match stretch.len() {
            1 => source_lines(function, block, sources),
            folded => vec![format!("(this and the next {})", plural(folded - 1, "block"))],
        }
        .into_iter();
        rows.push(vec![
            block.id.to_string(),
            block.address.map_or("-".into(), |address| address.to_string()),
            count(traffic.count),
            lines.next().unwrap_or_default(),
        ]);
        if !is_folded(&stretch[0]) {
            let rest = lines.map(|line| (None, line)).chain(transfers(function, traffic, all));
            rows.extend(rest.map(|(runs, text)| {
                vec![String::new(), String::new(), runs.map_or(String::new(), count), text]
            }));
        }
    }
    columns(out, &[">block", "address", ">count", "source, calls and edges"], rows)
}

fn source_lines(function: &Function, block: &Block, sources: &mut Sources) -> Vec<String> {
    let source = &function.source;
    let lines = lines_of(&block.anchors).into_iter().map(|at| {
        let (file, scope) = (source.file(at), &source.scopes[at.scope]);
        let mut line = format!("{}:{}", printable(file_name(file)), at.line);
        if let Some(text) = sources.text(file, at.line) {
            line = format!("{line:<14} | {}", text.trim_start());
        }
        if scope.call_site.is_some() {
            line += &format!("  [inlined {}]", symbol(&scope.function));
        }
        line
    });
    lines.collect()
}

/// A block's calls, then its edges with the likeliest first.
fn transfers(function: &Function, traffic: &Traffic, all: bool) -> Vec<(Option<u64>, String)> {
    let mut rows = Vec::new();
    for site in traffic.calls.chunk_by(|a, b| a.offset == b.offset) {
        let total: f64 = site.iter().map(|call| call.count as f64).sum();
        for call in site {
            let callee = call.callee.map_or("an unknown function".into(), |name| symbol(name));
            let mut text = format!("  calls {callee}");
            if site.len() > 1 {
                text += &format!("  {}", odds(call.count as f64 / total));
            }
            rows.push((Some(call.count), text));
        }
    }
    let mut arms: Vec<_> = traffic.arms.iter().collect();
    arms.sort_by_key(|arm| Reverse(arm.count));
    // A jump table can have hundreds of targets that never ran.
    arms.retain(|arm| all || arm.count > 0 || traffic.arms.len() <= 2);
    for arm in arms {
        let mut text = format!("  -> {}", function.blocks[arm.to].id);
        if let Some(probability) = arm.probability.filter(|_| traffic.arms.len() > 1) {
            text = format!("{text:<9} {:>6}", odds(probability));
        }
        if arm.mispredicted > 0 {
            text += &format!("  {} mispredicted", count(arm.mispredicted));
        }
        rows.push((arm.probability.map(|_| arm.count), text));
    }
    rows
}
