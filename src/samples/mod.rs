//! Recordings of any kind, reduced to counts of branches and ranges at a binary's own addresses.
//!
//! Nothing here decodes an instruction. Samples are summed first, so that whatever comes after
//! costs in proportion to the code that ran and not to the length of the recording.

mod exact;
mod input;
mod perf_data;
mod preaggregated;
mod processes;
mod reading;
mod script;
mod spots;
mod subject;
mod tally;
mod trace_counts;

use std::path::Path;

use crate::error::{Error, Result};
use crate::files::{require_line_feeds, without_bom};
use crate::observer::Observer;
use crate::record::exact::ExactRecording;
use input::Input;
pub use reading::{Account, Fate, Method, Reading, Taken, Traces};
pub use subject::Subject;

/// Which processes' samples to use. An empty list lets all through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub pids: Vec<u32>,
    pub comms: Vec<String>,
}

impl Filter {
    fn is_empty(&self) -> bool {
        self.pids.is_empty() && self.comms.is_empty()
    }
}

/// What every reader is given.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// What messages call the recording.
    name: &'a str,
    subjects: &'a [Subject],
    filter: &'a Filter,
    observer: &'a dyn Observer,
}

impl Request<'_> {
    fn warn(&self, message: impl std::fmt::Display) {
        self.observer.warn(&format!("{}: {message}", self.name));
    }

    /// Refuses a filter, for a recording that has summed its processes.
    fn without_filter(&self) -> Result<()> {
        if self.filter.is_empty() {
            return Ok(());
        }
        Err(Error::usage("this kind of recording does not tell processes apart")
            .advise("leave out --pid and --comm"))
    }
}

/// What messages call the recording at `path`.
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() }
}

/// Reads a recording, or stdin for `-`, and returns what it says of each subject.
pub fn read(
    path: &Path,
    subjects: &[Subject],
    filter: &Filter,
    observer: &dyn Observer,
) -> Result<Vec<Reading>> {
    let name = name_of(path);
    let request = Request { name: &name, subjects, filter, observer };
    Input::open(path).and_then(|input| read_input(input, request)).map_err(|e| e.in_file(&name))
}

fn read_input(mut input: Input, request: Request) -> Result<Vec<Reading>> {
    let head = input.peek(1 << 16)?;
    if head.is_empty() {
        return Err(
            Error::malformed("the recording is empty").advise("check the step that wrote it")
        );
    }
    if perf_data::is_perf_data(head) {
        perf_data::read(&input.into_whole()?, request)
    } else if ExactRecording::is_exact(head) {
        exact::read(&ExactRecording::parse(&input.into_whole()?)?, request)
    } else if head.iter().take(256).any(|&byte| byte == 0) {
        Err(Error::unsupported("this is not a recording").advise(
            "give perf.data, `perf script` text in UTF-8, BOLT's pre-aggregated text or an exact \
             recording, and unpack it first if it is compressed",
        ))
    } else {
        require_line_feeds(head)?;
        let mark = head.len() - without_bom(head).len();
        let is_preaggregated = preaggregated::is_preaggregated(&head[mark..]);
        input.consume(mark);
        if is_preaggregated {
            preaggregated::read(&input.into_whole()?[mark..], request)
        } else {
            script::read(input, request)
        }
    }
}

/// A number in hex, with or without `0x`.
fn hex(text: &[u8]) -> Option<u64> {
    let digits = text.strip_prefix(b"0x").or_else(|| text.strip_prefix(b"0X")).unwrap_or(text);
    number(digits, 16)
}

/// The value of a hex digit, or else 16. Telling letters from numerals would be a branch that is
/// mispredicted several times in every address.
fn digit(byte: u8) -> u8 {
    const VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([16; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    VALUES[usize::from(byte)]
}

#[inline]
fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let push = |value: u64, &byte: &u8| {
        let digit = Some(digit(byte)).filter(|&digit| u32::from(digit) < radix)?;
        value.checked_mul(radix.into())?.checked_add(digit.into())
    };
    digits.iter().try_fold(0, push).filter(|_| !digits.is_empty())
}

/// The bytes that pairs of hex digits spell.
fn hex_bytes(text: &[u8]) -> Option<Vec<u8>> {
    text.chunks(2).map(|pair| number(pair, 16).map(|byte| byte as u8)).collect()
}

/// Starts to bring an item into the cache. There need be none at that position.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch<T>(items: &[T], position: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and no address makes it fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(position).cast());
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
