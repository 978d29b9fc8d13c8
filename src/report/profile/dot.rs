//! Control-flow graphs for Graphviz.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::{Ranked, Traffic, lines_of, odds};
use crate::program::{Block, Function};
use crate::report::sources::{Sources, file_name};
use crate::report::text::{count, percent, plural, printable, symbol};

/// `dot` takes minutes over a few thousand blocks, and nobody can read the result.
const MAX_BLOCKS: usize = 100;
const MAX_LINES: usize = 3;
const MAX_COLUMNS: usize = 64;

/// One graph with a cluster for each function. A huge one has its hottest blocks, unless `all`.
pub fn dot(
    out: &mut dyn Write,
    functions: &[Ranked],
    sources: &mut Sources,
    all: bool,
) -> io::Result<()> {
    writeln!(out, "digraph profile {{")?;
    writeln!(out, "  graph [fontname=monospace, labeljust=l, newrank=true];")?;
    writeln!(out, "  node [shape=box, style=filled, fontname=monospace, fontsize=10];")?;
    writeln!(out, "  edge [fontname=monospace, fontsize=10];")?;
    for (number, ranked) in functions.iter().enumerate() {
        writeln!(out, "  subgraph cluster_{number} {{")?;
        cluster(out, &format!("f{number}"), ranked, sources, all)?;
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

fn cluster(
    out: &mut dyn Write,
    prefix: &str,
    ranked: &Ranked,
    sources: &mut Sources,
    all: bool,
) -> io::Result<()> {
    let traffic = ranked.traffic();
    let mut drawn: Vec<_> = (0..traffic.len()).collect();
    let mut title = vec![ranked.title(symbol), format!("{} of the weight", percent(ranked.share))];
    if !all && drawn.len() > MAX_BLOCKS {
        drawn.retain(|&block| traffic[block].count > 0);
        drawn.sort_by_key(|&block| Reverse(traffic[block].count));
        drawn.truncate(MAX_BLOCKS);
        drawn.sort_unstable();
        title.push(format!("the hottest {} of {}", drawn.len(), plural(traffic.len(), "block")));
    }
    writeln!(out, "    label={};", label(&title))?;

    let hottest = traffic.iter().map(|block| block.count).max().unwrap_or(0).max(1);
    let heat = |runs: u64| (runs as f64 / hottest as f64).min(1.0).sqrt();
    let is_drawn = |block: usize| drawn.binary_search(&block).is_ok();
    for &from in &drawn {
        let block = &traffic[from];
        let mut lines = describe(ranked.function, &ranked.function.blocks[from], block, sources);
        let (arms, hidden): (Vec<_>, Vec<_>) =
            block.arms.iter().partition(|arm| is_drawn(arm.to.into()));
        let elsewhere: f64 = hidden.iter().filter_map(|arm| arm.probability).sum();
        if elsewhere > 0.0 {
            lines.push(format!("{} to blocks not drawn", odds(elsewhere)));
        }
        let fill = match block.count {
            0 => "white, fontcolor=gray50, color=gray70".into(),
            runs => format!("\"{:.3} {:.3} 1\"", 0.13 - 0.1 * heat(runs), 0.1 + 0.55 * heat(runs)),
        };
        writeln!(out, "    {prefix}_{from} [label={}, fillcolor={fill}];", label(&lines))?;
        for arm in arms {
            let mut look = match arm.count {
                0 => "color=gray70, style=dashed".into(),
                runs => format!("penwidth={:.1}", 1.0 + 3.0 * heat(runs)),
            };
            if let Some(probability) = arm.probability.filter(|_| block.arms.len() > 1) {
                look += &format!(", label=\" {}\"", odds(probability));
            }
            writeln!(out, "    {prefix}_{from} -> {prefix}_{} [{look}];", arm.to)?;
        }
    }
    Ok(())
}

fn describe(
    function: &Function,
    block: &Block,
    traffic: &Traffic,
    sources: &mut Sources,
) -> Vec<String> {
    let mut lines = vec![format!("block {}: {}", block.id, count(traffic.count))];
    for at in lines_of(&block.anchors).into_iter().take(MAX_LINES) {
        let file = function.source.file(at);
        let text = sources.text(file, at.line).unwrap_or_default();
        lines.push(format!("{}:{} {}", printable(file_name(file)), at.line, text.trim_start()));
    }
    let callees = traffic.calls.iter().filter_map(|call| call.callee).take(MAX_LINES);
    lines.extend(callees.map(|callee| format!("calls {}", symbol(callee))));
    lines
}

/// Left-aligned lines as a quoted string, in which Graphviz reads escapes and HTML entities.
fn label(lines: &[String]) -> String {
    let escaped = lines.iter().map(|line| {
        let mut shown: String = line.trim_end().chars().take(MAX_COLUMNS).collect();
        if shown.len() < line.trim_end().len() {
            shown.push('…');
        }
        shown.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;") + r"\l"
    });
    format!("\"{}\"", escaped.collect::<String>())
}
