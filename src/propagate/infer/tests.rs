//! Inference on seeded random graphs, checked on the counters that a profile would store.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Claim, Evidence, Split, infer};
use crate::profile::Counts;
use crate::program::{Block, BlockIndex, Function, distinct};

/// Each block falls through to the next and may jump anywhere, so every block lies between the
/// entry and the last block, which returns. Loops may be irreducible.
fn graph(jumps: &[Vec<usize>]) -> Function {
    let block = |(at, targets): (usize, &Vec<usize>)| {
        let targets = targets.iter().map(|to| to % (jumps.len() + 1)).chain([at + 1]);
        Block { successors: distinct(targets.map(BlockIndex::from)), ..Block::default() }
    };
    let blocks = jumps.iter().enumerate().map(block).chain([Block::default()]).collect();
    Function { blocks, ..Function::default() }
}

fn inferred(function: &Function, evidence: &Evidence) -> Counts {
    infer(function, evidence).counters(function, |_, _| Vec::new()).into_iter().collect()
}

/// The blocks whose count is not both what enters and what leaves.
fn unbalanced(function: &Function, counts: &Counts) -> Vec<usize> {
    let last = function.blocks.len() - 1;
    let (mut inflow, mut outflow) = (vec![0; last + 1], vec![0; last + 1]);
    (inflow[0], outflow[last]) = (counts.entry(), counts.entry());
    for (from, to, count) in counts.edges() {
        assert!(function.blocks[from].successors.contains(&to));
        outflow[usize::from(from)] += count;
        inflow[usize::from(to)] += count;
    }
    (0..=last).filter(|&at| [inflow[at], outflow[at]] != [counts.block(at.into()); 2]).collect()
}

fn jumps() -> impl Strategy<Value = Vec<Vec<usize>>> {
    prop::collection::vec(prop::collection::vec(0..1000usize, 0..3), 1..40)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn contradictory_evidence_gives_a_conserved_flow(
        jumps in jumps(),
        claims in prop::collection::vec(prop::option::of((0.0..12.0, 0.0..1.0)), 41),
        splits in prop::collection::vec(prop::option::of(([0.01..1.0, 0.01..1.0, 0.01..1.0], 0.0..1.0)), 40),
    ) {
        let function = graph(&jumps);
        let claim = |at: usize| claims[at].map(|(digits, trust)| Claim { count: 10f64.powf(digits) - 1.0, trust });
        let mut evidence = Evidence { entry: claim(40), ..Evidence::new(function.blocks.len()) };
        for (at, block) in function.blocks.iter().enumerate() {
            evidence.counts[at] = claim(at);
            evidence.splits[at] = splits[at].filter(|_| block.successors.len() > 1).map(|(weights, trust)| {
                let weights = &weights[..block.successors.len()];
                Split { shares: weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect(), trust }
            });
        }
        prop_assert_eq!(unbalanced(&function, &inferred(&function, &evidence)), [0; 0]);
    }

    #[test]
    fn a_real_run_comes_back_from_its_probabilities_and_any_of_its_counts(
        jumps in jumps(),
        choices in prop::collection::vec(0..6usize, 2000),
        known in prop::collection::vec(any::<bool>(), 40),
    ) {
        let function = graph(&jumps);
        let mut taken: Vec<_> = function.blocks.iter().map(|block| vec![0.0; block.successors.len()]).collect();
        let (mut choices, mut entries) = (choices.into_iter().peekable(), 0.0);
        while choices.peek().is_some() {
            let mut at = 0;
            while let arms @ 1.. = taken[at].len() {
                // Once the choices run out, falling through ends the run.
                let next = function.blocks[at].successors.iter().position(|&to| usize::from(to) == at + 1);
                let arm = choices.next().map_or(next.unwrap(), |choice| choice % arms);
                taken[at][arm] += 1.0;
                at = function.blocks[at].successors[arm].into();
            }
            entries += 1.0;
        }
        let mut evidence = Evidence::new(function.blocks.len());
        evidence.entry = Some(Claim { count: entries, trust: 1.0 });
        for (at, arms) in taken.iter().enumerate().filter(|(_, arms)| !arms.is_empty()) {
            let count: f64 = arms.iter().sum();
            evidence.counts[at] = known[at].then_some(Claim { count, trust: 1.0 });
            evidence.splits[at] = (count > 0.0).then(|| Split { shares: arms.iter().map(|arm| arm / count).collect(), trust: 1.0 });
        }
        let counts = inferred(&function, &evidence);
        for (at, block) in function.blocks.iter().enumerate() {
            for (&to, &count) in block.successors.iter().zip(&taken[at]) {
                prop_assert_eq!(counts.edge(at.into(), to), count as u64);
            }
        }
    }
}
