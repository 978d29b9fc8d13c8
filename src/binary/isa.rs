//! What the rest of the decoder needs from an instruction set.

use std::ops::Range;

use super::memory::{Memory, Place, is_plt};
use super::operands::Operands;
use super::registers::{Registers, Value};
use crate::program::{Address, Instruction};

/// An instruction with what only its instruction set understands.
pub struct Decoded<Raw> {
    pub instruction: Instruction,
    /// Where a call or jump goes, if that is fixed; before seeing through the PLT.
    pub destination: Option<Place>,
    /// Whether it only fills space.
    pub padding: bool,
    pub raw: Raw,
}

pub trait Isa: Sized {
    type Raw;

    /// Whether an operand's address can be known only by following registers.
    const SPLITS_ADDRESSES: bool;

    /// Passes on each instruction of a range, or gives the address of one that is not understood.
    fn decode(
        memory: &Memory,
        range: Range<Address>,
        each: impl FnMut(Decoded<Self::Raw>),
    ) -> Result<(), Address>;

    /// Applies an instruction to the registers, and returns what it computed.
    fn step(
        memory: &Memory,
        decoded: &mut Decoded<Self::Raw>,
        registers: &mut Registers,
    ) -> Option<Value>;

    /// How many entries the range check just before an indirect jump allows, if there is one.
    fn table_bound(before: &[Decoded<Self::Raw>]) -> Option<u64>;

    /// Hashes the operands for the `portable` scheme, and returns the mnemonic's hash.
    fn hash(decoded: &Decoded<Self::Raw>, operands: &mut Operands<'_>) -> u64;

    /// The GOT entry that a PLT entry jumps through.
    fn plt_slot(memory: &Memory, entry: Address) -> Option<Address>;

    /// The function that a place stands for, if it is a PLT entry, or else the place.
    fn through_plt(memory: &Memory, place: Place) -> Place {
        let entry =
            place.address().filter(|&address| memory.section_at(address).is_some_and(is_plt));
        entry.and_then(|entry| memory.pointer(Self::plt_slot(memory, entry)?)).unwrap_or(place)
    }
}
