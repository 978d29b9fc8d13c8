//! Reduces a [`Body`] to the [`Function`] that tables and profiles store.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::{
    Block, BlockOrigin, Body, BodyBlock, Call, Exit, Flow, Function, Location, Role, Scheme,
};
use crate::hash::BlendedHash;

/// Lists that one block after another reuses.
#[derive(Default)]
struct Scratch {
    literals: Vec<u32>,
    anchors: Vec<Location>,
}

impl Body {
    /// Describes the function, with its blocks hashed by `scheme`.
    pub fn describe(&self, scheme: Scheme) -> Function {
        let hashes = self.blocks.iter().zip(scheme.hash_blocks(self));
        let mut scratch = Scratch::default();
        Function {
            name: self.name.clone(),
            aliases: self.aliases.clone(),
            unit: self.unit.clone(),
            section: self.section.clone(),
            origin: self.origin,
            blocks: hashes
                .map(|(block, hash)| self.describe_block(block, hash, &mut scratch))
                .collect(),
            source: self.source.clone(),
        }
    }

    fn describe_block(&self, block: &BodyBlock, hash: BlendedHash, scratch: &mut Scratch) -> Block {
        let (mut branch, mut last, mut hashed) = (None, None, 0);
        let mut calls = Vec::new();
        let Scratch { literals, anchors } = scratch;
        for instruction in self.instructions_of(block).iter().filter(|i| i.role != Role::Filler) {
            branch = branch.or(instruction.is_branch().then_some(instruction));
            last = Some(instruction);
            hashed += u32::from(instruction.role == Role::Hashed);
            literals.extend(instruction.literals.iter().flatten());
            anchors.extend(
                instruction.location.filter(|at| at.line != 0 && anchors.last() != Some(at)),
            );
            if instruction.is_call() {
                calls.push(Call {
                    offset: (instruction.address - block.address) as u32,
                    callee: instruction.callee.clone(),
                    tail: instruction.tail_call,
                    location: instruction.location,
                });
            }
        }
        calls.shrink_to_fit();
        let exit = match last.map(|last| (last.flow, last.tail_call, last.indirect)) {
            _ if branch.is_some_and(|branch| branch.flow == Flow::Branch) => Exit::Branch,
            Some((Flow::Jump, true, _)) => Exit::TailCall,
            Some((Flow::Jump, false, true)) => Exit::Switch,
            Some((Flow::Jump, false, false)) => Exit::Jump,
            Some((Flow::Return, ..)) => Exit::Return,
            _ if block.successors.iter().all(|&to| self.blocks[to].landing_pad) => {
                Exit::Unreachable
            }
            _ => Exit::FallThrough,
        };
        Block {
            id: block.id,
            number: block.number,
            address: (self.origin != BlockOrigin::MachineIr).then(|| self.shown(block.address)),
            size: block.size,
            instructions: hashed,
            hash,
            embedded_hash: block.embedded_hash,
            successors: distinct(block.successors.iter().copied()),
            exit,
            condition: branch.and_then(|branch| branch.condition),
            cases: block.cases.clone(),
            landing_pad: block.landing_pad,
            calls,
            literals: distinct(literals.drain(..)),
            anchors: distinct(anchors.drain(..)),
            branch: branch.and_then(|branch| branch.location),
        }
    }
}

/// The items in order of first appearance.
pub(crate) fn distinct<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    // Nearly every list is short, and searching it beats allocating a set.
    const SHORT: usize = 16;
    let items = items.into_iter();
    let mut list = Vec::with_capacity(items.size_hint().0.min(SHORT));
    let mut later = FxHashSet::default();
    for item in items {
        if !list[..list.len().min(SHORT)].contains(&item)
            && (list.len() < SHORT || later.insert(item))
        {
            list.push(item);
        }
    }
    list
}
