//! The profiles that can be bisected: how each splits into decisions and is written with some off.

mod bolt;
mod instrumented;
mod propeller;
mod sample;

use super::decision::Decisions;
use crate::error::{Error, Result};
use crate::files::require_line_feeds;
use crate::llvm::profile_data::{self, Action, tidy};
use crate::observer::Observer;

trait Format {
    /// The profile that one action for each decision makes.
    fn write(&self, actions: &[Action]) -> Result<Vec<u8>>;

    /// The usual ending of such a file's name.
    fn extension(&self) -> &'static str;
}

/// A compiler's profile, split into decisions.
pub struct Subject {
    pub decisions: Decisions,
    format: Box<dyn Format>,
}

impl Subject {
    /// Reads a profile in any of the formats, which its content decides.
    pub fn read(profile: &[u8], observer: &dyn Observer) -> Result<Self> {
        require_line_feeds(profile)?;
        let profile = tidy(profile);
        let mut decisions = Decisions::default();
        let text = String::from_utf8_lossy(&profile);
        let first = text.lines().find(|line| !line.is_empty() && !line.starts_with(['#', '@']));
        let first = first.unwrap_or_default();
        let format: Box<dyn Format> = if profile_data::instrumented::is_instrumented(&profile) {
            Box::new(instrumented::Instrumented::read(&profile, &mut decisions, observer)?)
        } else if profile_data::sample::is_binary(&profile) || sample::starts(first) {
            Box::new(sample::Samples::read(&profile, &mut decisions, observer)?)
        } else if propeller::starts(first) {
            Box::new(propeller::Propeller::read(&text, &mut decisions)?)
        } else if bolt::starts(first) {
            Box::new(bolt::Branches::read(&text, &mut decisions)?)
        } else {
            let cause = if text.trim().is_empty() { "the file is empty" } else { "not a profile" };
            return Err(Error::malformed(cause).advise(
                "give a blockmark profile, an LLVM sample or instrumented profile, \
                 a Propeller profile that starts with `v1`, or BOLT's branch data",
            ));
        };
        if decisions.is_empty() {
            return Err(Error::mismatch("the profile has no functions")
                .advise("give the profile with which the build fails"));
        }
        Ok(Self { decisions, format })
    }

    /// The profile with only the decisions that are on.
    pub fn write(&self, on: &[bool]) -> Result<Vec<u8>> {
        self.format.write(&self.decisions.actions(on))
    }

    pub fn extension(&self) -> &'static str {
        self.format.extension()
    }
}

/// The error for a line of a text profile; `index` counts from 0.
fn bad_line(index: usize, line: &str, expected: &str) -> Error {
    Error::malformed(format!("line {}: expected {expected}, but found `{line:.80}`", index + 1))
        .advise("correct or remove the line")
}
