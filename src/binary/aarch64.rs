//! AArch64. disarm64 names the instructions; the few fields needed are read from their bits.

use std::ops::Range;

use disarm64::InsnOpcode;
use object::elf;

use super::isa::{Decoded, Isa};
use super::memory::{Memory, Place, Reference};
use super::operands::{Operands, Tag};
use super::registers::{Holder, Registers, Table, Value};
use crate::hash::mix_bytes;
use crate::program::{Address, Condition, Flow, Instruction, Role};

pub struct AArch64;

pub struct Raw {
    word: Word,
    mnemonic: &'static str,
    /// What its address field refers to.
    reference: Option<Reference>,
}

/// x0 to x18, and the link register.
const CALLER_SAVED: u32 = 0x4007_ffff;
const NOP: Word = Word(0xd503_201f);
const SP: u8 = 31;
const FP: u8 = 29;

#[derive(Clone, Copy, PartialEq)]
struct Word(u32);

/// The encodings that carry addresses or that jump tables are read with.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Adr,
    Adrp,
    AddImmediate,
    AddShifted,
    AddExtended,
    MoveRegister,
    LoadLiteral,
    /// A load or store at a base plus a scaled, unsigned offset.
    UnsignedOffset,
    UnscaledOffset,
    RegisterOffset,
    Pair,
    Other,
}

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn bits(self, low: u32, count: u32) -> u32 {
        self.0 >> low & ((1 << count) - 1)
    }

    fn signed(self, low: u32, count: u32) -> u64 {
        i64::from((self.0 << (32 - low - count)) as i32 >> (32 - count)) as u64
    }

    fn register(self, low: u32) -> u8 {
        self.bits(low, 5) as u8
    }

    fn form(self) -> Form {
        const FORMS: [(u32, u32, Form); 11] = [
            (0x9f00_0000, 0x1000_0000, Form::Adr),
            (0x9f00_0000, 0x9000_0000, Form::Adrp),
            (0xffc0_0000, 0x9100_0000, Form::AddImmediate),
            (0xffe0_0000, 0x8b00_0000, Form::AddShifted),
            (0xffe0_0000, 0x8b20_0000, Form::AddExtended),
            (0xffe0_ffe0, 0xaa00_03e0, Form::MoveRegister),
            (0x3b00_0000, 0x1800_0000, Form::LoadLiteral),
            (0x3b00_0000, 0x3900_0000, Form::UnsignedOffset),
            (0x3b20_0c00, 0x3800_0000, Form::UnscaledOffset),
            (0x3b20_0c00, 0x3820_0800, Form::RegisterOffset),
            (0x3a00_0000, 0x2800_0000, Form::Pair),
        ];
        FORMS
            .iter()
            .find(|(mask, pattern, _)| self.is(*mask, *pattern))
            .map_or(Form::Other, |form| form.2)
    }

    fn is_vector(self) -> bool {
        self.bits(26, 1) == 1
    }

    /// How many bytes a single load or store moves.
    fn access_size(self) -> u8 {
        if self.is_vector() && self.bits(23, 1) == 1 { 16 } else { 1 << self.bits(30, 2) }
    }

    /// The offset of an `AddImmediate` or an `UnsignedOffset`.
    fn low_offset(self) -> u64 {
        let scale = if self.form() == Form::AddImmediate { 1 } else { self.access_size() };
        u64::from(self.bits(10, 12)) * u64::from(scale)
    }

    fn adr_offset(self) -> u64 {
        self.signed(5, 19) << 2 | u64::from(self.bits(29, 2))
    }

    fn page(self, address: Address) -> Address {
        Address(address.0 & !0xfff) + (self.adr_offset() << 12)
    }

    /// Its flow, and a direct branch's offset in instructions.
    fn flow(self) -> (Flow, Option<u64>) {
        match self.0 >> 24 {
            0x14..=0x17 => (Flow::Jump, Some(self.signed(0, 26))),
            0x94..=0x97 => (Flow::Call, Some(self.signed(0, 26))),
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => (Flow::Branch, Some(self.signed(5, 19))),
            0x36 | 0x37 | 0xb6 | 0xb7 => (Flow::Branch, Some(self.signed(5, 14))),
            0xd6 | 0xd7 if self.bits(21, 3) == 0 => (Flow::Jump, None),
            0xd6 | 0xd7 if self.bits(21, 3) == 1 => (Flow::Call, None),
            0xd6 => (Flow::Return, None),
            // `brk` and `udf`.
            _ if self.is(0xffe0_001f, 0xd420_0000) || self.is(0xffff_0000, 0) => (Flow::Trap, None),
            _ => (Flow::Next, None),
        }
    }

    fn condition(self) -> Option<Condition> {
        let (even, odd) = if self.0 >> 24 == 0x54 {
            let even = match self.bits(1, 3) {
                0 => Condition::Equal,
                1 | 5 => Condition::GreaterOrEqual,
                2 => Condition::Less,
                3 => Condition::Exceptional,
                4 | 6 => Condition::Greater,
                _ => return None,
            };
            (even, self.bits(0, 1))
        } else {
            (Condition::Equal, self.bits(24, 1))
        };
        Some(if odd == 1 { even.opposite() } else { even })
    }
}

