//! LLVM's sample profile in text, by llvm-profgen's rules.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::trace::{Trace, Traced};
use crate::dwarf::{Discriminators, line_offset, missing_debug_info};
use crate::error::Result;
use crate::observer::Observer;
use crate::program::{Location, Name, ScopeIndex, Source, demangle};

/// Static initialisers of different units share these names, so no profile can tell them apart.
const AMBIGUOUS: [&str; 2] = ["__cxx_global_var_init", "__tls_init"];

/// A line offset and a discriminator.
type LineLocation = (u16, u32);

#[derive(Default)]
struct SampleRecord<'a> {
    count: u64,
    targets: BTreeMap<&'a str, u64>,
}

/// A function, or an inlined call.
#[derive(Default)]
struct FunctionSamples<'a> {
    total: u64,
    head: u64,
    body: BTreeMap<LineLocation, SampleRecord<'a>>,
    /// Positions in [`Samples::all`], which come after this one's.
    inlined: BTreeMap<(LineLocation, &'a str), usize>,
}

struct Samples<'a> {
    discriminators: Discriminators,
    all: Vec<FunctionSamples<'a>>,
    top: BTreeMap<&'a str, usize>,
}

pub fn write(trace: &Trace, observer: &dyn Observer) -> Result<String> {
    let binary = trace.binary;
    if let Some(error) = binary.debug_fault() {
        return Err(error.clone());
    }
    let sampled = || trace.functions.values().filter(|function| function.coverage.is_some());
    let lacking: Vec<_> =
        sampled().filter(|function| function.body.source.scopes.is_empty()).collect();
    if binary.debug.is_none() || !lacking.is_empty() && lacking.len() == sampled().count() {
        return Err(missing_debug_info(binary.name()));
    }
    let runs = |function: &Traced| {
        function
            .coverage
            .iter()
            .flat_map(|coverage| &coverage.runs)
            .map(|&runs| runs as f64)
            .sum::<f64>()
    };
    let share = lacking.iter().copied().map(runs).sum::<f64>() / sampled().map(runs).sum::<f64>();
    // The C runtime's few instructions never have any.
    if share >= 0.001
        && let Some(hottest) = lacking.iter().max_by(|a, b| runs(a).total_cmp(&runs(b)))
    {
        observer.warn(&format!(
            "{}: {:.1}% of what ran is left out for lack of debug info, above all {}; if that code is yours, compile it with -g",
            binary.name(),
            share * 100.0,
            demangle(&hottest.body.name)
        ));
    }

    let mut samples = Samples {
        discriminators: Discriminators::of(&binary.image.elf),
        all: Vec::new(),
        top: BTreeMap::new(),
    };
    // All code of one name is one function, such as `f` and `f.part.0`.
    fn name(function: &Traced) -> Option<&Name> {
        function.body.source.scopes.first().map(|scope| &scope.function)
    }
    let names: FxHashSet<_> = sampled().map(name).collect();
    for function in trace.functions.values().filter(|function| names.contains(&name(function))) {
        samples.add_body(function);
    }
    samples.add_calls(trace);
    Ok(samples.text())
}

impl<'a> Samples<'a> {
    fn key(&self, source: &Source, at: Location) -> LineLocation {
        (line_offset(source, at), self.discriminators.key(at.discriminator))
    }

    fn function(&mut self, name: &'a str) -> usize {
        let position = *self.top.entry(name).or_insert(self.all.len());
        self.make_room(position)
    }

    fn make_room(&mut self, position: usize) -> usize {
        self.all.extend((position == self.all.len()).then(FunctionSamples::default));
        position
    }

    /// The record of a scope, made along with its callers' if it is new.
    fn scope(&mut self, source: &'a Source, scope: ScopeIndex) -> usize {
        let mut chain: Vec<_> = std::iter::successors(Some(&source.scopes[scope]), |scope| {
            Some(&source.scopes[scope.call_site?.scope])
        })
        .collect();
        let mut position = 0;
        while let Some(scope) = chain.pop() {
            position = match scope.call_site {
                None => self.function(&scope.function),
                Some(site) => {
                    let (key, fresh) = (self.key(source, site), self.all.len());
                    let inlined =
                        *self.all[position].inlined.entry((key, &scope.function)).or_insert(fresh);
                    self.make_room(inlined)
                }
            };
        }
        position
    }

