//! BOLT's branch data: taken branches other than returns, and fall-throughs between its blocks.

use std::collections::BTreeMap;
use std::fmt::Write;

use object::elf;
use rustc_hash::FxHashMap;

use super::trace::{Trace, Traced};
use crate::binary::{Image, Symbol};
use crate::program::{Address, Flow, Name};
use crate::samples::Taken;

pub fn write(trace: &Trace) -> String {
    let mut branches = BTreeMap::new();
    // perf2bolt lets a call fall through only when it returns from another function.
    let mut recursive_returns = FxHashMap::<Address, Taken>::default();
    let routine_at = |address: Option<Address>| trace.binary.image.routine_at(address?);
    for (&(from, to), &taken) in &trace.branches {
        match (from.and_then(|from| trace.locate(from)), to) {
            (Some((routine, body, at)), _) if body.instructions[at].flow == Flow::Return => {
                if let Some(to) = to.filter(|_| routine_at(to) == Some(routine)) {
                    recursive_returns.entry(to).or_default().add(taken);
                }
            }
            // Lazy binding moves about inside the PLT.
            (None, Some(_)) if from.is_some() && routine_at(to).is_none() => {}
            _ => _ = branches.insert((from, to), taken),
        }
    }
    for (from, to, count) in trace.functions.values().flat_map(fall_throughs) {
        let count = count.saturating_sub(recursive_returns.get(&to).map_or(0, |taken| taken.count));
        if count != 0 {
            branches
                .entry((Some(from), Some(to)))
                .or_default()
                .add(Taken { count, mispredicted: 0 });
        }
    }

    let symbols = Symbols::new(&trace.binary.image);
    let mut text = String::new();
    for ((from, to), Taken { count, mispredicted }) in branches {
        let ends = [from, to].map(|address| symbols.location(address?));
        if ends != [None, None] {
            let [from, to] = ends.map(|end| end.unwrap_or_else(|| "0 [unknown] 0".into()));
            let _ = writeln!(text, "{from} {to} {mispredicted} {count}");
        }
    }
    text
}

/// BOLT's blocks start where a branch leads and after one, whatever the address map says.
fn fall_throughs(Traced { body, positions, coverage }: &Traced) -> Vec<(Address, Address, u64)> {
    let Some(coverage) = coverage else { return Vec::new() };
    let code = &body.instructions;
    let mut is_target = vec![false; code.len()];
    let jumps = code
        .iter()
        .filter(|instruction| instruction.flow != Flow::Call)
        .filter_map(|instruction| instruction.target);
    let cases =
        body.blocks.iter().flat_map(|block| &block.cases).map(|&case| body.blocks[case].address);
    let pads = body.blocks.iter().filter(|block| block.landing_pad).map(|block| block.address);
    jumps
        .chain(cases)
        .chain(pads)
        .filter_map(|address| positions.of(address))
        .for_each(|position| is_target[position] = true);

    let crosses = |&position: &usize| {
        // A direct jump after a conditional branch belongs to that branch's block.
        let next = &code[position + 1];
        is_target[position + 1]
            || code[position].flow == Flow::Branch
                && (next.flow != Flow::Jump || next.indirect || next.tail_call)
    };
    let passed =
        (0..code.len().saturating_sub(1)).filter(|&position| coverage.passes[position] != 0);
    passed
        .filter(crosses)
        .map(|position| {
            (code[position].address, code[position + 1].address, coverage.passes[position])
        })
        .collect()
}

/// What BOLT calls each piece of code.
struct Symbols<'a> {
    image: &'a Image,
    /// The names of local symbols, which BOLT numbers to keep them apart.
    locals: FxHashMap<(Address, &'a Name), String>,
}

impl<'a> Symbols<'a> {
    fn new(image: &'a Image) -> Self {
        let is_local =
            |symbol: &&Symbol| symbol.st_bind == elf::STB_LOCAL && symbol.section.is_some();
        let mut locals: Vec<_> = image.elf.symbols.iter().filter(is_local).collect();
        locals.sort_by_key(|symbol| symbol.address);
        let mut seen = FxHashMap::<&Name, u32>::default();
        let number = |Symbol { name, address, .. }: &'a Symbol| {
            (
                (*address, name),
                format!("{name}/{}", seen.entry(name).and_modify(|count| *count += 1).or_insert(1)),
            )
        };
        Self { image, locals: locals.into_iter().map(number).collect() }
    }

    fn location(&self, address: Address) -> Option<String> {
        let Some(routine) = self.image.routine_at(address) else {
            return Some(format!("1 {}@PLT 0", escaped(&self.image.callee_at(address)?)));
        };
        let fragments = &self.image.routines()[usize::from(routine)].fragments;
        let fragment = fragments.iter().find(|fragment| fragment.range.contains(&address))?;
        let name = self
            .locals
            .get(&(fragment.range.start, &fragment.symbol))
            .map_or(&*fragment.symbol, String::as_str);
        Some(format!("1 {} {:x}", escaped(name), address - fragment.range.start))
    }
}

fn escaped(name: &str) -> String {
    name.replace('\\', "\\\\").replace(' ', "\\ ")
}