impl Isa for AArch64 {
    type Raw = Raw;

    const SPLITS_ADDRESSES: bool = true;

    fn decode(
        memory: &Memory,
        range: Range<Address>,
        mut each: impl FnMut(Decoded<Raw>),
    ) -> Result<(), Address> {
        let bytes = memory
            .bytes_from(range.start)
            .get(..(range.end - range.start) as usize)
            .ok_or(range.start)?;
        // A literal pool follows the loads that read it, and is not code.
        let mut pool = Vec::<Range<Address>>::new();
        let mut held = None::<Decoded<Raw>>;
        for (position, bytes) in bytes.as_chunks::<4>().0.iter().enumerate() {
            let address = range.start + 4 * position as u64;
            pool.retain(|literal| literal.end > address);
            let is_data = pool.iter().any(|literal| literal.contains(&address));
            let word = if is_data { NOP } else { Word(u32::from_le_bytes(*bytes)) };
            let decoded = decode_one(memory, word, address).ok_or(address)?;
            if word.form() == Form::LoadLiteral {
                let start = address + (word.signed(5, 19) << 2);
                let size =
                    if word.is_vector() { 4 << word.bits(30, 2) } else { 4 << word.bits(30, 1) };
                pool.extend(range.contains(&start).then_some(start..start + size));
            }
            // `nop; adr` is what a linker made of `adrp; add`, so a block may start with it.
            if let Some(mut before) = held.replace(decoded) {
                before.padding &= word.form() != Form::Adr;
                each(before);
            }
        }
        held.into_iter().for_each(each);
        Ok(())
    }

    fn step(
        memory: &Memory,
        decoded: &mut Decoded<Raw>,
        registers: &mut Registers,
    ) -> Option<Value> {
        let Decoded { instruction, raw, .. } = decoded;
        let (word, form) = (raw.word, raw.word.form());
        let [target, first, second] = [0, 5, 16].map(|low| Holder::Register(word.register(low)));
        let (base, other) = (registers.get(first), registers.get(second));
        if let (Form::AddImmediate | Form::UnsignedOffset, Some(Value::Page(page))) = (form, base) {
            raw.reference = Some(memory.reference(page + word.low_offset()));
        }
        let result = match (instruction.flow, form) {
            (Flow::Call, _) => {
                registers.clobber(CALLER_SAVED);
                return None;
            }
            (Flow::Jump, _) if instruction.indirect => {
                registers.set(Holder::JumpTarget, base);
                return None;
            }
            (Flow::Next, Form::Adrp) => {
                (!memory.relocatable).then(|| Value::Page(word.page(instruction.address)))
            }
            (Flow::Next, _) if raw.materialised_address().is_some() => {
                raw.materialised_address()?.address().map(Value::Address)
            }
            (Flow::Next, Form::MoveRegister) => other,
            (Flow::Next, Form::AddImmediate) => match base {
                Some(Value::Address(address)) => Some(Value::Address(address + word.low_offset())),
                _ => None,
            },
            (Flow::Next, Form::AddShifted) => Value::add(base, other, word.bits(10, 6) as u8),
            (Flow::Next, Form::AddExtended) => {
                match Value::add(base, other, word.bits(10, 3) as u8) {
                    Some(Value::Entry(table)) => {
                        Some(Value::Entry(Table { signed: word.bits(15, 1) == 1, ..table }))
                    }
                    sum => sum,
                }
            }
            (
                Flow::Next,
                Form::UnsignedOffset | Form::UnscaledOffset | Form::RegisterOffset | Form::Pair,
            ) => {
                return transfer(word, registers);
            }
            // Of the rest, only integer arithmetic and conversions name a general register first.
            (Flow::Next, _) if writes_general_register(word) => None,
            _ => return None,
        };
        if word.register(0) != SP {
            registers.set(target, result);
        }
        result
    }

