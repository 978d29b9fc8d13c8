//! Writes perf.data as `perf record -j any,u --buildid-mmap` would.
//!
//! Records go to a nameless file first, since the header has to give their size.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::ffi::OsStrExt;

use super::Sampling;
use super::exact::Module;
use super::mapped::Mapped;

const RECORD_COMM: u32 = 3;
const RECORD_SAMPLE: u32 = 9;
const RECORD_MMAP2: u32 = 10;
const RECORD_FINISHED_ROUND: u32 = 68;
const MISC_USER: u16 = 2;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;
const HEADER_BYTES: u64 = 104;
const ATTRIBUTE_BYTES: u64 = 128;
/// perf keeps only so much of a build ID.
const BUILD_ID_BYTES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// Little-endian fields in a row.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u32s(&mut self, values: &[u32]) -> &mut Self {
        values.iter().fold(self, |fields, value| fields.bytes(&value.to_le_bytes()))
    }

    fn u64s(&mut self, values: &[u64]) -> &mut Self {
        values.iter().fold(self, |fields, value| fields.bytes(&value.to_le_bytes()))
    }

    fn padded(&mut self, bytes: &[u8], width: usize) -> &mut Self {
        let end = self.0.len() + width;
        self.bytes(bytes).0.resize(end, 0);
        self
    }

    fn text(&mut self, text: &[u8]) -> &mut Self {
        self.padded(text, (text.len() + 1).next_multiple_of(8))
    }

    /// Writes these fields as a record, and forgets them.
    fn emit(&mut self, out: &mut impl Write, kind: u32, misc: u16) -> io::Result<()> {
        let size = u16::try_from(self.0.len() + 8).map_err(io::Error::other)?;
        let header = u64::from(kind) | u64::from(misc) << 32 | u64::from(size) << 48;
        out.write_all(&header.to_le_bytes())?;
        out.write_all(&self.0)?;
        self.0.clear();
        Ok(())
    }
}

pub struct Writer {
    records: BufWriter<File>,
    fields: Fields,
    sampling: Sampling,
    /// A microsecond for each record. Real time means nothing under emulation.
    time: u64,
    modules: BTreeSet<Module>,
}

impl Writer {
    pub fn new(spool: File, sampling: Sampling) -> Self {
        let records = BufWriter::with_capacity(1 << 18, spool);
        Self { records, fields: Fields::default(), sampling, time: 0, modules: BTreeSet::new() }
    }

    fn stamp(&mut self, task: Task) -> &mut Fields {
        self.time += 1000;
        self.fields.u32s(&[task.pid, task.tid]).u64s(&[self.time])
    }

    pub fn comm(&mut self, task: Task, name: &[u8]) -> io::Result<()> {
        self.fields.u32s(&[task.pid, task.tid]).text(&name[..name.len().min(15)]);
        self.stamp(task);
        self.fields.emit(&mut self.records, RECORD_COMM, MISC_USER)
    }

    pub fn mmap(&mut self, pid: u32, mapped: &Mapped) -> io::Result<()> {
        let Mapped { module, addresses, bias, .. } = mapped;
        let id = &module.build_id;
        let size = addresses.end.wrapping_sub(addresses.start);
        self.fields
            .u32s(&[pid, pid])
            .u64s(&[addresses.start, size, addresses.start.wrapping_sub(*bias)])
            .u32s(&[id.len().min(BUILD_ID_BYTES) as u32])
            .padded(id, BUILD_ID_BYTES)
            .u32s(&[(libc::PROT_READ | libc::PROT_EXEC) as u32, libc::MAP_PRIVATE as u32])
            .text(module.path.as_os_str().as_bytes());
        self.stamp(Task { pid, tid: pid });
        let mut misc = MISC_USER;
        if !id.is_empty() {
            misc |= MISC_MMAP_BUILD_ID;
            self.modules.insert(module.clone());
        }
        self.fields.emit(&mut self.records, RECORD_MMAP2, misc)
    }

