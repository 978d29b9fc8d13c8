//! Functions as tables and profiles describe them: blocks, edges, hashes and anchors.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{BodyBlock, Location, Name, Scheme, Source};
use crate::error::{Error, Result};
use crate::hash::BlendedHash;
use crate::index::index;

index!(
    /// A position in [`Program::functions`].
    FunctionIndex into Function
);
index!(
    /// A position in [`Function::blocks`]. The entry block is 0.
    BlockIndex into Block, BodyBlock
);
index!(
    /// What LLVM's address map calls a block. Clones share their original's ID.
    BlockId
);

/// A virtual address as an ELF file states it, before any load bias.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Address(pub u64);

impl std::ops::Add<u64> for Address {
    type Output = Self;

    fn add(self, offset: u64) -> Self {
        Self(self.0.wrapping_add(offset))
    }
}

impl std::ops::Sub for Address {
    type Output = u64;

    fn sub(self, base: Self) -> u64 {
        self.0.wrapping_sub(base.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#x}", self.0))
    }
}

/// The functions of one or more inputs, hashed by one scheme.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// How the blocks were hashed.
    pub scheme: Scheme,
    /// The target triple.
    pub triple: String,
    /// The LLVM that generated the code, where that is known.
    pub llvm_version: Option<String>,
    /// The GNU build ID of a linked binary, in lower-case hex.
    pub build_id: Option<String>,
    /// In the order of the input.
    pub functions: Vec<Function>,
}

/// Names one function among all of a program's, even static ones that share a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionKey {
    /// The symbol.
    pub name: Name,
    /// The unit, where the name alone is not enough.
    pub unit: Option<Name>,
    /// How many earlier functions have this name and unit.
    pub repeat: u32,
}

impl FunctionKey {
    /// The keys of all of a program's functions, given their names and units.
    pub(crate) fn list<'a>(
        functions: impl Iterator<Item = (&'a Name, &'a Option<Name>)> + Clone,
    ) -> Vec<Self> {
        let mut namesakes = FxHashMap::<&str, u32>::default();
        for (name, _) in functions.clone() {
            *namesakes.entry(name).or_default() += 1;
        }
        let mut seen = FxHashMap::default();
        let key = |(name, unit): (&Name, &Option<Name>)| {
            let unit = unit.clone().filter(|_| namesakes[&**name] > 1);
            let count = seen.entry((name.clone(), unit.clone())).or_insert(0);
            *count += 1;
            Self { name: name.clone(), unit, repeat: *count - 1 }
        };
        functions.map(key).collect()
    }
}

impl Program {
    /// How many blocks its functions have in all.
    pub fn block_count(&self) -> usize {
        self.functions.iter().map(|function| function.blocks.len()).sum()
    }

    /// The first part of the triple.
    pub(crate) fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// Becomes a `llvm22` program of the functions that LLVM embedded hashes for.
    pub(crate) fn keep_embedded_hashes(&mut self) {
        self.scheme = Scheme::Llvm22;
        self.functions.retain(Function::has_embedded_hashes);
        for block in self.functions.iter_mut().flat_map(|function| &mut function.blocks) {
            block.hash = block.embedded_hash.unwrap_or(block.hash);
        }
    }

    /// A key for each function, in order.
    pub(crate) fn keys(&self) -> Vec<FunctionKey> {
        FunctionKey::list(self.functions.iter().map(|function| (&function.name, &function.unit)))
    }
}

/// What divided a function into blocks, and so what its block IDs mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BlockOrigin {
    /// LLVM's code generator, run on IR.
    MachineIr,
    /// The object's address map.
    AddressMap,
    /// Decoding alone. IDs are then positions.
    #[default]
    Recovered,
}

/// A function with its cold parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol, mangled.
    pub name: Name,
    /// Other symbols for the same entry point.
    pub aliases: Vec<Name>,
    /// The source file that a static function's symbol belongs to.
    pub unit: Option<Name>,
    /// In a relocatable object, the section that the entry's address is an offset into.
    pub section: Option<Name>,
    /// Where its blocks come from.
    pub origin: BlockOrigin,
    /// In layout order, cold parts last. Never empty.
    pub blocks: Vec<Block>,
    /// What its locations refer to.
    pub source: Source,
}

