//! `blockmark merge`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rustc_hash::FxHashSet;

use super::{Console, protect};
use crate::code::LoadOptions;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::profile::merge::{self, Input};
use crate::propagate::{Options, Target, propagate};
use crate::report;
use crate::report::text::plural;

/// Add up profiles from many runs or hosts
///
/// Any order and any grouping of the inputs give the same bytes. Profiles of different builds are
/// refused, unless --onto names the code to carry them to.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark merge host*.profile -o fleet.profile
  blockmark merge --normalize batch.profile --weight 3,serving.profile -o app.profile
  find profiles -name '*.profile' | blockmark merge @- -o fleet.profile")]
pub struct Args {
    /// A profile, or @FILE for a list with one PROFILE or WEIGHT,PROFILE a line
    #[arg(value_name = "PROFILE", required_unless_present = "weight")]
    profiles: Vec<OsString>,
    /// Count this profile WEIGHT times, whether or not it is also listed; may be repeated
    #[arg(long, value_name = "WEIGHT,PROFILE")]
    weight: Vec<OsString>,
    /// Scale each profile to the same total before its weight applies
    #[arg(long, alias = "normalise")]
    normalize: bool,
    /// Carry each build's profiles to this binary, IR or hash table, then add them
    #[arg(long, value_name = "CODE")]
    onto: Option<PathBuf>,
    /// Where to write the sum; it may be one of the inputs
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let inputs = inputs(&args)?;
    protect(&args.output, &args.onto)?;
    let profile = match &args.onto {
        Some(code) => merge_onto(&inputs, args.normalize, code, console)?,
        None => merge::merge(&inputs, args.normalize, console)?,
    };
    console.output(Some(&args.output), |out| profile.write(out))?;
    console.note(&format!(
        "Merged {} with counts for {} into {}.",
        plural(inputs.len(), "profile"),
        plural(profile.records.len(), "function"),
        args.output.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn merge_onto(
    inputs: &[Input],
    normalize: bool,
    code: &Path,
    console: &Console,
) -> Result<Profile> {
    let target = Target::load(&[code], &LoadOptions::default(), console)?;
    let mut carried = Vec::new();
    for (first, sum) in merge::merge_each_build(inputs, normalize, console)? {
        let propagation =
            propagate(&sum, &target, &Options::default()).map_err(|error| error.in_file(&first))?;
        console.note(&format!(
            "The build of {first}: {}",
            report::propagate::in_brief(propagation.summary)
        ));
        carried.push(propagation.profile);
    }
    merge::add(carried, &code.display().to_string(), console)
}

fn inputs(args: &Args) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for word in &args.profiles {
        match word.as_bytes().strip_prefix(b"@") {
            Some(list) => inputs.extend(Input::read_list(Path::new(OsStr::from_bytes(list)))?),
            None => inputs.push(Input::plain(word)),
        }
    }
    let weighted = |word: &OsString| {
        Input::weighted(word.as_bytes()).unwrap_or_else(|| {
            Err(Error::usage(format_args!("--weight {} is not WEIGHT,PROFILE", word.display()))
                .advise("write it as in --weight 3,app.profile"))
        })
    };
    let weighted = args.weight.iter().map(weighted).collect::<Result<Vec<_>>>()?;
    if !weighted.is_empty() {
        // A glob may well have listed it too, under another spelling.
        let file = |input: &Input| input.path.canonicalize().unwrap_or_else(|_| input.path.clone());
        let files: FxHashSet<_> = weighted.iter().map(file).collect();
        inputs.retain(|input| !files.contains(&file(input)));
        inputs.extend(weighted);
    }
    Ok(inputs)
}
