//! `blockmark propagate`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::select::Selection;
use super::{Console, Format, protect};
use crate::code::LoadOptions;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::propagate::{Options, Target, propagate};
use crate::report::propagate::Report;

/// Carry a stale profile to a new build
///
/// The old binary is not needed. The new build may have other source, flags or another compiler.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark propagate last-month.profile ./app -o app.profile
  blockmark propagate last-month.profile ./app --explain parse_header")]
pub struct Args {
    /// The profile of the old build
    profile: PathBuf,
    /// The new build: a binary, objects, IR or a hash table
    #[arg(required = true)]
    code: Vec<PathBuf>,
    /// Where to write the new profile
    #[arg(short, long, value_name = "PROFILE", required_unless_present = "explain")]
    output: Option<PathBuf>,
    /// Show how the blocks of the new functions that match this glob were paired; may be repeated
    #[arg(long, value_name = "FUNCTION")]
    explain: Vec<String>,
    /// How to print the summary
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// How many of the least certain functions the text lists
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    load: LoadOptions,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    args.output.iter().try_for_each(|output| protect(output, &args.code))?;
    let (old, target) = rayon::join(
        || Profile::open(&args.profile),
        || Target::load(&args.code, &args.load, console),
    );
    let (old, target) = (old?, target?);
    let propagation = propagate(&old, &target, &args.options)
        .map_err(|error| error.in_file(args.profile.display()))?;

    let selection = Selection::from(args.explain);
    let matches = selection.matcher()?;
    let functions = propagation.profile.program.functions.iter().enumerate();
    let explained: Vec<_> =
        functions.filter(|(_, function)| matches(&function.name)).map(|(index, _)| index).collect();
    if explained.is_empty() && !selection.is_everything() {
        let cold = target.program.functions.iter().find(|function| matches(&function.name));
        return Err(cold.map_or_else(
            || selection.nothing_matches(),
            |function| {
                Error::usage(format_args!(
                    "{} got no counts, since neither it nor a call of it ran in the old build",
                    function.name
                ))
                .advise("explain one of its callers")
            },
        ));
    }

    if let Some(output) = &args.output {
        console.output(Some(output), |out| propagation.profile.write(out))?;
    }
    let report = Report { old: &old, propagation: &propagation, explained };
    if args.output.as_deref() == Some(Path::new("-")) {
        console.note(&crate::report::propagate::in_brief(propagation.summary));
    } else {
        console.output(None, |out| match args.format {
            Format::Text => report.text(out, args.top),
            Format::Json => report.json(out),
        })?;
    }
    Ok(ExitCode::SUCCESS)
}
