//! The mixer, the fold and the blended block hash. Pure, and frozen: these values are stored.

use std::fmt;

/// LLVM's `hash_16_bytes`.
pub const fn mix(low: u64, high: u64) -> u64 {
    const K: u64 = 0x9ddf_ea08_eb38_2d69;
    const fn scramble(x: u64) -> u64 {
        let x = x.wrapping_mul(K);
        x ^ (x >> 47)
    }
    scramble(high ^ scramble(low ^ high)).wrapping_mul(K)
}

/// The exclusive or of a value's four 16-bit words.
pub const fn fold(value: u64) -> u16 {
    let half = value ^ (value >> 32);
    (half ^ (half >> 16)) as u16
}

/// Inputs of [`mix`] with the outputs that LLVM pins.
pub const MIX_VECTORS: [(u64, u64, u64); 2] =
    [(1, 2, 9_684_580_150_926_652_833), (u64::MAX, u64::MAX - 1, 7_819_786_907_124_864_172)];

/// Inputs of [`fold`] with the outputs that LLVM pins.
pub const FOLD_VECTORS: [(u64, u16); 2] = [(1, 1), (12_345_678, 25_074)];

const _: () = {
    assert!(mix(MIX_VECTORS[0].0, MIX_VECTORS[0].1) == MIX_VECTORS[0].2);
    assert!(mix(MIX_VECTORS[1].0, MIX_VECTORS[1].1) == MIX_VECTORS[1].2);
    assert!(fold(FOLD_VECTORS[0].0) == FOLD_VECTORS[0].1);
    assert!(fold(FOLD_VECTORS[1].0) == FOLD_VECTORS[1].1);
};

/// Hashes text or data: its length, then each little-endian word, the last padded with zeros.
pub fn mix_bytes(bytes: &[u8]) -> u64 {
    bytes.chunks(8).fold(bytes.len() as u64, |hash, chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        mix(hash, u64::from_le_bytes(word))
    })
}

/// One of the four 16-bit parts of a [`BlendedHash`], from low to high.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    /// The block's size or position, in instructions.
    Offset,
    /// Its opcodes.
    Opcodes,
    /// Its opcodes with their operands.
    Instructions,
    /// Its opcodes with those of its successors and predecessors.
    Neighbours,
}

impl Field {
    /// All four, from low to high.
    pub const ALL: [Self; 4] = [Self::Offset, Self::Opcodes, Self::Instructions, Self::Neighbours];
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["offset", "opcodes", "instructions", "neighbours"][*self as usize])
    }
}

/// The hash of a machine basic block, laid out as LLVM's `BlendedBlockHash`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct BlendedHash(pub u64);

impl BlendedHash {
    /// Folds and packs the values of the four fields, given from low to high.
    pub fn blend(fields: [u64; 4]) -> Self {
        Self(fields.iter().rev().fold(0, |hash, &field| hash << 16 | u64::from(fold(field))))
    }

    /// One field's value.
    pub fn field(self, field: Field) -> u16 {
        (self.0 >> (16 * field as u32)) as u16
    }

    /// LLVM's distance, or `None` if the opcodes differ. Equal neighbours count most, then equal
    /// instructions, then a near offset.
    pub fn distance(self, other: Self) -> Option<u64> {
        let differs = |field| u64::from(self.field(field) != other.field(field));
        let apart = self.field(Field::Offset).abs_diff(other.field(Field::Offset));
        (differs(Field::Opcodes) == 0).then(|| {
            differs(Field::Neighbours) << 32 | differs(Field::Instructions) << 16 | u64::from(apart)
        })
    }
}

impl fmt::Display for BlendedHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_pack_from_low_to_high() {
        let hash = BlendedHash::blend([1, 2 << 16, 3 << 32, 12_345_678]);
        assert_eq!(hash.to_string(), "0x61f2000300020001");
        assert_eq!(Field::ALL.map(|field| hash.field(field)), [1, 2, 3, 25_074]);
    }

    #[test]
    fn distance_ranks_neighbours_over_instructions_over_offset() {
        let distance =
            |fields| BlendedHash::blend([5, 1, 1, 1]).distance(BlendedHash::blend(fields));
        assert_eq!(distance([5, 2, 1, 1]), None);
        assert_eq!(distance([2, 1, 1, 1]), Some(3));
        assert!(distance([65_535, 1, 1, 1]) < distance([5, 1, 2, 1]));
        assert!(distance([65_535, 1, 2, 1]) < distance([5, 1, 1, 2]));
    }
}
