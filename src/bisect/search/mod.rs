//! The search for a minimal set of decisions that makes a command fail.
//!
//! One round halves a list of candidates until a single one turns a passing profile into a
//! failing one. If that decision does not fail alone, it stays on while the next round searches
//! the passing profile for its partner. Halves are prefixes in preorder, so a trial never has a
//! line without its function, and an inlined call site is blamed before the lines inside it.
//!
//! One culprit among N decisions takes at most ceil(log2 N) + 7 trials: two with everything on
//! and off, the halving, one with the culprit alone, one without it, and three repeats that give
//! a flaky command away.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::decision::{DecisionIndex, Decisions, Selection};
use super::id::Id;
use crate::error::Error;

/// How many other ways to split the candidates are tried while the command cannot tell.
const OTHER_SPLITS: u64 = 16;
/// How often a result is repeated when it is the kind that a flaky command would give.
const DOUBTFUL_REPEATS: u32 = 3;
/// The trials that follow the halving when there is one culprit.
const CLOSING_TRIALS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Good,
    Bad,
    CannotTell,
}

/// One run of the command.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub outcome: Outcome,
    /// Which run it was, from 1.
    pub number: usize,
}

/// Runs the command. `left` estimates the trials that follow this one.
pub trait Oracle {
    fn run(&mut self, on: &[bool], left: u32) -> Result<Run, Error>;
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Runs in each trial.
    pub repeat: u32,
    /// The most decisions that one failure may need together.
    pub set_size: usize,
    /// The most independent failures to find.
    pub sets: usize,
}

/// A set of decisions that fails, and does not without any one of them.
#[derive(Debug)]
pub struct FailingSet {
    pub culprits: Vec<DecisionIndex>,
    /// Members that only hold a culprit, such as the call site that it is inlined at.
    pub holders: Vec<DecisionIndex>,
}

impl FailingSet {
    pub fn members(&self) -> Vec<DecisionIndex> {
        let mut members = [&self.holders[..], &self.culprits].concat();
        members.sort();
        members
    }
}

#[derive(Debug)]
pub struct Findings {
    /// Never empty. Each set was found with the earlier sets' culprits removed.
    pub sets: Vec<FailingSet>,
    /// What the command made of the whole profile without any of the culprits.
    pub workaround: Outcome,
}

impl Findings {
    pub fn culprits(&self) -> Vec<DecisionIndex> {
        self.sets.iter().flat_map(|set| &set.culprits).copied().collect()
    }
}

/// Why a search ended without findings.
#[derive(Debug)]
pub enum Stop {
    AllOnDoesNotFail(Run),
    AllOffDoesNotPass(Run),
    Flaky {
        good: Run,
        bad: Run,
    },
    /// The command could not tell for any split of these candidates.
    Undecided(Vec<DecisionIndex>),
    SetTooLarge,
    Failed(Error),
}

struct Search<'a> {
    decisions: &'a Decisions,
    oracle: &'a mut dyn Oracle,
    limits: Limits,
    hasher: RandomState,
    /// By the hash of each selection, since thousands of whole ones would not fit.
    known: HashMap<u64, Run>,
}

pub fn search(
    decisions: &Decisions,
    oracle: &mut dyn Oracle,
    limits: Limits,
) -> Result<Findings, Stop> {
    Search { decisions, oracle, limits, hasher: RandomState::new(), known: HashMap::new() }.run()
}

fn halvings(candidates: usize) -> u32 {
    candidates.next_power_of_two().ilog2()
}

