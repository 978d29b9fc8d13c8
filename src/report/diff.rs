//! What `diff` prints.

use std::io::{self, Write};

use serde_json::json;

use super::text::{self, brief, columns, percent, plural, printable};
use crate::profile::compare::{BranchShift, Comparison, FunctionOverlap};
use crate::program::{BlockIndex, FunctionKey};

/// The overall figures, then at most `top` functions and `top` branches.
pub fn text(out: &mut dyn Write, comparison: &Comparison, top: usize) -> io::Result<()> {
    let overall = |overlap: Option<f64>, what| {
        overlap.map_or_else(|| format!("none, as a profile has no {what} counts"), decimal)
    };
    writeln!(out, "Edge overlap:  {}", overall(comparison.edge_overlap, "edge"))?;
    writeln!(out, "Block overlap: {}", overall(comparison.block_overlap, "block"))?;

    let by_edges = comparison.edge_overlap.is_some();
    let row = |function: &FunctionOverlap| {
        let part = if by_edges { &function.edges } else { &function.blocks };
        let own = |overlap: Option<f64>| overlap.map_or("-".into(), decimal);
        (part.difference > 0.0).then(|| {
            vec![
                decimal(part.difference),
                percent(part.shares[0]),
                percent(part.shares[1]),
                own(function.edges.own.filter(|_| by_edges)),
                own(function.blocks.own),
                name(function.key),
            ]
        })
    };
    let rows: Vec<_> = comparison.functions.iter().filter_map(row).collect();
    let headings =
        [">difference", ">first", ">second", ">edge overlap", ">block overlap", "function"];
    let title = format!("Differences in {}", plural(rows.len(), "function"));
    section(out, &title, &headings, rows.into_iter(), top)?;

    let headings = [">first", ">second", "edge", "function", "source"];
    let title = format!("Changes of direction in {}", plural(comparison.branches.len(), "branch"));
    section(out, &title, &headings, comparison.branches.iter().map(branch_row), top)
}

fn section(
    out: &mut dyn Write,
    title: &str,
    headings: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    top: usize,
) -> io::Result<()> {
    if rows.len().min(top) == 0 {
        return Ok(());
    }
    let shown = if rows.len() > top { format!(", the greatest {top}") } else { String::new() };
    writeln!(out, "\n{title}{shown}:")?;
    columns(out, headings, rows.take(top))
}

/// Shows the arm that changed most.
fn branch_row(branch: &BranchShift) -> Vec<String> {
    let change = |[first, second]: [f64; 2]| second - first;
    let arms = branch.arms.iter().zip(branch.probabilities());
    let ((to, _), [first, second]) =
        arms.max_by(|a, b| change(a.1).total_cmp(&change(b.1))).expect("a branch has arms");
    let id = |block: BlockIndex| branch.function.blocks[block].id;
    let flipped = if branch.is_flipped() { " flipped" } else { "" };
    vec![
        percent(first),
        percent(second),
        format!("{} -> {}{flipped}", id(branch.block), id(*to)),
        name(branch.key),
        source(branch).map_or(String::new(), |(file, line)| {
            format!("{}:{line}", printable(file.rsplit('/').next().unwrap_or(file)))
        }),
    ]
}

fn decimal(value: f64) -> String {
    format!("{value:.4}")
}

fn name(key: &FunctionKey) -> String {
    match &key.unit {
        Some(unit) => format!("{} ({})", brief(&key.name), printable(unit)),
        None => brief(&key.name),
    }
}

fn source<'a>(branch: &BranchShift<'a>) -> Option<(&'a str, u32)> {
    let block = &branch.function.blocks[branch.block];
    let location = block.branch.filter(|at| at.line != 0).or(block.anchors.last().copied())?;
    Some((branch.function.source.file(location), location.line))
}

pub fn json(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let function = |function: &FunctionOverlap| {
        json!({
            "name": function.key.name,
            "unit": function.key.unit,
            "edge_shares": function.edges.shares,
            "edge_overlap": function.edges.own,
            "edge_difference": function.edges.difference,
            "block_shares": function.blocks.shares,
            "block_overlap": function.blocks.own,
            "block_difference": function.blocks.difference,
        })
    };
    let branch = |branch: &BranchShift| {
        let blocks = &branch.function.blocks;
        let arms = branch.arms.iter().zip(branch.probabilities()).map(|(&(to, counts), shares)| {
            json!({ "to": blocks[to].id, "counts": counts, "probabilities": shares })
        });
        let (file, line) = source(branch).unzip();
        json!({
            "function": branch.key.name,
            "unit": branch.key.unit,
            "block": blocks[branch.block].id,
            "address": blocks[branch.block].address.map(|address| address.to_string()),
            "file": file,
            "line": line,
            "shift": branch.shift,
            "weight": branch.weight,
            "flipped": branch.is_flipped(),
            "arms": arms.collect::<Vec<_>>(),
        })
    };
    #[derive(serde::Serialize)]
    struct Body {
        edge_overlap: Option<f64>,
        block_overlap: Option<f64>,
        functions: Vec<serde_json::Value>,
        branches: Vec<serde_json::Value>,
    }
    let body = Body {
        edge_overlap: comparison.edge_overlap,
        block_overlap: comparison.block_overlap,
        functions: comparison.functions.iter().map(function).collect(),
        branches: comparison.branches.iter().map(branch).collect(),
    };
    text::json(out, "blockmark-diff", 1, &body)
}
