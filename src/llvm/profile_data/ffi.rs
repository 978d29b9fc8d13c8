//! The calls into `shim/profile_data.cpp`, which shows a profile's entries one at a time.

use std::ffi::c_void;

use serde::{Deserialize, Serialize};

use super::{Action, tidy};
use crate::error::{Error, Result};
use crate::llvm::worker::{self, Job};
use crate::observer::Observer;

/// What the shim is showing. The meaning of its text and numbers depends on the reader.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Tag {
    Header,
    Function,
    Inlined,
    Line,
    Target,
    Site,
    Value,
    Output,
    Failure,
}

/// Which format to write, if any. The shim says what each reader's alternative is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Output {
    None,
    Native,
    Alternative,
}

type Visit<'a> = &'a mut dyn FnMut(Tag, &[u8], &[u64]) -> Action;

#[repr(C)]
struct Visitor {
    state: *mut c_void,
    visit: extern "C" fn(*mut c_void, Tag, *const u8, usize, *const u64, usize) -> Action,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Reader {
    Samples,
    Instrumented,
}

unsafe extern "C" {
    fn blockmark_visit_samples(data: *const u8, size: usize, output: Output, visitor: Visitor);
    fn blockmark_visit_instrumented(data: *const u8, size: usize, output: Output, visitor: Visitor);
}

extern "C" fn forward(
    state: *mut c_void,
    tag: Tag,
    text: *const u8,
    text_size: usize,
    numbers: *const u64,
    number_count: usize,
) -> Action {
    // SAFETY: `state` is the closure that `run` lent for this call, and both arrays live until
    // we return. An empty one may be null, so it is not touched.
    unsafe {
        let text = if text_size == 0 { &[] } else { std::slice::from_raw_parts(text, text_size) };
        let numbers =
            if number_count == 0 { &[] } else { std::slice::from_raw_parts(numbers, number_count) };
        (*state.cast::<Visit>())(tag, text, numbers)
    }
}

/// An entry as the shim shows it.
pub type Shown = (Tag, String, Vec<u64>);

/// One pass of LLVM over a profile. Its readers trust the offsets in a file, and can crash.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    reader: Reader,
    profile: Vec<u8>,
    output: Output,
    actions: Vec<Action>,
}

/// Every entry of `profile`.
pub fn list(reader: Reader, profile: &[u8]) -> Result<Vec<Shown>> {
    let (profile, actions) = (tidy(profile).into_owned(), Vec::new());
    Ok(worker::run(Pass { reader, profile, output: Output::None, actions }, &())?.0)
}

/// `profile` with one action for each entry but the header and values. The rest are kept.
pub fn write(
    reader: Reader,
    profile: &[u8],
    output: Output,
    actions: &[Action],
) -> Result<Vec<u8>> {
    let (profile, actions) = (tidy(profile).into_owned(), actions.to_vec());
    Ok(worker::run(Pass { reader, profile, output, actions }, &())?.1)
}

impl Job for Pass {
    const NAME: &'static str = "profile";
    type Output = (Vec<Shown>, Vec<u8>);

    fn run(self, _: &dyn Observer) -> Result<Self::Output> {
        let (mut shown, mut written, mut failure) = (Vec::new(), Vec::new(), None);
        let mut actions = self.actions.into_iter();
        let mut receive: Visit = &mut |tag, bytes, numbers| {
            let text = || String::from_utf8_lossy(bytes).into_owned();
            match (tag, numbers) {
                (Tag::Output, _) => written = bytes.to_vec(),
                // The first complaint is the most exact.
                (Tag::Failure, _) if failure.is_some() => {}
                (Tag::Failure, [line @ (1..)]) => {
                    failure = Some(format!("line {line}: {}", text()))
                }
                (Tag::Failure, _) => failure = Some(text()),
                _ if self.output == Output::None => shown.push((tag, text(), numbers.to_vec())),
                (Tag::Header | Tag::Value, _) => {}
                _ => return actions.next().unwrap_or(Action::Keep),
            }
            Action::Drop
        };
        let visit = match self.reader {
            Reader::Samples => blockmark_visit_samples,
            Reader::Instrumented => blockmark_visit_instrumented,
        };
        let visitor = Visitor { state: (&raw mut receive).cast(), visit: forward };
        // SAFETY: the shim copies the profile, and uses the visitor only until it returns.
        unsafe { visit(self.profile.as_ptr(), self.profile.len(), self.output, visitor) };
        failure.map_or(Ok((shown, written)), |cause| Err(Error::malformed(format!("{cause:.300}"))))
    }
}
