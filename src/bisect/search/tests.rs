use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::bisect::decision::Claim;

const LIMITS: Limits = Limits { repeat: 1, set_size: 8, sets: 3 };

/// A command as a function of the selection and the run's number.
struct Command<F> {
    judge: F,
    runs: usize,
}

impl<F: FnMut(&[bool], usize) -> Outcome> Oracle for Command<F> {
    fn run(&mut self, on: &[bool], _: u32) -> Result<Run, Error> {
        self.runs += 1;
        Ok(Run { outcome: (self.judge)(on, self.runs), number: self.runs })
    }
}

fn bisect(
    decisions: &Decisions,
    limits: Limits,
    judge: impl FnMut(&[bool], usize) -> Outcome,
) -> (Result<Findings, Stop>, usize) {
    let mut command = Command { judge, runs: 0 };
    (search(decisions, &mut command, limits), command.runs)
}

fn bad_if(fails: bool) -> Outcome {
    if fails { Outcome::Bad } else { Outcome::Good }
}

/// A forest in which each decision has the given depth, or the greatest that it can.
fn forest(depths: &[usize]) -> Decisions {
    let (mut decisions, mut open) = (Decisions::default(), Vec::new());
    for (number, &depth) in depths.iter().enumerate() {
        open.truncate(depth);
        let (parent, claim) = (open.last().copied(), Claim::Line { count: 1 });
        open.push(decisions.push(parent, Id::BASIS, &number.to_string(), None, claim));
    }
    decisions
}

fn plant(decisions: &Decisions, picks: &[Index]) -> Vec<DecisionIndex> {
    let on = decisions.only(&Vec::from_iter(picks.iter().map(|p| p.index(decisions.len()).into())));
    decisions.indices().filter(|&index| on[index]).collect()
}

fn noise(seed: u64, number: u64) -> u64 {
    crate::hash::mix(seed, number) % 100
}

fn forests() -> impl Strategy<Value = Decisions> {
    prop::collection::vec(0..6usize, 1..600).prop_map(|depths| forest(&depths))
}

fn picks() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 1..=3)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_planted_set_is_found_exactly(decisions in forests(), picks in picks()) {
        let planted = plant(&decisions, &picks);
        let (findings, runs) =
            bisect(&decisions, LIMITS, |on, _| bad_if(planted.iter().all(|&index| on[index])));
        let findings = findings.unwrap();
        prop_assert_eq!((findings.sets.len(), findings.workaround), (1, Outcome::Good));
        prop_assert_eq!(&findings.sets[0].members(), &planted);
        let log = (decisions.len() as f64).log2();
        let allowed = if planted.len() == 1 { log + 8.0 } else { planted.len() as f64 * (log + 15.0) };
        prop_assert!(runs as f64 <= allowed, "{runs} runs");
    }

    /// A record's mere presence can fail, even blank around something else.
    #[test]
    fn a_holder_is_blamed_before_its_contents(decisions in forests(), pick: Index) {
        let planted = plant(&decisions, &[pick]);
        let present = |on: &[bool], _| bad_if(decisions.with_ancestors(on.to_vec())[planted[0]]);
        prop_assert_eq!(bisect(&decisions, LIMITS, present).0.unwrap().culprits(), planted);
    }

    #[test]
    fn holders_that_are_needed_are_not_culprits(decisions in forests(), pick: Index) {
        let planted = plant(&decisions, &[pick]);
        let mut holders: Vec<_> = decisions.ancestors(planted[0]).collect();
        holders.reverse();
        let judge = |on: &[bool], _| bad_if(planted.iter().chain(&holders).all(|&index| on[index]));
        let set = bisect(&decisions, LIMITS, judge).0.unwrap().sets.remove(0);
        prop_assert_eq!((set.culprits, set.holders), (planted, holders));
    }

    #[test]
    fn independent_culprits_are_all_removed(size in 1..500usize, picks in picks()) {
        let decisions = forest(&vec![0; size]);
        let planted = plant(&decisions, &picks);
        let judge = |on: &[bool], _| bad_if(planted.iter().any(|&index| on[index]));
        let findings = bisect(&decisions, LIMITS, judge).0.unwrap();
        prop_assert_eq!((findings.culprits(), findings.workaround), (planted, Outcome::Good));
    }

    /// The build breaks for another reason whenever one decision is on without the culprit.
    #[test]
    fn trials_that_cannot_tell_are_worked_around(size in 2..500usize, culprit: Index, other: Index) {
        let decisions = forest(&vec![0; size]);
        let (culprit, other) = (culprit.index(size), other.index(size));
        let judge = |on: &[bool], _| match on[other] && !on[culprit] {
            true => Outcome::CannotTell,
            false => bad_if(on[culprit]),
        };
        prop_assert_eq!(bisect(&decisions, LIMITS, judge).0.unwrap().culprits(), [culprit.into()]);
    }

    #[test]
    fn any_steady_command_gives_a_minimal_set(decisions in forests(), seed: u64) {
        let judge = |on: &[bool]| {
            let digest = Id::BASIS.bytes(Vec::from_iter(on.iter().map(|&on| u8::from(on))));
            !on.contains(&false) || on.contains(&true) && noise(seed, digest.0) < 50
        };
        let limits = Limits { set_size: 600, ..LIMITS };
        for set in bisect(&decisions, limits, |on, _| bad_if(judge(on))).0.unwrap().sets {
            let mut on = decisions.only(&set.members());
            prop_assert!(judge(&on));
            for member in set.members() {
                on[member] = false;
                prop_assert!(!judge(&on));
                on[member] = true;
            }
        }
    }
}

