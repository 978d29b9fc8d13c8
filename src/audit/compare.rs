//! Pairs the blocks of two builds by hash, and compares their locations.

use std::hash::Hash;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::subject::{Subject, frames, main_kind};
use super::{Comparison, Finding, Frame, Kind, Rule, Site};
use crate::dwarf::{Discriminators, line_offset};
use crate::hash::{BlendedHash, Field};
use crate::program::{Address, Location, Name, Role, Scheme, Source, base_name, demangle};

/// What a comparison needs of one function, which is far less than its `Body`.
pub struct Snapshot {
    input: Name,
    name: Name,
    unit: Option<Name>,
    section: Option<Name>,
    /// `None` if its unit has none.
    discriminators: Option<Discriminators>,
    source: Source,
    blocks: Vec<Block>,
    marks: Vec<Mark>,
}

struct Block {
    hash: BlendedHash,
    /// Its part of [`Snapshot::marks`].
    marks: Range<usize>,
    /// Whether it is all terminators, which are not hashed.
    is_bare: bool,
    count: Option<u64>,
}

#[derive(Clone, Copy)]
struct Mark {
    address: Address,
    kind: Kind,
    location: Option<Location>,
}

impl Snapshot {
    pub fn of(subject: &Subject, scheme: Scheme) -> Self {
        let Subject { body, dialect, .. } = subject;
        let mut marks = Vec::with_capacity(body.instructions.len());
        let block = |(block, hash)| {
            let first = marks.len();
            marks.extend(subject.code_of(block).map(|(_, instruction)| Mark {
                address: body.shown(instruction.address),
                kind: main_kind(instruction),
                location: instruction.location,
            }));
            let is_bare = subject.code_of(block).all(|(_, i)| i.role != Role::Hashed);
            let count = subject.counts.map(|counts| counts[block]);
            Block { hash, marks: first..marks.len(), is_bare, count }
        };
        Self {
            input: subject.input.clone(),
            name: body.name.clone(),
            unit: body.unit.as_deref().and_then(|unit| unit.rsplit('/').next()).map(Name::from),
            section: body.section.clone(),
            discriminators: dialect.has_discriminators.then_some(dialect.discriminators),
            source: body.source.clone(),
            blocks: scheme.hash_blocks(body).into_iter().enumerate().map(block).collect(),
            marks,
        }
    }

    fn site(&self, mark: Mark, count: Option<u64>) -> Site {
        let location = frames(&self.source, mark.location);
        Site { address: mark.address, kind: mark.kind, callee: None, location, count }
    }
}

/// The totals over the paired blocks, and each unstable one with its function's place in `first`.
pub fn compare(first: &[Snapshot], second: &[Snapshot]) -> (Comparison, Vec<(usize, Finding)>) {
    let mut pairs = Pairs::new(first.len(), second.len());
    let sides = [first, second];
    pairs.add(|side, at| Some((&sides[side][at].name, &sides[side][at].unit)), Repeats::InOrder);
    pairs.add(|side, at| Some(base_name(&sides[side][at].name)), Repeats::InOrder);
    let functions: Vec<_> = pairs.iter().collect();
    let results: Vec<_> = functions
        .into_par_iter()
        .map(|(a, b)| (a, compare_function(&first[a], &second[b])))
        .collect();

    let (mut totals, mut findings) = (Comparison::default(), Vec::new());
    for (function, (part, found)) in results {
        totals.paired_blocks += part.paired_blocks;
        totals.gained_lines += part.gained_lines;
        totals.lost_lines += part.lost_lines;
        totals.moved_functions += part.moved_functions;
        findings.extend(found.into_iter().map(|finding| (function, finding)));
    }
    totals.unstable_blocks = findings.len();
    let blocks: usize = first.iter().map(|function| function.blocks.len()).sum();
    totals.unpaired_blocks = blocks - totals.paired_blocks;
    (totals, findings)
}

#[derive(PartialEq)]
enum Repeats {
    /// Items that share a key pair up in order, if both sides have as many.
    InOrder,
    Never,
}

/// For each item of side 0, its partner on side 1.
struct Pairs {
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairs {
    fn new(first: usize, second: usize) -> Self {
        Self { partners: vec![None; first], taken: vec![false; second] }
    }

    /// Pairs the items that are still single and have equal keys.
    fn add<K: Hash + Eq>(&mut self, key: impl Fn(usize, usize) -> Option<K>, repeats: Repeats) {
        let mut groups = FxHashMap::<K, [Vec<usize>; 2]>::default();
        let first = (0..self.partners.len()).filter(|&at| self.partners[at].is_none());
        let second = (0..self.taken.len()).filter(|&at| !self.taken[at]);
        for (side, at) in first.map(|at| (0, at)).chain(second.map(|at| (1, at))) {
            if let Some(key) = key(side, at) {
                groups.entry(key).or_default()[side].push(at);
            }
        }
        for [ours, theirs] in groups.into_values() {
            if ours.len() == theirs.len() && (ours.len() == 1 || repeats == Repeats::InOrder) {
                for (a, b) in ours.into_iter().zip(theirs) {
                    (self.partners[a], self.taken[b]) = (Some(b), true);
                }
            }
        }
    }

    fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.partners.iter().enumerate().filter_map(|(a, b)| Some((a, (*b)?)))
    }
}

