//! The debugging information entries that describe code: subprograms and inlined calls.

use std::ops::Range;

use gimli::{Abbreviation, AttributeValue, EntriesRaw, UnitOffset};

use super::file::{DwarfFile, Reader, UnitRef};
use super::intervals::Intervals;
use crate::program::{Address, Name};

/// Real chains of abstract origins and specifications have two or three links.
const MAX_REFERENCES: usize = 16;

type Value = AttributeValue<Reader>;

/// One unit's entries, and the files that their references may lead to.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub file: &'a DwarfFile,
    pub unit: UnitRef<'a>,
    pub supplement: Option<&'a DwarfFile>,
}

/// What a function's entry says, or else the entries that it refers to.
#[derive(Clone, Default)]
pub struct Declaration {
    /// The linkage name, or else the plain name.
    pub name: Name,
    pub line: u32,
}

pub struct InlinedCall {
    /// The position of the inlined call that this one is inside.
    pub parent: Option<usize>,
    pub callee: Declaration,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
}

/// The calls inlined into one subprogram, each before those inside it.
#[derive(Default)]
pub struct InlineTree {
    pub calls: Vec<InlinedCall>,
    /// The code of each call, in the same order, with the call's position.
    pub ranges: Vec<(Range<Address>, usize)>,
}

/// The attributes that we use, of any kind of entry.
#[derive(Default)]
struct Attributes {
    low_pc: Option<Value>,
    high_pc: Option<Value>,
    ranges: Option<Value>,
    name: Option<Value>,
    linkage_name: Option<Value>,
    origin: Option<Value>,
    producer: Option<Value>,
    language: u32,
    decl_line: Option<u32>,
    call_file: u32,
    call_line: u32,
    call_column: u32,
    discriminator: u32,
}

