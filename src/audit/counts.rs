//! Finds a function's block counts in a profile.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::{Profile, Record};
use crate::program::{Body, Function, Scheme};

pub struct Lookup<'a> {
    profile: &'a Profile,
    ran: FxHashMap<&'a str, Vec<(&'a Function, &'a Record)>>,
    cold: FxHashSet<&'a str>,
    matched: AtomicUsize,
    changed: AtomicUsize,
}

impl<'a> Lookup<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut ran = FxHashMap::<_, Vec<_>>::default();
        for (function, record) in profile.functions() {
            ran.entry(&*function.name).or_default().push((function, record));
        }
        let cold = profile.cold().map(|key| &*key.name).collect();
        Self { profile, ran, cold, matched: 0.into(), changed: 0.into() }
    }

    pub fn scheme(&self) -> Scheme {
        self.profile.program.scheme
    }

    /// How often each block ran, or `None` if the profile has other code under this name.
    ///
    /// Hashes decide, not addresses, so the profile of a binary also fits its objects.
    pub fn counts(&self, body: &Body) -> Option<Vec<u64>> {
        let mut counts = vec![0; body.blocks.len()];
        let namesakes = self.ran.get(&*body.name).map_or(&[][..], Vec::as_slice);
        let is_cold = self.cold.contains(&*body.name);
        // Static functions can share a name, and even their code.
        let is_unique = namesakes.len() == 1 && !is_cold;
        let ours = namesakes.iter().filter(|(function, _)| is_unique || function.unit == body.unit);
        let mut ours = ours.peekable();
        if ours.peek().is_none() {
            return is_cold.then_some(counts);
        }
        let hashes = self.scheme().hash_blocks(body);
        let entry = body.blocks.first().map(|block| block.address);
        let same = ours.filter(|(f, _)| f.blocks.iter().map(|block| &block.hash).eq(&hashes));
        let Some((_, record)) = same.min_by_key(|(f, _)| f.blocks[0].address != entry) else {
            self.changed.fetch_add(1, Ordering::Relaxed);
            return None;
        };
        self.matched.fetch_add(1, Ordering::Relaxed);
        record.counts.blocks().for_each(|(block, count)| counts[usize::from(block)] = count);
        Some(counts)
    }

    /// Complains if the profile did not fit the functions that it was asked about.
    pub fn finish(&self, name: &str, is_filtered: bool, observer: &dyn Observer) -> Result<()> {
        const REMEDY: &str = "carry it to this build with `blockmark propagate`";
        match [&self.matched, &self.changed].map(|count| count.load(Ordering::Relaxed)) {
            [0, changed] if changed > 0 || !is_filtered => {
                let cause = "no function that ran in this profile is in the audited code";
                return Err(Error::mismatch(cause).in_file(name).advise(REMEDY));
            }
            [_, 0] => {}
            [matched, changed] => observer.warn(&format!(
                "{name}: {changed} of the {} functions that ran have changed since, and their \
                 findings have no counts; {REMEDY}",
                matched + changed
            )),
        }
        Ok(())
    }
}
