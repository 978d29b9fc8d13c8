//! Tells the kinds of CODE apart, by content alone.

use std::path::Path;

use object::read::archive::ArchiveFile;

use super::table;
use crate::binary::{Elf, foreign_format};
use crate::error::{Error, Result};
use crate::files::{Bytes, without_bom};
use crate::observer::Observer;
use crate::program::Program;

const BITCODE_MAGIC: [u8; 4] = *b"BC\xc0\xde";
const BITCODE_WRAPPER_MAGIC: [u8; 4] = 0x0b17_c0de_u32.to_le_bytes();
/// A module is copied to LLVM's process, and takes many times its size there.
const MAX_MODULE_BYTES: usize = 2 << 30;
const KINDS: &str = "give LLVM IR or bitcode, an ELF object, archive, library or executable, or a table from `hash --format json`";

/// A file, or a member of an archive.
pub enum Input {
    Ir(Ir),
    Elf(Elf),
    Table { name: String, program: Program },
}

/// One module, as text or bitcode.
#[derive(Clone)]
pub struct Ir {
    pub name: String,
    pub bytes: Bytes,
}

impl Input {
    /// Whether it may hold functions. An archive's members often hold only data.
    pub fn may_hold_code(&self) -> bool {
        !matches!(self, Self::Elf(elf) if !elf.has_code())
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        match self {
            Self::Ir(Ir { name, .. }) | Self::Table { name, .. } => name,
            Self::Elf(elf) => &elf.name,
        }
    }
}

/// The file, or each member if it is an archive.
pub fn parse(bytes: Bytes, path: &Path, observer: &dyn Observer) -> Result<Vec<Input>> {
    let name = path.display().to_string();
    let is_archive = bytes.starts_with(&object::archive::MAGIC)
        || bytes.starts_with(&object::archive::THIN_MAGIC);
    let inputs = if is_archive {
        members(&bytes, path, observer)
    } else {
        identify(bytes, path, name).map(|input| vec![input])
    };
    inputs.map_err(|error| error.in_file(path.display()))
}

fn identify(bytes: Bytes, path: &Path, name: String) -> Result<Input> {
    if is_bitcode(&bytes) {
        return Ir::new(name, bytes).map(Input::Ir);
    }
    if bytes.is_empty()
        || bytes.starts_with(&object::elf::ELFMAG)
        || foreign_format(&bytes).is_some()
    {
        return Elf::parse(bytes, path, name).map(Input::Elf);
    }
    let text = without_bom(&bytes);
    let start = text.trim_ascii_start();
    if start.starts_with(b"{") {
        return Ok(Input::Table { name, program: table::read(text)? });
    }
    if table::is_other_format(start) {
        return Err(Error::unsupported("only a table in JSON can be read back")
            .advise("write it with `hash --format json`"));
    }
    if text.contains(&0) {
        return Err(
            Error::unsupported("this is not a kind of code that blockmark reads").advise(KINDS)
        );
    }
    let text = bytes.part((bytes.len() - text.len()) as u64, text.len() as u64);
    Ir::new(name, text.expect("the text ends the file")).map(Input::Ir)
}

fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(&BITCODE_MAGIC) || bytes.starts_with(&BITCODE_WRAPPER_MAGIC)
}

fn members(bytes: &Bytes, path: &Path, observer: &dyn Observer) -> Result<Vec<Input>> {
    let corrupt = |cause: &dyn std::fmt::Display| {
        Error::malformed(format_args!("truncated or corrupt archive ({cause})"))
            .advise("build or copy it again")
    };
    let mut inputs = Vec::new();
    for member in ArchiveFile::parse(&**bytes).map_err(|error| corrupt(&error))?.members() {
        let member = member.map_err(|error| corrupt(&error))?;
        let file = String::from_utf8_lossy(member.name());
        let name = format!("{}({file})", path.display());
        let (offset, size) = member.file_range();
        let content = match member.is_thin() {
            true => Bytes::open(&path.with_file_name(&*file))?,
            false => bytes
                .part(offset, size)
                .ok_or_else(|| corrupt(&format_args!("{file} lies past its end")))?,
        };
        if is_bitcode(&content)
            || content.starts_with(&object::elf::ELFMAG)
            || foreign_format(&content).is_some()
        {
            inputs.push(identify(content, path, name)?);
        } else {
            observer.warn(&format!("{name}: left out, since it is neither an object nor bitcode"));
        }
    }
    if inputs.is_empty() {
        return Err(
            Error::mismatch("the archive holds no objects").advise("check the step that wrote it")
        );
    }
    Ok(inputs)
}

impl Ir {
    fn new(name: String, bytes: Bytes) -> Result<Self> {
        if bytes.len() > MAX_MODULE_BYTES {
            return Err(Error::unsupported("it is larger than the limit of 2 GiB for one module")
                .in_file(name)
                .advise("divide it with llvm-split, or give its machine code"));
        }
        Ok(Self { name, bytes })
    }

    /// The modules that `-fembed-bitcode`, `-ffat-lto-objects` or rustc left in an ELF file.
    pub fn embedded_in(elf: &Elf) -> Result<Vec<Self>> {
        let sections =
            elf.sections.iter().filter(|section| matches!(&*section.name, ".llvmbc" | ".llvm.lto"));
        let modules = sections.flat_map(|section| concatenated_modules(&section.raw));
        modules.map(|bytes| Self::new(elf.name.clone(), bytes)).collect()
    }
}

/// A linker joins its inputs' bitcode end to end, with padding. Each module is the magic number,
/// then blocks that start with a word of header and their length in words.
fn concatenated_modules(section: &Bytes) -> Vec<Bytes> {
    const ENTER_SUBBLOCK: u32 = 1;
    let word = |at: usize| Some(u32::from_le_bytes(*section.get(at..)?.first_chunk()?));
    let mut modules = Vec::new();
    let mut end = 0;
    while let Some(gap) = memchr::memmem::find(&section[end..], &BITCODE_MAGIC) {
        let start = end + gap;
        end = start + 4;
        while let Some((_, words)) =
            word(end).zip(word(end + 4)).filter(|(header, _)| header & 3 == ENTER_SUBBLOCK)
        {
            end = section.len().min(end + 8 + 4 * words as usize);
        }
        modules.extend(section.part(start as u64, (end - start) as u64));
    }
    modules
}
