//! Carries a profile to another build, without the old binary.
//!
//! 1. [`functions`] pairs functions, and [`lines`] the lines of their source.
//! 2. [`layers`] follows inline stacks to find the old code that each new function stands for.
//! 3. [`align`] pairs the blocks of each layer, by the features that [`graphs`] gives them.
//! 4. [`evidence`] turns pairs into counts and branch probabilities, each with a trust.
//! 5. [`infer`] makes those a conserved flow, and [`callers`] reconciles entries with calls.

mod align;
mod builds;
mod callers;
mod carry;
mod contexts;
mod evidence;
mod flow;
mod frequencies;
mod functions;
mod graphs;
mod infer;
mod layers;
mod lines;
mod nearest;
mod options;
mod outcome;
mod plain;
mod target;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::profile::{Confidence, Counts, Profile, Record};
use crate::program::{BlockIndex, Call, Function, Name};
use builds::Builds;
use carry::Carried;
pub use functions::PairedBy;
pub use options::{Matcher, Options, Signal};
pub use outcome::{BlockMatch, Grade, OldBlock, Outcome, Propagation, Summary};
pub use plain::with_edges;
pub use target::Target;

/// With less of the old weight in blocks that surely have a counterpart, the programs are unrelated.
const LEAST_RELATED: f64 = 0.1;

/// Estimates the profile that `target` would give if it did the same work as `profile`'s build.
pub fn propagate(profile: &Profile, target: &Target, options: &Options) -> Result<Propagation> {
    let with_edges = profile.origins.plain_samples.then(|| with_edges(profile));
    let profile = with_edges.as_ref().unwrap_or(profile);
    if target.is_build_of(profile) && options.matcher == Matcher::Graph {
        return Ok(unchanged(profile));
    }
    let builds = Builds::new(profile, &target.program, options);
    let layers = layers::layers(&builds);
    let mut carried: Vec<Option<Carried>> = target.program.functions.iter().map(|_| None).collect();
    for layer in layers
        .par_iter()
        .with_max_len(1)
        .map(|layer| carry::carry(&builds, layer))
        .collect::<Vec<_>>()
    {
        match &mut carried[usize::from(layer.new)] {
            Some(sum) => sum.add(layer),
            nothing => *nothing = Some(layer),
        }
    }
    if options.uses(Signal::Callers) {
        callers::reconcile(&builds, &mut carried);
    }

    let used: FxHashSet<_> = carried.iter().flatten().flat_map(|one| &one.used).copied().collect();
    let ran = |(old, record): (usize, &Record)| {
        record.counts.blocks().map(|(block, _)| (old.into(), block)).collect::<Vec<OldBlock>>()
    };
    let lost: Vec<_> = profile
        .records
        .iter()
        .enumerate()
        .flat_map(ran)
        .filter(|block| !used.contains(block))
        .collect();
    let sure = carried
        .iter()
        .flatten()
        .flat_map(|one| &one.matches)
        .filter(|matched| matched.trust >= 0.5);
    let related =
        share_of(profile, sure.filter_map(|matched| matched.old).collect::<FxHashSet<_>>());
    if related < LEAST_RELATED {
        return Err(Error::mismatch(format_args!("only {:.1}% of the profile's weight is in code that the new build seems to have, so it is of another program", related * 100.0))
            .advise("give a build of the program that was profiled, or record this one"));
    }

    let renames: FxHashMap<&Name, &Name> =
        (builds.pairing.old.iter().zip(&target.program.functions))
            .filter_map(|(old, new)| {
                Some((&profile.program.functions[old.as_ref()?.0].name, &new.name))
            })
            .collect();
    let finish = |one: &Carried| {
        let function = &target.program.functions[one.new];
        let targets = |block, call| indirect_targets(&builds, &renames, function, one, block, call);
        let counts: Counts = one.flow.counters(function, targets).into_iter().collect();
        (!counts.is_empty()).then(|| (one.new, confidence(&builds, function, one), counts))
    };
    let new = Profile {
        samples: profile.samples,
        ..target.profile(carried.par_iter().flatten().filter_map(finish))
    };

    let outcome = |record: &Record| {
        let index = usize::from(target.function(record.ordinal).expect("a function of the target"));
        Outcome {
            old: builds.pairing.old[index],
            blocks: carried[index].take().map(|one| one.matches).unwrap_or_default(),
        }
    };
    let functions: Vec<_> = new.records.iter().map(outcome).collect();
    let graded = |grade: Grade| {
        let blocks = functions.iter().enumerate().flat_map(|(index, outcome)| {
            outcome
                .blocks
                .iter()
                .enumerate()
                .filter(move |(_, matched)| matched.grade == grade)
                .map(move |(block, _)| (index.into(), block.into()))
        });
        share_of(&new, blocks)
    };
    let summary = Summary {
        exact: graded(Grade::Exact),
        loose: graded(Grade::Loose),
        inferred: graded(Grade::Inferred),
        lost: share_of(profile, lost.iter().copied()),
    };
    Ok(Propagation { profile: new, summary, functions, lost })
}

