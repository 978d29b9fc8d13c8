//! The exact recording: how often each taken branch and fall-through range ran.
//!
//! A thread's history is a start, then ranges joined by branches, then a stop. So at any location
//!
//! ```text
//! branches to it   + starts at it = ranges that start at it
//! branches from it + stops at it  = ranges that end at it
//! ```
//!
//! docs/record.md gives the file's layout.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::index::index;

const MAGIC: &[u8; 8] = b"BMEXACT\0";
const VERSION: u32 = 1;

index!(
    /// A position in [`ExactRecording::modules`].
    ModuleId into Module
);

/// A file whose code ran. Code that no file holds is in a module named `//anon`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredModule", into = "StoredModule")]
pub struct Module {
    pub path: PathBuf,
    /// Empty if the file has none.
    pub build_id: Vec<u8>,
}

/// The first byte of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub module: ModuleId,
    /// From the start of the file; not an ELF address.
    pub offset: u64,
}

/// A taken jump, call or return. An unconditional one counts even if it goes to the next
/// instruction; a conditional one that goes there is not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Branch {
    pub from: Location,
    pub to: Location,
    pub count: u64,
}

/// Instructions that ran in a row, each once, with no taken branch before the last.
/// System calls and the repeats of a `rep` prefix do not end a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Range {
    pub start: Location,
    /// Inclusive, and in the same module.
    pub end: Location,
    pub count: u64,
}

/// Where control appeared or vanished without a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Boundary {
    pub at: Location,
    pub count: u64,
}

/// All threads and processes of one command, summed. Every list is sorted and free of repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExactRecording {
    pub modules: Vec<Module>,
    pub branches: Vec<Branch>,
    pub ranges: Vec<Range>,
    /// The first instructions of the program, of threads, of forked children and of signal
    /// handlers.
    pub starts: Vec<Boundary>,
    /// The last instructions of threads and of signal handlers.
    pub stops: Vec<Boundary>,
}

/// Paths need not be UTF-8.
#[derive(Serialize, Deserialize)]
struct StoredModule(Vec<u8>, Vec<u8>);

impl From<Module> for StoredModule {
    fn from(module: Module) -> Self {
        Self(module.path.as_os_str().as_bytes().to_vec(), module.build_id)
    }
}

impl From<StoredModule> for Module {
    fn from(StoredModule(path, build_id): StoredModule) -> Self {
        Self { path: OsString::from_vec(path).into(), build_id }
    }
}

impl ExactRecording {
    /// Whether `bytes` claim to be an exact recording, of any version.
    pub fn is_exact(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    /// Reads a file. Every [`ModuleId`] in the result is valid, and no range runs backwards.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let corrupt = || {
            Error::malformed("truncated or corrupt exact recording")
                .advise("copy it again, or run `blockmark record --exact` again")
        };
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(corrupt)?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(corrupt)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(Error::unsupported(format_args!(
                "this exact recording has version {version}, and only {VERSION} is known"
            ))
            .advise("use a newer blockmark"));
        }
        let (checksum, body) = rest.split_first_chunk().ok_or_else(corrupt)?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(corrupt());
        }
        match postcard::take_from_bytes::<Self>(body) {
            Ok((recording, [])) if recording.is_sound() => Ok(recording),
            _ => Err(corrupt()),
        }
    }

    fn is_sound(&self) -> bool {
        let known = |location: Location| usize::from(location.module) < self.modules.len();
        let forward = |r: &Range| r.start.module == r.end.module && r.start <= r.end;
        self.branches.iter().all(|branch| known(branch.from) && known(branch.to))
            && self.ranges.iter().all(|range| known(range.start) && forward(range))
            && self.starts.iter().chain(&self.stops).all(|boundary| known(boundary.at))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let body = postcard::to_stdvec(self).map_err(io::Error::other)?;
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        out.write_all(&crc32fast::hash(&body).to_le_bytes())?;
        out.write_all(&body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    /// Version 1 as docs/record.md describes it, without the header.
    const BODY: &[u8] = b"\x01\x03/a\xff\x02\xab\xcd\
        \x01\x00\x20\x00\x10\xac\x02\
        \x01\x00\x10\x00\x20\xad\x02\
        \x01\x00\x10\x01\
        \x01\x00\x20\x01";

    fn file(version: u8, body: &[u8]) -> Vec<u8> {
        [b"BMEXACT\0", &[version, 0, 0, 0][..], &crc32fast::hash(body).to_le_bytes(), body].concat()
    }

    #[test]
    fn version_1_stays_readable_and_is_what_we_write() {
        let [head, tail] = [0x10, 0x20].map(|offset| Location { module: ModuleId(0), offset });
        let expected = ExactRecording {
            modules: vec![StoredModule(b"/a\xff".to_vec(), vec![0xab, 0xcd]).into()],
            branches: vec![Branch { from: tail, to: head, count: 300 }],
            ranges: vec![Range { start: head, end: tail, count: 301 }],
            starts: vec![Boundary { at: head, count: 1 }],
            stops: vec![Boundary { at: tail, count: 1 }],
        };
        assert_eq!(ExactRecording::parse(&file(1, BODY)).unwrap(), expected);
        let mut written = Vec::new();
        expected.write(&mut written).unwrap();
        assert_eq!(written, file(1, BODY));
    }

    #[test]
    fn damage_and_later_versions_are_refused() {
        let whole = file(1, BODY);
        for position in 0..whole.len() {
            assert!(ExactRecording::parse(&whole[..position]).is_err());
            let mut flipped = whole.clone();
            flipped[position] ^= 4;
            assert!(ExactRecording::parse(&flipped).is_err());
        }
        let unknown_module = [&BODY[..9], b"\x01", &BODY[10..]].concat();
        assert!(ExactRecording::parse(&file(1, &unknown_module)).is_err());
        let error = ExactRecording::parse(&file(2, BODY)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
