//! Reads the usual kind of entry with AVX2, converting both of its addresses at once.
//!
//! An entry's addresses nearly always have as many digits as those of the one before. So their
//! widths are only checked, and are looked for again when that fails.

use std::arch::x86_64::*;

use super::entries::{Stack, flags};
use crate::samples::prefetch;
use crate::samples::tally::Entry;

/// How many bytes before an entry are read: its first address is loaded by its end.
const BEFORE: usize = 16;
/// The search for the next line's end then finds that line in the cache.
const AHEAD: usize = 4096;

/// An entry and the text around it: two addresses of 16 digits, and 64 bytes after them.
type Around = [u8; BEFORE + 104];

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
    let limit = end.min((text.len() + BEFORE + 1).saturating_sub(size_of::<Around>()));
    // SAFETY: each `start` given is from `BEFORE` to below `limit`, so all of it lies in `text`.
    let around = |start: usize| unsafe { &*text.as_ptr().add(start - BEFORE).cast::<Around>() };
    while (BEFORE..limit).contains(&start)
        && let Some(widths) = Widths::of(around(start))
    {
        entries.reserve(64);
        let mut count = 0;
        for slot in entries.spare_capacity_mut() {
            let Some((entry, size)) = widths.entry(around(start)) else { break };
            prefetch(text, start + AHEAD);
            slot.write(entry);
            (count, start) = (count + 1, start + size);
            if start >= limit {
                break;
            }
        }
        if count == 0 {
            break;
        }
        // SAFETY: that many have just been written.
        unsafe { entries.set_len(entries.len() + count) };
    }
    start.min(end)
}

/// Where an entry's two addresses end.
struct Widths {
    /// The offsets of the slashes after them: at most 18 and 37.
    first: usize,
    second: usize,
    /// Which of the 16 bytes before each slash are digits.
    digits: __m256i,
}

/// A bit for each of 32 bytes that passes a test.
#[inline]
#[target_feature(enable = "avx2")]
fn mask(bytes: &[u8], test: impl Fn(__m256i) -> __m256i) -> u64 {
    // SAFETY: the slice has 32 bytes.
    let bytes = unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) };
    (_mm256_movemask_epi8(test(bytes)) as u32).into()
}

/// How far it is to the end of the first run of white space, if that is among 64 bytes.
#[inline]
#[target_feature(enable = "avx2,bmi1")]
fn past_spaces(text: &[u8]) -> Option<usize> {
    // Each kind of white space is at the position of its own low four bits.
    let table = _mm_setr_epi8(32, 0, 0, 0, 0, 0, 0, 0, 0, 9, 10, 0, 12, 13, 0, 0);
    let table = _mm256_broadcastsi128_si256(table);
    let is_space = |bytes| _mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, bytes), bytes);
    let past = |spaces: u64| (spaces << 1 & !spaces).trailing_zeros() as usize;
    let near = mask(text, is_space);
    if past(near) < 32 {
        return Some(past(near));
    }
    Some(past(near | mask(&text[32..], is_space) << 32)).filter(|&size| size < 64)
}

impl Widths {
    #[inline]
    #[target_feature(enable = "avx2,bmi1")]
    fn of(around: &Around) -> Option<Self> {
        let is_slash = |bytes| _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'/' as i8));
        let slashes =
            mask(&around[BEFORE..], is_slash) | mask(&around[BEFORE + 32..], is_slash) << 32;
        let first = slashes.trailing_zeros() as usize;
        let second = (slashes & slashes.wrapping_sub(1)).trailing_zeros() as usize;
        let [from, to] = [first.wrapping_sub(2), second.wrapping_sub(first + 3)];
        let counts = _mm256_set_m128i(_mm_set1_epi8(to as i8), _mm_set1_epi8(from as i8));
        let from_end = _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        let digits = _mm256_cmpgt_epi8(counts, _mm256_broadcastsi128_si256(from_end));
        ((1..=16).contains(&from) && (1..=16).contains(&to)).then_some(Self {
            first,
            second,
            digits,
        })
    }

    /// The entry, if it has these widths, and its size with the spaces after it.
    #[inline]
    #[target_feature(enable = "avx2,bmi1")]
    fn entry(&self, around: &Around) -> Option<(Entry, usize)> {
        // These change nothing, but show the compiler that all below is in bounds.
        let (first, second) = (self.first.min(18), self.second.min(37));
        let text = &around[BEFORE..];
        if text[..2] != *b"0x" || text[first..][..3] != *b"/0x" || text[second] != b'/' {
            return None;
        }
        let (mispredicted, not_taken) = flags(&text[second + 1..][..3])?;
        let size = second + past_spaces(&text[second..][..64])?;

        let [from, to] = [first, second].map(|slash| around[slash..][..BEFORE].as_ptr().cast());
        // SAFETY: both slices have 16 bytes.
        let bytes = unsafe { _mm256_loadu2_m128i(to, from) };
        // Each of these is a byte's value if it is of that kind, and otherwise more than 15.
        let all = |byte: u8| _mm256_set1_epi8(byte as i8);
        let decimal = _mm256_subs_epu8(_mm256_add_epi8(bytes, all(0xff - b'9')), all(6));
        let decimal = _mm256_add_epi8(decimal, all(0x10));
        let letter = _mm256_sub_epi8(_mm256_or_si256(bytes, all(0x20)), all(b'a'));
        let letter = _mm256_adds_epu8(letter, all(10));
        let nibbles = _mm256_and_si256(_mm256_min_epu8(decimal, letter), self.digits);
        if _mm256_testz_si256(nibbles, all(0xf0)) == 0 {
            return None;
        }
        let pairs = _mm256_maddubs_epi16(nibbles, _mm256_set1_epi16(0x0110));
        let little_endian = _mm256_shuffle_epi8(pairs, _mm256_set1_epi64x(0x0002_0406_080a_0c0e));
        let from = _mm256_extract_epi64::<0>(little_endian) as u64;
        let to = _mm256_extract_epi64::<2>(little_endian) as u64;
        Some((Entry { from, to, mispredicted, not_taken }, size))
    }
}
