//! LLVM's sample profiles.
//!
//! The binary formats store the summary, so a trial simply gets the whole profile's. For text,
//! the compiler computes it from every line's count, the number of functions and the largest head
//! count. A text trial therefore gives whatever is off to *ballast*: functions that no program
//! has. That fails only for calling contexts, whose counts the compiler adds up by function
//! first; those trials are written as extensible binary, which it reads under the same option.

use std::fmt::Write;

use super::Format;
use crate::bisect::decision::{Claim, DecisionIndex, Decisions, Location};
use crate::bisect::id::Id;
use crate::error::Result;
use crate::llvm::profile_data::Action;
use crate::llvm::profile_data::sample::{self, BALLAST, Entry, EntryKind, SampleProfile};
use crate::observer::Observer;

/// LLVM takes line offsets from here up for lines above the function, which match nothing.
const FIRST_UNUSED_OFFSET: usize = 0x8000;

/// Whether a line has the form `name:total:head`.
pub fn starts(line: &str) -> bool {
    let is_number = |field: &&str| field.parse::<u64>().is_ok();
    line.rsplitn(3, ':').take(2).filter(is_number).count() == 2
}

pub struct Samples {
    bytes: Vec<u8>,
    profile: SampleProfile,
    /// The entry of each decision. Ballast from an earlier run has none, and stays ballast.
    entry_of: Vec<usize>,
}

impl Samples {
    pub fn read(bytes: &[u8], decisions: &mut Decisions, observer: &dyn Observer) -> Result<Self> {
        let profile = sample::read(bytes)?;
        if profile.is_text && profile.has_contexts {
            observer.warn(
                "a text profile with calling contexts cannot keep its summary, \
                 so it is written as extensible binary, which clang reads just as well",
            );
        }
        let mut entry_of = Vec::new();
        // The entries that hold the current one: each with the position and the function inside.
        let mut open: Vec<(DecisionIndex, Id, &str)> = Vec::new();
        for (number, entry) in profile.entries.iter().enumerate() {
            let Entry { offset, discriminator, ref name, count, head, .. } = *entry;
            open.truncate(entry.depth as usize);
            if name.starts_with(BALLAST) || open.len() < entry.depth as usize {
                continue;
            }
            let claim = match entry.kind {
                EntryKind::Function => {
                    Claim::Samples { function: name.clone(), total: count, head }
                }
                EntryKind::Inlined => Claim::Inlined { callee: name.clone(), total: count },
                EntryKind::Line => Claim::Line { count },
                EntryKind::Target => Claim::Target { callee: name.clone(), count },
            };
            entry_of.push(number);
            let Some(&(parent, outer, function)) = open.last() else {
                open.push((decisions.push(None, Id::BASIS, name, None, claim), Id::BASIS, name));
                continue;
            };
            let position = outer.frame(function, offset.into(), discriminator.into());
            let location = Location { offset, discriminator, is_probe: profile.has_probes };
            let index = decisions.push(Some(parent), position, name, Some(location), claim);
            open.push(match entry.kind {
                EntryKind::Inlined => (index, position, name),
                _ => (index, outer, function),
            });
        }
        Ok(Self { bytes: bytes.to_vec(), profile, entry_of })
    }

    /// LLVM promotes a target by its share of itself and all colder targets, at a site whose
    /// total is hot. So those that are off stay, without their names, behind any that is on.
    fn keep_site_totals(&self, actions: &mut [Action]) {
        let mut rest = actions;
        let is_target = |entry: &Entry| entry.kind == EntryKind::Target;
        for site in self.profile.entries.chunk_by(|a, b| is_target(a) && is_target(b)) {
            let actions = rest.split_off_mut(..site.len()).expect("an action for each entry");
            let kept = site.iter().zip(&*actions).filter(|(_, action)| **action == Action::Keep);
            let Some(coldest) = kept.map(|(target, _)| target.count).min() else { continue };
            for (target, action) in site.iter().zip(actions) {
                if *action == Action::Drop && target.count <= coldest {
                    *action = Action::Blank;
                }
            }
        }
    }

