//! Sample profiles: text, binary and extensible binary.

use serde::{Deserialize, Serialize};

use super::Action;
use super::ffi::{self, Output, Reader, Tag};
use crate::error::{Error, Result};

/// A sample profile's entries, each before those that it holds. A function's inlined call sites
/// come before its lines, and a line's targets come hottest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SampleProfile {
    pub is_text: bool,
    /// Functions are named by their calling context, as in `main:3 @ leaf`.
    pub has_contexts: bool,
    /// Locations are pseudo-probe IDs, not line offsets.
    pub has_probes: bool,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    Function,
    Inlined,
    Line,
    Target,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    /// How many entries hold this one. A call target is held by its line.
    pub depth: u32,
    pub offset: u32,
    pub discriminator: u32,
    /// The function or the callee; empty for a line.
    pub name: String,
    /// The total, for a function or an inlined call site.
    pub count: u64,
    pub head: u64,
    /// LLVM's `ContextAttributeMask`.
    pub attributes: u32,
}

impl Entry {
    pub const SHOULD_BE_INLINED: u32 = 2;
    pub const DUPLICATED_INTO_BASE: u32 = 4;
}

/// How the names of blank call targets start. No program has such a function.
pub const BALLAST: &str = "__blockmark_ballast";

/// LLVM's `SampleProfileFormat`.
const TEXT: u64 = 1;
const GCC: u64 = 3;

/// Whether `profile` starts as one of the binary formats does: with "SPROF42" and a format byte
/// as one ULEB128 number, or with gcov's magic.
pub fn is_binary(profile: &[u8]) -> bool {
    profile.get(2..9) == Some(b"\xd0\xb1\xf4\xc9\x94\xa8\x53") || profile.starts_with(b"adcg")
}

pub fn read(profile: &[u8]) -> Result<SampleProfile> {
    let (mut read, mut format) = (SampleProfile::default(), 0);
    let entries = ffi::list(Reader::Samples, profile)
        .map_err(|error| error.advise("check it with `llvm-profdata show --sample`"))?;
    for (tag, name, numbers) in entries {
        let number = |position| numbers.get(position).copied().unwrap_or(0);
        let kind = match tag {
            Tag::Function => EntryKind::Function,
            Tag::Inlined => EntryKind::Inlined,
            Tag::Line => EntryKind::Line,
            Tag::Target => EntryKind::Target,
            _ => {
                format = number(0);
                (read.has_contexts, read.has_probes) = (number(1) != 0, number(2) != 0);
                continue;
            }
        };
        read.entries.push(Entry {
            kind,
            depth: number(0) as u32,
            offset: number(1) as u32,
            discriminator: number(2) as u32,
            name,
            count: number(3),
            head: number(4),
            attributes: number(5) as u32,
        });
    }
    if format == GCC {
        return Err(Error::unsupported("LLVM cannot write GCC's sample profile format")
            .advise("convert it with `llvm-profdata merge --sample --extbinary`"));
    }
    read.is_text = format == TEXT;
    Ok(read)
}

/// Writes `profile` again with one action for each entry that `read` gave, in its own format or
/// as extensible binary. A binary result has the whole profile's summary.
pub fn rewrite(profile: &[u8], actions: &[Action], as_binary: bool) -> Result<Vec<u8>> {
    let output = if as_binary { Output::Alternative } else { Output::Native };
    ffi::write(Reader::Samples, profile, output, actions)
}
