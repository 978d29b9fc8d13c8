//! A binary whose samples are wanted, and how to know it among a recording's files.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::ProgramHeader;
use object::{LittleEndian, Object, ObjectKind, elf};

use crate::binary::Elf;
use crate::error::{Error, Result};
use crate::files::Bytes;
use crate::program::Address;

/// A file as a recording names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: Vec<u8>,
    /// Empty if unknown.
    pub build_id: Vec<u8>,
    /// The device and inode numbers.
    pub inode: Option<(u64, u64)>,
}

impl Module {
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }
}

/// How a module compares with a subject, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Unrelated,
    /// It has the subject's name, but another build ID.
    OtherBuild,
    /// It is taken for the subject if no module is surely that.
    Likely,
    Sure,
}

/// An executable segment.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub offsets: Range<u64>,
    pub address: Address,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub(super) build_id: Vec<u8>,
    /// As given, then with symbolic links resolved.
    pub(super) paths: Vec<PathBuf>,
    pub(super) inode: Option<(u64, u64)>,
    pub(super) mapped_as: Vec<PathBuf>,
    /// Whether it runs only at the addresses that it was linked for.
    pub(super) fixed: bool,
    /// Never empty.
    pub(super) segments: Vec<Segment>,
}

impl Subject {
    /// `mapped_as` lists other paths, or file names, that it had when it was recorded.
    pub fn new(elf: &Elf, mapped_as: Vec<PathBuf>) -> Result<Self> {
        let file = elf.object()?;
        let mut segments = Vec::new();
        for header in file.elf_program_headers() {
            let (offset, size) = header.file_range(LittleEndian);
            let address = Address(header.p_vaddr(LittleEndian));
            if header.p_type(LittleEndian) == elf::PT_LOAD
                && header.p_flags(LittleEndian).contains(elf::PF_X)
                && size != 0
            {
                if elf.data.part(offset, size).is_none() || address.0.checked_add(size).is_none() {
                    return Err(elf.corrupt("a segment lies past its end"));
                }
                segments.push(Segment { offsets: offset..offset + size, address });
            }
        }
        if segments.is_empty() || !elf.sections.iter().any(|s| s.executable && !s.raw.is_empty()) {
            return Err(Error::mismatch("it holds no code that can have run")
                .in_file(&elf.name)
                .advise(
                    "give the linked executable or shared library, not an object or a debug file",
                ));
        }
        let paths = [std::path::absolute(&elf.path), fs::canonicalize(&elf.path)];
        Ok(Self {
            build_id: elf.build_id.clone().unwrap_or_default(),
            paths: paths.into_iter().flatten().collect(),
            inode: fs::metadata(&elf.path).ok().map(|file| (file.dev(), file.ino())),
            mapped_as,
            fixed: elf.kind == ObjectKind::Executable,
            segments,
        })
    }

    pub(super) fn likeness(&self, module: &Module) -> Likeness {
        let path = module.path.strip_suffix(b" (deleted)").unwrap_or(&module.path);
        let path = Path::new(OsStr::from_bytes(path));
        let named = (self.mapped_as.iter())
            .any(|alias| path.ends_with(alias.strip_prefix(".").unwrap_or(alias)));
        let namesake = self.paths.iter().any(|own| own.file_name() == path.file_name());
        if !self.build_id.is_empty() && !significant(&module.build_id).is_empty() {
            return match self.has_build_id(&module.build_id) {
                true => Likeness::Sure,
                false if named || namesake => Likeness::OtherBuild,
                false => Likeness::Unrelated,
            };
        }
        let resolved = path.is_absolute().then(|| fs::canonicalize(path).ok()).flatten();
        if named || self.paths.iter().any(|own| own == path || Some(own) == resolved.as_ref()) {
            Likeness::Sure
        } else if namesake
            || module.inode.is_some() && module.inode == self.inode
            || resolved.is_some_and(|path| self.is_copied_at(&path))
        {
            Likeness::Likely
        } else {
            Likeness::Unrelated
        }
    }

    pub(super) fn has_build_id(&self, id: &[u8]) -> bool {
        !self.build_id.is_empty() && significant(id) == significant(&self.build_id)
    }

    /// Whether the file now at `path` has this build ID, as a stripped copy would.
    fn is_copied_at(&self, path: &Path) -> bool {
        let same = |bytes: Bytes| {
            let id = object::File::parse(&*bytes).and_then(|file| file.build_id());
            id.ok().flatten().is_some_and(|id| self.has_build_id(id))
        };
        path.is_file() && Bytes::open(path).is_ok_and(same)
    }

    /// The address of the code at a file offset.
    pub(super) fn address_at(&self, offset: u64) -> Option<Address> {
        let segment = self.segments.iter().find(|segment| segment.offsets.contains(&offset))?;
        Some(segment.address + (offset - segment.offsets.start))
    }

    /// The address, if there is code at it.
    pub(super) fn holding(&self, address: u64) -> Option<Address> {
        self.segments.iter().any(|s| s.addresses().contains(&address)).then_some(Address(address))
    }
}

impl Segment {
    pub fn addresses(&self) -> Range<u64> {
        self.address.0..self.address.0 + (self.offsets.end - self.offsets.start)
    }
}

/// perf keeps 20 bytes of a build ID, and older versions pad a shorter one with zeros.
fn significant(id: &[u8]) -> &[u8] {
    let id = &id[..id.len().min(20)];
    &id[..id.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
