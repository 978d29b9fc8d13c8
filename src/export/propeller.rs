//! Propeller's cluster file (version 1), and the linker's symbol order.

use std::collections::BTreeMap;
use std::fmt::Write;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Export;
use crate::code::Binary;
use crate::error::{Error, Result};
use crate::llvm::layout::{self, Edge, Node};
use crate::observer::Observer;
use crate::profile::{Counts, Profile};
use crate::program::{BlockId, BlockIndex, BlockOrigin, Function, FunctionIndex, Name, distinct};

/// A function that the file lists.
struct Listed<'a> {
    function: &'a Function,
    counts: &'a Counts,
    /// Its compilation unit, where its name is not enough.
    module: Option<Name>,
}

pub fn write(
    profile: &Profile,
    located: Option<(&Binary, &[FunctionIndex])>,
    observer: &dyn Observer,
) -> Result<Export> {
    let mut listed = Vec::new();
    let (mut unmapped, mut ambiguous) = (0u64, Vec::new());
    for (position, (function, record)) in profile.functions().enumerate() {
        let key = profile.key(record);
        let unit = |(binary, routines): (&Binary, &[FunctionIndex])| {
            let (debug, entry) = (
                binary.debug.as_ref()?,
                binary.image.routines()[usize::from(routines[position])].entry(),
            );
            Some(debug.summary(debug.unit_at(entry)?).ok()?.name)
        };
        if function.origin == BlockOrigin::Recovered {
            unmapped = unmapped.saturating_add(record.counts.weight(function));
        } else if record.counts.blocks().next().is_some() {
            let module = located.filter(|_| key.unit.is_some() || key.repeat != 0).and_then(unit);
            listed.push(Listed { function, counts: &record.counts, module });
        }
    }
    if listed.is_empty() {
        return Err(Error::mismatch("its build has no address map, and Propeller names blocks by that")
            .advise("build with clang's -fbasic-block-address-map or llc's -basic-block-address-map, then carry the profile to that build with `blockmark propagate`"));
    }
    let share = unmapped as f64 / profile.weight() as f64;
    if share >= 0.001 {
        observer.warn(&format!("{:.1}% of what ran has no address map and is left out; compile all of it with -fbasic-block-address-map", share * 100.0));
    }

    // LLVM aborts on a function that is listed twice.
    listed.sort_by_cached_key(|one| std::cmp::Reverse(one.counts.weight(one.function)));
    let mut seen = FxHashSet::default();
    listed.retain(|one| {
        let is_first = seen.insert((&one.function.name, one.module.clone()));
        ambiguous.extend((!is_first).then_some(&*one.function.name));
        is_first
    });
    if !ambiguous.is_empty() {
        observer.warn(&format!("only the hottest function named {} is listed; debug info and --binary would tell them apart", distinct(ambiguous).join(", ")));
    }
    let parts: Vec<_> = listed.par_iter().map(clusters).collect();
    Ok(Export {
        text: format!("v1\n{}", parts.concat()),
        symbol_order: Some(symbol_order(&listed)),
    })
}

fn clusters(&Listed { function, counts, ref module }: &Listed) -> String {
    let blocks = &function.blocks;
    let mut text = module
        .as_ref()
        .map_or_else(String::new, |module| format!("m {}\n", module.trim_start_matches("./")));
    let _ = write!(text, "f {}", function.name);
    function.aliases.iter().for_each(|alias| _ = write!(text, " {alias}"));

    text += "\nc";
    // Clones share their original's ID.
    distinct(hot_order(function, counts).into_iter().map(|block| blocks[block].id))
        .iter()
        .for_each(|id| _ = write!(text, " {id}"));

    // Matching by hash wants the cold blocks too.
    let mut graph: BTreeMap<BlockId, (u64, BTreeMap<BlockId, u64>)> =
        blocks.iter().map(|block| (block.id, Default::default())).collect();
    for (block, count) in counts.blocks() {
        let (sum, _) = graph.entry(blocks[block].id).or_default();
        *sum = sum.saturating_add(count);
    }
    for (from, to, count) in counts.edges() {
        let sum = graph.entry(blocks[from].id).or_default().1.entry(blocks[to].id).or_default();
        *sum = sum.saturating_add(count);
    }
    text += "\ng";
    for (id, (count, edges)) in graph {
        let _ = write!(text, " {id}:{count}");
        edges.into_iter().for_each(|(to, count)| _ = write!(text, ",{to}:{count}"));
    }

    if function.has_embedded_hashes() {
        text += "\nh";
        let hashes: BTreeMap<_, _> = blocks
            .iter()
            .rev()
            .filter_map(|block| Some((block.id, block.embedded_hash?.0)))
            .collect();
        hashes.into_iter().for_each(|(id, hash)| _ = write!(text, " {id}:{hash:x}"));
    }
    text + "\n"
}

/// The entry, and the blocks that ran, in ext-TSP order.
fn hot_order(function: &Function, counts: &Counts) -> Vec<BlockIndex> {
    let ends = counts.edges().flat_map(|(from, to, _)| [from, to]);
    let hot = distinct(
        [BlockIndex(0)].into_iter().chain(counts.blocks().map(|(block, _)| block)).chain(ends),
    );
    let positions: FxHashMap<_, _> = hot.iter().copied().zip(0..).collect();
    // A size from IR is in instructions, of about four bytes each.
    let unit = if function.origin == BlockOrigin::MachineIr { 4 } else { 1 };
    let nodes: Vec<_> = hot
        .iter()
        .map(|&block| Node {
            size: unit * u64::from(function.blocks[block].size),
            count: counts.block(block),
        })
        .collect();
    let edges: Vec<_> = counts
        .edges()
        .map(|(from, to, count)| Edge { from: positions[&from], to: positions[&to], count })
        .collect();
    layout::order_blocks(&nodes, &edges).into_iter().map(|position| hot[position]).collect()
}

fn symbol_order(listed: &[Listed]) -> String {
    let positions: FxHashMap<_, _> = listed
        .iter()
        .enumerate()
        .rev()
        .map(|(position, one)| (&one.function.name, position as u64))
        .collect();
    let mut calls = Vec::new();
    let mut nodes = Vec::new();
    for (from, Listed { function, counts, .. }) in (0..).zip(listed) {
        let size: u64 =
            counts.blocks().map(|(block, _)| u64::from(function.blocks[block].size)).sum();
        nodes.push(Node { size, count: counts.weight(function) });
        for call in counts.calls() {
            // The blocks are about to move, so a call is taken to be in the middle.
            calls.extend(
                call.callee
                    .and_then(|callee| positions.get(callee))
                    .map(|&to| (Edge { from, to, count: call.count }, size / 2)),
            );
        }
    }
    let names = layout::order_functions(&nodes, &calls)
        .into_iter()
        .map(|position| &*listed[position].function.name);
    distinct(names).into_iter().flat_map(|name| [name, "\n"]).collect()
}