    /// Entries can be single bytes, and then whatever follows the table looks like more of them.
    fn table_bound(before: &[Decoded<Raw>]) -> Option<u64> {
        let mut words = before.iter().rev().take(24).map(|decoded| decoded.raw.word);
        let branch = words.find(|word| word.flow().0 != Flow::Next)?;
        let compare =
            words.find(|word| word.is(0x7fc0_001f, 0x7100_001f) || word.flow().0 != Flow::Next)?;
        let is_b_hi = branch.is(0xff00_001f, 0x5400_0008);
        (is_b_hi && compare.flow().0 == Flow::Next).then(|| u64::from(compare.bits(10, 12)) + 1)
    }

    fn hash(decoded: &Decoded<Raw>, operands: &mut Operands<'_>) -> u64 {
        let raw @ Raw { word, .. } = &decoded.raw;
        let memory = operands.memory;
        if let Some(callee) = decoded.destination {
            operands.callee(Self::through_plt(memory, callee));
        } else if let Some(place) = raw.materialised_address() {
            operands.push(word.register(0).into());
            operands.place(Self::through_plt(memory, place), None);
            return mix_bytes(b"adr");
        } else if let Some(reference) = raw.reference {
            let literal = word.form() == Form::LoadLiteral;
            operands.push((word.0 & if literal { 0xff00_001f } else { 0xffc0_03ff }).into());
            operands.place(
                reference.place,
                (word.form() == Form::UnsignedOffset).then(|| word.access_size().into()),
            );
        } else {
            operands.push(word.0.into());
            note_literal(*word, operands);
        }
        mix_bytes(raw.mnemonic.as_bytes())
    }

    fn plt_slot(memory: &Memory, entry: Address) -> Option<Address> {
        // `bti c` may come before the `adrp` and the `ldr`.
        let word = |address| memory.integer(address, 4, false).map(|bits| Word(bits as u32));
        let adrp = [entry, entry + 4]
            .into_iter()
            .find(|&at| word(at).is_some_and(|w| w.form() == Form::Adrp))?;
        Some(word(adrp)?.page(adrp) + word(adrp + 4)?.low_offset())
    }
}

fn decode_one(memory: &Memory, word: Word, address: Address) -> Option<Decoded<Raw>> {
    let mnemonic = disarm64::decoder::decode(word.0)?.definition().mnemonic;
    let (flow, offset) = word.flow();
    let stated = match word.form() {
        Form::Adr => Some(word.adr_offset()),
        Form::LoadLiteral => Some(word.signed(5, 19) << 2),
        _ => offset.map(|offset| offset << 2),
    };
    let relocation =
        memory.relocatable.then(|| memory.relocations_in(address..address + 4).first()).flatten();
    let reference = match relocation {
        Some(relocation) => Some(Reference {
            place: memory.place_of(relocation, 0),
            through_got: relocation.r_type == elf::R_AARCH64_LD64_GOT_LO12_NC,
        }),
        None => stated
            .map(|offset| Reference { place: Place::At(address + offset), through_got: false }),
    };
    let padding = word == NOP;
    let instruction = Instruction {
        address,
        size: 4,
        // A linker may turn `adrp` into `nop`, and its partner says what it refers to.
        role: Role::of(flow, padding || word.form() == Form::Adrp),
        flow,
        indirect: matches!(flow, Flow::Call | Flow::Jump) && offset.is_none(),
        condition: (flow == Flow::Branch).then(|| word.condition()).flatten(),
        ..Instruction::default()
    };
    let destination = offset.and(reference).map(|reference| reference.place);
    let reference = reference.filter(|_| flow == Flow::Next);
    Some(Decoded { instruction, destination, padding, raw: Raw { word, mnemonic, reference } })
}

