//! Finds each old function in the new code.
//!
//! A name is not always enough: static functions share names, and compilers add suffixes and hashes
//! that change from build to build. So the surest pairs are made first, and among namesakes those
//! with equal code or shape. Each pass is one lookup a function, however many share a name.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Function, FunctionKey, base_name};

/// A function with what it is compared by.
pub struct Candidate<'a> {
    pub function: &'a Function,
    pub shape: u64,
    pub content: u64,
}

#[derive(Clone, Copy)]
enum Naming {
    SymbolAndUnit,
    Symbol,
    BaseAndUnit,
    Base,
}

impl Naming {
    fn names(self, function: &Function) -> impl Iterator<Item = (Cow<'_, str>, Option<&str>)> {
        let has_unit = matches!(self, Self::SymbolAndUnit | Self::BaseAndUnit);
        let is_base = matches!(self, Self::BaseAndUnit | Self::Base);
        std::iter::once(&function.name).chain(&function.aliases).map(move |name| {
            let name = if is_base { base_name(name) } else { Cow::from(&**name) };
            (name, function.unit.as_deref().filter(|_| has_unit))
        })
    }
}

pub struct Pairing {
    /// For each old function, the position of its new self.
    pub partners: Vec<Option<usize>>,
    /// For each old function without one, a new function of another name with the same code.
    pub renamed: Vec<Option<usize>>,
    /// How many new functions are left over.
    pub added: usize,
}

/// `cold` names the old functions that have no description. Their new selves are not on offer.
pub fn pair<'a>(
    old: &[Candidate],
    cold: impl Iterator<Item = &'a FunctionKey>,
    new: &[Candidate],
) -> Pairing {
    let cold: FxHashSet<_> = cold.map(|key| (&*key.name, key.unit.as_deref())).collect();
    let warm: FxHashSet<_> =
        old.iter().map(|old| (&old.function.name, &old.function.unit)).collect();
    let was_cold = |Candidate { function, .. }: &Candidate| {
        !warm.contains(&(&function.name, &function.unit))
            && [None, function.unit.as_deref()]
                .iter()
                .any(|&unit| cold.contains(&(&*function.name, unit)))
    };
    let mut taken: Vec<_> = new.iter().map(was_cold).collect();
    let mut partners = vec![None; old.len()];

    let likenesses: [fn(&Candidate) -> u64; 3] = [|c| c.content, |c| c.shape, |_| 0];
    for naming in [Naming::SymbolAndUnit, Naming::Symbol, Naming::BaseAndUnit, Naming::Base] {
        for likeness in likenesses {
            let mut offered = FxHashMap::<_, Vec<_>>::default();
            for (at, candidate) in new.iter().enumerate().rev().filter(|&(at, _)| !taken[at]) {
                for name in naming.names(candidate.function) {
                    offered.entry((name, likeness(candidate))).or_default().push(at);
                }
            }
            for (candidate, partner) in
                old.iter().zip(&mut partners).filter(|pair| pair.1.is_none())
            {
                *partner = naming.names(candidate.function).find_map(|name| {
                    let offers = offered.get_mut(&(name, likeness(candidate)))?;
                    std::iter::from_fn(|| offers.pop())
                        .find(|&at| !std::mem::replace(&mut taken[at], true))
                });
            }
        }
    }

    // Code that two new functions share says nothing about which is the old one.
    let mut by_content = FxHashMap::default();
    for (at, candidate) in new.iter().enumerate().filter(|&(at, _)| !taken[at]) {
        by_content.entry(candidate.content).and_modify(|only| *only = None).or_insert(Some(at));
    }
    let renamed = old.iter().zip(&partners).map(|(candidate, partner)| match partner {
        Some(_) => None,
        None => by_content.remove(&candidate.content).flatten(),
    });
    let added = taken.iter().filter(|&&taken| !taken).count();
    Pairing { renamed: renamed.collect(), partners, added }
}
