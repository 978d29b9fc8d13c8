//! One function with its instructions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Address, BlockId, BlockIndex, BlockOrigin, Condition, Location, Name, Source};
use crate::hash::BlendedHash;

/// A function's instructions and control flow, from the decoder or from LLVM's code generator.
///
/// Addresses are those of the `Elf` that it was decoded from. Machine IR has none, so there an
/// instruction's address is its position and its size is 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    pub name: Name,
    pub aliases: Vec<Name>,
    pub unit: Option<Name>,
    /// Set only in a relocatable object.
    pub section: Option<Name>,
    pub origin: BlockOrigin,
    /// The stretches of machine code, the entry's first. Empty for machine IR.
    pub fragments: Vec<Fragment>,
    pub blocks: Vec<BodyBlock>,
    /// Fragment by fragment in address order, including the padding between blocks.
    pub instructions: Vec<Instruction>,
    /// The operand hashes that [`Instruction::operands`] points into.
    pub operands: Vec<u64>,
    pub source: Source,
}

/// A contiguous part of a function, such as `name` or `name.cold`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fragment {
    pub symbol: Name,
    pub range: Range<Address>,
}

/// A block of a [`Body`]. Fields are as in [`Block`](super::Block), which has the same index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BodyBlock {
    pub id: BlockId,
    pub number: Option<u32>,
    pub address: Address,
    /// Bytes, or LLVM's `size()`, which counts debug instructions and those inside bundles.
    pub size: u32,
    /// Its part of [`Body::instructions`]. An address map can list empty blocks.
    pub instructions: Range<u32>,
    pub successors: Vec<BlockIndex>,
    /// In LLVM's order, and only for machine IR.
    pub predecessors: Vec<BlockIndex>,
    pub cases: Vec<BlockIndex>,
    pub landing_pad: bool,
    pub embedded_hash: Option<BlendedHash>,
}

impl BodyBlock {
    pub fn positions(&self) -> Range<usize> {
        self.instructions.start as usize..self.instructions.end as usize
    }
}

/// What an instruction does to control flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flow {
    #[default]
    Next,
    Call,
    /// A conditional branch.
    Branch,
    /// An unconditional jump, direct or not.
    Jump,
    Return,
    Trap,
}

/// Whether an instruction counts towards its block's hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Hashed,
    Terminator,
    /// Padding, or one of LLVM's meta instructions.
    Filler,
}

impl Role {
    pub fn of(flow: Flow, filler: bool) -> Self {
        match flow {
            _ if filler => Self::Filler,
            Flow::Next | Flow::Call => Self::Hashed,
            _ => Self::Terminator,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instruction {
    pub address: Address,
    pub size: u8,
    pub role: Role,
    pub flow: Flow,
    /// Whether a call or jump takes its target from a register or from memory.
    pub indirect: bool,
    /// Whether a jump or branch leaves the function.
    pub tail_call: bool,
    pub condition: Option<Condition>,
    /// Where a direct call, jump or branch goes, if that is in the same file.
    pub target: Option<Address>,
    /// The function that a call or tail call enters, seen through the PLT and GOT.
    pub callee: Option<Name>,
    /// LLVM's opcode number, or the hash of a mnemonic.
    pub opcode: u64,
    /// Its part of [`Body::operands`].
    pub operands: Range<u32>,
    /// Hashes of up to two constants, field offsets, strings or globals that it uses.
    pub literals: [Option<u32>; 2],
    pub location: Option<Location>,
}

impl Instruction {
    pub fn end(&self) -> Address {
        self.address + u64::from(self.size)
    }

    /// Whether the next instruction can run straight after it, with no branch taken.
    pub fn runs_on(&self) -> bool {
        !matches!(self.flow, Flow::Call | Flow::Jump | Flow::Return)
    }

    /// Whether it calls or tail-calls.
    pub fn is_call(&self) -> bool {
        self.flow == Flow::Call || self.tail_call
    }

    /// Whether it chooses among places in its function: a conditional branch or an indirect jump.
    pub fn is_branch(&self) -> bool {
        self.flow == Flow::Branch || self.flow == Flow::Jump && self.indirect && !self.tail_call
    }
}

impl Body {
    pub fn instructions_of(&self, block: &BodyBlock) -> &[Instruction] {
        &self.instructions[block.positions()]
    }

    pub fn operands_of(&self, instruction: &Instruction) -> &[u64] {
        &self.operands[instruction.operands.start as usize..instruction.operands.end as usize]
    }

    pub fn positions(&self) -> Positions {
        let mut pairs: Vec<_> = self.instructions.iter().map(|i| i.address).zip(0..).collect();
        pairs.sort_unstable();
        Positions(pairs)
    }

    /// For each instruction, its block. Padding has the block that it leads to, if any.
    pub fn owners(&self) -> Vec<Option<BlockIndex>> {
        let mut owners = vec![None; self.instructions.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            owners[block.positions()].fill(Some(index.into()));
        }
        for position in (1..owners.len()).rev() {
            owners[position - 1] = owners[position - 1].or(owners[position]);
        }
        owners
    }

    /// An address as tools such as objdump show it: in a relocatable object, within its section.
    pub fn shown(&self, address: Address) -> Address {
        if self.section.is_some() { Address(address.0 & u64::from(u32::MAX)) } else { address }
    }
}

/// Finds a body's instructions by address. They are too large to search quickly themselves.
pub struct Positions(Vec<(Address, u32)>);

impl Positions {
    /// The position of the instruction that starts at an address.
    pub fn of(&self, address: Address) -> Option<usize> {
        let found = self.0.binary_search_by_key(&address, |&(address, _)| address);
        Some(self.0[found.ok()?].1 as usize)
    }
}

/// Frees bodies on another thread. They are many small allocations, which nothing need wait for.
pub fn drop_aside(bodies: impl Send + 'static) {
    rayon::spawn(move || drop(bodies));
}
