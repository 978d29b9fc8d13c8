//! The running sum of one build's profiles.

use rayon::prelude::*;

use super::{NORMAL_TOTAL, Weight};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::file::{Entry, ProfileFile};
use crate::profile::{Build, Confidence, Counts, Description, Origins, Profile, Record};
use crate::program::{Function, FunctionKey};

/// An input, and what its counts are multiplied by.
pub struct Term {
    pub file: ProfileFile,
    weight: Scale,
    /// Applied before the weight.
    normal: Scale,
}

impl Term {
    pub fn new(file: ProfileFile, weight: Weight, normalize: bool) -> Result<Self> {
        let mut normal = Scale { times: 1, over: 1 };
        if normalize {
            normal = Scale { times: NORMAL_TOTAL, over: 0 };
            for entry in &file.index.functions {
                let counts = file.record(entry)?.counts;
                normal.over += counts.blocks().map(|(_, count)| u128::from(count)).sum::<u128>();
            }
            if normal.over == 0 {
                return Err(Error::mismatch("it has no block counts to normalise")
                    .in_file(&file.name)
                    .advise("leave it out, or record for longer"));
            }
        }
        Ok(Self { file, weight: Scale { times: weight.0, over: Weight::ONE.0.into() }, normal })
    }
}

#[derive(Clone, Copy)]
struct Scale {
    times: u64,
    over: u128,
}

impl Scale {
    /// Rounds to the nearest count, but never to 0: what ran must not look cold. `None` on overflow.
    fn apply(self, count: u64) -> Option<u64> {
        if u128::from(self.times) == self.over || count == 0 {
            return Some(count);
        }
        let scaled = (u128::from(count) * u128::from(self.times) + self.over / 2) / self.over;
        scaled.max(1).try_into().ok()
    }
}

#[derive(Default)]
struct Tally {
    counts: Counts,
    saturated: bool,
}

impl Tally {
    fn add(&mut self, counts: Counts, term: &Term) {
        let held = &mut self.counts.0;
        let (known, mut at) = (held.len(), 0);
        for (counter, count) in counts.0 {
            while at < known && held[at].0 < counter {
                at += 1;
            }
            let count = term.normal.apply(count).and_then(|count| term.weight.apply(count));
            let is_known = at < known && held[at].0 == counter;
            let total = if is_known {
                count.and_then(|count| count.checked_add(held[at].1))
            } else {
                count
            };
            self.saturated |= total.is_none();
            let total = total.unwrap_or(u64::MAX);
            if is_known {
                held[at].1 = total;
                at += 1;
            } else {
                held.push((counter, total));
            }
        }
        if held.len() > known {
            // Two sorted runs, which this sort merges in linear time.
            held.sort_by(|a, b| a.0.cmp(&b.0));
        }
    }
}

/// A function that some input ran.
struct Slot {
    description: Description,
    digest: (u64, u32),
    confidence: Confidence,
    tally: Tally,
}

impl Slot {
    fn new(file: &ProfileFile, entry: &Entry) -> Result<Self> {
        Ok(Self {
            description: file.description(entry)?,
            digest: entry.description.digest(),
            confidence: entry.confidence,
            tally: Tally::default(),
        })
    }

    fn add(&mut self, term: &Term, entry: &Entry) -> Result<()> {
        let digest = entry.description.digest();
        if digest != self.digest || entry.blocks as usize != self.description.function.blocks.len()
        {
            // One host may have had the debug info, or a later shape hash.
            let description = term.file.description(entry)?;
            if !has_same_blocks(&description.function, &self.description.function) {
                let cause = format!(
                    "{} has other blocks than in the earlier profiles",
                    description.function.name
                );
                return Err(Error::mismatch(cause).in_file(&term.file.name).advise(SAME_BINARY));
            }
            if digest > self.digest {
                (self.description, self.digest) = (description, digest);
            }
        }
        self.confidence = self.confidence.min(entry.confidence);
        self.tally.add(term.file.record(entry)?.counts, term);
        Ok(())
    }
}

