//! Aligns the lines of each source function in two builds, as a diff would.
//!
//! The source text is not at hand, so a line is known by the columns that have code on it and by
//! what it calls. Those mostly survive other flags, another compiler and edits elsewhere.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::functions::Stem;
use crate::program::{Function, Location};

/// How far, in lines with code, the alignment may stray from both the start's and the end's.
const BAND: usize = 160;

#[derive(Clone, Copy, Default, PartialEq)]
struct Line {
    /// Both are sets, one bit for each member.
    columns: u128,
    callees: u64,
}

#[derive(Default)]
struct Listing {
    decl_line: u32,
    lines: BTreeMap<u32, Line>,
}

/// For each source function, (old line, new line) pairs in order.
#[derive(Default)]
pub struct LineMap(FxHashMap<Stem, Vec<(u32, u32)>>);

impl LineMap {
    pub fn new(old: &[Function], new: &[Function], stem_now: impl Fn(&str) -> Stem + Sync) -> Self {
        let before = listings(old, &stem_now, |_| true);
        let now = listings(new, Stem::of, |stem| before.contains_key(&stem));
        Self(
            before
                .par_iter()
                .filter_map(|(stem, old)| Some((*stem, align(old, now.get(stem)?))))
                .collect(),
        )
    }

    /// Where an old line of a function is now. One with no partner moves as the line before it did.
    pub fn now(&self, function: Stem, line: u32) -> u32 {
        let Some(pairs) = self.0.get(&function).filter(|_| line != 0) else { return line };
        let (old, new) = pairs[pairs.partition_point(|&(old, _)| old <= line).saturating_sub(1)];
        line.wrapping_sub(old).wrapping_add(new)
    }
}

fn listings(
    functions: &[Function],
    stem_of: impl Fn(&str) -> Stem,
    wanted: impl Fn(Stem) -> bool,
) -> FxHashMap<Stem, Listing> {
    let mut listings = FxHashMap::<Stem, Listing>::default();
    for function in functions {
        let scopes = &function.source.scopes;
        let stems: Vec<_> = scopes.iter().map(|scope| stem_of(&scope.function)).collect();
        let is_wanted: Vec<_> = stems.iter().map(|&stem| wanted(stem)).collect();
        let mut note = |at: Location, callee: Option<&dyn Fn() -> Stem>| {
            if at.line != 0 && is_wanted[usize::from(at.scope)] {
                let listing = listings.entry(stems[usize::from(at.scope)]).or_default();
                listing.decl_line = scopes[at.scope].decl_line;
                let line = listing.lines.entry(at.line).or_default();
                line.columns |= 1 << (at.column % 128);
                line.callees |= callee.map_or(0, |callee| 1 << (callee().0 % 64));
            }
        };
        for (scope, &stem) in scopes.iter().zip(&stems) {
            scope.call_site.inspect(|&site| note(site, Some(&|| stem)));
        }
        for block in &function.blocks {
            block.anchors.iter().for_each(|&at| note(at, None));
            for (at, callee) in
                block.calls.iter().filter_map(|call| call.location.zip(call.callee.as_ref()))
            {
                note(at, Some(&|| stem_of(callee)));
            }
        }
    }
    listings
}

