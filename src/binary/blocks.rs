//! Divides a listing into basic blocks, as its address map says or else by its branches, and
//! connects them.

use rustc_hash::FxHashMap;

use super::address_map::MappedBlock;
use super::isa::Isa;
use super::listing::Listing;
use crate::program::{Address, BlockId, BlockIndex, BodyBlock, Flow, distinct};

/// The blocks of an address map, or the address of one that does not fit the instructions.
pub fn mapped<I: Isa>(
    listing: &mut Listing<I>,
    map: &[MappedBlock],
) -> Result<Vec<BodyBlock>, Address> {
    let mut blocks = Vec::with_capacity(map.len());
    for mapped in map {
        let instructions = if mapped.size == 0 {
            0..0
        } else {
            let first = listing.starting_at(mapped.address);
            let last = listing.position(mapped.address + u64::from(mapped.size - 1));
            first
                .zip(last)
                .filter(|(first, last)| first <= last)
                .map(|(first, last)| first..last + 1)
                .ok_or(mapped.address)?
        };
        // Only the map can tell an unread jump table from an indirect tail call.
        for decoded in listing.code[instructions.clone()]
            .iter_mut()
            .filter(|decoded| decoded.destination.is_none())
        {
            decoded.instruction.tail_call &= mapped.has_tail_call;
        }
        blocks.push(BodyBlock {
            id: mapped.id,
            address: mapped.address,
            size: mapped.size,
            instructions: instructions.start as u32..instructions.end as u32,
            landing_pad: mapped.landing_pad,
            embedded_hash: mapped.hash,
            ..BodyBlock::default()
        });
    }
    connect(listing, &mut blocks, |index, _| map[index].can_fall_through);

    if map.iter().any(|mapped| !mapped.successors.is_empty()) {
        add_listed_successors(&mut blocks, map);
    }
    Ok(blocks)
}

/// Gives the map's successors to indirect jumps whose tables could not be read.
fn add_listed_successors(blocks: &mut [BodyBlock], map: &[MappedBlock]) {
    let ordinary = map.iter().enumerate().rev().filter(|(_, mapped)| !mapped.landing_pad);
    let by_id: FxHashMap<BlockId, BlockIndex> =
        ordinary.map(|(index, mapped)| (mapped.id, index.into())).collect();
    for (block, mapped) in
        blocks.iter_mut().zip(map).filter(|(block, _)| block.successors.is_empty())
    {
        block.successors =
            distinct(mapped.successors.iter().filter_map(|id| by_id.get(id).copied()));
    }
}

/// Blocks that start at each target of a branch and after each branch. Padding belongs to none.
pub fn recovered<I: Isa>(
    listing: &Listing<I>,
    never_returns: impl Fn(usize) -> bool,
) -> Vec<BodyBlock> {
    let code = &listing.code;
    let pads = listing.call_sites.iter().filter_map(|site| listing.starting_at(site.pad));
    let mut is_pad = vec![false; code.len()];
    pads.for_each(|pad| is_pad[pad] = true);
    let mut is_target = is_pad.clone();
    let starts = listing
        .fragments
        .iter()
        .filter(|(_, positions)| !positions.is_empty())
        .map(|(_, p)| p.start);
    let cases = listing.tables.values().flat_map(|cases| cases.iter().flatten().copied());
    let targets = (0..code.len()).filter_map(|position| listing.target(position));
    starts.chain(cases).chain(targets).for_each(|position| is_target[position] = true);

    let mut blocks = Vec::<BodyBlock>::new();
    let mut open = false;
    for (position, decoded) in code
        .iter()
        .enumerate()
        .filter(|(position, decoded)| is_target[*position] || !decoded.padding)
    {
        let instruction = &decoded.instruction;
        if is_target[position] || !open {
            blocks.push(BodyBlock {
                id: blocks.len().into(),
                address: instruction.address,
                instructions: position as u32..position as u32,
                landing_pad: is_pad[position],
                ..BodyBlock::default()
            });
        }
        if let Some(block) = blocks.last_mut() {
            block.instructions.end = position as u32 + 1;
            block.size = (instruction.end() - block.address) as u32;
        }
        open = matches!(instruction.flow, Flow::Next | Flow::Call);
    }

    let fragment = |position: u32| {
        listing.fragments.iter().position(|(_, all)| all.contains(&(position as usize)))
    };
    let runs_on: Vec<_> = blocks
        .windows(2)
        .map(|pair| {
            !pair[1].landing_pad
                && fragment(pair[0].instructions.start) == fragment(pair[1].instructions.start)
        })
        .collect();
    connect(listing, &mut blocks, |index, last| {
        runs_on[index] && !last.is_some_and(&never_returns)
    });
    blocks
}

/// Fills in successors. `may_fall_through` is asked, with a block's position and that of its last
/// instruction, about each block but the last that does not end in a jump, return or trap.
fn connect<I: Isa>(
    listing: &Listing<I>,
    blocks: &mut [BodyBlock],
    may_fall_through: impl Fn(usize, Option<usize>) -> bool,
) {
    let mut owners = vec![None; listing.code.len()];
    for (index, block) in blocks.iter().enumerate() {
        owners[block.positions()].fill(Some(BlockIndex::from(index)));
    }
    // A jump to padding, as to an empty block before an aligned one, reaches the block after it.
    for position in (0..owners.len()).rev() {
        owners[position] = owners[position].or_else(|| owners[listing.after(position)?]);
    }

    let count = blocks.len();
    let mut successors = Vec::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        for position in block
            .positions()
            .filter(|&position| listing.code[position].instruction.flow != Flow::Next)
        {
            // Inline assembly may branch within one of the compiler's blocks.
            let leaves = |to: &usize| {
                *to == block.instructions.start as usize || !block.positions().contains(to)
            };
            successors.extend(listing.target(position).filter(leaves).and_then(|to| owners[to]));
            if let Some(cases) = listing.tables.get(&position) {
                let targets = cases.iter().map(|case| owners[(*case)?]);
                successors.extend(targets.clone().flatten());
                block.cases = targets.map(|target| target.unwrap_or(index.into())).collect();
            }
        }
        let last = block.positions().next_back();
        let stops = last.is_some_and(|last| {
            matches!(listing.code[last].instruction.flow, Flow::Jump | Flow::Return | Flow::Trap)
        });
        if !stops && index + 1 < count && may_fall_through(index, last) {
            successors.push((index + 1).into());
        }
        block.successors = distinct(successors.drain(..));
    }
}
