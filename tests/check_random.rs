//! Random structured programs, compiled by clang, have equal shapes only if their graphs are equal.

pub mod support;

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use support::{Run, blockmark, llvm, scratch};

const PROGRAMS: usize = 3000;
const EXIT: usize = 0;

/// Writes C from its end to its start, and beside it the graph that the C means.
struct Generator<'a> {
    random: &'a mut TestRng,
    /// Each call's successors: two for a condition, else one.
    graph: Vec<Vec<usize>>,
    labelled: Vec<usize>,
}

/// Where `break` and `continue` lead.
type Loop = Option<[usize; 2]>;

impl Generator<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn node(&mut self, successors: Vec<usize>) -> usize {
        self.graph.push(successors);
        self.graph.len() - 1
    }

    /// Statements that go on to `next`, and where they start.
    fn block(&mut self, mut next: usize, inside: Loop, depth: usize) -> (String, usize) {
        let mut text = String::new();
        for _ in 0..self.below(3) + usize::from(depth == 0) {
            let (statement, start) = self.statement(next, inside, depth);
            (text, next) = (statement + &text, start);
        }
        (format!("{{{text}}}"), next)
    }

    fn statement(&mut self, next: usize, inside: Loop, depth: usize) -> (String, usize) {
        match (self.below(if depth < 3 { 9 } else { 3 }), inside) {
            (0 | 1, _) => {
                let call = self.node(vec![next]);
                self.labelled.push(call);
                (format!("L{call}: work();"), call)
            }
            (2 | 3, _) => {
                let pick = self.below(self.labelled.len().max(1));
                let (jump, to) = match (self.below(4), inside, self.labelled.get(pick)) {
                    (0, Some([after, _]), _) => ("break".into(), after),
                    (1, Some([_, again]), _) => ("continue".into(), again),
                    (2, _, Some(&label)) => (format!("goto L{label}"), label),
                    _ => ("return".into(), EXIT),
                };
                (format!("if (test()) {jump};"), self.node(vec![to, next]))
            }
            (4..=6, _) => {
                let [(yes, taken), (no, other)] =
                    [(); 2].map(|()| self.block(next, inside, depth + 1));
                (format!("if (test()) {yes} else {no}"), self.node(vec![taken, other]))
            }
            (kind, _) => {
                let test = self.node(Vec::new());
                let (body, start) = self.block(test, Some([next, test]), depth + 1);
                self.graph[test] = vec![start, next];
                match kind {
                    7 => (format!("while (test()) {body}"), test),
                    _ => (format!("do {body} while (test());"), start),
                }
            }
        }
    }
}

/// A graph in which each straight run of calls is its last call.
struct Graph {
    successors: Vec<Vec<usize>>,
    entry: usize,
}

impl Graph {
    fn new(graph: &[Vec<usize>], start: usize) -> Self {
        let before = [vec![start]];
        let graph: Vec<_> = graph.iter().chain(&before).collect();
        let mut entered = vec![0; graph.len()];
        graph.iter().copied().flatten().for_each(|&to| entered[to] += 1);
        let last = |mut at: usize| {
            while let [next] = graph[at][..]
                && entered[next] == 1
            {
                at = next;
            }
            at
        };
        let successors = graph.iter().map(|arms| arms.iter().map(|&to| last(to)).collect());
        Self { successors: successors.collect(), entry: last(graph.len() - 1) }
    }

    /// Tries both orders of each condition's arms.
    fn maps_to(
        &self,
        other: &Self,
        mut pending: Vec<[usize; 2]>,
        mut mapped: Vec<[usize; 2]>,
    ) -> bool {
        let Some([a, b]) = pending.pop() else { return true };
        if let Some(&known) = mapped.iter().find(|known| known[0] == a || known[1] == b) {
            return known == [a, b] && self.maps_to(other, pending, mapped);
        }
        mapped.push([a, b]);
        let (ours, mut theirs) = (&self.successors[a], other.successors[b].clone());
        ours.len() == theirs.len()
            && (0..ours.len().max(1)).any(|_| {
                theirs.reverse();
                let arms = ours.iter().zip(&theirs).map(|(&a, &b)| [a, b]);
                self.maps_to(other, pending.iter().copied().chain(arms).collect(), mapped.clone())
            })
    }
}

#[test]
fn different_control_flow_never_collides() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[6; 32]);
    let mut source = String::from("int test(void); void work(void);\n");
    let mut programs = Vec::new();
    for number in 0..PROGRAMS {
        let mut generator =
            Generator { random: &mut random, graph: vec![vec![]], labelled: vec![] };
        let (body, start) = generator.block(EXIT, None, 0);
        source += &format!("void f{number}(void) {body}\n");
        programs.push((body, Graph::new(&generator.graph, start)));
    }
    let folder = scratch();
    std::fs::write(folder.path().join("all.c"), source).unwrap();
    llvm("clang").args(["-O0", "-c", "all.c"]).current_dir(&folder).succeeds();
    let verdict =
        blockmark().args(["check", "all.o", "all.o", "--format=json"]).current_dir(&folder).json();

    let mut by_shape = BTreeMap::new();
    for function in verdict["functions"].as_array().unwrap() {
        let number: usize = function["name"].as_str().unwrap()[1..].parse().unwrap();
        let (text, graph) = &programs[number];
        let (first_text, first) =
            *by_shape.entry(function["old_hash"].as_str().unwrap()).or_insert((text, graph));
        let is_equal = graph.maps_to(first, vec![[graph.entry, first.entry]], Vec::new());
        assert!(is_equal, "these collide:\n{text}\n{first_text}");
    }
    // Small programs repeat, so both outcomes were tried often.
    assert!((PROGRAMS / 3..PROGRAMS * 9 / 10).contains(&by_shape.len()), "{}", by_shape.len());
}
