//! The two builds, and what is worked out once about them.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::contexts::{ContextIndex, Translate, Tree};
use super::functions::{Pairing, Stem};
use super::lines::LineMap;
use super::options::{Options, Signal};
use crate::profile::{Counts, Profile};
use crate::program::{FunctionIndex, Program};

pub struct Builds<'a> {
    pub profile: &'a Profile,
    pub new: &'a Program,
    pub options: &'a Options,
    pub pairing: Pairing,
    lines: LineMap,
    old_trees: Vec<OnceLock<Tree>>,
    new_trees: Vec<OnceLock<Tree>>,
    old_by_stem: FxHashMap<Stem, FunctionIndex>,
    new_by_stem: FxHashMap<Stem, FunctionIndex>,
}

impl<'a> Builds<'a> {
    pub fn new(profile: &'a Profile, new: &'a Program, options: &'a Options) -> Self {
        let old = &profile.program.functions;
        let pairing = Pairing::new(profile, new, options);
        let lines = match options.uses(Signal::Locations) {
            true => LineMap::new(old, &new.functions, |symbol| pairing.stem_now(symbol)),
            false => LineMap::default(),
        };
        // Of namesakes, the most called one stands for all: it is collected last.
        let mut by_entries: Vec<_> = (0..old.len()).collect();
        by_entries.sort_by_key(|&index| profile.records[index].counts.entry());
        let old_by_stem = by_entries
            .into_iter()
            .map(|index| (pairing.stem_now(&old[index].name), index.into()))
            .collect();
        let new_by_stem = new
            .functions
            .iter()
            .enumerate()
            .rev()
            .map(|(index, f)| (Stem::of(&f.name), index.into()))
            .collect();
        let trees = |count| std::iter::repeat_with(OnceLock::new).take(count).collect();
        Self {
            profile,
            new,
            options,
            pairing,
            lines,
            old_trees: trees(old.len()),
            new_trees: trees(new.functions.len()),
            old_by_stem,
            new_by_stem,
        }
    }

    pub fn old_counts(&self, old: FunctionIndex) -> &'a Counts {
        &self.profile.records[usize::from(old)].counts
    }

    pub fn old_tree(&self, old: FunctionIndex) -> &Tree {
        let function = &self.profile.program.functions[old];
        self.old_trees[usize::from(old)]
            .get_or_init(|| Tree::new(function, self.old_counts(old), self))
    }

    pub fn new_tree(&self, new: FunctionIndex) -> &Tree {
        self.new_trees[usize::from(new)]
            .get_or_init(|| Tree::new(&self.new.functions[new], &Counts::default(), &()))
    }

    /// The old function that ran and that the new build knows by this name.
    pub fn old_function(&self, stem: Stem) -> Option<FunctionIndex> {
        self.old_by_stem.get(&stem).copied()
    }

    pub fn new_function(&self, stem: Stem) -> Option<FunctionIndex> {
        self.new_by_stem.get(&stem).copied()
    }

    /// Whether any code of an inlined copy ran.
    pub fn ran(&self, old: FunctionIndex, context: ContextIndex) -> bool {
        let (function, tree) = (&self.profile.program.functions[old], self.old_tree(old));
        let anchors =
            self.old_counts(old).blocks().flat_map(|(block, _)| &function.blocks[block].anchors);
        anchors
            .flat_map(|&at| function.source.stack(at))
            .any(|frame| tree.context(frame.scope) == context)
    }
}

impl Translate for Builds<'_> {
    fn stem(&self, symbol: &str) -> Stem {
        self.pairing.stem_now(symbol)
    }

    fn line(&self, function: Stem, line: u32) -> u32 {
        self.lines.now(function, line)
    }
}
