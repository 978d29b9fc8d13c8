//! What `show` prints, and the reading of a profile that it shares with the HTML report.

mod dot;
mod json;
mod listing;
mod summary;

use std::cmp::Reverse;

use super::text::{plural, printable};
use crate::profile::{CallCount, Counter, Profile, Record};
use crate::program::{BlockIndex, Function, FunctionIndex, FunctionKey, Location, Name, distinct};
pub use dot::dot;
pub use json::json;
pub use listing::listing;
pub use summary::summary;

/// A function that ran.
pub struct Ranked<'a> {
    /// Its position among the profile's functions.
    pub index: FunctionIndex,
    pub key: &'a FunctionKey,
    pub function: &'a Function,
    pub record: &'a Record,
    pub weight: u64,
    /// Its part of the whole profile's weight.
    pub share: f64,
}

/// One block's counts.
#[derive(Default)]
pub struct Traffic<'a> {
    pub count: u64,
    /// Its successors, then any other block that an indirect jump reached.
    pub arms: Vec<Arm>,
    pub calls: Vec<CallCount<'a>>,
}

/// An edge, seen from the block that it leaves.
pub struct Arm {
    pub to: BlockIndex,
    pub count: u64,
    pub mispredicted: u64,
    /// Its part of the counts of the block's edges, unless those are all 0.
    pub probability: Option<f64>,
}

/// The functions that ran, hottest first.
pub fn rank(profile: &Profile) -> Vec<Ranked<'_>> {
    let total = profile.weight().max(1) as f64;
    let mut ranked: Vec<_> = (profile.functions().enumerate())
        .map(|(index, (function, record))| {
            let weight = record.counts.weight(function);
            let share = weight as f64 / total;
            Ranked {
                index: index.into(),
                key: profile.key(record),
                function,
                record,
                weight,
                share,
            }
        })
        .collect();
    ranked.sort_by_key(|function| Reverse(function.weight));
    ranked
}

/// Where a profile's counts came from, in words.
pub fn provenance(profile: &Profile) -> String {
    let origins = profile.origins;
    let kinds = [
        (origins.exact, "exact counts"),
        (origins.branch_samples, "branch samples"),
        (origins.plain_samples, "samples without branch stacks"),
        (origins.propagated, "counts propagated from another build"),
    ];
    let kinds: Vec<_> = kinds.iter().filter(|(is, _)| *is).map(|(_, kind)| *kind).collect();
    match profile.samples {
        0 => kinds.join(" and "),
        samples => format!("{} ({})", kinds.join(" and "), plural(samples as usize, "sample")),
    }
}

impl<'a> Ranked<'a> {
    /// Its name for a terminal, with its unit if it has namesakes.
    fn title(&self, spell: fn(&str) -> String) -> String {
        match &self.key.unit {
            Some(unit) => format!("{} ({})", spell(&self.key.name), printable(unit)),
            None => spell(&self.key.name),
        }
    }

    /// The file and line that it is declared at.
    pub fn declaration(&self) -> Option<(&'a Name, u32)> {
        let source = &self.function.source;
        let first = self.function.blocks.iter().find_map(|block| block.anchors.first())?;
        let outermost = source.stack(*first).last()?;
        let declared = Some(source.scopes[outermost.scope].decl_line).filter(|&line| line != 0);
        Some((source.file(outermost), declared.unwrap_or(outermost.line)))
    }

    /// The counts of each of its blocks.
    pub fn traffic(&self) -> Vec<Traffic<'a>> {
        let counts = &self.record.counts;
        let mut blocks: Vec<Traffic> = Vec::new();
        blocks.resize_with(self.function.blocks.len(), Traffic::default);
        for (block, count) in counts.blocks() {
            blocks[usize::from(block)].count = count;
        }
        for call in counts.calls() {
            blocks[usize::from(call.block)].calls.push(call);
        }
        let counted = counts.edges().map(|(from, to, _)| (from, to));
        for (from, to) in distinct(self.function.edges().chain(counted)) {
            let mispredicted = counts.get(&Counter::mispredicted_edge(from, to));
            let arm = Arm { to, count: counts.edge(from, to), mispredicted, probability: None };
            blocks[usize::from(from)].arms.push(arm);
        }
        for block in &mut blocks {
            block.calls.sort_by_key(|call| (call.offset, Reverse(call.count)));
            let total: f64 = block.arms.iter().map(|arm| arm.count as f64).sum();
            for arm in &mut block.arms {
                arm.probability = (total > 0.0).then(|| arm.count as f64 / total);
            }
        }
        blocks
    }
}

/// A block's anchors, one for each line.
pub fn lines_of(anchors: &[Location]) -> Vec<Location> {
    distinct(anchors.iter().map(|&anchor| Location { column: 0, discriminator: 0, ..anchor }))
}

/// A probability that reads as 0% or 100% only if it is.
fn odds(probability: f64) -> String {
    match probability {
        p if p > 0.0 && p < 0.001 => "<0.1%".into(),
        p if p > 0.999 && p < 1.0 => ">99.9%".into(),
        p => super::text::percent(p),
    }
}
