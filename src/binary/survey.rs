//! One pass over all the code, for what a single function cannot show: which functions never
//! return, which are called, and where each piece of data starts.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Routine;
use super::isa::Isa;
use super::memory::{Memory, Place};
use super::registers::{Registers, Value};
use crate::program::{Address, Flow};

/// Library functions that do not return, for when their code is in another file.
const NO_RETURN: &[&str] = &[
    "_Exit",
    "_Unwind_Resume",
    "_ZSt9terminatev",
    "__assert_fail",
    "__chk_fail",
    "__cxa_bad_cast",
    "__cxa_bad_typeid",
    "__cxa_call_unexpected",
    "__cxa_rethrow",
    "__cxa_throw",
    "__cxa_throw_bad_array_new_length",
    "__fortify_fail",
    "__longjmp_chk",
    "__stack_chk_fail",
    "_exit",
    "_longjmp",
    "abort",
    "err",
    "errx",
    "exit",
    "longjmp",
    "pthread_exit",
    "quick_exit",
    "siglongjmp",
];

#[derive(Default)]
pub struct Survey {
    /// Entries of the pieces that have no way to return.
    no_return: FxHashSet<Address>,
    called: FxHashSet<Address>,
    /// Every data address that code computes, sorted.
    data: Vec<Address>,
}

#[derive(Default)]
struct Facts {
    returns: bool,
    jumps_to: Vec<Place>,
    calls: Vec<Address>,
    data: Vec<Address>,
}

impl Survey {
    pub fn of<I: Isa>(memory: &Memory, pieces: &[Routine]) -> Self {
        let facts: Vec<_> = pieces.par_iter().map(|piece| facts::<I>(memory, piece)).collect();
        let mut survey = Self::default();
        for facts in &facts {
            survey.called.extend(&facts.calls);
            survey.data.extend(&facts.data);
        }
        survey.data.par_sort_unstable();
        survey.data.dedup();

        // Chains of tail calls to functions that never return are short.
        for _ in 0..3 {
            for (piece, facts) in pieces.iter().zip(&facts).filter(|(_, facts)| !facts.returns) {
                if facts.jumps_to.iter().all(|&place| survey.never_returns(memory, place)) {
                    survey.no_return.insert(piece.entry());
                }
            }
        }
        survey
    }

    pub fn never_returns(&self, memory: &Memory, callee: Place) -> bool {
        match callee {
            Place::At(entry) => self.no_return.contains(&entry),
            Place::External { .. } => memory.name_of(callee).is_some_and(|(name, _)| {
                NO_RETURN.contains(&&**name)
                    || name.starts_with("_ZSt") && name.contains("__throw_")
                    || name.contains("4core9panicking")
            }),
        }
    }

    pub fn is_called(&self, entry: Address) -> bool {
        self.called.contains(&entry)
    }

    /// Where the next piece of data after `address` starts.
    pub fn next_data(&self, address: Address) -> Address {
        let next = self.data.get(self.data.partition_point(|&start| start <= address));
        next.copied().unwrap_or(Address(u64::MAX))
    }
}

fn facts<I: Isa>(memory: &Memory, piece: &Routine) -> Facts {
    let range = &piece.fragments[0].range;
    let mut facts = Facts::default();
    let mut registers = Registers::default();
    let mut runs_on = true;
    let whole = I::decode(memory, range.clone(), |mut decoded| {
        if !decoded.padding {
            runs_on = matches!(decoded.instruction.flow, Flow::Next | Flow::Branch);
        }
        match I::step(memory, &mut decoded, &mut registers) {
            Some(Value::Address(start)) => facts.data.push(start),
            Some(Value::Entry(table)) => facts.data.push(table.start),
            _ => {}
        }
        match (decoded.instruction.flow, decoded.destination) {
            (Flow::Return, _) | (Flow::Jump, None) => facts.returns = true,
            (Flow::Call, Some(Place::At(entry))) => facts.calls.push(entry),
            (Flow::Jump | Flow::Branch, Some(place))
                if !place.address().is_some_and(|to| range.contains(&to)) =>
            {
                facts.jumps_to.push(I::through_plt(memory, place));
            }
            _ => {}
        }
    });
    facts.returns |= whole.is_err() || runs_on;
    facts
}
