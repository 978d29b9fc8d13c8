//! Hashes a graph by colour refinement (Weisfeiler and Leman), which sees no order of nodes or arms.
//!
//! Plain refinement moves information one edge a round, and so is quadratic on long functions. Here
//! nodes are recoloured by their distance from the entry, away from it and back, and one round
//! carries information along the whole function. Distance is defined on irreducible graphs too.

use super::skeleton::{Arm, Node, Skeleton};
use crate::hash::mix;

/// Keeps the worst case near linear. Real functions settle in two or three.
const MAX_ROUNDS: usize = 16;

pub fn hash(
    skeleton: &Skeleton,
    node_label: impl Fn(&Node) -> u64,
    arm_label: impl Fn(&Arm) -> u64,
) -> u64 {
    let nodes = &skeleton.nodes;
    let mut incoming = vec![Vec::new(); nodes.len()];
    for (from, node) in nodes.iter().enumerate() {
        node.arms.iter().for_each(|arm| incoming[usize::from(arm.to)].push((from, arm_label(arm))));
    }
    let distances = distances(nodes);
    let mut order: Vec<_> = (0..nodes.len()).collect();
    order.sort_by_key(|&at| distances[at]);
    let levels: Vec<_> = order.chunk_by(|&a, &b| distances[a] == distances[b]).collect();

    let start = |(node, &distance): (&Node, &u32)| mix(node_label(node), distance.into());
    let mut colours: Vec<_> = nodes.iter().zip(&distances).map(start).collect();
    let mut recoloured = Vec::new();
    let mut classes = 0;
    for _ in 0..MAX_ROUNDS {
        for &level in levels.iter().chain(levels.iter().rev()) {
            let seen = |(other, label): (usize, u64)| mix(label, colours[other]);
            recoloured.extend(level.iter().map(|&at| {
                let after = nodes[at].arms.iter().map(|arm| (arm.to.into(), arm_label(arm)));
                let before = incoming[at].iter().copied();
                mix(mix(colours[at], sum(after.map(seen))), sum(before.map(seen)))
            }));
            level.iter().zip(recoloured.drain(..)).for_each(|(&at, colour)| colours[at] = colour);
        }
        let earlier = std::mem::replace(&mut classes, count_distinct(colours.clone()));
        if classes == earlier {
            break;
        }
    }
    mix(nodes.len() as u64, sum(colours.into_iter()))
}

fn sum(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, u64::wrapping_add)
}

fn count_distinct(mut colours: Vec<u64>) -> usize {
    colours.sort_unstable();
    colours.dedup();
    colours.len()
}

/// In edges from the entry. Landing pads, and the targets of an unread jump table, have the greatest.
fn distances(nodes: &[Node]) -> Vec<u32> {
    let mut distances = vec![u32::MAX; nodes.len()];
    distances[0] = 0;
    let mut queue = std::collections::VecDeque::from([0]);
    while let Some(at) = queue.pop_front() {
        for to in nodes[at].arms.iter().map(|arm| usize::from(arm.to)) {
            if distances[to] == u32::MAX {
                distances[to] = distances[at] + 1;
                queue.push_back(to);
            }
        }
    }
    distances
}
