//! Line rows and inline stacks from DWARF.
//!
//! Loading reads only each unit's root entry, and the largest unit. Another's line table and list
//! of subprograms are read when a function in it is first asked for, and a subprogram's inlined
//! calls every time, so the cost follows the code that is looked at and not the program's size.

mod annotate;
mod discriminator;
mod entries;
mod file;
mod intervals;
mod lines;
mod search;
mod split;
mod unit;

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use crate::binary::Elf;
use crate::error::{Error, Result};
use crate::index::index;
use crate::observer::Observer;
use crate::program::{Address, Body, Name};
pub use discriminator::{Discriminators, line_offset};
use file::{DwarfFile, Store};
use intervals::Intervals;
pub use search::separate_debug_file;
use split::SplitFiles;
use unit::Unit;

index!(
    /// One of a file's compilation units.
    UnitIndex into Unit
);

/// The debug info of one ELF file, wherever it is kept.
pub struct DebugInfo {
    main: DwarfFile,
    /// What `dwz` moved out to share among files.
    supplement: Option<DwarfFile>,
    split: SplitFiles,
    units: Vec<Unit>,
    by_address: Intervals<UnitIndex>,
    /// The executable sections. Linkers point the debug info of discarded code outside them.
    code: Intervals<()>,
    /// Last, so that it is dropped after everything that points into it.
    store: Store,
}

/// How a compilation unit was built.
pub struct UnitSummary {
    /// Its main source file, as the compiler was given it.
    pub name: Name,
    /// The compiler, and its flags if they were recorded.
    pub producer: String,
    /// Whether an assembler made it, from code that no compiler will lay out again.
    pub is_assembly: bool,
    /// Whether any line row has a discriminator.
    pub has_discriminators: bool,
    /// Whether its inline stacks are unknown, for want of its `.dwo` file.
    pub lacks_split_file: bool,
}

impl DebugInfo {
    /// Finds the debug info of `elf`, or returns `None` if it has no line tables anywhere.
    ///
    /// `debug_file` is a separate debug file, a `.dwp` package, or a folder to search for them.
    pub fn load(
        elf: &Elf,
        debug_file: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        let separate = separate_debug_file(elf, debug_file, observer)?;
        let holder = separate.as_ref().unwrap_or(elf);
        if !file::has_line_tables(holder) {
            return Ok(None);
        }
        let store = Store::default();
        let supplement = search::supplement(holder, debug_file, observer)?;
        let supplement = supplement.map(|elf| DwarfFile::read(&elf, None, &store)).transpose()?;
        let main = DwarfFile::read(holder, supplement.as_ref(), &store)?;
        let split = SplitFiles::find(elf, holder, debug_file, &store)?;
        let code = elf.sections.iter().filter(|section| section.executable);
        let code = code.map(|section| (section.range.clone(), ())).collect();
        let by_address = Intervals::default();
        let mut info = Self { main, supplement, split, units: vec![], by_address, code, store };

        let surveys: Vec<_> =
            (0..info.main.len()).into_par_iter().map(|unit| Unit::survey(&info, unit)).collect();
        let mut ranges = Vec::new();
        for survey in surveys {
            let Some((unit, covered)) = survey? else { continue };
            let index = UnitIndex::from(info.units.len());
            ranges.extend(covered.into_iter().map(|range| (range, index)));
            info.units.push(unit);
        }
        info.by_address = ranges.into_iter().collect();
        split::warn_of_missing(&elf.name, &info.units, observer);
        info.read_ahead();
        Ok(Some(info))
    }

    /// Reads the tables of the largest unit now, so that threads do not wait for them later.
    /// A fault in them is reported when they are used.
    fn read_ahead(&self) {
        if let Some(unit) = self.units.iter().max_by_key(|unit| unit.size(self)) {
            let _ = unit.open(self);
        }
    }

    /// Fills in `body.source` and every instruction's location. A failure leaves it with none.
    pub fn annotate(&self, body: &mut Body) -> Result<()> {
        annotate::annotate(self, body).inspect_err(|_| {
            body.instructions.iter_mut().for_each(|instruction| instruction.location = None);
        })
    }

    /// The first unit that claims the code at `address`.
    pub fn unit_at(&self, address: Address) -> Option<UnitIndex> {
        self.by_address.holding(address).map(|(_, &unit)| unit).min()
    }

    /// Every unit that has code.
    pub fn units(&self) -> impl ExactSizeIterator<Item = UnitIndex> {
        (0..self.units.len()).map(UnitIndex::from)
    }

    pub fn summary(&self, unit: UnitIndex) -> Result<UnitSummary> {
        self.units[unit].summary(self)
    }

    /// Whether `range` describes code that the linker kept.
    fn is_live(&self, range: &Range<Address>) -> bool {
        !range.is_empty() && self.code.holding(range.start).next().is_some()
    }
}

/// The error for a file whose debug info a job cannot do without.
pub fn missing_debug_info(name: &str) -> Error {
    Error::mismatch("it has no debug info").in_file(name).advise(
        "compile with -g (or -gline-tables-only) -fdebug-info-for-profiling, in Rust with \
         -C debuginfo=1, and do not strip it, or name its debug file with --debug-file",
    )
}
