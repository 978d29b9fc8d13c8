//! BOLT's pre-aggregated text.
//!
//! ```text
//! B from to count mispredicts    a branch
//! F start end count              a range; also f and r, which say how it was entered
//! T from to end count            a branch and the range after it; R if it is a return
//! E event                        names the event of the records after it
//! S address count                samples without a branch stack
//! ```
//!
//! An address is hex, optionally after `buildid:`. `X:0` is outside the binary.

use super::reading::{Fate, Method, Reading, Taken, add};
use super::subject::Subject;
use super::{Request, hex, hex_bytes, number, words};
use crate::error::{Error, Result};
use crate::program::Address;

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    build_id: Option<&'a [u8]>,
    address: u64,
}

enum Record<'a> {
    Branch(Place<'a>, Place<'a>, Taken),
    Range { start: Place<'a>, end: Place<'a>, count: u64 },
    Trace([Place<'a>; 3], u64),
    Sample(Place<'a>, u64),
    Event,
}

/// The lines that hold records, with their numbers.
fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
}

pub(super) fn is_preaggregated(head: &[u8]) -> bool {
    lines(head).next().is_some_and(|(_, line)| parse(line).is_some())
}

fn parse(line: &[u8]) -> Option<Record<'_>> {
    fn place(word: &[u8]) -> Option<Place<'_>> {
        let colon = word.iter().position(|&byte| byte == b':');
        let address = &word[colon.map_or(0, |at| at + 1)..];
        // BOLT marks a missing end with a small negative number.
        let address =
            hex(address).or_else(|| hex(address.strip_prefix(b"-")?).map(|_| u64::MAX))?;
        Some(Place { build_id: colon.map(|at| &word[..at]), address })
    }
    let decimal = |word| number(word, 10);
    Some(match *words(line).take(6).collect::<Vec<_>>() {
        [b"B", from, to, count, mispredicted] => {
            let count = decimal(count)?;
            let taken = Taken { count, mispredicted: decimal(mispredicted)?.min(count) };
            Record::Branch(place(from)?, place(to)?, taken)
        }
        [b"F" | b"f" | b"r", start, end, count] => {
            Record::Range { start: place(start)?, end: place(end)?, count: decimal(count)? }
        }
        [b"T" | b"R", from, to, end, count] => {
            Record::Trace([place(from)?, place(to)?, place(end)?], decimal(count)?)
        }
        [b"S", at, count] => Record::Sample(place(at)?, decimal(count)?),
        [b"E", _] => Record::Event,
        _ => return None,
    })
}

pub(super) fn read(text: &[u8], request: Request) -> Result<Vec<Reading>> {
    request.without_filter()?;
    let mut readers: Vec<_> = request.subjects.iter().map(|s| Reader::new(s, request)).collect();
    let mut lines = lines(text).peekable();
    while let Some((number, line)) = lines.next() {
        match parse(line) {
            Some(record) => readers.iter_mut().for_each(|reader| reader.add(&record)),
            None if lines.peek().is_none() && !text.ends_with(b"\n") => {
                request.warn("the recording is truncated; its last line is left out");
            }
            None => {
                return Err(Error::malformed(format_args!(
                    "line {number} is not a record of BOLT's pre-aggregated text"
                ))
                .advise("write it as `B FROM TO COUNT MISPREDICTS`, `F START END COUNT` or `T FROM TO END COUNT`"));
            }
        }
    }
    Ok(readers.into_iter().map(Reader::finish).collect())
}

struct Reader<'a> {
    subject: &'a Subject,
    /// Whether addresses without a build ID are the subject's.
    is_default: bool,
    branches: Reading,
    plain: Reading,
}

impl<'a> Reader<'a> {
    fn new(subject: &'a Subject, request: Request) -> Self {
        let reading = |method| Reading { method, has_mappings: true, ..Reading::default() };
        Self {
            subject,
            is_default: std::ptr::eq(subject, &request.subjects[0]),
            branches: reading(Method::Preaggregated),
            plain: reading(Method::Plain),
        }
    }

    fn address(&self, place: Place) -> Option<Address> {
        let is_ours = place.build_id.map_or(self.is_default, |id| {
            hex_bytes(id).is_some_and(|id| self.subject.has_build_id(&id))
        });
        self.subject.holding(place.address).filter(|_| is_ours)
    }

    fn fate(&self, places: &[Place]) -> Fate {
        if places.iter().any(|&place| self.address(place).is_some()) {
            return Fate::Used;
        }
        match places.iter().find_map(|place| place.build_id.filter(|id| hex_bytes(id).is_some())) {
            Some(id) => {
                Fate::Elsewhere(format!("build ID {}", id.to_ascii_lowercase().escape_ascii()))
            }
            None => Fate::Unmapped,
        }
    }

    fn add(&mut self, record: &Record) {
        match *record {
            Record::Branch(from, to, taken) => self.branch(from, to, taken),
            Record::Range { start, end, count } => self.range(start, end, count),
            Record::Trace([from, to, end], count) => {
                self.branch(from, to, Taken { count, mispredicted: 0 });
                self.range(to, end, count);
            }
            Record::Sample(at, count) => {
                self.plain.account.add(self.fate(&[at]), count);
                if let Some(at) = self.address(at) {
                    add(&mut self.plain.traces.hits, at, count);
                }
            }
            Record::Event => {}
        }
    }

    fn branch(&mut self, from: Place, to: Place, taken: Taken) {
        self.branches.account.add(self.fate(&[from, to]), taken.count);
        self.branches.traces.branch(self.address(from), self.address(to), taken);
    }

    fn range(&mut self, start: Place, end: Place, count: u64) {
        self.branches.traces.range(self.address(start), self.address(end), count);
    }

    fn finish(mut self) -> Reading {
        if self.branches.account.total() == 0 && self.branches.traces.is_empty() {
            return self.plain;
        }
        self.branches.account.add(Fate::NoBranchStack, self.plain.account.total());
        self.branches
    }
}
