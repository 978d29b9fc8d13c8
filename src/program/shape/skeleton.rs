//! A function's control-flow graph, the same however its blocks were found.
//!
//! Machine IR and address maps keep empty blocks, split straight code at calls that may throw, and
//! hold `jcc; jmp` in one block. Recovery does none of that. So empty blocks are bypassed and
//! straight runs become one node. Edges to landing pads, which only machine IR has, are left out.

use crate::hash::mix;
use crate::index::index;
use crate::program::{Block, BlockIndex, BlockOrigin, Condition, Exit, Function};

index!(
    /// A position in [`Skeleton::nodes`]. The function is entered at 0.
    NodeIndex
);

/// How control leaves a node. The numbers are part of the hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Continues = 1,
    Branches = 2,
    Switches = 3,
    /// By a return or a tail call.
    Leaves = 4,
    Stops = 5,
}

#[derive(Clone, Copy, Debug)]
pub struct Arm {
    pub to: NodeIndex,
    /// A hash of the condition or the cases that select it.
    pub when: u64,
}

/// A straight run of blocks.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub blocks: Vec<BlockIndex>,
    pub end: End,
    /// Both arms of a branch may lead to one node.
    pub arms: Vec<Arm>,
    pub tail_callee: Option<&'a str>,
}

impl Node<'_> {
    fn bare(end: End, arms: Vec<Arm>) -> Self {
        Self { blocks: Vec::new(), end, arms, tail_callee: None }
    }
}

