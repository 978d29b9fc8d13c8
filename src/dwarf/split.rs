//! Split DWARF: the entries that a skeleton unit leaves to a `.dwo` file or a `.dwp` package.

use std::path::{Path, PathBuf};

use gimli::{Dwarf, DwarfPackage};

use super::file::{DwarfFile, Reader, Store, UnitRef, corrupt};
use super::search::{folder_of, is_package, path_of};
use super::unit::{Split, Unit};
use crate::binary::Elf;
use crate::error::Result;
use crate::observer::Observer;

/// Where to look for split units.
pub struct SplitFiles {
    package: Option<(String, DwarfPackage<Reader>)>,
    /// Searched for a `.dwo` file that is no longer where it was compiled.
    folders: Vec<PathBuf>,
}

impl SplitFiles {
    /// `holder` has the skeletons of `elf`, and is `elf` itself unless that was stripped.
    pub fn find(elf: &Elf, holder: &Elf, hint: Option<&Path>, store: &Store) -> Result<Self> {
        let mut folders = vec![folder_of(elf), folder_of(holder)];
        folders.extend(hint.filter(|path| path.is_dir()).map(Path::to_owned));
        let names = [elf, holder].map(|elf| elf.path.with_added_extension("dwp"));
        let moved = folders.iter().filter_map(|folder| Some(folder.join(names[0].file_name()?)));
        let candidates = hint.map(Path::to_owned).into_iter().chain(names.clone()).chain(moved);
        let mut package = None;
        for path in candidates.filter(|path| path.is_file()) {
            let found = Elf::open(&path)?;
            if is_package(&found) {
                let sections = store.sections(&found, gimli::SectionId::dwo_name)?;
                let loaded = DwarfPackage::load(sections, Reader::default());
                package = Some((found.name.clone(), loaded.map_err(|e| corrupt(&found.name, e))?));
                break;
            }
        }
        Ok(Self { package, folders })
    }

    /// The file with the rest of `skeleton`, and that unit's position in it.
    pub fn open(&self, skeleton: UnitRef, store: &Store) -> Result<Option<(DwarfFile, usize)>> {
        let Some(id) = skeleton.dwo_id else { return Ok(None) };
        if let Some((name, package)) = &self.package
            && let Some(dwarf) =
                package.find_cu(id, skeleton.dwarf).map_err(|error| corrupt(name, error))?
        {
            return join(DwarfFile::new(name.clone(), dwarf)?, skeleton);
        }
        let name = dwo_name(skeleton);
        let compiled = path_of(skeleton.comp_dir.unwrap_or_default().slice()).join(&name);
        let leaf = name.file_name().unwrap_or_default();
        let moved = self.folders.iter().flat_map(|folder| [folder.join(&name), folder.join(leaf)]);
        for path in std::iter::once(compiled).chain(moved).filter(|path| path.is_file()) {
            let elf = Elf::open(&path)?;
            let sections = store.sections(&elf, gimli::SectionId::dwo_name)?;
            let mut dwarf = Dwarf::load(sections).map_err(|error| corrupt(&elf.name, error))?;
            dwarf.make_dwo(skeleton.dwarf);
            if let Some(joined) = join(DwarfFile::new(elf.name.clone(), dwarf)?, skeleton)? {
                return Ok(Some(joined));
            }
        }
        Ok(None)
    }
}

/// Picks out the unit that belongs to `skeleton`. A file from another build has none.
fn join(mut file: DwarfFile, skeleton: UnitRef) -> Result<Option<(DwarfFile, usize)>> {
    for position in 0..file.len() {
        let mut unit = file.parse(position).map_err(|error| file.corrupt(error))?;
        if unit.dwo_id == skeleton.dwo_id {
            unit.copy_relocated_attributes(&skeleton);
            file.replace(position, unit);
            return Ok(Some((file, position)));
        }
    }
    Ok(None)
}

pub fn dwo_name(skeleton: UnitRef) -> PathBuf {
    let name = skeleton.dwo_name().ok().flatten().and_then(|name| skeleton.attr_string(name).ok());
    path_of(name.unwrap_or_default().slice()).to_owned()
}

pub fn warn_of_missing(binary: &str, units: &[Unit], observer: &dyn Observer) {
    let mut missing = units.iter().filter_map(|unit| match &unit.split {
        Split::Missing(path) => Some(path),
        _ => None,
    });
    if let Some(first) = missing.next() {
        observer.warn(&format!(
            "{binary}: split DWARF files missing or from another build: {}, such as {}; inlined calls in \
             that code are unknown; restore the .dwo files, or name their folder or a .dwp \
             package with --debug-file",
            1 + missing.count(),
            first.display()
        ));
    }
}