impl Raw {
    /// The place whose address this puts in a register. Linkers turn one way into another.
    fn materialised_address(&self) -> Option<Place> {
        let reference = self.reference?;
        (reference.through_got || matches!(self.word.form(), Form::Adr | Form::AddImmediate))
            .then_some(reference.place)
    }
}

/// Steps over a load or store: a spill, a reload, or the read of a table's entry.
fn transfer(word: Word, registers: &mut Registers) -> Option<Value> {
    if word.is_vector() {
        return None;
    }
    let (form, base) = (word.form(), word.register(5));
    let (pair, indexed) = (form == Form::Pair, form == Form::RegisterOffset);
    let loads = word.bits(22, if pair { 1 } else { 2 }) != 0;
    let offset = match form {
        Form::UnsignedOffset => word.low_offset() as i32,
        Form::Pair => word.signed(15, 7) as i32 * (4 << word.bits(31, 1)),
        _ => word.signed(12, 9) as i32,
    };
    let mut address = registers.get(Holder::Register(base));
    if indexed {
        address = Value::index(address, registers.get(Holder::Register(word.register(16))));
    }
    let entry = Value::load(address, word.access_size(), word.bits(23, 1) == 1)
        .filter(|_| indexed || !pair && offset == 0);
    for (low, offset) in [(0, offset), (10, offset + 8)].into_iter().take(1 + usize::from(pair)) {
        let register = Holder::Register(word.register(low));
        let slot = (matches!(base, SP | FP) && !indexed).then_some(Holder::Slot(base, offset));
        if loads {
            registers.set(register, slot.and_then(|slot| registers.get(slot)).or(entry));
        } else if let Some(slot) = slot {
            registers.set(slot, registers.get(register));
        }
    }
    entry
}

fn writes_general_register(word: Word) -> bool {
    let arithmetic = word.is(0x1c00_0000, 0x1000_0000) || word.is(0x0e00_0000, 0x0a00_0000);
    let conditional_compare = word.is(0x1fe0_0000, 0x1a40_0000);
    let other_load = word.is(0x0e00_0000, 0x0800_0000) && word.bits(22, 2) != 0;
    let system_register = word.is(0xfff0_0000, 0xd530_0000);
    // `fmov` and `fcvt` to an integer register, but not `scvtf`, `ucvtf` or `fmov` from one.
    let conversion = word.is(0x5f20_fc00, 0x1e20_0000) && !matches!(word.bits(16, 3), 2 | 3 | 7);
    let lane = word.is(0xbfe0_ec00, 0x0e00_2c00);
    arithmetic && !conditional_compare || other_load || system_register || conversion || lane
}

fn note_literal(word: Word, operands: &mut Operands<'_>) {
    let off_stack = !matches!(word.register(5), SP | FP);
    if word.is(0x1f80_0000, 0x1280_0000) {
        operands.literal(Tag::Immediate, word.bits(5, 16).into());
    } else if word.is(0x1f00_0000, 0x1100_0000) && off_stack {
        operands.literal(Tag::Immediate, word.bits(10, 12).into());
    } else if word.is(0x1f80_0000, 0x1200_0000) {
        // A logical immediate, as encoded.
        operands.literal(Tag::Constant, word.bits(10, 13).into());
    } else if word.form() == Form::UnsignedOffset && off_stack && word.low_offset() != 0 {
        operands.literal(Tag::Displacement, word.low_offset());
    }
}
