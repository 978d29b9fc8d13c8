//! What propagation made, and how it came by each count.

use serde::Serialize;

use super::{PairedBy, Signal};
use crate::profile::Profile;
use crate::program::{BlockIndex, FunctionIndex};

/// A profile of the new build, with the evidence for it.
#[non_exhaustive]
pub struct Propagation {
    /// The new profile.
    pub profile: Profile,
    /// How much of it was matched, and how well.
    pub summary: Summary,
    /// One for each of the new profile's functions, in its order.
    pub(crate) functions: Vec<Outcome>,
    /// The old blocks that ran but have no counterpart, in order.
    pub(crate) lost: Vec<OldBlock>,
}

/// Shares of execution weight, from 0 to 1. The first three divide the new profile's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// In blocks that were paired with one of the same opcodes.
    pub exact: f64,
    /// In blocks that were recognised by other evidence.
    pub loose: f64,
    /// In blocks whose counts follow from those of others.
    pub inferred: f64,
    /// Of the old profile's weight, that in blocks with no counterpart.
    pub lost: f64,
}

/// A block of one of the old profile's functions.
pub type OldBlock = (FunctionIndex, BlockIndex);

pub struct Outcome {
    /// Its old self, among the old profile's functions.
    pub old: Option<(FunctionIndex, PairedBy)>,
    /// For each of its blocks.
    pub blocks: Vec<BlockMatch>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BlockMatch {
    pub grade: Grade,
    /// In another function if the code has become inlined or outlined. `None` if inferred.
    pub old: Option<OldBlock>,
    /// From 0 to 1.
    pub trust: f64,
    /// What the two blocks have in common.
    pub signals: Vec<Signal>,
}

impl BlockMatch {
    /// That of a block in a function that has not changed.
    pub fn identical(old: OldBlock) -> Self {
        Self {
            grade: Grade::Exact,
            old: Some(old),
            trust: 1.0,
            signals: vec![Signal::Hashes, Signal::Edges],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    #[default]
    Inferred,
    Loose,
    Exact,
}
