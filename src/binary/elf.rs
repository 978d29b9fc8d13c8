//! An ELF file's sections, symbols and relocations, in one address space.
//!
//! The sections of a relocatable object all start at 0. Here each allocated one is placed at its
//! index times 2^32, so that an address names one place and its low half is the section offset.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    Architecture, CompressedData, CompressionFormat, FileKind, LittleEndian, Object, ObjectKind,
    ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind, RelocationTarget, SectionIndex,
    elf,
};

use crate::error::{Error, Result};
use crate::files::Bytes;
use crate::program::{Address, Name};

/// Compressed sections may expand to this much, plus [`MAX_EXPANSION`] times their file's size.
const FREE_EXPANSION_BYTES: u64 = 64 << 20;
/// Real debug info shrinks by a factor of 3 to 10.
const MAX_EXPANSION: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    AArch64,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub index: SectionIndex,
    pub name: Name,
    pub sh_type: elf::SectionType,
    pub range: Range<Address>,
    pub allocated: bool,
    pub executable: bool,
    pub writable: bool,
    /// As stored: empty for `SHT_NOBITS`, and neither expanded nor relocated.
    pub raw: Bytes,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Name,
    pub st_type: elf::SymbolType,
    pub st_bind: elf::SymbolBind,
    /// `None` if undefined, absolute or common.
    pub section: Option<SectionIndex>,
    pub address: Address,
    pub size: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// The place that it patches.
    pub address: Address,
    pub r_type: elf::RelocationType,
    /// A position in [`Elf::symbols`], or for a dynamic relocation in [`Elf::dynamic_symbols`].
    pub symbol: usize,
    pub addend: i64,
}

/// A little-endian, 64-bit ELF file for x86-64 or AArch64.
#[derive(Clone, Debug)]
pub struct Elf {
    /// What messages call it: its path, with the member in brackets if it is in an archive.
    pub name: String,
    /// The file that it, or its archive, was read from.
    pub path: PathBuf,
    pub data: Bytes,
    pub kind: ObjectKind,
    pub machine: Machine,
    pub build_id: Option<Vec<u8>>,
    /// In header order, without the null section.
    pub sections: Vec<Section>,
    /// Indexed as the file indexes them.
    pub symbols: Vec<Symbol>,
    pub dynamic_symbols: Vec<Symbol>,
}