impl Search<'_> {
    fn run(&mut self) -> Result<Findings, Stop> {
        let decisions = self.decisions;
        let (mut failing, nothing) = (decisions.without(&[]), decisions.only(&[]));
        let left = halvings(decisions.len()) + CLOSING_TRIALS;
        self.require(&failing, Outcome::Bad, left + 1, Stop::AllOnDoesNotFail)?;
        self.require(&nothing, Outcome::Good, left, Stop::AllOffDoesNotPass)?;

        let mut findings = Findings { sets: Vec::new(), workaround: Outcome::Bad };
        while findings.workaround == Outcome::Bad && findings.sets.len() < self.limits.sets {
            let set = match self.failing_set(failing) {
                // What has been found is worth more than the error.
                Err(Stop::Undecided(_) | Stop::SetTooLarge) if !findings.sets.is_empty() => break,
                set => set?,
            };
            let alone = decisions.only(&set.members());
            let is_simple = set.members().len() == 1;
            findings.sets.push(set);
            failing = decisions.without(&findings.culprits());
            findings.workaround = self.trial(&failing, 3)?.outcome;
            let is_usual = is_simple && findings.workaround == Outcome::Good;
            // Twice in a row, lest a command that fails every other time fall into step.
            for round in (0..if is_usual { 1 } else { DOUBTFUL_REPEATS }).rev() {
                for (on, left) in [(&failing, 2), (&alone, 1), (&alone, 0)] {
                    self.repeat(on, 3 * round + left)?;
                }
            }
        }
        Ok(findings)
    }

    fn require(
        &mut self,
        on: &[bool],
        expected: Outcome,
        left: u32,
        otherwise: fn(Run) -> Stop,
    ) -> Result<(), Stop> {
        let mut run = self.trial(on, left)?;
        for _ in 1..DOUBTFUL_REPEATS {
            if run.outcome != expected {
                run = self.repeat(on, 0)?;
            }
        }
        if run.outcome == expected { Ok(()) } else { Err(otherwise(run)) }
    }

    /// The result for a selection, from an earlier trial if there was one.
    fn trial(&mut self, on: &[bool], left: u32) -> Result<Run, Stop> {
        match self.known.get(&self.hasher.hash_one(on)) {
            Some(&run) => Ok(run),
            None => self.repeat(on, left),
        }
    }

    /// Runs a trial, which must agree with any earlier one.
    fn repeat(&mut self, on: &[bool], left: u32) -> Result<Run, Stop> {
        let key = self.hasher.hash_one(on);
        for _ in 0..self.limits.repeat {
            let run = self.oracle.run(on, left).map_err(Stop::Failed)?;
            let known = self.known.entry(key).or_insert(run);
            match (known.outcome, run.outcome) {
                (Outcome::Good, Outcome::Bad) => {
                    return Err(Stop::Flaky { good: *known, bad: run });
                }
                (Outcome::Bad, Outcome::Good) => {
                    return Err(Stop::Flaky { good: run, bad: *known });
                }
                (Outcome::CannotTell, _) => *known = run,
                _ => {}
            }
        }
        Ok(self.known[&key])
    }

    fn fails(&mut self, on: &[bool]) -> Result<bool, Stop> {
        Ok(self.trial(on, CLOSING_TRIALS - 1)?.outcome == Outcome::Bad)
    }

    /// A minimal failing set among the decisions that are on in `failing`.
    fn failing_set(&mut self, mut failing: Selection) -> Result<FailingSet, Stop> {
        let decisions = self.decisions;
        let mut members = Vec::new();
        let mut base = decisions.only(&[]);
        loop {
            members.push(self.narrow(base, &mut failing)?);
            if self.fails(&decisions.only(&members))? {
                break;
            }
            base = decisions.with_ancestors(decisions.only(&members));
            if self.fails(&base)? {
                members = decisions.indices().filter(|&index| base[index]).collect();
                break;
            }
            // A wrong result in the last round would look just like a missing partner.
            self.repeat(&failing, halvings(decisions.len()) + CLOSING_TRIALS)?;
            if members.len() >= self.limits.set_size {
                return Err(Stop::SetTooLarge);
            }
        }
        members.sort();
        // Failures need not be monotonic, so dropping one member can free an earlier one.
        let mut at = 0;
        while at < members.len() {
            let rest = [&members[..at], &members[at + 1..]].concat();
            (members, at) =
                if self.fails(&decisions.only(&rest))? { (rest, 0) } else { (members, at + 1) };
        }
        let holds = |holder| members.iter().any(|&m| decisions.ancestors(m).any(|a| a == holder));
        let (holders, culprits) = members.iter().partition(|&&member| holds(member));
        Ok(FailingSet { culprits, holders })
    }

    /// Closes the gap between `passing` and its superset `failing` to one decision, and returns it.
    fn narrow(
        &mut self,
        mut passing: Selection,
        failing: &mut Selection,
    ) -> Result<DecisionIndex, Stop> {
        let decisions = self.decisions;
        'narrow: loop {
            let candidates: Vec<_> =
                decisions.indices().filter(|&index| failing[index] && !passing[index]).collect();
            if let [culprit] = candidates[..] {
                return Ok(culprit);
            }
            let left = halvings(candidates.len()) - 1 + CLOSING_TRIALS;
            for attempt in 0..=OTHER_SPLITS {
                let mut on = passing.clone();
                split(&candidates, attempt).for_each(|index| on[index] = true);
                let on = decisions.with_ancestors(on);
                if on == *failing {
                    continue;
                }
                match self.trial(&on, left)?.outcome {
                    Outcome::Good => passing = on,
                    Outcome::Bad => *failing = on,
                    Outcome::CannotTell => continue,
                }
                continue 'narrow;
            }
            return Err(Stop::Undecided(candidates));
        }
    }
}

/// Some of at least two candidates: the first half, then the second, then scattered stretches.
fn split(candidates: &[DecisionIndex], attempt: u64) -> impl Iterator<Item = DecisionIndex> {
    let all = candidates.len();
    let scatter = |salt| (Id::BASIS.number(attempt).bytes(salt).0 >> 24) as usize;
    let (start, length) = match attempt {
        0 => (0, all / 2),
        1 => (all / 2, all - all / 2),
        _ => (scatter("start") % all, 1 + scatter("length") % (all - 1)),
    };
    candidates.iter().copied().cycle().skip(start).take(length)
}

#[cfg(test)]
mod tests;
