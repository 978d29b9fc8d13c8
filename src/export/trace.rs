//! A profile at the level of instructions, which is what the sample profile and BOLT are about.
//!
//! A recorded profile holds that already. For any other, it is what a recording with the same
//! block, edge and call counts would have held.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::other_symbols;
use crate::code::Binary;
use crate::error::Result;
use crate::profile::{Counts, Coverage, Kind, Position, Profile, Record, Target};
use crate::program::{Address, BlockIndex, Body, Flow, FunctionIndex, Name, Positions, drop_aside};
use crate::samples::Taken;

/// By source and target. `None` is outside the binary.
type Branches = BTreeMap<(Option<Address>, Option<Address>), Taken>;

pub struct Trace<'a> {
    pub binary: &'a Binary,
    /// Those with counts, those that may share their source name, and those that a branch leads to.
    pub functions: BTreeMap<FunctionIndex, Traced>,
    pub branches: Branches,
}

pub struct Traced {
    pub body: Body,
    pub positions: Positions,
    /// `None` if no range lies in it.
    pub coverage: Option<Coverage>,
}

impl Traced {
    fn new(mut body: Body) -> Self {
        // No format needs the hashes.
        body.operands = Vec::new();
        Self { positions: body.positions(), body, coverage: None }
    }
}

impl Drop for Trace<'_> {
    fn drop(&mut self) {
        drop_aside(std::mem::take(&mut self.functions));
    }
}

impl<'a> Trace<'a> {
    pub fn new(profile: &Profile, binary: &'a Binary, routines: &[FunctionIndex]) -> Result<Self> {
        let entries: FxHashMap<&Name, Address> = binary
            .image
            .routines()
            .iter()
            .map(|routine| (&routine.name, routine.entry()))
            .collect();
        let trace = |(&routine, record): (&FunctionIndex, &Record)| {
            let (traced, mut branches) = (Traced::new(binary.body(routine)?), Branches::new());
            let coverage = match profile.origins.is_traced() {
                true => recorded(&traced, &record.counts, &mut branches),
                false => implied(&traced, &record.counts, &entries, &mut branches),
            };
            let mut coverage = coverage.ok_or_else(|| other_symbols(binary))?;
            add_returns(&traced.body, &record.counts, &mut coverage);
            let coverage =
                Some(coverage).filter(|coverage| coverage.runs.iter().any(|&runs| runs != 0));
            Ok((routine, Traced { coverage, ..traced }, branches))
        };
        let traced: Vec<Result<_>> =
            routines.par_iter().zip(&profile.records).with_max_len(1).map(trace).collect();
        let mut trace = Self { binary, functions: BTreeMap::new(), branches: Branches::new() };
        for result in traced {
            let (routine, function, branches) = result?;
            trace.functions.insert(routine, function);
            trace.branches.extend(branches);
        }
        match profile.origins.is_traced() {
            true => recorded_branches(&profile.stray, &mut trace.branches),
            false => trace.add_outside_callers(profile, routines),
        }

        let targets = trace.branches.keys().filter_map(|&(_, to)| binary.image.routine_at(to?));
        let stem = |routine: FunctionIndex| {
            binary.image.routines()[usize::from(routine)].name.split('.').next()
        };
        let stems: FxHashSet<_> = routines.iter().copied().map(stem).collect();
        let all = (0..binary.image.routines().len()).map(FunctionIndex::from);
        let namesakes = all.filter(|&routine| stems.contains(&stem(routine)));
        let missing: FxHashSet<_> = targets
            .chain(namesakes)
            .filter(|routine| !trace.functions.contains_key(routine))
            .collect();
        let decode = |routine| Some((routine, Traced::new(binary.body(routine).ok()?)));
        trace.functions.par_extend(missing.into_par_iter().filter_map(decode));
        Ok(trace)
    }

    /// The function and the position of the instruction at an address.
    pub fn locate(&self, address: Address) -> Option<(FunctionIndex, &Body, usize)> {
        let routine = self.binary.image.routine_at(address)?;
        let Traced { body, positions, .. } = self.functions.get(&routine)?;
        Some((routine, body, positions.of(address)?))
    }