/// A build ID as tools print it.
pub fn hex(build_id: &[u8]) -> String {
    build_id.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format_args!("truncated or corrupt ELF file ({cause})"))
        .advise("build or copy it again")
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(Bytes::open(path)?, path, path.display().to_string())
    }

    pub fn parse(data: Bytes, path: &Path, name: String) -> Result<Self> {
        Self::read(data, path, &name).map_err(|error| error.in_file(name))
    }

    fn read(data: Bytes, path: &Path, name: &str) -> Result<Self> {
        let machine = identify(&data)?;
        let file = ElfFile64::<LittleEndian>::parse(&*data).map_err(corrupt)?;
        let relocatable = file.kind() == ObjectKind::Relocatable;
        let mut sections = Vec::new();
        for section in file.sections() {
            let header = section.elf_section_header();
            let flags = header.sh_flags(LittleEndian);
            let allocated = flags.contains(elf::SHF_ALLOC);
            let start = match (relocatable, allocated) {
                (true, true) => (section.index().0 as u64) << 32,
                (true, false) => 0,
                (false, _) => section.address(),
            };
            let end = start
                .checked_add(section.size())
                .ok_or_else(|| corrupt("a section's size overflows"))?;
            let (offset, size) = section.file_range().unwrap_or_default();
            sections.push(Section {
                index: section.index(),
                name: String::from_utf8_lossy(section.name_bytes().map_err(corrupt)?).into(),
                sh_type: header.sh_type(LittleEndian),
                range: Address(start)..Address(end),
                allocated,
                executable: allocated && flags.contains(elf::SHF_EXECINSTR),
                writable: flags.contains(elf::SHF_WRITE),
                raw: data
                    .part(offset, size)
                    .ok_or_else(|| corrupt("a section lies past its end"))?,
            });
        }
        let table = |symbols: object::read::elf::ElfSymbolIterator64<'_, '_, LittleEndian>| {
            let null = Symbol {
                name: Name::default(),
                st_type: elf::STT_NOTYPE,
                st_bind: elf::STB_LOCAL,
                section: None,
                address: Address(0),
                size: 0,
            };
            let symbols = symbols.map(|symbol| {
                let section =
                    symbol.section_index().and_then(|index| sections.get(index.0.checked_sub(1)?));
                let base = section.filter(|_| relocatable).map_or(Address(0), |s| s.range.start);
                Ok(Symbol {
                    name: String::from_utf8_lossy(symbol.name_bytes().map_err(corrupt)?).into(),
                    st_type: symbol.elf_symbol().st_type(),
                    st_bind: symbol.elf_symbol().st_bind(),
                    section: section.map(|section| section.index),
                    address: base + symbol.address(),
                    size: symbol.size(),
                })
            });
            std::iter::once(Ok(null)).chain(symbols).collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            name: name.to_owned(),
            path: path.to_owned(),
            kind: file.kind(),
            machine,
            build_id: file.build_id().map_err(corrupt)?.map(<[u8]>::to_vec),
            symbols: table(file.symbols())?,
            dynamic_symbols: table(file.dynamic_symbols())?,
            sections,
            data: data.clone(),
        })
    }

    /// The `object` crate's view, for segments, notes and the like. Its addresses are the file's.
    pub fn object(&self) -> Result<ElfFile64<'_, LittleEndian>> {
        ElfFile64::parse(&*self.data).map_err(|error| self.corrupt(error))
    }

    pub fn corrupt(&self, cause: impl std::fmt::Display) -> Error {
        corrupt(cause).in_file(&self.name)
    }

    pub fn triple(&self) -> &'static str {
        match self.machine {
            Machine::X86_64 => "x86_64-unknown-linux-gnu",
            Machine::AArch64 => "aarch64-unknown-linux-gnu",
        }
    }

    pub fn is_relocatable(&self) -> bool {
        self.kind == ObjectKind::Relocatable
    }

    pub fn has_code(&self) -> bool {
        self.sections.iter().any(|section| section.executable && !section.raw.is_empty())
    }

    pub fn section_named(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| &*section.name == name)
    }

    /// The section of a [`Symbol`] of this file.
    pub fn section(&self, index: SectionIndex) -> &Section {
        &self.sections[index.0 - 1]
    }

    /// The contents of data sections such as DWARF's: expanded, and with absolute and
    /// PC-relative relocations applied.
    pub fn contents<'a>(
        &self,
        sections: impl IntoIterator<Item = &'a Section>,
    ) -> Result<Vec<Bytes>> {
        let file = self.object()?;
        let mut allowance = FREE_EXPANSION_BYTES + MAX_EXPANSION * self.data.len() as u64;
        let admit = |section: &'a Section| {
            let stored = file.section_by_index(section.index).map_err(|e| self.corrupt(e))?;
            let compressed = stored.compressed_data().map_err(|error| self.corrupt(error))?;
            allowance = allowance.checked_sub(compressed.uncompressed_size).ok_or_else(|| {
                Error::unsupported(format_args!(
                    "with {}, its sections expand past the limit of {} MiB plus {MAX_EXPANSION} \
                     times its size",
                    section.name,
                    FREE_EXPANSION_BYTES >> 20
                ))
                .in_file(&self.name)
                .advise("if it is sound, run `objcopy --decompress-debug-sections` on it")
            })?;
            Ok((section, stored, compressed))
        };
        let admitted = sections.into_iter().map(admit).collect::<Result<Vec<_>>>()?;
        admitted
            .into_iter()
            .map(|(section, stored, data)| self.content(section, &stored, data))
            .collect()
    }

    fn content(
        &self,
        section: &Section,
        stored: &ElfSection64<'_, '_, LittleEndian>,
        compressed: CompressedData<'_>,
    ) -> Result<Bytes> {
        let mut relocations = stored.relocations().take_while(|_| self.is_relocatable()).peekable();
        if compressed.format == CompressionFormat::None && relocations.peek().is_none() {
            return Ok(section.raw.clone());
        }
        let mut bytes = compressed.decompress().map_err(|error| self.corrupt(error))?.into_owned();
        for (offset, relocation) in relocations {
            let origin = match relocation.kind() {
                RelocationKind::Absolute => 0,
                RelocationKind::Relative => (section.range.start + offset).0,
                // Such as the offsets of thread-local variables, which say nothing about code.
                _ => continue,
            };
            let symbol = self.symbols.get(symbol_of(&relocation));
            let size = usize::from(relocation.size() / 8);
            let place = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size));
            let (Some(symbol), Some(place)) = (symbol, place) else {
                return Err(
                    self.corrupt(format_args!("a relocation in {} is out of range", section.name))
                );
            };
            let value =
                symbol.address.0.wrapping_add_signed(relocation.addend()).wrapping_sub(origin);
            place.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(Bytes::new(bytes))
    }

    /// What is still to be patched in memory, sorted by address: the relocations of a relocatable
    /// object's allocated sections, or the dynamic relocations of a linked file.
    pub fn relocations(&self) -> Result<Vec<Relocation>> {
        let file = self.object()?;
        let mut all = Vec::new();
        let mut add = |address, relocation: object::Relocation| {
            if let RelocationFlags::Elf { r_type } = relocation.flags() {
                all.push(Relocation {
                    address,
                    r_type,
                    symbol: symbol_of(&relocation),
                    addend: relocation.addend(),
                });
            }
        };
        if self.is_relocatable() {
            for (section, stored) in
                self.sections.iter().zip(file.sections()).filter(|(s, _)| s.allocated)
            {
                stored
                    .relocations()
                    .for_each(|(offset, relocation)| add(section.range.start + offset, relocation));
            }
        } else {
            let relocations = file.dynamic_relocations().into_iter().flatten();
            relocations.for_each(|(address, relocation)| add(Address(address), relocation));
        }
        let symbols = if self.is_relocatable() { &self.symbols } else { &self.dynamic_symbols };
        if all.iter().any(|relocation| relocation.symbol >= symbols.len()) {
            return Err(self.corrupt("a relocation names a symbol that does not exist"));
        }
        all.sort_by_key(|relocation| relocation.address);
        Ok(all)
    }
}

