//! A function's tree of inlined calls, with the calls that were not inlined beside them.

use rustc_hash::FxHashMap;

use super::functions::{Stem, best_first};
use crate::dwarf::Discriminators;
use crate::index::index;
use crate::profile::Counts;
use crate::program::{Function, Location, ScopeIndex};

index!(
    /// A position in [`Tree::contexts`]. The function itself is 0.
    ContextIndex into Context
);

/// A position within a source function, in the new build's lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spot {
    pub line: u32,
    pub column: u32,
    /// Without the parts that optimisation adds.
    pub discriminator: u32,
}

/// A source function, reached by one chain of inlined calls. Copies of a chain count as one.
#[derive(Default)]
pub struct Context {
    pub sites: Vec<Site>,
}

pub struct Site {
    pub callee: Stem,
    pub spot: Spot,
    pub inlined: Option<ContextIndex>,
    /// If it is a real call, how often that ran.
    pub calls: Option<u64>,
}

pub struct Tree {
    pub contexts: Vec<Context>,
    /// For each scope: its context and its source function.
    scopes: Vec<(ContextIndex, Stem)>,
}

/// Translates one build's names and lines into the new build's.
pub trait Translate: Sync {
    fn stem(&self, symbol: &str) -> Stem;
    fn line(&self, function: Stem, line: u32) -> u32;
}

/// The new build needs no translation.
impl Translate for () {
    fn stem(&self, symbol: &str) -> Stem {
        Stem::of(symbol)
    }

    fn line(&self, _: Stem, line: u32) -> u32 {
        line
    }
}

impl Tree {
    pub fn new(function: &Function, counts: &Counts, translate: &dyn Translate) -> Self {
        let mut tree = Self { contexts: vec![Context::default()], scopes: Vec::new() };
        let mut known = FxHashMap::default();
        let mut site = |tree: &mut Self, at: Option<Location>, callee: Stem| {
            let (context, spot) =
                at.map(|at| (tree.context(at.scope), tree.spot(at, translate))).unwrap_or_default();
            let sites = &mut tree.contexts[context].sites;
            let position = *known.entry((context, spot, callee)).or_insert_with(|| {
                sites.push(Site { callee, spot, inlined: None, calls: None });
                sites.len() - 1
            });
            (context, position)
        };
        for scope in &function.source.scopes {
            let stem = translate.stem(&scope.function);
            let mut context = ContextIndex(0);
            if scope.call_site.is_some() {
                let (parent, position) = site(&mut tree, scope.call_site, stem);
                let fresh = tree.contexts.len().into();
                context = *tree.contexts[parent].sites[position].inlined.get_or_insert(fresh);
                tree.contexts.extend((context == fresh).then(Context::default));
            }
            tree.scopes.push((context, stem));
        }

        let mut add_calls = |at, callee: &str, count: u64| {
            let (context, position) = site(&mut tree, at, translate.stem(callee));
            let calls = tree.contexts[context].sites[position].calls.get_or_insert(0);
            *calls = calls.saturating_add(count);
        };
        for call in function.blocks.iter().flat_map(|block| &block.calls) {
            call.callee.as_ref().inspect(|callee| add_calls(call.location, callee, 0));
        }
        for count in counts.calls() {
            let call =
                function.blocks[count.block].calls.iter().find(|call| call.offset == count.offset);
            call.zip(count.callee)
                .inspect(|(call, callee)| add_calls(call.location, callee, count.count));
        }
        tree
    }

    pub fn context(&self, scope: ScopeIndex) -> ContextIndex {
        self.scopes[usize::from(scope)].0
    }

    pub fn function(&self, scope: ScopeIndex) -> Stem {
        self.scopes[usize::from(scope)].1
    }

    pub fn spot(&self, at: Location, translate: &dyn Translate) -> Spot {
        Spot {
            line: translate.line(self.function(at.scope), at.line),
            column: at.column,
            discriminator: Discriminators::Packed.base(at.discriminator),
        }
    }
}

impl Context {
    /// Pairs the sites that call the same function, nearest first, as (ours, theirs).
    pub fn pair_sites(&self, other: &Self) -> Vec<(usize, usize)> {
        /// How many sites on either side of a line are compared.
        const NEAR: usize = 16;
        let mut theirs: Vec<_> = other
            .sites
            .iter()
            .enumerate()
            .map(|(at, site)| (site.callee, site.spot.line, at))
            .collect();
        theirs.sort_unstable();
        let mut candidates = Vec::new();
        for (from, site) in self.sites.iter().enumerate() {
            let middle = theirs.partition_point(|&(callee, line, _)| {
                (callee, line) < (site.callee, site.spot.line)
            });
            let near = &theirs[middle.saturating_sub(NEAR)..theirs.len().min(middle + NEAR)];
            for &(_, _, to) in near.iter().filter(|(callee, ..)| *callee == site.callee) {
                let (a, b) = (site.spot, other.sites[to].spot);
                let distance = 1000.0 * f64::from(a.line.abs_diff(b.line))
                    + f64::from(a.column.abs_diff(b.column))
                    + 0.01 * f64::from(a.discriminator.abs_diff(b.discriminator));
                candidates.push((-distance, from, to));
            }
        }
        best_first(
            candidates,
            &mut vec![false; self.sites.len()],
            &mut vec![false; other.sites.len()],
        )
    }
}
