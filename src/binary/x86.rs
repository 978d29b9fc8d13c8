//! x86-64, decoded by iced-x86.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::LazyLock;

use iced_x86::{ConditionCode, Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};
use object::elf;

use super::isa::{Decoded, Isa};
use super::memory::{Memory, Place, Reference};
use super::operands::{Operands, Tag};
use super::registers::{Holder, Registers, Value};
use crate::hash::mix_bytes;
use crate::program::{Address, Condition, Flow, Instruction, Role};

pub struct X86;

pub struct Raw {
    iced: iced_x86::Instruction,
    /// What the memory operand's displacement refers to.
    memory: Option<Reference>,
    /// What the immediate or the branch target refers to.
    immediate: Option<Place>,
}

/// rax, rcx, rdx, rsi, rdi and r8 to r11.
const CALLER_SAVED: u32 = 0b1111_1100_0111;

static MNEMONICS: LazyLock<Vec<u64>> = LazyLock::new(|| name_hashes(Mnemonic::values()));
static REGISTERS: LazyLock<Vec<u64>> = LazyLock::new(|| name_hashes(Register::values()));

/// Names stay when the library renumbers its enums.
fn name_hashes(values: impl Iterator<Item = impl Debug>) -> Vec<u64> {
    values.map(|value| mix_bytes(format!("{value:?}").to_lowercase().as_bytes())).collect()
}

impl Isa for X86 {
    type Raw = Raw;

    const SPLITS_ADDRESSES: bool = false;

    fn decode(
        memory: &Memory,
        range: Range<Address>,
        mut each: impl FnMut(Decoded<Raw>),
    ) -> Result<(), Address> {
        let bytes = memory
            .bytes_from(range.start)
            .get(..(range.end - range.start) as usize)
            .ok_or(range.start)?;
        let mut decoder = Decoder::with_ip(64, bytes, range.start.0, DecoderOptions::NONE);
        while decoder.can_decode() {
            let iced = decoder.decode();
            if iced.is_invalid() {
                return Err(Address(iced.ip()));
            }
            let mut raw = Raw::linked(memory, iced);
            if memory.relocatable {
                raw.relocate(memory, &decoder);
            }
            each(classify(raw));
        }
        Ok(())
    }

    fn step(_: &Memory, decoded: &mut Decoded<Raw>, registers: &mut Registers) -> Option<Value> {
        let raw = &decoded.raw;
        let value = |operand| raw.value(operand, registers);
        let (holder, result) = match raw.iced.mnemonic() {
            Mnemonic::Call => {
                registers.clobber(CALLER_SAVED);
                return None;
            }
            Mnemonic::Jmp => (Holder::JumpTarget, value(0)),
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Push => return None,
            Mnemonic::Mov | Mnemonic::Movsxd => (raw.holder(0)?, value(1)),
            Mnemonic::Add => (raw.holder(0)?, Value::add(value(0), value(1), 0)),
            Mnemonic::Lea => {
                let [base, index] = raw.address_registers(registers);
                let sum = raw.iced.memory_index() != Register::None && raw.memory.is_none();
                (
                    raw.holder(0)?,
                    if sum { Value::add(base, index, 0) } else { raw.address(registers) },
                )
            }
            _ => (raw.holder(0)?, None),
        };
        registers.set(holder, result);
        result
    }

    /// Entries are 32 or 64 bits wide, so the first that is not code ends a table well enough.
    fn table_bound(_: &[Decoded<Raw>]) -> Option<u64> {
        None
    }

    fn hash(decoded: &Decoded<Raw>, operands: &mut Operands<'_>) -> u64 {
        let raw @ Raw { iced, .. } = &decoded.raw;
        let memory = operands.memory;
        if let Some(callee) = decoded.destination {
            operands.callee(Self::through_plt(memory, callee));
            return MNEMONICS[iced.mnemonic() as usize];
        }
        if let Some(place) = raw.materialised_address() {
            operands.push(REGISTERS[iced.op0_register().full_register() as usize]);
            operands.place(Self::through_plt(memory, place), None);
            return MNEMONICS[Mnemonic::Lea as usize];
        }
        let prefixes = [
            (iced.has_lock_prefix(), "lock"),
            (iced.has_rep_prefix(), "rep"),
            (iced.has_repne_prefix(), "repne"),
        ];
        for (_, prefix) in prefixes.into_iter().filter(|(present, _)| *present) {
            operands.push(mix_bytes(prefix.as_bytes()));
        }
        for operand in 0..iced.op_count() {
            match (iced.op_kind(operand), iced.try_immediate(operand), raw.immediate) {
                (OpKind::Register, ..) => {
                    operands.push(REGISTERS[iced.op_register(operand) as usize])
                }
                (OpKind::Memory, ..) => raw.hash_memory(operands),
                (_, Ok(_), Some(place)) => operands.place(Self::through_plt(memory, place), None),
                (_, Ok(value), None) => {
                    operands.number(Tag::Immediate, value);
                    if iced.op0_register() != Register::RSP {
                        operands.literal(Tag::Immediate, u64::from(value as u32));
                    }
                }
                // A string instruction's operands follow from its mnemonic.
                _ => {}
            }
        }
        MNEMONICS[iced.mnemonic() as usize]
    }

