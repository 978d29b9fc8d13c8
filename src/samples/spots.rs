//! Numbers every byte of the subjects' code, so that a branch and the range after it make one
//! small key, the same in every process wherever the code was loaded.

use std::ops::Range;

use super::subject::Subject;
use crate::error::{Error, Result};

/// A byte of some region, or [`OUTSIDE`].
pub type Spot = u32;
pub const OUTSIDE: Spot = 0;

/// Why a number was taken for a subject's code, from worst to best. Each reason has spots of its
/// own, since only the whole recording shows which is the best one on offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    /// No mapping holds it, and it fits as a link-time address or as a file offset.
    Bare,
    Likely,
    Sure,
}

/// Consecutive spots.
#[derive(Clone, Debug)]
pub struct Region {
    pub subject: usize,
    pub evidence: Evidence,
    /// File offsets, or bare numbers.
    pub numbers: Range<u64>,
    pub first: Spot,
}

pub struct Spots {
    /// In order of spot, and so of subject.
    regions: Vec<Region>,
}

impl Spots {
    pub fn new(subjects: &[Subject]) -> Result<Self> {
        let mut regions = Vec::new();
        let mut first = OUTSIDE + 1;
        for (position, subject) in subjects.iter().enumerate() {
            let offsets = || subject.segments.iter().map(|segment| segment.offsets.clone());
            let addresses = subject.segments.iter().map(|segment| segment.addresses());
            let kinds = [
                (Evidence::Bare, joined(offsets().chain(addresses))),
                (Evidence::Likely, joined(offsets())),
                (Evidence::Sure, joined(offsets())),
            ];
            for (evidence, ranges) in kinds {
                for numbers in ranges {
                    let next = u32::try_from(u64::from(first) + (numbers.end - numbers.start));
                    regions.push(Region { subject: position, evidence, numbers, first });
                    first = next.map_err(|_| {
                        Error::unsupported("the binaries hold more than the limit of 1 GiB of code")
                            .advise("attribute fewer of them at a time")
                    })?;
                }
            }
        }
        Ok(Self { regions })
    }

    /// In order of their numbers.
    pub fn regions(&self, subject: usize, evidence: Evidence) -> &[Region] {
        let key = |region: &Region| (region.subject, region.evidence);
        let start = self.regions.partition_point(|region| key(region) < (subject, evidence));
        let end = self.regions.partition_point(|region| key(region) <= (subject, evidence));
        &self.regions[start..end]
    }

    /// A spot's region and number.
    pub fn locate(&self, spot: Spot) -> Option<(&Region, u64)> {
        let region = self.regions[..self.regions.partition_point(|r| r.first <= spot)].last()?;
        Some((region, region.numbers.start + u64::from(spot - region.first)))
    }
}

/// The ranges in order, with those that touch made one.
fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, kept| {
        let touches = later.start <= kept.end;
        if touches {
            kept.end = kept.end.max(later.end);
        }
        touches
    });
    ranges
}
