//! Findings that are already known, so that only new ones fail a check.
//!
//! A finding's fingerprint has no line in it, so it survives any shift. Findings of one kind in
//! one function can then share a fingerprint, and what counts is how many have it. Their positions
//! only decide which of them is called the new one.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Audit, BaselineSummary, Finding, Kind, Rule};
use crate::error::{Error, Result};
use crate::files::{Bytes, without_bom};
use crate::hash::{mix, mix_bytes};
use crate::program::{Name, base_name};

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    findings: Vec<Entry>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    /// This and the rule are for people who review a change to the file.
    function: Name,
    rule: String,
    fingerprint: String,
    position: String,
}

impl Baseline {
    pub const FORMAT: &str = "blockmark-audit-baseline";
    pub const VERSION: u32 = 1;

    pub fn of(audit: &Audit) -> Self {
        let entry = |finding: &Finding| Entry {
            function: finding.function.clone(),
            rule: finding.rule.to_string(),
            fingerprint: format!("{:016x}", finding.fingerprint),
            position: format!("{:016x}", finding.position),
        };
        let mut findings: Vec<_> = audit.findings.iter().map(entry).collect();
        findings.sort();
        Self { findings }
    }

    /// Reads a baseline, or an audit's JSON report.
    pub fn open(path: &Path) -> Result<Self> {
        let read = Bytes::open(path).and_then(|data| Self::parse(&data));
        read.map_err(|error| {
            error.in_file(path.display()).advise("write it with --baseline FILE --update-baseline")
        })
    }

    fn parse(data: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let data = without_bom(data);
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::malformed(format_args!("this is not an audit baseline ({cause})"))
        };
        let header: Header = serde_json::from_slice(data).map_err(|error| invalid(&error))?;
        let known = [(Self::FORMAT, Self::VERSION), (Audit::FORMAT, Audit::VERSION)];
        match known.iter().find(|(format, _)| *format == header.format) {
            None => return Err(invalid(&format_args!("its format is {}", header.format))),
            Some(&(_, newest)) if header.version > newest => {
                let cause =
                    format!("it has version {}, and {newest} is the newest known", header.version);
                return Err(Error::unsupported(cause).advise("use a newer blockmark"));
            }
            Some(_) => {}
        }
        let baseline: Self = serde_json::from_slice(data).map_err(|error| invalid(&error))?;
        match baseline.findings.iter().find(|entry| entry.hashes().is_none()) {
            Some(entry) => Err(invalid(&format_args!("a hash in {} is not hex", entry.function))),
            None => Ok(baseline),
        }
    }

    /// Marks each finding as new or known.
    pub fn apply(&self, audit: &mut Audit) {
        let findings = &mut audit.findings;
        let mut by_position = FxHashMap::<_, usize>::default();
        let mut by_fingerprint = FxHashMap::<_, usize>::default();
        for (fingerprint, position) in self.findings.iter().filter_map(Entry::hashes) {
            *by_position.entry((fingerprint, position)).or_default() += 1;
            *by_fingerprint.entry(fingerprint).or_default() += 1;
        }
        let take = |left: Option<&mut usize>| left.filter(|n| **n > 0).map(|n| *n -= 1).is_some();
        for finding in findings.iter_mut() {
            let unmoved = take(by_position.get_mut(&(finding.fingerprint, finding.position)));
            finding.new = Some(!(unmoved && take(by_fingerprint.get_mut(&finding.fingerprint))));
        }
        for finding in findings.iter_mut().filter(|finding| finding.new == Some(true)) {
            finding.new = Some(!take(by_fingerprint.get_mut(&finding.fingerprint)));
        }
        let new = findings.iter().filter(|finding| finding.new == Some(true)).count();
        let known = findings.len() - new;
        let fixed = self.findings.len() - known;
        audit.summary.baseline = Some(BaselineSummary { new, known, fixed });
    }
}

impl Entry {
    fn hashes(&self) -> Option<(u64, u64)> {
        let parse = |digits: &str| u64::from_str_radix(digits.trim(), 16).ok();
        Some((parse(&self.fingerprint)?, parse(&self.position)?))
    }
}

/// Sets a finding's fingerprint and position. Baselines store both, so neither may ever change.
pub fn identify(finding: &mut Finding) {
    let text = |hash, text: &str| mix(hash, mix_bytes(text.as_bytes()));
    let symbol = |hash, name: &Name| text(hash, &base_name(name));
    let rule = text(0, finding.rule.explanation().name);
    let site = &finding.site;
    if let Some(unit) = &finding.unit {
        finding.fingerprint = text(rule, unit.rsplit('/').next().unwrap_or(unit));
        return;
    }
    let inlined = site.location.iter().rev().skip(1).map(|frame| &frame.function);
    finding.fingerprint = inlined.fold(symbol(rule, &finding.function), symbol);
    // The other rules stand for several instructions, and which comes first is up to the layout.
    if matches!(finding.rule, Rule::LineZeroCall | Rule::LineZeroBranch) {
        let indirect = site.kind.is_indirect_call() || site.kind == Kind::IndirectBranch;
        finding.fingerprint =
            site.callee.iter().fold(mix(finding.fingerprint, indirect.into()), symbol);
    }
    let frames = site.location.iter().chain(&finding.nearby).filter(|frame| frame.line != 0);
    finding.position =
        frames.fold(0, |hash, frame| mix(mix(hash, frame.offset.into()), frame.column.into()));
}
