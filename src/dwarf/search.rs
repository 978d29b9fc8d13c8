//! Finds debug info that is kept outside a binary, in the places where debuggers look.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::file::has_line_tables;
use crate::binary::Elf;
use crate::error::{Error, Result};
use crate::observer::Observer;

const SYSTEM_ROOT: &str = "/usr/lib/debug";

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The folder that really holds `elf`, which may have been named through a symbolic link.
pub fn folder_of(elf: &Elf) -> PathBuf {
    let mut path = elf.path.canonicalize().unwrap_or_else(|_| elf.path.clone());
    path.pop();
    path
}

pub fn is_package(elf: &Elf) -> bool {
    elf.section_named(".debug_cu_index").is_some()
}

fn roots(hint: Option<&Path>) -> impl Iterator<Item = &Path> {
    hint.filter(|path| path.is_dir()).into_iter().chain([Path::new(SYSTEM_ROOT)])
}

fn by_build_id(root: &Path, build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(root.join(format!(".build-id/{first:02x}/{rest}.debug")))
}

/// The file that holds the debug info and symbols stripped from `elf`, if there is one.
///
/// `hint` is that file, a folder to search for it, or a `.dwp` package, which is passed over.
pub fn separate_debug_file(
    elf: &Elf,
    hint: Option<&Path>,
    observer: &dyn Observer,
) -> Result<Option<Elf>> {
    let object = elf.object()?;
    let link = object.gnu_debuglink().map_err(|error| elf.corrupt(error))?;
    let belongs = |other: &Elf| match (&elf.build_id, &other.build_id, link) {
        (Some(ours), Some(theirs), _) => ours == theirs,
        (_, _, Some((_, checksum))) => crc32fast::hash(&other.data) == checksum,
        _ => code_ranges(elf).eq(code_ranges(other)),
    };
    let given = hint.filter(|path| !path.is_dir()).map(Elf::open).transpose()?;
    if let Some(given) = given.filter(|given| !is_package(given)) {
        let fault = if !has_line_tables(&given) {
            "it has no debug info".to_owned()
        } else if !belongs(&given) {
            format!("it is from another build than {}", elf.name)
        } else {
            return Ok(Some(given));
        };
        return Err(Error::mismatch(fault)
            .in_file(&given.name)
            .advise("give the file that `objcopy --only-keep-debug` made from this binary"));
    }
    if has_line_tables(elf) {
        return Ok(None);
    }

    let mut candidates = Vec::new();
    if let Some(build_id) = &elf.build_id {
        candidates.extend(roots(hint).filter_map(|root| by_build_id(root, build_id)));
    }
    if let Some((name, _)) = link {
        let folder = folder_of(elf);
        let mirrored = folder.strip_prefix("/").unwrap_or(&folder);
        let elsewhere = roots(hint).flat_map(|root| [root.to_owned(), root.join(mirrored)]);
        let folders = [folder.clone(), folder.join(".debug")].into_iter().chain(elsewhere);
        candidates.extend(folders.map(|folder| folder.join(path_of(name))));
    }
    for path in candidates.iter().filter(|path| path.is_file()) {
        match Elf::open(path) {
            Ok(found) if !has_line_tables(&found) => {}
            Ok(found) if belongs(&found) => return Ok(Some(found)),
            Ok(found) => observer.warn(&format!(
                "{}: ignored, because it is from another build than {}",
                found.name, elf.name
            )),
            Err(error) => observer.warn(&error.to_string()),
        }
    }
    Ok(None)
}

fn code_ranges(elf: &Elf) -> impl Iterator<Item = (u64, u64)> {
    let code = elf.sections.iter().filter(|section| section.executable);
    code.map(|section| (section.range.start.0, section.range.end.0))
}

/// The file that `.gnu_debugaltlink` names.
pub fn supplement(elf: &Elf, hint: Option<&Path>, observer: &dyn Observer) -> Result<Option<Elf>> {
    let object = elf.object()?;
    let Some((name, build_id)) = object.gnu_debugaltlink().map_err(|error| elf.corrupt(error))?
    else {
        return Ok(None);
    };
    let candidates = roots(hint).filter_map(|root| by_build_id(root, build_id));
    for path in candidates.chain([folder_of(elf).join(path_of(name))]).filter(|p| p.is_file()) {
        let found = Elf::open(&path)?;
        if found.build_id.as_deref() == Some(build_id) {
            return Ok(Some(found));
        }
    }
    observer.warn(&format!(
        "{}: its shared debug file {} is missing, so some inlined functions have no name",
        elf.name,
        path_of(name).display()
    ));
    Ok(None)
}
