//! From partial and conflicting evidence to a count for every block and edge.
//!
//! First the trusted counts are pushed through the branch probabilities, which gives every edge a
//! target. Then a minimum-cost flow moves the counts from their targets until they are conserved,
//! at a cost that rises with the trust in each. What it learns about unknown branches is fed back.

use super::flow::{Arc, balance};
use super::frequencies::frequencies;
use crate::profile::{Counter, Counts};
use crate::program::{Block, BlockIndex, Call, Exit, Function, Name};

const ROUNDS: usize = 3;
/// Less trusted counts only pull on the flow; they do not set other blocks' targets.
const ANCHOR_TRUST: f64 = 0.3;
/// The cost of moving one unit of a fully trusted count.
const FULL_COST: f64 = 1000.0;
/// Keeps sums of counts within an `i64`.
const MAX_COUNT: f64 = 1e15;

/// A count, trusted from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub count: f64,
    pub trust: f64,
}

/// The share of a block's count that each of its arms takes.
#[derive(Clone, Debug)]
pub struct Split {
    pub shares: Vec<f64>,
    pub trust: f64,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub entry: Option<Claim>,
    pub counts: Vec<Option<Claim>>,
    pub splits: Vec<Option<Split>>,
    /// No estimate should exceed this, however a loop's probabilities come out.
    pub ceiling: f64,
}

impl Evidence {
    pub fn new(blocks: usize) -> Self {
        Self {
            entry: None,
            counts: vec![None; blocks],
            splits: vec![None; blocks],
            ceiling: f64::MAX,
        }
    }
}

/// A conserved flow through a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    pub entry: u64,
    pub blocks: Vec<u64>,
    /// For each block, the count of each arm.
    pub arms: Vec<Vec<u64>>,
}

impl Flow {
    /// Counts as they are, whether conserved or not.
    pub fn of(function: &Function, counts: &Counts) -> Self {
        let blocks: Vec<_> = (0..function.blocks.len()).map(|at| counts.block(at.into())).collect();
        let arms = |(at, block): (usize, &Block)| {
            let mut arms: Vec<_> =
                block.successors.iter().map(|&to| counts.edge(at.into(), to)).collect();
            let leaving = arms.iter().fold(blocks[at], |rest, &count| rest.saturating_sub(count));
            arms.resize(arm_count(block), leaving);
            arms
        };
        Self {
            entry: counts.entry(),
            arms: function.blocks.iter().enumerate().map(arms).collect(),
            blocks,
        }
    }

    fn counts_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        [&mut self.entry].into_iter().chain(&mut self.blocks).chain(self.arms.iter_mut().flatten())
    }

    pub fn add(&mut self, other: &Self) {
        let theirs =
            [&other.entry].into_iter().chain(&other.blocks).chain(other.arms.iter().flatten());
        self.counts_mut()
            .zip(theirs)
            .for_each(|(count, more)| *count = count.saturating_add(*more));
    }

    /// Multiplies it, and repairs what rounding does to conservation.
    pub fn scale(&mut self, function: &Function, factor: f64) {
        if (factor - 1.0).abs() < 1e-6 {
            return;
        }
        let claim = |count: u64| Some(Claim { count: count as f64 * factor, trust: 1.0 });
        let split = |arms: &Vec<u64>| {
            let total: f64 = arms.iter().map(|&count| count as f64).sum();
            (total > 0.0).then(|| Split {
                shares: arms.iter().map(|&count| count as f64 / total).collect(),
                trust: 1.0,
            })
        };
        let evidence = Evidence {
            entry: claim(self.entry),
            counts: self.blocks.iter().copied().map(claim).collect(),
            splits: self.arms.iter().map(split).collect(),
            ceiling: f64::MAX,
        };
        *self = infer(function, &evidence);
    }

    /// How often one of a block's calls runs.
    pub fn calls(&self, at: usize, block: &Block, call: &Call) -> u64 {
        if !call.tail {
            return self.blocks[at];
        }
        self.arms[at][block.successors.len()]
            / block.calls.iter().filter(|call| call.tail).count() as u64
    }

    /// Its entry, block, edge and call counters. `targets` gives the share of each callee of an
    /// indirect call, which it is asked for by block and position among the block's calls.
    pub fn counters(
        &self,
        function: &Function,
        targets: impl Fn(BlockIndex, usize) -> Vec<(Option<Name>, f64)>,
    ) -> Vec<(Counter, u64)> {
        let mut counters = vec![(Counter::entry(), self.entry)];
        for (at, block) in
            function.blocks.iter().enumerate().filter(|(at, _)| self.blocks[*at] != 0)
        {
            let (index, arms) = (BlockIndex::from(at), &self.arms[at]);
            counters.push((Counter::block(index), self.blocks[at]));
            counters.extend(
                block
                    .successors
                    .iter()
                    .zip(arms)
                    .map(|(&to, &count)| (Counter::edge(index, to), count)),
            );
            for (position, call) in block.calls.iter().enumerate() {
                let count = self.calls(at, block, call);
                let mut callees =
                    if call.callee.is_some() { Vec::new() } else { targets(index, position) };
                callees.extend(callees.is_empty().then(|| (call.callee.clone(), 1.0)));
                let counter = |(callee, share): (_, f64)| {
                    (
                        Counter::call(index, call.offset, callee),
                        (count as f64 * share).round() as u64,
                    )
                };
                counters.extend(callees.into_iter().map(counter));
            }
        }
        counters
    }
}

