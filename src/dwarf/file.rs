//! The DWARF sections of one file, and its units, each parsed when first needed.

use std::sync::{Mutex, OnceLock, PoisonError};

use gimli::{DebugInfoOffset, Dwarf, EndianSlice, LittleEndian, SectionId, UnitHeader, UnitType};

use super::search::is_package;
use crate::binary::{Elf, Section};
use crate::error::{Error, Result};
use crate::files::Bytes;

/// Bytes in a [`Store`]. The lifetime is a fiction, so no reader may leave this folder.
pub type Reader = EndianSlice<'static, LittleEndian>;
pub type UnitRef<'a> = gimli::UnitRef<'a, Reader>;

/// The sections that say where code came from. Leaving out the rest saves expanding them.
const NEEDED: [SectionId; 11] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTuIndex,
];

/// A package's index has a part of these too for each unit, and gimli checks that it is there.
const INDEXED: [SectionId; 5] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

/// Keeps section contents alive. Counted references would do so too, but every string and entry
/// that gimli reads would then write to a counter that all threads share.
#[derive(Default)]
pub struct Store(Mutex<Vec<Bytes>>);

impl Store {
    fn keep(&self, bytes: Bytes) -> Reader {
        // SAFETY: `Bytes` is immutable and its contents are behind an `Arc`, so they stay in place
        // until this store is dropped. Readers are only kept beside their store, in a `DebugInfo`
        // or in one function's locals, and the types that hold them are private to `dwarf`.
        let slice = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
        EndianSlice::new(slice, LittleEndian)
    }

    /// A lookup of the sections of `elf`, under the names that `name_of` gives them.
    pub fn sections(
        &self,
        elf: &Elf,
        name_of: impl Fn(SectionId) -> Option<&'static str>,
    ) -> Result<impl Fn(SectionId) -> gimli::Result<Reader>> {
        let present = |id| name_of(id).into_iter().flat_map(move |n| named(elf, n));
        let wanted = NEEDED.into_iter().chain(INDEXED.into_iter().filter(|_| is_package(elf)));
        let found = wanted.flat_map(|id| present(id).map(move |s| (id, s)));
        let (ids, sections): (Vec<_>, Vec<_>) = found.unzip();
        let contents = elf.contents(sections)?.into_iter().map(|bytes| self.keep(bytes));
        let mut readers: Vec<_> = ids.into_iter().zip(contents).collect();
        // Until it is linked, each type unit can have a `.debug_info` of its own.
        readers.retain(|&(id, reader)| id != SectionId::DebugInfo || !holds_only_types(reader));
        Ok(move |wanted| {
            Ok(readers.iter().find(|(id, _)| *id == wanted).map_or(Reader::default(), |r| r.1))
        })
    }
}

/// The sections called `name`, or its `.zdebug` form, that have contents.
fn named<'a>(elf: &'a Elf, name: &'a str) -> impl Iterator<Item = &'a Section> {
    elf.sections.iter().filter(move |section| {
        (*section.name == *name || section.name.strip_prefix(".z") == Some(&name[1..]))
            && !section.raw.is_empty()
    })
}

pub fn has_line_tables(elf: &Elf) -> bool {
    [".debug_line", ".debug_info"].iter().all(|name| named(elf, name).next().is_some())
}

fn is_type_unit(header: &UnitHeader<Reader>) -> bool {
    matches!(header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. })
}

fn holds_only_types(debug_info: Reader) -> bool {
    gimli::DebugInfo::from(debug_info).units().all(|unit| unit.is_ok_and(|u| is_type_unit(&u)))
}

pub fn corrupt(file: &str, cause: impl std::fmt::Display) -> Error {
    Error::malformed(format_args!("truncated or corrupt debug info ({cause})"))
        .in_file(file)
        .advise("build or copy it again")
}

type LazyUnit = OnceLock<gimli::Result<Box<gimli::Unit<Reader>>>>;

pub struct DwarfFile {
    pub name: String,
    pub dwarf: Dwarf<Reader>,
    /// In section order, without type units.
    units: Vec<(UnitHeader<Reader>, LazyUnit)>,
}

impl DwarfFile {
    pub fn read(elf: &Elf, supplement: Option<&Self>, store: &Store) -> Result<Self> {
        let sections = store.sections(elf, |id| Some(id.name()))?;
        let mut dwarf = Dwarf::load(sections).map_err(|error| corrupt(&elf.name, error))?;
        if let Some(supplement) = supplement {
            let strings = supplement.dwarf.debug_str;
            dwarf.set_sup(Dwarf { debug_str: strings, ..Dwarf::default() });
        }
        Self::new(elf.name.clone(), dwarf)
    }

    pub fn new(name: String, dwarf: Dwarf<Reader>) -> Result<Self> {
        let mut units = Vec::new();
        for header in dwarf.units() {
            let header = header.map_err(|error| corrupt(&name, error))?;
            if !is_type_unit(&header) {
                units.push((header, OnceLock::new()));
            }
        }
        Ok(Self { name, dwarf, units })
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    /// The bytes that a unit's entries take.
    pub fn size(&self, position: usize) -> usize {
        self.units[position].0.unit_length()
    }

    pub fn corrupt(&self, cause: gimli::Error) -> Error {
        corrupt(&self.name, cause)
    }

    /// Parses a unit without keeping it.
    pub fn parse(&self, position: usize) -> gimli::Result<gimli::Unit<Reader>> {
        self.dwarf.unit(self.units[position].0)
    }

    pub fn unit(&self, position: usize) -> gimli::Result<UnitRef<'_>> {
        let unit = self.units[position].1.get_or_init(|| self.parse(position).map(Box::new));
        Ok(unit.as_ref().map_err(|error| *error)?.unit_ref(&self.dwarf))
    }

    /// Keeps `unit` as what [`Self::unit`] returns from now on.
    pub fn replace(&mut self, position: usize, unit: gimli::Unit<Reader>) {
        self.units[position].1 = OnceLock::from(Ok(Box::new(unit)));
    }

    /// The unit that holds the entry at `offset`, and the entry's offset in it.
    pub fn entry_at(
        &self,
        offset: DebugInfoOffset,
    ) -> gimli::Result<(UnitRef<'_>, gimli::UnitOffset)> {
        let stray = gimli::Error::OffsetOutOfBounds(offset.0 as u64);
        let following = self.units.partition_point(|(header, _)| header.offset().0 <= offset.0);
        let unit = self.unit(following.checked_sub(1).ok_or(stray)?)?;
        Ok((unit, offset.to_unit_offset(&unit.header).ok_or(stray)?))
    }
}
