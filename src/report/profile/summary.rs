//! The table of the hottest functions.

use std::io::{self, Write};

use super::{Ranked, provenance};
use crate::profile::Profile;
use crate::report::sources::file_name;
use crate::report::text::{brief, columns, count, percent, plural, printable};

/// What the profile is, then the first `top` of `functions`.
pub fn summary(
    out: &mut dyn Write,
    profile: &Profile,
    functions: &[Ranked],
    top: usize,
) -> io::Result<()> {
    writeln!(out, "Origin: {}", provenance(profile))?;
    let build = format!("{}, {}", profile.build.triple, profile.build);
    writeln!(out, "Build:  {}", printable(&build))?;
    writeln!(
        out,
        "Ran:    {} of {}, with a weight of {}\n",
        count(profile.records.len() as u64),
        plural(profile.roster.len(), "function"),
        count(profile.weight())
    )?;

    let has_confidence = profile.origins.propagated;
    let mut headings = vec![">share", ">total", ">weight", ">entries", ">blocks run"];
    headings.extend(has_confidence.then_some(">confidence"));
    headings.extend(["source", "function"]);
    let mut total = 0.0;
    let rows =
        functions.iter().take(top).map(|ranked| {
            let counts = &ranked.record.counts;
            total += ranked.share;
            let mut row = vec![
                percent(ranked.share),
                percent(total),
                count(ranked.weight),
                count(counts.entry()),
                format!("{}/{}", counts.blocks().count(), ranked.function.blocks.len()),
            ];
            row.extend(has_confidence.then(|| percent(ranked.record.confidence.share())));
            row.push(ranked.declaration().map_or("-".into(), |(file, line)| {
                format!("{}:{line}", printable(file_name(file)))
            }));
            row.push(ranked.title(brief));
            row
        });
    columns(out, &headings, rows)?;
    if functions.len() > top {
        let rest = count((functions.len() - top) as u64);
        writeln!(out, "\n--all lists the other {rest}; --function NAME shows one's blocks.")?;
    }
    Ok(())
}
