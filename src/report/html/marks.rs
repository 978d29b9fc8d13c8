//! How each block fared in propagation, seen from either build.

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::Mark;
use super::tables::Tables;
use crate::profile::Profile;
use crate::program::{BlockIndex, FunctionIndex};
use crate::propagate::{Grade, OldBlock, Propagation};
use crate::report::text::symbol;

pub struct Marks<'a> {
    old: &'a Profile,
    propagation: &'a Propagation,
    /// The new blocks that each old one became.
    heirs: FxHashMap<OldBlock, Vec<(Grade, FunctionIndex, BlockIndex)>>,
    lost: FxHashSet<OldBlock>,
}

impl<'a> Marks<'a> {
    pub fn new(old: &'a Profile, propagation: &'a Propagation) -> Self {
        let mut heirs = FxHashMap::<_, Vec<_>>::default();
        for (function, outcome) in propagation.functions.iter().enumerate() {
            for (block, matched) in outcome.blocks.iter().enumerate() {
                if let Some(old) = matched.old {
                    let heir = (matched.grade, function.into(), block.into());
                    heirs.entry(old).or_default().push(heir);
                }
            }
        }
        Self { old, propagation, heirs, lost: propagation.lost.iter().copied().collect() }
    }

    /// A new function's old self.
    pub fn old_self(&self, new: FunctionIndex) -> Option<FunctionIndex> {
        self.propagation.functions[usize::from(new)].old.map(|(old, _)| old)
    }

    /// The marks of an old function's blocks. One that never ran and has no heir is blank.
    pub fn of_old(
        &self,
        old: FunctionIndex,
        new: Option<FunctionIndex>,
        tables: &mut Tables,
    ) -> Vec<Mark> {
        let counts = &self.old.records[usize::from(old)].counts;
        let mark = |block: BlockIndex| {
            let heirs = self.heirs.get(&(old, block)).into_iter().flatten();
            match heirs.max_by_key(|&&(grade, function, _)| (Some(function) == new, grade)) {
                Some(&(grade, function, block)) => {
                    paired(grade, (function, block), new, &self.propagation.profile, tables)
                }
                None if self.lost.contains(&(old, block)) => alone("lost", tables),
                // Its count was used, though no one block stands for it.
                None if counts.block(block) > 0 => alone("loose", tables),
                None => Mark::default(),
            }
        };
        (0..self.old.program.functions[old].blocks.len()).map(Into::into).map(mark).collect()
    }

    pub fn of_new(&self, new: FunctionIndex, tables: &mut Tables) -> Vec<Mark> {
        let blocks = self.propagation.functions[usize::from(new)].blocks.iter();
        let marks = blocks.map(|matched| match matched.old {
            Some(old) => paired(matched.grade, old, self.old_self(new), self.old, tables),
            None => alone("inferred", tables),
        });
        marks.collect()
    }
}

fn alone(grade: &str, tables: &mut Tables) -> Mark {
    Mark { grade: Some(tables.text(grade)), ..Mark::default() }
}

/// `beside` is the function of `other` that is drawn next to the marked block's.
fn paired(
    grade: Grade,
    (function, block): (FunctionIndex, BlockIndex),
    beside: Option<FunctionIndex>,
    other: &Profile,
    tables: &mut Tables,
) -> Mark {
    let mark = alone(if grade == Grade::Exact { "exact" } else { "loose" }, tables);
    if Some(function) == beside {
        return Mark { counterpart: Some(block), ..mark };
    }
    Mark { elsewhere: Some(tables.text(&symbol(&other.program.functions[function].name))), ..mark }
}
