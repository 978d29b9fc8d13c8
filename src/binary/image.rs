//! An ELF file's functions, decoded on demand.

use std::ops::Range;

use super::aarch64::AArch64;
use super::address_map::AddressMap;
use super::isa::Isa;
use super::listing::Listing;
use super::memory::{Memory, Place, is_plt};
use super::operands::Operands;
use super::routines::{self, Routine};
use super::survey::Survey;
use super::unwind::{self, CallSite, Frame};
use super::x86::X86;
use super::{Elf, Machine, blocks, hex};
use crate::error::{Error, Result};
use crate::program::{
    Address, BlockOrigin, Body, Flow, Function, FunctionIndex, Name, Program, Role, Scheme, is_rust,
};

pub struct Image {
    pub elf: Elf,
    /// The version of an address map that is too old or too new to use.
    pub unsupported_map_version: Option<u8>,
    pub(super) memory: Memory,
    survey: Survey,
    frames: Vec<Frame>,
    routines: Vec<Routine>,
    /// Every fragment, by address.
    fragments: Vec<(Range<Address>, FunctionIndex)>,
}

impl Image {
    pub fn new(elf: Elf) -> Result<Self> {
        let memory = Memory::new(&elf)?;
        let frames = unwind::frames(&elf, &memory)?;
        let pieces = routines::pieces(&elf, &memory, &frames);
        let (map, survey) = rayon::join(
            || AddressMap::read(&elf),
            || match elf.machine {
                Machine::X86_64 => Survey::of::<X86>(&memory, &pieces),
                Machine::AArch64 => Survey::of::<AArch64>(&memory, &pieces),
            },
        );
        let map = map?;
        let routines = routines::join(pieces, map.functions, |entry| survey.is_called(entry));
        let mut fragments = Vec::new();
        for (index, routine) in routines.iter().enumerate() {
            fragments.extend(
                routine.fragments.iter().map(|fragment| (fragment.range.clone(), index.into())),
            );
        }
        fragments.sort_by_key(|(range, _)| range.start);
        Ok(Self {
            elf,
            unsupported_map_version: map.unsupported_version,
            memory,
            survey,
            frames,
            routines,
            fragments,
        })
    }

    /// In order of their entries' addresses. A `FunctionIndex` is a position here.
    pub fn routines(&self) -> &[Routine] {
        &self.routines
    }

    /// The share of the code that is in no known function, if that is more than padding and
    /// start-up code explain.
    pub fn undiscovered_share(&self) -> Option<f64> {
        let size = |range: &Range<Address>| (range.end - range.start) as f64;
        let code = self.elf.sections.iter().filter(|it| it.executable && !is_plt(it));
        let total: f64 = code.map(|section| section.raw.len() as f64).sum();
        let rest = total - self.fragments.iter().map(|(range, _)| size(range)).sum::<f64>();
        (rest > 1024.0 && rest > total / 4.0).then(|| rest / total)
    }

    /// The function with a fragment that covers `address`.
    pub fn routine_at(&self, address: Address) -> Option<FunctionIndex> {
        let before =
            &self.fragments[..self.fragments.partition_point(|(range, _)| range.start <= address)];
        before.last().filter(|(range, _)| range.contains(&address)).map(|&(_, index)| index)
    }

    /// A program of this file's target and build, given functions with `portable` hashes.
    pub fn program(&self, functions: Vec<Function>) -> Program {
        let comment =
            self.elf.section_named(".comment").map(|section| String::from_utf8_lossy(&section.raw));
        let clang = comment.as_ref().and_then(|comment| comment.split_once("clang version "));
        let version = clang
            .and_then(|(_, rest)| rest.split(|c: char| c != '.' && !c.is_ascii_digit()).next());
        Program {
            scheme: Scheme::Portable,
            triple: self.elf.triple().to_owned(),
            llvm_version: version.map(str::to_owned),
            build_id: self.elf.build_id.as_deref().map(hex),
            functions,
        }
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: Address) -> &[u8] {
        self.memory.bytes_from(address)
    }

    /// The function that a call to `address` enters, seen through the PLT.
    pub fn callee_at(&self, address: Address) -> Option<Name> {
        match self.elf.machine {
            Machine::X86_64 => self.callee::<X86>(Place::At(address)),
            Machine::AArch64 => self.callee::<AArch64>(Place::At(address)),
        }
    }