    fn add_body(&mut self, Traced { body, coverage, .. }: &'a Traced) {
        let mut scopes = vec![None; body.source.scopes.len()];
        let mut runs =
            coverage.iter().flat_map(|coverage| &coverage.runs).chain(std::iter::repeat(&0));
        for stretch in body.instructions.chunk_by(|a, b| a.location == b.location) {
            let (mut total, mut most) = (0u64, 0);
            for (instruction, &runs) in stretch.iter().zip(&mut runs) {
                total = total.saturating_add(runs.saturating_mul(instruction.size.into()));
                most = runs.max(most);
            }
            let Some(at) = stretch[0].location else { continue };
            let position = *scopes[usize::from(at.scope)]
                .get_or_insert_with(|| self.scope(&body.source, at.scope));
            let (key, factor) = (
                self.key(&body.source, at),
                self.discriminators.duplication_factor(at.discriminator),
            );
            let function = &mut self.all[position];
            function.total = function.total.saturating_add(total);
            let record = function.body.entry(key).or_default();
            record.count = record.count.max(most.saturating_mul(factor.into()));
        }
    }

    /// Every branch to a function's entry counts as a call.
    fn add_calls(&mut self, trace: &'a Trace) {
        for (&(from, to), taken) in &trace.branches {
            let Some((_, callee, 0)) = to.and_then(|to| trace.locate(to)) else { continue };
            let Some(callee) = callee.source.scopes.first().map(|scope| canonical(&scope.function))
            else {
                continue;
            };
            if let Some((_, body, position)) = from.and_then(|from| trace.locate(from))
                && let Some(at) = body.instructions[position].location
            {
                let (caller, key) =
                    (self.scope(&body.source, at.scope), self.key(&body.source, at));
                let calls = self.all[caller]
                    .body
                    .entry(key)
                    .or_default()
                    .targets
                    .entry(callee)
                    .or_default();
                *calls = calls.saturating_add(taken.count);
            }
            let callee = self.function(callee);
            self.all[callee].head = self.all[callee].head.saturating_add(taken.count);
        }
    }

    fn text(mut self) -> String {
        for position in (0..self.all.len()).rev() {
            let function = &self.all[position];
            let inlined = function.inlined.values().map(|&inlined| self.all[inlined].total);
            self.all[position].total = inlined.fold(function.total, u64::saturating_add);
        }
        let mut top: Vec<_> = self
            .top
            .iter()
            .map(|(&name, &position)| (name, position))
            .filter(|(name, _)| !is_ambiguous(name))
            .collect();
        top.sort_by_key(|&(_, position)| std::cmp::Reverse(self.all[position].total));
        let mut text = String::new();
        for (name, position) in top {
            let function = &mut self.all[position];
            for record in function.body.values_mut() {
                record.count =
                    record.count.max(record.targets.values().copied().fold(0, u64::saturating_add));
            }
            let _ = writeln!(text, "{name}:{}:{}", function.total, function.head);
            self.write_function(&mut text, position);
        }
        text
    }

    fn write_function(&self, text: &mut String, top: usize) {
        let mut pending = vec![(0, None, top)];
        while let Some((depth, site, position)) = pending.pop() {
            let function = &self.all[position];
            if let Some((at, name)) = site {
                start_line(text, depth, at);
                let _ = writeln!(text, "{name}:{}", function.total);
            }
            for (&at, record) in &function.body {
                start_line(text, depth + 1, at);
                let _ = write!(text, "{}", record.count);
                let mut targets: Vec<_> =
                    record.targets.iter().filter(|(name, _)| !is_ambiguous(name)).collect();
                targets.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
                targets.into_iter().for_each(|(name, count)| _ = write!(text, " {name}:{count}"));
                text.push('\n');
            }
            let inlined =
                function.inlined.iter().rev().filter(|((_, name), _)| !is_ambiguous(name));
            pending.extend(inlined.map(|(&site, &inlined)| (depth + 1, Some(site), inlined)));
        }
    }
}

fn start_line(text: &mut String, depth: usize, (offset, discriminator): LineLocation) {
    let _ = match discriminator {
        0 => write!(text, "{:depth$}{offset}: ", ""),
        _ => write!(text, "{:depth$}{offset}.{discriminator}: ", ""),
    };
}

fn is_ambiguous(name: &str) -> bool {
    AMBIGUOUS.iter().any(|prefix| name.starts_with(prefix))
}

/// A callee's name without a final `.llvm.N`, and then without a final `.part.N`.
fn canonical(name: &Name) -> &str {
    [".llvm.", ".part."].iter().fold(name, |name, suffix| {
        name.rsplit_once(suffix)
            .filter(|(_, rest)| !rest.contains('.'))
            .map_or(name, |(stem, _)| stem)
    })
}
