use std::collections::BTreeMap;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::profile::{Confidence, Counter, Record};
use crate::program::{Block, BlockIndex, Function, Program, Scheme};

pub fn edge(from: u32, to: u32) -> Counter {
    Counter::edge(BlockIndex(from), BlockIndex(to))
}

/// A profile of `f0`, `f1` and `f2`, which have three blocks each.
pub fn profile(counts: impl IntoIterator<Item = (u32, Counter, u64)>) -> Profile {
    let function = |number| Function {
        name: format!("f{number}").into(),
        blocks: vec![Block::default(); 3],
        ..Function::default()
    };
    let program = Program {
        scheme: Scheme::Portable,
        triple: "x86_64".into(),
        llvm_version: None,
        build_id: None,
        functions: (0..3).map(function).collect(),
    };
    let counts: Vec<_> = counts.into_iter().collect();
    let record = |ordinal| {
        let own = counts.iter().filter(|count| count.0 == ordinal);
        let counts = own.map(|(_, counter, count)| (counter.clone(), *count)).collect();
        Record { ordinal, confidence: Confidence::FULL, counts }
    };
    Profile::estimated(&program, (0..3).map(record))
}

#[derive(Default)]
struct Warnings(Mutex<String>);

impl Observer for Warnings {
    fn warn(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }
}

fn bytes(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write(&mut bytes).unwrap();
    bytes
}

fn sum(profiles: &[Profile]) -> Profile {
    add(profiles.iter().cloned(), "p", &()).unwrap()
}

/// Merges through files, and gives the warnings too.
fn weighted(profiles: &[(&str, &Profile)], normalize: bool) -> Result<(Profile, String)> {
    let folder = tempfile::tempdir().unwrap();
    let input = |(number, (weight, profile)): (usize, &(&str, &Profile))| {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, bytes(profile)).unwrap();
        Input::weighted(format!("{weight},{}", path.display()).as_bytes()).unwrap()
    };
    let inputs = profiles.iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
    let warnings = Warnings::default();
    Ok((merge(&inputs, normalize, &warnings)?, warnings.0.into_inner().unwrap()))
}

#[test]
fn counts_pass_32_bits_and_saturate_at_64_with_a_warning() {
    let wide = |count| profile([(1, edge(0, 1), count), (1, edge(0, 2), 1)]);
    let edges = |profile: &Profile| {
        profile.records[0].counts.edges().map(|edge| edge.2).collect::<Vec<_>>()
    };
    let narrow = wide(u32::MAX.into());
    let (merged, warnings) = weighted(&[("1", &narrow), ("1", &narrow)], false).unwrap();
    assert_eq!((edges(&merged), &*warnings), (vec![0x1_ffff_fffe, 2], ""));

    let half = wide(1 << 63);
    for inputs in [&[("1", &half), ("1", &half)][..], &[("2", &half)]] {
        let (merged, warnings) = weighted(inputs, false).unwrap();
        assert_eq!(edges(&merged), [u64::MAX, 2]);
        assert!(warnings.contains("counts in f1 do not fit 64 bits"), "{warnings}");
    }
}

#[test]
fn scaling_rounds_but_never_makes_a_counter_cold() {
    let blocks = |a, b| {
        profile([(0, Counter::block(BlockIndex(0)), a), (0, Counter::block(BlockIndex(1)), b)])
    };
    assert_eq!(weighted(&[("0.25", &blocks(1, 11))], false).unwrap().0, blocks(1, 3));
    let (short, long) = (blocks(1, 3), blocks(7 << 50, 1));
    let merged = weighted(&[("2", &short), ("1", &long)], true).unwrap().0;
    assert_eq!(merged, blocks(1_500_000_000, 1_500_000_001));
    for weight in ["0", "-1", "1e10", "NaN"] {
        assert!(weighted(&[(weight, &short)], false).is_err(), "{weight}");
    }
}

#[test]
fn positions_that_mean_different_things_are_never_added() {
    let first = profile([(0, edge(0, 1), 1)]);
    let refusal = |change: fn(&mut Profile)| {
        let mut second = first.clone();
        change(&mut second);
        add([first.clone(), second], "p", &()).unwrap_err().to_string()
    };
    assert!(refusal(|p| p.build.fingerprint += 1).contains("blockmark propagate"));
    assert!(refusal(|p| p.roster.swap(1, 2)).contains("lists other functions"));
    assert!(refusal(|p| p.program.functions[0].blocks[1].size = 4).contains("f0 has other blocks"));
}

fn any_profile() -> impl Strategy<Value = Profile> {
    let counter = (0..6, 0..3u32, 0..3u32).prop_map(|(kind, block, other)| match kind {
        0 => Counter::entry(),
        1 => Counter::block(BlockIndex(block)),
        2 => Counter::mispredicted_edge(BlockIndex(block), BlockIndex(other)),
        3 => Counter::call(
            BlockIndex(block),
            other % 2,
            (other > 0).then(|| format!("f{other}").into()),
        ),
        _ => edge(block, other),
    });
    let count = prop_oneof![1..100u64, any::<u32>().prop_map(u64::from), any::<u64>()];
    let counts = prop::collection::vec((0..3u32, counter, count), 0..24);
    (counts, any::<u64>(), 0.0..1.0, any::<bool>(), 0..3usize).prop_map(
        |(counts, samples, confidence, exact, files)| {
            let mut profile = Profile { samples, ..profile(counts) };
            profile.origins.exact = exact;
            profile
                .records
                .iter_mut()
                .for_each(|record| record.confidence = Confidence::new(confidence));
            // Hosts differ in how much debug info they had.
            profile
                .program
                .functions
                .iter_mut()
                .for_each(|f| f.source.files = vec!["a.c".into(); files]);
            profile
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_order_and_any_tree_give_the_same_bytes(
        (profiles, mut pending) in prop::collection::vec(any_profile(), 2..7)
            .prop_flat_map(|profiles| (Just(profiles.clone()), Just(profiles).prop_shuffle())),
        picks in prop::array::uniform6(any::<prop::sample::Index>()),
    ) {
        for pick in &picks[1..pending.len()] {
            let at = pick.index(pending.len() - 1);
            pending[at] = sum(&pending[at..at + 2]);
            pending.remove(at + 1);
        }
        prop_assert_eq!(bytes(&pending[0]), bytes(&sum(&profiles)));
    }

    #[test]
    fn each_counter_is_the_sum_of_those_with_its_key(profiles in prop::collection::vec(any_profile(), 1..5)) {
        let tabulate = |profiles: &[Profile]| {
            let mut table = BTreeMap::<String, u64>::new();
            for record in profiles.iter().flat_map(|profile| &profile.records) {
                for (counter, count) in record.counts.iter() {
                    // Spelled out, so that the test does not lean on the key's own equality.
                    let total = table.entry(format!("{} {counter:?}", record.ordinal)).or_default();
                    *total = total.saturating_add(count);
                }
            }
            table
        };
        prop_assert_eq!(tabulate(&[sum(&profiles)]), tabulate(&profiles));
    }
}
