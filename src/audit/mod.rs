//! Are a build's debug locations fit for sample PGO?
//!
//! `machine_code` and `ir` turn inputs into functions with locations, `checks` applies the rules to
//! one function at a time, and this file ranks and sums up what they found.

mod advice;
mod baseline;
mod checks;
mod compare;
mod counts;
mod examine;
mod flow;
mod ir;
mod machine_code;
mod model;
mod rule;
mod subject;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::code::{self, Input, LoadOptions};
use crate::dwarf::missing_debug_info;
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::Profile;
pub use baseline::Baseline;
use counts::Lookup;
use examine::{Examined, Examiner, Part};
pub use model::{
    Advice, Audit, BaselineSummary, Collision, Comparison, Finding, Frame, FunctionSummary, Kind,
    ListedSite, Loss, LossKind, Site, Status, Summary, Tallies, Tally,
};
pub use rule::Rule;

/// What to audit for, beyond the rules that need only the code.
#[derive(Default)]
pub struct Options<'a> {
    /// How inputs are opened and IR is compiled. The scheme plays no part.
    pub load: LoadOptions,
    /// A pipeline to optimise IR with first, such as `default<O2>`.
    pub passes: Option<String>,
    /// Whether IR is compiled with flow-sensitive discriminators.
    pub fs_discriminators: bool,
    /// The second build, if there is one to compare with.
    pub against: &'a [PathBuf],
    /// A profile, and what messages call it.
    pub profile: Option<(&'a Profile, &'a str)>,
    pub baseline: Option<&'a Baseline>,
    /// Which functions to audit, if not all.
    pub select: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    /// Whether to fill in [`Audit::sites`].
    pub list_sites: bool,
}

/// Audits IR, objects, archives and linked binaries as one build.
pub fn audit(paths: &[PathBuf], options: &Options, observer: &dyn Observer) -> Result<Audit> {
    let lookup = options.profile.map(|(profile, _)| Lookup::new(profile));
    let examiner = Examiner { options, lookup: lookup.as_ref(), is_second: false, observer };
    let mut build = examine_build(paths, &examiner)?;
    if let (Some(lookup), Some((_, name))) = (&lookup, options.profile) {
        lookup.finish(name, options.select.is_some(), observer)?;
    }
    let mut comparison = None;
    if !options.against.is_empty() {
        let examiner = Examiner { lookup: None, is_second: true, ..examiner };
        let second = examine_build(options.against, &examiner)?;
        comparison = Some(compare_builds(&mut build, second, options.against)?);
    }

    let mut audit = Audit {
        inputs: paths.iter().map(|path| path.display().to_string()).collect(),
        summary: summarise(&build, lookup.is_some()),
        advice: advice::advise(&build.functions),
        comparison,
        sites: options.list_sites.then(Vec::new),
        ..Audit::default()
    };
    audit.findings.reserve_exact(audit.summary.rules.values().sum());
    for Examined { name, input, sites, executed, findings, listed, .. } in build.functions {
        if !findings.is_empty() {
            let findings = findings.len();
            audit.functions.push(FunctionSummary { name, input, findings, sites, executed });
        }
        audit.findings.extend(findings);
        if let Some(all) = &mut audit.sites {
            all.extend(listed);
        }
    }
    audit.findings.par_iter_mut().for_each(baseline::identify);
    if let Some(baseline) = options.baseline {
        baseline.apply(&mut audit);
    }
    rank(&mut audit);
    Ok(audit)
}

fn names(paths: &[impl AsRef<Path>]) -> String {
    paths.iter().map(|path| path.as_ref().display().to_string()).collect::<Vec<_>>().join(", ")
}