    /// Entries that no call in the binary accounts for came from outside it.
    fn add_outside_callers(&mut self, profile: &Profile, routines: &[FunctionIndex]) {
        let mut calls = FxHashMap::<&Name, u64>::default();
        for call in profile.records.iter().flat_map(|record| record.counts.calls()) {
            if let Some(sum) = call.callee.map(|callee| calls.entry(callee).or_default()) {
                *sum = sum.saturating_add(call.count);
            }
        }
        for ((function, record), &routine) in profile.functions().zip(routines) {
            let count = record
                .counts
                .entry()
                .saturating_sub(calls.get(&function.name).copied().unwrap_or(0));
            add(
                &mut self.branches,
                None,
                Some(self.binary.image.routines()[usize::from(routine)].entry()),
                count,
            );
        }
    }
}

fn add(branches: &mut Branches, from: Option<Address>, to: Option<Address>, count: u64) {
    if count != 0 {
        branches.entry((from, to)).or_default().add(Taken { count, mispredicted: 0 });
    }
}

/// `None` if the counts do not fit the body.
fn recorded(
    Traced { body, positions, .. }: &Traced,
    counts: &Counts,
    branches: &mut Branches,
) -> Option<Coverage> {
    recorded_branches(counts, branches);
    let ranges = counts.iter().filter_map(|(counter, count)| {
        match (counter.position, counter.kind, &counter.target) {
            (Position::Address(start), Kind::Range, &Target::Address(end)) => {
                Some((start, end, count))
            }
            _ => None,
        }
    });
    let ranges = ranges.map(|(start, end, count)| {
        Some((positions.of(start)?, positions.of(end)?, count))
            .filter(|(first, last, _)| first <= last)
    });
    Some(Coverage::new(body.instructions.len(), ranges.collect::<Option<Vec<_>>>()?))
}

/// Control passes a call that ends a block only when it returns, which no range shows.
fn add_returns(body: &Body, counts: &Counts, coverage: &mut Coverage) {
    for (index, block) in body.blocks.iter().enumerate() {
        if let Some(call) =
            block.positions().next_back().filter(|&last| body.instructions[last].flow == Flow::Call)
        {
            coverage.passes[call] = counts.edge(index.into(), (index + 1).into());
        }
    }
}

fn recorded_branches(counts: &Counts, branches: &mut Branches) {
    for (counter, count) in counts.iter() {
        let taken = match counter.kind {
            Kind::Branch => Taken { count, mispredicted: 0 },
            Kind::MispredictedBranch => Taken { count: 0, mispredicted: count },
            _ => continue,
        };
        let from = if let Position::Address(from) = counter.position { Some(from) } else { None };
        let to = if let Target::Address(to) = counter.target { Some(to) } else { None };
        branches.entry((from, to)).or_default().add(taken);
    }
}

fn implied(
    Traced { body, positions, .. }: &Traced,
    counts: &Counts,
    entries: &FxHashMap<&Name, Address>,
    branches: &mut Branches,
) -> Option<Coverage> {
    // How often each call instruction ran.
    let mut calls = FxHashMap::<Address, u64>::default();
    for call in counts.calls() {
        let from = body.blocks.get(usize::from(call.block))?.address + u64::from(call.offset);
        let direct = body.instructions[positions.of(from)?].target;
        add(
            branches,
            Some(from),
            direct.or_else(|| entries.get(call.callee?).copied()),
            call.count,
        );
        let sum = calls.entry(from).or_default();
        *sum = sum.saturating_add(call.count);
    }

    let owners = body.owners();
    let mut coverage = Coverage::new(body.instructions.len(), []);
    for (index, mut running) in counts.blocks() {
        let block = body.blocks.get(usize::from(index))?;
        for position in block.positions() {
            let instruction = &body.instructions[position];
            let mut jump = |to: BlockIndex, target: Address, most: u64| {
                let count = counts.edge(index, to).min(most);
                add(branches, Some(instruction.address), Some(target), count);
                count
            };
            let inside = instruction
                .target
                .and_then(|target| Some((owners[positions.of(target)?]?, target)));
            let leaving = match (instruction.flow, inside) {
                (Flow::Next | Flow::Call, _) => 0,
                (Flow::Branch, _) if instruction.tail_call => {
                    running.min(calls.get(&instruction.address).copied().unwrap_or(0))
                }
                (Flow::Branch | Flow::Jump, Some((to, target))) => jump(to, target, running),
                (Flow::Jump, None) if instruction.indirect => {
                    block
                        .successors
                        .iter()
                        .for_each(|&to| _ = jump(to, body.blocks[to].address, running));
                    running
                }
                _ => running,
            };
            coverage.runs[position] = running;
            running -= leaving;
            coverage.passes[position] = running;
        }
    }
    Some(coverage)
}
