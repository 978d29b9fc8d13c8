//! How alike two profiles of the same code are.
//!
//! The overlap of two distributions is the sum, over their items, of the smaller of the item's two
//! shares. Only shares matter, so a short recording compares with a long one.

use std::collections::BTreeMap;

use super::{Counts, Profile};
use crate::error::{Error, Result};
use crate::hash::Field;
use crate::program::{Block, BlockIndex, Function, FunctionKey, shape};

/// Pairs hold the first profile's value, then the second's.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// `None` if either profile has no edges, as one from plain samples has not.
    pub edge_overlap: Option<f64>,
    pub block_overlap: Option<f64>,
    /// Those that ran in either profile, the greatest difference first.
    pub functions: Vec<FunctionOverlap<'a>>,
    /// Those that ran in both and changed direction, the greatest weight first.
    pub branches: Vec<BranchShift<'a>>,
}

#[derive(Debug)]
pub struct FunctionOverlap<'a> {
    pub key: &'a FunctionKey,
    pub edges: Overlap,
    pub blocks: Overlap,
}

/// One function's edges or blocks in the two profiles.
#[derive(Debug)]
pub struct Overlap {
    /// Its share of each profile's total.
    pub shares: [f64; 2],
    /// The overlap of the function on its own. `None` if neither profile has a count for it.
    pub own: Option<f64>,
    /// Its part of what the profiles' overlap lacks to 1.
    pub difference: f64,
    /// Its part of the profiles' overlap.
    common: f64,
}

#[derive(Debug)]
pub struct BranchShift<'a> {
    pub key: &'a FunctionKey,
    pub function: &'a Function,
    pub block: BlockIndex,
    /// Each target with its counts.
    pub arms: Vec<(BlockIndex, [u64; 2])>,
    /// The share of its passes that go another way, from 0 to 1.
    pub shift: f64,
    /// The shift times the smaller of its two shares of all edge counts, so that a branch that one
    /// profile barely saw does not outrank a hot one.
    pub weight: f64,
}

impl BranchShift<'_> {
    /// Each arm's share of the branch's passes.
    pub fn probabilities(&self) -> impl Iterator<Item = [f64; 2]> {
        let passes = totals(self.arms.iter().map(|arm| arm.1));
        self.arms.iter().map(move |arm| shares(arm.1, passes))
    }

    /// Whether no arm is the most taken one in both profiles.
    pub fn is_flipped(&self) -> bool {
        let most = [0, 1].map(|side| self.arms.iter().map(|arm| arm.1[side]).max().unwrap_or(0));
        self.arms.iter().all(|arm| arm.1 != most)
    }
}

/// A function and its counts in both profiles.
struct Pair<'a> {
    function: &'a Function,
    edges: BTreeMap<(BlockIndex, BlockIndex), [u64; 2]>,
    blocks: BTreeMap<BlockIndex, [u64; 2]>,
}

impl Pair<'_> {
    fn fill(&mut self, side: usize, counts: &Counts) {
        for (from, to, count) in counts.edges() {
            self.edges.entry((from, to)).or_default()[side] = count;
        }
        for (block, count) in counts.blocks() {
            self.blocks.entry(block).or_default()[side] = count;
        }
    }
}

