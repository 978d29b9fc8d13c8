//! Pairs the functions of a profile with those of a new build.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::options::{Options, Signal};
use crate::hash::{Field, mix, mix_bytes};
use crate::profile::Profile;
use crate::program::{Function, FunctionIndex, Program, base_name};

/// A renamed function must be at least this much like the old one.
const LEAST_LIKENESS: f64 = 0.3;
/// A feature that more new functions than this share says nothing about any of them.
const COMMON: usize = 24;

/// A source function's name, without what compilers add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stem(pub u64);

impl Stem {
    pub fn of(symbol: &str) -> Self {
        Self(mix_bytes(base_name(symbol).as_bytes()))
    }
}

/// Why two functions were paired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PairedBy {
    Name,
    /// The name without compiler suffixes or Rust's symbol hash.
    BaseName,
    /// Content, callers and callees.
    Content,
}

pub struct Pairing {
    /// For each new function, its old self.
    pub old: Vec<Option<(FunctionIndex, PairedBy)>>,
    /// For each new function, whether the old build had it but never ran it.
    pub was_cold: Vec<bool>,
    renames: FxHashMap<Stem, Stem>,
}

impl Pairing {
    pub fn new(profile: &Profile, new: &Program, options: &Options) -> Self {
        let old = &profile.program.functions;
        let mut pairing = Self {
            old: vec![None; new.functions.len()],
            was_cold: vec![false; new.functions.len()],
            renames: FxHashMap::default(),
        };
        let mut taken = vec![false; old.len()];

        // Compilers number static namesakes and suffixed copies anew in each build, so a name is
        // trusted on its own only if no other function has the same stem.
        let mut stems = FxHashMap::<Stem, (usize, Vec<usize>, Vec<usize>)>::default();
        profile.roster.iter().for_each(|key| stems.entry(Stem::of(&key.name)).or_default().0 += 1);
        let names = |function: &Function| {
            crate::program::distinct(
                function.aliases.iter().chain([&function.name]).map(|name| Stem::of(name)),
            )
        };
        for (index, function) in old.iter().enumerate() {
            names(function)
                .into_iter()
                .for_each(|stem| stems.entry(stem).or_default().1.push(index));
        }
        for (index, function) in new.functions.iter().enumerate() {
            names(function)
                .into_iter()
                .for_each(|stem| stems.entry(stem).or_default().2.push(index));
        }
        let mut candidates = Vec::new();
        for (in_old_build, olds, news) in stems.values() {
            news.iter().for_each(|&index| pairing.was_cold[index] |= *in_old_build > 0);
            let alone = *in_old_build <= 1 && olds.len() == 1 && news.len() == 1;
            namesakes(old, &new.functions, olds, news, alone, &mut candidates);
        }
        if options.matcher == super::Matcher::Llvm {
            candidates.retain(|&(_, from, to)| old[from].name == new.functions[to].name);
        }
        for (from, to) in best_first(candidates, &mut taken, &mut vec![false; new.functions.len()])
        {
            let by = if old[from].name == new.functions[to].name {
                PairedBy::Name
            } else {
                PairedBy::BaseName
            };
            pairing.old[to] = Some((from.into(), by));
        }

        if options.uses(Signal::Renames) {
            pairing.pair_renamed(old, &new.functions, &mut taken);
        }
        for (cold, paired) in pairing.was_cold.iter_mut().zip(&pairing.old) {
            *cold &= paired.is_none();
        }
        pairing
    }

    /// What the new build calls an old function.
    pub fn stem_now(&self, old_symbol: &str) -> Stem {
        let stem = Stem::of(old_symbol);
        self.renames.get(&stem).copied().unwrap_or(stem)
    }