impl Attributes {
    fn read(raw: &mut EntriesRaw<Reader>, abbreviation: &Abbreviation) -> gimli::Result<Self> {
        let mut found = Self::default();
        for &specification in abbreviation.attributes() {
            let attribute = raw.read_attribute_inline(specification)?;
            let number = || attribute.udata_value().unwrap_or(0) as u32;
            match attribute.name() {
                gimli::DW_AT_low_pc => found.low_pc = Some(attribute.value()),
                gimli::DW_AT_high_pc => found.high_pc = Some(attribute.value()),
                gimli::DW_AT_ranges => found.ranges = Some(attribute.value()),
                gimli::DW_AT_name => found.name = Some(attribute.value()),
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    found.linkage_name = Some(attribute.value());
                }
                gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => {
                    found.origin = Some(attribute.value());
                }
                gimli::DW_AT_producer => found.producer = Some(attribute.value()),
                gimli::DW_AT_language => found.language = number(),
                gimli::DW_AT_decl_line => found.decl_line = Some(number()),
                gimli::DW_AT_call_file => found.call_file = number(),
                gimli::DW_AT_call_line => found.call_line = number(),
                gimli::DW_AT_call_column => found.call_column = number(),
                gimli::DW_AT_GNU_discriminator => found.discriminator = number(),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Those of the entry at `offset`, or of the unit's root.
    fn at(unit: UnitRef, offset: Option<UnitOffset>) -> gimli::Result<Self> {
        let mut raw = unit.entries_raw(offset)?;
        let abbreviation = raw.read_abbreviation()?;
        abbreviation.map_or_else(|| Ok(Self::default()), |found| Self::read(&mut raw, found))
    }

    fn each_range(&self, unit: UnitRef, mut add: impl FnMut(Range<Address>)) -> gimli::Result<()> {
        if let Some(list) = self.ranges {
            for range in unit.attr_ranges(list)?.into_iter().flatten() {
                add(range.map(|range| Address(range.begin)..Address(range.end))?);
            }
        } else if let (Some(low), Some(high)) = (self.low_pc, self.high_pc)
            && let Some(start) = unit.attr_address(low)?.map(Address)
        {
            let size = || start + high.udata_value().unwrap_or(0);
            add(start..unit.attr_address(high)?.map_or_else(size, Address));
        }
        Ok(())
    }
}

pub fn unit_ranges(unit: UnitRef) -> gimli::Result<Vec<Range<Address>>> {
    let mut ranges = Vec::new();
    Attributes::at(unit, None)?.each_range(unit, |range| ranges.push(range))?;
    Ok(ranges)
}

impl Entries<'_> {
    /// The unit's producer, and whether its source is assembly.
    pub fn origin(self) -> gimli::Result<(String, bool)> {
        let root = Attributes::at(self.unit, None)?;
        let producer = self.string(root.producer)?.unwrap_or_default();
        let is_assembly = root.language == u32::from(gimli::DW_LANG_Mips_Assembler.0);
        Ok((producer.to_string_lossy().into_owned(), is_assembly))
    }

    /// Every subprogram that has code, at any depth.
    pub fn subprograms(
        self,
        is_live: impl Fn(&Range<Address>) -> bool,
    ) -> gimli::Result<Intervals<UnitOffset>> {
        let mut found = Vec::new();
        let mut raw = self.unit.entries_raw(None)?;
        while !raw.is_empty() {
            let offset = raw.next_offset();
            let Some(abbreviation) = raw.read_abbreviation()? else { continue };
            let has_code = |spec: &gimli::AttributeSpecification| {
                matches!(spec.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges)
            };
            if abbreviation.tag() == gimli::DW_TAG_subprogram
                && abbreviation.attributes().iter().any(has_code)
            {
                Attributes::read(&mut raw, abbreviation)?
                    .each_range(self.unit, |range| found.push((range, offset)))?;
            } else {
                raw.skip_attributes(abbreviation.attributes())?;
            }
        }
        Ok(found.into_iter().filter(|(range, _)| is_live(range)).collect())
    }

    pub fn declaration(self, subprogram: UnitOffset) -> gimli::Result<Declaration> {
        self.resolve(Attributes::at(self.unit, Some(subprogram))?)
    }

    pub fn inline_tree(self, subprogram: UnitOffset) -> gimli::Result<InlineTree> {
        let mut tree = InlineTree::default();
        let mut raw = self.unit.entries_raw(Some(subprogram))?;
        // The inlined calls that enclose the next entry, each with its depth.
        let mut open = Vec::<(isize, usize)>::new();
        // A nested function's inlined calls are its own.
        let mut nested_at = isize::MAX;
        loop {
            let depth = raw.next_depth();
            if let Some(abbreviation) = raw.read_abbreviation()? {
                while open.pop_if(|(opened, _)| *opened >= depth).is_some() {}
                if depth > 0 && depth <= nested_at {
                    let nested = abbreviation.tag() == gimli::DW_TAG_subprogram;
                    nested_at = if nested { depth } else { isize::MAX };
                }
                if abbreviation.tag() == gimli::DW_TAG_inlined_subroutine && depth < nested_at {
                    let attributes = Attributes::read(&mut raw, abbreviation)?;
                    let position = tree.calls.len();
                    attributes.each_range(self.unit, |r| tree.ranges.push((r, position)))?;
                    tree.calls.push(InlinedCall {
                        parent: open.last().map(|&(_, parent)| parent),
                        file: attributes.call_file,
                        line: attributes.call_line,
                        column: attributes.call_column,
                        discriminator: attributes.discriminator,
                        callee: self.resolve(attributes)?,
                    });
                    open.push((depth, position));
                } else {
                    raw.skip_attributes(abbreviation.attributes())?;
                }
            }
            if raw.next_depth() <= 0 || raw.is_empty() {
                return Ok(tree);
            }
        }
    }

    /// Follows references until it has a linkage name and a line, or they end.
    fn resolve(mut self, mut attributes: Attributes) -> gimli::Result<Declaration> {
        let (mut linkage_name, mut name, mut line) = (None, None, None);
        for _ in 0..MAX_REFERENCES {
            linkage_name = linkage_name.or(self.string(attributes.linkage_name)?);
            if linkage_name.or(name).is_none() {
                name = self.string(attributes.name)?;
            }
            line = line.or(attributes.decl_line);
            if linkage_name.is_some() && line.is_some() {
                break;
            }
            let offset;
            (self.unit, offset) = match (attributes.origin, self.supplement) {
                (Some(Value::UnitRef(offset)), _) => (self.unit, offset),
                (Some(Value::DebugInfoRef(offset)), _) => self.file.entry_at(offset)?,
                (Some(Value::DebugInfoRefSup(offset)), Some(supplement)) => {
                    self.file = supplement;
                    supplement.entry_at(offset)?
                }
                _ => break,
            };
            attributes = Attributes::at(self.unit, Some(offset))?;
        }
        let name = linkage_name.or(name).unwrap_or_default().to_string_lossy().into();
        Ok(Declaration { name, line: line.unwrap_or(0) })
    }

    fn string(self, value: Option<Value>) -> gimli::Result<Option<Reader>> {
        match value {
            Some(Value::DebugStrRefSup(_)) if self.supplement.is_none() => Ok(None),
            _ => value.map(|value| self.unit.attr_string(value)).transpose(),
        }
    }
}