    fn plt_slot(memory: &Memory, entry: Address) -> Option<Address> {
        // `endbr64` may come before the jump.
        let mut decoder =
            Decoder::with_ip(64, memory.bytes_from(entry), entry.0, DecoderOptions::NONE);
        let jump = decoder.iter().take(2).find(|iced| iced.is_jmp_near_indirect())?;
        Some(Address(jump.ip_rel_memory_address()))
    }
}

#[inline(always)]
fn classify(raw: Raw) -> Decoded<Raw> {
    let iced = &raw.iced;
    let padding = matches!(iced.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
    let (flow, indirect) = match iced.flow_control() {
        FlowControl::Call if iced.is_call_near() => (Flow::Call, false),
        FlowControl::IndirectCall => (Flow::Call, true),
        FlowControl::ConditionalBranch => (Flow::Branch, false),
        FlowControl::XbeginXabortXend if iced.mnemonic() == Mnemonic::Xbegin => {
            (Flow::Branch, false)
        }
        FlowControl::UnconditionalBranch => (Flow::Jump, false),
        FlowControl::IndirectBranch => (Flow::Jump, true),
        FlowControl::Return => (Flow::Return, false),
        FlowControl::Exception => (Flow::Trap, false),
        _ if iced.mnemonic() == Mnemonic::Hlt => (Flow::Trap, false),
        _ => (Flow::Next, false),
    };
    let destination = match flow {
        Flow::Call | Flow::Jump if indirect => {
            raw.memory.filter(|got| got.through_got).map(|got| got.place)
        }
        Flow::Call | Flow::Jump | Flow::Branch => raw.immediate,
        _ => None,
    };
    let instruction = Instruction {
        address: Address(iced.ip()),
        size: iced.len() as u8,
        role: Role::of(flow, padding),
        flow,
        indirect,
        condition: (flow == Flow::Branch).then(|| condition(iced.condition_code())).flatten(),
        ..Instruction::default()
    };
    Decoded { instruction, destination, padding, raw }
}

fn condition(code: ConditionCode) -> Option<Condition> {
    Some(match code {
        ConditionCode::e => Condition::Equal,
        ConditionCode::ne => Condition::NotEqual,
        ConditionCode::b | ConditionCode::l | ConditionCode::s => Condition::Less,
        ConditionCode::ae | ConditionCode::ge | ConditionCode::ns => Condition::GreaterOrEqual,
        ConditionCode::a | ConditionCode::g => Condition::Greater,
        ConditionCode::be | ConditionCode::le => Condition::LessOrEqual,
        ConditionCode::o | ConditionCode::p => Condition::Exceptional,
        ConditionCode::no | ConditionCode::np => Condition::Ordinary,
        _ => return None,
    })
}

impl Raw {
    /// Reads the references as they stand in the bytes.
    #[inline(always)]
    fn linked(memory: &Memory, iced: iced_x86::Instruction) -> Self {
        let mut raw = Self { iced, memory: None, immediate: None };
        for operand in 0..iced.op_count() {
            match iced.op_kind(operand) {
                OpKind::NearBranch64 => {
                    raw.immediate = Some(Place::At(Address(iced.near_branch64())))
                }
                OpKind::Memory if iced.is_ip_rel_memory_operand() => {
                    raw.memory = Some(memory.reference(Address(iced.ip_rel_memory_address())));
                }
                OpKind::Memory => {
                    let place = memory.absolute(iced.memory_displacement64());
                    raw.memory = place.map(|place| Reference { place, through_got: false });
                }
                // Masks and multipliers are not addresses, whatever their value.
                OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64
                    if matches!(
                        iced.mnemonic(),
                        Mnemonic::Mov
                            | Mnemonic::Push
                            | Mnemonic::Cmp
                            | Mnemonic::Add
                            | Mnemonic::Sub
                    ) =>
                {
                    raw.immediate = memory.absolute(iced.immediate(operand));
                }
                _ => {}
            }
        }
        raw
    }

    /// Replaces the references that an object leaves to the linker.
    fn relocate(&mut self, memory: &Memory, decoder: &Decoder<'_>) {
        let (start, end) = (Address(self.iced.ip()), Address(self.iced.next_ip()));
        for relocation in memory.relocations_in(start..end) {
            let through_got = matches!(
                relocation.r_type,
                elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX
            );
            let relative = through_got
                || matches!(relocation.r_type, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
            let place = memory
                .place_of(relocation, if relative { (end - relocation.address) as i64 } else { 0 });
            let offsets = decoder.get_constant_offsets(&self.iced);
            if offsets.has_displacement()
                && start + offsets.displacement_offset() as u64 == relocation.address
            {
                self.memory = Some(Reference { place, through_got });
            } else if relocation.address != start {
                self.immediate = Some(place);
            }
        }
    }

    /// The place whose address this puts in a register. Linkers turn one way into another.
    fn materialised_address(&self) -> Option<Place> {
        let iced = &self.iced;
        match (iced.mnemonic(), iced.op0_kind(), self.memory) {
            (Mnemonic::Lea, _, Some(reference)) if iced.is_ip_rel_memory_operand() => {
                Some(reference.place)
            }
            (Mnemonic::Mov, OpKind::Register, Some(reference)) => {
                reference.through_got.then_some(reference.place)
            }
            (Mnemonic::Mov, OpKind::Register, None) => self.immediate,
            _ => None,
        }
    }

    fn hash_memory(&self, operands: &mut Operands<'_>) {
        let iced = &self.iced;
        let (base, index) = (iced.memory_base(), iced.memory_index());
        let size = iced.memory_size().size();
        operands.push(REGISTERS[base as usize]);
        operands.push(REGISTERS[index as usize]);
        operands.push((size as u64) << 8 | u64::from(iced.memory_index_scale()));
        if matches!(iced.segment_prefix(), Register::FS | Register::GS) {
            // The linker decides where a thread-local variable goes.
            operands.push(REGISTERS[iced.segment_prefix() as usize]);
        } else if let Some(reference) = self.memory {
            let exact = matches!(base, Register::None | Register::RIP) && index == Register::None;
            operands.place(
                reference.place,
                (exact && !reference.through_got && size > 0).then_some(size),
            );
        } else {
            let displacement = iced.memory_displacement64();
            operands.number(Tag::Displacement, displacement);
            let on_stack =
                base == Register::RSP || base == Register::RBP && (displacement as i64) < 0;
            if !on_stack && displacement != 0 {
                operands.literal(Tag::Displacement, displacement);
            }
        }
    }

    fn holder(&self, operand: u32) -> Option<Holder> {
        let iced = &self.iced;
        match iced.op_kind(operand) {
            OpKind::Register => register(iced.op_register(operand)),
            OpKind::Memory if iced.memory_index() == Register::None => {
                let base = Some(iced.memory_base())
                    .filter(|base| matches!(base, Register::RSP | Register::RBP))?;
                Some(Holder::Slot(base.number() as u8, iced.memory_displacement32() as i32))
            }
            _ => None,
        }
    }

    fn address_registers(&self, registers: &Registers) -> [Option<Value>; 2] {
        [self.iced.memory_base(), self.iced.memory_index()]
            .map(|name| registers.get(register(name)?))
    }

    /// The address of the memory operand.
    fn address(&self, registers: &Registers) -> Option<Value> {
        let [base, index] = self.address_registers(registers);
        let indexed = self.iced.memory_index() != Register::None;
        match self.memory {
            Some(reference) if self.iced.is_ip_rel_memory_operand() => {
                reference.place.address().map(Value::Address)
            }
            Some(reference) => reference.place.address().map(Value::Indexed),
            None if self.iced.memory_displacement64() != 0 => None,
            None if indexed => Value::index(base, index),
            None => base,
        }
    }

    fn value(&self, operand: u32, registers: &Registers) -> Option<Value> {
        if let Some(known) = self.holder(operand).and_then(|holder| registers.get(holder)) {
            return Some(known);
        }
        match self.iced.op_kind(operand) {
            OpKind::Register | OpKind::NearBranch64 => None,
            OpKind::Memory if self.memory.is_some_and(|got| got.through_got) => {
                self.address(registers)
            }
            OpKind::Memory => {
                let size = Some(self.iced.memory_size().size() as u8)
                    .filter(|size| matches!(size, 4 | 8))?;
                Value::load(self.address(registers), size, true)
            }
            _ => self.immediate?.address().map(Value::Address),
        }
    }
}

fn register(name: Register) -> Option<Holder> {
    name.is_gpr().then(|| Holder::Register(name.full_register().number() as u8))
}