    /// `branches` holds each source and target, newest first.
    pub fn sample(&mut self, task: Task, branches: &[[u64; 2]]) -> io::Result<()> {
        self.fields.u64s(&[branches.first().map_or(0, |[_, to]| *to)]);
        self.stamp(task);
        self.fields.u64s(&[self.sampling.period, branches.len() as u64]);
        for &[from, to] in branches {
            // Nothing is mispredicted under emulation, and readers expect one flag or the other.
            const PREDICTED: u64 = 2;
            self.fields.u64s(&[from, to, PREDICTED]);
        }
        self.fields.emit(&mut self.records, RECORD_SAMPLE, MISC_USER)
    }

    /// Tells readers that they need not hold earlier records back to sort them.
    pub fn end_round(&mut self) -> io::Result<()> {
        self.fields.emit(&mut self.records, RECORD_FINISHED_ROUND, 0)
    }

    pub fn finish(self, architecture: &str, out: &mut dyn Write) -> io::Result<()> {
        let mut records = self.records.into_inner()?;
        let data_size = records.stream_position()?;
        let data_start = HEADER_BYTES + ATTRIBUTE_BYTES + 16;

        let mut build_ids = Vec::new();
        for Module { path, build_id } in &self.modules {
            Fields::default()
                .u32s(&[u32::MAX])
                .padded(build_id, BUILD_ID_BYTES)
                .u32s(&[build_id.len().min(BUILD_ID_BYTES) as u32])
                .text(path.as_os_str().as_bytes())
                .emit(&mut build_ids, 0, MISC_USER | MISC_BUILD_ID_SIZE)?;
        }
        let mut name = Fields::default();
        name.u32s(&[64]).padded(architecture.as_bytes(), 64);
        // HEADER_BUILD_ID, HEADER_ARCH and HEADER_BRANCH_STACK, by their numbers.
        let features = [(2, build_ids), (6, name.0), (15, Vec::new())];

        let mut head = Fields::default();
        head.bytes(b"PERFILE2")
            .u64s(&[HEADER_BYTES, ATTRIBUTE_BYTES + 16])
            .u64s(&[HEADER_BYTES, ATTRIBUTE_BYTES + 16, data_start, data_size, 0, 0])
            .u64s(&[features.iter().map(|(bit, _)| 1 << bit).sum(), 0, 0, 0])
            .padded(&attribute(self.sampling.period).0, ATTRIBUTE_BYTES as usize)
            // With one event, records carry no IDs.
            .u64s(&[0, 0]);
        out.write_all(&head.0)?;
        records.rewind()?;
        io::copy(&mut io::BufReader::with_capacity(1 << 18, records), out)?;

        let mut tail = Fields::default();
        let mut offset = data_start + data_size + 16 * features.len() as u64;
        for (_, content) in &features {
            tail.u64s(&[offset, content.len() as u64]);
            offset += content.len() as u64;
        }
        features.iter().fold(&mut tail, |tail, (_, content)| tail.bytes(content));
        out.write_all(&tail.0)
    }
}

/// The leading fields of a `perf_event_attr` for `branches:u`.
fn attribute(period: u64) -> Fields {
    const TYPE_HARDWARE: u32 = 0;
    const BRANCH_INSTRUCTIONS: u64 = 4;
    // IP, TID, TIME, PERIOD and BRANCH_STACK.
    const SAMPLE_TYPE: u64 = 1 | 1 << 1 | 1 << 2 | 1 << 8 | 1 << 11;
    // inherit, exclude_kernel, exclude_hv, mmap, comm, sample_id_all, mmap2 and build_id.
    const FLAGS: u64 = 1 << 1 | 1 << 5 | 1 << 6 | 1 << 8 | 1 << 9 | 1 << 18 | 1 << 23 | 1 << 34;
    // USER and ANY.
    const BRANCH_SAMPLE_TYPE: u64 = 1 | 1 << 3;
    let mut fields = Fields::default();
    fields.u32s(&[TYPE_HARDWARE, ATTRIBUTE_BYTES as u32]);
    fields.u64s(&[BRANCH_INSTRUCTIONS, period, SAMPLE_TYPE, 0, FLAGS, 0, 0, 0, BRANCH_SAMPLE_TYPE]);
    fields
}
