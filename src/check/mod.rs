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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Same,
    /// Other instructions in the same shape, so its counts still apply.
    Edited,
    Reshaped,
    Missing,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Same, Self::Edited, Self::Reshaped, Self::Missing];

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

#[derive(Debug)]
pub struct FunctionCheck {
    pub name: Name,
    pub unit: Option<Name>,
    pub status: Status,
    /// The shape hashes, or clang's function hashes, that were compared.
    pub old_hash: u64,
    pub new_hash: Option<u64>,
    pub weight: u64,
    /// The part of its weight that propagation can expect to place.
    pub surviving: u64,
    pub changes: Changes,
}

#[derive(Debug)]
pub struct Verdict {
    pub weighting: Weighting,
    /// Of the shape hash, or of clang's function hash if the profile tells.
    pub hash_version: Option<u32>,
    /// The heaviest first.
    pub functions: Vec<FunctionCheck>,
    /// How many of the new code's functions OLD does not know.
    pub added: usize,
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
    pub fn weight(&self) -> f64 {
        self.total(|function| function.weight) as f64
    }

    /// The share of the weight in functions with these statuses.
    pub fn share(&self, has: impl Fn(Status) -> bool) -> f64 {
        self.total(|function| if has(function.status) { function.weight } else { 0 }) as f64
            / self.weight()
    }

    pub fn count(&self, status: Status) -> usize {
        self.functions.iter().filter(|function| function.status == status).count()
    }

    /// The share whose counts still apply.
    pub fn valid(&self) -> f64 {
        self.share(|status| !status.is_stale())
    }

    /// The valid share, and that in blocks of stale functions that still exist.
    pub fn surviving(&self) -> f64 {
        self.total(|function| function.surviving) as f64 / self.weight()
    }

    pub fn advice(&self) -> Advice {
        if self.valid() >= KEEP {
            Advice::Keep
        } else if self.weighting != Weighting::Counters && self.surviving() >= PROPAGATE {
            Advice::Propagate
        } else {
            Advice::RecordAgain
        }
    }
}
