//! Decision IDs: the hash of Go's `internal/bisect`, chained over an inline stack as its
//! `pgohash` does. Patterns that users keep depend on every byte that goes in.

use std::fmt;

/// 64-bit FNV-1a over a list of values, with nothing between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl Id {
    /// The hash of nothing, and the position outside every function.
    pub const BASIS: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.as_ref().iter().fold(self.0, step))
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(number.to_le_bytes())
    }

    /// The position one frame further in.
    pub fn frame(self, function: &str, line: u64, discriminator: u64) -> Self {
        Self::BASIS.number(self.0).bytes(function).number(line).number(discriminator)
    }

    /// The ID of a decision at this position.
    pub fn decision(self, kind: &str, detail: &str) -> Self {
        Self::BASIS.number(self.0).bytes(kind).bytes(detail)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are Go 1.26's.
    #[test]
    fn hashes_are_those_of_go() {
        let start = Id::BASIS;
        for (hash, expected) in [
            (start.bytes("a"), "af63dc4c8601ec8c"),
            (start.bytes("ab").bytes("c"), "e71fa2190541574b"),
            (start.bytes("abc"), "e71fa2190541574b"),
            (start.number(1), "89cd31291d2aefa4"),
            (start.number(-1i64 as u64), "8cf51a8bfca3883d"),
            (start.bytes(1u32.to_le_bytes()), "ad2aca7747985764"),
            (start.bytes("main.c").number(42), "a23a55567b48f109"),
            (start.frame("a.go", 34, 12).decision("inline", ""), "38abe59621c295d3"),
        ] {
            assert_eq!(hash.to_string(), expected);
        }
    }
}