/// Compares profiles of one build. They may name it differently, as when one was propagated to the
/// IR or objects that the other's binary was linked from, if their functions have the same blocks.
pub fn compare<'a>(first: &'a Profile, second: &'a Profile) -> Result<Comparison<'a>> {
    let pairs = pair_functions(first, second)?;
    let all_edges = totals(pairs.values().flat_map(|pair| pair.edges.values().copied()));
    let all_blocks = totals(pairs.values().flat_map(|pair| pair.blocks.values().copied()));

    let mut functions = Vec::new();
    let mut branches = Vec::new();
    for (&key, pair) in &pairs {
        let edges = Overlap::of(pair.edges.values().copied(), all_edges);
        let blocks = Overlap::of(pair.blocks.values().copied(), all_blocks);
        functions.push(FunctionOverlap { key, edges, blocks });
        branches.extend(shifted_branches(key, pair, all_edges));
    }
    let overall = |totals: [f64; 2], part: for<'f> fn(&'f FunctionOverlap) -> &'f Overlap| {
        let parts = functions.iter().map(part);
        let sums =
            parts.fold((0.0, 0.0), |sums, part| (sums.0 + part.common, sums.1 + part.difference));
        (!totals.contains(&0.0)).then(|| overlap(sums))
    };
    let edge_overlap = overall(all_edges, |function| &function.edges);
    let block_overlap = overall(all_blocks, |function| &function.blocks);

    let rank = |function: &FunctionOverlap| {
        let part = if edge_overlap.is_some() { &function.edges } else { &function.blocks };
        (part.difference, part.common)
    };
    functions.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).expect("shares are never NaN"));
    branches.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    Ok(Comparison { edge_overlap, block_overlap, functions, branches })
}

fn pair_functions<'a>(
    first: &'a Profile,
    second: &'a Profile,
) -> Result<BTreeMap<&'a FunctionKey, Pair<'a>>> {
    let different = |cause: &dyn std::fmt::Display| {
        Error::mismatch(format_args!("the profiles are of different builds ({cause})")).advise(
            "carry one to the other's code with `blockmark propagate`, and compare the result",
        )
    };
    let same_scheme = first.build.scheme == second.build.scheme;
    let mut pairs = BTreeMap::new();
    for (side, profile) in [first, second].into_iter().enumerate() {
        for (function, record) in profile.functions() {
            let new = || Pair { function, edges: BTreeMap::new(), blocks: BTreeMap::new() };
            let pair = pairs.entry(profile.key(record)).or_insert_with(new);
            if !std::ptr::eq(pair.function, function)
                && !has_same_blocks(pair.function, function, same_scheme)
            {
                return Err(different(&format_args!("{} has other blocks", function.name)));
            }
            pair.fill(side, &record.counts);
        }
    }
    if first.build != second.build && pairs.len() == first.records.len() + second.records.len() {
        return Err(different(&"no function ran in both"));
    }
    Ok(pairs)
}

/// Whether a position names the same block in both.
fn has_same_blocks(a: &Function, b: &Function, same_scheme: bool) -> bool {
    let opcodes = |block: &Block| block.hash.field(Field::Opcodes);
    let alike =
        |(a, b): (&Block, &Block)| a.id == b.id && (!same_scheme || opcodes(a) == opcodes(b));
    a.blocks.len() == b.blocks.len()
        && a.blocks.iter().zip(&b.blocks).all(alike)
        && (a.edges().eq(b.edges())
            || shape::hash(a, shape::VERSION) == shape::hash(b, shape::VERSION))
}

fn shifted_branches<'a>(
    key: &'a FunctionKey,
    pair: &Pair<'a>,
    all_edges: [f64; 2],
) -> Vec<BranchShift<'a>> {
    let edges: Vec<_> =
        pair.edges.iter().map(|(&(from, to), &counts)| (from, to, counts)).collect();
    let shifted = |edges: &[(BlockIndex, BlockIndex, [u64; 2])]| {
        let Overlap { shares, own, .. } = Overlap::of(edges.iter().map(|edge| edge.2), all_edges);
        let shift = 1.0 - own?;
        let weight = shift * shares[0].min(shares[1]);
        let arms = edges.iter().map(|&(_, to, counts)| (to, counts));
        let (function, block) = (pair.function, edges[0].0);
        (weight > 0.0).then(|| BranchShift {
            key,
            function,
            block,
            arms: arms.collect(),
            shift,
            weight,
        })
    };
    edges.chunk_by(|a, b| a.0 == b.0).filter_map(shifted).collect()
}

