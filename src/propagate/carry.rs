//! Carries one layer's counts to its new function.

use super::align::align;
use super::builds::Builds;
use super::evidence::Witness;
use super::graphs::{Graphs, NEW, OLD};
use super::infer::{Evidence, Flow, infer};
use super::layers::Layer;
use super::nearest;
use super::options::{Matcher, Signal};
use super::outcome::{BlockMatch, Grade, OldBlock};
use crate::hash::Field;
use crate::program::{Block, Function, FunctionIndex, distinct};

pub struct Carried {
    pub new: FunctionIndex,
    pub flow: Flow,
    pub matches: Vec<BlockMatch>,
    /// The old blocks that found a counterpart.
    pub used: Vec<OldBlock>,
    /// For each new block: from 0 to 1, how well the evidence bears its count out.
    pub support: Vec<f64>,
}

pub fn carry(builds: &Builds<'_>, layer: &Layer) -> Carried {
    let (old, function) = (layer.views[0].old, &builds.new.functions[layer.new]);
    if builds.options.matcher == Matcher::Llvm {
        let (evidence, matches, used) = nearest::match_blocks(builds, old, function);
        return Carried::inferred(layer.new, function, &evidence, matches, used);
    }
    if layer.is_whole_function()
        && builds.options.uses(Signal::Hashes)
        && is_unchanged(&builds.profile.program.functions[old], function)
    {
        let mut carried = Carried::unchanged(builds, old, layer.new);
        carried.flow.scale(function, layer.scale);
        return carried;
    }

    let graphs = Graphs::new(builds, layer);
    let alignment = align(&graphs, builds.options.uses(Signal::Edges));
    let witness = Witness { builds, graphs: &graphs, alignment: &alignment };
    let (mut evidence, sources) = witness.evidence();
    evidence.entry = layer.entry(builds);

    let name = |node: usize| (graphs.nodes[OLD][node].function, graphs.nodes[OLD][node].index);
    let describe = |(new, source): (usize, &Option<usize>)| {
        let Some(old) = *source else { return BlockMatch::default() };
        let opcodes =
            |side: usize, node: usize| graphs.nodes[side][node].block.hash.field(Field::Opcodes);
        let is_partner = alignment.partners[NEW][new] == Some(old);
        let mut signals = distinct(graphs.shared(old, new).filter_map(|feature| feature.signal));
        signals.sort_unstable();
        signals.extend(
            (is_partner && witness.agreeing_neighbours(old, new) > 0).then_some(Signal::Edges),
        );
        signals.extend((!layer.is_own(name(old).0)).then_some(Signal::Inlining));
        BlockMatch {
            grade: if is_partner && opcodes(OLD, old) == opcodes(NEW, new) {
                Grade::Exact
            } else {
                Grade::Loose
            },
            old: Some(name(old)),
            trust: witness.trust(old, new),
            signals,
        }
    };
    let matches = sources.iter().enumerate().map(describe).collect();
    let has_counterpart = |&old: &usize| {
        alignment.partners[OLD][old].is_some()
            || alignment.likest[OLD][old].is_some_and(|(_, likeness)| likeness > 0.3)
    };
    let used = (0..graphs.nodes[OLD].len()).filter(has_counterpart).map(name).collect();
    Carried::inferred(layer.new, function, &evidence, matches, used)
}

fn is_unchanged(old: &Function, new: &Function) -> bool {
    let same = |(a, b): (&Block, &Block)| {
        a.hash == b.hash
            && a.successors == b.successors
            && a.condition == b.condition
            && a.cases == b.cases
    };
    old.blocks.len() == new.blocks.len() && old.blocks.iter().zip(&new.blocks).all(same)
}

impl Carried {
    pub fn unchanged(builds: &Builds<'_>, old: FunctionIndex, new: FunctionIndex) -> Self {
        let function = &builds.new.functions[new];
        let used: Vec<_> = (0..function.blocks.len()).map(|block| (old, block.into())).collect();
        Self {
            new,
            flow: Flow::of(function, builds.old_counts(old)),
            matches: used.iter().copied().map(BlockMatch::identical).collect(),
            support: vec![1.0; used.len()],
            used,
        }
    }

    pub fn inferred(
        new: FunctionIndex,
        function: &Function,
        evidence: &Evidence,
        matches: Vec<BlockMatch>,
        used: Vec<OldBlock>,
    ) -> Self {
        let flow = infer(function, evidence);
        let support = |(at, &count): (usize, &u64)| {
            let agreement = |claimed: f64| {
                (claimed.min(count as f64) + 1.0) / (claimed.max(count as f64) + 1.0)
            };
            let count = evidence.counts[at]
                .map_or(0.0, |claim| claim.trust.sqrt() * agreement(claim.count));
            count.max(evidence.splits[at].as_ref().map_or(0.0, |split| 0.8 * split.trust.sqrt()))
        };
        Self {
            new,
            support: flow.blocks.iter().enumerate().map(support).collect(),
            flow,
            matches,
            used,
        }
    }

    /// Adds another layer of the same function. Each block keeps the match that gave it most.
    pub fn add(&mut self, other: Self) {
        for (at, (matched, support)) in other.matches.into_iter().zip(other.support).enumerate() {
            let (ours, theirs) = (self.flow.blocks[at] as f64, other.flow.blocks[at] as f64);
            self.support[at] =
                (ours * self.support[at] + theirs * support) / (ours + theirs).max(1.0);
            if theirs > ours {
                self.matches[at] = matched;
            }
        }
        self.flow.add(&other.flow);
        self.used.extend(other.used);
    }
}
