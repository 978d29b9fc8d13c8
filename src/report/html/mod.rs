//! The HTML report: one file that holds a profile's data, and the scripts that draw it.
//!
//! The markup is fixed. Everything from the inputs goes into one JSON document, and reaches the
//! page from there only as text.

mod document;
mod marks;
mod model;
mod packing;
mod tables;
mod version;

use clap::ValueEnum;
use rustc_hash::FxHashMap;

use super::profile::{Ranked, provenance, rank};
use super::sources::Sources;
use super::text::{percent, printable};
use crate::audit::{Audit, Finding, Rule};
use crate::binary::Disassembler;
use crate::code::Binary;
use crate::error::Result;
use crate::profile::Profile;
use crate::program::{Function, FunctionIndex};
use crate::propagate::Propagation;
use marks::Marks;
use model::{AuditSummary, BuildSummary, Entry, Explanation, Page, Version};
use tables::Tables;

/// What is known of one build.
pub struct Build<'a> {
    /// What the page calls it.
    pub name: &'a str,
    pub profile: &'a Profile,
    pub machine_code: Option<&'a MachineCode>,
}

/// A build's binary.
pub struct MachineCode {
    pub binary: Binary,
    /// The routine of each of the profile's functions.
    pub routines: Vec<FunctionIndex>,
    /// `None` without debug info.
    pub audit: Option<Audit>,
}

/// What goes into a page.
pub struct Contents<'a> {
    pub profile_name: &'a str,
    pub own: Build<'a>,
    /// A newer build, whose profile is the propagation's.
    pub newer: Option<(Build<'a>, &'a Propagation)>,
    pub is_chosen: &'a dyn Fn(&Function) -> bool,
    /// How many of the chosen functions to keep.
    pub top: usize,
}

/// Gathers a page. Without `sources`, it has no source text.
pub fn page<'a>(contents: &Contents<'a>, sources: Option<&mut Sources>) -> Result<Page<'a>> {
    let Contents { own, newer, .. } = contents;
    let builds: Vec<_> = [own].into_iter().chain(newer.as_ref().map(|(build, _)| build)).collect();
    let marks = newer.as_ref().map(|(_, propagation)| Marks::new(own.profile, propagation));
    let mut pairs = pair(contents, marks.as_ref());
    let functions_run = pairs.len();
    pairs.retain(|pair| pair.iter().flatten().any(|ranked| (contents.is_chosen)(ranked.function)));
    pairs.truncate(contents.top);

    let mut tables = Tables::default();
    let mut readers: Vec<_> =
        builds.iter().map(|build| build.machine_code.map(Reader::new)).collect();
    let mut functions = Vec::new();
    for pair in &pairs {
        let new = pair[1].as_ref().map(|ranked| ranked.index);
        let mut versions = Vec::new();
        for (side, (ranked, reader)) in pair.iter().zip(&mut readers).enumerate() {
            let pack = |ranked: &Ranked| -> Result<Version> {
                let code = reader.as_mut().map(|reader| reader.code(ranked.index)).transpose()?;
                let marks = match &marks {
                    Some(marks) if side == 0 => marks.of_old(ranked.index, new, &mut tables),
                    Some(marks) => marks.of_new(ranked.index, &mut tables),
                    None => Vec::new(),
                };
                Ok(version::pack(ranked, code, marks, side, &mut tables))
            };
            versions.push(ranked.as_ref().map(pack).transpose()?);
        }
        functions.push(Entry { versions });
    }

    let explain = |&rule: &Rule| {
        let text = rule.explanation();
        (rule, Explanation { cause: text.cause, cost: text.cost, remedy: text.remedy })
    };
    let (files, strings) = tables.finish(sources);
    Ok(Page {
        profile: contents.profile_name,
        facts: facts(contents),
        builds: builds.into_iter().map(summarise).collect(),
        functions_run,
        functions,
        rules: Rule::value_variants().iter().map(explain).collect(),
        files,
        strings,
    })
}

/// Each function with counts in either build, as its old and new self, hottest first.
fn pair<'a>(contents: &Contents<'a>, marks: Option<&Marks>) -> Vec<[Option<Ranked<'a>>; 2]> {
    let old = rank(contents.own.profile);
    let ranks: FxHashMap<_, _> = old.iter().map(|ranked| ranked.index).zip(0usize..).collect();
    let mut pairs: Vec<_> = old.into_iter().map(|old| [Some(old), None]).collect();
    for new in contents.newer.iter().flat_map(|(build, _)| rank(build.profile)) {
        match marks.and_then(|marks| marks.old_self(new.index)) {
            Some(old) => pairs[ranks[&old]][1] = Some(new),
            None => pairs.push([None, Some(new)]),
        }
    }
    let share = |pair: &[Option<Ranked>]| pair.iter().flatten().next().map_or(0.0, |f| f.share);
    pairs.sort_by(|a, b| share(b).total_cmp(&share(a)));
    pairs
}

fn facts(contents: &Contents) -> Vec<String> {
    let profile = contents.own.profile;
    let carried = contents.newer.as_ref().map(|(_, propagation)| {
        let summary = propagation.summary;
        let [exact, loose, inferred, lost] =
            [summary.exact, summary.loose, summary.inferred, summary.lost].map(percent);
        format!("by weight {exact} matched, {loose} loosely, {inferred} inferred, {lost} lost")
    });
    let build = [provenance(profile), printable(&profile.build.triple).into()];
    let id = profile.build.build_id.as_ref().map(|id| format!("build ID {id:.12}"));
    carried.into_iter().chain(build).chain(id).collect()
}

fn summarise<'a>(build: &Build<'a>) -> BuildSummary<'a> {
    let audit = build.machine_code.and_then(|code| code.audit.as_ref()).map(|audit| {
        let executed = audit.summary.executed.unwrap_or_default();
        AuditSummary {
            usable_calls: executed.calls.share(),
            usable_branches: executed.branches.share(),
            advice: &audit.advice,
        }
    });
    BuildSummary { name: build.name, audit }
}

/// Hands out the instructions and findings of a binary's functions.
struct Reader<'a> {
    code: &'a MachineCode,
    disassembler: Disassembler<'a>,
    findings: FxHashMap<Option<FunctionIndex>, Vec<&'a Finding>>,
}

impl<'a> Reader<'a> {
    fn new(code: &'a MachineCode) -> Self {
        let image = &code.binary.image;
        let mut findings = FxHashMap::<_, Vec<_>>::default();
        for finding in code.audit.iter().flat_map(|audit| &audit.findings) {
            findings.entry(image.routine_at(finding.site.address)).or_default().push(finding);
        }
        Self { code, disassembler: Disassembler::new(image), findings }
    }

    fn code(&mut self, function: FunctionIndex) -> Result<version::Code<'_, 'a>> {
        let routine = self.code.routines[usize::from(function)];
        Ok(version::Code {
            body: self.code.binary.body(routine)?,
            disassembler: &mut self.disassembler,
            findings: self.findings.get(&Some(routine)).map_or(&[], Vec::as_slice),
        })
    }
}
