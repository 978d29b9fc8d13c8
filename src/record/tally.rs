//! Turns the plugin's counts of steps into an exact recording.
//!
//! A thread that is killed cannot note its stop, and may have been moving a step from its log to its
//! table. Its log tells where it was, and a range that was begun and ended unequally often shows
//! what is missing.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use super::arena::{Arena, Block, Id, Step, pair, unpair};
use super::exact::{Boundary, Branch, ExactRecording, Location, Module, Range};
use super::mapped::Mappings;

pub fn tally(arena: Arena<'_>, mappings: &mut Mappings) -> ExactRecording {
    let lanes: Vec<_> = arena.items(&arena.header().lanes).map(|(_, lane)| lane).collect();
    let mut steps = FxHashMap::<(u64, u32), u64>::default();
    for step in lanes.iter().flat_map(|lane| arena.array::<Step>(lane.table())) {
        if let key @ 1.. = step.key.load(Acquire) {
            let count = steps.entry((step.state.load(Relaxed), key)).or_default();
            *count = count.wrapping_add(step.count.load(Relaxed));
        }
    }
    let mut killed = Vec::new();
    for lane in &lanes {
        let log = lane.log.iter().map(|state| state.load(Relaxed));
        let log: Vec<_> =
            log.skip_while(|&state| state == 0).take_while(|&state| state != 0).collect();
        for two in log.windows(2) {
            let count = steps.entry((two[0], unpair(two[1]).0)).or_default();
            *count = count.wrapping_add(1);
        }
        killed.extend(log.last().copied());
    }
    steps.retain(|_, count| *count as i64 > 0);
    mappings.update(arena);

    let anonymous = Module { path: "//anon".into(), build_id: Vec::new() };
    let mapped = |block: &Block| mappings.position(block.mapping).map(|n| &mappings.all[n]);
    let mut modules: Vec<_> = mappings.all.iter().map(|mapped| mapped.module.clone()).collect();
    if arena
        .header()
        .blocks
        .iter()
        .flat_map(|list| arena.items(list))
        .any(|(_, block)| mapped(block).is_none())
    {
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
    let last = |state| {
        // No linker lets code fall through from one file into the next.
        let (start, end) = (first(state), locate(unpair(state).1, |block| block.last));
        if end.module == start.module { end.max(start) } else { start }
    };

    let (mut branches, mut ranges) = (BTreeMap::new(), BTreeMap::new());
    let (mut starts, mut stops) = (BTreeMap::new(), BTreeMap::new());
    let mut unfinished = FxHashMap::<Id, i128>::default();
    for ((state, key), count) in steps {
        let (block, kind) = (key & !Step::KIND, key & Step::KIND);
        let next = pair(block, block);
        match kind {
            Step::START => *starts.entry(first(next)).or_default() += count,
            Step::STOP => *stops.entry(last(state)).or_default() += count,
            _ => *branches.entry((last(state), first(next))).or_default() += count,
        }
        if kind != Step::STOP {
            *unfinished.entry(block).or_default() += i128::from(count);
        }
        if kind != Step::START {
            *unfinished.entry(unpair(state).0).or_default() -= i128::from(count);
            *ranges.entry((first(state), last(state))).or_default() += count;
        }
    }
    for (block, count) in unfinished {
        if count < 0 {
            *starts.entry(first(pair(block, block))).or_default() += -count as u64;
        }
        for _ in 0..count.min(lanes.len() as i128) {
            let known = killed.iter().position(|&state| unpair(state).0 == block);
            let state = known.map_or(pair(block, block), |position| killed.swap_remove(position));
            *stops.entry(last(state)).or_default() += 1;
            *ranges.entry((first(state), last(state))).or_default() += 1;
        }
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
