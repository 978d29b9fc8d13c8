//! The profile file, which docs/profile-format.md specifies.
//!
//! An index at the front points at parts that are checked and decoded one by one, so a reader
//! pays only for those that it wants.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Build, Confidence, Counts, Description, Origins, Profile, Record};
use crate::error::{Error, Result};
use crate::files::{Bytes, write_whole};
use crate::program::{Function, FunctionKey, Name};

const MAGIC: &[u8; 16] = b"\x89blockmark prof\n";
const VERSION: u32 = 1;
/// The magic, the version, and the index's checksum and size.
const PREAMBLE: usize = 32;

/// Whether these bytes start a profile, of any version.
pub fn is_profile(data: &[u8]) -> bool {
    data.starts_with(MAGIC)
}

/// Where a part lies after the index.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Part {
    offset: u64,
    size: u64,
    crc32: u32,
}

impl Part {
    /// Equal for parts with the same content, in any file.
    pub fn digest(self) -> (u64, u32) {
        (self.size, self.crc32)
    }
}

/// What a file says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub build: Build,
    pub origins: Origins,
    pub samples: u64,
    pub roster: Part,
    stray: Part,
    /// In order of ordinal.
    pub functions: Vec<Entry>,
}

/// One function in the index.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub ordinal: u32,
    pub confidence: Confidence,
    /// How many blocks it has, so that its counts can be checked without its description.
    pub blocks: u32,
    counts: Part,
    pub description: Part,
}

/// An open file, of which only the index has been decoded.
#[derive(Debug)]
pub struct ProfileFile {
    /// What messages call it.
    pub name: String,
    pub index: Index,
    parts: Bytes,
}

fn corrupt(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::malformed(format_args!("truncated or corrupt profile ({cause})"))
        .in_file(name)
        .advise("copy it again, or make it again with `blockmark attribute`")
}

fn decode<T: DeserializeOwned>(name: &str, data: &Bytes, part: Part) -> Result<T> {
    let bytes = data.part(part.offset, part.size).ok_or_else(|| corrupt(name, "it ends early"))?;
    // A fuzzer cannot guess checksums.
    if crc32fast::hash(&bytes) != part.crc32 && !cfg!(fuzzing) {
        return Err(corrupt(name, "a checksum is wrong"));
    }
    postcard::from_bytes(&bytes).map_err(|error| corrupt(name, error))
}

impl ProfileFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(Bytes::open(path)?, path.display().to_string())
    }

    pub fn parse(data: Bytes, name: String) -> Result<Self> {
        if !is_profile(&data) {
            let cause = if data.is_empty() {
                "the file is empty"
            } else {
                "this is not a blockmark profile"
            };
            return Err(Error::unsupported(cause)
                .in_file(name)
                .advise("make one with `blockmark attribute BINARY SAMPLES -o PROFILE`"));
        }
        let field = |at: usize, size: usize| {
            let bytes = data.get(at..at + size).ok_or_else(|| corrupt(&name, "it ends early"))?;
            Ok(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
        };
        let version = field(16, 4)?;
        if version != u64::from(VERSION) {
            let cause =
                format!("the profile has version {version}, and {VERSION} is the newest known");
            return Err(Error::unsupported(cause).in_file(name).advise("use a newer blockmark"));
        }
        let part =
            Part { offset: PREAMBLE as u64, crc32: field(20, 4)? as u32, size: field(24, 8)? };
        let index: Index = decode(&name, &data, part)?;
        let start = part.offset + part.size;
        let parts = data.part(start, data.len() as u64 - start).expect("the index was in range");
        // Parts follow each other, so no file can ask for more decoding than its size.
        let counts = index.functions.iter().map(|entry| entry.counts);
        let descriptions = index.functions.iter().map(|entry| entry.description);
        let end = (counts.chain([index.stray, index.roster]).chain(descriptions))
            .try_fold(0, |end, part| {
                part.offset.checked_add(part.size).filter(|_| part.offset == end)
            });
        if end != Some(parts.len() as u64) {
            return Err(corrupt(&name, "its size is not what its index says"));
        }
        if !index.functions.is_sorted_by(|a, b| a.ordinal < b.ordinal) {
            return Err(corrupt(&name, "its functions are out of order"));
        }
        Ok(Self { name, index, parts })
    }

    pub fn roster(&self) -> Result<Vec<FunctionKey>> {
        let keys: Vec<(Name, Option<Name>, u32)> =
            decode(&self.name, &self.parts, self.index.roster)?;
        if self.index.functions.last().is_some_and(|last| last.ordinal as usize >= keys.len()) {
            return Err(corrupt(&self.name, "a function is not in its roster"));
        }
        Ok(keys
            .into_iter()
            .map(|(name, unit, repeat)| FunctionKey { name, unit, repeat })
            .collect())
    }

    pub fn description(&self, entry: &Entry) -> Result<Description> {
        let description: Description = decode(&self.name, &self.parts, entry.description)?;
        description.function.validate().map_err(|error| corrupt(&self.name, error))?;
        if description.function.blocks.len() != entry.blocks as usize {
            return Err(corrupt(&self.name, "a function's size is not what its index says"));
        }
        Ok(description)
    }

    pub fn record(&self, entry: &Entry) -> Result<Record> {
        let counts = self.counts(entry.counts, entry.blocks)?;
        Ok(Record { ordinal: entry.ordinal, confidence: entry.confidence, counts })
    }

    pub fn stray(&self) -> Result<Counts> {
        self.counts(self.index.stray, 0)
    }

    fn counts(&self, part: Part, blocks: u32) -> Result<Counts> {
        let counts: Counts = decode(&self.name, &self.parts, part)?;
        counts.validate(blocks as usize).map_err(|error| corrupt(&self.name, error))?;
        Ok(counts)
    }

    /// Decodes all of it.
    pub fn load(&self) -> Result<Profile> {
        let Index { build, origins, samples, functions, .. } = &self.index;
        let load = |entry| Ok((self.description(entry)?, self.record(entry)?));
        let functions: Vec<Result<_>> = functions.par_iter().map(load).collect();
        let functions = functions.into_iter().collect::<Result<Vec<_>>>()?;
        let profile = Profile::new(build.clone(), self.roster()?, *origins, functions);
        Ok(Profile { samples: *samples, stray: self.stray()?, ..profile })
    }
}

