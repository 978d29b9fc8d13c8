//! `blockmark show`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::select::Selection;
use super::{Console, Format};
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::profile::Profile;
use crate::program::Function;
use crate::report::profile as report;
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

    /// Whether a function is one of those that were asked for.
    pub fn chooser(&self) -> Result<impl Fn(&Function) -> bool> {
        let matches = self.selection.matcher()?;
        Ok(move |function: &Function| {
            let mut names = [&function.name].into_iter().chain(&function.aliases);
            self.selection.is_everything() || names.any(|name| matches(name))
        })
    }

    /// Why none of a profile's functions was chosen.
    pub fn nothing_chosen(&self, profile: &Profile) -> Result<Error> {
        let matches = self.selection.matcher()?;
        Ok(match profile.cold().find(|key| matches(&key.name)) {
            _ if profile.records.is_empty() => {
                Error::mismatch("no function has counts").advise("record a longer run")
            }
            Some(key) => Error::mismatch(format_args!("{} has no counts", key.name))
                .advise("`blockmark show --all` lists the functions that ran"),
            None => self.selection.nothing_matches(),
        })
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let output = args.output.as_deref();
    output.map(|output| super::protect(output, [&args.profile])).transpose()?;
    let profile = Profile::open(&args.profile)?;
    let is_chosen = args.reading.chooser()?;
    let mut functions = report::rank(&profile);
    functions.retain(|ranked| is_chosen(ranked.function));
    if functions.is_empty() {
        return Err(args.reading.nothing_chosen(&profile)?.in_file(args.profile.display()));
    }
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
