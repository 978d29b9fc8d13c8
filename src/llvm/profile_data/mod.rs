//! Sample and instrumented profiles, through LLVM's own readers and writers.

mod ffi;
pub mod instrumented;
pub mod sample;

use std::borrow::Cow;

pub use ffi::Pass;
use serde::{Deserialize, Serialize};

/// What becomes of an entry when a profile is written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Action {
    Keep,
    /// Kept only to hold other entries, without its own counts where LLVM can do without them.
    /// A call target, which holds nothing, keeps its count and loses its name instead.
    Blank,
    Drop,
}

/// A text profile without the byte order mark and the spaces at line ends that LLVM's readers
/// refuse or take for part of a name. Line numbers stay the same. Other formats pass unchanged.
pub fn tidy(profile: &[u8]) -> Cow<'_, [u8]> {
    // Every binary format has a zero byte or is not UTF-8 from its magic number on.
    let Some(text) = str::from_utf8(profile).ok().filter(|text| !text.contains('\0')) else {
        return profile.into();
    };
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.flat_map(|line| [line.trim_end(), "\n"]).collect::<String>().into_bytes().into()
}
