//! The data in a page, which `script/data.js` unpacks. It is no public format.
//!
//! What a large program has tens of thousands of is packed, and repeated text is stored once.

use std::collections::BTreeMap;

use serde::Serialize;

use super::packing::{Pack, pack_indices, packed, records};
use crate::audit::{Advice, Rule};
use crate::index::index;
use crate::program::{BlockId, BlockIndex, Name};

index!(
    /// A position in [`Page::strings`].
    Text
);
index!(
    /// A position in [`Page::files`].
    FileNumber
);
index!(
    /// A position in [`Graph::places`].
    PlaceIndex
);
pack_indices!(Text, FileNumber, PlaceIndex, BlockIndex, BlockId);

#[derive(Serialize)]
pub struct Page<'a> {
    pub profile: &'a str,
    pub facts: Vec<String>,
    /// The profile's build, then the newer one if there is one.
    pub builds: Vec<BuildSummary<'a>>,
    /// How many functions there were to choose from.
    pub functions_run: usize,
    /// Hottest first.
    pub functions: Vec<Entry>,
    pub rules: BTreeMap<Rule, Explanation>,
    pub files: Vec<File>,
    pub strings: Vec<String>,
}

#[derive(Serialize)]
pub struct BuildSummary<'a> {
    pub name: &'a str,
    pub audit: Option<AuditSummary<'a>>,
}

#[derive(Serialize)]
pub struct AuditSummary<'a> {
    pub usable_calls: f64,
    pub usable_branches: f64,
    pub advice: &'a [Advice],
}

#[derive(Serialize)]
pub struct Explanation {
    pub cause: &'static str,
    pub cost: &'static str,
    pub remedy: &'static str,
}

#[derive(Serialize)]
pub struct File {
    pub path: Name,
    /// Whether both builds name it.
    pub shared: bool,
    #[serde(serialize_with = "packed")]
    pub stretches: Vec<Stretch>,
}

/// A function, in each build where it has counts.
#[derive(Serialize)]
pub struct Entry {
    pub versions: Vec<Option<Version>>,
}

#[derive(Serialize)]
pub struct Version {
    pub symbol: Name,
    pub name: String,
    pub unit: Option<Name>,
    pub declaration: Option<(FileNumber, u32)>,
    pub share: f64,
    pub weight: u64,
    pub entry: u64,
    pub confidence: f64,
    /// The entry's address, as text because JavaScript's numbers cannot hold them all.
    pub base: Option<String>,
    /// How many findings its graph has.
    pub findings: usize,
    /// Not packed, since finding a function's callers takes every function's calls.
    pub calls: Vec<Call>,
    #[serde(serialize_with = "packed")]
    pub graph: Graph,
}

#[derive(Serialize)]
pub struct Call {
    pub block: BlockIndex,
    pub offset: u32,
    pub symbol: Option<Text>,
    /// The callee as people read it.
    pub name: Option<Text>,
    pub count: u64,
}

records! {
    /// Consecutive lines of a file.
    Stretch {
        first: u32,
        lines: Vec<Text>,
    }

    Graph {
        places: Vec<Place>,
        blocks: Vec<Block>,
        /// One for each block, if there are two builds.
        marks: Vec<Mark>,
        /// Worst first.
        findings: Vec<Finding>,
    }

    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    Place {
        file: FileNumber,
        line: u32,
        /// The source function.
        scope: Text,
        /// The call that it was inlined at, which comes earlier.
        caller: Option<PlaceIndex>,
    }

    Block {
        id: BlockId,
        /// From [`Version::base`]. A cold part can lie before it.
        offset: i64,
        count: u64,
        /// Its weight for one run.
        size: u32,
        exit: Text,
        places: Vec<PlaceIndex>,
        arms: Vec<Arm>,
        instructions: Vec<Instruction>,
    }

    Arm {
        to: BlockIndex,
        count: u64,
        mispredicted: u64,
    }

    Instruction {
        size: u32,
        /// The mnemonic, a tab and the operands.
        text: Text,
        place: Option<PlaceIndex>,
        /// The block that it jumps to, which the text leaves out.
        target: Option<BlockIndex>,
    }

    /// How a block fared in propagation.
    #[derive(Default)]
    Mark {
        grade: Option<Text>,
        /// Its counterpart in the entry's other version.
        counterpart: Option<BlockIndex>,
        /// The function that holds its counterpart, if that is another one.
        elsewhere: Option<Text>,
    }

    Finding {
        rule: Text,
        message: Text,
        count: u64,
        /// `None` if it is on no real line.
        place: Option<PlaceIndex>,
        /// Never empty.
        sites: Vec<Site>,
    }

    /// Where an instruction is.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    Site {
        block: BlockIndex,
        offset: u32,
    }
}
