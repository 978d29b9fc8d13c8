//! What a discriminator means to the sample profile loader.

use crate::binary::Elf;
use crate::program::{Location, Source};

/// How a build's discriminators are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discriminators {
    /// LLVM's default: a base discriminator, then a duplication factor, each prefix-encoded.
    Packed,
    /// LLVM's `-enable-fs-discriminator`: a base in the low byte, then bits from late passes.
    FlowSensitive,
    /// GCC's: just a number.
    Plain,
}

impl Discriminators {
    /// Those of the code that LLVM generated in `elf`.
    pub fn of(elf: &Elf) -> Self {
        let mut symbols = elf.symbols.iter().chain(&elf.dynamic_symbols);
        if symbols.any(|symbol| &*symbol.name == "__llvm_fs_discriminator__") {
            Self::FlowSensitive
        } else {
            Self::Packed
        }
    }

    /// The part that tells source operations on one line apart, but not copies of one.
    pub fn base(self, raw: u32) -> u32 {
        match self {
            Self::Packed if !is_pseudo_probe(raw) => component(raw).0,
            Self::FlowSensitive => raw & 0xff,
            _ => raw,
        }
    }

    /// The part that a profile records.
    pub fn key(self, raw: u32) -> u32 {
        if self == Self::FlowSensitive { raw } else { self.base(raw) }
    }

    /// How many copies the loader takes an instruction to have.
    pub fn duplication_factor(self, raw: u32) -> u32 {
        match self {
            Self::Packed if !is_pseudo_probe(raw) => component(component(raw).1).0.max(1),
            _ => 1,
        }
    }
}

/// A call's pseudo probe takes the place of its discriminator.
fn is_pseudo_probe(raw: u32) -> bool {
    raw & 7 == 7 && raw > 7
}

/// The lowest component of a packed discriminator, and the rest.
fn component(raw: u32) -> (u32, u32) {
    let low = raw >> 1 & 0x1f;
    match (raw & 1, raw & 0x40) {
        (1, _) => (0, raw >> 1),
        (_, 0) => (low, raw >> 7),
        _ => (raw >> 2 & 0xfe0 | low, raw >> 14),
    }
}

/// A location's line, counted from its function's, in the 16 bits that a profile has for it.
pub fn line_offset(source: &Source, location: Location) -> u16 {
    location.line.wrapping_sub(source.scopes[location.scope].decl_line) as u16
}

#[cfg(test)]
mod tests {
    use super::Discriminators::{FlowSensitive, Packed};

    #[test]
    fn unpacks_a_base_and_a_duplication_factor() {
        let unpack = |raw| (Packed.key(raw), Packed.duplication_factor(raw));
        assert_eq!(unpack(0), (0, 1));
        assert_eq!(unpack(4), (2, 1));
        assert_eq!(unpack(17), (0, 4));
        assert_eq!(unpack(1026), (1, 4));
        // 33 needs the long form, which is 14 bits wide.
        assert_eq!(unpack(0xc2 | 16 << 14), (33, 8));
    }

    #[test]
    fn flow_sensitive_copies_share_a_base_but_not_a_key() {
        assert_eq!([FlowSensitive.base(0x2b01), FlowSensitive.key(0x2b01)], [1, 0x2b01]);
        assert_eq!(FlowSensitive.duplication_factor(1026), 1);
    }
}
