//! Turns the plugin's counts of steps into an exact recording.
//!
//! The plugin never notes that a thread stopped, since it may get no chance to. A state that was
//! entered more often than it was left is where threads stopped.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use super::arena::{Arena, Block, Id, Step, unpair};
use super::exact::{Boundary, Branch, ExactRecording, Location, Module, Range};
use super::mapped::Mappings;

pub fn tally(arena: Arena<'_>, mappings: &mut Mappings) -> ExactRecording {
    let lanes = arena.items(&arena.header().lanes);
    let steps: Vec<_> = lanes
        .flat_map(|(_, lane)| arena.array::<Step>(lane.table()))
        .filter(|step| step.key.load(Acquire) != 0)
        .map(|step| {
            let [state, next, count] =
                [&step.state, &step.next_state, &step.count].map(|word| word.load(Relaxed));
            (state, next, count, step.taken.load(Relaxed) != 0)
        })
        .filter(|&(_, next, count, _)| next != 0 && count != 0)
        .collect();
    mappings.update(arena);

    let anonymous = Module { path: "//anon".into(), build_id: Vec::new() };
    let mapped = |block: &Block| mappings.position(block.mapping).map(|n| &mappings.all[n]);
    let mut modules: Vec<_> = mappings.all.iter().map(|mapped| mapped.module.clone()).collect();
    if steps.iter().any(|step| mapped(arena.get(unpair(step.1).1)).is_none()) {
        modules.push(anonymous.clone());
    }
    modules.sort();
    modules.dedup();
    let locate = |id: Id, address: fn(&Block) -> u64| {
        let block = arena.get(id);
        let (module, offset) = mapped(block).map_or((&anonymous, 0), |mapped| {
            (&mapped.module, address(block).wrapping_sub(mapped.bias))
        });
        Location { module: modules.partition_point(|other| other < module).into(), offset }
    };
    let first = |state| locate(unpair(state).0, |block| block.start);
    let last = |state| locate(unpair(state).1, |block| block.last);

    let (mut branches, mut ranges) = (BTreeMap::new(), BTreeMap::new());
    let (mut starts, mut stops) = (BTreeMap::new(), BTreeMap::new());
    let mut remaining = FxHashMap::<u64, i128>::default();
    for (state, next, count, taken) in steps {
        *remaining.entry(next).or_default() += i128::from(count);
        *remaining.entry(state).or_default() -= i128::from(count);
        if state == 0 {
            *starts.entry(first(next)).or_default() += count;
        } else if taken {
            *branches.entry((last(state), first(next))).or_default() += count;
            *ranges.entry((first(state), last(state))).or_default() += count;
        }
    }
    for (state, count) in remaining.into_iter().filter(|&(_, count)| count > 0) {
        *stops.entry(last(state)).or_default() += count as u64;
        *ranges.entry((first(state), last(state))).or_default() += count as u64;
    }
    let boundaries = |counts: BTreeMap<_, _>| {
        counts.into_iter().map(|(at, count)| Boundary { at, count }).collect()
    };
    ExactRecording {
        branches: branches
            .into_iter()
            .map(|((from, to), count)| Branch { from, to, count })
            .collect(),
        ranges: ranges
            .into_iter()
            .map(|((start, end), count)| Range { start, end, count })
            .collect(),
        starts: boundaries(starts),
        stops: boundaries(stops),
        modules,
    }
}
