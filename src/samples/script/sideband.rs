//! The lines of `--show-mmap-events` and `--show-task-events`.
//!
//! ```text
//! PERF_RECORD_MMAP 7/7: [0x3000(0x1000) @ 0]: x /x/app
//! PERF_RECORD_MMAP2 7/7: [0x4000(0x1000) @ 0x1000 08:01 99 3]: r-xp /x/app
//! PERF_RECORD_MMAP2 7/7: [0x4000(0x1000) @ 0 <hexbuildid>]: r-xp /x/app
//! PERF_RECORD_COMM exec: app:7/7
//! PERF_RECORD_FORK(8:8):(7:7)
//! ```

use memchr::{memchr, memmem, memrchr};

use super::columns::ids;
use crate::samples::processes::Event;
use crate::samples::subject::Module;
use crate::samples::{hex, hex_bytes, number, words};

const MARK: &[u8] = b"PERF_RECORD_";

/// The events of a chunk, with the offsets of their lines.
pub fn find(chunk: &[u8]) -> Vec<(usize, Event)> {
    let mut events = Vec::new();
    let mut end = 0;
    for at in memmem::find_iter(chunk, MARK) {
        if at < end {
            continue;
        }
        let start = memrchr(b'\n', &chunk[..at]).map_or(0, |newline| newline + 1);
        end = memchr(b'\n', &chunk[at..]).map_or(chunk.len(), |size| at + size);
        if !chunk[start..at].trim_ascii_start().starts_with(b"#") {
            events
                .extend(parse(&chunk[at + MARK.len()..end]).flatten().map(|event| (start, event)));
        }
    }
    events
}

/// What follows `PERF_RECORD_` in a line.
pub fn record_in(line: &[u8]) -> Option<&[u8]> {
    memmem::find(line, MARK).map(|at| &line[at + MARK.len()..])
}

fn split<'a>(text: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = memmem::find(text, separator.as_bytes())?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// `None` if the record is malformed, and `Some(None)` if it is of no use.
pub fn parse(record: &[u8]) -> Option<Option<Event>> {
    let record = record.trim_ascii_end();
    if let Some(rest) = record.strip_prefix(b"MMAP") {
        return mapping(rest.strip_prefix(b"2").unwrap_or(rest));
    }
    Some(if let Some(rest) = record.strip_prefix(b"COMM") {
        let (kind, rest) = split(rest, ": ")?;
        let colon = memrchr(b':', rest)?;
        let (pid, tid) = ids(&rest[colon + 1..], b'/')?;
        Some(Event::Comm { pid, tid, name: rest[..colon].to_vec(), exec: kind == b" exec" })
    } else if let Some(rest) = record.strip_prefix(b"FORK") {
        let (child, parent) = split(rest.strip_prefix(b"(")?.strip_suffix(b")")?, "):(")?;
        let ((pid, tid), (parent_pid, parent_tid)) = (ids(child, b':')?, ids(parent, b':')?);
        Some(Event::Fork { pid, tid, parent_pid, parent_tid })
    } else {
        None
    })
}

fn mapping(text: &[u8]) -> Option<Option<Event>> {
    let (process, rest) = split(text, ": [")?;
    let (start, rest) = split(rest, "(")?;
    let (size, rest) = split(rest, ") @ ")?;
    let (details, rest) = split(rest, "]: ")?;
    let (protection, path) = split(rest, " ")?;
    let mut module = Module { path: path.trim_ascii_start().to_vec(), ..Module::default() };
    let mut details = words(details);
    let offset = hex(details.next()?)?;
    match details.next() {
        Some([b'<', id @ .., b'>']) => module.build_id = hex_bytes(id)?,
        Some(device) => {
            let (major, minor) = split(device, ":")?;
            let device = libc::makedev(hex(major)? as u32, hex(minor)? as u32);
            module.inode = Some((device, number(details.next()?, 10)?));
        }
        None => {}
    }
    let ((pid, _), start) = (ids(process.trim_ascii(), b'/')?, hex(start)?);
    let addresses = start..start.saturating_add(hex(size)?);
    let is_code = protection.contains(&b'x');
    Some(is_code.then_some(Event::Map { pid, addresses, offset, module }))
}
