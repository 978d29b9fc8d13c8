//! The hash schemes: from a function's instructions and edges to one hash for each block.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Body, BodyBlock, Flow, Role};
use crate::hash::{BlendedHash, mix};

/// A definition of the block hash. A scheme's values never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scheme {
    /// Stable operand hashes, and the block's own size as its offset (IR only)
    Stable,
    /// Stable operand hashes, and the sum of earlier blocks' sizes as the offset (IR only)
    StableCumulative,
    /// What LLVM 22 writes and matches on; it hashes pointers (IR or an address map)
    Llvm22,
    /// Decoded machine code, alike with and without -g and at any address
    Portable,
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["stable", "stable-cumulative", "llvm22", "portable"][*self as usize])
    }
}

impl Scheme {
    /// Hashes each block. The body's opcodes and operand hashes must be this scheme's.
    pub(crate) fn hash_blocks(self, body: &Body) -> Vec<BlendedHash> {
        let contents: Vec<_> = body.blocks.iter().map(|block| Content::of(body, block)).collect();
        let mut around: Vec<_> = contents.iter().map(|content| content.opcodes).collect();
        let mut meet = |block: usize, other: usize| {
            around[block] = mix(around[block], contents[other].opcodes);
        };
        if self == Self::Portable {
            portable_edges(body).for_each(|(from, to)| meet(from, to));
            portable_edges(body).for_each(|(from, to)| meet(to, from));
        } else {
            for (index, block) in body.blocks.iter().enumerate() {
                let others = block.successors.iter().chain(&block.predecessors);
                others.for_each(|&other| meet(index, other.into()));
            }
        }
        let mut earlier = 0u16;
        let hash = |((block, content), around): ((&BodyBlock, &Content), u64)| {
            let size = if self == Self::Portable { content.count } else { block.size };
            let offset = if self == Self::Stable { size.into() } else { earlier.into() };
            earlier = earlier.wrapping_add(size as u16);
            BlendedHash::blend([offset, content.opcodes, content.instructions, around])
        };
        body.blocks.iter().zip(&contents).zip(around).map(hash).collect()
    }
}

/// A block's unfolded hashes.
#[derive(Default)]
struct Content {
    count: u32,
    opcodes: u64,
    instructions: u64,
}

impl Content {
    fn of(body: &Body, block: &BodyBlock) -> Self {
        let mut content = Self::default();
        for instruction in body.instructions_of(block).iter().filter(|i| i.role == Role::Hashed) {
            let operands = body.operands_of(instruction).iter().copied();
            content.count += 1;
            content.opcodes = mix(content.opcodes, instruction.opcode);
            content.instructions =
                operands.fold(mix(content.instructions, instruction.opcode), mix);
        }
        content
    }
}

/// Each edge as the positions of its blocks, in layout order.
///
/// Edges that fall through from a call are left out: whether a callee returns is known in an
/// executable but not in the object that it was linked from.
fn portable_edges(body: &Body) -> impl Iterator<Item = (usize, usize)> {
    let blocks = body.blocks.iter().enumerate().filter(|(_, block)| {
        let last = body.instructions_of(block).iter().rfind(|i| i.role != Role::Filler);
        last.is_none_or(|last| last.flow != Flow::Call)
    });
    blocks.flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to.into())))
}
