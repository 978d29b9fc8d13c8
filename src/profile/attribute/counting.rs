//! From ranges and branches by address to blocks, edges, entries and calls.
//!
//! A block runs when a range covers its first instruction, and falls through when a range goes on
//! past its last. Taken edges, entries and calls come from the branches. The newest branch of a
//! stack has no range after it and is left out of these, or taken edges would outweigh the others.
//!
//! Each range and branch is judged on its own, so the counts of a recording's parts add up.

use std::collections::BTreeMap;

use rayon::slice::ParallelSliceMut;
use rustc_hash::FxHashMap;

use super::listings::{At, Listing, Listings, Place};
use crate::profile::{Counter, Coverage, Kind, Position, Target};
use crate::program::{Address, BlockIndex, Flow, FunctionIndex};
use crate::samples::{Taken, Traces};

/// What a sample without a branch stack adds to a block, divided by the block's instructions.
const PLAIN_SAMPLE: u64 = 1000;
/// How much padding may lie between a routine and the one that it runs into.
const MAX_PADDING: u64 = 64;

/// Why a range, branch or sample cannot have happened in this binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    InsideInstruction,
    Backwards,
    /// The range passes a call, jump or return that was not recorded.
    PassesBranch,
    /// The instruction is no branch, or one that goes elsewhere.
    NoSuchBranch,
}

/// How many ranges, branches and plain samples passed the check against the instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    pub sound: u64,
    /// In the PLT or other code that belongs to no function, and so not checked.
    pub stray: u64,
    pub flawed: BTreeMap<Flaw, u64>,
}

impl Checked {
    pub fn impossible(&self) -> u64 {
        self.flawed.values().copied().fold(0, u64::saturating_add)
    }
}

#[derive(Default)]
pub struct Counted {
    pub counters: FxHashMap<Option<FunctionIndex>, Vec<(Counter, u64)>>,
    pub checked: Checked,
}

struct Counting<'a> {
    listings: &'a Listings<'a>,
    counted: Counted,
    /// For each routine: its ranges by position, and how often each call returned.
    runs: FxHashMap<FunctionIndex, Runs>,
}

#[derive(Default)]
struct Runs {
    ranges: Vec<(usize, usize, u64)>,
    returns: Vec<(usize, u64)>,
    /// How often the unwinder entered each empty landing pad, which no range can cover.
    landings: FxHashMap<BlockIndex, u64>,
}

/// The routine that a record was counted in, if any.
type Verdict = Result<Option<FunctionIndex>, Flaw>;

pub fn count(listings: &Listings, traces: &Traces) -> Counted {
    let mut counting =
        Counting { listings, counted: Counted::default(), runs: FxHashMap::default() };
    for ((start, end), count) in in_order(&traces.ranges) {
        let verdict = counting.range(start, end, count);
        counting.tally(verdict, count);
    }
    for ((from, to), taken) in in_order(&traces.branches) {
        let newest = traces.newest.get(&(from, to)).copied().unwrap_or_default();
        let verdict = counting.branch(from, to, taken, newest);
        counting.tally(verdict, taken.count);
    }
    for (&address, &count) in &traces.hits {
        let verdict = counting.hit(address, count);
        counting.tally(verdict, count);
    }
    for (&address, &count) in &traces.starts {
        if let Place::Instruction(at @ At { position: 0, .. }) = listings.place(address) {
            counting.add(at, Counter::entry(), count);
        }
    }
    for (&address, &count) in &traces.mispredicted_fall_throughs {
        if let Place::Instruction(at) = listings.place(address)
            && let Some(block) = at.block()
            && let [_, .., otherwise] = at.listing.body.blocks[block].successors[..]
        {
            counting.add(at, Counter::mispredicted_edge(block, otherwise), count);
        }
    }
    for (routine, runs) in std::mem::take(&mut counting.runs) {
        let listing = listings.get(routine).expect("only decoded routines have runs");
        count_blocks(listing, runs, counting.counted.counters.entry(Some(routine)).or_default());
    }
    counting.counted
}

