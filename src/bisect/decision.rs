//! The decisions in a profile, and sets of them.
//!
//! Decisions nest: a function holds lines and inlined call sites, and a line holds call targets.
//! They are listed in preorder, so every prefix of the list is a well-formed profile.

use std::fmt;

use super::id::Id;
use super::pattern::Pattern;
use crate::index::index;
use crate::llvm::profile_data::Action;
use crate::llvm::profile_data::instrumented::ValueSite;

index! {
    /// A decision's place in preorder.
    DecisionIndex into Decision, bool, Action
}

#[derive(Debug)]
pub struct Decision {
    pub id: Id,
    /// The decision that holds this one.
    pub parent: Option<DecisionIndex>,
    /// Where it is in the innermost function, if the format says.
    pub location: Option<Location>,
    pub claim: Claim,
}

/// A place in a function, as a sample profile gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location {
    /// Lines after the function's first, or a pseudo-probe's ID.
    pub offset: u32,
    pub discriminator: u32,
    pub is_probe: bool,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_probe {
            true => write!(f, "probe {}", self.offset)?,
            // A line above the function's first wraps around in 16 bits.
            false => write!(f, "line {:+}", self.offset as i16)?,
        }
        match self.discriminator {
            0 => Ok(()),
            discriminator => write!(f, ".{discriminator}"),
        }
    }
}

/// What a decision tells the compiler.
#[derive(Debug)]
pub enum Claim {
    Samples { function: String, total: u64, head: u64 },
    Inlined { callee: String, total: u64 },
    Line { count: u64 },
    Target { callee: String, count: u64 },
    Counters { function: String, counters: usize, largest: u64 },
    Values(ValueSite),
    Layout { function: String, blocks: String },
    Cluster { blocks: String },
    ClonePath { blocks: String },
    Prefetch { site: String },
    Branches { function: String, total: u64 },
    Branch { offset: u64, target: String, target_offset: u64, count: u64 },
}

impl Claim {
    /// The kind's name, which is part of the ID.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Samples { .. }
            | Self::Counters { .. }
            | Self::Layout { .. }
            | Self::Branches { .. } => "function",
            Self::Inlined { .. } => "inline",
            Self::Line { .. } => "line",
            Self::Target { .. } => "target",
            Self::Values(_) => "values",
            Self::Cluster { .. } => "cluster",
            Self::ClonePath { .. } => "clone",
            Self::Prefetch { .. } => "prefetch",
            Self::Branch { .. } => "branch",
        }
    }

    /// The function that the decisions inside this one belong to.
    pub fn opens(&self) -> Option<&str> {
        match self {
            Self::Samples { function, .. }
            | Self::Counters { function, .. }
            | Self::Layout { function, .. }
            | Self::Branches { function, .. }
            | Self::Inlined { callee: function, .. } => Some(function),
            _ => None,
        }
    }
}

/// For each decision, whether it is on.
pub type Selection = Vec<bool>;

/// All the decisions of one profile, in preorder.
#[derive(Debug, Default)]
pub struct Decisions(Vec<Decision>);

impl std::ops::Deref for Decisions {
    type Target = [Decision];

    fn deref(&self) -> &[Decision] {
        &self.0
    }
}

impl Decisions {
    /// Appends a decision. `detail` tells it from others of its kind at `position`.
    pub fn push(
        &mut self,
        parent: Option<DecisionIndex>,
        position: Id,
        detail: &str,
        location: Option<Location>,
        claim: Claim,
    ) -> DecisionIndex {
        let id = position.decision(claim.kind(), detail);
        self.0.push(Decision { id, parent, location, claim });
        (self.len() - 1).into()
    }

    pub fn indices(&self) -> impl DoubleEndedIterator<Item = DecisionIndex> + use<> {
        (0..self.len()).map(DecisionIndex::from)
    }

    /// The decisions that hold this one, innermost first.
    pub fn ancestors(&self, index: DecisionIndex) -> impl Iterator<Item = DecisionIndex> {
        std::iter::successors(self[index].parent, |&parent| self[parent].parent)
    }

    /// Each function of the inline stack, outermost first, with the place in it.
    pub fn stack(&self, index: DecisionIndex) -> Vec<(&str, Option<Location>)> {
        let mut location = self[index].location;
        let mut frames = Vec::new();
        for holder in self.ancestors(index).chain(self[index].parent.is_none().then_some(index)) {
            if let Some(function) = self[holder].claim.opens() {
                frames.push((function, location));
                location = self[holder].location;
            }
        }
        frames.reverse();
        frames
    }

    pub fn only(&self, members: &[DecisionIndex]) -> Selection {
        let mut on = vec![false; self.len()];
        members.iter().for_each(|&member| on[member] = true);
        on
    }

    /// Also turns on whatever holds a decision that is on.
    pub fn with_ancestors(&self, mut on: Selection) -> Selection {
        for index in self.indices().rev() {
            if let Some(parent) = self[index].parent {
                on[parent] |= on[index];
            }
        }
        on
    }

    /// Everything but these decisions and those inside them.
    pub fn without(&self, removed: &[DecisionIndex]) -> Selection {
        let mut on: Selection = self.only(removed).iter().map(|removed| !removed).collect();
        for index in self.indices() {
            on[index] &= self[index].parent.is_none_or(|parent| on[parent]);
        }
        on
    }

    /// The decisions that `pattern` enables, less those inside one that it singles out.
    pub fn select(&self, pattern: &Pattern) -> Selection {
        let removed: Vec<_> =
            self.indices().filter(|&index| pattern.singles_out(self[index].id)).collect();
        let left = self.without(&removed).into_iter().zip(self.iter());
        left.map(|(left, decision)| left && pattern.enables(decision.id)).collect()
    }

    /// What to write for each decision: one that is off stays, blank, around any that are on.
    pub fn actions(&self, on: &[bool]) -> Vec<Action> {
        let needed = self.with_ancestors(on.to_vec());
        let action = |(&on, needed)| match (on, needed) {
            (true, _) => Action::Keep,
            (false, true) => Action::Blank,
            (false, false) => Action::Drop,
        };
        on.iter().zip(needed).map(action).collect()
    }
}
