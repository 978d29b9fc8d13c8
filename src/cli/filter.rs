//! `blockmark filter`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Console;
use crate::bisect::{Pattern, Subject};
use crate::code::Binary;
use crate::error::{Error, Result};
use crate::export::{Consumer, Export, export};
use crate::files::Bytes;
use crate::profile::file::{ProfileFile, is_profile};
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
    /// For a blockmark profile: the format that the build reads
    #[arg(long, value_name = "TOOL", ignore_case = true)]
    to: Option<Consumer>,
    /// For a blockmark profile: the binary that it is of; Propeller can do without
    #[arg(long, requires = "to", required_if_eq_any = [("to", "llvm"), ("to", "bolt")])]
    binary: Option<PathBuf>,
    /// The binary's separate debug file, if it cannot be found by debuglink or build ID
    #[arg(long, value_name = "FILE", requires = "binary")]
    debug_file: Option<PathBuf>,
}

impl Input {
    pub fn read(&self, console: &Console) -> Result<Subject> {
        let bytes = Bytes::open(&self.profile)?;
        let subject = match (is_profile(&bytes), self.to) {
            (false, None) => Subject::read(&bytes, console),
            (true, Some(consumer)) => (self.export(bytes, consumer, console))
                .and_then(|export| Subject::read(export.text.as_bytes(), console)),
            (true, None) => Err(Error::usage("no compiler reads a blockmark profile as it is")
                .advise("say what to export it as, with --binary and --to")),
            (false, Some(_)) => Err(Error::usage("this is not a blockmark profile")
                .advise("leave out --binary and --to")),
        };
        subject.map_err(|error| error.in_file(self.profile.display()))
    }

    fn export(&self, bytes: Bytes, consumer: Consumer, console: &Console) -> Result<Export> {
        let profile = ProfileFile::parse(bytes, self.profile.display().to_string())?.load()?;
        let open = |path| Binary::open(path, self.debug_file.as_deref(), console);
        export(&profile, self.binary.as_deref().map(open).transpose()?.as_ref(), consumer, console)
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let Input { profile, binary, debug_file, .. } = &args.input;
    super::protect(&args.output, binary.iter().chain(debug_file).chain([profile]))?;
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
