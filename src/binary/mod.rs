//! ELF files: their sections and symbols, the address map, decoding and CFG recovery.

mod elf;

pub use elf::{Elf, Machine, Relocation, Section, Symbol};
