//! Checks functions that are described block by block: a blockmark profile's, or older code's.

use rayon::prelude::*;

use super::changes::{self, Changes};
use super::pairing::{Candidate, pair};
use super::{FunctionCheck, Status, Verdict, Weighting};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::{Profile, Shape};
use crate::program::{Block, BlockOrigin, Function, FunctionKey, Program, shape};

/// An old function.
struct Old {
    /// As its file stores it.
    shape: Option<Shape>,
    /// Of each block.
    weights: Vec<u64>,
}

/// Its instructions, with the terminator.
fn size(block: &Block) -> u64 {
    u64::from(block.instructions) + 1
}

/// Tells which of the functions that ran are out of date in `new`, which must be hashed by the
/// profile's scheme. That is [`Scheme::Portable`](crate::Scheme::Portable) for a recorded profile.
pub fn check_profile(profile: &Profile, new: &Program, observer: &dyn Observer) -> Result<Verdict> {
    if profile.weight() == 0 {
        return Err(Error::mismatch("it has no block counts").advise("record for longer"));
    }
    let old = profile.functions().zip(&profile.shapes).map(|((function, record), &shape)| {
        let mut weights = vec![0; function.blocks.len()];
        for (block, count) in record.counts.blocks() {
            weights[usize::from(block)] = count.saturating_mul(size(&function.blocks[block]));
        }
        Old { shape, weights }
    });
    let (old, cold) = (old.collect(), profile.cold().collect());
    check(&profile.program, old, cold, new, Weighting::ExecutedInstructions, observer)
}

/// Checks all functions, weighted by how many instructions they have.
pub fn check_program(program: &Program, new: &Program, observer: &dyn Observer) -> Result<Verdict> {
    let old = |function: &Function| Old {
        shape: None,
        weights: function.blocks.iter().map(size).collect(),
    };
    let old = program.functions.iter().map(old).collect();
    check(program, old, Vec::new(), new, Weighting::Instructions, observer)
}

fn check(
    program: &Program,
    mut old: Vec<Old>,
    cold: Vec<&FunctionKey>,
    new: &Program,
    weighting: Weighting,
    observer: &dyn Observer,
) -> Result<Verdict> {
    require_comparable(program, new)?;
    let is_unknown = |shape: &mut Shape| !(1..=shape::VERSION).contains(&shape.version);
    if let Some(version) =
        old.iter_mut().filter_map(|old| Some(old.shape.take_if(is_unknown)?.version)).max()
    {
        observer.warn(&format!(
            "the profile's shape hashes have version {version}, which this blockmark does not know; \
             comparing the blocks that it describes by version {}",
            shape::VERSION
        ));
    }

    let (before, after) = (candidates(program), candidates(new));
    let pairing = pair(&before, cold.into_iter(), &after);
    let check = |at: usize| {
        let (Candidate { function, .. }, Old { shape, weights }) = (&before[at], &old[at]);
        let weight = weights.iter().copied().fold(0, u64::saturating_add);
        let partner = pairing.partners[at].map(|partner| &after[partner]);
        // A stored shape is compared by the version that made it.
        let old_hash = shape.map_or(before[at].shape, |shape| shape.hash);
        let new_hash = partner.and_then(|partner| match shape {
            Some(shape) => shape::hash(partner.function, shape.version),
            None => Some(partner.shape),
        });
        let status = match partner {
            None => Status::Missing,
            Some(_) if new_hash != Some(old_hash) => Status::Reshaped,
            Some(partner) if partner.content != before[at].content => Status::Edited,
            Some(_) => Status::Same,
        };
        let (changes, surviving) = match (status, partner, pairing.renamed[at]) {
            (Status::Same, ..) => (Changes::default(), weight),
            (_, Some(partner), _) => {
                let (changes, lost) =
                    changes::between(function, weights, partner.function, new.scheme);
                (changes, if status.is_stale() { weight.saturating_sub(lost) } else { weight })
            }
            (_, None, Some(renamed)) => {
                let renamed_to = Some(after[renamed].function.name.clone());
                (Changes { renamed_to, ..Changes::default() }, weight)
            }
            (_, None, None) => (Changes::default(), 0),
        };
        let (name, unit) = (function.name.clone(), function.unit.clone());
        FunctionCheck { name, unit, status, old_hash, new_hash, weight, surviving, changes }
    };
    let functions: Vec<_> = (0..old.len()).into_par_iter().map(check).collect();

    let is_recovered = |candidate: &Candidate| candidate.function.origin == BlockOrigin::Recovered;
    let is_cut_otherwise = |(at, function): (usize, &FunctionCheck)| {
        let differs = |partner: usize| is_recovered(&before[at]) != is_recovered(&after[partner]);
        function.status == Status::Edited && pairing.partners[at].is_some_and(differs)
    };
    if functions.iter().enumerate().any(is_cut_otherwise) {
        observer.warn(
            "only one side has an address map, so an unchanged function may be listed as edited",
        );
    }
    let version = |old: &Old| old.shape.map_or(shape::VERSION, |shape| shape.version);
    Ok(Verdict::new(weighting, old.iter().map(version).min(), functions, pairing.added))
}

