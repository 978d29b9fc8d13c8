//! What `.eh_frame` and the exception tables say: where functions are, and their landing pads.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, DwEhPe, EhFrame, EndianSlice, LittleEndian, Reader, UnwindSection,
};

use super::memory::Memory;
use super::{Elf, Relocation};
use crate::error::Result;
use crate::program::Address;

/// A frame description entry.
pub struct Frame {
    pub range: Range<Address>,
    /// Its language-specific data area.
    pub lsda: Option<Address>,
}

/// An exception thrown by a call in `calls` goes to `pad`.
pub struct CallSite {
    pub calls: Range<Address>,
    pub pad: Address,
}

/// Every frame, sorted by address.
pub fn frames(elf: &Elf, memory: &Memory) -> Result<Vec<Frame>> {
    let corrupt = |error| elf.corrupt(format_args!(".eh_frame: {error}"));
    let mut frames = Vec::new();
    for section in elf.sections.iter().filter(|section| &*section.name == ".eh_frame") {
        let eh_frame = EhFrame::new(&section.raw, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.range.start.0);
        let mut entries = eh_frame.entries(&bases);
        while let Some(entry) = entries.next().map_err(corrupt)? {
            let CieOrFde::Fde(partial) = entry else { continue };
            let fde = partial.parse(EhFrame::cie_from_offset).map_err(corrupt)?;
            let (start, lsda) = if elf.is_relocatable() {
                // An entry has two relocated fields: its start, then its LSDA.
                let body = section.range.start + fde.offset() as u64 + 4;
                let fields = memory.relocations_in(body..body + fde.entry_len() as u64);
                let field = |position| {
                    memory.patched_with(fields.get(position).map(|r: &Relocation| r.address)?)
                };
                (field(0), field(1))
            } else {
                let lsda =
                    fde.lsda().and_then(|pointer| pointer.direct().ok()).filter(|&lsda| lsda != 0);
                (Some(Address(fde.initial_address())), lsda.map(Address))
            };
            frames.extend(start.map(|start| Frame { range: start..start + fde.len(), lsda }));
        }
    }
    frames.sort_by_key(|frame| frame.range.start);
    Ok(frames)
}

/// The call sites with a landing pad in an Itanium C++ ABI exception table. A table in another
/// personality's format yields those that it happens to share, or none.
pub fn call_sites(memory: &Memory, frame: &Frame) -> Vec<CallSite> {
    let mut sites = Vec::new();
    if let Some(lsda) = frame.lsda {
        read_call_sites(memory, frame.range.start, lsda, &mut sites);
    }
    sites
}

fn read_call_sites(
    memory: &Memory,
    start: Address,
    lsda: Address,
    sites: &mut Vec<CallSite>,
) -> Option<()> {
    let bytes = memory.bytes_from(lsda);
    let mut input = EndianSlice::new(bytes, LittleEndian);
    let encoding = DwEhPe(input.read_u8().ok()?);
    // With basic-block sections the pads are measured from their own section.
    let mut pad_base = start;
    if !encoding.is_absent() {
        let value = encoded(&mut input, encoding)?;
        let place = lsda + 1;
        let stored = if encoding.application() == gimli::DW_EH_PE_pcrel {
            place + value
        } else {
            Address(value)
        };
        pad_base = memory.patched_with(place).unwrap_or(stored);
    }
    if !DwEhPe(input.read_u8().ok()?).is_absent() {
        input.skip_leb128().ok()?;
    }
    let encoding = DwEhPe(input.read_u8().ok()?);
    let length = input.read_uleb128().ok()?;
    let mut table = input.split(length as usize).ok()?;
    while !table.is_empty() {
        let [offset, size, pad] = [(); 3].map(|()| encoded(&mut table, encoding));
        table.skip_leb128().ok()?;
        if pad? != 0 {
            sites.push(CallSite {
                calls: start + offset?..start + offset? + size?,
                pad: pad_base + pad?,
            });
        }
    }
    Some(())
}

fn encoded(input: &mut EndianSlice<'_, LittleEndian>, encoding: DwEhPe) -> Option<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128().ok(),
        gimli::DW_EH_PE_udata4 => input.read_u32().ok().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input.read_i32().ok().map(|value| value as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => {
            input.read_u64().ok()
        }
        _ => None,
    }
}
