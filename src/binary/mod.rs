//! ELF files: their sections and symbols, the address map, decoding and CFG recovery.
//!
//! An [`Elf`] is the file. An [`Image`] adds its functions, and decodes each into a `Body`.

mod aarch64;
mod address_map;
mod blocks;
mod disassembly;
mod elf;
mod image;
mod isa;
mod listing;
mod memory;
mod operands;
mod registers;
mod routines;
mod survey;
mod unwind;
mod x86;

pub use disassembly::{Disassembler, Disassembly};
pub use elf::{Elf, Machine, Relocation, Section, Symbol, foreign_format, hex};
pub use image::Image;
pub use routines::Routine;
