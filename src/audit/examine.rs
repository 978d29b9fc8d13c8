//! What is kept of each function once the rules have seen it.

use super::compare::Snapshot;
use super::counts::Lookup;
use super::subject::{Compiler, Dialect, Spot, Subject, main_kind};
use super::{Finding, ListedSite, Options, Rule, Tallies, checks};
use crate::error::Result;
use crate::observer::Observer;
use crate::program::{Body, Name, Scheme};

/// The settings for one build.
#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    pub options: &'a Options<'a>,
    pub lookup: Option<&'a Lookup<'a>>,
    /// Whether this is the build given with `--against`, of which only totals are shown.
    pub is_second: bool,
    pub observer: &'a dyn Observer,
}

pub struct Examined {
    pub name: Name,
    pub input: Name,
    pub dialect: Dialect,
    pub sites: Tallies,
    pub executed: Option<Tallies>,
    pub findings: Vec<Finding>,
    pub listed: Vec<ListedSite>,
    pub snapshot: Option<Snapshot>,
}

/// The results for some inputs.
#[derive(Default)]
pub struct Part {
    pub functions: Vec<Examined>,
    pub without_debug_info: usize,
    pub undecodable: Vec<Name>,
    pub inputs_with_code: usize,
    /// Those of them that have no debug info at all.
    pub bare_inputs: Vec<Name>,
}

impl Part {
    pub fn bare(input: Name, functions: usize) -> Self {
        let bare_inputs = vec![input];
        Self { without_debug_info: functions, inputs_with_code: 1, bare_inputs, ..Self::default() }
    }

    /// The first error, or else all of the parts in order.
    pub fn join(parts: Vec<Result<Self>>) -> Result<Self> {
        let mut whole = Self::default();
        for part in parts {
            let part = part?;
            whole.functions.extend(part.functions);
            whole.without_debug_info += part.without_debug_info;
            whole.undecodable.extend(part.undecodable);
            whole.inputs_with_code += part.inputs_with_code;
            whole.bare_inputs.extend(part.bare_inputs);
        }
        Ok(whole)
    }
}

impl Examiner<'_> {
    pub fn selects(&self, name: &str) -> bool {
        self.options.select.is_none_or(|select| select(name))
    }

    /// Applies the rules to a body whose operand hashes are those of `scheme`.
    ///
    /// `unit_fault` names the function's unit, and an instruction in it, if it is to be blamed for
    /// having no discriminators.
    pub fn examine(
        &self,
        input: &Name,
        body: &Body,
        (dialect, scheme): (Dialect, Scheme),
        unit_fault: impl FnOnce(&Subject) -> Option<(Name, Spot)>,
    ) -> Examined {
        let counts = self.lookup.and_then(|lookup| lookup.counts(body));
        let subject = Subject::new(input, body, dialect, counts.as_deref());
        let (verdicts, mut findings) = checks::check(&subject);
        if let Some((unit, spot)) = unit_fault(&subject) {
            let site = subject.site(spot, main_kind(subject.at(spot)));
            let flag = match dialect.compiler {
                Compiler::Rustc => "-Zdebug-info-for-profiling",
                _ => "-fdebug-info-for-profiling",
            };
            let message = format!("{unit} was built without {flag}");
            let finding = subject.finding(Rule::NoDiscriminators, site, message);
            findings.push(Finding { unit: Some(unit), ..finding });
        }
        findings.shrink_to_fit();

        let (mut sites, mut executed) = (Tallies::default(), Tallies::default());
        for verdict in &verdicts {
            sites.add(verdict.kind, verdict.status, 1);
            executed.add(verdict.kind, verdict.status, subject.count(verdict.spot).unwrap_or(0));
        }
        let wanted = verdicts.iter().take_while(|_| self.options.list_sites && !self.is_second);
        let listed = wanted.map(|verdict| ListedSite {
            input: input.clone(),
            function: body.name.clone(),
            site: subject.site(verdict.spot, verdict.kind),
            status: verdict.status,
        });
        Examined {
            name: body.name.clone(),
            input: input.clone(),
            dialect,
            sites,
            executed: counts.is_some().then_some(executed),
            findings,
            listed: listed.collect(),
            snapshot: (!self.options.against.is_empty()).then(|| Snapshot::of(&subject, scheme)),
        }
    }
}