    /// The function's instructions and blocks, with `portable` operand hashes and no locations.
    pub fn decode(&self, index: FunctionIndex) -> Result<Body> {
        let routine = &self.routines[usize::from(index)];
        let body = match self.elf.machine {
            Machine::X86_64 => self.body::<X86>(routine),
            Machine::AArch64 => self.body::<AArch64>(routine),
        };
        body.map_err(|address| {
            let offset = routine.fragments.iter().find(|fragment| fragment.range.contains(&address));
            let at = offset.map_or(address.to_string(), |f| format!("{}+{:#x}", f.symbol, address - f.range.start));
            Error::unsupported(format_args!(
                "function {} cannot be decoded at {at} (data among the code, or an instruction set such as APX)",
                routine.name
            ))
            .in_file(&self.elf.name)
        })
    }

    fn body<I: Isa>(&self, routine: &Routine) -> Result<Body, Address> {
        let (memory, survey) = (&self.memory, &self.survey);
        let mut listing = Listing::<I>::new(memory, survey, routine, self.call_sites(routine))?;
        self.resolve_destinations(&mut listing);
        let (origin, blocks) = match routine.map.as_ref().filter(|map| !map.blocks.is_empty()) {
            Some(map) => (BlockOrigin::AddressMap, blocks::mapped(&mut listing, &map.blocks)?),
            None => {
                let never_returns = |position| listing.calls_no_return(memory, survey, position);
                (BlockOrigin::Recovered, blocks::recovered(&listing, never_returns))
            }
        };

        let mut hashes = Vec::with_capacity(listing.code.len() * 3);
        let terminated_strings = !is_rust(&routine.name);
        for decoded in
            listing.code.iter_mut().filter(|decoded| decoded.instruction.role == Role::Hashed)
        {
            let first = hashes.len() as u32;
            let mut operands =
                Operands { memory, hashes: &mut hashes, literals: [None; 2], terminated_strings };
            decoded.instruction.opcode = I::hash(decoded, &mut operands);
            decoded.instruction.literals = operands.literals;
            decoded.instruction.operands = first..hashes.len() as u32;
        }
        let section = memory.section_at(routine.entry()).filter(|_| memory.relocatable);
        Ok(Body {
            name: routine.name.clone(),
            aliases: routine.aliases.clone(),
            unit: routine.unit.clone(),
            section: section.map(|section| section.name.clone()),
            origin,
            fragments: routine.fragments.clone(),
            blocks,
            instructions: listing.code.into_iter().map(|decoded| decoded.instruction).collect(),
            operands: hashes,
            source: Default::default(),
        })
    }

    fn call_sites(&self, routine: &Routine) -> Vec<CallSite> {
        let frames = routine.fragments.iter().filter_map(|fragment| {
            self.frames.binary_search_by_key(&fragment.range.start, |frame| frame.range.start).ok()
        });
        let mut sites: Vec<_> = frames
            .flat_map(|frame| unwind::call_sites(&self.memory, &self.frames[frame]))
            .collect();
        sites.sort_by_key(|site| site.calls.start);
        sites
    }

    /// Gives each call and jump its target and callee, and tells tail calls from other jumps.
    fn resolve_destinations<I: Isa>(&self, listing: &mut Listing<I>) {
        for position in 0..listing.code.len() {
            let (flow, destination) =
                (listing.code[position].instruction.flow, listing.code[position].destination);
            if !matches!(flow, Flow::Call | Flow::Jump | Flow::Branch) {
                continue;
            }
            let address = destination.and_then(Place::address);
            // A compiler leaves an unreachable block empty, so its label can follow the last byte.
            let to_nowhere = address.is_some_and(|to| {
                listing.fragments.iter().any(|(range, _)| range.end == to)
                    && self.routine_at(to).is_none()
            });
            let stays = to_nowhere
                || listing.target(position).is_some()
                || listing.tables.contains_key(&position);
            let instruction = &mut listing.code[position].instruction;
            instruction.target = address.filter(|_| !instruction.indirect);
            instruction.tail_call = flow != Flow::Call && !stays;
            if instruction.is_call() {
                instruction.callee = destination.and_then(|place| self.callee::<I>(place));
            }
        }
    }

    fn callee<I: Isa>(&self, place: Place) -> Option<Name> {
        let place = I::through_plt(&self.memory, place);
        match place.address().and_then(|address| self.routine_at(address)) {
            Some(index) => Some(self.routines[usize::from(index)].name.clone()),
            None => self.memory.name_of(place).map(|(name, _)| name.clone()),
        }
    }
}