impl Overlap {
    fn of(counts: impl Iterator<Item = [u64; 2]> + Clone, profile_totals: [f64; 2]) -> Self {
        let common_and_difference = |totals| {
            counts
                .clone()
                .map(|counts| shares(counts, totals))
                .fold((0.0, 0.0), |sums, [a, b]| (sums.0 + a.min(b), sums.1 + (a - b).abs() / 2.0))
        };
        let own_totals = totals(counts.clone());
        let (common, difference) = common_and_difference(profile_totals);
        Self {
            shares: [0, 1].map(|side| own_totals[side] / profile_totals[side].max(1.0)),
            own: (own_totals != [0.0; 2]).then(|| overlap(common_and_difference(own_totals))),
            difference,
            common,
        }
    }
}

/// The two parts add up to 1 but for rounding. Dividing by their sum gives exactly 1 for equal
/// distributions and exactly 0 for disjoint ones.
fn overlap((common, difference): (f64, f64)) -> f64 {
    common / (common + difference)
}

fn totals(counts: impl Iterator<Item = [u64; 2]>) -> [f64; 2] {
    let sums = counts
        .fold([0u128; 2], |sums, counts| [0, 1].map(|side| sums[side] + u128::from(counts[side])));
    sums.map(|sum| sum as f64)
}

fn shares(counts: [u64; 2], totals: [f64; 2]) -> [f64; 2] {
    [0, 1].map(|side| counts[side] as f64 / totals[side].max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Counter;
    use crate::profile::merge::tests::{edge, profile};

    #[test]
    fn overlap_follows_its_definition() {
        let first = profile([(0, edge(0, 1), 30), (0, edge(0, 2), 10), (1, edge(0, 1), 60)]);
        let second = profile([(0, edge(0, 1), 40), (0, edge(0, 2), 120), (2, edge(0, 1), 40)]);
        let comparison = compare(&first, &second).unwrap();
        let near = |found: f64, expected: f64| assert!((found - expected).abs() < 1e-12, "{found}");
        near(comparison.edge_overlap.unwrap(), 0.2 + 0.1);
        assert_eq!(comparison.block_overlap, None);

        let [f0, f1, f2] = ["f0", "f1", "f2"]
            .map(|name| &comparison.functions.iter().find(|f| &*f.key.name == name).unwrap().edges);
        assert_eq!([f0.shares, f1.shares, f2.shares], [[0.4, 0.8], [0.6, 0.0], [0.0, 0.2]]);
        assert_eq!([f0.own, f1.own, f2.own], [Some(0.5), Some(0.0), Some(0.0)]);
        near(f0.difference + f1.difference + f2.difference, 0.7);

        let [branch] = &comparison.branches[..] else { panic!("{comparison:?}") };
        assert_eq!((branch.shift, branch.weight, branch.is_flipped()), (0.5, 0.2, true));
        assert_eq!(branch.probabilities().collect::<Vec<_>>(), [[0.75, 0.25], [0.25, 0.75]]);
    }

    #[test]
    fn equal_distributions_give_exactly_one_at_any_scale() {
        let block = |index| Counter::block(BlockIndex(index));
        let scaled = |by: u64| profile((0..3).map(|at| (at, block(at), by * (u64::from(at) + 5))));
        let (small, huge) = (scaled(1), scaled(1 << 61));
        let comparison = compare(&small, &huge).unwrap();
        assert_eq!((comparison.block_overlap, comparison.edge_overlap), (Some(1.0), None));
    }

    #[test]
    fn another_name_for_the_build_is_accepted_and_other_code_is_not() {
        let first = profile([(0, edge(0, 1), 1)]);
        let mut second = first.clone();
        second.build.fingerprint += 1;
        assert_eq!(compare(&first, &second).unwrap().edge_overlap, Some(1.0));
        second.program.functions[0].blocks[1].hash.0 = 1 << 16;
        assert!(compare(&first, &second).unwrap_err().to_string().contains("f0 has other blocks"));
    }
}