fn unchanged(profile: &Profile) -> Propagation {
    let outcome = |(index, function): (usize, &Function)| Outcome {
        old: Some((index.into(), PairedBy::Name)),
        blocks: (0..function.blocks.len())
            .map(|block| BlockMatch::identical((index.into(), block.into())))
            .collect(),
    };
    let functions = profile.program.functions.iter().enumerate().map(outcome).collect();
    Propagation {
        profile: profile.clone(),
        summary: Summary { exact: 1.0, ..Summary::default() },
        functions,
        lost: Vec::new(),
    }
}

/// The share of a profile's weight that these blocks have.
fn share_of(profile: &Profile, blocks: impl IntoIterator<Item = OldBlock>) -> f64 {
    let weigh = |(function, block): OldBlock| {
        let instructions =
            u128::from(profile.program.functions[function].blocks[block].instructions) + 1;
        instructions * u128::from(profile.records[usize::from(function)].counts.block(block))
    };
    (blocks.into_iter().map(weigh).sum::<u128>() as f64 / profile.weight().max(1) as f64).min(1.0)
}

/// The support for the function's counts, by weight, and no more than its old self had.
fn confidence(builds: &Builds<'_>, function: &Function, carried: &Carried) -> Confidence {
    let weights = carried
        .flow
        .blocks
        .iter()
        .zip(&function.blocks)
        .map(|(&count, block)| count as f64 * f64::from(block.instructions + 1));
    let (supported, total) =
        weights.zip(&carried.support).fold((0.0, 0.0), |(supported, total), (weight, support)| {
            (supported + weight * support, total + weight)
        });
    let before = builds.pairing.old[usize::from(carried.new)]
        .map_or(1.0, |(old, _)| builds.profile.records[usize::from(old)].confidence.share());
    Confidence::new(before * supported / f64::max(total, 1.0))
}

/// The callees of the old indirect call that a new one stands for, with their shares.
fn indirect_targets(
    builds: &Builds<'_>,
    renames: &FxHashMap<&Name, &Name>,
    function: &Function,
    carried: &Carried,
    block: BlockIndex,
    call: usize,
) -> Vec<(Option<Name>, f64)> {
    let Some((old, old_block)) = carried.matches[usize::from(block)].old else { return Vec::new() };
    let is_indirect = |call: &&Call| call.callee.is_none();
    let rank = function.blocks[block].calls[..call].iter().filter(is_indirect).count();
    let Some(site) = builds.profile.program.functions[old].blocks[old_block]
        .calls
        .iter()
        .filter(is_indirect)
        .nth(rank)
    else {
        return Vec::new();
    };
    let calls: Vec<_> = builds.old_counts(old).calls_of(old_block, site.offset).collect();
    let total: f64 = calls.iter().map(|call| call.count as f64).sum();
    calls
        .into_iter()
        .map(|call| {
            (
                call.callee.map(|name| renames.get(name).copied().unwrap_or(name).clone()),
                call.count as f64 / total,
            )
        })
        .collect()
}
