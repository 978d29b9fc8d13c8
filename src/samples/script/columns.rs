//! The columns before a branch stack. `-F` chooses them, so each is known by its form:
//!
//! ```text
//! comm  pid/tid  [cpu]  time:  period  event:  ip  symbol  (file)
//! ```

use crate::samples::tally::Sample;
use crate::samples::{hex, number, words};

/// perf pads an address to this width.
const ADDRESS_WIDTH: usize = 16;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Columns<'a> {
    pub sample: Sample<'a>,
    /// The file that holds the IP.
    pub file: Option<&'a [u8]>,
}

struct Word<'a> {
    text: &'a [u8],
    start: usize,
    /// With the spaces before it.
    width: usize,
}

fn id(text: &[u8]) -> Option<u32> {
    if text == b"-1" { Some(u32::MAX) } else { number(text, 10)?.try_into().ok() }
}

/// A process and a thread, as in `7/8`.
pub fn ids(text: &[u8], separator: u8) -> Option<(u32, u32)> {
    let at = text.iter().position(|&byte| byte == separator)?;
    id(&text[..at]).zip(id(&text[at + 1..]))
}

/// Takes a final `(file)` off.
fn split_file(text: &[u8]) -> (&[u8], Option<&[u8]>) {
    let file = text.trim_ascii_end().strip_suffix(b")").and_then(|text| {
        let starts = |three: &[u8]| three == b" (/" || three == b" ([";
        let at = text.windows(3).position(starts)?;
        Some((&text[..at], Some(&text[at + 2..])))
    });
    file.unwrap_or((text, None))
}

/// The address and file of a line of a call chain.
pub fn frame(text: &[u8]) -> (Option<u64>, Option<&[u8]>) {
    (words(text).next().and_then(hex), split_file(text).1)
}

/// `knows` tells whether a number is that of a process or thread of the recording.
pub fn parse<'a>(text: &'a [u8], may_have_ip: bool, knows: &dyn Fn(u32) -> bool) -> Columns<'a> {
    let mut sample = Sample::default();
    if may_have_ip && text.trim_ascii_end().len() >= ADDRESS_WIDTH {
        sample.ip = hex(text.trim_ascii());
        if sample.ip.is_some() {
            return Columns { sample, file: None };
        }
    }
    let (text, file) = split_file(text);
    let mut end = 0;
    let all = words(text).take(32).map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let width = start + word.len() - std::mem::replace(&mut end, start + word.len());
        Word { text: word, start, width }
    });
    let all: Vec<_> = all.collect();

    // A command is padded like an address, and `cc1` is hex, but a pid follows it.
    let is_padded_ip = |(at, word): &(usize, &Word)| {
        let is_comm = *at == 0 && all.get(1).is_some_and(|next| next.text[0].is_ascii_digit());
        word.width >= ADDRESS_WIDTH && hex(word.text).is_some() && !is_comm
    };
    let padded = all.iter().enumerate().rfind(is_padded_ip).map(|(at, _)| at);
    let mut ip = padded.filter(|_| may_have_ip);
    let before = &all[..ip.unwrap_or(all.len())];

    let is_cpu_or_time = |word: &Word| match word.text {
        [b'[', digits @ .., b']'] => id(digits).is_some(),
        [first, .., b':'] => first.is_ascii_digit(),
        _ => false,
    };
    let anchor = before.iter().position(is_cpu_or_time);
    let is_id = |word: &Word| id(word.text).is_some();
    let process =
        before.iter().position(|word| ids(word.text, b'/').is_some()).or_else(|| match anchor {
            Some(anchor) => anchor.checked_sub(1).filter(|&at| is_id(&before[at])),
            None => before.iter().position(|word| id(word.text).is_some_and(knows)).or_else(|| {
                let is_last_ip = may_have_ip && ip.is_none() && !before.is_empty();
                before[..before.len() - usize::from(is_last_ip)].iter().position(is_id)
            }),
        });
    if may_have_ip && ip.is_none() {
        let first = process.max(anchor).map_or(0, |at| at + 1);
        let is_ip = |at: &usize| {
            hex(all[*at].text).is_some() && all.get(at + 1).is_none_or(|w| !w.text.ends_with(b":"))
        };
        ip = (first..all.len()).rfind(is_ip);
    }

    sample.ip = ip.and_then(|at| hex(all[at].text));
    if let Some(word) = process.map(|at| all[at].text) {
        (sample.pid, sample.tid) =
            ids(word, b'/').map_or((None, id(word)), |(p, t)| (Some(p), Some(t)));
    }
    let comm_end = process.or(anchor).or(ip).map_or(text.len(), |at| all[at].start);
    sample.comm = Some(text[..comm_end].trim_ascii()).filter(|comm| !comm.is_empty());
    Columns { sample, file }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_known_by_their_form() {
        let cases = [
            ("          401470 ", "", None, None, Some(0x401470)),
            ("401470 ", "", None, None, Some(0x401470)),
            ("    7 ", "", None, Some(7), None),
            ("  123           401470 ", "", None, Some(123), Some(0x401470)),
            ("123 401470", "", None, Some(123), Some(0x401470)),
            ("             cc1     7 ", "cc1", None, Some(7), None),
            ("        worker 2     7           40147a ", "worker 2", None, Some(7), Some(0x40147a)),
            (
                "my app 8/9 [003] 1.5: 1000 cycles:u: 40147a",
                "my app",
                Some(8),
                Some(9),
                Some(0x40147a),
            ),
            (
                "  dd  55 1.5:  2739 cycles:u:      5629ec7428e0 add (/a b)",
                "dd",
                None,
                Some(55),
                Some(0x5629ec7428e0),
            ),
        ];
        for (text, comm, pid, tid, ip) in cases {
            let sample = parse(text.as_bytes(), true, &|id| id == 7).sample;
            let found = (sample.comm.unwrap_or_default(), sample.pid, sample.tid, sample.ip);
            assert_eq!(found, (comm.as_bytes(), pid, tid, ip), "{text}");
        }
    }
}
