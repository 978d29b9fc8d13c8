//! Pairs old blocks with new ones, one to one: sure anchors first, then outward along the edges.
//!
//! A pair's priority is its likeness, less that of its best rival, plus the support of neighbours
//! that are already paired. So a block with many look-alikes waits until a neighbour decides.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::graphs::{Graphs, NEW, Node, OLD};
use crate::program::distinct;

/// A feature with more holders than this suggests no pairs, though it still counts in likeness.
const MAX_HOLDERS: usize = 24;
/// Nor do neighbours, where that would mean more pairs than this.
const MAX_FAN: usize = 36;
const LEAST_PRIORITY: f32 = 0.2;

pub struct Alignment {
    /// On each side, each node's partner.
    pub partners: [Vec<Option<usize>>; 2],
    /// On each side, the node most like each, paired or not, and how much.
    pub likest: [Vec<Option<(usize, f32)>>; 2],
}

struct Candidate {
    likeness: f32,
    support: f32,
}

/// Priority (as bits, which order as it does when it is positive), then nearness, then the pair.
type Queued = (u32, Reverse<(usize, usize, usize)>);

struct Aligner<'g> {
    graphs: &'g Graphs<'g>,
    alignment: Alignment,
    /// On each side, the likeness of each node's second-best candidate.
    second: [Vec<f32>; 2],
    candidates: FxHashMap<(usize, usize), Candidate>,
    queue: BinaryHeap<Queued>,
}

pub fn align(graphs: &Graphs<'_>, use_edges: bool) -> Alignment {
    let sizes = graphs.nodes.each_ref().map(Vec::len);
    let mut aligner = Aligner {
        graphs,
        alignment: Alignment {
            partners: sizes.map(|size| vec![None; size]),
            likest: sizes.map(|size| vec![None; size]),
        },
        second: sizes.map(|size| vec![0.0; size]),
        candidates: FxHashMap::default(),
        queue: BinaryHeap::new(),
    };
    aligner.seed();
    while let Some((_, Reverse((_, old, new)))) = aligner.queue.pop() {
        if aligner.is_free(old, new) {
            aligner.alignment.partners[OLD][old] = Some(new);
            aligner.alignment.partners[NEW][new] = Some(old);
            if use_edges {
                aligner.spread(old, new);
            }
        }
    }
    aligner.alignment
}

impl Aligner<'_> {
    fn is_free(&self, old: usize, new: usize) -> bool {
        self.alignment.partners[OLD][old].is_none() && self.alignment.partners[NEW][new].is_none()
    }

    fn seed(&mut self) {
        let graphs = self.graphs;
        let mut pairs = Vec::new();
        for (new, node) in graphs.nodes[NEW].iter().enumerate() {
            let holders =
                node.features.iter().map(|&feature| &graphs.features[feature as usize].holders);
            let rare = holders.filter(|[olds, news]| olds.len().max(news.len()) <= MAX_HOLDERS);
            for old in distinct(rare.flat_map(|[olds, _]| olds).map(|&old| old as usize)) {
                let likeness = graphs.likeness(old, new);
                for (side, node, other) in [(OLD, old, new), (NEW, new, old)] {
                    let (best, second) =
                        (&mut self.alignment.likest[side][node], &mut self.second[side][node]);
                    let so_far = best.map_or(0.0, |(_, likeness)| likeness);
                    *second = second.max(likeness.min(so_far));
                    *best = best.filter(|_| so_far >= likeness).or(Some((other, likeness)));
                }
                pairs.extend((likeness >= LEAST_PRIORITY).then_some((old, new)));
            }
        }
        pairs.into_iter().for_each(|(old, new)| self.support(old, new, 0.0));
    }

    fn support(&mut self, old: usize, new: usize, support: f32) {
        if !self.is_free(old, new) {
            return;
        }
        let fresh = || Candidate { likeness: self.graphs.likeness(old, new), support: 0.0 };
        let candidate = self.candidates.entry((old, new)).or_insert_with(fresh);
        candidate.support += support;
        let rival = |side: usize, node: usize, other: usize| match self.alignment.likest[side][node]
        {
            Some((likest, likeness)) if likest != other => likeness,
            _ => self.second[side][node],
        };
        let rival = (rival(OLD, old, new) + rival(NEW, new, old)) / 2.0;
        let priority = candidate.likeness - 0.5 * rival
            + candidate.support.min(0.8) * (0.3 + candidate.likeness);
        if priority >= LEAST_PRIORITY {
            self.queue.push((priority.to_bits(), Reverse((old.abs_diff(new), old, new))));
        }
    }

    /// Lends a new pair's support to the pairs of its neighbours.
    fn spread(&mut self, old: usize, new: usize) {
        let (before, now) = (&self.graphs.nodes[OLD][old], &self.graphs.nodes[NEW][new]);
        let successors =
            |node: &Node<'_>| node.successors.iter().flatten().copied().collect::<Vec<_>>();
        for (olds, news) in [
            (successors(before), successors(now)),
            (before.predecessors.clone(), now.predecessors.clone()),
        ] {
            let fan = olds.len() * news.len();
            for (&old, &new) in olds
                .iter()
                .flat_map(|old| news.iter().map(move |new| (old, new)))
                .take(if fan <= MAX_FAN { fan } else { 0 })
            {
                self.support(old, new, 0.5 / (fan as f32).sqrt().sqrt());
            }
        }
        for (from, to) in corresponding_arms(before, now) {
            before.successors[from]
                .zip(now.successors[to])
                .inspect(|&(old, new)| self.support(old, new, 0.15));
        }
    }
}

/// The successors, by position, that the same condition or the same switch case leads to.
pub fn corresponding_arms(old: &Node<'_>, new: &Node<'_>) -> Vec<(usize, usize)> {
    let (before, now) = (old.block, new.block);
    if !before.cases.is_empty() && !now.cases.is_empty() {
        let [olds, news] = [before, now].map(|block| {
            block.successors.iter().copied().zip(0..).collect::<FxHashMap<_, usize>>()
        });
        let cases = before.cases.iter().zip(&now.cases);
        return distinct(cases.filter_map(|(from, to)| Some((*olds.get(from)?, *news.get(to)?))));
    }
    match before
        .condition
        .zip(now.condition)
        .filter(|_| before.successors.len() == 2 && now.successors.len() == 2)
    {
        Some((a, b)) if a == b => vec![(0, 0), (1, 1)],
        Some((a, b)) if a == b.opposite() => vec![(0, 1), (1, 0)],
        _ => Vec::new(),
    }
}