/// By address, so that each routine's instructions come into the cache once.
fn in_order<K: Copy + Ord + Send, V: Copy + Send>(counts: &FxHashMap<K, V>) -> Vec<(K, V)> {
    let mut pairs: Vec<_> = counts.iter().map(|(&key, &value)| (key, value)).collect();
    pairs.par_sort_unstable_by_key(|&(key, _)| key);
    pairs
}

impl<'a> Counting<'a> {
    fn tally(&mut self, verdict: Verdict, count: u64) {
        let checked = &mut self.counted.checked;
        let sum = match verdict {
            Ok(Some(_)) => &mut checked.sound,
            Ok(None) => &mut checked.stray,
            Err(flaw) => checked.flawed.entry(flaw).or_default(),
        };
        *sum = sum.saturating_add(count);
    }

    fn add(&mut self, at: At, counter: Counter, count: u64) {
        self.add_to(Some(at.routine()), counter, count);
    }

    fn add_to(&mut self, routine: Option<FunctionIndex>, counter: Counter, count: u64) {
        if count != 0 {
            self.counted.counters.entry(routine).or_default().push((counter, count));
        }
    }

    fn locate(&self, address: Option<Address>) -> Result<Option<At<'a>>, Flaw> {
        match address.map(|address| self.listings.place(address)) {
            Some(Place::Instruction(at)) => Ok(Some(at)),
            Some(Place::InsideInstruction) => Err(Flaw::InsideInstruction),
            Some(Place::NoFunction) | None => Ok(None),
        }
    }

    fn range(&mut self, start: Address, end: Address, count: u64) -> Verdict {
        let ends = (self.locate(Some(start))?, self.locate(Some(end))?);
        let (first, last) = match ends {
            _ if start > end => return Err(Flaw::Backwards),
            (Some(first), Some(last)) => (first, last),
            (None, None) => {
                self.add_to(None, Counter::range(start, end), count);
                return Ok(None);
            }
            _ => return Err(Flaw::PassesBranch),
        };
        let farthest = |at: At<'a>| At { position: at.listing.reach[at.position] as usize, ..at };
        let (limit, entry) = (farthest(first), At { position: 0, ..last });
        if first.routine() == last.routine()
            && (first.position..=limit.position).contains(&last.position)
        {
            self.cover(first, last, count);
        } else if limit.instruction().runs_on()
            && entry.instruction().address - limit.instruction().end() < MAX_PADDING
            && last.position <= farthest(entry).position
        {
            // Hand-written code runs from one symbol into the next.
            self.cover(first, limit, count);
            self.cover(entry, last, count);
            self.add(entry, Counter::entry(), count);
        } else {
            return Err(Flaw::PassesBranch);
        }
        Ok(Some(first.routine()))
    }

    fn cover(&mut self, first: At, last: At, count: u64) {
        self.add(
            first,
            Counter::range(first.instruction().address, last.instruction().address),
            count,
        );
        self.runs.entry(first.routine()).or_default().ranges.push((
            first.position,
            last.position,
            count,
        ));
    }

    fn branch(
        &mut self,
        from: Option<Address>,
        to: Option<Address>,
        taken: Taken,
        newest: Taken,
    ) -> Verdict {
        let (source, target) = (self.locate(from)?, self.locate(to)?);
        if let Some(instruction) = source.map(At::instruction) {
            let is_branch = !matches!(instruction.flow, Flow::Next | Flow::Trap);
            match to {
                // An interrupt or a system call.
                None if !is_branch || instruction.target.is_some() => return Ok(None),
                Some(to) if !is_branch || instruction.target.is_some_and(|target| target != to) => {
                    return Err(Flaw::NoSuchBranch);
                }
                _ => {}
            }
        }
        let routine = source.or(target).map(At::routine);
        for (kind, count) in
            [(Kind::Branch, taken.count), (Kind::MispredictedBranch, taken.mispredicted)]
        {
            let (position, target) = (
                from.map_or(Position::Outside, Position::Address),
                to.map_or(Target::None, Target::Address),
            );
            self.add_to(routine, Counter { position, kind, target }, count);
        }

        let count = taken.count - newest.count;
        if let Some((source, target)) =
            source.zip(target).filter(|&(source, target)| is_edge(source, target))
        {
            self.edge(source, target, count, taken.mispredicted - newest.mispredicted);
        } else {
            source.inspect(|&source| self.call(source, to, count));
            target.inspect(|&target| self.arrive(source, target, count));
        }
        Ok(routine)
    }

    fn edge(&mut self, source: At, target: At, count: u64, mispredicted: u64) {
        let Some((from, to)) = source.block().zip(target.block()) else { return };
        let enters_midway = target.position > target.listing.body.blocks[to].positions().start;
        // Inline assembly may branch within one of the compiler's blocks.
        if !(enters_midway && from == to) {
            self.add(source, Counter::edge(from, to), count);
            self.add(source, Counter::mispredicted_edge(from, to), mispredicted);
            // A jump table that could not be read may lead where no block was seen to start.
            self.add(source, Counter::block(to), if enters_midway { count } else { 0 });
        }
    }

    fn call(&mut self, source: At, to: Option<Address>, count: u64) {
        let instruction = source.instruction();
        if let Some(block) = source.block().filter(|_| instruction.is_call()) {
            let callee =
                instruction.callee.clone().or_else(|| self.listings.binary.image.callee_at(to?));
            let offset = instruction.address - source.listing.body.blocks[block].address;
            self.add(source, Counter::call(block, offset as u32, callee), count);
        }
    }

    /// Control comes from another function, or from a recursive call or return.
    fn arrive(&mut self, source: Option<At>, target: At, count: u64) {
        // A landing pad often follows a call that never returns, and any call may have led to it.
        let may_be_return = source.is_none_or(|source| source.instruction().flow == Flow::Return)
            && !target.starts_landing_pad();
        if let Some(pad) = target.empty_landing_pad() {
            let sum =
                self.runs.entry(target.routine()).or_default().landings.entry(pad).or_default();
            *sum = sum.saturating_add(count);
            return;
        }
        match target.position.checked_sub(1) {
            None => self.add(target, Counter::entry(), count),
            Some(call)
                if may_be_return && target.listing.body.instructions[call].flow == Flow::Call =>
            {
                self.runs.entry(target.routine()).or_default().returns.push((call, count));
            }
            Some(_) => {}
        }
    }

    fn hit(&mut self, address: Address, count: u64) -> Verdict {
        let at = self.locate(Some(address))?;
        let counter = Counter {
            position: Position::Address(address),
            kind: Kind::Sample,
            target: Target::None,
        };
        self.add_to(at.map(At::routine), counter, count);
        if let Some((at, block)) = at.and_then(|at| Some((at, at.block()?))) {
            // A longer block gets more samples for each run.
            let each =
                PLAIN_SAMPLE.div_ceil(at.listing.body.blocks[block].positions().len() as u64);
            self.add(at, Counter::block(block), count.saturating_mul(each));
        }
        Ok(at.map(At::routine))
    }
}