/// A block's arms are its successors and then, if it has one, its way out of the function.
pub fn arm_count(block: &Block) -> usize {
    let leaves = block.successors.is_empty() || block.calls.iter().any(|call| call.tail);
    block.successors.len() + usize::from(leaves)
}

pub fn infer(function: &Function, evidence: &Evidence) -> Flow {
    let blocks = &function.blocks;
    let guess = |at: usize| {
        evidence.splits[at]
            .as_ref()
            .map_or_else(|| prior(function, evidence, at), |split| split.shares.clone())
    };
    let mut shares: Vec<_> = (0..blocks.len()).map(guess).collect();
    let anchors: Vec<_> = evidence
        .counts
        .iter()
        .map(|claim| claim.filter(|claim| claim.trust >= ANCHOR_TRUST).map(|claim| claim.count))
        .collect();
    let mut entry = evidence.entry.or(evidence.counts[0]).map_or(0.0, |claim| claim.count);
    let open_ends = OpenEnds::of(function);

    let mut flow = Flow::default();
    for round in 0..ROUNDS {
        let mut targets = frequencies(function, entry, &anchors, &shares);
        for (at, target) in targets.iter_mut().enumerate().filter(|(at, _)| anchors[*at].is_none())
        {
            *target = target.min(evidence.ceiling);
            // The flow knows better where trusted counts further on contradict the probabilities.
            *target = flow.blocks.get(at).map_or(*target, |&count| (*target + count as f64) / 2.0);
        }
        let moved;
        (flow, moved) = conserve(function, evidence, &open_ends, entry, &targets, &shares);
        if !moved || round + 1 == ROUNDS {
            break;
        }
        entry = evidence.entry.map_or(flow.entry as f64, |claim| claim.count);
        for at in
            (0..blocks.len()).filter(|&at| evidence.splits[at].is_none() && flow.blocks[at] > 0)
        {
            shares[at] =
                flow.arms[at].iter().map(|&count| count as f64 / flow.blocks[at] as f64).collect();
        }
    }
    flow
}

