//! Which fields each event's records have, and the sample record itself.

use rustc_hash::FxHashMap;

use super::corrupt;
use super::fields::Fields;
use crate::error::Result;

// Bits of `sample_type`.
const IP: u64 = 1 << 0;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const IDENTIFIER: u64 = 1 << 16;

// Bits of `read_format`.
const FORMAT_TIMES: u64 = 1 << 0 | 1 << 1;
const FORMAT_ID_AND_LOST: u64 = 1 << 2 | 1 << 4;
const FORMAT_GROUP: u64 = 1 << 3;

// Bits of `branch_sample_type`.
const BRANCH_ANY: u64 = 1 << 3;
/// Calls, returns, indirect calls, conditional branches, indirect jumps and direct calls.
const BRANCH_SOME: u64 = 1 << 4 | 1 << 5 | 1 << 6 | 1 << 10 | 1 << 12 | 1 << 13;
const BRANCH_CALL_STACK: u64 = 1 << 11;
const BRANCH_HW_INDEX: u64 = 1 << 17;

const SAMPLE_ID_ALL: u64 = 1 << 18;

/// What matters of a `perf_event_attr`.
#[derive(Clone, Copy)]
struct Attribute {
    sample_type: u64,
    read_format: u64,
    sample_id_all: bool,
    branch_sample_type: u64,
}

/// What matters of a sample.
pub struct SampleFields<'a> {
    pub ip: Option<u64>,
    /// The process and the thread.
    pub ids: Option<(u32, u32)>,
    pub time: u64,
    pub stack: Option<&'a [[u8; 24]]>,
}

/// The size of the 64-bit fields that `bits` selects.
fn size_of_fields(bits: u64) -> u64 {
    8 * u64::from(bits.count_ones())
}

impl Attribute {
    fn has(self, bit: u64) -> bool {
        self.sample_type & bit != 0
    }

    /// Whether its stacks skip branches, so that what lies between two entries is not a range.
    fn has_partial_stacks(self) -> bool {
        let kinds = self.branch_sample_type;
        self.has(BRANCH_STACK)
            && (kinds & BRANCH_CALL_STACK != 0
                || kinds & BRANCH_ANY == 0 && kinds & BRANCH_SOME != 0)
    }

    fn sample(self, body: &[u8]) -> Option<SampleFields<'_>> {
        let mut fields = Fields(body).skip(size_of_fields(self.sample_type & IDENTIFIER))?;
        let ip = if self.has(IP) { Some(fields.u64()?) } else { None };
        let ids = if self.has(TID) { Some((fields.u32()?, fields.u32()?)) } else { None };
        let time = if self.has(TIME) { fields.u64()? } else { 0 };
        if !self.has(BRANCH_STACK) || self.has_partial_stacks() {
            return Some(SampleFields { ip, ids, time, stack: None });
        }
        fields.bytes(size_of_fields(self.sample_type & (ADDR | ID | STREAM_ID | CPU | PERIOD)))?;
        if self.has(READ) {
            let members = if self.read_format & FORMAT_GROUP != 0 { fields.u64()? } else { 1 };
            fields.bytes(size_of_fields(self.read_format & FORMAT_TIMES))?;
            let each = 8 + size_of_fields(self.read_format & FORMAT_ID_AND_LOST);
            fields.bytes(members.checked_mul(each)?)?;
        }
        if self.has(CALLCHAIN) {
            let depth = fields.u64()?;
            fields.bytes(depth.checked_mul(8)?)?;
        }
        if self.has(RAW) {
            let size = fields.u32()?;
            fields.bytes(size.into())?;
        }
        let depth = fields.u64()?;
        fields.bytes(size_of_fields(self.branch_sample_type & BRANCH_HW_INDEX))?;
        // Counters, registers and whatever else follows the entries are not needed.
        let stack = fields.bytes(depth.checked_mul(24)?)?.as_chunks().0;
        Some(SampleFields { ip, ids, time, stack: Some(stack) })
    }
}

#[derive(Default)]
pub struct Attributes {
    events: Vec<Attribute>,
    by_id: FxHashMap<u64, Attribute>,
    /// The bits of `sample_type` that some event lacks.
    lacking: u64,
    lacks_sample_id: bool,
}

impl Attributes {
    pub fn add(&mut self, attribute: &[u8], ids: &[u8]) -> Option<()> {
        let field = |offset| Fields(attribute).skip(offset)?.u64();
        let attribute = Attribute {
            sample_type: field(24)?,
            read_format: field(32)?,
            sample_id_all: field(40)? & SAMPLE_ID_ALL != 0,
            branch_sample_type: field(72).unwrap_or(0),
        };
        self.by_id.extend(ids.as_chunks().0.iter().map(|&id| (u64::from_le_bytes(id), attribute)));
        self.events.push(attribute);
        self.lacking |= !attribute.sample_type;
        self.lacks_sample_id |= !attribute.sample_id_all;
        Some(())
    }

    pub fn add_from_pipe(&mut self, body: &[u8]) -> Result<()> {
        let mut add = || {
            const FIRST_VERSION_SIZE: u32 = 64;
            let size = Fields(body).skip(4)?.u32()?.max(FIRST_VERSION_SIZE);
            let (attribute, ids) = body.split_at_checked(size as usize)?;
            self.add(attribute, ids)
        };
        add().ok_or_else(|| corrupt("an event's description is incomplete"))
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Whether samples and other records all have times.
    pub fn is_timed(&self) -> bool {
        self.lacking & TIME == 0 && !self.lacks_sample_id
    }

    pub fn has_pids(&self) -> bool {
        self.lacking & TID == 0
    }

    pub fn has_partial_stacks(&self) -> bool {
        self.events.iter().any(|event| event.has_partial_stacks())
    }

    /// The fields of a sample record, or `None` if it is too short or of no known event.
    pub fn sample<'a>(&self, body: &'a [u8]) -> Option<SampleFields<'a>> {
        let first = *self.events.first()?;
        if self.events.len() == 1 || !first.has(IDENTIFIER | ID) {
            return first.sample(body);
        }
        // perf sees to it that all events keep their IDs in the same place.
        let before = if first.has(IDENTIFIER) { 0 } else { IP | TID | TIME | ADDR };
        let id = Fields(body).skip(size_of_fields(first.sample_type & before))?.u64()?;
        self.by_id.get(&id).or((id == 0).then_some(&first))?.sample(body)
    }

    /// The time at the end of a record that is not a sample, or else 0.
    pub fn time_of(&self, body: &[u8]) -> u64 {
        let from_end = |size| Fields(body).skip((body.len() as u64).checked_sub(size)?)?.u64();
        let time = || {
            let first = self.events.first()?;
            let named = first.has(IDENTIFIER).then(|| self.by_id.get(&from_end(8)?)).flatten();
            let after = named.unwrap_or(first).sample_type & (ID | STREAM_ID | CPU | IDENTIFIER);
            from_end(8 + size_of_fields(after))
        };
        time().unwrap_or(0)
    }
}
