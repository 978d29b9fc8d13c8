//! Cuts the data section into runs of whole records, expanding those of `perf record -z`.

use std::borrow::Cow;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::fields::Fields;
use crate::samples::prefetch;

const PERF_RECORD_HEADER_TRACING_DATA: u32 = 66;
const PERF_RECORD_AUXTRACE: u32 = 71;
const PERF_RECORD_COMPRESSED: u32 = 81;
const PERF_RECORD_COMPRESSED2: u32 = 83;

/// Small enough to be still in the cache when the thread that cut it reads it.
const BATCH_SIZE: usize = 512 << 10;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
    /// How many bytes of records, once expanded, come before it.
    pub position: u64,
}

impl<'a> Record<'a> {
    /// The record that `bytes` start with, if it is whole, and how many of them it takes up.
    #[inline]
    pub fn first(bytes: &'a [u8], position: u64) -> Option<(Self, usize)> {
        let mut fields = Fields(bytes);
        let (kind, misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
        let body = fields.bytes(size.checked_sub(8)?.into())?;
        // Two kinds are followed by data that their size does not count.
        match kind {
            PERF_RECORD_HEADER_TRACING_DATA => fields.bytes(Fields(body).u32()?.into())?,
            PERF_RECORD_AUXTRACE => fields.bytes(Fields(body).u64()?)?,
            _ => &[],
        };
        Some((Self { kind, misc, body, position }, bytes.len() - fields.0.len()))
    }

    fn compressed(self) -> Option<&'a [u8]> {
        let mut fields = Fields(self.body);
        match self.kind {
            PERF_RECORD_COMPRESSED => Some(self.body),
            PERF_RECORD_COMPRESSED2 => fields.u64().and_then(|size| fields.bytes(size)),
            _ => None,
        }
    }
}

pub struct Batch<'a> {
    pub bytes: Cow<'a, [u8]>,
    position: u64,
    /// How much of the data section has been read.
    pub progress: u64,
}

impl Batch<'_> {
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let (record, size) =
                Record::first(&self.bytes[offset..], self.position + offset as u64)?;
            offset += size;
            Some(record)
        })
    }
}

pub struct Batches<'a> {
    section: &'a [u8],
    offset: usize,
    position: u64,
    /// One zstd stream runs through all compressed records, and a record may straddle two.
    decoder: Option<Decoder<'static>>,
    compressed: Option<&'a [u8]>,
    expanded: Vec<u8>,
    is_corrupt: bool,
}

impl<'a> Batches<'a> {
    pub fn new(section: &'a [u8]) -> Self {
        let (decoder, compressed, expanded) = (None, None, Vec::new());
        Self { section, offset: 0, position: 0, decoder, compressed, expanded, is_corrupt: false }
    }

    /// Why the batches ended early, if they did.
    pub fn fault(&self) -> Option<&'static str> {
        let size = Fields(&self.section[self.offset..]).skip(6).and_then(|mut header| header.u16());
        if self.is_corrupt || size.is_some_and(|size| size < 8) {
            Some("corrupt part of the way through")
        } else {
            (self.offset < self.section.len() || !self.expanded.is_empty()).then_some("truncated")
        }
    }

    /// Expands up to a batch of `input`, and takes the records that are then whole.
    fn expand(&mut self, input: &'a [u8]) -> Option<Vec<u8>> {
        if self.decoder.is_none() {
            self.decoder = Some(Decoder::new().ok()?);
        }
        let mut input = InBuffer::around(input);
        let kept = self.expanded.len();
        self.expanded.reserve_exact(BATCH_SIZE);
        let mut output = OutBuffer::around_pos(&mut self.expanded, kept);
        self.decoder.as_mut()?.run(&mut input, &mut output).ok()?;
        let has_more = output.pos() == output.capacity() || input.pos < input.src.len();
        self.compressed = has_more.then(|| &input.src[input.pos..]);

        let mut whole = 0;
        while let Some((_, size)) = Record::first(&self.expanded[whole..], 0) {
            whole += size;
        }
        let rest = self.expanded.split_off(whole);
        (rest.len() <= u16::MAX.into()).then(|| std::mem::replace(&mut self.expanded, rest))
    }

    /// The records before the next compressed one, which is then queued.
    fn plain(&mut self) -> Option<&'a [u8]> {
        let rest = &self.section[self.offset..];
        let mut whole = 0;
        while whole < BATCH_SIZE
            && let Some((record, size)) = Record::first(&rest[whole..], 0)
        {
            // Each record's size leads to the next, but most have the size of the one before.
            prefetch(rest, whole + 16 * size);
            self.offset += size;
            self.compressed = record.compressed();
            if self.compressed.is_some() {
                return Some(&rest[..whole]);
            }
            whole += size;
        }
        (whole != 0).then(|| &rest[..whole])
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Batch<'a>;

    fn next(&mut self) -> Option<Batch<'a>> {
        let bytes = match self.compressed {
            _ if self.is_corrupt => return None,
            Some(input) => {
                let expanded = self.expand(input);
                self.is_corrupt = expanded.is_none();
                Cow::Owned(expanded?)
            }
            None => Cow::Borrowed(self.plain()?),
        };
        let position = self.position;
        self.position += bytes.len() as u64;
        Some(Batch { bytes, position, progress: self.offset as u64 })
    }
}
