//! Edges for a profile that came from samples without branch stacks.

use rayon::prelude::*;

use super::infer::{Claim, Evidence, infer};
use crate::profile::{Counts, Profile, Record};
use crate::program::Function;

/// The same profile, with its block counts made a consistent flow that has edges and calls.
pub fn with_edges(profile: &Profile) -> Profile {
    let functions = profile.program.functions.par_iter().zip(&profile.records);
    let records = functions
        .map(|(function, record)| Record { counts: counts(function, &record.counts), ..*record });
    Profile { records: records.collect(), ..profile.clone() }
}

fn counts(function: &Function, sampled: &Counts) -> Counts {
    let mut evidence = Evidence::new(function.blocks.len());
    for (index, block) in function.blocks.iter().enumerate() {
        let count = sampled.block(index.into()) as f64;
        // A short block is easily missed, and easily hit by a sample that was meant for another.
        let trust = f64::min(1.0, f64::from(block.instructions + 1) / 12.0);
        evidence.counts[index] =
            Some(Claim { count, trust: if count == 0.0 { trust / 4.0 } else { trust } });
    }
    evidence.ceiling = sampled.blocks().map(|(_, count)| count).max().unwrap_or(0) as f64;
    let flow = infer(function, &evidence);
    if flow.blocks.iter().all(|&count| count == 0) {
        return sampled.clone();
    }
    flow.counters(function, |_, _| Vec::new()).into_iter().collect()
}