    /// The counts that the summary would lose with the lines that are dropped.
    fn lost_counts(&self, actions: &[Action]) -> Vec<u64> {
        let mut counts = Vec::new();
        // The summary leaves out inlined copies that their function's own profile repeats.
        let mut repeated_below = None;
        for (entry, &action) in self.profile.entries.iter().zip(actions) {
            repeated_below = repeated_below.filter(|&depth| entry.depth > depth);
            match entry.kind {
                _ if repeated_below.is_some() => {}
                EntryKind::Inlined if entry.attributes & Entry::DUPLICATED_INTO_BASE != 0 => {
                    repeated_below = Some(entry.depth);
                }
                EntryKind::Line if action == Action::Drop => counts.push(entry.count),
                _ => {}
            }
        }
        counts
    }

    fn write_text(&self, mut actions: Vec<Action>) -> Result<Vec<u8>> {
        let entries = &self.profile.entries;
        let functions = || (0..entries.len()).filter(|&at| entries[at].kind == EntryKind::Function);
        let dropped = functions().filter(|&at| actions[at] == Action::Drop).count();
        let busiest = functions().max_by_key(|&at| entries[at].head).expect("a function");
        let Entry { name: host, head, .. } = &entries[busiest];
        if dropped == 0 {
            // No ballast function can take over its head count.
            actions[busiest] = Action::Keep;
        }
        let mut profile = sample::rewrite(&self.bytes, &actions, false)?;

        // The compiler changes its ways if it sees either kind of metadata anywhere.
        let preinlined = |at: usize| entries[at].attributes & Entry::SHOULD_BE_INLINED != 0;
        let mut marks = (0..entries.len()).filter(|&at| preinlined(at)).peekable();
        let loses_marks = marks.peek().is_some() && marks.all(|at| actions[at] != Action::Keep);
        let counts = self.lost_counts(&actions);
        let mut ballast = String::new();
        let mut add = |line: std::fmt::Arguments| writeln!(ballast, "{line}").expect("memory");
        let indent = if dropped == 0 { "  " } else { " " };
        if dropped > 0 {
            add(format_args!("{BALLAST}.0:0:{head}"));
        } else if loses_marks || !counts.is_empty() {
            // One more function would show in the summary. A repeated one adds to its first record.
            add(format_args!("{host}:0:0\n 65535.255: {BALLAST}:0"));
        }
        for (number, count) in counts.iter().enumerate() {
            let offset = FIRST_UNUSED_OFFSET + number % FIRST_UNUSED_OFFSET;
            add(format_args!("{indent}{offset}.{}: {count}", number / FIRST_UNUSED_OFFSET));
        }
        if loses_marks {
            add(format_args!("{indent}!Attributes: {}", Entry::SHOULD_BE_INLINED));
        }
        for number in 0..dropped {
            if number > 0 {
                add(format_args!("{BALLAST}.{number}:0:0"));
            }
            if self.profile.has_probes {
                add(format_args!(" !CFGChecksum: 1"));
            }
        }
        profile.extend(ballast.bytes());
        Ok(profile)
    }
}

impl Format for Samples {
    fn write(&self, actions: &[Action]) -> Result<Vec<u8>> {
        let mut by_entry = vec![Action::Drop; self.profile.entries.len()];
        for (&entry, &action) in self.entry_of.iter().zip(actions) {
            by_entry[entry] = action;
        }
        self.keep_site_totals(&mut by_entry);
        if self.profile.is_text && !self.profile.has_contexts {
            return self.write_text(by_entry);
        }
        sample::rewrite(&self.bytes, &by_entry, self.profile.is_text)
    }

    fn extension(&self) -> &'static str {
        "prof"
    }
}
