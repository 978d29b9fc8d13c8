//! `SHT_LLVM_BB_ADDR_MAP`, versions 2 to 5.
//!
//! Records are unpadded, and fields without a type are ULEB128. `[n]` needs feature bit n.
//!
//! ```text
//! u8 version, u8 features (u16 from version 5)
//! [3] range count
//! for each range: u64 base, block count
//!   for each block, unless [4]:
//!     ID, gap after the previous block, [5] call count and a delta to each call's end,
//!     remaining size, metadata, [6] u64 hash
//! [0] entry count
//! for each block: [1] frequency, [1 and 7] count,
//!   [2] successor count and for each: ID, probability, [7] count
//! ```

use gimli::{EndianSlice, LittleEndian, Reader};

use super::Elf;
use crate::error::{Error, Result};
use crate::hash::BlendedHash;
use crate::program::{Address, BlockId};

const SECTION_TYPE: u32 = 0x6fff_4c0a;
const SECTION_TYPE_V0: u32 = 0x6fff_4c08;

const ENTRY_COUNT: u16 = 1 << 0;
const FREQUENCY: u16 = 1 << 1;
const PROBABILITY: u16 = 1 << 2;
const MULTIPLE_RANGES: u16 = 1 << 3;
const BLOCKS_OMITTED: u16 = 1 << 4;
const CALLSITES: u16 = 1 << 5;
const HASH: u16 = 1 << 6;
const POST_LINK_COUNTS: u16 = 1 << 7;

/// The map of one function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionMap {
    /// Where each of its ranges starts, the entry's first.
    pub bases: Vec<Address>,
    /// Range by range. Empty if the compiler omitted them.
    pub blocks: Vec<MappedBlock>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MappedBlock {
    pub id: BlockId,
    pub address: Address,
    pub size: u32,
    pub has_tail_call: bool,
    pub landing_pad: bool,
    pub can_fall_through: bool,
    pub hash: Option<BlendedHash>,
    /// Listed only with branch probabilities.
    pub successors: Vec<BlockId>,
}

#[derive(Default)]
pub struct AddressMap {
    pub functions: Vec<FunctionMap>,
    /// The version of a map, or of the rest of one, that could not be read.
    pub unsupported_version: Option<u8>,
}

impl AddressMap {
    pub fn read(elf: &Elf) -> Result<Self> {
        let typed =
            |sh_type| elf.sections.iter().filter(move |section| section.sh_type.0 == sh_type);
        let mut map = Self {
            unsupported_version: typed(SECTION_TYPE_V0).next().map(|_| 0),
            ..Self::default()
        };
        for bytes in elf.contents(typed(SECTION_TYPE))? {
            map.parse(&bytes).map_err(|Fault(cause)| {
                Error::malformed(format_args!("its basic-block address map is corrupt ({cause})"))
                    .in_file(&elf.name)
                    .advise("build it again, or remove the .llvm_bb_addr_map section")
            })?;
        }
        Ok(map)
    }

    fn parse(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let mut input = EndianSlice::new(bytes, LittleEndian);
        while !input.is_empty() {
            let version = input.read_u8()?;
            if !(2..=5).contains(&version) {
                // Records carry no length, so nothing after this one can be found.
                self.unsupported_version = Some(version);
                break;
            }
            let features = if version >= 5 { input.read_u16()? } else { input.read_u8()?.into() };
            if features >= POST_LINK_COUNTS << 1 {
                return Err(Fault("unknown feature bits"));
            }
            self.functions.push(function(&mut input, |feature| features & feature != 0)?);
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Fault(&'static str);

impl From<gimli::Error> for Fault {
    fn from(_: gimli::Error) -> Self {
        Self("a record is cut short or a number is too large")
    }
}

type Input<'a> = EndianSlice<'a, LittleEndian>;

fn function(input: &mut Input<'_>, has: impl Fn(u16) -> bool) -> Result<FunctionMap, Fault> {
    let mut map = FunctionMap::default();
    let mut block_count = 0u64;
    for _ in 0..if has(MULTIPLE_RANGES) { input.read_uleb128()? } else { 1 } {
        let mut end = Address(input.read_u64()?);
        map.bases.push(end);
        let count = input.read_uleb128_u32()?;
        block_count += u64::from(count);
        for _ in 0..if has(BLOCKS_OMITTED) { 0 } else { count } {
            let block = block(input, end, &has)?;
            end = block.address + u64::from(block.size);
            map.blocks.push(block);
        }
    }
    if map.bases.is_empty() {
        return Err(Fault("a function has no ranges"));
    }

    let skip =
        |input: &mut Input<'_>, present: bool| if present { input.skip_leb128() } else { Ok(()) };
    skip(input, has(ENTRY_COUNT))?;
    for position in 0..if has(FREQUENCY | PROBABILITY) { block_count } else { 0 } {
        skip(input, has(FREQUENCY))?;
        skip(input, has(FREQUENCY) && has(POST_LINK_COUNTS))?;
        for _ in 0..if has(PROBABILITY) { input.read_uleb128()? } else { 0 } {
            let successor = BlockId(input.read_uleb128_u32()?);
            skip(input, true)?;
            skip(input, has(POST_LINK_COUNTS))?;
            if let Some(block) = map.blocks.get_mut(position as usize) {
                block.successors.push(successor);
            }
        }
    }
    Ok(map)
}

fn block(
    input: &mut Input<'_>,
    after: Address,
    has: impl Fn(u16) -> bool,
) -> Result<MappedBlock, Fault> {
    let id = BlockId(input.read_uleb128_u32()?);
    let address = after + u64::from(input.read_uleb128_u32()?);
    let calls = if has(CALLSITES) { input.read_uleb128()? } else { 0 };
    let mut size = 0u32;
    for _ in 0..=calls {
        size = size.checked_add(input.read_uleb128_u32()?).ok_or(Fault("a block is too large"))?;
    }
    let metadata = input.read_uleb128()?;
    Ok(MappedBlock {
        id,
        address,
        size,
        has_tail_call: metadata & 2 != 0,
        landing_pad: metadata & 4 != 0,
        can_fall_through: metadata & 8 != 0,
        hash: if has(HASH) { Some(BlendedHash(input.read_u64()?)) } else { None },
        successors: Vec::new(),
    })
}
