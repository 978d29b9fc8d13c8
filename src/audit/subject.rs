//! One function as the rules see it.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, Frame, Kind, Rule, Site};
use crate::dwarf::{Discriminators, line_offset};
use crate::program::{Body, Flow, Instruction, Location, Name, Role, Source};

/// The search for real lines stops after this many blocks, to stay linear when there are none.
const MAX_BLOCKS_SEARCHED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Clang,
    Rustc,
    Gcc,
}

impl Compiler {
    /// Other front ends for LLVM count as clang.
    pub fn of(producer: &str) -> Self {
        match producer {
            _ if producer.contains("rustc version") => Self::Rustc,
            _ if producer.starts_with("GNU ") => Self::Gcc,
            _ => Self::Clang,
        }
    }
}

/// What the rules need to know about how a function was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub compiler: Compiler,
    pub discriminators: Discriminators,
    /// Whether its unit has any.
    pub has_discriminators: bool,
    /// False for assembly, and without a unit's `.dwo` file. Only lines are checked then.
    pub has_scopes: bool,
}

/// An inline stack as a profile tells them apart: by callee, line offset and discriminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context(u32);

/// A location as a profile tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub context: Context,
    pub offset: u16,
    pub discriminator: u32,
}

/// An instruction's position in [`Body::instructions`], and its block's in [`Body::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub instruction: usize,
    pub block: usize,
}

pub struct Subject<'a> {
    pub input: &'a Name,
    pub body: &'a Body,
    pub dialect: Dialect,
    /// How often each block ran.
    pub counts: Option<&'a [u64]>,
    /// That of each scope.
    contexts: Vec<Context>,
    predecessors: OnceCell<Vec<Vec<usize>>>,
}

/// What an instruction is. A conditional tail call is both a call and a branch.
pub fn kinds(instruction: &Instruction) -> impl Iterator<Item = Kind> + use<> {
    // With -fno-plt, and in Rust, a call to a known function goes through the GOT.
    let indirect = instruction.indirect && instruction.callee.is_none();
    let call = instruction.is_call().then_some(match (indirect, instruction.tail_call) {
        (true, false) => Kind::IndirectCall,
        (true, true) => Kind::IndirectTailCall,
        (false, false) => Kind::Call,
        (false, true) => Kind::TailCall,
    });
    let branch = instruction.is_branch().then_some(match instruction.flow {
        Flow::Branch => Kind::ConditionalBranch,
        _ => Kind::IndirectBranch,
    });
    call.into_iter().chain(branch)
}

pub fn main_kind(instruction: &Instruction) -> Kind {
    kinds(instruction).next().unwrap_or(Kind::Instruction)
}

pub fn frame(source: &Source, location: Location) -> Frame {
    let scope = &source.scopes[location.scope];
    Frame {
        function: scope.function.clone(),
        file: source.file(location).clone(),
        line: location.line,
        column: location.column,
        discriminator: location.discriminator,
        decl_line: scope.decl_line,
        offset: line_offset(source, location),
    }
}

pub fn frames(source: &Source, location: Option<Location>) -> Vec<Frame> {
    location.into_iter().flat_map(|at| source.stack(at)).map(|at| frame(source, at)).collect()
}

impl<'a> Subject<'a> {
    pub fn new(
        input: &'a Name,
        body: &'a Body,
        dialect: Dialect,
        counts: Option<&'a [u64]>,
    ) -> Self {
        let contexts = Vec::with_capacity(body.source.scopes.len());
        let mut subject =
            Self { input, body, dialect, counts, contexts, predecessors: OnceCell::new() };
        let mut known = FxHashMap::default();
        for scope in &body.source.scopes {
            let identity = (scope.call_site.map(|site| subject.key(site)), &*scope.function);
            let fresh = Context(known.len() as u32);
            subject.contexts.push(*known.entry(identity).or_insert(fresh));
        }
        subject
    }

    pub fn key(&self, location: Location) -> Key {
        Key {
            context: self.contexts[usize::from(location.scope)],
            offset: line_offset(&self.body.source, location),
            discriminator: self.dialect.discriminators.key(location.discriminator),
        }
    }

    /// One block's instructions, without padding.
    pub fn code_of(
        &self,
        block: usize,
    ) -> impl DoubleEndedIterator<Item = (Spot, &'a Instruction)> {
        let body = self.body;
        let positions = body.blocks[block].instructions.clone().map(|at| at as usize);
        positions
            .map(move |instruction| (Spot { instruction, block }, &body.instructions[instruction]))
            .filter(|(_, instruction)| instruction.role != Role::Filler)
    }

    pub fn code(&self) -> impl Iterator<Item = (Spot, &'a Instruction)> {
        (0..self.body.blocks.len()).flat_map(|block| self.code_of(block))
    }

    pub fn at(&self, spot: Spot) -> &'a Instruction {
        &self.body.instructions[spot.instruction]
    }

    pub fn count(&self, spot: Spot) -> Option<u64> {
        self.counts.map(|counts| counts[spot.block])
    }

    pub fn site(&self, spot: Spot, kind: Kind) -> Site {
        let instruction = self.at(spot);
        Site {
            address: self.body.shown(instruction.address),
            kind,
            callee: instruction.callee.clone(),
            location: frames(&self.body.source, instruction.location),
            count: self.count(spot),
        }
    }

    pub fn finding(&self, rule: Rule, site: Site, message: String) -> Finding {
        Finding::new(rule, self.input, &self.body.name, &self.body.section, site, message)
    }

    /// The last real line on each path that leads to `spot`.
    pub fn nearby(&self, spot: Spot) -> Vec<Frame> {
        let last_line = |block, before| {
            let earlier = self.code_of(block).rev().filter(|(at, _)| at.instruction < before);
            earlier.filter_map(|(_, instruction)| instruction.location).find(|at| at.line != 0)
        };
        let mut found = Vec::from_iter(last_line(spot.block, spot.instruction));
        let mut pending = if found.is_empty() { vec![spot.block] } else { Vec::new() };
        let mut seen = FxHashSet::default();
        while let Some(block) = pending.pop().filter(|_| seen.len() < MAX_BLOCKS_SEARCHED) {
            for &from in self.predecessors()[block].iter().filter(|&&from| seen.insert(from)) {
                match last_line(from, usize::MAX) {
                    Some(location) => found.push(location),
                    None => pending.push(from),
                }
            }
        }
        let mut frames: Vec<_> = found.into_iter().map(|at| frame(&self.body.source, at)).collect();
        frames.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
        frames.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
        frames
    }

    fn predecessors(&self) -> &[Vec<usize>] {
        self.predecessors.get_or_init(|| {
            let mut lists = vec![Vec::new(); self.body.blocks.len()];
            for (from, block) in self.body.blocks.iter().enumerate() {
                block.successors.iter().for_each(|&to| lists[usize::from(to)].push(from));
            }
            lists
        })
    }
}
