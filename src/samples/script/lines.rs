//! Puts lines together into samples.
//!
//! ```text
//! 3                                   optional: how many times the next sample occurred
//! app 7 1.5: 401a2c 0x4019f0/0x401a20/P/-/-/0/ ...
//!
//! app 7 1.5:                          with call chains, the columns come first,
//! <tab> 401a2c                        then a line for each frame,
//!  0x4019f0/0x401a20/P/-/-/0/ ...     then the branch stack
//! ```

use super::columns::{self, Columns};
use super::entries::{self, Stack};
use super::sideband;
use crate::samples::number;
use crate::samples::reading::Fate;
use crate::samples::tally::{Context, Entry, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Or a comment.
    Blank,
    Count(u64),
    Frame,
    /// Its branch stack starts at this offset, and there are columns before that or not.
    Stack(usize, bool),
    /// Columns without a branch stack, another record, or something else altogether.
    Other,
}

impl Line {
    pub fn classify(line: &[u8]) -> Self {
        let text = line.trim_ascii();
        if text.is_empty() || text.starts_with(b"#") {
            Self::Blank
        } else if let Some(offset) = entries::find(line) {
            Self::Stack(offset, offset != line.len() - line.trim_ascii_start().len())
        } else if line.starts_with(b"\t") && sideband::record_in(line).is_none() {
            Self::Frame
        } else {
            number(line.trim_ascii_end(), 10).map_or(Self::Other, Self::Count)
        }
    }

    /// Whether it may be part of the same sample as the line before.
    pub fn may_continue(self, previous: Self, after_blank: bool) -> bool {
        match (previous, self) {
            (_, Self::Count(_)) => false,
            (Self::Count(_), _) | (Self::Other, Self::Frame) => true,
            (Self::Frame, Self::Stack(_, has_columns)) => !has_columns,
            (Self::Frame, Self::Frame) => !after_blank,
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Outcome {
    pub lines: u64,
    /// Counted from 1.
    pub first_unreadable: Option<u64>,
    /// Whether the last line is unreadable and lacks its end.
    pub is_cut: bool,
}

/// The lines of one sample.
#[derive(Default)]
struct Pending<'a> {
    /// Of its last line.
    number: u64,
    position: u64,
    /// With its text.
    count: Option<(u64, &'a [u8])>,
    columns: &'a [u8],
    frame: Option<&'a [u8]>,
    stack: Option<Stack<'a>>,
}

struct Reader<'a> {
    tally: &'a mut Tally,
    context: Context<'a>,
    entries: Vec<Entry>,
}

/// Adds the samples of a chunk that starts at `position` in the recording.
pub(super) fn sum(chunk: &[u8], position: u64, tally: &mut Tally, context: Context) -> Outcome {
    let mut reader = Reader { tally, context, entries: Vec::new() };
    let mut outcome = Outcome::default();
    let mut pending = Pending::default();
    let (mut previous, mut after_blank) = (None::<Line>, false);
    let mut start = 0;
    while start < chunk.len() {
        let end = memchr::memchr(b'\n', &chunk[start..]).map_or(chunk.len(), |size| start + size);
        let text = &chunk[start..end];
        let line = Line::classify(text);
        outcome.lines += 1;
        if line != Line::Blank {
            if previous.is_some_and(|previous| !line.may_continue(previous, after_blank)) {
                let done = std::mem::take(&mut pending);
                if !reader.add(&done) {
                    outcome.first_unreadable.get_or_insert(done.number);
                }
            }
            (pending.number, pending.position) = (outcome.lines, position + start as u64);
            match line {
                Line::Count(count) => pending.count = Some((count, text)),
                Line::Frame => pending.frame = pending.frame.or(Some(text)),
                Line::Stack(offset, _) => {
                    if pending.frame.is_none() {
                        pending.columns = &text[..offset];
                    }
                    pending.stack = Some(Stack { text: chunk, start: start + offset, end });
                }
                Line::Other | Line::Blank => pending.columns = text,
            }
            previous = Some(line);
        }
        after_blank = line == Line::Blank;
        start = end + 1;
    }
    if previous.is_some() && !reader.add(&pending) {
        if pending.number == outcome.lines && !chunk.ends_with(b"\n") {
            outcome.is_cut = true;
        } else {
            outcome.first_unreadable.get_or_insert(pending.number);
        }
    }
    outcome
}

impl Reader<'_> {
    /// Returns whether the lines made sense.
    fn add(&mut self, lines: &Pending) -> bool {
        let is_readable = self.try_add(lines).is_some();
        if !is_readable {
            self.tally.refuse(Fate::Unreadable, 1);
        }
        is_readable
    }

    fn try_add(&mut self, lines: &Pending) -> Option<()> {
        let (tally, context) = (&mut *self.tally, self.context);
        if lines.stack.is_none()
            && let Some(record) = sideband::record_in(lines.columns)
        {
            return sideband::parse(record).map(drop);
        }
        let moment = (0, lines.position);
        let knows = |id| context.processes.knows(id, moment);
        let (text, count) = match (lines.columns, lines.count) {
            // A lone number before nothing is an address, and before frames it may be a pid.
            ([], Some((count, text))) => match lines.frame {
                Some(_) if u32::try_from(count).is_ok_and(knows) => (text, None),
                None if lines.stack.is_none() => (text, None),
                _ => (lines.columns, Some(count)),
            },
            (columns, count) => (columns, count.map(|(count, _)| count)),
        };
        let Columns { mut sample, mut file } = columns::parse(text, lines.frame.is_none(), &knows);
        if let Some(frame) = lines.frame {
            (sample.ip, file) = columns::frame(frame);
        }
        (sample.moment, sample.weight) = (moment, count.unwrap_or(1));
        if lines.stack.is_none() {
            sample.ip?;
        }
        if !tally.admit(context, &sample) {
            return Some(());
        }
        if let Some((ip, file)) = sample.ip.zip(file) {
            sample.ip = Some(tally.named(context, ip, file));
        }
        match lines.stack {
            Some(stack) => {
                stack.parse(&mut self.entries, &mut |number, file| {
                    tally.named(context, number, file)
                })?;
                tally.add_stack(context, &sample, &self.entries, |&entry| entry);
            }
            None => tally.add_plain(context, sample.ip?, sample.weight),
        }
        Some(())
    }
}
