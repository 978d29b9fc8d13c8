//! `blockmark show`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::select::Selection;
use super::{Console, Format};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::Profile;
use crate::program::Name;
use crate::report::profile::{self as report, Ranked};
use crate::report::sources::{Remapping, Sources};

/// How many functions the table has.
const LISTED: usize = 20;

/// Print a profile's hottest functions, or one function's blocks
///
/// With --function, lists blocks with their counts, branch probabilities, mispredictions and call
/// targets beside their source lines.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark show app.profile
  blockmark show app.profile --function parse_line
  blockmark show app.profile --function parse_line --dot | dot -Tsvg -o parse_line.svg")]
pub struct Args {
    /// A profile
    profile: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Write control-flow graphs for Graphviz
    #[arg(long, conflicts_with = "format")]
    dot: bool,
    /// Only the N hottest functions [default: 20 in the table, 1 with --dot, else all]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Leave out no function of the table, and no block of a listing or graph
    #[arg(long)]
    all: bool,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The options that `show` and `report` share.
#[derive(clap::Args)]
pub struct Reading {
    #[command(flatten)]
    selection: Selection,
    /// Read the source that was compiled under OLD from NEW; may be repeated
    #[arg(long, value_name = "OLD=NEW")]
    source_map: Vec<Remapping>,
}

impl Reading {
    pub fn sources(&self) -> Sources {
        Sources::new(&self.source_map)
    }

    /// The chosen functions, hottest first. It is an error if there are none.
    pub fn functions<'a>(&self, profile: &'a Profile, path: &Path) -> Result<Vec<Ranked<'a>>> {
        let matches = self.selection.matcher()?;
        let is_chosen = |name: &Name| self.selection.is_everything() || matches(name);
        let mut functions = report::rank(profile);
        functions.retain(|Ranked { function, .. }| {
            is_chosen(&function.name) || function.aliases.iter().any(is_chosen)
        });
        if !functions.is_empty() {
            return Ok(functions);
        }
        let error = match profile.cold().find(|key| is_chosen(&key.name)) {
            _ if profile.records.is_empty() => {
                Error::mismatch("no function has counts").advise("record a longer run")
            }
            Some(key) => Error::mismatch(format_args!("{} has no counts", key.name))
                .advise("`blockmark show --all` lists the functions that ran"),
            None => self.selection.nothing_matches(),
        };
        Err(error.in_file(path.display()))
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let output = args.output.as_deref();
    output.map(|output| super::protect(output, [&args.profile])).transpose()?;
    let profile = Profile::open(&args.profile)?;
    let functions = args.reading.functions(&profile, &args.profile)?;
    let is_whole = args.reading.selection.is_everything();
    let top = |default| args.top.map_or(default, NonZeroUsize::get).min(functions.len());
    let mut sources = args.reading.sources();

    console.output(output, |out| match args.format {
        Format::Json => report::json(out, &profile, &functions[..top(usize::MAX)]),
        Format::Text if args.dot => {
            let drawn = top(if is_whole { 1 } else { usize::MAX });
            report::dot(out, &functions[..drawn], &mut sources, args.all)
        }
        Format::Text if is_whole => {
            let listed = top(if args.all { usize::MAX } else { LISTED });
            report::summary(out, &profile, &functions, listed)
        }
        Format::Text => functions[..top(usize::MAX)].iter().enumerate().try_for_each(|(n, one)| {
            write!(out, "{}", if n == 0 { "" } else { "\n" })?;
            report::listing(out, one, &mut sources, args.all)
        }),
    })?;
    if let Some(complaint) = sources.complaint() {
        console.warn(&complaint);
    }
    Ok(ExitCode::SUCCESS)
}
