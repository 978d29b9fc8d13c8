//! Turns an alignment into what it says about the new function: counts where a block has one old
//! self, and branch probabilities alone where it was duplicated.

use rustc_hash::FxHashMap;

use super::align::{Alignment, corresponding_arms};
use super::builds::Builds;
use super::graphs::{Graphs, NEW, Node, OLD};
use super::infer::{Claim, Evidence, Split, arm_count};
use crate::hash::Field;
use crate::program::Exit;

/// How many blocks past a branch are looked at to tell its arms apart.
const LOOKAHEAD: usize = 10;

pub struct Witness<'g> {
    pub builds: &'g Builds<'g>,
    pub graphs: &'g Graphs<'g>,
    pub alignment: &'g Alignment,
}

impl Witness<'_> {
    /// With it comes, for each new block, the old one that says most about it.
    pub fn evidence(&self) -> (Evidence, Vec<Option<usize>>) {
        let nodes = &self.graphs.nodes;
        let mut copies = FxHashMap::<u64, [Vec<usize>; 2]>::default();
        for side in [OLD, NEW] {
            for (position, branch) in
                nodes[side].iter().enumerate().filter_map(|(at, node)| Some((at, node.branch?)))
            {
                copies.entry(branch).or_default()[side].push(position);
            }
        }
        let mut evidence = Evidence::new(nodes[NEW].len());
        evidence.ceiling = nodes[OLD].iter().map(|node| node.count).fold(0.0, f64::max);
        let mut sources = Vec::new();
        for (new, node) in nodes[NEW].iter().enumerate() {
            let copies =
                node.branch.map(|branch| &copies[&branch]).filter(|[olds, _]| !olds.is_empty());
            (evidence.counts[new], evidence.splits[new]) = self.testify(new, copies);
            let likest = self.alignment.likest[NEW][new]
                .filter(|&(_, likeness)| likeness > 0.3)
                .map(|(old, _)| old);
            sources.push(
                self.alignment.partners[NEW][new].or(copies.map(|[olds, _]| olds[0])).or(likest),
            );
        }
        (evidence, sources)
    }

    /// `copies` are the blocks, on each side, that end in the same source branch as this one.
    fn testify(
        &self,
        new: usize,
        copies: Option<&[Vec<usize>; 2]>,
    ) -> (Option<Claim>, Option<Split>) {
        let olds = &self.graphs.nodes[OLD];
        let partner = self.alignment.partners[NEW][new];
        let trust = partner.map_or(0.0, |old| self.trust(old, new));
        let own = |old: usize, trust| {
            (Some(Claim { count: olds[old].count, trust }), self.split(&[old], new, trust))
        };
        let Some([old_copies, new_copies]) = copies else {
            let likest = self.alignment.likest[NEW][new].filter(|&(_, likeness)| likeness > 0.3);
            return match (partner, likest) {
                (Some(old), _) => own(old, trust),
                (None, Some((old, likeness))) => {
                    (None, self.split(&[old], new, 0.5 * f64::from(likeness)))
                }
                (None, None) => (None, None),
            };
        };
        let total: f64 = old_copies.iter().map(|&old| olds[old].count).sum();
        let partner = partner.filter(|old| old_copies.contains(old));
        match partner {
            Some(old) if old_copies.len() == new_copies.len() => own(old, trust),
            _ if total == 0.0 => {
                (Some(Claim { count: 0.0, trust: 0.6 }), self.split(old_copies, new, 0.6))
            }
            _ if new_copies.len() == 1 => {
                (Some(Claim { count: total, trust: 0.4 }), self.split(old_copies, new, 0.5))
            }
            Some(old) if trust > 0.8 => {
                (Some(Claim { count: olds[old].count, trust: 0.2 }), self.split(&[old], new, trust))
            }
            _ => (None, self.split(old_copies, new, 0.5)),
        }
    }

    /// How many of a pair's neighbours are pairs too.
    pub fn agreeing_neighbours(&self, old: usize, new: usize) -> usize {
        let (before, now) = (&self.graphs.nodes[OLD][old], &self.graphs.nodes[NEW][new]);
        let partner = |node: &usize| self.alignment.partners[NEW][*node];
        let is_successor =
            |old: usize| before.successors.len() > 8 || before.successors.contains(&Some(old));
        now.successors.iter().flatten().filter_map(partner).filter(|&old| is_successor(old)).count()
            + now
                .predecessors
                .iter()
                .filter_map(partner)
                .filter(|old| before.predecessors.binary_search(old).is_ok())
                .count()
    }

    /// From 0 to 1: how alike a pair is, and how well its neighbours agree.
    pub fn trust(&self, old: usize, new: usize) -> f64 {
        let degree = |node: &Node<'_>| node.successors.len() + node.predecessors.len();
        let degree = degree(&self.graphs.nodes[OLD][old]).max(degree(&self.graphs.nodes[NEW][new]));
        let agreement = (self.agreeing_neighbours(old, new) as f64 + 0.5) / (degree as f64 + 0.5);
        (f64::from(self.graphs.likeness(old, new)).sqrt() * (0.3 + 0.7 * agreement)).min(1.0)
    }

    /// How the old blocks' flow would divide among a new block's arms.
    fn split(&self, olds: &[usize], new: usize, trust: f64) -> Option<Split> {
        let now = &self.graphs.nodes[NEW][new];
        let mut shares = vec![0.0; arm_count(now.block)];
        if shares.len() < 2 {
            return None;
        }
        let mut certainty = 0.0;
        for &old in olds.iter().take(64) {
            let before = &self.graphs.nodes[OLD][old];
            let counts = self.builds.old_counts(before.function);
            // A view with no share still knows which way its branches go.
            let scale = before.scale.max(1e-9);
            let mut flows: Vec<_> = before
                .block
                .successors
                .iter()
                .map(|&to| scale * counts.edge(before.index, to) as f64)
                .collect();
            if arm_count(before.block) > flows.len() {
                flows.push(
                    (scale * counts.block(before.index) as f64 - flows.iter().sum::<f64>())
                        .max(0.0),
                );
            }
            if flows.len() >= 2 && flows.iter().any(|&flow| flow > 0.0) {
                for (from, to, sureness) in self.pair_arms(old, new, &flows) {
                    shares[to] += flows[from];
                    certainty += flows[from] * sureness;
                }
            }
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        (total > 0.0).then_some(Split { shares, trust: trust * certainty / total })
    }

    /// For each old arm with flow: the new arm that it became, and how clearly.
    fn pair_arms(&self, old: usize, new: usize, flows: &[f64]) -> Vec<(usize, usize, f64)> {
        let (before, now) = (&self.graphs.nodes[OLD][old], &self.graphs.nodes[NEW][new]);
        let arms = arm_count(now.block);
        let same_test =
            before.block.hash.field(Field::Opcodes) == now.block.hash.field(Field::Opcodes);
        let corresponding = corresponding_arms(before, now);
        let mut leading_to = FxHashMap::<usize, Vec<(usize, f64)>>::default();
        for (to, start) in now.successors.iter().enumerate() {
            for (node, nearness) in self.ahead(NEW, *start, new) {
                leading_to.entry(node).or_default().push((to, nearness));
            }
        }
        let scores = |from: usize| {
            let mut scores = vec![0.0; arms];
            let start = before.successors.get(from).copied().flatten();
            for (node, nearness) in self.ahead(OLD, start, old) {
                let image = self.alignment.partners[OLD][node]
                    .or(self.alignment.likest[OLD][node].map(|(image, _)| image));
                for &(to, other) in
                    image.and_then(|image| leading_to.get(&image)).into_iter().flatten()
                {
                    scores[to] = f64::max(scores[to], nearness * other);
                }
            }
            for (score, successor) in scores.iter_mut().zip(&now.successors).filter(|_| arms <= 4) {
                *score += start
                    .zip(*successor)
                    .map_or(0.0, |(old, new)| self.graphs.likeness(old, new).into());
            }
            for &(_, to) in corresponding.iter().filter(|(arm, _)| *arm == from) {
                scores[to] += if same_test && arms == 2 { 0.8 } else { 0.35 };
            }
            if from == before.successors.len() && arms > now.successors.len() {
                scores[arms - 1] += 2.0;
            }
            scores
        };

        if flows.len() == 2 && arms == 2 {
            let (first, second) = (scores(0), scores(1));
            let lead = first[0] + second[1] - first[1] - second[0];
            let (crossed, sureness) = (usize::from(lead < 0.0), lead.abs().min(1.0));
            return vec![(0, crossed, sureness), (1, 1 - crossed, sureness)];
        }
        // A switch and a comparison divide different things.
        if (before.block.exit == Exit::Switch) != (now.block.exit == Exit::Switch) {
            return Vec::new();
        }
        let best = |from: usize| {
            let (to, score) =
                scores(from).into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
            (score > 0.0).then_some((from, to, score.min(1.0)))
        };
        (0..flows.len()).filter(|&from| flows[from] > 0.0).filter_map(best).collect()
    }

    /// The first few nodes on the way from `start`, each with a nearness from 1 down, up to `branch`.
    fn ahead(&self, side: usize, start: Option<usize>, branch: usize) -> Vec<(usize, f64)> {
        let mut found: Vec<_> = start.map(|start| (start, 1.0)).into_iter().collect();
        let mut next = 0;
        while let Some(&(node, nearness)) = found.get(next) {
            let successors = &self.graphs.nodes[side][node].successors;
            let nearness = nearness * if successors.len() == 1 { 0.8 } else { 0.5 };
            for &to in successors.iter().flatten().take(if node == branch { 0 } else { 3 }) {
                if found.len() < LOOKAHEAD && found.iter().all(|&(seen, _)| seen != to) {
                    found.push((to, nearness));
                }
            }
            next += 1;
        }
        found
    }
}
