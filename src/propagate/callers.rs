//! Reconciles each function's entry count with the calls that the new build makes to it.
//!
//! A function's own count was measured, while a call's count is an estimate. So the entry count
//! moves towards the calls only as far as a change in the call graph explains: a caller that is new
//! or gone, or one whose own count has moved.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::builds::Builds;
use super::carry::Carried;
use super::functions::Stem;
use super::infer::{Claim, Evidence};
use super::outcome::BlockMatch;
use crate::program::{Call, Function, FunctionIndex, Name};

/// How many levels of calls a change is followed down.
const ROUNDS: usize = 6;
/// A smaller difference, as a share, is left alone.
const TOLERANCE: f64 = 0.02;

/// A source function and one that it calls, inlined or not.
type Arc = (Stem, Stem);

/// The new build's direct calls of one function.
#[derive(Clone, Copy, Default)]
struct Calls {
    /// From source functions that called it before.
    kept: f64,
    added: f64,
    /// The added calls, each weighed by the support for its count.
    surely_added: f64,
}

/// How one old function was entered.
#[derive(Clone, Copy, Default)]
struct Entries {
    /// Other than by a direct call in the binary.
    indirect: f64,
    /// By source functions that no longer call it.
    gone: f64,
}

/// A direct call in a function that has counts.
struct Site<'a> {
    block: usize,
    call: &'a Call,
    callee: usize,
    is_new: bool,
}

pub fn reconcile(builds: &Builds<'_>, carried: &mut [Option<Carried>]) {
    let functions = &builds.new.functions;
    let old_arcs =
        arcs(&builds.profile.program.functions, |symbol| builds.pairing.stem_now(symbol));
    let entries = old_entries(builds, &arcs(functions, Stem::of));
    let mut by_name = FxHashMap::<&Name, Option<usize>>::default();
    for (index, function) in functions.iter().enumerate() {
        // Calls name their callees, so namesakes cannot be told apart.
        by_name.entry(&function.name).and_modify(|one| *one = None).or_insert(Some(index));
    }
    let sites = |function| {
        let sites = calls_of(function).filter_map(|(block, call)| {
            let callee = (*by_name.get(call.callee.as_ref()?)?)?;
            Some(Site {
                block,
                call,
                callee,
                is_new: !old_arcs.contains(&arc(function, call, Stem::of)?),
            })
        });
        sites.collect::<Vec<_>>()
    };
    let sites: Vec<_> = functions.par_iter().map(sites).collect();
    let own: Vec<_> =
        carried.iter().map(|one| one.as_ref().map_or(0.0, |one| one.flow.entry as f64)).collect();
    let first = count_calls(functions, &sites, carried);

    for _ in 0..ROUNDS {
        let calls = count_calls(functions, &sites, carried);
        let settle = |(index, one): (usize, &mut Option<Carried>)| {
            let (calls, own) = (calls[index], own[index]);
            let before = builds.pairing.old[index]
                .map(|(old, _)| entries[usize::from(old)])
                .unwrap_or_default();
            let expected = calls.kept + calls.added + before.indirect;
            let wanted = if own > 0.0 {
                // With callers both gone and new, the calls have most likely just moved.
                let change = match (before.gone > 0.0, calls.added > 0.0) {
                    (true, true) => 0.0,
                    _ => calls.surely_added - before.gone,
                };
                (own + change + calls.kept - first[index].kept)
                    .clamp(own.min(expected), own.max(expected))
            } else {
                calls.kept + calls.added
            };
            let now = one.as_ref().map_or(0.0, |one| one.flow.entry as f64);
            if by_name[&functions[index].name].is_none()
                || (wanted - now).abs() <= (TOLERANCE * now).max(0.5)
            {
                return false;
            }
            match one {
                Some(one) if now > 0.0 => one.flow.scale(&functions[index], wanted / now),
                // A long-running function may have had no sample at its entry.
                Some(one) if one.flow.blocks.iter().any(|&count| count != 0) => return false,
                _ => *one = Some(guess(builds, index.into(), wanted)),
            }
            true
        };
        if !carried.par_iter_mut().enumerate().map(settle).reduce(|| false, |a, b| a | b) {
            break;
        }
    }
}

