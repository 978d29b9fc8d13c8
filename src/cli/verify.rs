//! `blockmark verify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::select::Selection;
use super::{Console, Format, verdict};
use crate::code::{self, Input, LoadOptions};
use crate::error::{Error, Result};
use crate::files::{Bytes, write_whole};
use crate::observer::Observer;
use crate::program::{Program, Scheme};
use crate::report::{self, text::plural};
use crate::verify::{self, Check};

/// Check that block hashes are stable
///
/// With no input, checks the hash function itself. With IR, checks that our hashes equal LLVM's and
/// that they repeat in a second process. With --against or --lock, compares two builds.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark verify app.bc
  blockmark verify first.o --against second.o
  blockmark verify ./app --lock app.lock --update")]
pub struct Args {
    /// LLVM IR or bitcode, an ELF object, archive, library or executable, or a JSON table
    code: Vec<PathBuf>,
    /// Compare with another build, by embedded hashes where both have them; may be repeated
    #[arg(long, value_name = "CODE", requires = "code")]
    against: Vec<PathBuf>,
    /// Compare with a checked-in table
    #[arg(long, value_name = "FILE", requires = "code")]
    lock: Option<PathBuf>,
    /// Rewrite the lock file in place of comparing with it
    #[arg(long, requires = "lock")]
    update: bool,
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    load: LoadOptions,
}

const UPDATE_THE_LOCK: &str =
    "If the change is meant, run the same command with --update and commit the lock file.";
const COMPARE_BUILDS: &str =
    "To learn whether a build gives the same hashes each time, add --against or --lock.";

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let (mut checks, mut advice) = (Vec::new(), None);
    if !args.against.is_empty() {
        checks.push(against(&args, console)?);
    }
    match &args.lock {
        Some(lock) if args.update => update(&args, lock, console)?,
        Some(lock) => {
            let check = locked(&args, lock, console)?;
            advice = (!check.passed).then_some(UPDATE_THE_LOCK);
            checks.push(check);
        }
        None if args.code.is_empty() => checks = verify::check_mixer(),
        None if args.against.is_empty() => {
            let inputs = code::open_all(&args.code, &args.load, console)?;
            let is_compiled = inputs.iter().any(|input| matches!(input, Input::Elf(_)));
            advice = is_compiled.then_some(COMPARE_BUILDS);
            checks = on_their_own(inputs, &args, console)?;
        }
        None => {}
    }
    console.output(None, |out| match args.format {
        Format::Text => report::verify::text(out, &checks),
        Format::Json => report::verify::json(out, &checks),
    })?;
    if let Some(advice) = advice {
        console.note(advice);
    }
    Ok(verdict(checks.iter().any(|check| !check.passed)))
}

fn on_their_own(inputs: Vec<Input>, args: &Args, console: &Console) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for input in inputs {
        checks.extend(verify::check_input(
            input,
            &args.load,
            |program| args.selection.filter(program),
            console,
        )?);
    }
    if checks
        .iter()
        .flat_map(|check| &check.comparison)
        .all(|comparison| comparison.function_count == 0)
    {
        return Err(args.selection.nothing_matches());
    }
    Ok(checks)
}

fn against(args: &Args, console: &Console) -> Result<Check> {
    let ours = code::open_all(&args.code, &args.load, console)?;
    let theirs = code::open_all(&args.against, &args.load, console)?;
    let scheme =
        args.load.scheme.unwrap_or_else(|| code::default_scheme(ours.iter().chain(&theirs)));
    let options = LoadOptions { scheme: Some(scheme), debug_file: None, ..args.load.clone() };
    let mut code = code::load_inputs(ours, &options, console)?;
    let mut reference = code::load_inputs(theirs, &options, console)?;
    args.selection.apply(&mut code)?;
    args.selection.filter(&mut reference)?;
    let comparison = verify::compare(&code, &reference, args.load.scheme.is_none());
    let hashes = if comparison.embedded { "embedded".to_owned() } else { scheme.to_string() };
    Ok(Check::of(
        format!("{} and {} have the same {hashes} hashes", list(&args.code), list(&args.against)),
        comparison,
    ))
}

fn locked(args: &Args, lock: &Path, console: &Console) -> Result<Check> {
    let mut reference = read_lock(lock)?;
    let scheme = args.load.scheme.unwrap_or(reference.scheme);
    if scheme != reference.scheme {
        let cause = format!("it holds {} hashes, not {scheme} ones", reference.scheme);
        return Err(Error::mismatch(cause)
            .in_file(lock.display())
            .advise("leave out --scheme, or add --update"));
    }
    let code = lockable(args, Some(scheme), console)?;
    args.selection.filter(&mut reference)?;
    let comparison = verify::compare(&code, &reference, false);
    Ok(Check::of(
        format!("{} has the {scheme} hashes locked in {}", list(&args.code), lock.display()),
        comparison,
    ))
}

fn update(args: &Args, lock: &Path, console: &Console) -> Result<()> {
    super::protect(lock, args.code.iter().chain(&args.against).chain(&args.load.debug_file))?;
    // A lock keeps its scheme. One that cannot be read, as after a merge conflict, is replaced.
    let scheme = args.load.scheme.or_else(|| read_lock(lock).ok().map(|earlier| earlier.scheme));
    let program = lockable(args, scheme, console)?;
    if program.scheme == Scheme::Llvm22 {
        console.warn(
            "llvm22 hashes change from one compiler run to the next, so this lock will not hold",
        );
    }
    write_whole(lock, |out| code::table::write(out, &program))?;
    console.note(&format!(
        "Locked the {} hashes of {} in {}.",
        program.scheme,
        plural(program.block_count(), "block"),
        lock.display()
    ));
    Ok(())
}

fn read_lock(lock: &Path) -> Result<Program> {
    let bytes = Bytes::open(lock).map_err(|error| error.advise("create it with --update"))?;
    code::table::read(&bytes).map_err(|error| error.in_file(lock.display()))
}

fn lockable(args: &Args, scheme: Option<Scheme>, console: &Console) -> Result<Program> {
    let mut program =
        code::load(&args.code, &LoadOptions { scheme, ..args.load.clone() }, console)?;
    args.selection.apply(&mut program)?;
    Ok(verify::lockable(program))
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" ")
}
