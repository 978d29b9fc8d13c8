//! Compares two builds' hashes, and finds the likely cause of each difference.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::hash::{BlendedHash, Field};
use crate::program::{Block, Function, Name, Program, Scheme};

/// Why a function's hashes differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    CodeChanged,
    Added,
    Removed,
    /// Debug instructions count towards a block's size.
    DebugInfo,
    OpcodesRenumbered,
    PointerHashing,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub name: Name,
    /// In the code under test, then in the reference.
    pub blocks: [usize; 2],
    /// Of the blocks that both have, position by position.
    pub differing_blocks: usize,
    /// How many blocks differ in each field that differs.
    pub fields: BTreeMap<Field, usize>,
    pub causes: BTreeSet<Cause>,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub scheme: Scheme,
    /// Whether the hashes compared are those of the address maps.
    pub embedded: bool,
    pub llvm_versions: [Option<String>; 2],
    /// In either build.
    pub function_count: usize,
    /// In the code under test.
    pub block_count: usize,
    #[serde(rename = "functions")]
    pub differences: Vec<Difference>,
}

/// Compares programs of one scheme. With `prefer_embedded`, functions that have embedded hashes
/// in both are compared by those.
pub fn compare(code: &Program, reference: &Program, prefer_embedded: bool) -> Comparison {
    let major =
        |program: &Program| Some(program.llvm_version.as_deref()?.split('.').next()?.to_owned());
    let other_llvm = major(code).zip(major(reference)).is_some_and(|(ours, theirs)| ours != theirs);

    let mut pairs = BTreeMap::<_, [Option<&Function>; 2]>::new();
    for (side, program) in [code, reference].into_iter().enumerate() {
        for (key, function) in program.keys().into_iter().zip(&program.functions) {
            pairs.entry(key).or_default()[side] = Some(function);
        }
    }
    let by_embedded = |pair: &[Option<&Function>; 2]| {
        prefer_embedded && pair.iter().all(|side| side.is_some_and(Function::has_embedded_hashes))
    };
    let embedded = pairs.values().any(by_embedded);
    let differences = pairs.iter().filter_map(|(key, pair)| {
        let mut difference = Difference {
            name: key.name.clone(),
            blocks: pair.map(|side| side.map_or(0, |function| function.blocks.len())),
            differing_blocks: 0,
            fields: BTreeMap::new(),
            causes: BTreeSet::new(),
        };
        match *pair {
            [Some(ours), Some(theirs)] => {
                let judge = Judge { scheme: code.scheme, embedded: by_embedded(pair), other_llvm };
                judge.compare(ours, theirs, &mut difference);
            }
            [ours, _] => {
                difference.causes =
                    [if ours.is_some() { Cause::Added } else { Cause::Removed }].into()
            }
        }
        (!difference.causes.is_empty()).then_some(difference)
    });
    Comparison {
        scheme: if embedded { Scheme::Llvm22 } else { code.scheme },
        embedded,
        llvm_versions: [code, reference].map(|program| program.llvm_version.clone()),
        function_count: pairs.len(),
        block_count: code.block_count(),
        differences: differences.collect(),
    }
}

struct Judge {
    scheme: Scheme,
    embedded: bool,
    other_llvm: bool,
}

impl Judge {
    fn hash(&self, block: &Block) -> BlendedHash {
        block.embedded_hash.filter(|_| self.embedded).unwrap_or(block.hash)
    }

    fn compare(&self, ours: &Function, theirs: &Function, difference: &mut Difference) {
        let pairs = || ours.blocks.iter().zip(&theirs.blocks);
        for (a, b) in pairs().filter(|(a, b)| self.hash(a) != self.hash(b)) {
            difference.differing_blocks += 1;
            for field in Field::ALL
                .into_iter()
                .filter(|&field| self.hash(a).field(field) != self.hash(b).field(field))
            {
                *difference.fields.entry(field).or_default() += 1;
            }
        }
        if ours.blocks.len() != theirs.blocks.len() {
            difference.causes.insert(Cause::CodeChanged);
        } else if difference.differing_blocks > 0 {
            let same_code = pairs().all(|(a, b)| self.looks_the_same(a, b));
            difference.causes =
                self.causes(|field| difference.fields.contains_key(&field), same_code);
        }
    }

    /// Evidence apart from the hashes under comparison.
    fn looks_the_same(&self, a: &Block, b: &Block) -> bool {
        (a.instructions, &a.successors, &a.literals) == (b.instructions, &b.successors, &b.literals)
            && a.calls.iter().map(|call| &call.callee).eq(b.calls.iter().map(|call| &call.callee))
            && (!self.embedded || self.scheme != Scheme::Portable || a.hash == b.hash)
    }

    fn causes(&self, differs: impl Fn(Field) -> bool, same_code: bool) -> BTreeSet<Cause> {
        let scheme = if self.embedded { Scheme::Llvm22 } else { self.scheme };
        if !same_code || scheme == Scheme::Portable {
            return [Cause::CodeChanged].into();
        }
        let mut causes = BTreeSet::new();
        if differs(Field::Offset) {
            causes.insert(Cause::DebugInfo);
        }
        let opcodes = differs(Field::Opcodes) || differs(Field::Neighbours);
        if opcodes || differs(Field::Instructions) {
            causes.insert(match scheme {
                _ if self.other_llvm => Cause::OpcodesRenumbered,
                Scheme::Llvm22 if !opcodes => Cause::PointerHashing,
                _ => return [Cause::CodeChanged].into(),
            });
        }
        causes
    }
}