fn pair_blocks(first: &[Block], second: &[Block]) -> Vec<(usize, usize)> {
    // Debug instructions move the offset field, and the other three say what the code is.
    let code = |block: &Block| {
        [Field::Opcodes, Field::Instructions, Field::Neighbours].map(|f| block.hash.field(f))
    };
    if first.iter().map(code).eq(second.iter().map(code)) {
        return (0..first.len()).map(|at| (at, at)).collect();
    }
    // In code that changed, a look-alike would be reported as unstable, so take no chances.
    let mut pairs = Pairs::new(first.len(), second.len());
    let block = |side: usize, at: usize| Some(&[first, second][side][at]).filter(|b| !b.is_bare);
    pairs.add(|side, at| block(side, at).map(code), Repeats::Never);
    pairs.iter().collect()
}

fn compare_function(first: &Snapshot, second: &Snapshot) -> (Comparison, Vec<Finding>) {
    let start = |function: &Snapshot| function.source.scopes.first().map(|scope| scope.decl_line);
    let moved_functions = usize::from(start(first) != start(second));
    let mut totals = Comparison { moved_functions, ..Comparison::default() };
    let mut findings = Vec::new();
    for (a, b) in pair_blocks(&first.blocks, &second.blocks) {
        totals.paired_blocks += 1;
        let (a, b) = (&first.blocks[a], &second.blocks[b]);
        let marks = first.marks[a.marks.clone()].iter().zip(&second.marks[b.marks.clone()]);
        // Of the instructions that differ, show the one that matters most.
        let mut worst: Option<(Mark, Mark, &str)> = None;
        for (&ours, &theirs) in marks.take_while(|(ours, theirs)| ours.kind == theirs.kind) {
            let Some(what) = difference((first, ours.location), (second, theirs.location)) else {
                continue;
            };
            if ours.kind != Kind::Instruction {
                let [had, has] = [ours, theirs].map(|m| m.location.is_some_and(|l| l.line != 0));
                totals.gained_lines += usize::from(has && !had);
                totals.lost_lines += usize::from(had && !has);
            }
            if worst.is_none_or(|(mark, ..)| ours.kind < mark.kind) {
                worst = Some((ours, theirs, what));
            }
        }
        let Some((ours, theirs, what)) = worst else { continue };
        let (site, other) = (first.site(ours, a.count), second.site(theirs, None));
        let message = format!(
            "{} has another {what} in {}: {} here, {} there",
            site.kind.noun(),
            second.input,
            spell(&site.location),
            spell(&other.location)
        );
        let Snapshot { input, name, section, .. } = first;
        let finding = Finding::new(Rule::UnstableLocation, input, name, section, site, message);
        findings.push(Finding { second: Some(Box::new(other)), ..finding });
    }
    (totals, findings)
}

/// The first way in which two locations differ. Paths play no part in a profile, nor here.
fn difference(
    (first, ours): (&Snapshot, Option<Location>),
    (second, theirs): (&Snapshot, Option<Location>),
) -> Option<&'static str> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else {
        return (ours != theirs).then_some("line");
    };
    let levels = || first.source.stack(ours).zip(second.source.stack(theirs));
    let renamed = |(a, b): (Location, Location)| {
        let (a, b) = (&first.source.scopes[a.scope], &second.source.scopes[b.scope]);
        a.call_site.is_some() != b.call_site.is_some()
            || a.function != b.function && base_name(&a.function) != base_name(&b.function)
    };
    let offset = |source, at: Location| (at.line != 0).then(|| line_offset(source, at));
    // A flag that changes every discriminator is summed up, and not reported block by block.
    let encoding = first.discriminators.filter(|_| first.discriminators == second.discriminators);
    let key = |at: Location| encoding.map(|encoding| encoding.key(at.discriminator));
    if levels().any(renamed) {
        Some("inline stack")
    } else if levels().any(|(a, b)| offset(&first.source, a) != offset(&second.source, b)) {
        Some("line")
    } else if levels().any(|(a, b)| a.line != 0 && a.column != b.column) {
        Some("column")
    } else {
        levels().any(|(a, b)| a.line != 0 && key(a) != key(b)).then_some("discriminator")
    }
}

/// An inline stack as a profile keys it, with columns: `main+3.1:9 > f+0:12`.
fn spell(stack: &[Frame]) -> String {
    let level = |frame: &Frame| match (demangle(&frame.function), frame.line, frame.discriminator) {
        (name, 0, _) => format!("{name} on line 0"),
        (name, _, 0) => format!("{name}+{}:{}", frame.offset, frame.column),
        (name, _, raw) => format!("{name}+{}.{raw}:{}", frame.offset, frame.column),
    };
    let levels: Vec<_> = stack.iter().rev().map(level).collect();
    if levels.is_empty() { "none".to_owned() } else { levels.join(" > ") }
}
