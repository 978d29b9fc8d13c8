//! The data in a page, which `script/data.js` unpacks. It is no public format.
//!
//! What a large program has tens of thousands of is a tuple, and repeated text is stored once.

use std::collections::BTreeMap;

use serde::Serialize;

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
    /// A position in [`Version::places`].
    PlaceIndex
);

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
    /// Runs of lines, each with the number of its first.
    pub stretches: Vec<(u32, Vec<Text>)>,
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
    pub places: Vec<Place>,
    pub blocks: Vec<Block>,
    pub calls: Vec<(BlockIndex, Call)>,
    /// One for each block, if there are two builds.
    pub marks: Vec<Option<Mark>>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

/// File, line, source function, and the earlier place that it was inlined at.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Place(pub FileNumber, pub u32, pub Text, pub Option<PlaceIndex>);

/// ID, offset from the base, count, instructions, exit, places, edges and code.
///
/// An edge is its target, count and mispredictions. The code has four numbers for an instruction:
/// its size, its text, its place plus 1 and the block that it jumps to plus 1, with 0 for none.
#[derive(Serialize)]
pub struct Block(
    pub BlockId,
    pub i64,
    pub u64,
    pub u32,
    pub Text,
    pub Vec<PlaceIndex>,
    pub Vec<(BlockIndex, u64, u64)>,
    pub Vec<u32>,
);

/// Offset in its block, the callee's symbol and readable name, and count.
#[derive(Serialize)]
pub struct Call(pub u32, pub Option<Text>, pub Option<Text>, pub u64);

/// How a block fared in propagation, and its counterpart: a block of this entry's other version,
/// or the name of the function that holds it.
#[derive(Serialize)]
pub struct Mark(pub Text, pub Option<BlockIndex>, pub Option<Text>);

#[derive(Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub message: Text,
    pub count: u64,
    pub place: Option<PlaceIndex>,
    /// Each instruction concerned, as a block and an offset in it. Never empty.
    pub sites: Vec<(BlockIndex, u32)>,
}
