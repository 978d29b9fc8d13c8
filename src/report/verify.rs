//! What `verify` found.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::text::{self, columns, count, percent, plural, printable, symbol};
use crate::hash::Field;
use crate::verify::{Cause, Check, Comparison, Difference};

const LISTED_FUNCTIONS: usize = 20;

pub fn json(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    let passed = checks.iter().all(|check| check.passed);
    text::json(
        out,
        "blockmark-verify",
        1,
        &serde_json::json!({ "passed": passed, "checks": checks }),
    )
}

pub fn text(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    for check in checks {
        write!(
            out,
            "{} {}",
            if check.passed { "ok    " } else { "FAILED" },
            printable(&check.claim)
        )?;
        match &check.comparison {
            Some(same) if check.passed => writeln!(
                out,
                " ({} in {})",
                plural(same.block_count, "block"),
                plural(same.function_count, "function")
            )?,
            Some(comparison) => differences(out, comparison)?,
            None => writeln!(out)?,
        }
    }
    Ok(())
}

fn differences(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let all = &comparison.differences;
    let blocks: usize = all.iter().map(|difference| difference.differing_blocks).sum();
    let share = percent(blocks as f64 / comparison.block_count.max(1) as f64);
    writeln!(
        out,
        "\n\n{} of {} differ, in {} of {} ({share}).",
        count(all.len() as u64),
        plural(comparison.function_count, "function"),
        count(blocks as u64),
        plural(comparison.block_count, "block")
    )?;
    for field in Field::ALL {
        let blocks: usize = all.iter().filter_map(|difference| difference.fields.get(&field)).sum();
        if blocks > 0 {
            let low = 16 * field as u32;
            writeln!(
                out,
                "  The {field} field (bits {low}-{}) differs in {}.",
                low + 15,
                plural(blocks, "block")
            )?;
        }
    }

    let mut causes = BTreeMap::<Cause, usize>::new();
    all.iter()
        .flat_map(|difference| &difference.causes)
        .for_each(|&cause| *causes.entry(cause).or_default() += 1);
    for (cause, functions) in causes {
        writeln!(
            out,
            "\nLikely cause in {}: {}.\n  {}",
            plural(functions, "function"),
            name(cause),
            advice(cause, comparison)
        )?;
    }

    let mut worst: Vec<_> = all.iter().collect();
    worst.sort_by_key(|difference| {
        (difference.causes.first(), std::cmp::Reverse(difference.differing_blocks))
    });
    writeln!(out)?;
    columns(
        out,
        &[">blocks", "fields", "likely cause", "function"],
        worst.into_iter().take(LISTED_FUNCTIONS).map(row),
    )?;
    if all.len() > LISTED_FUNCTIONS {
        writeln!(
            out,
            "  and {} more; --format json lists them all.",
            count((all.len() - LISTED_FUNCTIONS) as u64)
        )?;
    }
    Ok(())
}

fn row(difference: &Difference) -> Vec<String> {
    let blocks = match difference.blocks {
        [ours, theirs] if ours == theirs => format!("{} of {ours}", difference.differing_blocks),
        [ours, theirs] => format!("{ours}, not {theirs}"),
    };
    let fields: Vec<_> = difference.fields.keys().map(Field::to_string).collect();
    let causes: Vec<_> = difference.causes.iter().map(|&cause| name(cause)).collect();
    vec![blocks, fields.join(", "), causes.join(", "), symbol(&difference.name)]
}

fn name(cause: Cause) -> &'static str {
    match cause {
        Cause::CodeChanged => "the code changed",
        Cause::Added => "added",
        Cause::Removed => "removed",
        Cause::DebugInfo => "-g moved the offsets",
        Cause::OpcodesRenumbered => "another LLVM renumbered the opcodes",
        Cause::PointerHashing => "LLVM 22's pointer hashing",
    }
}

fn advice(cause: Cause, comparison: &Comparison) -> String {
    match cause {
        Cause::CodeChanged => "`blockmark check` tells whether a profile still fits, and `blockmark propagate` carries it over.".into(),
        Cause::Added => "They are only in the code under test.".into(),
        Cause::Removed => "They are only in the reference.".into(),
        Cause::DebugInfo => "LLVM counts debug instructions. Build both alike, or use --scheme portable.".into(),
        Cause::OpcodesRenumbered => {
            let [ours, theirs] = comparison.llvm_versions.each_ref().map(|version| printable(version.as_deref().unwrap_or("?")));
            format!("This is LLVM {ours} and the reference is LLVM {theirs}; --scheme portable hashes names in place of numbers.")
        }
        Cause::PointerHashing => "It hashes the addresses of its own objects, which change in each run. Use --scheme stable or portable.".into(),
    }
}
