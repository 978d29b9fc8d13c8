//! Reconciles each function's entry count with the calls that the new build makes to it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::builds::Builds;
use super::carry::Carried;
use super::infer::{Claim, Evidence};
use super::outcome::BlockMatch;
use crate::profile::Record;
use crate::program::{Function, FunctionIndex, Name};

/// How many levels of calls a change is followed down.
const ROUNDS: usize = 6;
/// A smaller difference, as a share, is left alone.
const TOLERANCE: f64 = 0.02;

/// Direct calls of one function.
#[derive(Clone, Copy, Default)]
struct Calls {
    count: f64,
    /// Each call weighs as much as its count is supported.
    supported: f64,
}

pub fn reconcile(builds: &Builds<'_>, carried: &mut [Option<Carried>]) {
    let functions = &builds.new.functions;
    let mut by_name = FxHashMap::<&Name, Option<usize>>::default();
    for (index, function) in functions.iter().enumerate() {
        // Calls name their callees, so namesakes cannot be told apart.
        by_name.entry(&function.name).and_modify(|one| *one = None).or_insert(Some(index));
    }
    let indirect = indirect_entries(builds);
    let own: Vec<_> =
        carried.iter().map(|one| one.as_ref().map(|one| one.flow.entry as f64)).collect();

    for _ in 0..ROUNDS {
        let mut calls = vec![Calls::default(); functions.len()];
        for one in carried.iter().flatten() {
            for (at, block) in functions[one.new]
                .blocks
                .iter()
                .enumerate()
                .filter(|(at, _)| one.flow.blocks[*at] != 0)
            {
                for call in &block.calls {
                    let Some(callee) = call.callee.as_ref().and_then(|name| *by_name.get(name)?)
                    else {
                        continue;
                    };
                    let count = one.flow.calls(at, block, call) as f64;
                    calls[callee].count += count;
                    calls[callee].supported += count * one.support[at];
                }
            }
        }
        let settle = |(index, one): (usize, &mut Option<Carried>)| {
            let (function, calls) = (&functions[index], calls[index]);
            if by_name[&function.name].is_none() {
                return false;
            }
            let other =
                builds.pairing.old[index].map_or(0.0, |(old, _)| indirect[usize::from(old)]);
            let expected = calls.count + other;
            let Some(one) = one.as_mut().filter(|one| one.flow.entry != 0) else {
                // New code, or code that is newly called.
                if calls.count >= 1.0
                    && one
                        .as_ref()
                        .is_none_or(|one| one.flow.blocks.iter().all(|&count| count == 0))
                {
                    *one = Some(guess(builds, index.into(), expected));
                    return true;
                }
                return false;
            };
            let trust = if calls.count > 0.0 { calls.supported / calls.count } else { 0.0 };
            let wanted = own[index]
                .filter(|&own| own > 0.0)
                .map_or(expected, |own| own + (expected - own) * trust * trust);
            let factor = wanted / one.flow.entry as f64;
            let differs = (factor - 1.0).abs() > TOLERANCE;
            if differs {
                one.flow.scale(function, factor);
            }
            differs
        };
        if !carried.par_iter_mut().enumerate().map(settle).reduce(|| false, |a, b| a | b) {
            break;
        }
    }
}

/// For each old function, the entries that did not come from a direct call in the binary.
fn indirect_entries(builds: &Builds<'_>) -> Vec<f64> {
    let mut direct = FxHashMap::<&Name, f64>::default();
    for (function, record) in builds.profile.functions() {
        for call in record.counts.calls() {
            let site =
                function.blocks[call.block].calls.iter().find(|site| site.offset == call.offset);
            if let Some(callee) = site.and_then(|site| site.callee.as_ref()) {
                *direct.entry(callee).or_default() += call.count as f64;
            }
        }
    }
    let rest = |(function, record): (&Function, &Record)| {
        (record.counts.entry() as f64 - direct.get(&function.name).unwrap_or(&0.0)).max(0.0)
    };
    builds.profile.functions().map(rest).collect()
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
