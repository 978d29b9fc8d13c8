//! `blockmark bisect`.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::Console;
use super::filter::Input;
use crate::bisect::{Limits, Outcome, Progress, Setup, bisect};
use crate::error::Result;
use crate::observer::Observer;
use crate::report;

/// Find the decisions in a profile that make a build fail
#[derive(clap::Args)]
#[command(
    after_help = "The command builds and tests. The trial profile's path replaces {} in its \
arguments and is in BLOCKMARK_PROFILE. Exit status 0 is good, 125 is \"cannot tell\", and \
anything else is bad. An interrupted search resumes when it is run again.

Examples:
  blockmark bisect app.prof -- clang -O2 -g -fprofile-sample-use={} -c crash.c
  blockmark bisect app.profile --binary ./app --to llvm -- ./build-and-test.sh
  blockmark bisect app.profdata --timeout 10m -- ./build-and-test.sh"
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// The folder for the resulting profiles, the command's output and the cached results
    #[arg(short, long, value_name = "FOLDER", default_value = "blockmark-bisect")]
    output: PathBuf,
    /// End a run's whole process group after this long and count it as bad, as in 90, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Run each trial this many times; all must agree
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Ignore the cached results of earlier searches
    #[arg(long)]
    fresh: bool,
    /// Give up if the failure needs more decisions together than this
    #[arg(long, value_name = "N", default_value = "8")]
    max_set_size: NonZeroUsize,
    /// While the profile still fails without the culprits, find up to this many sets
    #[arg(long, value_name = "N", default_value = "1")]
    max_sets: NonZeroUsize,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The command that builds and tests
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1.0));
    let time = number.parse().ok().and_then(|n: f64| Duration::try_from_secs_f64(n * unit).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("expected a positive number of seconds, or one that ends in ms, s, m or h")
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let subject = args.input.read(console)?;
    let decisions = &subject.decisions;
    let setup = Setup {
        command: args.command,
        timeout: args.timeout,
        folder: args.output,
        fresh: args.fresh,
    };
    let limits = Limits {
        repeat: args.repeat.get(),
        set_size: args.max_set_size.get(),
        sets: args.max_sets.get(),
    };
    let watch = |run: &Progress| console.note(&report::bisect::progress(run, decisions.len()));
    let bisection = bisect(&subject, &args.input.profile, &setup, limits, console, &watch)?;
    console.output(None, |out| match args.format {
        Format::Text => report::bisect::text(out, decisions, &bisection),
        Format::Json => report::bisect::json(out, decisions, &bisection),
    })?;
    if bisection.findings.workaround == Outcome::Bad {
        console.warn(
            "other decisions cause the failure too; run again with a higher --max-sets to add them",
        );
    }
    if bisection.replayed > 0 {
        console.note("Cached results were used; if the build has changed since, add --fresh.");
    }
    Ok(ExitCode::SUCCESS)
}