pub struct Skeleton<'a> {
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Skeleton<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut skeleton = Self::unreduced(function);
        let mut kept = skeleton.bypass_empty_nodes(function);
        skeleton.join_parity_branches(function, &mut kept);
        skeleton.contract(&kept)
    }

    /// A node before the entry, so that a loop at the very start looks as it does after a prologue;
    /// then one for each block; then one for each conditional tail call.
    fn unreduced(function: &'a Function) -> Self {
        let start = Node::bare(End::Continues, vec![Arm { to: NodeIndex(1), when: 0 }]);
        let mut nodes = vec![start];
        let mut tail_calls = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            let unwinds = |to: BlockIndex| {
                function.origin == BlockOrigin::MachineIr && function.blocks[to].landing_pad
            };
            let arm = |to: BlockIndex, when| Arm { to: NodeIndex(to.0 + 1), when };
            let successors = block.successors.iter().filter(|&&to| !unwinds(to));
            let mut arms: Vec<_> = successors.map(|&to| arm(to, 0)).collect();
            let mut callees = block.calls.iter().filter(|c| c.tail).map(|c| c.callee.as_deref());
            let end = match block.exit {
                Exit::Branch => {
                    for tail_callee in callees.by_ref().rev() {
                        let to = (1 + function.blocks.len() + tail_calls.len()).into();
                        tail_calls.push(Node { tail_callee, ..Node::bare(End::Leaves, vec![]) });
                        arms.insert(0, Arm { to, when: 0 });
                    }
                    if arms.len() == 1 {
                        arms.push(arms[0]);
                    }
                    for (position, arm) in arms.iter_mut().enumerate() {
                        let taken = |c: Condition| if position == 0 { c } else { c.opposite() };
                        arm.when = block.condition.map_or(0, |c| taken(c) as u64 + 1);
                    }
                    End::Branches
                }
                Exit::Switch => {
                    let cases =
                        (1..).zip(&block.cases).filter(|&(_, &to)| usize::from(to) != index);
                    arms.extend(cases.map(|(case, &to)| arm(to, mix(0, case))));
                    End::Switches
                }
                _ if arms.len() > 1 => End::Branches,
                _ if arms.len() == 1 => End::Continues,
                Exit::Return | Exit::TailCall => End::Leaves,
                _ => End::Stops,
            };
            let tail_callee = callees.next().flatten();
            nodes.push(Node { blocks: vec![index.into()], end, arms, tail_callee });
        }
        nodes.extend(tail_calls);
        Self { nodes }
    }

    fn node(&self, index: NodeIndex) -> &Node<'a> {
        &self.nodes[usize::from(index)]
    }

    /// The node's block, if that holds nothing but terminators.
    fn empty_block(&self, function: &'a Function, index: usize) -> Option<&'a Block> {
        let block = &function.blocks[*self.nodes[index].blocks.first()?];
        (block.instructions == 0).then_some(block)
    }

    /// Points each arm past the empty blocks that it leads to. Says which nodes are still needed.
    fn bypass_empty_nodes(&mut self, function: &'a Function) -> Vec<bool> {
        let count = self.nodes.len();
        let is_empty =
            |at: usize, end| self.nodes[at].end == end && self.empty_block(function, at).is_some();
        let mut landings = vec![None; count];
        let mut walked = vec![false; count];
        let mut path = Vec::new();
        for mut at in 0..count {
            // A cycle of empty blocks ends the walk at one of them, which stands for all.
            while !walked[at] && is_empty(at, End::Continues) {
                walked[at] = true;
                path.push(at);
                at = self.nodes[at].arms[0].to.into();
            }
            let landing = *landings[at].get_or_insert(NodeIndex::from(at));
            path.drain(..).for_each(|passed| landings[passed] = Some(landing));
        }

        // The holes of a jump table lead to a block without code, which recovery cannot see.
        let is_hole: Vec<_> = (0..count).map(|at| is_empty(at, End::Stops)).collect();
        let mut kept: Vec<_> =
            (0..count).map(|at| landings[at] == Some(at.into()) && !is_hole[at]).collect();
        for at in (0..count).filter(|&at| landings[at] == Some(at.into())) {
            let Node { end, arms, .. } = &mut self.nodes[at];
            for arm in arms.iter_mut() {
                arm.to = landings[usize::from(arm.to)].unwrap_or(arm.to);
            }
            if *end == End::Switches {
                arms.retain(|arm| !is_hole[usize::from(arm.to)]);
                arms.sort_by_key(|arm| arm.to);
                arms.dedup_by(|later, first| {
                    let same = later.to == first.to;
                    if same {
                        first.when = first.when.wrapping_add(later.when);
                    }
                    same
                });
            }
            arms.iter().for_each(|arm| kept[usize::from(arm.to)] = true);
        }
        kept
    }

    fn predecessor_counts(&self, kept: &[bool]) -> Vec<u32> {
        let mut counts = vec![0; self.nodes.len()];
        for (node, _) in self.nodes.iter().zip(kept).filter(|(_, kept)| **kept) {
            node.arms.iter().for_each(|arm| counts[usize::from(arm.to)] += 1);
        }
        counts
    }

    /// x86 tests floats for equality with `jne; jp`: one block to LLVM, and two to recovery.
    fn join_parity_branches(&mut self, function: &'a Function, kept: &mut [bool]) {
        let predecessors = self.predecessor_counts(kept);
        let is_two_way = |node: &Node| node.end == End::Branches && node.arms.len() == 2;
        let tests_parity = |at: usize| {
            let condition = self.empty_block(function, at).and_then(|block| block.condition);
            matches!(condition, Some(Condition::Exceptional | Condition::Ordinary))
        };
        let mut joins = Vec::new();
        for (at, first) in self.nodes.iter().enumerate() {
            if !kept[at] || !is_two_way(first) || tests_parity(at) {
                continue;
            }
            for side in 0..2 {
                let (next, shared) = (first.arms[side].to, first.arms[1 - side].to);
                let second = self.node(next);
                if is_two_way(second)
                    && tests_parity(next.into())
                    && predecessors[usize::from(next)] == 1
                    && let Some(common) = second.arms.iter().position(|arm| arm.to == shared)
                {
                    joins.push((at, side, second.arms[1 - common].to));
                }
            }
        }
        for (at, side, beyond) in joins {
            let next = std::mem::replace(&mut self.nodes[at].arms[side].to, beyond);
            kept[usize::from(next)] = false;
        }
    }

    /// Makes one node of each straight run.
    fn contract(self, kept: &[bool]) -> Self {
        let predecessors = self.predecessor_counts(kept);
        let follower = |node: &Node| {
            let next = (node.end == End::Continues).then(|| node.arms[0].to)?;
            (predecessors[usize::from(next)] == 1).then_some(next)
        };
        let mut starts_run = kept.to_vec();
        for (node, _) in self.nodes.iter().zip(kept).filter(|(_, kept)| **kept) {
            follower(node).into_iter().for_each(|next| starts_run[usize::from(next)] = false);
        }
        let starts: Vec<_> = (0..self.nodes.len()).filter(|&at| starts_run[at]).collect();
        let mut renumbered = vec![NodeIndex(0); self.nodes.len()];
        starts.iter().enumerate().for_each(|(new, &old)| renumbered[old] = new.into());

        let run = |&start: &usize| {
            let mut last = &self.nodes[start];
            let mut blocks = last.blocks.clone();
            while let Some(next) = follower(last) {
                last = self.node(next);
                blocks.extend(&last.blocks);
            }
            let arms =
                last.arms.iter().map(|&arm| Arm { to: renumbered[usize::from(arm.to)], ..arm });
            Node { blocks, arms: arms.collect(), ..*last }
        };
        Self { nodes: starts.iter().map(run).collect() }
    }

    /// How many nodes a depth-first search finds an edge back to.
    pub fn loop_headers(&self) -> u32 {
        let count = self.nodes.len();
        let (mut seen, mut open, mut header) =
            (vec![false; count], vec![false; count], vec![false; count]);
        for root in 0..count {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            let mut stack = vec![(root, self.nodes[root].arms.iter())];
            while let Some((at, arms)) = stack.last_mut() {
                let next = arms.next().map(|arm| usize::from(arm.to));
                open[*at] = next.is_some();
                match next {
                    None => drop(stack.pop()),
                    Some(to) if std::mem::replace(&mut seen[to], true) => header[to] |= open[to],
                    Some(to) => stack.push((to, self.nodes[to].arms.iter())),
                }
            }
        }
        header.into_iter().map(u32::from).sum()
    }
}
