//! One function's instructions, and where each of them can go.
//!
//! Jump tables are found by following registers from the entry and visiting each instruction once.
//! That is enough because a compiler makes a table's base the same on every path to its jump.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Routine;
use super::isa::{Decoded, Isa};
use super::memory::Memory;
use super::registers::{Holder, Registers, Table, Value};
use super::survey::Survey;
use super::unwind::CallSite;
use crate::program::{Address, Flow};

/// No compiler makes a larger table, so reading on would only cost time.
const MAX_TABLE_ENTRIES: u64 = 1 << 20;

/// Each entry's target as a position in the listing, or `None` if it leaves the function.
pub type Cases = Rc<[Option<usize>]>;

pub struct Listing<I: Isa> {
    pub code: Vec<Decoded<I::Raw>>,
    /// The address of each instruction again, packed for searching.
    starts: Vec<Address>,
    /// Each fragment's addresses, with its part of `code`.
    pub fragments: Vec<(Range<Address>, Range<usize>)>,
    /// By the position of the jump.
    pub tables: FxHashMap<usize, Cases>,
    /// Sorted by address.
    pub call_sites: Vec<CallSite>,
}

impl<I: Isa> Listing<I> {
    /// Decodes a routine, or gives the address at which that fails.
    pub fn new(
        memory: &Memory,
        survey: &Survey,
        routine: &Routine,
        call_sites: Vec<CallSite>,
    ) -> Result<Self, Address> {
        let bytes: u64 = routine
            .fragments
            .iter()
            .map(|fragment| fragment.range.end - fragment.range.start)
            .sum();
        let expected = bytes.min(1 << 20) as usize / 3;
        let (mut code, mut starts) = (Vec::with_capacity(expected), Vec::with_capacity(expected));
        let mut fragments = Vec::new();
        for fragment in &routine.fragments {
            let first = code.len();
            I::decode(memory, fragment.range.clone(), |decoded| {
                starts.push(decoded.instruction.address);
                code.push(decoded);
            })?;
            fragments.push((fragment.range.clone(), first..code.len()));
        }
        let mut listing =
            Self { code, starts, fragments, tables: FxHashMap::default(), call_sites };
        if listing.fragments[0].1.is_empty() {
            return Err(routine.entry());
        }
        let may_switch = |decoded: &Decoded<I::Raw>| {
            decoded.instruction.flow == Flow::Jump && decoded.destination.is_none()
        };
        if I::SPLITS_ADDRESSES || listing.code.iter().any(may_switch) {
            listing.follow_registers(memory, survey);
        }
        Ok(listing)
    }

    /// The instruction that covers an address. glibc jumps past `lock` prefixes.
    pub fn position(&self, address: Address) -> Option<usize> {
        let (_, positions) = self.fragments.iter().find(|(range, _)| range.contains(&address))?;
        let after = self.starts[positions.clone()].partition_point(|&start| start <= address);
        Some(positions.start + after.checked_sub(1)?)
    }

    /// The instruction that starts at an address.
    pub fn starting_at(&self, address: Address) -> Option<usize> {
        self.position(address).filter(|&position| self.starts[position] == address)
    }

    /// Where a direct jump or branch goes, if that is inside the function.
    pub fn target(&self, position: usize) -> Option<usize> {
        let Decoded { instruction, destination, .. } = &self.code[position];
        let jumps = matches!(instruction.flow, Flow::Jump | Flow::Branch) && !instruction.indirect;
        self.position(destination.filter(|_| jumps)?.address()?)
    }

    /// The instruction after one, unless its fragment ends there.
    pub fn after(&self, position: usize) -> Option<usize> {
        let next = self.code.get(position + 1)?;
        (next.instruction.address == self.code[position].instruction.end()).then_some(position + 1)
    }

    fn landing_pad(&self, call: Address) -> Option<usize> {
        let site = self.call_sites
            [..self.call_sites.partition_point(|site| site.calls.start <= call)]
            .last()?;
        self.position(site.pad).filter(|_| site.calls.contains(&call))
    }

    fn follow_registers(&mut self, memory: &Memory, survey: &Survey) {
        let mut visited = vec![false; self.code.len()];
        let mut read = FxHashMap::<Table, Cases>::default();
        let mut sure = vec![(0, Registers::default())];
        // What follows a call may be reached only from elsewhere, so other paths get there first.
        let mut doubtful = Vec::new();
        let mut unreached = (0..self.code.len()).map(|position| (position, Registers::default()));
        while let Some((mut position, mut registers)) =
            sure.pop().or_else(|| doubtful.pop()).or_else(|| unreached.next())
        {
            while !std::mem::replace(&mut visited[position], true) {
                I::step(memory, &mut self.code[position], &mut registers);
                let instruction = &self.code[position].instruction;
                let (flow, address) = (instruction.flow, instruction.address);
                sure.extend(
                    self.target(position)
                        .filter(|&to| !visited[to])
                        .map(|to| (to, registers.clone())),
                );
                if let (Flow::Jump, true, Some(Value::Entry(table))) =
                    (flow, instruction.indirect, registers.get(Holder::JumpTarget))
                {
                    let cases = read.entry(table).or_insert_with(|| {
                        let cases = self.read_table(memory, survey, table, position);
                        sure.extend(cases.iter().flatten().map(|&to| (to, registers.clone())));
                        cases
                    });
                    if !cases.is_empty() {
                        self.tables.insert(position, cases.clone());
                    }
                }
                if flow == Flow::Call {
                    doubtful.extend(self.landing_pad(address).map(|pad| (pad, registers.clone())));
                    let returns = !self.calls_no_return(memory, survey, position);
                    doubtful.extend(
                        self.after(position).filter(|_| returns).map(|next| (next, registers)),
                    );
                    break;
                }
                match self.after(position) {
                    Some(next) if matches!(flow, Flow::Next | Flow::Branch) => position = next,
                    _ => break,
                }
            }
        }
    }

    pub fn calls_no_return(&self, memory: &Memory, survey: &Survey, position: usize) -> bool {
        let Decoded { instruction, destination, .. } = &self.code[position];
        let callee = destination.filter(|_| instruction.flow == Flow::Call);
        callee.is_some_and(|callee| survey.never_returns(memory, I::through_plt(memory, callee)))
    }

    /// Reads entries up to the next piece of data, or the first that does not lead to code.
    fn read_table(&self, memory: &Memory, survey: &Survey, table: Table, jump: usize) -> Cases {
        let size = u64::from(table.entry_size);
        let room = (survey.next_data(table.start) - table.start) / size;
        let bound =
            I::table_bound(&self.code[..jump]).filter(|_| size < 4).unwrap_or(MAX_TABLE_ENTRIES);
        let mut cases = Vec::new();
        for entry in 0..room.min(bound) {
            let Some(target) = table.target(memory, table.start + entry * size) else { break };
            // An unreachable case points just past the function, and a stripped file's cold part
            // counts as another function.
            let leaves = || {
                self.fragments.iter().any(|(range, _)| range.end == target)
                    || size >= 4
                        && self.position(target).is_none()
                        && memory.section_at(target).is_some_and(|s| s.executable)
            };
            match self.starting_at(target) {
                // No case is the entry block, so this is a table of functions.
                Some(0) if table.base.is_none() => return Cases::default(),
                None if !leaves() => break,
                case => cases.push(case),
            }
        }
        cases.truncate(cases.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        cases.into()
    }
}
