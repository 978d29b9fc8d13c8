//! `blockmark check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::{Console, Format, verdict};
use crate::check::{self, Status, Verdict};
use crate::code::{self, Input, LoadOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::files::Bytes;
use crate::llvm::profile_data::{instrumented, sample};
use crate::observer::Observer;
use crate::profile::file::{ProfileFile, is_profile};
use crate::program::Scheme;
use crate::report;

/// Tell which functions of a profile, or of older code, are out of date
///
/// Each function is `same`, `edited` (other instructions in the same control flow, so its counts
/// still apply), `reshaped` or `missing`. The verdict weighs them by how much they ran.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark check app.profile ./app --fail-under 95
  blockmark check old.bc new.bc --format json
  blockmark check app.profdata ./app-instrumented")]
#[command(mut_arg("scheme", |scheme| scheme.help("The hash scheme [default: a profile's or table's own, else portable]")))]
pub struct Args {
    /// A blockmark profile, clang's instrumented profile, or older code
    old: PathBuf,
    /// The new IR, objects, archive, binary or table; instrumented, for an instrumented profile
    #[arg(required = true)]
    code: Vec<PathBuf>,
    /// Exit with status 1 if less of the weight than this is `same` or `edited`
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under: Option<f64>,
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// How many stale functions the text lists; JSON has all
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    load: LoadOptions,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    if let Some(output) = &args.output {
        super::protect(output, args.code.iter().chain([&args.old]).chain(&args.load.debug_file))?;
    }
    let result = judge(&args, console).map_err(|error| error.in_file(args.old.display()))?;
    if result.count(Status::Missing) == result.functions.len() {
        console.warn(&format!(
            "the new code has none of the functions of {}; it may be stripped, or another program",
            args.old.display()
        ));
    }
    console.output(args.output.as_deref(), |out| match args.format {
        Format::Text => report::check::text(out, &result, args.top),
        Format::Json => report::check::json(out, &result),
    })?;
    let unmet = args.fail_under.filter(|&least| result.valid() < least / 100.0);
    if let Some(least) = unmet {
        console.note(&format!("Less than the required {least}% of the weight is still valid."));
    }
    Ok(verdict(unmet.is_some()))
}

fn judge(args: &Args, console: &Console) -> Result<Verdict> {
    let bytes = Bytes::open(&args.old)?;
    let with =
        |scheme| LoadOptions { scheme: args.load.scheme.or(Some(scheme)), ..args.load.clone() };
    if is_profile(&bytes) {
        let profile = ProfileFile::parse(bytes, args.old.display().to_string())?.load()?;
        let new = code::load(&args.code, &with(profile.build.scheme), console)?;
        return check::check_profile(&profile, &new, console);
    }
    if instrumented::is_instrumented(&bytes) {
        let code = code::open_all(&args.code, &args.load, console)?;
        return check::instrumented::check(&instrumented::read(&bytes)?, &code, console);
    }

    let open = || {
        // A pipe cannot be read again.
        let old = code::parse_all(&[&args.old], |_| Ok(bytes.clone()), &args.load, console)?;
        let new = code::open_all(&args.code, &args.load, console)?;
        // Only `portable` sees the conditions that branches test, so IR gets it too.
        let scheme = old.iter().chain(&new).find_map(|input| match input {
            Input::Table { program, .. } => Some(program.scheme),
            _ => None,
        });
        let options = with(scheme.unwrap_or(Scheme::Portable));
        let old =
            code::load_inputs(old, &LoadOptions { debug_file: None, ..options.clone() }, console)?;
        Ok((old, code::load_inputs(new, &options, console)?))
    };
    // Text that is not IR is malformed. Anything else is not worth a copy for LLVM to look at.
    let is_samples = |error: &Error| {
        (error.kind() == ErrorKind::Malformed || sample::is_binary(&bytes))
            && sample::read(&bytes).is_ok()
    };
    let (old, new) = open().map_err(|error| match is_samples(&error) {
        true => Error::unsupported(
            "LLVM's sample profile does not describe the code that it counts",
        )
        .advise(
            "give the blockmark profile that it was exported from, or the binary that was recorded",
        ),
        false => error,
    })?;
    check::check_program(&old, &new, console)
}