/// How many of 1,000 seeds end in blame for a decision other than 700.
fn wrongly_blamed(repeat: u32, fails: impl Fn(&[bool], u64) -> bool) -> usize {
    let decisions = forest(&[0, 1, 2, 2].repeat(256));
    let blames = |&seed: &u64| {
        let judge = |on: &[bool], run| bad_if(fails(on, noise(seed, run as u64)));
        let (findings, _) = bisect(&decisions, Limits { repeat, ..LIMITS }, judge);
        findings.is_ok_and(|findings| findings.culprits() != [DecisionIndex(700)])
    };
    (0..1000).filter(blames).count()
}

#[test]
fn a_flaky_command_seldom_gets_a_decision_blamed() {
    for (repeat, allowed) in [(1, 20), (2, 0)] {
        assert!(wrongly_blamed(repeat, |_, noise| noise < 50) <= allowed);
        assert!(wrongly_blamed(repeat, |on, noise| on[700] && noise < 70) <= allowed);
        assert!(wrongly_blamed(repeat, |on, noise| on[700] || noise < 20) <= allowed);
    }
}

#[test]
fn a_command_that_ignores_the_profile_in_a_rhythm_is_flaky() {
    for size in [1, 2, 50, 64, 1000] {
        for period in [2, 3, 4, usize::MAX] {
            let judge = |_: &[bool], run| bad_if(run % period == 1);
            let (result, _) = bisect(&forest(&vec![0; size]), LIMITS, judge);
            assert!(matches!(result, Err(Stop::Flaky { .. })), "{size} {period} {result:?}");
        }
    }
}

#[test]
fn a_search_that_cannot_succeed_says_why() {
    let decisions = forest(&[0; 40]);
    let stop = |judge: fn(usize) -> Outcome| {
        bisect(&decisions, LIMITS, |on, _| judge(on.iter().filter(|&&on| on).count()))
            .0
            .unwrap_err()
    };
    assert!(matches!(stop(|_| Outcome::Good), Stop::AllOnDoesNotFail(_)));
    assert!(matches!(stop(|_| Outcome::Bad), Stop::AllOffDoesNotPass(_)));
    assert!(matches!(stop(|on| bad_if(on > 20)), Stop::SetTooLarge));
    let ends_only = |on| if on % 40 == 0 { bad_if(on > 0) } else { Outcome::CannotTell };
    assert!(matches!(stop(ends_only), Stop::Undecided(left) if left.len() == 40));
}