fn examine_build(paths: &[PathBuf], examiner: &Examiner) -> Result<Part> {
    let Examiner { options, observer, .. } = *examiner;
    let load = LoadOptions { scheme: None, ..options.load.clone() };
    let examine_file = |path: &PathBuf| {
        let inputs = code::open_all(&[path], &load, observer)?;
        let parts: Vec<_> = inputs.into_par_iter().map(|i| examine_input(i, examiner)).collect();
        let file = Part::join(parts)?;
        match &file.bare_inputs[..] {
            [] => {}
            bare if bare.len() == file.inputs_with_code => {
                return Err(missing_debug_info(&path.display().to_string()));
            }
            bare => observer.warn(&format!(
                "{} of the {} members of {} have no debug info and are left out, such as {}",
                bare.len(),
                file.inputs_with_code,
                path.display(),
                bare[0]
            )),
        }
        Ok(file)
    };
    let build = Part::join(paths.par_iter().map(examine_file).collect())?;
    if !build.functions.is_empty() {
        return Ok(build);
    }
    let error = if options.select.is_some() {
        Error::usage("no function with debug info matches --function")
            .advise("a pattern must match the whole name, so try '*NAME*'")
    } else if build.without_debug_info > 0 {
        missing_debug_info(&names(paths))
    } else {
        Error::mismatch("no function that can be audited was found")
            .advise("give the file that holds the code, not a debug file or gcc's LTO output")
    };
    Err(error.in_file(names(paths)))
}

fn examine_input(input: Input, examiner: &Examiner) -> Result<Part> {
    let name = input.name().to_owned();
    let part = match input {
        Input::Elf(_) if examiner.options.passes.is_some() && !examiner.is_second => {
            Err(Error::usage("it is machine code, and --passes applies to IR")
                .advise("give the output of clang -O2 -g -emit-llvm -Xclang -disable-llvm-passes"))
        }
        Input::Elf(elf) => machine_code::examine(elf, examiner),
        Input::Ir(ir) => ir::examine(&ir, examiner),
        Input::Table { .. } => Err(Error::unsupported("a hash table has no instructions to audit")
            .advise("give the IR or machine code that it was made from")),
    };
    part.map_err(|error| error.in_file(name))
}

/// Adds the unstable locations to `first`.
fn compare_builds(first: &mut Part, mut second: Part, paths: &[PathBuf]) -> Result<Comparison> {
    let snapshots = |build: &mut Part| -> Vec<_> {
        build.functions.iter_mut().filter_map(|function| function.snapshot.take()).collect()
    };
    let (totals, findings) = compare::compare(&snapshots(first), &snapshots(&mut second));
    if totals.paired_blocks == 0 {
        return Err(Error::mismatch("it has no block in common with the audited code")
            .in_file(names(paths))
            .advise("compare two builds of one program, both as IR or both as machine code"));
    }
    for (function, finding) in findings {
        first.functions[function].findings.push(finding);
    }
    Ok(Comparison { second: names(paths), summary: summarise(&second, false), ..totals })
}

fn summarise(build: &Part, has_profile: bool) -> Summary {
    let mut summary = Summary {
        functions: build.functions.len(),
        functions_without_debug_info: build.without_debug_info,
        undecodable_functions: build.undecodable.clone(),
        ..Summary::default()
    };
    let mut executed = Tallies::default();
    for function in &build.functions {
        summary.sites += function.sites;
        executed += function.executed.unwrap_or_default();
        for finding in &function.findings {
            *summary.rules.entry(finding.rule).or_default() += 1;
        }
    }
    Summary { executed: has_profile.then_some(executed), ..summary }
}

/// Puts the worst first. Ties stay in the order of the input.
fn rank(audit: &mut Audit) {
    audit.findings.sort_by_cached_key(|finding| {
        let Finding { rule, site, members, .. } = finding;
        let is_indirect = site.kind.is_indirect_call();
        let heat = Reverse((finding.new, site.count.unwrap_or(0)));
        (heat, *rule, !is_indirect, Reverse(members.len()))
    });
    audit.functions.sort_by_key(|function| {
        let executed = function.executed.unwrap_or_default();
        Reverse((executed.affected(), function.sites.affected(), function.findings))
    });
}
