//! What is at an address: its bytes, its symbol, or the function behind a GOT entry.
//!
//! Answers are the same for an object and for what was linked from it, which is what lets the
//! `portable` scheme replace addresses with what they refer to.

use std::ops::Range;

use object::{ObjectKind, elf};

use super::{Elf, Relocation, Section, Symbol};
use crate::error::Result;
use crate::program::{Address, Name};

/// What an operand or a stored pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    At(Address),
    /// An offset from a symbol that this file does not define.
    External {
        symbol: u32,
        offset: i64,
    },
}

impl Place {
    pub fn address(self) -> Option<Address> {
        match self {
            Self::At(address) => Some(address),
            Self::External { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub place: Place,
    /// Whether the operand is the place's GOT entry, and not the place itself.
    pub through_got: bool,
}

pub struct Memory {
    /// The allocated sections, by address.
    sections: Vec<Section>,
    relocations: Vec<Relocation>,
    /// The table that the relocations index, with version suffixes dropped.
    relocation_symbols: Vec<Symbol>,
    /// One for each address that has any, by address.
    symbols: Vec<Symbol>,
    pub relocatable: bool,
    /// Whether an immediate can be an address without a relocation to say so.
    position_dependent: bool,
}

impl Memory {
    pub fn new(elf: &Elf) -> Result<Self> {
        // `.tbss` takes no addresses, so it overlaps what follows it.
        let loaded =
            |s: &&Section| s.allocated && !s.range.is_empty() && !s.name.starts_with(".tbss");
        let mut sections: Vec<_> = elf.sections.iter().filter(loaded).cloned().collect();
        sections.sort_by_key(|section| section.range.start);

        let named = elf.symbols.iter().chain(&elf.dynamic_symbols);
        let mut symbols: Vec<_> =
            named.filter(|symbol| names_a_place(symbol)).map(unversioned).collect();
        symbols.sort_by(|a, b| (a.address, preference(a)).cmp(&(b.address, preference(b))));
        symbols.dedup_by_key(|symbol| symbol.address);

        let table = if elf.is_relocatable() { &elf.symbols } else { &elf.dynamic_symbols };
        Ok(Self {
            sections,
            relocations: elf.relocations()?,
            relocation_symbols: table.iter().map(unversioned).collect(),
            symbols,
            relocatable: elf.is_relocatable(),
            position_dependent: elf.kind == ObjectKind::Executable,
        })
    }

    pub fn section_at(&self, address: Address) -> Option<&Section> {
        let after = self.sections.partition_point(|section| section.range.start <= address);
        self.sections[..after].last().filter(|section| section.range.contains(&address))
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: Address) -> &[u8] {
        let rest =
            self.section_at(address).and_then(|s| s.raw.get((address - s.range.start) as usize..));
        rest.unwrap_or_default()
    }

    /// The little-endian integer of `size` bytes at `address`.
    pub fn integer(&self, address: Address, size: u8, signed: bool) -> Option<u64> {
        let mut word = [0; 8];
        word[8 - usize::from(size)..].copy_from_slice(self.bytes_from(address).get(..size.into())?);
        let (high, unused) = (u64::from_le_bytes(word), 64 - 8 * u32::from(size));
        Some(if signed { (high as i64 >> unused) as u64 } else { high >> unused })
    }

    pub fn relocations_in(&self, range: Range<Address>) -> &[Relocation] {
        let rest =
            &self.relocations[self.relocations.partition_point(|r| r.address < range.start)..];
        &rest[..rest.partition_point(|r| r.address < range.end)]
    }

    /// A relocation's symbol plus its addend plus `bias`.
    pub fn place_of(&self, relocation: &Relocation, bias: i64) -> Place {
        let offset = relocation.addend.wrapping_add(bias);
        let symbol = &self.relocation_symbols[relocation.symbol];
        if relocation.symbol == 0 || symbol.section.is_some() && symbol.st_type != elf::STT_TLS {
            Place::At(symbol.address + offset as u64)
        } else {
            Place::External { symbol: relocation.symbol as u32, offset }
        }
    }

    fn relocated(&self, address: Address) -> Option<Place> {
        Some(self.place_of(self.relocations_in(address..address + 1).first()?, 0))
    }

    /// Symbol plus addend of the relocation at `address`, if there is one and it is defined.
    pub fn patched_with(&self, address: Address) -> Option<Address> {
        self.relocated(address)?.address()
    }

    /// What the pointer stored at `address` will point at.
    pub fn pointer(&self, address: Address) -> Option<Place> {
        self.relocated(address)
            .or_else(|| Some(Place::At(Address(self.integer(address, 8, false)?))))
    }

    /// A linked file's operand that reads `address`, seen through the GOT.
    pub fn reference(&self, address: Address) -> Reference {
        let in_got =
            self.section_at(address).is_some_and(|section| section.name.starts_with(".got"));
        let entry = in_got.then(|| self.pointer(address)).flatten();
        Reference { place: entry.unwrap_or(Place::At(address)), through_got: entry.is_some() }
    }

    /// The address that an immediate or displacement of a position-dependent executable is.
    pub fn absolute(&self, value: u64) -> Option<Place> {
        let address = Address(value);
        let section = self.position_dependent.then(|| self.section_at(address))??;
        // A number that merely falls within the code is unlikely to hit a function's entry.
        let entry = || self.name_of(Place::At(address)).is_some_and(|(_, offset)| offset == 0);
        (!section.executable || is_plt(section) || entry()).then_some(Place::At(address))
    }

    /// The symbol that holds a place, and the offset into it.
    pub fn name_of(&self, place: Place) -> Option<(&Name, i64)> {
        match place {
            Place::External { symbol, offset } => {
                Some((&self.relocation_symbols[symbol as usize].name, offset))
            }
            Place::At(address) => {
                let symbol = self.symbols[..self.symbols.partition_point(|s| s.address <= address)]
                    .last()?;
                let offset = address - symbol.address;
                (offset < symbol.size.max(1)).then_some((&symbol.name, offset as i64))
            }
        }
    }

    /// The bytes from `address` on, if nothing can change them.
    pub fn constant_from(&self, address: Address) -> &[u8] {
        let constant = self.section_at(address).is_some_and(|s| !s.writable && !s.executable);
        if constant { self.bytes_from(address) } else { &[] }
    }
}

pub fn is_plt(section: &Section) -> bool {
    section.name.starts_with(".plt") || &*section.name == ".iplt"
}

/// Whether a symbol is a function, variable or label of the program's, not the assembler's.
pub fn names_a_place(symbol: &Symbol) -> bool {
    matches!(symbol.st_type, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT | elf::STT_NOTYPE)
        && symbol.section.is_some()
        && !(symbol.name.is_empty()
            || symbol.name.starts_with('$')
            || symbol.name.starts_with(".L"))
}

/// Orders the symbols of one address; the least names it.
pub fn preference(symbol: &Symbol) -> impl Ord {
    (symbol.size == 0, symbol.st_bind == elf::STB_LOCAL, &symbol.name)
}

/// GNU ld writes `stdout@GLIBC_2.2.5` where the object said `stdout`.
fn unversioned(symbol: &Symbol) -> Symbol {
    let name = symbol.name.split_once('@').map_or(symbol.name.clone(), |(name, _)| name.into());
    Symbol { name, ..symbol.clone() }
}
