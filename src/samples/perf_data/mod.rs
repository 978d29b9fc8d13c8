//! perf.data, as a file or as a pipe.
//!
//! perf writes each CPU's records in turn, so a sample can come before the mapping that explains
//! it. A first pass therefore collects the mappings with their times, and a second reads samples.

mod attributes;
mod batches;
mod fields;
mod header;
mod sideband;

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::Request;
use super::input::Whole;
use super::processes::{Event, Processes};
use super::reading::{Fate, Reading};
use super::spots::Spots;
use super::tally::{Context, Entry, Sample, Tallies, Tally};
use crate::error::{Error, Result};
use attributes::Attributes;
use batches::{Batch, Batches, Record};
use fields::Fields;
use header::Header;

const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_SAMPLE: u32 = 9;
const PERF_RECORD_LOST_SAMPLES: u32 = 13;
const PERF_RECORD_HEADER_ATTR: u32 = 64;
const PERF_RECORD_HEADER_BUILD_ID: u32 = 67;

pub(super) fn is_perf_data(head: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| head.starts_with(*magic))
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format_args!("truncated or corrupt perf.data ({cause})"))
        .advise("copy it again, or record again")
}

pub(super) fn read(file: &Whole, request: Request) -> Result<Vec<Reading>> {
    let mut header = Header::parse(file)?;
    let processes = read_sideband(file, &mut header, request)?;
    let Header { attributes, records, .. } = &header;
    if attributes.has_partial_stacks() {
        request.warn(
            "branch stacks that hold only some kinds of branch cannot give ranges; record with `-j any,u`",
        );
    }
    let spots = Spots::new(request.subjects)?;
    let context = Context { request, processes: &processes, spots: &spots };
    let (tallies, done) = (Tallies::new(), AtomicU64::new(0));
    Batches::new(records).par_bridge().for_each(|batch| {
        let mut tally = tallies.mine();
        for record in batch.records().filter(|record| record.kind == PERF_RECORD_SAMPLE) {
            add_sample(&mut tally, context, attributes, record);
        }
        let done = done.fetch_max(batch.progress, Ordering::Relaxed).max(batch.progress);
        file.release_before(done as usize);
        request.observer.progress(request.name, done, records.len() as u64);
    });
    tallies.finish(context)
}

fn read_sideband<'a>(
    file: &Whole,
    header: &mut Header,
    request: Request<'a>,
) -> Result<Processes<'a>> {
    let mut events = Vec::new();
    let (mut lost, mut damaged) = ([0u64; 2], 0);
    let mut batches = Batches::new(header.records);
    for batch in &mut batches {
        for record in Batch::records(&batch) {
            let count_at = |offset| Fields(record.body).skip(offset).and_then(|mut f| f.u64());
            match record.kind {
                PERF_RECORD_HEADER_ATTR => header.attributes.add_from_pipe(record.body)?,
                PERF_RECORD_HEADER_BUILD_ID => header.add_build_id(record),
                PERF_RECORD_LOST => lost[0] = lost[0].saturating_add(count_at(8).unwrap_or(0)),
                PERF_RECORD_LOST_SAMPLES => {
                    lost[1] = lost[1].saturating_add(count_at(0).unwrap_or(0))
                }
                kind if sideband::is_event(kind) => match sideband::parse(record) {
                    Some(Some(event)) => events.push((
                        header.attributes.time_of(record.body),
                        record.position,
                        event,
                    )),
                    Some(None) => {}
                    None => damaged += 1,
                },
                _ => {}
            }
        }
        file.release_before(batch.progress as usize);
    }
    if header.attributes.is_empty() {
        return Err(corrupt("it describes no event"));
    }
    match batches.fault() {
        Some(fault) => request.warn(format_args!("the recording is {fault}; using what is whole")),
        None if header.is_cut => request.warn("the recording is truncated; using what is whole"),
        None => {}
    }
    if damaged != 0 {
        request.warn(format_args!("{damaged} records of mappings or processes are corrupt"));
    }
    // Newer versions of perf state the same losses in both ways.
    if let lost @ 1.. = lost[0].max(lost[1]) {
        request.warn(format_args!(
            "perf lost {lost} records; a longer period or a larger -m avoids that"
        ));
    }

    let is_timed = header.attributes.is_timed();
    let mut events: Vec<_> = (events.into_iter())
        .map(|(time, position, event)| ((if is_timed { time } else { 0 }, position), event))
        .collect();
    events.sort_by_key(|&(moment, _)| moment);
    let mut processes = Processes::new(request.subjects, !header.attributes.has_pids());
    for (moment, mut event) in events {
        if let Event::Map { module, .. } = &mut event
            && module.build_id.is_empty()
            && let Some(id) = header.build_ids.get(&module.path)
        {
            module.build_id.clone_from(id);
        }
        processes.apply(moment, event);
    }
    Ok(processes)
}

fn add_sample(tally: &mut Tally, context: Context, attributes: &Attributes, record: Record) {
    let Some(fields) = attributes.sample(record.body) else {
        return tally.refuse(Fate::Unreadable, 1);
    };
    let sample = Sample {
        moment: (if attributes.is_timed() { fields.time } else { 0 }, record.position),
        pid: fields.ids.map(|(pid, _)| pid),
        tid: fields.ids.map(|(_, tid)| tid),
        comm: None,
        ip: fields.ip,
        weight: 1,
    };
    if !tally.admit(context, &sample) {
        return;
    }
    match (fields.stack, fields.ip) {
        (Some(stack), _) => tally.add_stack(context, &sample, stack, entry),
        (None, Some(ip)) => tally.add_plain(context, ip, 1),
        (None, None) => tally.refuse(Fate::NoBranchStack, 1),
    }
}

/// Decodes a `perf_branch_entry`.
#[inline]
fn entry(bytes: &[u8; 24]) -> Entry {
    let words = bytes.as_chunks().0;
    let [from, to, flags] = [0, 1, 2].map(|word| u64::from_le_bytes(words[word]));
    Entry { from, to, mispredicted: flags & 1 != 0, not_taken: flags >> 33 & 1 != 0 }
}
