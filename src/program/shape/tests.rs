use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::program::{BlockIndex, BlockOrigin, Call, Condition, Exit};

/// Each block is its successors. A block that starts with `_` is empty.
fn function(text: &str) -> Function {
    let parse = |text: &str| {
        let successors = text.split([' ', '_']).filter_map(|word| word.parse().ok());
        block(successors.collect(), !text.trim().starts_with('_'))
    };
    Function { blocks: text.split('|').map(parse).collect(), ..Function::default() }
}

fn block(successors: Vec<u32>, works: bool) -> Block {
    let exit = [Exit::Return, Exit::Jump, Exit::Branch, Exit::Switch][successors.len().min(3)];
    let successors = crate::program::distinct(successors.into_iter().map(BlockIndex));
    Block { successors, exit, instructions: works.into(), ..Block::default() }
}

fn shape(function: &Function) -> u64 {
    hash(function, 1).unwrap()
}

#[test]
fn version_1_is_pinned() {
    let vectors: Vec<_> = include_str!("../../../tests/data/shape-v1.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    let found = |&(_, blocks)| (format!("{:016x}", shape(&function(blocks))), blocks);
    let pinned = |&(hash, blocks): &(&str, _)| (hash.to_owned(), blocks);
    let pinned: Vec<_> = vectors.iter().map(pinned).collect();
    assert_eq!(vectors.iter().map(found).collect::<Vec<_>>(), pinned);
    let hashes: std::collections::BTreeSet<_> = pinned.iter().map(|(hash, _)| hash).collect();
    assert_eq!(hashes.len(), 14);
    assert_eq!(hash(&function(""), VERSION + 1), None);
}

#[test]
fn the_origin_of_the_blocks_does_not_matter() {
    let alike = |a: &Function, b: &str| assert_eq!(shape(a), shape(&function(b)), "{b}");
    // `jcc; jmp`, an empty block, and straight code in two blocks.
    alike(&function("1 2 | _ 5 | _ 3 | 4 | 5 | "), "1 2 | 2 | ");
    // A loop at the entry, with and without a prologue.
    alike(&function("0 1 | "), "1 | 1 2 | ");
    // Both arms lead to one block.
    alike(&function("1 1 | "), "1 2 | _ 2 | ");
    alike(&function("_ 1 | _ 2 | _ 1"), "0");

    let mut parity = function("3 1 | _ 3 2 | 3 | ");
    parity.blocks[1].condition = Some(Condition::Exceptional);
    alike(&parity, "2 1 | 2 | ");
    parity.blocks[1].condition = Some(Condition::Equal);
    assert_ne!(shape(&parity), shape(&function("2 1 | 2 | ")));

    let mut invoke = Function { origin: BlockOrigin::MachineIr, ..function("1 2 | | ") };
    (invoke.blocks[0].exit, invoke.blocks[2].landing_pad) = (Exit::FallThrough, true);
    alike(&invoke, " | ");

    let mut hole = function("1 2 3 4 | | | | _");
    hole.blocks[4].exit = Exit::Unreachable;
    alike(&hole, "1 2 3 | | | ");

    let mut tail_call = function("1 1 | ");
    tail_call.blocks[0].calls.push(Call { tail: true, ..Call::default() });
    alike(&tail_call, "1 2 | | ");
}

#[test]
fn content_sees_conditions_but_not_their_inversion() {
    let content = |text, condition| {
        let mut function = function(text);
        function.blocks[0].condition = Some(condition);
        content(&function, |block| block.instructions.into())
    };
    let original = content("1 2 | 2 | ", Condition::Less);
    assert_eq!(original, content("2 1 | 2 | ", Condition::GreaterOrEqual));
    assert_ne!(original, content("2 1 | 2 | ", Condition::Less));
    assert_ne!(original, content("1 2 | 2 | ", Condition::Equal));
}

#[test]
fn an_outline_counts_the_parts() {
    let outline = Outline::of(&function("1 | 2 3 | 2 1 | 4 5 6 | | | 4"));
    assert_eq!(outline, Outline { loops: 2, conditions: 2, switch_arms: 3, exits: 2 });
}

/// At quadratic cost, or with recursion on this small stack, none of these would finish.
#[test]
fn huge_and_irreducible_functions_are_told_apart() {
    const BLOCKS: u32 = 100_000;
    let kinds: [fn(u32) -> Block; 4] = [
        |at| block(vec![at + 1], false),
        |at| block(if at % 2 == 0 { vec![at + 1, at + 2] } else { vec![at + 1] }, true),
        |at| block(if at < BLOCKS / 2 { vec![at + 1] } else { vec![at + 1, BLOCKS - at] }, true),
        |at| block(vec![at + 1, at.wrapping_mul(2_654_435_761) % BLOCKS], true),
    ];
    let run = move || {
        for kind in kinds {
            let blocks = (0..BLOCKS).map(kind).chain([block(vec![], true)]).collect();
            let mut function = Function { blocks, ..Function::default() };
            let before = (shape(&function), Outline::of(&function));
            function.blocks[77_777] = block(vec![77_778, 77_777], true);
            assert_ne!(before.0, shape(&function));
            assert_eq!(before.1.exits, 1);
        }
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn block_order_and_branch_inversion_do_not_matter(
        blocks in prop::collection::vec((prop::collection::vec(0..24u32, 0..4), any::<bool>()), 24),
        places in Just((1..24).collect::<Vec<u32>>()).prop_shuffle(),
    ) {
        let place = |old: u32| if old == 0 { 0 } else { places[old as usize - 1] };
        let mut moved = vec![Block::default(); blocks.len()];
        for (old, (successors, works)) in (0..).zip(&blocks) {
            let successors = successors.iter().rev().map(|&to| place(to)).collect();
            moved[place(old) as usize] = block(successors, *works);
        }
        let blocks = blocks.into_iter().map(|(successors, works)| block(successors, works)).collect();
        let [original, moved] = [blocks, moved].map(|blocks| Function { blocks, ..Function::default() });
        prop_assert_eq!(shape(&original), shape(&moved));
    }
}