/// A guess at an unknown branch, from where its arms lead.
fn prior(function: &Function, evidence: &Evidence, at: usize) -> Vec<f64> {
    let block = &function.blocks[at];
    let weigh = |arm: usize| {
        let Some(&to) = block.successors.get(arm) else { return 1.0 };
        let target = &function.blocks[to];
        let was_cold = evidence.counts[usize::from(to)].is_some_and(|claim| claim.count == 0.0);
        if target.exit == Exit::Unreachable || target.landing_pad || was_cold {
            return 0.001;
        }
        // The compiler puts the arm that it thinks likelier next.
        let layout = if usize::from(to) == at + 1 { 1.5 } else { 1.0 };
        layout * if usize::from(to) == at { 3.0 } else { 1.0 }
    };
    let weights: Vec<f64> = (0..arm_count(block)).map(weigh).collect();
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Blocks where flow may appear or vanish although no edge says so.
struct OpenEnds {
    /// Landing pads, and the targets of jump tables that could not be read.
    sources: Vec<usize>,
    /// Calls in loops with no exit, which are left by `exit` or `longjmp`.
    sinks: Vec<usize>,
}

impl OpenEnds {
    fn of(function: &Function) -> Self {
        let blocks = &function.blocks;
        let mut predecessors = vec![Vec::new(); blocks.len()];
        function
            .edges()
            .for_each(|(from, to)| predecessors[usize::from(to)].push(usize::from(from)));
        let mut leaves: Vec<_> =
            blocks.iter().map(|block| arm_count(block) > block.successors.len()).collect();
        let mut pending: Vec<_> = (0..blocks.len()).filter(|&at| leaves[at]).collect();
        while let Some(at) = pending.pop() {
            pending.extend(
                predecessors[at]
                    .iter()
                    .filter(|&&from| !std::mem::replace(&mut leaves[from], true)),
            );
        }
        Self {
            sources: (1..blocks.len())
                .filter(|&at| blocks[at].landing_pad || predecessors[at].is_empty())
                .collect(),
            sinks: (0..blocks.len())
                .filter(|&at| !leaves[at] && !blocks[at].calls.is_empty())
                .collect(),
        }
    }
}

/// The conserved flow nearest to the targets, and whether it had to move far from them.
fn conserve(
    function: &Function,
    evidence: &Evidence,
    open_ends: &OpenEnds,
    entry: f64,
    targets: &[f64],
    shares: &[Vec<f64>],
) -> (Flow, bool) {
    let count = function.blocks.len();
    let (way_in, way_out, outside) = (|at: usize| 2 * at, |at: usize| 2 * at + 1, 2 * count);
    let arc = |from, to, target: f64, trust: f64| {
        let cost = 1 + (trust * FULL_COST) as i64;
        // Waking cold code is a larger claim than running hot code a little more.
        let up = if target < 0.5 { 2 * cost } else { cost };
        Arc { from, to, flow: target.min(MAX_COUNT).round() as i64, up, down: cost }
    };
    let mut arcs =
        vec![arc(outside, way_in(0), entry, evidence.entry.map_or(0.0, |claim| claim.trust))];
    for (at, block) in function.blocks.iter().enumerate() {
        let Claim { count, trust } =
            evidence.counts[at].unwrap_or(Claim { count: targets[at], trust: 0.0 });
        arcs.push(arc(way_in(at), way_out(at), count, trust));
        let arm_trust =
            evidence.splits[at].as_ref().map_or(0.0, |split| split.trust * trust.max(0.1));
        for (arm, share) in shares[at].iter().enumerate() {
            let to = block.successors.get(arm).map_or(outside, |&to| way_in(to.into()));
            arcs.push(arc(way_out(at), to, targets[at] * share, arm_trust));
        }
    }
    arcs.extend(open_ends.sources.iter().map(|&at| arc(outside, way_in(at), 0.0, 0.25)));
    arcs.extend(open_ends.sinks.iter().map(|&at| arc(way_out(at), outside, 0.0, 0.25)));

    let before: Vec<_> = arcs.iter().map(|arc| arc.flow).collect();
    balance(outside + 1, &mut arcs);
    let moved = arcs
        .iter()
        .zip(before)
        .any(|(arc, before)| arc.flow.abs_diff(before) > 2 + before as u64 / 100);
    let mut flows = arcs.iter().map(|arc| arc.flow as u64);
    let mut flow = Flow { entry: flows.next().unwrap_or(0), ..Flow::default() };
    for shares in shares {
        flow.blocks.extend(flows.next());
        flow.arms.push(flows.by_ref().take(shares.len()).collect());
    }
    (flow, moved)
}

#[cfg(test)]
mod tests;
