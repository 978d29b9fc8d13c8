//! `blockmark export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Console, keep_apart, protect};
use crate::code::Binary;
use crate::error::{Error, Result};
use crate::export::{Consumer, export};
use crate::profile::Profile;

/// Write a profile for clang, rustc, Propeller or BOLT
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark export app.profile --binary ./app --to llvm -o app.prof
  blockmark export app.profile --binary ./app --to propeller -o clusters.txt --symbol-order order.txt
  blockmark export app.profile --binary ./app --to bolt -o app.fdata")]
pub struct Args {
    /// A profile from `attribute`, `merge` or `propagate`
    profile: PathBuf,
    /// The binary that the profile is of; Propeller can do without
    #[arg(long, required_if_eq_any = [("to", "llvm"), ("to", "bolt")])]
    binary: Option<PathBuf>,
    /// Who will read it
    #[arg(long, value_name = "TOOL", ignore_case = true)]
    to: Consumer,
    /// Where to write it [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where to write Propeller's order of symbols [default: the output's name plus .order]
    #[arg(long, value_name = "FILE")]
    symbol_order: Option<PathBuf>,
    /// The binary's separate debug file, if it cannot be found by debuglink or build ID
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    for output in args.output.iter().chain(&args.symbol_order) {
        protect(output, args.binary.iter().chain(&args.debug_file).chain([&args.profile]))?;
    }
    if args.symbol_order.is_some() && args.to != Consumer::Propeller {
        return Err(Error::usage("only Propeller has a symbol order").advise("drop --symbol-order"));
    }
    let output = args.output.as_deref().unwrap_or(Path::new("-"));
    keep_apart([output].into_iter().chain(args.symbol_order.as_deref()))?;
    let open = |path: &Path| Binary::open(path, args.debug_file.as_deref(), console);
    let (profile, binary) = rayon::join(
        || Profile::open(&args.profile),
        || args.binary.as_deref().map(open).transpose(),
    );
    let exported = export(&profile?, binary?.as_ref(), args.to, console)
        .map_err(|error| error.in_file(args.profile.display()))?;
    console.output(args.output.as_deref(), |out| out.write_all(exported.text.as_bytes()))?;

    let beside = args
        .output
        .filter(|output| output.is_file())
        .map(|output| output.with_added_extension("order"));
    if let Some((order, path)) = exported.symbol_order.zip(args.symbol_order.or(beside)) {
        console.output(Some(&path), |out| out.write_all(order.as_bytes()))?;
        console.note(&format!("Wrote the linker's symbol order to {}.", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
