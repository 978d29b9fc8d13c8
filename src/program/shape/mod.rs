//! The shape hash: one value for a function's control flow.
//!
//! [`skeleton`] removes what depends on how the blocks were found and laid out, and [`refine`]
//! hashes the graph that remains without regard to any order. Loop nesting, the arms of each
//! condition and every `continue`, `break`, `goto` and early return are edges of that graph.
//!
//! Files store these values, so a version's definition never changes. A better hash gets the next
//! number, and the earlier ones stay.

mod refine;
mod skeleton;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use super::{Block, Function};
use crate::hash::{mix, mix_bytes};
use skeleton::{End, Node, Skeleton};

/// The version that new files get.
pub const VERSION: u32 = 1;

/// The function's shape hash as `version` defines it, or `None` if there is no such version.
pub fn hash(function: &Function, version: u32) -> Option<u64> {
    (version == 1).then(|| refine::hash(&Skeleton::of(function), |node| node.end as u64, |_| 0))
}

/// A hash of the shape, of what `instructions` says of each block, and of the terminators. Like the
/// shape it ignores block order and branch inversion. It is never stored.
pub fn content(function: &Function, instructions: impl Fn(&Block) -> u64) -> u64 {
    let label = |node: &Node| {
        let blocks = node.blocks.iter().map(|&index| &function.blocks[index]);
        let code = blocks.filter(|block| block.instructions > 0).map(&instructions);
        let callee =
            node.tail_callee.map_or(0, |name| mix_bytes(super::base_name(name).as_bytes()));
        code.fold(mix(node.end as u64, callee), mix)
    };
    refine::hash(&Skeleton::of(function), label, |arm| arm.when)
}

/// What a shape consists of, to tell people how two differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Outline {
    /// Places that an edge leads back to.
    pub loops: u32,
    /// Two-way branches.
    pub conditions: u32,
    /// Distinct targets of indirect jumps.
    pub switch_arms: u32,
    /// Returns, tail calls, traps and calls that never return.
    pub exits: u32,
}

impl Outline {
    pub fn of(function: &Function) -> Self {
        let skeleton = Skeleton::of(function);
        let mut outline = Self { loops: skeleton.loop_headers(), ..Self::default() };
        // Threaded code repeats one dispatch in each of its arms.
        let mut switch_arms = FxHashSet::default();
        for node in &skeleton.nodes {
            match node.end {
                End::Continues => {}
                End::Branches => outline.conditions += 1,
                End::Switches => switch_arms.extend(node.arms.iter().map(|arm| arm.to)),
                End::Leaves | End::Stops => outline.exits += 1,
            }
        }
        Self { switch_arms: switch_arms.len() as u32, ..outline }
    }
}
