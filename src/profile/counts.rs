//! One function's counters.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::program::{Address, BlockIndex, Function, Name};

/// Where a counter sits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Position {
    /// In a block. The offset is 0, or for a call its [`offset`](crate::program::Call::offset).
    Block(BlockIndex, u32),
    /// At an instruction of the binary that was recorded.
    Address(Address),
    /// In another binary or the kernel.
    Outside,
}

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Calls of the function. It sits at block 0.
    Entry,
    /// Runs of a block.
    Block,
    /// Passes from a block to the target block, taken or falling through.
    Edge,
    /// How many of an edge's passes were mispredicted.
    MispredictedEdge,
    /// Calls or tail calls of the target function, which is [`Target::None`] if unknown.
    Call,
    /// As recorded: straight runs from an address to the instruction at the target, inclusive.
    Range,
    /// As recorded: taken branches, calls and returns.
    Branch,
    /// How many of a branch's passes were mispredicted.
    MispredictedBranch,
    /// As recorded: samples without a branch stack.
    Sample,
}

/// Where an edge, call, range or branch leads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Target {
    /// The kind has no target, or it is unknown or in another binary.
    None,
    Block(BlockIndex),
    Function(Name),
    Address(Address),
}

/// Names one count of a function. With [`Record::ordinal`](super::Record::ordinal) before it, this
/// is the one key that defines the order, equality and hash of counters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Counter {
    pub position: Position,
    pub kind: Kind,
    pub target: Target,
}

impl Counter {
    fn in_block(block: BlockIndex, kind: Kind, target: Target) -> Self {
        Self { position: Position::Block(block, 0), kind, target }
    }

    pub fn entry() -> Self {
        Self::in_block(BlockIndex(0), Kind::Entry, Target::None)
    }

    pub fn block(block: BlockIndex) -> Self {
        Self::in_block(block, Kind::Block, Target::None)
    }

    pub fn edge(from: BlockIndex, to: BlockIndex) -> Self {
        Self::in_block(from, Kind::Edge, Target::Block(to))
    }

    pub fn mispredicted_edge(from: BlockIndex, to: BlockIndex) -> Self {
        Self::in_block(from, Kind::MispredictedEdge, Target::Block(to))
    }

    pub fn call(block: BlockIndex, offset: u32, callee: Option<Name>) -> Self {
        let target = callee.map_or(Target::None, Target::Function);
        Self { position: Position::Block(block, offset), kind: Kind::Call, target }
    }

    pub fn range(start: Address, end: Address) -> Self {
        Self { position: Position::Address(start), kind: Kind::Range, target: Target::Address(end) }
    }

    /// Whether its position and target suit its kind, in a function of this many blocks.
    fn is_sound(&self, blocks: usize) -> bool {
        use {Kind as K, Position as P, Target as T};
        let held = |block: BlockIndex| usize::from(block) < blocks;
        match (self.position, self.kind, &self.target) {
            (P::Block(block, 0), K::Entry, T::None) => held(block) && block.0 == 0,
            (P::Block(block, 0), K::Block, T::None) => held(block),
            (P::Block(from, 0), K::Edge | K::MispredictedEdge, &T::Block(to)) => {
                held(from) && held(to)
            }
            (P::Block(block, _), K::Call, T::None | T::Function(_)) => held(block),
            (P::Address(start), K::Range, &T::Address(end)) => start <= end,
            (P::Address(_) | P::Outside, K::Branch | K::MispredictedBranch, T::Address(_))
            | (P::Address(_), K::Branch | K::MispredictedBranch | K::Sample, T::None) => true,
            _ => false,
        }
    }
}

/// How often one call site reached one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallCount<'a> {
    /// The block that holds the call.
    pub block: BlockIndex,
    /// The call's [`offset`](crate::program::Call::offset).
    pub offset: u32,
    /// `None` if an indirect call left the binary.
    pub callee: Option<&'a Name>,
    /// How often.
    pub count: u64,
}

/// One function's counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(
    /// In order, each counter once and none zero.
    pub(super) Vec<(Counter, u64)>,
);

/// The pairs may come in any order; repeats add up and saturate.
#[doc(hidden)]
impl FromIterator<(Counter, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (Counter, u64)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().filter(|&(_, count)| count != 0).collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(later.1);
            }
            same
        });
        pairs.shrink_to_fit();
        Self(pairs)
    }
}

