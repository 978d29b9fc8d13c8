//! `blockmark filter`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Console;
use crate::bisect::{Pattern, Subject};
use crate::error::{Error, Result};
use crate::files::Bytes;
use crate::report;

/// Write a profile with only some of its decisions, by Go's bisect protocol
#[derive(clap::Args)]
#[command(
    after_help = "A pattern adds (+) and removes (-) IDs by their last binary digits, or hex \
digits after x. y is everything and n is nothing. A leading v describes each match, q prints \
none, and ! turns the matches off and the rest on.

Examples:
  blockmark filter app.prof --pgohash vy -o /dev/null    # list every decision
  blockmark filter app.prof --pgohash 01+x3e -o trial.prof"
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Which decisions to enable [default: all]
    #[arg(long, value_name = "PATTERN", env = "BLOCKMARK_PGOHASH", allow_hyphen_values = true)]
    pgohash: Option<Pattern>,
    /// Where to write the profile; with `-`, the markers go to stderr
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// The profile that `filter` and `bisect` take.
#[derive(clap::Args)]
pub struct Input {
    /// A blockmark, LLVM sample, instrumented, Propeller or BOLT profile
    pub profile: PathBuf,
}

impl Input {
    pub fn read(&self, console: &Console) -> Result<Subject> {
        let bytes = Bytes::open(&self.profile)?;
        Subject::read(&bytes, console).map_err(|error| error.in_file(self.profile.display()))
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    super::protect(&args.output, [&args.input.profile])?;
    let subject = args.input.read(console)?;
    let pattern = args.pgohash.unwrap_or_default();
    let profile = subject
        .write(&subject.decisions.select(&pattern))
        .map_err(|error| error.in_file(args.input.profile.display()))?;
    console.output(Some(&args.output), |out| out.write_all(&profile))?;
    let markers =
        |out: &mut dyn io::Write| report::bisect::markers(out, &subject.decisions, &pattern);
    if args.output == Path::new("-") {
        markers(&mut io::BufWriter::new(io::stderr()))
            .map_err(|error| Error::io(Path::new("stderr"), error))?;
    } else {
        console.output(None, markers)?;
    }
    Ok(ExitCode::SUCCESS)
}
