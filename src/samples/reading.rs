//! What a recording says of one binary.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::program::Address;

/// How a recording was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    BranchStacks,
    /// Samples of the instruction pointer alone.
    Plain,
    /// Branch stacks that another tool has summed.
    Preaggregated,
    Exact,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub method: Method,
    pub traces: Traces,
    /// The same counts if their numbers are file offsets, where the recording leaves that open.
    pub as_offsets: Option<Traces>,
    pub account: Account,
    /// Whether the recording says where anything was mapped.
    pub has_mappings: bool,
    /// A file of the binary's name but another build ID: its path, and that ID.
    pub other_build: Option<(String, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Taken {
    pub count: u64,
    pub mispredicted: u64,
}

impl Taken {
    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.mispredicted = self.mispredicted.saturating_add(more.mispredicted);
    }
}

/// Counts by address, not yet checked against the instructions there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traces {
    /// By source and target. `None` is outside the binary.
    pub branches: FxHashMap<(Option<Address>, Option<Address>), Taken>,
    /// Those of `branches` that ended their stack, so that no range follows them.
    pub newest: FxHashMap<(Option<Address>, Option<Address>), Taken>,
    /// By first and last instruction.
    pub ranges: FxHashMap<(Address, Address), u64>,
    /// Where threads and signal handlers began.
    pub starts: FxHashMap<Address, u64>,
    /// Conditional branches that were predicted taken and were not.
    pub mispredicted_fall_throughs: FxHashMap<Address, u64>,
    /// Samples without a branch stack.
    pub hits: FxHashMap<Address, u64>,
}

impl Traces {
    pub fn is_empty(&self) -> bool {
        self.branches.is_empty() && self.ranges.is_empty() && self.hits.is_empty()
    }

    pub(super) fn branch(&mut self, from: Option<Address>, to: Option<Address>, more: Taken) {
        if more.count != 0 && from.or(to).is_some() {
            self.branches.entry((from, to)).or_default().add(more);
        }
    }

    pub(super) fn newest_branch(
        &mut self,
        from: Option<Address>,
        to: Option<Address>,
        more: Taken,
    ) {
        self.branch(from, to, more);
        self.newest.entry((from, to)).or_default().add(more);
    }

    pub(super) fn range(&mut self, start: Option<Address>, end: Option<Address>, count: u64) {
        if let Some(range) = start.zip(end) {
            add(&mut self.ranges, range, count);
        }
    }
}

#[inline]
pub(super) fn add<K: Eq + Hash>(counts: &mut FxHashMap<K, u64>, key: K, count: u64) {
    #[cold]
    fn insert<K: Eq + Hash>(counts: &mut FxHashMap<K, u64>, key: K, count: u64) {
        counts.extend((count != 0).then_some((key, count)));
    }
    // Nearly every key is known, and unlike `entry` this look-up is inlined.
    match counts.get_mut(&key) {
        Some(sum) => *sum = sum.saturating_add(count),
        None => insert(counts, key, count),
    }
}

/// What became of a sample.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    /// Some of it lies in the binary.
    Used,
    /// It lies in the file with this path.
    Elsewhere(String),
    Kernel,
    /// `--pid` or `--comm` left it out.
    Filtered,
    Unmapped,
    /// It lacks the branch stack that others have.
    NoBranchStack,
    Unreadable,
}

/// How many samples met each fate. Where there are no samples, it counts branches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account(pub BTreeMap<Fate, u64>);

impl Account {
    pub(super) fn add(&mut self, fate: Fate, count: u64) {
        if count != 0 {
            let sum = self.0.entry(fate).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    pub fn of(&self, fate: &Fate) -> u64 {
        self.0.get(fate).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().copied().fold(0, u64::saturating_add)
    }

    /// The other files with samples, busiest first.
    pub fn elsewhere(&self) -> Vec<(&str, u64)> {
        let files = self.0.iter().filter_map(|(fate, &count)| match fate {
            Fate::Elsewhere(path) => Some((path.as_str(), count)),
            _ => None,
        });
        let mut files: Vec<_> = files.collect();
        files.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        files
    }
}
