//! Instrumented profiles: indexed (`.profdata`), raw (`.profraw`) and text.

use serde::{Deserialize, Serialize};

use super::ffi::{self, Output, Reader, Tag};
use super::{Action, tidy};
use crate::error::Result;
use crate::files::require_line_feeds;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InstrumentedProfile {
    /// The indexed format's version, which also decides the front end's hash version. The raw
    /// and text formats have none.
    pub indexed_version: Option<u32>,
    /// From `-fprofile-generate`, as opposed to the front end's `-fprofile-instr-generate`.
    pub is_ir_level: bool,
    pub has_heap_profile: bool,
    /// Sorted by name, then hash. One name can come with several hashes.
    pub functions: Vec<Function>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// A local function's name starts with its file and `;` or `:`.
    pub name: String,
    pub hash: u64,
    pub counters: Vec<u64>,
    /// Only those at which a value was seen.
    pub sites: Vec<ValueSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueKind {
    CallTarget,
    MemorySize,
    VTable,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ValueSite {
    pub kind: ValueKind,
    /// The site's place among the function's sites of this kind, from 0.
    pub index: u32,
    /// Each value with its count, hottest first: a symbol, a size, or an unknown symbol's MD5.
    pub values: Vec<(String, u64)>,
}

const INDEXED_MAGIC: &[u8] = b"\xfflprofi\x81";
/// Where the indexed header has its version, whose high half holds flags.
const VERSION_AT: usize = 8;
/// The oldest indexed version that LLVM 22 writes.
pub const OLDEST_WRITTEN_VERSION: u32 = 11;

/// Whether `profile` starts as an instrumented profile does.
pub fn is_instrumented(profile: &[u8]) -> bool {
    if let Some(magic) = profile.get(..8) {
        // Indexed, or raw from a machine of either byte order.
        if magic.starts_with(b"\xfflprof") || magic.ends_with(b"forpl\xff") {
            return true;
        }
    }
    // Text opens with a flag such as `:ir`, or with a name, a hash and a number of counters.
    let start = String::from_utf8_lossy(&profile[..profile.len().min(1 << 16)]);
    let start = tidy(start.as_bytes());
    // CR counts too, so that `read` gets such a file and names the fault.
    let lines = start.split(|byte| b"\r\n".contains(byte));
    let mut lines = lines.filter(|line| !matches!(line, [] | [b'#', ..]));
    let is_number = |line: Option<&[u8]>| match line {
        Some([b'0', b'x' | b'X', digits @ ..]) => digits.iter().all(u8::is_ascii_hexdigit),
        _ => line.is_some_and(|digits| digits.iter().all(u8::is_ascii_digit)),
    };
    matches!(lines.next(), Some([b':', b'a'..=b'z' | b'A'..=b'Z', ..]))
        || is_number(lines.next()) && is_number(lines.next())
}

pub fn read(profile: &[u8]) -> Result<InstrumentedProfile> {
    require_line_feeds(profile)?;
    let mut read = InstrumentedProfile::default();
    let entries = ffi::list(Reader::Instrumented, profile)
        .map_err(|error| error.advise("check it with `llvm-profdata show`"))?;
    for (tag, name, numbers) in entries {
        let sites = read.functions.last_mut().map(|function| &mut function.sites);
        match (tag, &numbers[..], sites) {
            (Tag::Header, &[version, is_ir_level, has_heap_profile], _) => {
                read.indexed_version = profile.starts_with(INDEXED_MAGIC).then_some(version as u32);
                read.is_ir_level = is_ir_level != 0;
                read.has_heap_profile = has_heap_profile != 0;
            }
            (Tag::Function, &[hash, ref counters @ ..], _) => read.functions.push(Function {
                name,
                hash,
                counters: counters.to_vec(),
                sites: Vec::new(),
            }),
            (Tag::Site, &[kind, index], Some(sites)) => {
                let kind = match kind {
                    0 => ValueKind::CallTarget,
                    1 => ValueKind::MemorySize,
                    _ => ValueKind::VTable,
                };
                sites.push(ValueSite { kind, index: index as u32, values: Vec::new() });
            }
            (Tag::Value, &[value, count], Some(sites)) => {
                let site = sites.last_mut().expect("a site comes before its values");
                let value = match site.kind {
                    ValueKind::MemorySize => value.to_string(),
                    _ if name.is_empty() => format!("{value:#018x}"),
                    _ => name,
                };
                let at = site.values.partition_point(|(_, earlier)| *earlier >= count);
                site.values.insert(at, (value, count));
            }
            _ => unreachable!("the shim shows nothing else"),
        }
    }
    Ok(read)
}

/// Writes `profile` in the indexed format, with one action for each function that `read` gave,
/// followed by one for each of its sites. The result has the whole profile's summary, and its
/// version too unless that is older than LLVM can write.
pub fn rewrite(profile: &[u8], actions: &[Action]) -> Result<Vec<u8>> {
    let version = profile.starts_with(INDEXED_MAGIC).then(|| word(profile, VERSION_AT) as u32);
    let is_old = version.is_some_and(|version| version <= OLDEST_WRITTEN_VERSION);
    let output = if is_old { Output::Alternative } else { Output::Native };
    let write = |actions| ffi::write(Reader::Instrumented, profile, output, actions);
    // The writer always computes the summary, so the whole profile's is copied over it.
    let (whole, mut part) = (write(&[])?, write(actions)?);
    let summaries = summaries(&whole);
    part[summaries.clone()].copy_from_slice(&whole[summaries]);
    // Version 13 has the layout of 12, and only tells the front end to hash differently.
    if version == Some(12) {
        part[VERSION_AT] = 12;
    }
    Ok(part)
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

/// Where a profile that LLVM 22 wrote has its summary, and the context-sensitive one after it.
fn summaries(indexed: &[u8]) -> std::ops::Range<usize> {
    const CONTEXT_SENSITIVE: u64 = 1 << 57;
    let version = word(indexed, VERSION_AT);
    let start = 8 * if version as u32 == OLDEST_WRITTEN_VERSION { 8 } else { 9 };
    let (fields, cutoffs) = (word(indexed, start), word(indexed, start + 8));
    let size = 8 * (2 + fields + 3 * cutoffs) as usize;
    start..start + if version & CONTEXT_SENSITIVE == 0 { size } else { 2 * size }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# IR level Instrumentation Flag\n:ir\nmain\n# Func Hash:\n7\n2\n100\n3\n\
        # Num Value Kinds:\n1\n0\n2\n0\n1\nleaf:90\n\nleaf\n0x10\n1\n90\n";

    #[test]
    fn text_and_indexed_forms_read_alike() {
        let indexed = rewrite(TEXT.as_bytes(), &[]).unwrap();
        let windows = format!("\u{feff}{}", TEXT.replace('\n', " \r\n"));
        for (profile, version) in
            [(TEXT.as_bytes(), None), (windows.as_bytes(), None), (&indexed, Some(13))]
        {
            assert!(is_instrumented(profile));
            let read = read(profile).unwrap();
            assert_eq!((read.indexed_version, read.is_ir_level), (version, true));
            let [leaf, main] = &read.functions[..] else { panic!("{read:?}") };
            assert_eq!((&*leaf.name, leaf.hash, &*leaf.counters), ("leaf", 16, &[90][..]));
            assert_eq!((&*main.name, main.hash, &*main.counters), ("main", 7, &[100, 3][..]));
            let [site] = &main.sites[..] else { panic!("{read:?}") };
            assert_eq!((site.index, &*site.values), (1, &[("leaf".to_owned(), 90)][..]));
        }
    }

    #[test]
    fn other_text_is_not_taken_for_a_profile() {
        assert!(is_instrumented(b"main\n7\n1\n100\n"));
        for text in ["", "main:10:1\n 1: 10\n", "v1\nf main\nc 0\n", "define void @f() {\n"] {
            assert!(!is_instrumented(text.as_bytes()), "{text}");
        }
    }
}