fn symbol_of(relocation: &object::Relocation) -> usize {
    match relocation.target() {
        RelocationTarget::Symbol(index) => index.0,
        _ => 0,
    }
}

/// The machine of an ELF file that we can read, or else what the file is instead.
fn identify(data: &[u8]) -> Result<Machine> {
    if data.is_empty() {
        return Err(Error::malformed("the file is empty").advise("check the step that wrote it"));
    }
    if !data.starts_with(&elf::ELFMAG) {
        let cause = match foreign_format(data) {
            Some(format) => {
                format!("this is a {format} file, and only ELF machine code is supported")
            }
            None => "this is not an ELF file".to_owned(),
        };
        return Err(Error::unsupported(cause).advise("give a Linux object, library or executable"));
    }
    let file = object::File::parse(data).map_err(corrupt)?;
    match file.architecture() {
        Architecture::X86_64 if file.is_little_endian() => Ok(Machine::X86_64),
        Architecture::Aarch64 if file.is_little_endian() => Ok(Machine::AArch64),
        other => Err(Error::unsupported(format_args!(
            "its machine code is for {other:?}, and only x86-64 and little-endian AArch64 are decoded"
        ))
        .advise("give its LLVM IR instead, which works for any target")),
    }
}

/// The name of an object format other than ELF.
pub fn foreign_format(data: &[u8]) -> Option<&'static str> {
    match FileKind::parse(data).ok()? {
        FileKind::MachO32 | FileKind::MachO64 | FileKind::MachOFat32 | FileKind::MachOFat64 => {
            Some("Mach-O")
        }
        FileKind::Pe32 | FileKind::Pe64 => Some("PE"),
        FileKind::Coff | FileKind::CoffBig | FileKind::CoffImport => Some("COFF"),
        _ => None,
    }
}
