//! How well a profile was carried, and why each block got its count.

use std::io::{self, Write};

use clap::ValueEnum;
use serde::Serialize;

use super::text::{self, columns, count, percent, plural, printable, symbol};
use crate::profile::Profile;
use crate::program::{BlockId, BlockIndex, Function};
use crate::propagate::{BlockMatch, Grade, OldBlock, PairedBy, Propagation, Signal, Summary};

pub struct Report<'a> {
    pub old: &'a Profile,
    pub propagation: &'a Propagation,
    /// Positions among the new profile's functions.
    pub explained: Vec<usize>,
}

pub fn in_brief(Summary { exact, loose, inferred, lost }: Summary) -> String {
    let [exact, loose, inferred, lost] = [exact, loose, inferred, lost].map(percent);
    format!(
        "{exact} matched exactly, {loose} loosely and {inferred} inferred; {lost} of the old weight lost."
    )
}

impl Report<'_> {
    /// Each new function's share of the weight.
    fn shares(&self) -> Vec<f64> {
        let new = &self.propagation.profile;
        let total = new.weight().max(1) as f64;
        new.functions()
            .map(|(function, record)| record.counts.weight(function) as f64 / total)
            .collect()
    }

    fn old_block(&self, (function, block): OldBlock) -> (&Function, BlockId, u64) {
        let old = &self.old.program.functions[function];
        (old, old.blocks[block].id, self.old.records[usize::from(function)].counts.block(block))
    }

    /// The blocks of a new function's old self that have no counterpart.
    fn lost(&self, index: usize) -> impl Iterator<Item = OldBlock> {
        let old = self.propagation.functions[index].old.map(|(old, _)| old);
        self.propagation.lost.iter().copied().filter(move |&(function, _)| Some(function) == old)
    }

    fn origin(&self, index: usize) -> String {
        let Some((old, by)) = self.propagation.functions[index].old else {
            let is_outlined =
                self.propagation.functions[index].blocks.iter().any(|block| block.old.is_some());
            return if is_outlined {
                "was inlined in its callers"
            } else {
                "new; counted from its callers"
            }
            .into();
        };
        let name = symbol(&self.old.program.functions[old].name);
        match by {
            PairedBy::Name => "paired by name".into(),
            PairedBy::BaseName => format!("was {name}, paired by name without suffixes"),
            PairedBy::Content => format!("was {name}, paired by content, callers and callees"),
        }
    }

    pub fn text(&self, out: &mut dyn Write, top: usize) -> io::Result<()> {
        let (new, summary) = (&self.propagation.profile, self.propagation.summary);
        writeln!(
            out,
            "Carried the counts of {} to {}.",
            plural(self.old.records.len(), "old function"),
            plural(new.records.len(), "new one")
        )?;
        let parts = [
            (summary.exact, "of the new weight matched exactly"),
            (summary.loose, "matched loosely"),
            (summary.inferred, "inferred"),
            (summary.lost, "of the old weight lost"),
        ];
        for (share, what) in parts {
            writeln!(out, "  {:>6} {what}", percent(share))?;
        }
        if !self.explained.is_empty() {
            return self.explained.iter().try_for_each(|&index| self.explain(out, index));
        }

        let shares = self.shares();
        let doubt = |index: usize| shares[index] * (1.0 - new.records[index].confidence.share());
        let mut doubtful: Vec<_> = (0..shares.len()).filter(|&index| doubt(index) > 0.0).collect();
        doubtful.sort_by(|&a, &b| doubt(b).total_cmp(&doubt(a)));
        doubtful.truncate(top);
        if !doubtful.is_empty() {
            writeln!(out, "\nThe most weight in doubt (--explain FUNCTION shows why):")?;
            let row = |index: usize| {
                let name = symbol(&new.program.functions[index].name);
                let is_plain =
                    matches!(self.propagation.functions[index].old, Some((_, PairedBy::Name)));
                let name = if is_plain { name } else { format!("{name} ({})", self.origin(index)) };
                vec![
                    percent(shares[index]),
                    format!("{:.2}", new.records[index].confidence.share()),
                    name,
                ]
            };
            columns(out, &[">weight", ">confidence", "function"], doubtful.into_iter().map(row))?;
        }
        Ok(())
    }

    fn explain(&self, out: &mut dyn Write, index: usize) -> io::Result<()> {
        let (new, outcome) = (&self.propagation.profile, &self.propagation.functions[index]);
        let (function, record) = (&new.program.functions[index], &new.records[index]);
        writeln!(
            out,
            "\n{}: {}; confidence {:.2}; entry count {}",
            symbol(&function.name),
            self.origin(index),
            record.confidence.share(),
            count(record.counts.entry())
        )?;
        let row = |(at, matched): (usize, &BlockMatch)| {
            let (runs, old) =
                (record.counts.block(at.into()), matched.old.map(|old| self.old_block(old)));
            if runs == 0 && old.is_none_or(|(.., before)| before == 0) {
                return None;
            }
            let mut row = vec![
                function.blocks[at].id.to_string(),
                place(function, at.into()),
                count(runs),
                grade_name(matched.grade).into(),
            ];
            if let Some((holder, id, before)) = old {
                let is_own = matched.old.map(|(old, _)| old) == outcome.old.map(|(old, _)| old);
                let signals: Vec<_> = matched
                    .signals
                    .iter()
                    .filter_map(Signal::to_possible_value)
                    .map(|value| value.get_name().to_owned())
                    .collect();
                let block = if is_own {
                    id.to_string()
                } else {
                    format!("{id} in {}", symbol(&holder.name))
                };
                row.extend([
                    block,
                    count(before),
                    format!("{:.2}", matched.trust),
                    signals.join(", "),
                ]);
            }
            Some(row)
        };
        let headings = [
            ">block",
            "source",
            ">count",
            "match",
            "old block",
            ">old count",
            ">trust",
            "evidence",
        ];
        columns(out, &headings, outcome.blocks.iter().enumerate().filter_map(row))?;
        for lost in self.lost(index) {
            let (holder, id, before) = self.old_block(lost);
            writeln!(
                out,
                "  lost: old block {id} {}, count {}",
                place(holder, lost.1),
                count(before)
            )?;
        }
        Ok(())
    }

    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            summary: Summary,
            functions: Vec<Entry<'a>>,
        }
        #[derive(Serialize)]
        struct Entry<'a> {
            name: &'a str,
            unit: Option<&'a str>,
            share: f64,
            confidence: f64,
            old_name: Option<&'a str>,
            paired_by: Option<PairedBy>,
            #[serde(skip_serializing_if = "Option::is_none")]
            blocks: Option<Vec<Block<'a>>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            lost: Option<Vec<Old<'a>>>,
        }
        #[derive(Serialize)]
        struct Block<'a> {
            id: BlockId,
            count: u64,
            #[serde(rename = "match")]
            grade: Grade,
            old: Option<Old<'a>>,
            trust: f64,
            evidence: &'a [Signal],
        }
        #[derive(Serialize)]
        struct Old<'a> {
            function: &'a str,
            id: BlockId,
            count: u64,
        }
        let old = |block| {
            let (function, id, count) = self.old_block(block);
            Old { function: &function.name, id, count }
        };
        let (new, shares) = (&self.propagation.profile, self.shares());
        let entries = new.functions().zip(&self.propagation.functions).enumerate().map(
            |(index, ((function, record), outcome))| {
                let blocks = outcome.blocks.iter().enumerate().map(|(at, matched)| Block {
                    id: function.blocks[at].id,
                    count: record.counts.block(at.into()),
                    grade: matched.grade,
                    old: matched.old.map(old),
                    trust: matched.trust,
                    evidence: &matched.signals,
                });
                let is_explained = self.explained.binary_search(&index).is_ok();
                Entry {
                    name: &function.name,
                    unit: new.key(record).unit.as_deref(),
                    share: shares[index],
                    confidence: record.confidence.share(),
                    old_name: outcome.old.map(|(old, _)| &*self.old.program.functions[old].name),
                    paired_by: outcome.old.map(|(_, by)| by),
                    blocks: is_explained.then(|| blocks.collect()),
                    lost: is_explained.then(|| self.lost(index).map(old).collect()),
                }
            },
        );
        let mut functions: Vec<_> = entries.collect();
        functions.sort_by(|a, b| b.share.total_cmp(&a.share));
        text::json(
            out,
            "blockmark-propagate",
            1,
            &Document { summary: self.propagation.summary, functions },
        )
    }
}

fn grade_name(grade: Grade) -> &'static str {
    match grade {
        Grade::Exact => "exact",
        Grade::Loose => "loose",
        Grade::Inferred => "inferred",
    }
}

/// The file name and line of a block's branch, or else of its first instruction.
fn place(function: &Function, block: BlockIndex) -> String {
    let block = &function.blocks[block];
    let at = block.branch.filter(|at| at.line != 0).or(block.anchors.first().copied());
    at.map_or_else(String::new, |at| {
        format!(
            "{}:{}",
            printable(function.source.file(at).rsplit('/').next().unwrap_or_default()),
            at.line
        )
    })
}
