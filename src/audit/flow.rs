//! Which block counts follow from the others by conservation of flow.
//!
//! Take each block as an arc from its top to its bottom, and join the function's exits and entries
//! in one node that stands for the outside. The counts of control-flow edges are unknown, as are
//! those of blocks with no location of their own. An unknown count is fixed by the known ones
//! exactly when its arc lies on no cycle of unknown arcs, whatever their directions: around such a
//! cycle any amount of flow could be added. So we look for the arcs that are not bridges.

use crate::program::BodyBlock;

/// The blocks that are not `anchored` and whose counts do not follow from those that are.
pub fn unrecoverable(blocks: &[BodyBlock], anchored: &[bool]) -> Vec<usize> {
    if anchored.iter().all(|&anchored| anchored) {
        return Vec::new();
    }
    let (top, bottom, outside) = (|block| 2 * block, |block| 2 * block + 1, 2 * blocks.len());
    // The ends of an edge can be one node, since edges are never asked about.
    let mut nodes = Partition((0..=outside).collect());
    // A profile has the count of entries, so that arc is not unknown.
    let mut entered: Vec<_> = (0..blocks.len()).map(|block| block == 0).collect();
    for (from, block) in blocks.iter().enumerate() {
        for &to in &block.successors {
            nodes.join(bottom(from), top(to.into()));
            entered[usize::from(to)] = true;
        }
        if block.successors.is_empty() {
            nodes.join(bottom(from), outside);
        }
    }
    for block in (0..blocks.len()).filter(|&block| !entered[block]) {
        nodes.join(top(block), outside);
    }
    let unknown: Vec<_> = (0..blocks.len()).filter(|&block| !anchored[block]).collect();
    let arcs: Vec<_> =
        unknown.iter().map(|&b| [top(b), bottom(b)].map(|n| nodes.find(n))).collect();
    let bridges = bridges(outside + 1, &arcs);
    unknown.into_iter().zip(bridges).filter(|&(_, bridge)| !bridge).map(|(b, _)| b).collect()
}

struct Partition(Vec<usize>);

impl Partition {
    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Whether each arc is a bridge, by depth-first search with low points.
fn bridges(nodes: usize, arcs: &[[usize; 2]]) -> Vec<bool> {
    let mut incident = vec![Vec::new(); nodes];
    for (arc, &[a, b]) in arcs.iter().enumerate() {
        incident[a].push((arc, b));
        incident[b].push((arc, a));
    }
    let mut is_bridge = vec![false; arcs.len()];
    // Depths start at 1, and 0 means not yet reached.
    let (mut depth, mut low) = (vec![0; nodes], vec![0; nodes]);
    for &[root, _] in arcs {
        if depth[root] != 0 {
            continue;
        }
        (depth[root], low[root]) = (1, 1);
        let mut path = vec![(root, usize::MAX)];
        while let Some(&(node, came_by)) = path.last() {
            match incident[node].pop() {
                Some((arc, _)) if arc == came_by => {}
                Some((_, next)) if depth[next] != 0 => low[node] = low[node].min(depth[next]),
                Some((arc, next)) => {
                    path.push((next, arc));
                    (depth[next], low[next]) = (path.len(), path.len());
                }
                None => {
                    path.pop();
                    if let Some(&(parent, _)) = path.last() {
                        is_bridge[came_by] = low[node] > depth[parent];
                        low[parent] = low[parent].min(low[node]);
                    }
                }
            }
        }
    }
    is_bridge
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn graph(successors: &[&[usize]]) -> Vec<BodyBlock> {
        let block = |to: &&[usize]| BodyBlock {
            successors: to.iter().map(|&to| to.into()).collect(),
            ..Default::default()
        };
        successors.iter().map(block).collect()
    }

    #[test]
    fn one_arm_of_a_diamond_follows_from_the_other() {
        let diamond = graph(&[&[1, 2], &[3], &[3], &[]]);
        assert!(unrecoverable(&diamond, &[false, true, false, false]).is_empty());
        assert_eq!(unrecoverable(&diamond, &[true, false, false, true]), [1, 2]);
    }

    #[test]
    fn a_block_that_can_be_skipped_or_repeated_does_not_follow() {
        assert_eq!(unrecoverable(&graph(&[&[1, 2], &[2], &[]]), &[true, false, true]), [1]);
        assert_eq!(unrecoverable(&graph(&[&[1], &[1, 2], &[]]), &[true, false, true]), [1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_bridge_is_an_arc_whose_removal_parts_its_ends(
            arcs in prop::collection::vec([0..8usize, 0..8usize], 0..12),
        ) {
            for (arc, bridge) in bridges(8, &arcs).into_iter().enumerate() {
                let mut rest = Partition((0..8).collect());
                for (_, &[a, b]) in arcs.iter().enumerate().filter(|&(other, _)| other != arc) {
                    rest.join(a, b);
                }
                prop_assert_eq!(bridge, rest.find(arcs[arc][0]) != rest.find(arcs[arc][1]));
            }
        }
    }
}
