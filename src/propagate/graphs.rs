//! The two graphs that are aligned: a layer's old blocks and a new function's, each block with
//! the features that it can be recognised by. A feature weighs more the rarer it is.

use rustc_hash::FxHashMap;

use super::builds::Builds;
use super::contexts::{ContextIndex, Translate, Tree};
use super::layers::{Layer, View};
use super::options::Signal;
use crate::hash::{Field, mix};
use crate::program::{Block, BlockIndex, FunctionIndex, Location};

/// Indices of the two sides.
pub const OLD: usize = 0;
pub const NEW: usize = 1;

pub struct Node<'a> {
    pub block: &'a Block,
    pub function: FunctionIndex,
    pub index: BlockIndex,
    /// For an old block: the factor that its counts take here, and its count after that.
    pub scale: f64,
    pub count: f64,
    /// Positions in its graph, in the block's order. `None` leads out of the graph.
    pub successors: Vec<Option<usize>>,
    pub predecessors: Vec<usize>,
    /// Equal for copies of one source branch.
    pub branch: Option<u64>,
    /// Sorted positions in [`Graphs::features`].
    pub features: Vec<u32>,
    norm: f32,
}

pub struct Feature {
    pub signal: Option<Signal>,
    pub weight: f32,
    /// On each side, the nodes that have it.
    pub holders: [Vec<u32>; 2],
}

#[derive(Default)]
pub struct Graphs<'a> {
    pub nodes: [Vec<Node<'a>>; 2],
    pub features: Vec<Feature>,
    known: FxHashMap<u64, u32>,
}

/// How one function's blocks are described.
struct Reading<'r> {
    tree: &'r Tree,
    translate: &'r dyn Translate,
    /// `None` for the new function, whose contexts are already the new ones.
    view: Option<&'r View>,
}

impl Reading<'_> {
    fn context(&self, at: Location) -> Option<ContextIndex> {
        let context = self.tree.context(at.scope);
        self.view.map_or(Some(context), |view| view.contexts.get(&context).copied())
    }

    /// A location from coarse to fine: line, column, discriminator; then without its callers.
    fn keys(&self, at: Location) -> [u64; 4] {
        let (spot, function) = (self.tree.spot(at, self.translate), self.tree.function(at.scope).0);
        let context = self.context(at).map_or_else(
            || mix(function, self.tree.context(at.scope).0.into()),
            |context| context.0.into(),
        );
        let line = mix(context, spot.line.into());
        let column = mix(line, spot.column.into());
        [
            line,
            column,
            mix(column, spot.discriminator.into()),
            mix(mix(function, spot.line.into()), spot.column.into()),
        ]
    }
}

impl<'a> Graphs<'a> {
    pub fn new(builds: &Builds<'a>, layer: &Layer) -> Self {
        let mut graphs = Self::default();
        for (position, view) in layer.views.iter().enumerate() {
            let reading =
                Reading { tree: builds.old_tree(view.old), translate: builds, view: Some(view) };
            graphs.add(
                builds,
                OLD,
                view.old,
                &reading,
                layer.scale * view.share,
                position == 0 && view.top == ContextIndex(0),
            );
        }
        graphs.add(
            builds,
            NEW,
            layer.new,
            &Reading { tree: builds.new_tree(layer.new), translate: &(), view: None },
            0.0,
            true,
        );

        for feature in &mut graphs.features {
            let [old, new] = feature.holders.each_ref().map(|holders| holders.len() as f32);
            // Much of what only one side has is just another compiler's choice.
            feature.weight *=
                if old.min(new) == 0.0 { 0.3 } else { 1.0 } / (1.0 + old.max(new).ln());
        }
        for node in graphs.nodes.iter_mut().flatten() {
            node.norm = node
                .features
                .iter()
                .map(|&feature| graphs.features[feature as usize].weight)
                .sum::<f32>()
                .sqrt();
        }
        graphs
    }

