//! Minimum-cost flow, by successive shortest paths with node potentials (Ahuja, Magnanti and Orlin,
//! *Network Flows*, section 9.7).
//!
//! Every arc starts at its target, where it costs nothing, and each unit above or below that has a
//! price. Only the imbalances then need routing, and each search stops at the nearest deficit, so
//! the work follows the amount of conflict and not the size of the graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    /// The target going in, and the flow coming out. Never negative.
    pub flow: i64,
    /// The positive costs of a unit above the target, and of one below it.
    pub up: i64,
    pub down: i64,
}

/// One way to push flow along an arc or back against it.
#[derive(Clone, Copy)]
struct Step {
    arc: usize,
    forward: bool,
}

struct Solver<'a> {
    arcs: &'a mut [Arc],
    targets: Vec<i64>,
    steps: Vec<Vec<Step>>,
    excess: Vec<i64>,
    potential: Vec<i64>,
    /// During a search: each node's distance, and the step that reached it.
    reached: Vec<Option<(i64, Option<Step>)>>,
}

/// Changes the flows, at the least total cost, until each node's inflow equals its outflow.
pub fn balance(nodes: usize, arcs: &mut [Arc]) {
    let (mut steps, mut excess) = (vec![Vec::new(); nodes], vec![0i64; nodes]);
    for (arc, &Arc { from, to, flow, .. }) in arcs.iter().enumerate() {
        steps[from].push(Step { arc, forward: true });
        steps[to].push(Step { arc, forward: false });
        excess[from] -= flow;
        excess[to] += flow;
    }
    let targets = arcs.iter().map(|arc| arc.flow).collect();
    let mut solver = Solver {
        arcs,
        targets,
        steps,
        excess,
        potential: vec![0; nodes],
        reached: vec![None; nodes],
    };
    for node in 0..nodes {
        // Undoing the flow that made the excess is always a way out, so a search cannot fail.
        while solver.excess[node] > 0 && solver.route(node) {}
    }
}

impl Solver<'_> {
    /// Where a step leads, its cost for each unit, and how many units have that cost.
    fn residual(&self, step: Step) -> (usize, i64, i64) {
        let Arc { from, to, flow, up, down } = self.arcs[step.arc];
        let above = flow - self.targets[step.arc];
        match step.forward {
            true if above < 0 => (to, -down, -above),
            true => (to, up, i64::MAX),
            false if above > 0 => (from, -up, above),
            false => (from, down, flow),
        }
    }

    /// Sends excess to the nearest deficit.
    fn route(&mut self, source: usize) -> bool {
        let mut queue = BinaryHeap::from([Reverse((0, false, source))]);
        let mut touched = vec![source];
        self.reached[source] = Some((0, None));
        let mut nearest = None;
        while let Some(Reverse((distance, _, node))) = queue.pop() {
            if self.reached[node].is_some_and(|(best, _)| best < distance) {
                continue;
            }
            if self.excess[node] < 0 {
                nearest = Some((node, distance));
                break;
            }
            for &step in &self.steps[node] {
                let (next, cost, room) = self.residual(step);
                let distance = distance + cost + self.potential[node] - self.potential[next];
                if room > 0 && self.reached[next].is_none_or(|(best, _)| distance < best) {
                    touched.extend(
                        self.reached[next]
                            .replace((distance, Some(step)))
                            .is_none()
                            .then_some(next),
                    );
                    queue.push(Reverse((distance, self.excess[next] >= 0, next)));
                }
            }
        }
        let Some((sink, length)) = nearest else { return false };

        let mut path = Vec::new();
        let mut node = sink;
        while let Some((_, Some(step))) = self.reached[node] {
            path.push(step);
            node = if step.forward { self.arcs[step.arc].from } else { self.arcs[step.arc].to };
        }
        let amount = path
            .iter()
            .map(|&step| self.residual(step).2)
            .fold(self.excess[source].min(-self.excess[sink]), i64::min);
        path.iter().for_each(|step| {
            self.arcs[step.arc].flow += if step.forward { amount } else { -amount }
        });
        self.excess[source] -= amount;
        self.excess[sink] += amount;
        for node in touched {
            self.potential[node] +=
                self.reached[node].take().map_or(0, |(distance, _)| (distance - length).min(0));
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A flow is optimal if no cycle of unit changes is cheaper; Bellman and Ford would find one.
    fn has_cheaper_cycle(nodes: usize, before: &[Arc], after: &[Arc]) -> bool {
        let cost =
            |arc: &Arc, flow: i64| ((flow - arc.flow) * arc.up).max((arc.flow - flow) * arc.down);
        let mut moves = Vec::new();
        for (arc, &Arc { flow, .. }) in before.iter().zip(after) {
            moves.push((arc.from, arc.to, cost(arc, flow + 1) - cost(arc, flow)));
            moves.extend(
                (flow > 0).then(|| (arc.to, arc.from, cost(arc, flow - 1) - cost(arc, flow))),
            );
        }
        let mut distance = vec![0; nodes];
        (0..=nodes).all(|_| {
            let before = distance.clone();
            moves.iter().for_each(|&(from, to, cost)| {
                distance[to] = distance[to].min(distance[from] + cost)
            });
            distance != before
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn random_graphs_get_a_conserved_and_cheapest_flow(
            arcs in prop::collection::vec((0..12usize, 0..12usize, 0..1000i64, 1..50i64, 1..50i64), 1..40)
        ) {
            let before: Vec<_> = arcs.into_iter().map(|(from, to, flow, up, down)| Arc { from, to, flow, up, down }).collect();
            let mut after = before.clone();
            balance(12, &mut after);
            prop_assert!(after.iter().all(|arc| arc.flow >= 0));
            for node in 0..12 {
                let through = |end: fn(&Arc) -> usize| after.iter().filter(|arc| end(arc) == node).map(|arc| arc.flow).sum::<i64>();
                prop_assert_eq!(through(|arc| arc.from), through(|arc| arc.to));
            }
            prop_assert!(!has_cheaper_cycle(12, &before, &after));
        }
    }
}
