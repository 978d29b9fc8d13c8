//! What changed in a function.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::hash::{Field, mix};
use crate::program::shape::Outline;
use crate::program::{Block, Function, Name, Scheme, base_name};

/// Pairs hold the old value, then the new one. What does not apply is empty.
#[derive(Debug, Default, Serialize)]
pub struct Changes {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outlines: Option<[Outline; 2]>,
    /// Functions that it now calls from more places, and from fewer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls_added: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls_removed: Vec<Name>,
    /// How many old blocks have no equal in the new function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks_changed: Option<usize>,
    /// Where the heaviest of them was in the old source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heaviest_change: Option<Line>,
    /// For a missing function: a new one with the same code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_to: Option<Name>,
    /// For an instrumented profile: how many counters the function has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counters: Option<[usize; 2]>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub file: Name,
    pub line: u32,
}

/// A hash of a block's instructions that does not depend on its place or its neighbours.
pub fn instructions(block: &Block, scheme: Scheme) -> u64 {
    let operands = match scheme {
        // Its operand hash covers pointers, and so differs between equal builds.
        Scheme::Llvm22 => block.literals.iter().fold(1, |hash, &literal| mix(hash, literal.into())),
        _ => block.hash.field(Field::Instructions).into(),
    };
    mix(opcodes(block), operands)
}

fn opcodes(block: &Block) -> u64 {
    u64::from(block.instructions) << 16 | u64::from(block.hash.field(Field::Opcodes))
}

/// The changes, and the weight of the old blocks whose opcodes are gone.
pub fn between(old: &Function, weights: &[u64], new: &Function, scheme: Scheme) -> (Changes, u64) {
    let changed = without_equal(old, weights, new, |block| instructions(block, scheme));
    let gone = without_equal(old, weights, new, opcodes);
    // Other opcodes point at an edit more surely than other registers do.
    let place = gone.iter().chain(&changed).find_map(|&at| old.blocks[at].anchors.first().copied());

    let mut calls = BTreeMap::new();
    for (function, step) in [(old, -1), (new, 1)] {
        let sites = function.blocks.iter().flat_map(|block| &block.calls);
        for callee in sites.filter_map(|call| call.callee.as_ref()) {
            calls.entry(base_name(callee)).or_insert((callee, 0i64)).1 += step;
        }
    }
    let calls = |sign: i64| {
        calls.values().filter(|call| call.1.signum() == sign).map(|call| call.0.clone()).collect()
    };

    let changes = Changes {
        outlines: Some([old, new].map(Outline::of)),
        calls_added: calls(1),
        calls_removed: calls(-1),
        blocks_changed: Some(changed.len()),
        heaviest_change: place.map(|at| Line { file: old.source.file(at).clone(), line: at.line }),
        ..Changes::default()
    };
    (changes, gone.iter().map(|&at| weights[at]).fold(0, u64::saturating_add))
}

/// The old blocks, heaviest first, for which no new block with the same key is left.
fn without_equal(
    old: &Function,
    weights: &[u64],
    new: &Function,
    key: impl Fn(&Block) -> u64,
) -> Vec<usize> {
    let mut left = FxHashMap::<u64, i64>::default();
    new.blocks.iter().for_each(|block| *left.entry(key(block)).or_default() += 1);
    let mut blocks: Vec<_> =
        (0..old.blocks.len()).filter(|&at| old.blocks[at].instructions > 0).collect();
    blocks.sort_by_key(|&at| std::cmp::Reverse(weights[at]));
    blocks.retain(|&at| {
        let left = left.entry(key(&old.blocks[at])).or_default();
        *left -= 1;
        *left < 0
    });
    blocks
}
