//! The text that `perf script` prints.
//!
//! It is in order of time, and is read in rounds. Each round is cut into chunks between samples;
//! all chunks are searched for mappings, those are applied in order, and then all chunks are summed.

mod columns;
mod entries;
mod lines;
mod sideband;
#[cfg(target_arch = "x86_64")]
mod vector;

use memchr::{memchr, memrchr};
use rayon::prelude::*;

use super::Request;
use super::input::Input;
use super::processes::Processes;
use super::reading::Reading;
use super::spots::Spots;
use super::tally::{Context, Tallies};
use crate::error::{Error, Result};
use lines::Line;

/// Also the limit on the text of one sample.
const ROUND_SIZE: usize = if cfg!(test) { 1 << 16 } else { 16 << 20 };
const CHUNK_SIZE: usize = if cfg!(test) { 1 << 9 } else { 256 << 10 };

pub(super) fn read(input: Input, request: Request) -> Result<Vec<Reading>> {
    // From outside the pool, each step of each round would wait for a thread to wake.
    rayon::scope(|_| read_rounds(input, request))
}

fn read_rounds(mut input: Input, request: Request) -> Result<Vec<Reading>> {
    let mut processes = Processes::new(request.subjects, true);
    let (spots, tallies) = (Spots::new(request.subjects)?, Tallies::new());
    let (mut position, mut lines) = (0, 0);
    let (mut first_unreadable, mut is_cut) = (None, false);
    loop {
        let is_last = input.peek(ROUND_SIZE)?.len() < ROUND_SIZE;
        let text = input.peeked(ROUND_SIZE);
        let chunks = cut(text, is_last);
        let size: usize = chunks.iter().map(|(_, chunk)| chunk.len()).sum();
        if size == 0 && !is_last {
            return Err(Error::unsupported(format_args!(
                "the sample after line {lines} is longer than the limit of 16 MiB"
            ))
            .advise("give the output of `perf script`"));
        }

        let events: Vec<_> = chunks.par_iter().map(|(_, chunk)| sideband::find(chunk)).collect();
        for ((start, _), events) in chunks.iter().zip(events) {
            for (offset, event) in events {
                processes.apply((0, position + (start + offset) as u64), event);
            }
        }
        let context = Context { request, processes: &processes, spots: &spots };
        let sum = |&(start, chunk): &(usize, &[u8])| {
            lines::sum(chunk, position + start as u64, &mut tallies.mine(), context)
        };
        let sum_all = || chunks.par_iter().with_max_len(1).map(sum).collect::<Vec<_>>();
        let ((), outcomes) = rayon::join(|| input.release_consumed(), sum_all);
        for outcome in outcomes {
            first_unreadable = first_unreadable.or(outcome.first_unreadable.map(|n| lines + n));
            lines += outcome.lines;
            is_cut = outcome.is_cut;
        }

        input.consume(size);
        position += size as u64;
        if let Some(total) = input.size() {
            request.observer.progress(request.name, position, total);
        }
        if is_last {
            break;
        }
    }
    if is_cut {
        request.warn("the recording is truncated; its last line is left out");
    }
    if let Some(line) = first_unreadable {
        request.warn(format_args!(
            "left out lines that are not `perf script` output, first line {line}"
        ));
    }
    tallies.finish(Context { request, processes: &processes, spots: &spots })
}

/// Chunks of whole samples with their offsets. Unless `is_last`, some text may be left over.
fn cut(text: &[u8], is_last: bool) -> Vec<(usize, &[u8])> {
    let mut chunks = Vec::new();
    let mut start = 0;
    while let Some(end) = boundary(text, start + CHUNK_SIZE) {
        chunks.push((start, &text[start..end]));
        start = end;
    }
    if is_last && start < text.len() {
        chunks.push((start, &text[start..]));
    }
    chunks
}

/// The start of the first line past `from` that surely belongs to no earlier sample.
fn boundary(text: &[u8], from: usize) -> Option<usize> {
    let mut start = memrchr(b'\n', text.get(..from)?).map_or(0, |newline| newline + 1);
    let (mut previous, mut after_blank) = (None::<Line>, false);
    loop {
        let end = start + memchr(b'\n', &text[start..])?;
        let line = Line::classify(&text[start..end]);
        if line != Line::Blank {
            if previous.is_some_and(|previous| !line.may_continue(previous, after_blank)) {
                return Some(start);
            }
            previous = Some(line);
        }
        after_blank = line == Line::Blank;
        start = end + 1;
    }
}
