//! Tells which functions of a profile, or of older code, are out of date.

mod changes;
mod code;
mod data_records;
pub mod instrumented;
mod pairing;

use serde::Serialize;

use crate::program::Name;
pub use changes::Changes;
pub use code::{check_profile, check_program};

/// A profile is worth keeping while this share of its weight still applies.
const KEEP: f64 = 0.98;
/// Propagation is worth trying while this share of the weight is in blocks that still exist.
const PROPAGATE: f64 = 0.7;

/// What has become of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The same instructions in the same shape.
    Same,
    /// Other instructions in the same shape, so its counts still apply.
    Edited,
    /// Other control flow.
    Reshaped,
    /// The new code lacks it.
    Missing,
}

impl Status {
    pub(crate) const ALL: [Self; 4] = [Self::Same, Self::Edited, Self::Reshaped, Self::Missing];

    /// Whether its counts no longer apply.
    pub fn is_stale(self) -> bool {
        matches!(self, Self::Reshaped | Self::Missing)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["same", "edited", "reshaped", "missing"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
    Propagate,
    RecordAgain,
}

/// What a function's weight counts, which depends on what OLD is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weighting {
    /// Of a blockmark profile.
    ExecutedInstructions,
    /// Of older code.
    Instructions,
    /// Of an instrumented profile.
    Counters,
}

/// One old function, as the new code has it.
#[derive(Debug)]
#[non_exhaustive]
pub struct FunctionCheck {
    /// Its symbol.
    pub name: Name,
    /// Its source file, where the name alone is not enough.
    pub unit: Option<Name>,
    /// What has become of it.
    pub status: Status,
    /// The shape hashes, or clang's function hashes, that were compared.
    pub(crate) old_hash: u64,
    pub(crate) new_hash: Option<u64>,
    /// About how many of its instructions ran.
    pub weight: u64,
    /// The part of its weight that propagation can expect to place.
    pub(crate) surviving: u64,
    pub(crate) changes: Changes,
}

/// How much of a profile still fits the new code.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verdict {
    pub(crate) weighting: Weighting,
    /// Of the shape hash, or of clang's function hash if the profile tells.
    pub(crate) hash_version: Option<u32>,
    /// The heaviest first.
    pub functions: Vec<FunctionCheck>,
    /// How many of the new code's functions OLD does not know.
    pub(crate) added: usize,
}

impl Verdict {
    fn new(
        weighting: Weighting,
        hash_version: Option<u32>,
        mut functions: Vec<FunctionCheck>,
        added: usize,
    ) -> Self {
        functions.sort_by(|a, b| (b.weight, &a.name, &a.unit).cmp(&(a.weight, &b.name, &b.unit)));
        Self { weighting, hash_version, functions, added }
    }

    fn total(&self, weight: impl Fn(&FunctionCheck) -> u64) -> u128 {
        self.functions.iter().map(|function| u128::from(weight(function))).sum()
    }

    /// The weight of all functions. Nothing that makes a verdict lets it be 0.
    pub(crate) fn weight(&self) -> f64 {
        self.total(|function| function.weight) as f64
    }

    /// The share of the weight in functions with these statuses.
    pub(crate) fn share(&self, has: impl Fn(Status) -> bool) -> f64 {
        self.total(|function| if has(function.status) { function.weight } else { 0 }) as f64
            / self.weight()
    }

    pub(crate) fn count(&self, status: Status) -> usize {
        self.functions.iter().filter(|function| function.status == status).count()
    }

    /// The share of the weight whose counts still apply, from 0 to 1.
    pub fn valid(&self) -> f64 {
        self.share(|status| !status.is_stale())
    }

    /// The valid share, and that in blocks of stale functions that still exist.
    pub(crate) fn surviving(&self) -> f64 {
        self.total(|function| function.surviving) as f64 / self.weight()
    }

    pub(crate) fn advice(&self) -> Advice {
        if self.valid() >= KEEP {
            Advice::Keep
        } else if self.weighting != Weighting::Counters && self.surviving() >= PROPAGATE {
            Advice::Propagate
        } else {
            Advice::RecordAgain
        }
    }
}
