//! The calls into `shim/profile_data.cpp`, which shows a profile's entries one at a time.

use std::ffi::c_void;

use super::{Action, tidy};
use crate::error::{Error, Result};

/// What the shim is showing. The meaning of its text and numbers depends on the reader.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "only the shim makes these")]
pub enum Tag {
    Header,
    Function,
    Inlined,
    Line,
    Target,
    Site,
    Output,
    Failure,
}

/// Which format to write, if any. The shim says what each reader's alternative is.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[repr(u32)]
pub enum Output {
    None,
    Native,
    Alternative,
}

type Visit<'a> = &'a mut dyn FnMut(Tag, &[u8], &[u64]) -> Action;

#[repr(C)]
pub struct Visitor {
    state: *mut c_void,
    visit: extern "C" fn(*mut c_void, Tag, *const u8, usize, *const u64, usize) -> Action,
}

pub type Reader = unsafe extern "C" fn(*const u8, usize, Output, Visitor);

unsafe extern "C" {
    pub fn blockmark_visit_samples(data: *const u8, size: usize, output: Output, visitor: Visitor);
    pub fn blockmark_visit_instrumented(
        data: *const u8,
        size: usize,
        output: Output,
        visitor: Visitor,
    );
}

extern "C" fn forward(
    state: *mut c_void,
    tag: Tag,
    text: *const u8,
    text_size: usize,
    numbers: *const u64,
    number_count: usize,
) -> Action {
    // SAFETY: `state` is the closure that `visit` lent for this call, and both arrays live until
    // we return. An empty one may be null, so it is not touched.
    unsafe {
        let text = if text_size == 0 { &[] } else { std::slice::from_raw_parts(text, text_size) };
        let numbers =
            if number_count == 0 { &[] } else { std::slice::from_raw_parts(numbers, number_count) };
        (*state.cast::<Visit>())(tag, text, numbers)
    }
}

/// Shows each entry of `profile` to `decide`, and returns the profile that its answers make.
pub fn visit(
    reader: Reader,
    profile: &[u8],
    output: Output,
    mut decide: impl FnMut(Tag, &str, &[u64]) -> Action,
) -> Result<Vec<u8>> {
    let (mut written, mut failure) = (Vec::new(), None);
    let mut receive: Visit = &mut |tag, text, numbers| {
        if tag == Tag::Output {
            written = text.to_vec();
            return Action::Keep;
        }
        let text = String::from_utf8_lossy(text);
        if tag != Tag::Failure {
            return decide(tag, &text, numbers);
        }
        // The first complaint is the most exact.
        failure.get_or_insert_with(|| match numbers {
            [line @ (1..)] => format!("line {line}: {text:.200}"),
            _ => format!("{text:.200}"),
        });
        Action::Keep
    };
    let profile = tidy(profile);
    let visitor = Visitor { state: (&raw mut receive).cast(), visit: forward };
    // SAFETY: the shim copies `profile`, and uses the visitor only until it returns.
    unsafe { reader(profile.as_ptr(), profile.len(), output, visitor) };
    failure.map_or(Ok(written), |cause| Err(Error::malformed(cause)))
}
