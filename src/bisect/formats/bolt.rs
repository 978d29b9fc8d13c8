//! BOLT's branch data (`.fdata`), by function and branch. It has no summary.

use std::collections::BTreeMap;

use super::{Format, bad_line};
use crate::bisect::decision::{Claim, DecisionIndex, Decisions};
use crate::bisect::id::Id;
use crate::error::{Error, Result};
use crate::llvm::profile_data::Action;
use crate::llvm::profile_data::sample::BALLAST;

/// The first line of a profile that was recorded on a binary that BOLT had already optimised.
const BOLTED: &str = "boltedcollection";
const PLAIN_SAMPLES: &str = "no_lbr";

pub fn starts(line: &str) -> bool {
    line == BOLTED || line.starts_with(PLAIN_SAMPLES) || parse(line).is_some()
}

/// A symbol and an offset into it.
type Place<'a> = (&'a str, u64);

/// A branch's source, target and count, and its line as BOLT writes it.
fn parse(line: &str) -> Option<(Place<'_>, Place<'_>, u64, String)> {
    // A backslash keeps a space inside a name.
    let mut previous = ' ';
    let ends_field = |c| std::mem::replace(&mut previous, c) != '\\' && c == ' ';
    let fields: Vec<_> = line.split(ends_field).collect();
    let [
        from_kind @ ("0" | "1" | "2"),
        from,
        start,
        to_kind @ ("0" | "1" | "2"),
        to,
        end,
        missed,
        count,
    ] = fields[..]
    else {
        return None;
    };
    let offset = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = (offset(start)?, offset(end)?);
    let line = format!("{from_kind} {from} {start:x} {to_kind} {to} {end:x} {missed} {count}\n");
    Some(((from, start), (to, end), count.parse().ok()?, line))
}

pub struct Branches {
    is_bolted: bool,
    lines: Vec<(DecisionIndex, String)>,
}

impl Branches {
    pub fn read(text: &str, decisions: &mut Decisions) -> Result<Self> {
        let mut is_bolted = false;
        let mut functions: BTreeMap<&str, BTreeMap<_, (u64, String)>> = BTreeMap::new();
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.is_empty()) {
            if line == BOLTED {
                is_bolted = true;
                continue;
            }
            if line.starts_with(PLAIN_SAMPLES) {
                return Err(Error::unsupported("the profile has plain samples, not branches")
                    .advise("record with branch stacks, as `blockmark record` does"));
            }
            let ((function, offset), target, count, line) =
                parse(line).ok_or_else(|| bad_line(index, line, "a branch"))?;
            let branch =
                functions.entry(function).or_default().entry((offset, target)).or_default();
            branch.0 = branch.0.saturating_add(count);
            branch.1 += &line;
        }
        let mut lines = Vec::new();
        for (function, branches) in functions {
            let total = branches.values().fold(0, |sum, (count, _)| count.saturating_add(sum));
            let claim = Claim::Branches { function: function.to_owned(), total };
            let parent = decisions.push(None, Id::BASIS, function, None, claim);
            for ((offset, (target, target_offset)), (count, text)) in branches {
                let position = Id::BASIS.frame(function, offset, 0);
                let detail = format!("{target} {target_offset:x}");
                let claim = Claim::Branch { offset, target: target.into(), target_offset, count };
                lines.push((decisions.push(Some(parent), position, &detail, None, claim), text));
            }
        }
        Ok(Self { is_bolted, lines })
    }
}

impl Format for Branches {
    fn write(&self, actions: &[Action]) -> Result<Vec<u8>> {
        let mut text = if self.is_bolted { format!("{BOLTED}\n") } else { String::new() };
        let kept = self.lines.iter().filter(|(decision, _)| actions[*decision] != Action::Drop);
        text.extend(kept.map(|(_, lines)| lines.as_str()));
        // BOLT refuses a profile without a branch.
        if !text.contains(' ') {
            text += &format!("1 {BALLAST} 0 1 {BALLAST} 0 0 1\n");
        }
        Ok(text.into_bytes())
    }

    fn extension(&self) -> &'static str {
        "fdata"
    }
}