const SAME_BINARY: &str =
    "attribute every recording with the same copy of the binary, or add --onto CODE";

fn has_same_blocks(a: &Function, b: &Function) -> bool {
    let extents = |function: &Function| {
        function.blocks.iter().map(|block| (block.address, block.size)).collect::<Vec<_>>()
    };
    extents(a) == extents(b)
}

pub struct Sum {
    /// The name of its first input.
    pub first: String,
    build: Build,
    roster: Vec<FunctionKey>,
    roster_digest: (u64, u32),
    origins: Origins,
    samples: u64,
    /// By ordinal.
    slots: Vec<Option<Box<Slot>>>,
    stray: Tally,
}

impl Sum {
    /// An empty sum that admits `term`.
    pub fn new(Term { file, .. }: &Term) -> Result<Self> {
        let roster = file.roster()?;
        Ok(Self {
            first: file.name.clone(),
            build: file.index.build.clone(),
            slots: roster.iter().map(|_| None).collect(),
            roster,
            roster_digest: file.index.roster.digest(),
            origins: Origins::default(),
            samples: 0,
            stray: Tally::default(),
        })
    }

    /// Whether a position means the same in the term as in this sum.
    pub fn admits(&self, Term { file, .. }: &Term) -> bool {
        file.index.build == self.build && file.index.roster.digest() == self.roster_digest
    }

    /// Why it does not admit `term`.
    pub fn refusal(&self, Term { file, .. }: &Term) -> Error {
        let (first, build) = (&self.first, &file.index.build);
        let error = if *build == self.build {
            let cause = format!("it lists other functions than {first}, as a stripped copy would");
            Error::mismatch(cause).advise(SAME_BINARY)
        } else {
            Error::mismatch(format_args!(
                "it is of another build ({build}) than {first} ({}), so their counts cannot be added",
                self.build
            ))
            .advise("carry them to one build with `blockmark propagate`, or add --onto CODE")
        };
        error.in_file(&file.name)
    }

    pub fn add(&mut self, terms: &[&Term]) -> Result<()> {
        for term in terms {
            let index = &term.file.index;
            if index.functions.last().is_some_and(|last| last.ordinal as usize >= self.slots.len())
            {
                // Reading its roster reports the fault.
                term.file.roster()?;
            }
            self.origins = self.origins.union(index.origins);
            self.samples =
                self.samples.saturating_add(term.weight.apply(index.samples).unwrap_or(u64::MAX));
            self.stray.add(term.file.stray()?, term);
        }
        let add = |(ordinal, slot): (usize, &mut Option<Box<Slot>>)| {
            for term in terms {
                let entries = &term.file.index.functions;
                if let Ok(at) =
                    entries.binary_search_by_key(&ordinal, |entry| entry.ordinal as usize)
                {
                    let slot = match slot {
                        Some(slot) => slot,
                        None => slot.insert(Box::new(Slot::new(&term.file, &entries[at])?)),
                    };
                    slot.add(term, &entries[at])?;
                }
            }
            Ok(())
        };
        self.slots.par_iter_mut().enumerate().map(add).find_first(Result::is_err).unwrap_or(Ok(()))
    }

    pub fn finish(self, observer: &dyn Observer) -> Profile {
        let mut saturated = self.slots.iter().flatten().filter(|slot| slot.tally.saturated);
        let place = saturated.next().map(|slot| &*slot.description.function.name);
        if let Some(place) = place.or(self.stray.saturated.then_some("code outside functions")) {
            let others = match saturated.count() {
                0 => String::new(),
                others => format!(" and {others} more"),
            };
            observer.warn(&format!(
                "counts in {place}{others} do not fit 64 bits and saturate; use smaller weights or --normalize"
            ));
        }
        let functions = (0..).zip(self.slots).filter_map(|(ordinal, slot)| {
            let Slot { description, confidence, tally, .. } = *slot?;
            Some((description, Record { ordinal, confidence, counts: tally.counts }))
        });
        let profile = Profile::new(self.build, self.roster, self.origins, functions);
        Profile { samples: self.samples, stray: self.stray.counts, ..profile }
    }
}
