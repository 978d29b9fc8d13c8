//! The file header, and the sections that it points to.

use rustc_hash::FxHashMap;

use super::attributes::Attributes;
use super::batches::Record;
use super::corrupt;
use super::fields::Fields;
use crate::error::{Error, Result};

const PIPE_HEADER_SIZE: u64 = 16;
const HEADER_BUILD_ID: u32 = 2;
const PERF_RECORD_MISC_BUILD_ID_SIZE: u16 = 1 << 15;

#[derive(Default)]
pub struct Header<'a> {
    pub attributes: Attributes,
    /// By path.
    pub build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    pub records: &'a [u8],
    /// Whether the file ends before the header says, or perf did not live to finish the header.
    pub is_cut: bool,
}

impl<'a> Header<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        if !file.starts_with(b"PERFILE2") {
            return Err(Error::unsupported("this perf.data is big-endian or of the first version")
                .advise("give the output of `perf script --show-mmap-events -F pid,ip,brstack`"));
        }
        Self::read(file).ok_or_else(|| corrupt("its header is incomplete"))
    }

    fn read(file: &'a [u8]) -> Option<Self> {
        let section = |fields: &mut Fields| {
            let (offset, size) = (fields.u64()?, fields.u64()?);
            Fields(file).skip(offset)?.bytes(size)
        };
        let mut fields = Fields(file).skip(8)?;
        if fields.u64()? == PIPE_HEADER_SIZE {
            return Some(Self { records: fields.0, ..Self::default() });
        }
        let mut header = Self::default();
        // Each attribute, of whatever size, is followed by where its IDs are.
        let size = usize::try_from(fields.u64()?).ok().filter(|&size| size > 16)?;
        let mut room = file.len();
        for attribute in section(&mut fields)?.chunks_exact(size) {
            let (attribute, ids) = attribute.split_at(size - 16);
            let ids = section(&mut Fields(ids))?;
            room = room.checked_sub(ids.len())?;
            header.attributes.add(attribute, ids)?;
        }

        let (offset, size) = (fields.u64()?, fields.u64()?);
        let mut rest = Fields(file).skip(offset)?;
        let Some(records) = rest.bytes(size).filter(|_| size != 0) else {
            return Some(Self { records: rest.0, is_cut: true, ..header });
        };
        header.records = records;
        let features = fields.skip(16).and_then(|mut fields| fields.u64()).unwrap_or(0);
        if features >> HEADER_BUILD_ID & 1 != 0 {
            let earlier = (features & ((1 << HEADER_BUILD_ID) - 1)).count_ones();
            let table = rest.skip(16 * u64::from(earlier)).and_then(|mut at| section(&mut at));
            header.is_cut = table.is_none();
            let mut table = table.unwrap_or_default();
            while let Some((record, size)) = Record::first(table, 0) {
                header.add_build_id(record);
                table = &table[size..];
            }
        }
        Some(header)
    }

    pub fn add_build_id(&mut self, record: Record) {
        let parse = || {
            let mut fields = Fields(record.body).skip(4)?;
            let id = fields.bytes(24)?;
            let size = if record.misc & PERF_RECORD_MISC_BUILD_ID_SIZE != 0 { id[20] } else { 20 };
            Some((fields.string()?.to_vec(), id[..size.min(20).into()].to_vec()))
        };
        self.build_ids.extend(parse());
    }
}
