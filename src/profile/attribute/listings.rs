//! The routines that samples fell in, each decoded once.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::code::Binary;
use crate::error::{Error, Result};
use crate::program::{
    Address, BlockIndex, Body, FunctionIndex, Instruction, Positions, drop_aside,
};
use crate::samples::Traces;

pub struct Listing {
    pub routine: FunctionIndex,
    pub body: Body,
    positions: Positions,
    pub owners: Vec<Option<BlockIndex>>,
    /// For each instruction, the last one that a range from it can reach.
    pub reach: Vec<u32>,
}

impl Listing {
    fn new(routine: FunctionIndex, body: Body) -> Self {
        let mut reach: Vec<_> = (0..body.instructions.len() as u32).collect();
        for (position, pair) in body.instructions.windows(2).enumerate().rev() {
            if pair[0].runs_on() && pair[0].end() == pair[1].address {
                reach[position] = reach[position + 1];
            }
        }
        Self { routine, positions: body.positions(), owners: body.owners(), reach, body }
    }
}

/// One instruction of a listing.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub listing: &'a Listing,
    pub position: usize,
}

impl<'a> At<'a> {
    pub fn instruction(self) -> &'a Instruction {
        &self.listing.body.instructions[self.position]
    }

    pub fn block(self) -> Option<BlockIndex> {
        self.listing.owners[self.position]
    }

    pub fn starts_landing_pad(self) -> bool {
        let block = self.block().map(|block| &self.listing.body.blocks[block]);
        block.is_some_and(|block| block.landing_pad && block.positions().start == self.position)
    }

    /// The landing pad without instructions that has this one's address.
    pub fn empty_landing_pad(self) -> Option<BlockIndex> {
        let before = self.listing.body.blocks[..self.block()?.into()].iter().enumerate().rev();
        let mut empty = before.take_while(|(_, block)| block.instructions.is_empty());
        let address = self.instruction().address;
        Some(empty.find(|(_, block)| block.landing_pad && block.address == address)?.0.into())
    }

    pub fn routine(self) -> FunctionIndex {
        self.listing.routine
    }
}

/// What lies at an address.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Instruction(At<'a>),
    InsideInstruction,
    /// The PLT, code without a symbol, or a routine that cannot be decoded.
    NoFunction,
}

pub struct Listings<'a> {
    pub binary: &'a Binary,
    decoded: BTreeMap<FunctionIndex, Result<Listing>>,
}

impl Drop for Listings<'_> {
    fn drop(&mut self) {
        drop_aside(std::mem::take(&mut self.decoded));
    }
}

impl<'a> Listings<'a> {
    pub fn new(binary: &'a Binary) -> Self {
        Self { binary, decoded: BTreeMap::new() }
    }

    pub fn decode_for(&mut self, traces: &Traces) {
        let branches = traces.branches.keys().flat_map(|&(from, to)| [from, to]).flatten();
        let ranges = traces.ranges.keys().flat_map(|&(start, end)| [start, end]);
        let addresses = branches.chain(ranges).chain(traces.hits.keys().copied());
        let routines: FxHashSet<_> =
            addresses.filter_map(|address| self.binary.image.routine_at(address)).collect();
        let missing: Vec<_> =
            routines.into_iter().filter(|routine| !self.decoded.contains_key(routine)).collect();
        let decode =
            |routine| (routine, self.binary.body(routine).map(|body| Listing::new(routine, body)));
        let decoded: Vec<_> = missing.into_par_iter().with_max_len(1).map(decode).collect();
        self.decoded.extend(decoded);
    }

    pub fn get(&self, routine: FunctionIndex) -> Option<&Listing> {
        self.decoded.get(&routine)?.as_ref().ok()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Error> {
        self.decoded.values().filter_map(|listing| listing.as_ref().err())
    }

    pub fn place(&self, address: Address) -> Place<'_> {
        let Some(listing) =
            self.binary.image.routine_at(address).and_then(|routine| self.get(routine))
        else {
            return Place::NoFunction;
        };
        listing.positions.of(address).map_or(Place::InsideInstruction, |position| {
            Place::Instruction(At { listing, position })
        })
    }
}
