//! The entries of a branch stack.
//!
//! ```text
//! 0x10/0x20/P/-/-/5                    predicted; M is mispredicted, and PN or MN not taken
//! 0x10/0x20/P/-/-/5/CALL/-             later versions add fields
//! 0x10(/x/my app)/0x20([unknown])/P/…  with the `dso` column
//! ```

use memchr::memchr2_iter;

use crate::samples::tally::Entry;
use crate::samples::{digit, number};

/// Turns a number and the file that it is said to be in into an address.
pub type Resolve<'a> = &'a mut dyn FnMut(u64, &[u8]) -> u64;

/// The offset of a line's first entry.
pub fn find(line: &[u8]) -> Option<usize> {
    memchr2_iter(b'x', b'X', line).filter_map(|x| x.checked_sub(1)).find(|&start| {
        let opens = line[start] == b'0' && (start == 0 || line[start - 1].is_ascii_whitespace());
        opens
            && matches!(
                line[start + 2..].iter().find(|&&byte| digit(byte) == 16),
                Some(b'/' | b'(')
            )
    })
}

/// A part of a line. The text around it lets vectors read past its ends.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub text: &'a [u8],
    pub start: usize,
    pub end: usize,
}

impl Stack<'_> {
    /// Replaces `entries` with the stack's, or gives `None` if one is malformed.
    pub fn parse(mut self, entries: &mut Vec<Entry>, resolve: Resolve) -> Option<()> {
        entries.clear();
        let mut is_plain = true;
        loop {
            #[cfg(target_arch = "x86_64")]
            if is_plain {
                self.start = super::vector::parse(self, entries);
            }
            let rest = self.text[self.start..self.end].trim_ascii_start();
            if !matches!(rest, [b'0', b'x' | b'X', ..]) {
                // Other columns may follow the stack, but no more of it.
                return (rest.is_empty() || find(rest).is_none()).then_some(());
            }
            let mut resolve = |number, file: &[u8]| {
                is_plain = false;
                resolve(number, file)
            };
            let (entry, rest) = entry(rest, &mut resolve)?;
            entries.push(entry);
            self.start = self.end - rest.trim_ascii_start().len();
        }
    }
}

/// An address and the slash after it. `follows` tells that slash from one in a path.
fn address<'a>(
    text: &'a [u8],
    follows: fn(&[u8]) -> bool,
    resolve: Resolve,
) -> Option<(u64, &'a [u8])> {
    let [b'0', b'x' | b'X', text @ ..] = text else { return None };
    let (digits, rest) = text.split_at(text.iter().position(|&byte| digit(byte) == 16)?);
    let value = number(digits, 16)?;
    if let Some(rest) = rest.strip_prefix(b"/") {
        return Some((value, rest));
    }
    let rest = rest.strip_prefix(b"(")?;
    let closes = |&at: &usize| rest[at + 1..].strip_prefix(b"/").is_some_and(follows);
    let close = memchr::memchr_iter(b')', rest).find(closes)?;
    Some((resolve(value, &rest[..close]), &rest[close + 2..]))
}

/// Whether a branch was mispredicted, and whether it was not taken.
#[inline]
pub fn flags(text: &[u8]) -> Option<(bool, bool)> {
    match *text {
        [flag @ (b'P' | b'M' | b'-'), b'/', ..] => Some((flag == b'M', false)),
        [flag @ (b'P' | b'M' | b'-'), b'N', b'/', ..] => Some((flag == b'M', true)),
        _ => None,
    }
}

fn entry<'a>(text: &'a [u8], resolve: Resolve) -> Option<(Entry, &'a [u8])> {
    let (from, rest) = address(text, |rest| matches!(rest, [b'0', b'x' | b'X', ..]), resolve)?;
    let (to, rest) = address(rest, |rest| flags(rest).is_some(), resolve)?;
    let (mispredicted, not_taken) = flags(rest)?;
    let end = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
    Some((Entry { from, to, mispredicted, not_taken }, &rest[end..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(before: &str, line: &str, after: &str) -> Option<Vec<Entry>> {
        let text = [before, line, after].concat();
        let stack =
            Stack { text: text.as_bytes(), start: before.len(), end: before.len() + line.len() };
        let mut entries = Vec::new();
        stack.parse(&mut entries, &mut |number, file| number + file.len() as u64).map(|()| entries)
    }

    /// Without vectors.
    fn one_by_one(line: &str) -> Option<Vec<Entry>> {
        let mut rest = line.as_bytes();
        let mut entries = Vec::new();
        while matches!(rest.trim_ascii_start(), [b'0', b'x' | b'X', ..]) {
            let (next, after) = entry(rest.trim_ascii_start(), &mut |number, _| number)?;
            entries.push(next);
            rest = after;
        }
        find(rest).is_none().then_some(entries)
    }

    #[test]
    fn every_form_of_entry_is_read() {
        let line = "0x10/0xAb/P/-/-/5  0x1/0x2/M/X/A/0/CALL/NON_SPEC_CORRECT_PATH \
                    0x3/0x4/MN/-/-/1//- 0x10(/a (b)/c)/0x20([unknown])/-/-/-/0/ insn: 90";
        let expected = [
            (0x10, 0xab, false, false),
            (1, 2, true, false),
            (3, 4, true, true),
            (0x18, 0x29, false, false),
        ]
        .map(|(from, to, mispredicted, not_taken)| Entry {
            from,
            to,
            mispredicted,
            not_taken,
        });
        assert_eq!(parse(&" ".repeat(20), line, &"\n".repeat(80)).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn vectors_agree_with_reading_one_by_one(
            line in "(0[xX][0-9a-fA-F]{1,17}/0x[0-9a-f]{1,16}/[PM-]N?/-/-/[0-9]{1,4}(/[A-Z_]{0,30})?[ \t\r]{1,3}){1,5}",
            damage in prop::option::of((any::<prop::sample::Index>(), "[\x01-\x09\x0b-\x27\x2a-\x7f]?")),
        ) {
            let mut line = line;
            if let Some((at, with)) = damage {
                let at = at.index(line.len());
                line.replace_range(at..=at, &with);
            }
            let after = "\n0x1/0x2/P/-/-/0 ".repeat(8);
            prop_assert_eq!(parse("0x1/0x2/P/-/-/0 abcdef\n", &line, &after), one_by_one(&line));
        }
    }
}