fn require_comparable(old: &Program, new: &Program) -> Result<()> {
    if old.architecture() != new.architecture() {
        let cause = format!("it is for {}, but the new code is for {}", old.triple, new.triple);
        return Err(Error::mismatch(cause).advise("check it against a build for its own target"));
    }
    if old.scheme != new.scheme {
        let cause = format!("it holds {} hashes, not {} ones", old.scheme, new.scheme);
        return Err(Error::mismatch(cause).advise("leave out --scheme"));
    }
    Ok(())
}

fn candidates(program: &Program) -> Vec<Candidate<'_>> {
    let candidate = |function| Candidate {
        function,
        shape: shape::hash(function, shape::VERSION).expect("the current version exists"),
        content: shape::content(function, |block| changes::instructions(block, program.scheme)),
    };
    program.functions.par_iter().map(candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::Advice;
    use crate::hash::BlendedHash;
    use crate::profile::{Confidence, Counter, Record};
    use crate::program::{BlockIndex, Exit, Scheme};

    /// One block, whose code is `code`, for each `NAME` or `NAME@UNIT`.
    fn program(functions: &[(&str, u64)]) -> Program {
        let function = |&(name, code): &(&str, u64)| {
            let (name, unit) =
                name.split_once('@').map_or((name, None), |(n, u)| (n, Some(u.into())));
            let hash = BlendedHash::blend([0, code, code, 0]);
            let block = Block { hash, instructions: 1, exit: Exit::Return, ..Block::default() };
            Function { name: name.into(), unit, blocks: vec![block], ..Function::default() }
        };
        Program {
            scheme: Scheme::Portable,
            triple: "x86_64".into(),
            llvm_version: None,
            build_id: None,
            functions: functions.iter().map(function).collect(),
        }
    }

    /// The first functions ran this often, and the others are cold.
    fn profile(program: &Program, counts: &[u64]) -> Profile {
        let record = |(ordinal, &count)| {
            let counts = [(Counter::block(BlockIndex(0)), count)].into_iter().collect();
            Record { ordinal, confidence: Confidence::FULL, counts }
        };
        Profile::estimated(program, (0..).zip(counts).map(record))
    }

    fn statuses(verdict: &Verdict) -> String {
        verdict.functions.iter().map(|f| f.status.to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn namesakes_and_changed_suffixes_find_their_own_selves() {
        let old = program(&[
            ("f@a.c", 1),
            ("f@b.c", 2),
            ("g.llvm.1", 3),
            ("g.llvm.2", 4),
            ("h@a.c", 5),
            ("h@b.c", 6),
        ]);
        let new = program(&[
            ("f@b.c", 1),
            ("f@a.c", 1),
            ("g.llvm.8", 4),
            ("g.llvm.9", 3),
            ("h@b.c", 5),
            ("i", 7),
        ]);
        let verdict = check_profile(&profile(&old, &[5, 4, 3, 2, 1]), &new, &()).unwrap();
        assert_eq!((&*statuses(&verdict), verdict.added), ("same edited same same missing", 1));
    }

    #[test]
    fn advice_follows_the_weight_that_is_valid_and_that_survives() {
        let old = program(&[("f", 1), ("g", 2)]);
        let advice = |counts: [u64; 2], new: &[(&str, u64)]| {
            check_profile(&profile(&old, &counts), &program(new), &()).unwrap().advice()
        };
        assert_eq!(advice([98, 2], &[("f", 9)]), Advice::Keep);
        assert_eq!(advice([97, 3], &[("f", 9)]), Advice::Propagate);
        assert_eq!(advice([69, 31], &[("f", 9)]), Advice::RecordAgain);
        assert_eq!(advice([69, 31], &[("f", 9), ("renamed", 2)]), Advice::Propagate);
    }

    #[test]
    fn the_stored_shape_decides_unless_its_version_is_unknown() {
        let code = program(&[("f", 1)]);
        let with = |shape| {
            let profile = Profile { shapes: vec![Some(shape)], ..profile(&code, &[1]) };
            statuses(&check_profile(&profile, &code, &()).unwrap())
        };
        assert_eq!(with(Shape { version: 1, hash: 0xe354_3123_0a44_f902 }), "same");
        assert_eq!(with(Shape { version: 1, hash: 7 }), "reshaped");
        assert_eq!(with(Shape { version: shape::VERSION + 1, hash: 7 }), "same");
    }
}