fn is_edge(source: At, target: At) -> bool {
    let instruction = source.instruction();
    source.routine() == target.routine()
        && matches!(instruction.flow, Flow::Branch | Flow::Jump)
        && !(instruction.tail_call && target.position == 0)
}

fn count_blocks(listing: &Listing, runs: Runs, counters: &mut Vec<(Counter, u64)>) {
    let blocks = &listing.body.blocks;
    let Coverage { runs: covered, mut passes } = Coverage::new(listing.reach.len(), runs.ranges);
    for (call, count) in runs.returns {
        passes[call] = passes[call].saturating_add(count);
    }
    // What fell out of the block before, which is all that can reach an empty one but a landing pad.
    let mut falling = 0;
    for (index, block) in blocks.iter().enumerate() {
        let (here, next, positions) =
            (BlockIndex::from(index), BlockIndex::from(index + 1), block.positions());
        let (count, out) = if positions.is_empty() {
            let count = runs.landings.get(&here).copied().unwrap_or(falling);
            (count, count)
        } else {
            (covered[positions.start], passes[positions.end - 1])
        };
        falling = if block.successors.contains(&next) { out } else { 0 };
        let pairs = [(Counter::block(here), count), (Counter::edge(here, next), falling)];
        counters.extend(pairs.into_iter().filter(|&(_, count)| count != 0));
    }
}