/// The heaviest order-keeping pairing of lines, by dynamic programming within a band.
fn align(old: &Listing, new: &Listing) -> Vec<(u32, u32)> {
    let [a, b] = [old, new].map(|listing| {
        listing.lines.iter().map(|(&number, &line)| (number, line)).collect::<Vec<_>>()
    });
    let shift = new.decl_line.wrapping_sub(old.decl_line);
    let start = (old.decl_line, new.decl_line);
    if a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0.wrapping_add(shift) == b.0) {
        return vec![start];
    }

    let gap = |lines: &[(u32, Line)], at: usize| {
        Some(lines.get(at)?.0 - lines.get(at.checked_sub(1)?)?.0)
    };
    let score = |i: usize, j: usize| {
        let same_gaps = [0, 1]
            .map(|side| gap(&a, i + side) == gap(&b, j + side))
            .into_iter()
            .filter(|&same| same)
            .count();
        let unmoved = a[i].0.wrapping_add(shift) == b[j].0;
        likeness(a[i].1, b[j].1) + 0.2 * same_gaps as f32 + 0.15 * f32::from(unmoved) - 0.3
    };
    let slack = BAND + a.len().abs_diff(b.len()).min(4 * BAND);
    let columns = |i: usize| {
        let middle = i * b.len() / a.len();
        middle.saturating_sub(slack)..b.len().min(middle + slack + 1)
    };
    // `rows[i][j - columns(i).start]` is the best total for the first i + 1 and j + 1 lines.
    let mut rows = Vec::<(usize, Vec<f32>)>::with_capacity(a.len());
    let total = |rows: &[(usize, Vec<f32>)], i: usize, j: usize| {
        let (first, row) = rows.get(i.checked_sub(1)?)?;
        row.get(j.checked_sub(first + 1)?).or(row.last()).copied()
    };
    for i in 0..a.len() {
        let mut best = 0.0f32;
        let row = columns(i).map(|j| {
            let paired = total(&rows, i, j).unwrap_or(0.0) + score(i, j);
            best = best.max(paired).max(total(&rows, i, j + 1).unwrap_or(0.0));
            best
        });
        let row = row.collect();
        rows.push((columns(i).start, row));
    }

    let mut pairs = Vec::new();
    let (mut i, mut j) = (a.len(), b.len());
    while let Some(here) = total(&rows, i, j).filter(|&here| here > 0.0) {
        if total(&rows, i - 1, j) == Some(here) {
            i -= 1;
        } else if total(&rows, i, j - 1) == Some(here) {
            j -= 1;
        } else {
            (i, j) = (i - 1, j - 1);
            pairs.push((a[i].0, b[j].0));
        }
    }
    if pairs.last().is_none_or(|first| first.0 > start.0) {
        pairs.push(start);
    }
    pairs.reverse();
    pairs
}

fn likeness(a: Line, b: Line) -> f32 {
    let overlap = |a: u128, b: u128| {
        let shared = (a & b).count_ones() as f32;
        shared / (a | b).count_ones().max(1) as f32 * (0.6 + 0.2 * shared.min(4.0))
    };
    // Indenting a line moves all of its columns alike.
    let indented = || {
        overlap(a.columns >> a.columns.trailing_zeros(), b.columns >> b.columns.trailing_zeros())
    };
    let columns = overlap(a.columns, b.columns);
    let columns =
        if columns == 0.0 && a.columns.count_ones() > 1 { 0.6 * indented() } else { columns };
    columns + 1.5 * overlap(a.callees.into(), b.callees.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(decl_line: u32, lines: &[(u32, &[u32])]) -> Listing {
        let line = |columns: &[u32]| Line {
            columns: columns.iter().map(|column| 1 << column).sum(),
            callees: 0,
        };
        Listing {
            decl_line,
            lines: lines.iter().map(|&(number, columns)| (number, line(columns))).collect(),
        }
    }

    #[test]
    fn lines_follow_an_insertion_and_an_indentation() {
        let old = listing(10, &[(11, &[3, 9]), (12, &[5, 14, 20]), (14, &[3, 7, 30]), (15, &[3])]);
        let new = listing(
            50,
            &[(51, &[3, 9]), (52, &[7, 11]), (55, &[7, 16, 22]), (58, &[3, 7, 30]), (59, &[3])],
        );
        let map = LineMap([(Stem(1), align(&old, &new))].into_iter().collect());
        assert_eq!(
            [0, 10, 11, 12, 14, 15, 16].map(|line| map.now(Stem(1), line)),
            [0, 50, 51, 55, 58, 59, 60]
        );
    }
}