impl Profile {
    /// Reads a profile file of this version or an earlier one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ProfileFile::open(path.as_ref())?.load()
    }

    /// Writes a profile file. If that fails, an earlier file at `path` stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_whole(path.as_ref(), |out| self.write(out))
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
            postcard::to_stdvec(value).map_err(io::Error::other)
        }
        let counts = self.records.par_iter().map(|record| encode(&record.counts));
        let keys: Vec<_> =
            self.roster.iter().map(|key| (&key.name, &key.unit, key.repeat)).collect();
        // A pair is encoded as a `Description` is.
        let descriptions =
            self.program.functions.par_iter().zip(&self.shapes).map(|pair| encode(&pair));
        let encoded = counts.chain([encode(&self.stray), encode(&keys)]).chain(descriptions);
        let encoded = encoded.collect::<io::Result<Vec<_>>>()?;

        let mut end = 0;
        let place = |bytes: &Vec<u8>| {
            let part =
                Part { offset: end, size: bytes.len() as u64, crc32: crc32fast::hash(bytes) };
            end += part.size;
            part
        };
        let parts: Vec<_> = encoded.iter().map(place).collect();
        let (counts, rest) = parts.split_at(self.records.len());
        let (stray, roster, descriptions) = (rest[0], rest[1], &rest[2..]);
        let entry = |(at, (function, record)): (usize, (&Function, &Record))| Entry {
            ordinal: record.ordinal,
            confidence: record.confidence,
            blocks: function.blocks.len() as u32,
            counts: counts[at],
            description: descriptions[at],
        };
        let functions = self.functions().enumerate().map(entry).collect();
        let (build, origins, samples) = (self.build.clone(), self.origins, self.samples);
        let index = encode(&Index { build, origins, samples, roster, stray, functions })?;
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        out.write_all(&crc32fast::hash(&index).to_le_bytes())?;
        out.write_all(&(index.len() as u64).to_le_bytes())?;
        out.write_all(&index)?;
        encoded.iter().try_for_each(|bytes| out.write_all(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Counter;
    use crate::program::{Block, BlockIndex, Function, Program, Scheme};

    fn example() -> Profile {
        let function = |name: &str| Function {
            name: name.into(),
            blocks: vec![Block { successors: vec![BlockIndex(1)], ..Block::default() }; 2],
            ..Function::default()
        };
        let program = Program {
            scheme: Scheme::Portable,
            triple: "x86_64".into(),
            llvm_version: None,
            build_id: None,
            functions: vec![function("cold"), function("hot")],
        };
        let counts = [
            (Counter::entry(), 3),
            (Counter::edge(BlockIndex(0), BlockIndex(1)), u64::MAX),
            (Counter::call(BlockIndex(1), 4, Some("puts".into())), 2),
        ];
        let counts = counts.into_iter().collect();
        let record = Record { ordinal: 1, confidence: Confidence::new(0.5), counts };
        Profile::estimated(&program, [record])
    }

    fn encoded() -> Vec<u8> {
        let mut bytes = Vec::new();
        example().write(&mut bytes).unwrap();
        bytes
    }

    fn load(bytes: Vec<u8>) -> Result<Profile> {
        ProfileFile::parse(Bytes::new(bytes), "p".into())?.load()
    }

    #[test]
    fn a_profile_survives_its_file() {
        let profile = load(encoded()).unwrap();
        assert_eq!(profile, example());
        assert_eq!(profile.cold().map(|key| &*key.name).collect::<Vec<_>>(), ["cold"]);
    }

    #[test]
    fn every_truncation_and_changed_byte_is_refused() {
        let bytes = encoded();
        for at in 0..bytes.len() {
            assert!(load(bytes[..at].to_vec()).is_err(), "cut at {at}");
            let mut changed = bytes.clone();
            changed[at] ^= 0x41;
            assert!(load(changed).is_err(), "changed at {at}");
        }
    }

    #[test]
    fn a_newer_version_is_named() {
        let mut bytes = encoded();
        bytes[16] = 2;
        let message = load(bytes).unwrap_err().to_string();
        assert!(message.contains("version 2") && message.contains("newer blockmark"), "{message}");
    }
}
