//! Builds a [`Body`] from the shim's report of one machine function.

use rustc_hash::FxHashMap;

use super::facts::{self, OperandKind};
use super::locations::Locations;
use crate::hash::{BlendedHash, mix, mix_bytes};
use crate::program::{
    Address, BlockId, BlockIndex, BlockOrigin, Body, BodyBlock, Flow, Instruction, Name, Role,
    base_name,
};

pub struct Builder {
    body: Body,
    locations: Locations,
    /// Whether to hash names, as `portable` does, in place of LLVM's numbers.
    by_name: bool,
}

impl Builder {
    pub fn new(name: Name, unit: Option<Name>, by_name: bool) -> Self {
        let body = Body { name, unit, origin: BlockOrigin::MachineIr, ..Body::default() };
        Self { body, locations: Locations::default(), by_name }
    }

    pub fn add_block(&mut self, block: &facts::Block, with_llvm_hash: bool) {
        let numbers = |first, count| {
            // SAFETY: the shim's arrays live until its call to us returns.
            unsafe { facts::array(first, count) }.iter().copied().map(BlockIndex).collect()
        };
        let position = self.body.instructions.len() as u32;
        self.body.blocks.push(BodyBlock {
            id: BlockId(block.id),
            number: Some(block.number),
            address: Address(position.into()),
            size: block.size,
            instructions: position..position,
            successors: numbers(block.successors, block.successor_count),
            predecessors: numbers(block.predecessors, block.predecessor_count),
            landing_pad: block.landing_pad,
            embedded_hash: with_llvm_hash.then_some(BlendedHash(block.llvm_hash)),
            cases: Vec::new(),
        });
    }

    pub fn add_instruction(&mut self, facts: &facts::Instruction) {
        // SAFETY: as for a block; and the location belongs to the module, which outlives `self`.
        let (operands, location) = unsafe {
            (
                facts::array(facts.operands, facts.operand_count),
                self.locations.intern(facts.location),
            )
        };
        let name_hash = |text: facts::Text| mix_bytes(text.bytes());
        let first = self.body.operands.len() as u32;
        self.body.operands.extend(operands.iter().map(|operand| match self.by_name {
            true => mix(name_hash(operand.name), operand.number as u64),
            false => operand.hash,
        }));

        let tail_call = facts.call && facts.returns;
        let flow = match facts {
            _ if tail_call || facts.branch && facts.terminator => {
                if facts.barrier {
                    Flow::Jump
                } else {
                    Flow::Branch
                }
            }
            facts::Instruction { returns: true, .. } => Flow::Return,
            facts::Instruction { call: true, .. } => Flow::Call,
            facts::Instruction { trap: true, .. } => Flow::Trap,
            _ => Flow::Next,
        };
        let callee =
            operands.iter().find(|operand| facts.call && operand.kind == OperandKind::FUNCTION);
        let mut literals = operands.iter().rev().filter(|_| flow == Flow::Next).filter_map(
            |operand| match operand.kind {
                OperandKind::IMMEDIATE => Some(mix(0, operand.number as u64) as u32),
                OperandKind::FUNCTION | OperandKind::VARIABLE => {
                    Some(mix_bytes(base_name(&operand.name.lossy()).as_bytes()) as u32)
                }
                _ => None,
            },
        );
        self.body.instructions.push(Instruction {
            address: Address(self.body.instructions.len() as u64),
            size: 1,
            role: if facts.terminator { Role::Terminator } else { Role::Hashed },
            flow,
            indirect: facts.indirect || facts.call && callee.is_none(),
            tail_call,
            callee: callee.map(|callee| callee.name.lossy().into()),
            opcode: if self.by_name { name_hash(facts.name) } else { facts.opcode.into() },
            operands: first..self.body.operands.len() as u32,
            literals: [literals.next(), literals.next()],
            location,
            ..Instruction::default()
        });
        if let Some(block) = self.body.blocks.last_mut() {
            block.instructions.end += 1;
        }
    }

    pub fn finish(mut self) -> Body {
        // The edges have named blocks by number until now.
        let blocks = &mut self.body.blocks;
        let positions: FxHashMap<_, _> = blocks
            .iter()
            .enumerate()
            .map(|(at, block)| (block.number, BlockIndex::from(at)))
            .collect();
        for block in blocks {
            for edge in block.successors.iter_mut().chain(&mut block.predecessors) {
                *edge = positions[&Some(edge.0)];
            }
        }
        Body { source: self.locations.source, ..self.body }
    }
}