fn calls_of(function: &Function) -> impl Iterator<Item = (usize, &Call)> {
    function
        .blocks
        .iter()
        .enumerate()
        .flat_map(|(at, block)| block.calls.iter().map(move |call| (at, call)))
}

fn arc(function: &Function, call: &Call, stem: impl Fn(&str) -> Stem) -> Option<Arc> {
    let scope = call
        .location
        .map(|at| &function.source.scopes[at.scope])
        .filter(|scope| scope.call_site.is_some());
    Some((stem(scope.map_or(&function.name, |scope| &scope.function)), stem(call.callee.as_ref()?)))
}

/// The call graph of the source.
fn arcs(functions: &[Function], stem: impl Fn(&str) -> Stem + Sync) -> FxHashSet<Arc> {
    let of_function = |function: &Function| {
        let scopes = &function.source.scopes;
        let stems: Vec<_> = scopes
            .iter()
            .map(|scope| {
                stem(if scope.call_site.is_some() { &scope.function } else { &function.name })
            })
            .collect();
        let inlined = scopes.iter().zip(&stems).filter_map(|(scope, &callee)| {
            Some((stems[usize::from(scope.call_site?.scope)], callee))
        });
        inlined
            .chain(calls_of(function).filter_map(|(_, call)| arc(function, call, &stem)))
            .collect::<FxHashSet<_>>()
    };
    functions.par_iter().flat_map_iter(of_function).collect()
}

fn old_entries(builds: &Builds<'_>, new_arcs: &FxHashSet<Arc>) -> Vec<Entries> {
    // For each callee: its direct calls, and those of them that are gone.
    let mut direct = FxHashMap::<&Name, (f64, f64)>::default();
    for (function, record) in builds.profile.functions() {
        for (block, call) in calls_of(function) {
            let count: f64 = record
                .counts
                .calls_of(block.into(), call.offset)
                .map(|call| call.count as f64)
                .sum();
            if let Some(callee) = call.callee.as_ref().filter(|_| count > 0.0) {
                let is_kept = arc(function, call, |symbol| builds.pairing.stem_now(symbol))
                    .is_some_and(|arc| new_arcs.contains(&arc));
                let (all, gone) = direct.entry(callee).or_default();
                *all += count;
                *gone += if is_kept { 0.0 } else { count };
            }
        }
    }
    let entries = builds.profile.functions().map(|(function, record)| {
        let (all, gone) = direct.get(&function.name).copied().unwrap_or_default();
        Entries { indirect: (record.counts.entry() as f64 - all).max(0.0), gone }
    });
    entries.collect()
}

fn count_calls(
    functions: &[Function],
    sites: &[Vec<Site>],
    carried: &[Option<Carried>],
) -> Vec<Calls> {
    let mut calls = vec![Calls::default(); functions.len()];
    for one in carried.iter().flatten() {
        for &Site { block, call, callee, is_new } in &sites[usize::from(one.new)] {
            let count = one.flow.calls(block, &functions[one.new].blocks[block], call) as f64;
            if is_new {
                calls[callee].added += count;
                calls[callee].surely_added += count * one.support[block];
            } else {
                calls[callee].kept += count;
            }
        }
    }
    calls
}

/// Counts for a function of which only the calls are known.
fn guess(builds: &Builds<'_>, index: FunctionIndex, entries: f64) -> Carried {
    let function = &builds.new.functions[index];
    let evidence = Evidence {
        entry: Some(Claim { count: entries, trust: 1.0 }),
        ..Evidence::new(function.blocks.len())
    };
    Carried::inferred(
        index,
        function,
        &evidence,
        vec![BlockMatch::default(); function.blocks.len()],
        Vec::new(),
    )
}
