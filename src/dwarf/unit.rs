//! A compilation unit that has code.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use gimli::UnitOffset;

use super::entries::{self, Entries};
use super::file::{DwarfFile, Store, UnitRef};
use super::intervals::Intervals;
use super::lines::Lines;
use super::{DebugInfo, UnitSummary, split};
use crate::error::{Error, Result};
use crate::program::Address;

/// Whether a unit's entries are in another file.
pub enum Split {
    No,
    Present,
    /// The skeleton's own entries stand in.
    Missing(PathBuf),
}

pub struct Unit {
    /// Among the units of [`DebugInfo::main`].
    position: usize,
    pub split: Split,
    tables: OnceLock<Result<Box<Tables>>>,
}

struct Tables {
    split: Option<(DwarfFile, usize)>,
    lines: Lines,
    subprograms: Intervals<UnitOffset>,
}

/// A unit with its tables read.
#[derive(Clone, Copy)]
pub struct OpenUnit<'a> {
    /// Owns the line table, also when the unit is split.
    pub skeleton: UnitRef<'a>,
    pub entries: Entries<'a>,
    pub lines: &'a Lines,
    pub subprograms: &'a Intervals<UnitOffset>,
}

impl Unit {
    /// Reads just enough of a unit to tell which code it describes.
    pub fn survey(
        info: &DebugInfo,
        position: usize,
    ) -> Result<Option<(Self, Vec<Range<Address>>)>> {
        let corrupt = |error| info.main.corrupt(error);
        let unit = info.main.parse(position).map_err(corrupt)?;
        let unit = unit.unit_ref(&info.main.dwarf);
        let mut ranges = entries::unit_ranges(unit).map_err(corrupt)?;
        if ranges.is_empty() {
            // Before DWARF 3, a unit could not list code that is spread over several sections.
            ranges.extend(Lines::read(unit, |_| true).map_err(corrupt)?.ranges());
        }
        ranges.retain(|range| info.is_live(range));
        if ranges.is_empty() || unit.line_program.is_none() {
            return Ok(None);
        }
        let split = match unit.dwo_id {
            None => Split::No,
            Some(_) if info.split.open(unit, &Store::default())?.is_some() => Split::Present,
            Some(_) => Split::Missing(split::dwo_name(unit)),
        };
        Ok(Some((Self { position, split, tables: OnceLock::new() }, ranges)))
    }

    pub fn size(&self, info: &DebugInfo) -> usize {
        info.main.size(self.position)
    }

    pub fn open<'a>(&'a self, info: &'a DebugInfo) -> Result<OpenUnit<'a>> {
        let skeleton = info.main.unit(self.position).map_err(|error| info.main.corrupt(error))?;
        let tables = self.tables.get_or_init(|| self.read(info, skeleton).map(Box::new));
        let Tables { split, lines, subprograms } = &**tables.as_ref().map_err(Error::clone)?;
        Ok(OpenUnit { skeleton, entries: self.entries(info, split)?, lines, subprograms })
    }

    fn read(&self, info: &DebugInfo, skeleton: UnitRef) -> Result<Tables> {
        let is_live = |range: &Range<Address>| info.is_live(range);
        let lines = Lines::read(skeleton, is_live).map_err(|error| info.main.corrupt(error))?;
        let split = match self.split {
            Split::Present => info.split.open(skeleton, &info.store)?,
            Split::No | Split::Missing(_) => None,
        };
        let entries = self.entries(info, &split)?;
        let subprograms = entries.subprograms(is_live).map_err(|e| entries.file.corrupt(e))?;
        Ok(Tables { split, lines, subprograms })
    }

    fn entries<'a>(
        &self,
        info: &'a DebugInfo,
        split: &'a Option<(DwarfFile, usize)>,
    ) -> Result<Entries<'a>> {
        let (file, position) = split.as_ref().map_or((&info.main, self.position), |s| (&s.0, s.1));
        let unit = file.unit(position).map_err(|error| file.corrupt(error))?;
        Ok(Entries { file, unit, supplement: info.supplement.as_ref() })
    }

    pub fn summary(&self, info: &DebugInfo) -> Result<UnitSummary> {
        let OpenUnit { skeleton, entries, lines, .. } = self.open(info)?;
        let name = entries.unit.name.or(skeleton.name).unwrap_or_default().to_string_lossy();
        let (producer, is_assembly) = entries.origin().map_err(|e| entries.file.corrupt(e))?;
        Ok(UnitSummary {
            name: match &self.split {
                Split::Missing(path) if name.is_empty() => path.to_string_lossy().into(),
                _ => name.into(),
            },
            producer,
            is_assembly,
            has_discriminators: lines.has_discriminators,
            lacks_split_file: matches!(self.split, Split::Missing(_)),
        })
    }
}