    fn add(
        &mut self,
        builds: &Builds<'a>,
        side: usize,
        index: FunctionIndex,
        reading: &Reading<'_>,
        scale: f64,
        has_entry: bool,
    ) {
        let function = &[&builds.profile.program, builds.new][side].functions[index];
        let top = reading.view.map_or(ContextIndex(0), |view| view.top);
        let within = |at: &Location| {
            function.source.stack(*at).any(|frame| reading.tree.context(frame.scope) == top)
        };
        let mut next = self.nodes[side].len()..;
        let included = |block: &Block| {
            top == ContextIndex(0) || block.anchors.iter().chain(&block.branch).any(within)
        };
        let positions: Vec<_> = function
            .blocks
            .iter()
            .map(|block| included(block).then(|| next.next()).flatten())
            .collect();

        for (at, block) in
            function.blocks.iter().enumerate().filter(|(at, _)| positions[*at].is_some())
        {
            let branch = block
                .branch
                .filter(|at| at.line != 0 && builds.options.uses(Signal::Locations))
                .map(|at| reading.keys(at));
            let features =
                self.describe(builds, side, block, reading, branch, has_entry && at == 0);
            let count = if side == OLD {
                scale * builds.old_counts(index).block(at.into()) as f64
            } else {
                0.0
            };
            self.nodes[side].push(Node {
                block,
                function: index,
                index: at.into(),
                scale,
                count,
                successors: block.successors.iter().map(|&to| positions[usize::from(to)]).collect(),
                predecessors: Vec::new(),
                branch: branch.map(|keys| keys[2]),
                features,
                norm: 0.0,
            });
        }
        for (from, to) in function
            .edges()
            .filter_map(|(from, to)| positions[usize::from(from)].zip(positions[usize::from(to)]))
        {
            self.nodes[side][to].predecessors.push(from);
        }
    }

    fn describe(
        &mut self,
        builds: &Builds<'_>,
        side: usize,
        block: &Block,
        reading: &Reading<'_>,
        branch: Option<[u64; 4]>,
        is_entry: bool,
    ) -> Vec<u32> {
        let node = self.nodes[side].len() as u32;
        let mut features = Vec::new();
        let mut add = |signal: Option<Signal>, kind: u64, key: u64, weight: f32| {
            if signal.is_some_and(|signal| !builds.options.uses(signal)) {
                return;
            }
            let feature = *self.known.entry(mix(kind, key)).or_insert_with(|| {
                self.features.push(Feature { signal, weight, holders: Default::default() });
                self.features.len() as u32 - 1
            });
            let holders = &mut self.features[feature as usize].holders[side];
            if holders.last() != Some(&node) {
                holders.push(node);
                features.push(feature);
            }
        };
        add(None, 0, block.exit as u64, 0.5);
        if is_entry {
            add(None, 1, 0, 3.0);
        }
        if builds.profile.program.scheme == builds.new.scheme {
            let [opcodes, instructions, neighbours] =
                [Field::Opcodes, Field::Instructions, Field::Neighbours]
                    .map(|field| block.hash.field(field).into());
            add(Some(Signal::Hashes), 2, opcodes, 1.5);
            add(Some(Signal::Hashes), 3, mix(opcodes, instructions), 1.5);
            add(Some(Signal::Hashes), 4, mix(opcodes, neighbours), 1.5);
        }
        for callee in block.calls.iter().flat_map(|call| &call.callee) {
            add(Some(Signal::Callees), 5, reading.translate.stem(callee).0, 2.5);
        }
        block
            .literals
            .iter()
            .for_each(|&literal| add(Some(Signal::Literals), 6, literal.into(), 0.8));
        for &at in &block.anchors {
            for (kind, (key, weight)) in
                (10..).zip(reading.keys(at).into_iter().zip([0.6, 0.5, 0.4, 0.3]))
            {
                add(Some(Signal::Locations), kind, key, weight);
            }
        }
        for (kind, (key, weight)) in
            (20..).zip(branch.into_iter().flatten().zip([2.0, 2.0, 2.0, 1.0]))
        {
            add(Some(Signal::Locations), kind, key, weight);
        }
        features.sort_unstable();
        features
    }

    /// The features that an old node and a new one both have.
    pub fn shared(&self, old: usize, new: usize) -> impl Iterator<Item = &Feature> {
        let [a, b] = [&self.nodes[OLD][old].features, &self.nodes[NEW][new].features];
        let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
        few.iter()
            .filter(|feature| many.binary_search(feature).is_ok())
            .map(|&feature| &self.features[feature as usize])
    }

    /// From 0 to 1.
    pub fn likeness(&self, old: usize, new: usize) -> f32 {
        self.shared(old, new).map(|feature| feature.weight).sum::<f32>()
            / (self.nodes[OLD][old].norm * self.nodes[NEW][new].norm)
    }
}
