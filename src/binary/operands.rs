//! Operand hashes of the `portable` scheme, with addresses replaced by what they refer to.
//! These values are frozen; docs/schemes.md defines them.

use super::memory::{Memory, Place};
use crate::hash::{mix, mix_bytes};
use crate::program::base_name;

/// Shorter text cannot be told from a table of small numbers.
const MIN_STRING: usize = 4;
const MAX_STRING: usize = 256;

/// Keeps operands of different kinds apart.
#[derive(Clone, Copy)]
pub enum Tag {
    Immediate = 1,
    Displacement = 2,
    Symbol = 3,
    String = 4,
    Constant = 5,
    Anonymous = 6,
}

/// Collects one instruction's operand hashes and literals.
pub struct Operands<'a> {
    pub memory: &'a Memory,
    pub hashes: &'a mut Vec<u64>,
    pub literals: [Option<u32>; 2],
    /// Rust's strings have no terminator, so what follows one depends on the link order.
    pub terminated_strings: bool,
}

impl Operands<'_> {
    pub fn push(&mut self, hash: u64) {
        self.hashes.push(hash);
    }

    /// Notes something that should survive recompiling, such as a constant or a field's offset.
    pub fn literal(&mut self, tag: Tag, value: u64) {
        if let Some(free) = self.literals.iter_mut().find(|literal| literal.is_none()) {
            *free = Some(mix(tag as u64, value) as u32);
        }
    }

    pub fn number(&mut self, tag: Tag, value: u64) {
        self.push(mix(tag as u64, value));
    }

    /// The target of a call, which is recorded as a call and not as a literal.
    pub fn callee(&mut self, place: Place) {
        if let Some((name, 0)) = self.memory.name_of(place) {
            return self.number(Tag::Symbol, mix(mix_bytes(name.as_bytes()), 0));
        }
        self.place(place, None);
        self.literals = [None; 2];
    }

    /// An operand that takes a place's address, or that reads or writes `size` bytes there.
    pub fn place(&mut self, place: Place, size: Option<usize>) {
        let memory = self.memory;
        if let Some((name, offset)) = memory.name_of(place) {
            // Compilers take addresses just outside an array, as `array - 8` for a loop from 1,
            // and which symbol those fall in is up to the linker.
            if size.is_none() && offset != 0 {
                self.number(Tag::Anonymous, 0);
            } else {
                self.number(Tag::Symbol, mix(mix_bytes(name.as_bytes()), offset as u64));
            }
            return self.literal(Tag::Symbol, mix_bytes(base_name(name).as_bytes()));
        }
        let bytes = place.address().map_or(&[][..], |address| memory.constant_from(address));
        let content = match size {
            Some(size) => bytes.get(..size).map(|constant| (Tag::Constant, constant)),
            None => {
                string(bytes).filter(|_| self.terminated_strings).map(|text| (Tag::String, text))
            }
        };
        let Some((tag, content)) = content else { return self.number(Tag::Anonymous, 0) };
        self.number(tag, mix_bytes(content));
        self.literal(tag, mix_bytes(content));
    }
}

/// The C string that `bytes` start with, up to a limit.
fn string(bytes: &[u8]) -> Option<&[u8]> {
    let bytes = &bytes[..bytes.len().min(MAX_STRING)];
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let length = bytes.iter().take_while(|byte| is_text(byte)).count();
    (length >= MIN_STRING && (length == MAX_STRING || bytes.get(length) == Some(&0)))
        .then(|| &bytes[..length])
}
