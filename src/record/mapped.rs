//! The files behind the plugin's mappings: their build IDs, and the mappings that Linux would make.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, elf};
use rustc_hash::FxHashMap;

use super::arena::{Arena, Id, Mapping};
use super::exact::Module;
use crate::files::Bytes;

const PAGE: u64 = 4096;

/// A file's code in the guest's address space.
pub struct Mapped {
    pub module: Module,
    pub addresses: Range<u64>,
    /// An address minus its file offset, wrapping.
    pub bias: u64,
    /// The first process to run it.
    pub pid: u32,
}

/// Every mapping whose code has run, oldest first.
#[derive(Default)]
pub struct Mappings {
    pub all: Vec<Mapped>,
    positions: FxHashMap<Id, usize>,
}

impl Mappings {
    /// Takes in new mappings. Doing so while the command runs finds files that it later deletes.
    pub fn update(&mut self, arena: Arena<'_>) {
        let new = arena.items(&arena.header().mappings);
        let new: Vec<_> = new.take_while(|(id, _)| !self.positions.contains_key(id)).collect();
        for (id, mapping) in new.into_iter().rev() {
            self.positions.insert(id, self.all.len());
            self.all.push(describe(arena, mapping));
        }
    }

    /// The position in `all` of a block's mapping; `None` for code that no file holds.
    pub fn position(&self, id: Id) -> Option<usize> {
        self.positions.get(&id).copied()
    }
}

fn describe(arena: Arena<'_>, mapping: &Mapping) -> Mapped {
    let path = Path::new(OsStr::from_bytes(arena.array(mapping.path)));
    let bytes = path.is_file().then(|| Bytes::open(path).ok()).flatten();
    let file = bytes.as_deref().and_then(|bytes| ElfFile64::<LittleEndian>::parse(bytes).ok());
    let build_id = file.as_ref().and_then(|file| file.build_id().ok()?).unwrap_or_default();

    // The host does not execute guest code, so it merges that mapping with read-only neighbours.
    // Readers of perf.data expect the executable segment alone.
    let seen = mapping.start..mapping.end;
    let segments = file.iter().flat_map(|file| file.elf_program_headers());
    let code = segments
        .filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD)
        .filter(|segment| segment.p_flags(LittleEndian).contains(elf::PF_X))
        .map(|segment| {
            let (offset, size) = segment.file_range(LittleEndian);
            let start = mapping.bias.wrapping_add(offset);
            start & !(PAGE - 1)..start.wrapping_add(size).wrapping_add(PAGE - 1) & !(PAGE - 1)
        })
        .filter(|code| code.start < seen.end && seen.start < code.end)
        .reduce(|first, last| first.start..last.end);
    Mapped {
        module: Module { path: path.to_owned(), build_id: build_id.to_vec() },
        addresses: code.unwrap_or(seen),
        bias: mapping.bias,
        pid: mapping.pid,
    }
}
