//! LLVM's rule: each old block goes to the new one of equal opcodes whose hash is nearest.

use rustc_hash::FxHashMap;

use super::builds::Builds;
use super::infer::{Claim, Evidence, Split, arm_count};
use super::options::Signal;
use super::outcome::{BlockMatch, Grade, OldBlock};
use crate::hash::{BlendedHash, Field};
use crate::program::{Block, Function, FunctionIndex};

pub fn match_blocks(
    builds: &Builds<'_>,
    old: FunctionIndex,
    new: &Function,
) -> (Evidence, Vec<BlockMatch>, Vec<OldBlock>) {
    let (before, counts) = (&builds.profile.program.functions[old], builds.old_counts(old));
    let use_embedded = before.has_embedded_hashes() && new.has_embedded_hashes();
    let hash = |block: &Block| block.embedded_hash.filter(|_| use_embedded).unwrap_or(block.hash);
    let mut by_opcodes = FxHashMap::<u16, Vec<(usize, BlendedHash)>>::default();
    for (at, hash) in new.blocks.iter().map(hash).enumerate() {
        by_opcodes.entry(hash.field(Field::Opcodes)).or_default().push((at, hash));
    }
    let nearest = |hash: BlendedHash| {
        Some(
            by_opcodes
                .get(&hash.field(Field::Opcodes))?
                .iter()
                .min_by_key(|(_, other)| hash.distance(*other))?
                .0,
        )
    };
    let images: Vec<_> = before.blocks.iter().map(hash).map(nearest).collect();

    let mut evidence = Evidence::new(new.blocks.len());
    let (mut matches, mut used) = (vec![BlockMatch::default(); new.blocks.len()], Vec::new());
    for (from, to) in images.iter().enumerate().filter_map(|(from, to)| Some((from.into(), (*to)?)))
    {
        evidence.counts[to].get_or_insert(Claim { count: 0.0, trust: 1.0 }).count +=
            counts.block(from) as f64;
        matches[to] = BlockMatch {
            grade: Grade::Exact,
            old: Some((old, from)),
            trust: 1.0,
            signals: vec![Signal::Hashes],
        };
        used.push((old, from));
    }
    evidence.ceiling = counts.blocks().map(|(_, count)| count).max().unwrap_or(0) as f64;

    let mut edges = FxHashMap::<(usize, usize), f64>::default();
    for (from, to, count) in counts.edges() {
        if let Some(edge) = images[usize::from(from)].zip(images[usize::from(to)]) {
            *edges.entry(edge).or_default() += count as f64;
        }
    }
    for (at, block) in new.blocks.iter().enumerate() {
        let mut known: Vec<_> =
            block.successors.iter().map(|&to| edges.get(&(at, to.into())).copied()).collect();
        known.resize(arm_count(block), None);
        let (sum, unknown) = (
            known.iter().flatten().sum::<f64>(),
            known.iter().filter(|count| count.is_none()).count(),
        );
        let total = evidence.counts[at]
            .map_or(sum, |claim| if unknown == 0 { sum } else { claim.count.max(sum) });
        let shares =
            known.iter().map(|count| count.unwrap_or((total - sum) / unknown as f64) / total);
        evidence.splits[at] = (sum > 0.0).then(|| Split { shares: shares.collect(), trust: 1.0 });
    }
    (evidence, matches, used)
}
