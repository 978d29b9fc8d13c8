//! Reads the usual kind of entry with AVX2: masks of 64 bytes find its fields, and both of its
//! addresses are converted at once.

use std::arch::x86_64::*;

use super::entries::{Stack, flags};
use crate::samples::tally::Entry;

/// Reads entries for as long as they are of the usual kind, and returns where it stopped.
pub fn parse(stack: Stack, entries: &mut Vec<Entry>) -> usize {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1")) {
        return stack.start;
    }
    // SAFETY: the processor has the features.
    unsafe { parse_with_avx2(stack, entries) }
}

#[target_feature(enable = "avx2,bmi1")]
fn parse_with_avx2(Stack { text, mut start, end }: Stack, entries: &mut Vec<Entry>) -> usize {
    while start < end
        && let Some(around) = text.get(start.wrapping_sub(BEFORE)..).and_then(<[u8]>::first_chunk)
        && let Some((entry, size)) = entry(around)
    {
        // The search for the next line's end then finds that line in the cache.
        _mm_prefetch::<_MM_HINT_T0>(around.as_ptr().wrapping_add(AHEAD).cast());
        entries.push(entry);
        start += size;
    }
    start.min(end)
}

/// How many bytes before an entry are read: its first address is loaded by its end.
const BEFORE: usize = 16;
const AHEAD: usize = 4096;

/// The entry after the first `BEFORE` bytes, and its size with the spaces after it.
#[inline]
#[target_feature(enable = "avx2,bmi1")]
fn entry(around: &[u8; BEFORE + 72]) -> Option<(Entry, usize)> {
    let text = &around[BEFORE..];
    // SAFETY: `text` has 72 bytes.
    let halves = unsafe { [0, 32].map(|at| _mm256_loadu_si256(text.as_ptr().add(at).cast())) };
    let mask = |low, high| {
        u64::from(_mm256_movemask_epi8(low) as u32)
            | u64::from(_mm256_movemask_epi8(high) as u32) << 32
    };
    let equal = |byte: u8| {
        let byte = _mm256_set1_epi8(byte as i8);
        mask(_mm256_cmpeq_epi8(halves[0], byte), _mm256_cmpeq_epi8(halves[1], byte))
    };
    let (slashes, spaces) = (equal(b'/'), equal(b' '));
    // As signed bytes, those of other scripts are below the space too.
    let limit = _mm256_set1_epi8(b' ' as i8 + 1);
    let ends = mask(_mm256_cmpgt_epi8(limit, halves[0]), _mm256_cmpgt_epi8(limit, halves[1]));

    let first = slashes.trailing_zeros() as usize;
    let second = (slashes & slashes.wrapping_sub(1)).trailing_zeros() as usize;
    let (from_digits, to_digits) = (first.wrapping_sub(2), second.wrapping_sub(first + 3));
    // Adding the first end to the spaces carries it past those that follow the entry.
    let end = ends & ends.wrapping_neg();
    let size = (spaces.wrapping_add(end) & !spaces).trailing_zeros() as usize;
    if from_digits.wrapping_sub(1) >= 16 || to_digits.wrapping_sub(1) >= 16 || size == 64 {
        return None;
    }
    if text[..2] != *b"0x"
        || text[first + 1..][..2] != *b"0x"
        || spaces & end == 0 && text[size] != b'\n'
    {
        return None;
    }
    let (mispredicted, not_taken) = flags(&text[second + 1..][..3])?;

    // SAFETY: each load ends at a slash among the first 38 bytes of `text`, and so starts in `around`.
    let digits = unsafe {
        _mm256_loadu2_m128i(around.as_ptr().add(second).cast(), around.as_ptr().add(first).cast())
    };
    let counts = _mm256_set_m128i(_mm_set1_epi8(to_digits as i8), _mm_set1_epi8(from_digits as i8));
    let reversal = _mm256_broadcastsi128_si256(_mm_set_epi8(
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
    ));
    let wanted = _mm256_cmpgt_epi8(counts, reversal);
    let below = |bytes, first: u8, count: u8| {
        let value = _mm256_sub_epi8(bytes, _mm256_set1_epi8(first as i8));
        _mm256_cmpeq_epi8(_mm256_min_epu8(value, _mm256_set1_epi8(count as i8 - 1)), value)
    };
    let letters = below(_mm256_or_si256(digits, _mm256_set1_epi8(0x20)), b'a', 6);
    if _mm256_testc_si256(_mm256_or_si256(below(digits, b'0', 10), letters), wanted) == 0 {
        return None;
    }
    let nibbles = _mm256_add_epi8(digits, _mm256_and_si256(letters, _mm256_set1_epi8(9)));
    let nibbles = _mm256_and_si256(nibbles, _mm256_and_si256(wanted, _mm256_set1_epi8(0xf)));
    let bytes = _mm256_maddubs_epi16(nibbles, _mm256_set1_epi16(0x0110));
    let little_endian = _mm256_shuffle_epi8(bytes, _mm256_set1_epi64x(0x0002_0406_080a_0c0e));
    let from = _mm256_extract_epi64::<0>(little_endian) as u64;
    let to = _mm256_extract_epi64::<2>(little_endian) as u64;
    Some((Entry { from, to, mispredicted, not_taken }, size))
}
