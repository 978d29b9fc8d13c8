//! `blockmark diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::{Console, Format};
use crate::error::Result;
use crate::observer::Observer;
use crate::profile::Profile;
use crate::profile::compare::compare;
use crate::report;

/// Compare two profiles of one build
///
/// Gives their edge and block overlap, overall and by function, and the branches whose direction
/// changed most. Overlap is 1 for equal distributions and 0 for disjoint ones.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark diff benchmark.profile production.profile
  blockmark diff propagated.profile measured.profile --format json")]
pub struct Args {
    /// A profile
    first: PathBuf,
    /// Another profile of the same code
    second: PathBuf,
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// How many functions and branches the text lists; JSON has all
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let (first, second) = (Profile::open(&args.first)?, Profile::open(&args.second)?);
    let both = format!("{} and {}", args.first.display(), args.second.display());
    let comparison = compare(&first, &second).map_err(|error| error.in_file(&both))?;
    if first.build != second.build && !first.origins.propagated && !second.origins.propagated {
        console.warn(&format!(
            "{both} are of different builds, but the functions that ran in both have the same blocks"
        ));
    }
    console.output(args.output.as_deref(), |out| match args.format {
        Format::Text => report::diff::text(out, &comparison, args.top),
        Format::Json => report::diff::json(out, &comparison),
    })?;
    Ok(ExitCode::SUCCESS)
}
