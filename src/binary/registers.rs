//! Follows addresses through registers and stack slots, as far as jump tables and AArch64's
//! two-instruction addresses need.

use super::memory::Memory;
use crate::program::Address;

/// What a register is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The result of `adrp`.
    Page(Address),
    Address(Address),
    /// An address plus an unknown index.
    Indexed(Address),
    /// An unknown entry of a table.
    Entry(Table),
}

/// A table whose entries lead to `base + (entry << shift)`, or are pointers if it has no base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub start: Address,
    pub entry_size: u8,
    pub signed: bool,
    pub base: Option<Address>,
    pub shift: u8,
}

impl Table {
    /// Where the entry stored at `slot` leads.
    pub fn target(&self, memory: &Memory, slot: Address) -> Option<Address> {
        let Some(base) = self.base else {
            return memory.pointer(slot).filter(|_| self.entry_size == 8)?.address();
        };
        // An object holds a PC-relative relocation where the entry will be.
        let entry = memory.patched_with(slot).map(|target| target - slot);
        Some(
            base + (entry.or_else(|| memory.integer(slot, self.entry_size, self.signed))?
                << self.shift),
        )
    }
}

impl Value {
    /// The result of loading from an address.
    pub fn load(from: Option<Self>, entry_size: u8, signed: bool) -> Option<Self> {
        let Self::Indexed(start) = from? else { return None };
        Some(Self::Entry(Table { start, entry_size, signed, base: None, shift: 0 }))
    }

    /// `left + (right << shift)`.
    pub fn add(left: Option<Self>, right: Option<Self>, shift: u8) -> Option<Self> {
        match (left, right) {
            (Some(Self::Address(base)), Some(Self::Entry(table)))
            | (Some(Self::Entry(table)), Some(Self::Address(base))) => {
                Some(Self::Entry(Table { base: Some(base), shift, ..table }))
            }
            (Some(Self::Address(start)), _) | (_, Some(Self::Address(start))) => {
                Some(Self::Indexed(start))
            }
            _ => None,
        }
    }

    /// `base + index` in a memory operand, where even a table's entry is only an index.
    pub fn index(base: Option<Self>, index: Option<Self>) -> Option<Self> {
        let address =
            |value| if let Some(Self::Address(start)) = value { Some(start) } else { None };
        address(base).or(address(index)).map(Self::Indexed)
    }
}

/// Something that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Register(u8),
    /// An offset from the stack or frame pointer.
    Slot(u8, i32),
    /// Where the indirect jump just stepped over goes.
    JumpTarget,
}

/// The few holders with a known value.
#[derive(Clone, Debug, Default)]
pub struct Registers(Vec<(Holder, Value)>);

impl Registers {
    /// Bounds the cost of copying the state at each branch.
    const MAX_KNOWN: usize = 96;

    pub fn get(&self, holder: Holder) -> Option<Value> {
        self.0.iter().find(|(known, _)| *known == holder).map(|&(_, value)| value)
    }

    pub fn set(&mut self, holder: Holder, value: Option<Value>) {
        self.0.retain(|(known, _)| *known != holder);
        if self.0.len() < Self::MAX_KNOWN || !matches!(holder, Holder::Slot(..)) {
            self.0.extend(value.map(|value| (holder, value)));
        }
    }

    /// Forgets the registers whose bits are set.
    pub fn clobber(&mut self, mask: u32) {
        self.0.retain(
            |(known, _)| !matches!(known, Holder::Register(number) if mask >> number & 1 != 0),
        );
    }
}