    fn pair_renamed(&mut self, old: &[Function], new: &[Function], taken: &mut [bool]) {
        // A function that is now only inlined has kept its name.
        let inlined: FxHashSet<&str> =
            new.iter().flat_map(|f| &f.source.scopes).map(|scope| &*scope.function).collect();
        let gone: Vec<_> = (0..old.len())
            .filter(|&index| !taken[index] && !inlined.contains(&*old[index].name))
            .collect();
        if gone.is_empty() {
            return;
        }
        let added =
            (0..new.len()).filter(|&index| self.old[index].is_none() && !self.was_cold[index]);
        let (old_callers, new_callers) = (callers(old), callers(new));
        let with_callers = |function: &Function, callers: &FxHashMap<&str, Vec<u64>>| {
            let mut features = features(function);
            features.extend(callers.get(&*function.name).into_iter().flatten());
            features
        };
        let mut holders = FxHashMap::<u64, Vec<usize>>::default();
        let mut sizes = vec![0; new.len()];
        for index in added {
            let features = with_callers(&new[index], &new_callers);
            sizes[index] = features.len();
            features
                .into_iter()
                .for_each(|feature| holders.entry(feature).or_default().push(index));
        }
        let mut candidates = Vec::new();
        for from in gone {
            let features = with_callers(&old[from], &old_callers);
            let mut shared = FxHashMap::<usize, usize>::default();
            for holders in features
                .iter()
                .filter_map(|feature| holders.get(feature))
                .filter(|all| all.len() <= COMMON)
            {
                holders.iter().for_each(|&to| *shared.entry(to).or_default() += 1);
            }
            let likeness = |to: usize, shared: usize| {
                shared as f64 / (features.len() + sizes[to] - shared) as f64
            };
            candidates.extend(
                shared
                    .into_iter()
                    .map(|(to, shared)| (likeness(to, shared), from, to))
                    .filter(|pair| pair.0 >= LEAST_LIKENESS),
            );
        }
        for (from, to) in best_first(candidates, taken, &mut vec![false; new.len()]) {
            self.old[to] = Some((from.into(), PairedBy::Content));
            self.renames.insert(Stem::of(&old[from].name), Stem::of(&new[to].name));
        }
    }
}

/// Scores the pairs of functions that share a stem.
fn namesakes(
    old: &[Function],
    new: &[Function],
    olds: &[usize],
    news: &[usize],
    alone: bool,
    candidates: &mut Vec<(f64, usize, usize)>,
) {
    if alone {
        return candidates.push((f64::MAX, olds[0], news[0]));
    }
    let mut known = FxHashMap::default();
    for &from in olds {
        let (before, features_before) = (&old[from], features(&old[from]));
        // A generic function may have thousands of instances; those of a like size are enough.
        let mut near = news.to_vec();
        near.sort_by_key(|&to| {
            (new[to].name != before.name, new[to].blocks.len().abs_diff(before.blocks.len()))
        });
        for &to in near.iter().take(4 * COMMON) {
            let features_now = known.entry(to).or_insert_with(|| features(&new[to]));
            let shared = features_before.intersection(features_now).count() as f64;
            let likeness = shared / ((features_before.len() + features_now.len()) as f64 - shared);
            let same_name = before.name == new[to].name;
            let bonus = 0.2 * f64::from(same_name) + 0.2 * f64::from(before.unit == new[to].unit);
            if same_name || likeness >= LEAST_LIKENESS / 2.0 {
                // Among equals, the order in the build is the only evidence left.
                let rank = |all: &[usize], one| all.binary_search(&one).unwrap_or(0);
                candidates.push((
                    likeness + bonus - 1e-9 * rank(olds, from).abs_diff(rank(news, to)) as f64,
                    from,
                    to,
                ));
            }
        }
    }
}

/// Takes (score, left, right) pairs from the best down, each side at most once.
pub fn best_first(
    mut candidates: Vec<(f64, usize, usize)>,
    left: &mut [bool],
    right: &mut [bool],
) -> Vec<(usize, usize)> {
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
    let mut pairs = Vec::new();
    for (_, from, to) in candidates {
        if !left[from] && !right[to] {
            (left[from], right[to]) = (true, true);
            pairs.push((from, to));
        }
    }
    pairs
}

fn features(function: &Function) -> FxHashSet<u64> {
    let mut features = FxHashSet::default();
    for block in &function.blocks {
        let opcodes = block.hash.field(Field::Opcodes).into();
        features
            .extend([mix(1, opcodes), mix(opcodes, block.hash.field(Field::Instructions).into())]);
        features.extend(block.literals.iter().map(|&literal| mix(2, literal.into())));
        features.extend(
            block
                .calls
                .iter()
                .flat_map(|call| &call.callee)
                .map(|callee| mix(3, Stem::of(callee).0)),
        );
        for at in &block.anchors {
            let offset = at.line.wrapping_sub(function.source.scopes[at.scope].decl_line);
            features.insert(mix(4, u64::from(offset) << 32 | u64::from(at.column)));
        }
    }
    features
}

/// For each callee, a feature for each of its callers.
fn callers(functions: &[Function]) -> FxHashMap<&str, Vec<u64>> {
    let mut callers = FxHashMap::<&str, Vec<u64>>::default();
    for function in functions {
        let caller = mix(5, Stem::of(&function.name).0);
        for callee in
            function.blocks.iter().flat_map(|block| &block.calls).flat_map(|call| &call.callee)
        {
            callers.entry(callee).or_default().push(caller);
        }
    }
    callers
}