impl Counts {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Counter, u64)> {
        self.0.iter().map(|(counter, count)| (counter, *count))
    }

    pub(crate) fn get(&self, counter: &Counter) -> u64 {
        self.0.binary_search_by(|(other, _)| other.cmp(counter)).map_or(0, |at| self.0[at].1)
    }

    /// How often the function was called.
    pub fn entry(&self) -> u64 {
        self.get(&Counter::entry())
    }

    /// How often a block ran.
    pub fn block(&self, block: BlockIndex) -> u64 {
        self.get(&Counter::block(block))
    }

    /// How often control passed from one block to another, by a branch or by falling through.
    pub fn edge(&self, from: BlockIndex, to: BlockIndex) -> u64 {
        self.get(&Counter::edge(from, to))
    }

    /// The blocks that ran, in order.
    pub fn blocks(&self) -> impl Iterator<Item = (BlockIndex, u64)> {
        self.iter().filter_map(|(counter, count)| match (counter.position, counter.kind) {
            (Position::Block(block, _), Kind::Block) => Some((block, count)),
            _ => None,
        })
    }

    /// The edges that ran, in order, as (from, to, count). An indirect jump may have reached a
    /// block that its description does not list as a successor.
    pub fn edges(&self) -> impl Iterator<Item = (BlockIndex, BlockIndex, u64)> {
        self.iter().filter_map(|(counter, count)| match *counter {
            Counter {
                position: Position::Block(from, _),
                kind: Kind::Edge,
                target: Target::Block(to),
            } => Some((from, to, count)),
            _ => None,
        })
    }

    /// The calls that ran, in order of block, offset and callee.
    pub fn calls(&self) -> impl Iterator<Item = CallCount<'_>> {
        calls(&self.0)
    }

    /// Those of one call site.
    pub(crate) fn calls_of(
        &self,
        block: BlockIndex,
        offset: u32,
    ) -> impl Iterator<Item = CallCount<'_>> {
        let position = Position::Block(block, offset);
        let later = &self.0[self.0.partition_point(|(counter, _)| counter.position < position)..];
        calls(&later[..later.partition_point(|(counter, _)| counter.position == position)])
    }

    /// The function's execution weight: about how many of its instructions ran.
    pub fn weight(&self, function: &Function) -> u64 {
        // The terminator is not among the hashed instructions.
        let weigh = |(block, count): (BlockIndex, u64)| {
            count.saturating_mul(u64::from(function.blocks[block].instructions) + 1)
        };
        self.blocks().map(weigh).fold(0, u64::saturating_add)
    }

    /// Checks counts from a file against the number of blocks that their function has.
    pub(super) fn validate(&self, blocks: usize) -> Result<()> {
        let sound = self.iter().all(|(counter, count)| count != 0 && counter.is_sound(blocks));
        if sound && self.0.is_sorted_by(|a, b| a.0 < b.0) {
            return Ok(());
        }
        Err(Error::malformed("a counter is out of order or does not fit its function"))
    }
}

fn calls(counts: &[(Counter, u64)]) -> impl Iterator<Item = CallCount<'_>> {
    counts.iter().filter_map(|&(ref counter, count)| {
        let (Position::Block(block, offset), Kind::Call) = (counter.position, counter.kind) else {
            return None;
        };
        let callee = match &counter.target {
            Target::Function(name) => Some(name),
            _ => None,
        };
        Some(CallCount { block, offset, callee, count })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_edge_folds_and_two_edges_of_one_block_do_not() {
        let [a, b, c] = [0, 1, 2].map(BlockIndex);
        let pairs = [(a, c, 5), (a, b, u64::MAX), (a, c, 2), (a, b, 1), (b, c, 0)];
        let counts: Counts =
            pairs.into_iter().map(|(from, to, count)| (Counter::edge(from, to), count)).collect();
        assert_eq!(counts.edges().collect::<Vec<_>>(), [(a, b, u64::MAX), (a, c, 7)]);
        assert_eq!(counts.edge(b, c), 0);
        assert!(counts.validate(3).is_ok());
        assert!(counts.validate(2).is_err());
    }
}
