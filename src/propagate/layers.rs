//! Finds, for each new function, the old code that its counts come from.
//!
//! A *view* is one old function seen from one new function. A *layer* is a set of views that
//! cover the new function once: its old self, and each callee that has since been inlined, scaled
//! by its call site. Where an old inlined copy has become a call, the callee gains another layer.
//! A function's counts are the sum of its layers'.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builds::Builds;
use super::contexts::ContextIndex;
use super::functions::Stem;
use super::infer::Claim;
use super::options::Signal;
use crate::program::FunctionIndex;

/// Bounds the work on recursive inlining, and on a function that was inlined everywhere.
const MAX_VIEWS: usize = 256;
const MAX_LAYERS: usize = 64;

pub struct View {
    pub old: FunctionIndex,
    /// The old context at its top: 0, or an inlined copy that is now a function.
    pub top: ContextIndex,
    /// The share of the old counts that belongs here, if the layer's scale is 1.
    pub share: f64,
    /// From old contexts to new ones.
    pub contexts: FxHashMap<ContextIndex, ContextIndex>,
}

pub struct Layer {
    pub new: FunctionIndex,
    /// The first is at the new function's top.
    pub views: Vec<View>,
    pub scale: f64,
    /// The layers whose calls this one stands for, with their views' shares.
    outlined_from: Vec<(usize, f64)>,
}

/// An old inlined copy whose call site is now a real call.
struct Outlined {
    callee: Stem,
    view: usize,
    context: ContextIndex,
}

pub fn layers(builds: &Builds<'_>) -> Vec<Layer> {
    let paired = builds
        .pairing
        .old
        .iter()
        .enumerate()
        .filter_map(|(new, old)| Some((new.into(), old.as_ref()?.0)));
    let mut layers: Vec<_> =
        paired.map(|(new, old)| Layer::new(new, old, ContextIndex(0))).collect();
    let mut known = FxHashMap::default();
    let mut layer_counts = vec![0; builds.new.functions.len()];
    let mut next = 0;
    while let Some(layer) = layers.get_mut(next) {
        for outlined in layer.descend(builds) {
            let view = &layers[next].views[outlined.view];
            let (old, share) = (view.old, view.share);
            let Some(new) = builds
                .new_function(outlined.callee)
                .filter(|&new| layer_counts[usize::from(new)] < MAX_LAYERS)
            else {
                continue;
            };
            if share > 0.0 && builds.ran(old, outlined.context) {
                let index = *known.entry((new, old, outlined.context)).or_insert_with(|| {
                    layer_counts[usize::from(new)] += 1;
                    layers.push(Layer::new(new, old, outlined.context));
                    layers.len() - 1
                });
                layers[index].outlined_from.push((next, share));
            }
        }
        next += 1;
    }
    settle_scales(&mut layers, builds.profile.records.len());
    layers
}

/// A function keeps what its callers' inlined copies do not take, and those copies shrink in turn
/// when their own function is inlined. Half steps keep recursion from oscillating.
fn settle_scales(layers: &mut [Layer], old_functions: usize) {
    for _ in 0..40 {
        let mut taken = vec![0.0; old_functions];
        for layer in layers.iter() {
            layer.views[1..]
                .iter()
                .for_each(|view| taken[usize::from(view.old)] += layer.scale * view.share);
        }
        for index in 0..layers.len() {
            let layer = &layers[index];
            let scale = if layer.outlined_from.is_empty() {
                1.0 - taken[usize::from(layer.views[0].old)]
            } else {
                layer
                    .outlined_from
                    .iter()
                    .map(|&(caller, share)| layers[caller].scale * share)
                    .sum()
            };
            layers[index].scale = (layer.scale + f64::clamp(scale, 0.0, 1.0)) / 2.0;
        }
    }
}

impl Layer {
    fn new(new: FunctionIndex, old: FunctionIndex, top: ContextIndex) -> Self {
        let view = View { old, top, share: 1.0, contexts: FxHashMap::default() };
        Self { new, views: vec![view], scale: 1.0, outlined_from: Vec::new() }
    }

    /// Whether it is one old function, with nothing inlined or outlined.
    pub fn is_whole_function(&self) -> bool {
        self.views.len() == 1 && self.is_own(self.views[0].old)
    }

    /// Whether the old function is the new one's old self.
    pub fn is_own(&self, old: FunctionIndex) -> bool {
        self.views[0].old == old && self.views[0].top == ContextIndex(0)
    }

    /// How often it is entered, unless it was an inlined copy.
    pub fn entry(&self, builds: &Builds<'_>) -> Option<Claim> {
        let old = self.views[0].old;
        self.is_own(old).then(|| Claim {
            count: self.scale * builds.old_counts(old).entry() as f64,
            trust: 1.0,
        })
    }

    /// Walks the old and new trees together.
    fn descend(&mut self, builds: &Builds<'_>) -> Vec<Outlined> {
        let new_tree = builds.new_tree(self.new);
        let across = builds.options.uses(Signal::Inlining);
        let mut outlined = Vec::new();
        let mut pending = vec![(0, self.views[0].top, ContextIndex(0))];
        while let Some((view, old_context, new_context)) = pending.pop() {
            self.views[view].contexts.insert(old_context, new_context);
            let before = &builds.old_tree(self.views[view].old).contexts[old_context];
            let now = &new_tree.contexts[new_context];
            for (from, to) in before.pair_sites(now) {
                let (from, to) = (&before.sites[from], &now.sites[to]);
                match (from.inlined, to.inlined) {
                    (Some(old), Some(new)) => pending.push((view, old, new)),
                    (None, Some(new)) if across => {
                        let callee =
                            self.add_callee(builds, view, from.callee, from.calls.unwrap_or(0));
                        pending.extend(callee.map(|callee| (callee, ContextIndex(0), new)));
                    }
                    (Some(context), None) if across => {
                        outlined.push(Outlined { callee: to.callee, view, context })
                    }
                    _ => {}
                }
            }
        }
        if across && builds.new.functions[self.new].source.scopes.is_empty() {
            self.add_vanished_callees(builds);
        }
        outlined
    }

    /// Without debug info, the only sign of inlining is that a call has gone.
    fn add_vanished_callees(&mut self, builds: &Builds<'_>) {
        let still_called: FxHashSet<_> =
            builds.new_tree(self.new).contexts[0].sites.iter().map(|site| site.callee).collect();
        let function = &builds.profile.program.functions[self.views[0].old];
        let calls = function.blocks.iter().flat_map(|block| &block.calls);
        let direct: FxHashSet<_> =
            calls.flat_map(|call| &call.callee).map(|name| builds.pairing.stem_now(name)).collect();
        for site in
            builds.old_tree(self.views[0].old).contexts.iter().flat_map(|context| &context.sites)
        {
            if let Some(calls @ 1..) = site
                .calls
                .filter(|_| direct.contains(&site.callee) && !still_called.contains(&site.callee))
            {
                self.add_callee(builds, 0, site.callee, calls);
            }
        }
    }

    fn add_callee(
        &mut self,
        builds: &Builds<'_>,
        caller: usize,
        callee: Stem,
        calls: u64,
    ) -> Option<usize> {
        let old = builds.old_function(callee).filter(|_| self.views.len() < MAX_VIEWS)?;
        let entries = builds.old_counts(old).entry().max(calls).max(1);
        let share = self.views[caller].share * calls as f64 / entries as f64;
        self.views.push(View { old, top: ContextIndex(0), share, contexts: FxHashMap::default() });
        Some(self.views.len() - 1)
    }
}
