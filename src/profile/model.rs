//! A profile in memory.

use serde::{Deserialize, Serialize};

use super::{Build, Counts};
use crate::program::{Function, FunctionKey, Program, shape};

/// The counts of one build, with a description of the code that they count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub(crate) build: Build,
    /// Every function of the build, in order. Those without a record were cold.
    pub(crate) roster: Vec<FunctionKey>,
    pub(crate) origins: Origins,
    /// How many samples were used. An exact recording has none.
    pub(crate) samples: u64,
    /// The functions that ran, in the roster's order, with all of their blocks.
    pub(crate) program: Program,
    /// The shape of each of the program's functions.
    pub(crate) shapes: Vec<Option<Shape>>,
    /// The counts of each of the program's functions.
    pub(crate) records: Vec<Record>,
    /// Recorded ranges and branches in code that belongs to no function, such as the PLT.
    pub(crate) stray: Counts,
}

/// What is known of one function that does not depend on the recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub function: Function,
    pub shape: Option<Shape>,
}

impl Description {
    pub fn of(function: Function) -> Self {
        let hash = shape::hash(&function, shape::VERSION);
        Self { shape: hash.map(|hash| Shape { version: shape::VERSION, hash }), function }
    }
}

/// A function's shape hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub version: u32,
    pub hash: u64,
}

/// What a recording says of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The function's position in [`Profile::roster`].
    pub(crate) ordinal: u32,
    /// Less than full only in a propagated profile.
    pub confidence: Confidence,
    /// How often its blocks, edges and calls ran.
    pub counts: Counts,
}

/// How far a function's counts can be trusted, in thousandths. A sum has the least of its terms'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Confidence(u16);

impl Confidence {
    /// That of counts which were measured on this build.
    pub const FULL: Self = Self(1000);

    /// From a share between 0 and 1.
    pub(crate) fn new(share: f64) -> Self {
        Self((share.clamp(0.0, 1.0) * 1000.0).round() as u16)
    }

    /// From 0 to 1.
    pub fn share(self) -> f64 {
        f64::from(self.min(Self::FULL).0) / 1000.0
    }
}

/// Where a profile's counts came from. A sum has all of its terms' origins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origins {
    /// Samples with branch stacks.
    pub branch_samples: bool,
    /// A count of every branch.
    pub exact: bool,
    /// Samples without branch stacks, which give block counts but no entries, edges or calls.
    pub plain_samples: bool,
    /// Another build's profile, which gives no ranges or branches.
    pub propagated: bool,
}

impl Origins {
    pub fn union(self, other: Self) -> Self {
        Self {
            branch_samples: self.branch_samples | other.branch_samples,
            exact: self.exact | other.exact,
            plain_samples: self.plain_samples | other.plain_samples,
            propagated: self.propagated | other.propagated,
        }
    }

    /// Whether the recorded ranges and branches account for all of the counts.
    pub fn is_traced(self) -> bool {
        !self.plain_samples && !self.propagated
    }
}

impl Profile {
    /// A profile of the functions that have counts, which may come in any order.
    pub(crate) fn new(
        build: Build,
        roster: Vec<FunctionKey>,
        origins: Origins,
        functions: impl IntoIterator<Item = (Description, Record)>,
    ) -> Self {
        let mut functions: Vec<_> =
            functions.into_iter().filter(|(_, record)| !record.counts.is_empty()).collect();
        functions.sort_by_key(|(_, record)| record.ordinal);
        let (functions, shapes, records) = functions
            .into_iter()
            .map(|(description, record)| (description.function, description.shape, record))
            .collect();
        let program = Program {
            scheme: build.scheme,
            triple: build.triple.clone(),
            llvm_version: build.llvm_version.clone(),
            build_id: build.build_id.clone(),
            functions,
        };
        let stray = Counts::default();
        Self { build, roster, origins, samples: 0, program, shapes, records, stray }
    }

    /// A profile of `program`, which holds all of the build's functions, with made-up counts.
    #[cfg(test)]
    pub(crate) fn estimated(program: &Program, records: impl IntoIterator<Item = Record>) -> Self {
        let describe = |record: Record| {
            (Description::of(program.functions[record.ordinal as usize].clone()), record)
        };
        let origins = Origins { propagated: true, ..Origins::default() };
        Self::new(
            Build::of_program(program),
            program.keys(),
            origins,
            records.into_iter().map(describe),
        )
    }

    /// Each function that ran, with its counts.
    pub fn functions(&self) -> impl Iterator<Item = (&Function, &Record)> {
        self.program.functions.iter().zip(&self.records)
    }

    /// A function's key among all of the build's. [`Program::keys`] sees only those that ran.
    pub(crate) fn key(&self, record: &Record) -> &FunctionKey {
        &self.roster[record.ordinal as usize]
    }

    /// The functions that the build has but that did not run.
    pub(crate) fn cold(&self) -> impl Iterator<Item = &FunctionKey> {
        let ran = |ordinal| self.records.binary_search_by_key(&ordinal, |r| r.ordinal).is_ok();
        (0..).zip(&self.roster).filter(move |&(ordinal, _)| !ran(ordinal)).map(|(_, key)| key)
    }

    /// The execution weight of all functions: about how many instructions were seen to run.
    pub fn weight(&self) -> u64 {
        let weights = self.functions().map(|(function, record)| record.counts.weight(function));
        weights.fold(0, u64::saturating_add)
    }
}
