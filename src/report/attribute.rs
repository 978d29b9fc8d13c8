//! What became of the samples.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::text::{self, count, percent, plural, printable};
use crate::profile::attribute::{Attribution, Flaw};
use crate::samples::{Fate, Method};

/// How many other files the text names.
const LISTED_FILES: usize = 5;

/// One binary's attribution, with the names of the binary and of its profile.
pub struct Written<'a> {
    pub binary: String,
    pub output: String,
    pub attribution: &'a Attribution,
}

/// A fate's name in JSON, and in text.
fn fate_words(fate: &Fate) -> (&'static str, String) {
    match fate {
        Fate::Used => ("used", "used".into()),
        Fate::Elsewhere(path) => ("elsewhere", format!("in {}", printable(path))),
        Fate::Kernel => ("kernel", "in the kernel".into()),
        Fate::Filtered => ("filtered", "left out by --pid or --comm".into()),
        Fate::Unmapped => ("unmapped", "invalid: at an address that nothing maps".into()),
        Fate::NoBranchStack => ("no_branch_stack", "invalid: without a branch stack".into()),
        Fate::Unreadable => ("unreadable", "invalid: unreadable".into()),
    }
}

fn flaw_words(flaw: Flaw) -> (&'static str, &'static str) {
    match flaw {
        Flaw::InsideInstruction => ("inside_instruction", "not at the start of an instruction"),
        Flaw::Backwards => ("backwards", "a range that runs backwards"),
        Flaw::PassesBranch => ("passes_branch", "a range past a call, jump or return"),
        Flaw::NoSuchBranch => ("no_such_branch", "a branch that the code does not have"),
    }
}

fn unit(method: Method) -> &'static str {
    match method {
        Method::BranchStacks | Method::Plain => "sample",
        Method::Preaggregated | Method::Exact => "branch",
    }
}

pub fn summary(written: &Written) -> String {
    let Attribution { profile, recordings } = written.attribution;
    let mut lines = Vec::new();
    for statement in recordings {
        let (account, checked) = (&statement.account, &statement.checked);
        let total = account.total();
        lines.push(format!(
            "{}: {}",
            statement.name,
            plural(total as usize, unit(statement.method))
        ));
        let mut line = |part: u64, whole: u64, what: &str| {
            lines.push(format!(
                "  {:>15} {:>6}  {what}",
                count(part),
                percent(part as f64 / whole.max(1) as f64)
            ));
        };
        let files = account.elsewhere();
        let (listed, others) = files.split_at(files.len().min(LISTED_FILES));
        line(account.of(&Fate::Used), total, &format!("used, in {}", written.binary));
        for &(path, part) in listed {
            line(part, total, &fate_words(&Fate::Elsewhere(path.into())).1);
        }
        if let Some(part) = others.iter().map(|&(_, part)| part).reduce(u64::saturating_add) {
            line(part, total, &format!("in {}", plural(others.len(), "other file")));
        }
        for (fate, &part) in
            account.0.iter().filter(|(fate, _)| !matches!(fate, Fate::Used | Fate::Elsewhere(_)))
        {
            line(part, total, &fate_words(fate).1);
        }
        for (&flaw, &part) in &checked.flawed {
            let whole = checked.sound.saturating_add(checked.impossible());
            line(part, whole, &format!("of the used records, invalid: {}", flaw_words(flaw).1));
        }
    }
    let ran = count(profile.records.len() as u64);
    lines.push(format!(
        "Wrote {} with counts for {ran} of {}.",
        written.output,
        plural(profile.roster.len(), "function")
    ));
    lines.join("\n")
}

pub fn json(out: &mut dyn Write, all: &[Written]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        binaries: Vec<Binary<'a>>,
    }
    #[derive(Serialize)]
    struct Binary<'a> {
        binary: &'a str,
        profile: &'a str,
        functions: usize,
        recordings: Vec<Recording<'a>>,
    }
    #[derive(Serialize)]
    struct Recording<'a> {
        file: &'a str,
        unit: &'a str,
        total: u64,
        #[serde(flatten)]
        fates: BTreeMap<&'a str, u64>,
        elsewhere: BTreeMap<&'a str, u64>,
        sound_records: u64,
        stray_records: u64,
        impossible_records: BTreeMap<&'a str, u64>,
    }
    let fates = [
        Fate::Used,
        Fate::Kernel,
        Fate::Filtered,
        Fate::Unmapped,
        Fate::NoBranchStack,
        Fate::Unreadable,
    ];
    let binaries = all.iter().map(|Written { binary, output, attribution }| {
        let recordings = attribution.recordings.iter().map(|statement| Recording {
            file: &statement.name,
            unit: unit(statement.method),
            total: statement.account.total(),
            fates: fates
                .iter()
                .map(|fate| (fate_words(fate).0, statement.account.of(fate)))
                .collect(),
            elsewhere: statement.account.elsewhere().into_iter().collect(),
            sound_records: statement.checked.sound,
            stray_records: statement.checked.stray,
            impossible_records: statement
                .checked
                .flawed
                .iter()
                .map(|(&flaw, &count)| (flaw_words(flaw).0, count))
                .collect(),
        });
        Binary {
            binary,
            profile: output,
            functions: attribution.profile.records.len(),
            recordings: recordings.collect(),
        }
    });
    text::json(out, "blockmark-attribute", 1, &Document { binaries: binaries.collect() })
}