impl Function {
    /// Each edge as (from, to), in block and successor order.
    pub fn edges(&self) -> impl Iterator<Item = (BlockIndex, BlockIndex)> + '_ {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(from, block)| block.successors.iter().map(move |&to| (from.into(), to)))
    }

    pub(crate) fn has_embedded_hashes(&self) -> bool {
        self.blocks.iter().all(|block| block.embedded_hash.is_some())
    }

    /// Checks a function that was read from a file, so that indexing it cannot panic.
    pub(crate) fn validate(&self) -> Result<()> {
        let sound = |block: &Block| {
            let mut targets = block.successors.iter().chain(&block.cases);
            let calls = block.calls.iter().filter_map(|call| call.location);
            let mut locations = block.anchors.iter().copied().chain(block.branch).chain(calls);
            targets.all(|&target| usize::from(target) < self.blocks.len())
                && locations.all(|location| self.source.holds(location))
        };
        if self.blocks.is_empty() || !self.source.is_sound() || !self.blocks.iter().all(sound) {
            return Err(Error::malformed(format_args!(
                "function {} refers to a block, scope or file that it does not have",
                self.name
            )));
        }
        self.source.check_depth(&self.name)
    }
}

/// A machine basic block. Calls do not end it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// Its ID in the address map, or else its position.
    pub id: BlockId,
    /// From IR, its `MachineBasicBlock` number.
    pub number: Option<u32>,
    /// From machine code, its address; in a relocatable object, its offset in the section.
    pub address: Option<Address>,
    /// In bytes if it has an address, else in machine instructions.
    pub size: u32,
    /// How many instructions went into its hash.
    pub instructions: u32,
    /// Its hash under the program's scheme.
    pub hash: BlendedHash,
    /// The hash that LLVM wrote into the address map.
    pub embedded_hash: Option<BlendedHash>,
    /// Without repeats. In machine code: branch targets in instruction order, then the
    /// fall-through, and no landing pads. From IR: LLVM's list.
    pub successors: Vec<BlockIndex>,
    /// How control leaves it.
    pub exit: Exit,
    /// When its first successor is taken, if it ends in a conditional branch.
    pub condition: Option<Condition>,
    /// The target of each entry of its jump table. One that leaves the function holds this block.
    pub cases: Vec<BlockIndex>,
    /// Whether the unwinder enters it.
    pub landing_pad: bool,
    /// Its calls and tail calls, in order.
    pub calls: Vec<Call>,
    /// Hashes of the constants, field offsets, strings and globals that it uses, without repeats.
    pub literals: Vec<u32>,
    /// The locations of its instructions, in order, without repeats or line 0.
    pub anchors: Vec<Location>,
    /// The location of its first conditional or indirect branch.
    pub branch: Option<Location>,
}

/// How control leaves a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    /// Into the next block.
    #[default]
    FallThrough,
    /// By an unconditional jump inside the function.
    Jump,
    /// By a conditional branch, which may be a conditional tail call.
    Branch,
    /// By an indirect jump inside the function.
    Switch,
    /// By returning.
    Return,
    /// By a jump to another function.
    TailCall,
    /// Never: it ends in a trap or a call that does not return.
    Unreachable,
}

/// What a conditional branch tests. Signed and unsigned comparisons are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Condition {
    /// Equal, zero, or a clear bit.
    Equal,
    /// Not equal, not zero, or a set bit.
    NotEqual,
    /// Less, below or negative.
    Less,
    /// The opposite of `Less`.
    GreaterOrEqual,
    /// Greater or above.
    Greater,
    /// The opposite of `Greater`.
    LessOrEqual,
    /// Overflow, or an unordered comparison.
    Exceptional,
    /// The opposite of `Exceptional`.
    Ordinary,
}

impl Condition {
    /// The condition under which the branch is not taken.
    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Greater => Self::LessOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Exceptional => Self::Ordinary,
            Self::Ordinary => Self::Exceptional,
        }
    }
}

/// A call site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Where it starts in its block, in the unit of [`Block::size`].
    pub offset: u32,
    /// The function called, seen through the PLT and GOT. `None` if indirect or nameless.
    pub callee: Option<Name>,
    /// Whether it is a jump.
    pub tail: bool,
    /// Its source position.
    pub location: Option<Location>,
}
