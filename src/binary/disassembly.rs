//! Instructions as text, in the syntax of the GNU assembler.

use disarm64::InsnDisplay;
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};

use super::memory::Place;
use super::{Image, Machine};
use crate::program::{Address, Instruction, Name};

/// One instruction. The target of a direct call or jump is left for the reader to name.
#[derive(Debug, Default)]
pub struct Disassembly {
    /// With its prefixes.
    pub mnemonic: String,
    pub operands: String,
    /// The symbol that a PC-relative operand is in, and the offset into it.
    pub symbol: Option<(Name, i64)>,
}

pub struct Disassembler<'a> {
    image: &'a Image,
    formatter: GasFormatter,
}

impl<'a> Disassembler<'a> {
    pub fn new(image: &'a Image) -> Self {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_rip_relative_addresses(true);
        options.set_space_after_operand_separator(true);
        Self { image, formatter }
    }

    /// The text of an instruction that the image decoded.
    pub fn disassemble(&mut self, instruction: &Instruction) -> Disassembly {
        let bytes = self.image.bytes_from(instruction.address);
        match self.image.elf.machine {
            Machine::X86_64 => self.x86(bytes, instruction),
            Machine::AArch64 => aarch64(bytes, instruction),
        }
    }

    fn x86(&mut self, bytes: &[u8], instruction: &Instruction) -> Disassembly {
        let iced =
            Decoder::with_ip(64, bytes, instruction.address.0, DecoderOptions::NONE).decode();
        let mut text = Disassembly::default();
        self.formatter.format_mnemonic(&iced, &mut text.mnemonic);
        if instruction.target.is_none() {
            self.formatter.format_all_operands(&iced, &mut text.operands);
        }
        if iced.is_ip_rel_memory_operand() {
            let place = Place::At(Address(iced.ip_rel_memory_address()));
            let symbol = self.image.memory.name_of(place);
            text.symbol = symbol.map(|(name, offset)| (name.clone(), offset));
        }
        text
    }
}

fn aarch64(bytes: &[u8], instruction: &Instruction) -> Disassembly {
    let word = bytes.first_chunk().map_or(0, |&word| u32::from_le_bytes(word));
    let text = match disarm64::decoder::decode(word) {
        Some(opcode) => opcode.display_at(instruction.address.0).to_string(),
        None => format!(".inst {word:#010x}"),
    };
    let (mnemonic, mut operands) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
    if instruction.target.is_some() {
        operands = operands.rsplit_once(',').map_or("", |(others, _target)| others);
    }
    Disassembly { mnemonic: mnemonic.into(), operands: operands.trim().into(), symbol: None }
}
