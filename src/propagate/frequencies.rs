//! Block counts from branch probabilities and a few known counts.
//!
//! Each unknown count is a sum over the block's predecessors. Eliminating blocks one at a time,
//! those with the fewest edges first, solves that system exactly, irreducible loops included.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use crate::program::Function;

/// A loop that never exits counts as running this often.
const MAX_TRIPS: f64 = 1e6;
/// Eliminating a block with more pairs of edges than this drops its paths, to stay near-linear.
const MAX_FILL: usize = 1 << 14;

/// `count = constant + sum of factor * count of block`.
#[derive(Clone, Default)]
struct Equation {
    constant: f64,
    terms: BTreeMap<usize, f64>,
    /// The equations that have a term for this block.
    users: BTreeSet<usize>,
}

impl Equation {
    fn fill(&self) -> usize {
        self.terms.len() * self.users.len()
    }
}

pub fn frequencies(
    function: &Function,
    entry: f64,
    known: &[Option<f64>],
    shares: &[Vec<f64>],
) -> Vec<f64> {
    let mut equations = vec![Equation::default(); known.len()];
    equations[0].constant = entry;
    for (from, block) in function.blocks.iter().enumerate() {
        for (to, &share) in block.successors.iter().map(|&to| usize::from(to)).zip(&shares[from]) {
            match known[from] {
                _ if known[to].is_some() || share == 0.0 => {}
                Some(count) => equations[to].constant += count * share,
                None => {
                    equations[to].terms.insert(from, share);
                    equations[from].users.insert(to);
                }
            }
        }
    }

    let unknown = (0..known.len()).filter(|&at| known[at].is_none());
    let mut queue: BinaryHeap<_> = unknown.map(|at| Reverse((equations[at].fill(), at))).collect();
    let mut order = Vec::new();
    while let Some(Reverse((fill, at))) = queue.pop() {
        if equations[at].fill() > fill {
            queue.push(Reverse((equations[at].fill(), at)));
        } else {
            eliminate(&mut equations, at);
            order.push(at);
        }
    }

    let mut counts: Vec<_> = known.iter().map(|count| count.unwrap_or(0.0)).collect();
    for &at in order.iter().rev() {
        let Equation { constant, terms, .. } = &equations[at];
        counts[at] =
            constant + terms.iter().map(|(&from, factor)| factor * counts[from]).sum::<f64>();
    }
    counts
}

fn eliminate(equations: &mut [Equation], at: usize) {
    let mut equation = std::mem::take(&mut equations[at]);
    equation.users.remove(&at);
    let trips = 1.0 / (1.0 - equation.terms.remove(&at).unwrap_or(0.0)).max(1.0 / MAX_TRIPS);
    equation.constant *= trips;
    for (&from, factor) in &mut equation.terms {
        *factor *= trips;
        equations[from].users.remove(&at);
    }
    for &user in &equation.users {
        let share = equations[user].terms.remove(&at).unwrap_or(0.0);
        equations[user].constant += share * equation.constant;
        for (&from, factor) in equation.terms.iter().take_while(|_| equation.fill() <= MAX_FILL) {
            *equations[user].terms.entry(from).or_default() += share * factor;
            equations[from].users.insert(user);
        }
    }
    equations[at] = equation;
}
