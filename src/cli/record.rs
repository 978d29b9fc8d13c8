//! `blockmark record`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ValueEnum, value_parser};

use super::Console;
use crate::error::{Error, Result};
use crate::observer::Observer;
use crate::record::{Guest, Job, MAX_DEPTH, Outcome, Perf, Qemu, Recorded, Sampling};
use crate::report::text::plural;

/// Emulated runs are short, and a sample costs them little.
const QEMU_PERIOD: u64 = 10_007;
/// Much less than this, and the kernel throttles the interrupts.
const PERF_PERIOD: u64 = 400_009;
const DEPTH: u32 = 32;

/// Record a command's branches, with or without LBR hardware
#[derive(clap::Args)]
#[command(after_help = "The exit status is the command's, or 128 plus the signal that ended it.

Examples:
  blockmark record -o perf.data -- ./app input.txt
  blockmark record --exact -o app.exact -- ./app input.txt
  blockmark record --sysroot /usr/aarch64-linux-gnu -o perf.data -- ./app-arm64")]
pub struct Args {
    /// Where to write the recording
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// What does the recording
    #[arg(long, value_enum, default_value_t = Engine::Auto)]
    engine: Engine,
    /// Count every taken branch and fall-through range instead of sampling (uses QEMU)
    #[arg(long, conflicts_with_all = ["period", "depth", "seed"])]
    exact: bool,
    /// Taken branches for each sample [default: 10007 with QEMU, 400009 with perf]
    #[arg(short = 'c', long, value_name = "N", value_parser = value_parser!(u64).range(1..=1 << 31))]
    period: Option<u64>,
    /// Branches in each sample, with QEMU [default: 32]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=i64::from(MAX_DEPTH)))]
    depth: Option<u32>,
    /// Seed for the jitter of the period, with QEMU [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The folder with the program's loader and libraries (uses QEMU)
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// The emulator to use [default: qemu-x86_64 or qemu-aarch64]
    #[arg(long, value_name = "PROGRAM")]
    qemu: Option<PathBuf>,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Engine {
    /// perf if the hardware offers branch stacks, else QEMU
    Auto,
    /// `perf record`, on hardware with branch stacks
    Perf,
    /// qemu-user, on any machine
    Qemu,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    if args.output == Path::new("-") {
        return Err(Error::usage("stdout belongs to the command").advise("give -o a file"));
    }
    let job = Job { command: args.command.clone(), output: args.output.clone() };
    let guest = Guest::find(&job.command)?;
    let Outcome { status, recorded } = if let Some(perf) = hardware(&args, &guest, console)? {
        if args.depth.is_some() || args.seed.is_some() {
            console.warn("the hardware ignores --depth and --seed; they need --engine qemu");
        }
        perf.sample(&job, args.period.unwrap_or(PERF_PERIOD))?
    } else {
        let qemu = Qemu::find(guest, args.qemu, args.sysroot)?;
        let sampling = Sampling {
            period: args.period.unwrap_or(QEMU_PERIOD),
            depth: args.depth.unwrap_or(DEPTH),
            seed: args.seed.unwrap_or(0),
        };
        if args.exact { qemu.count(&job, console)? } else { qemu.sample(&job, sampling, console)? }
    };
    let amount = match recorded {
        Recorded::Samples(samples) => plural(samples as usize, "sample"),
        Recorded::TakenBranches(taken) => plural(taken as usize, "taken branch"),
        Recorded::Bytes(bytes) => plural(bytes as usize, "byte"),
    };
    let ending = status.signal().map(|_| format!(", until the command ended by {status}"));
    let ending = ending.unwrap_or_default();
    console.note(&format!("Recorded {amount} in {}{ending}.", job.output.display()));
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok(ExitCode::from(code as u8))
}

/// The hardware engine, if that is the one to use.
fn hardware(args: &Args, guest: &Guest, console: &Console) -> Result<Option<Perf>> {
    let needs_qemu = [
        (args.exact, "--exact"),
        (args.sysroot.is_some(), "--sysroot"),
        (args.qemu.is_some(), "--qemu"),
        (!guest.is_native(), "a program for another processor"),
    ];
    match (args.engine, needs_qemu.iter().find(|(applies, _)| *applies)) {
        (Engine::Perf, Some((_, what))) => {
            Err(Error::usage(format_args!("{what} needs QEMU")).advise("drop --engine perf"))
        }
        (Engine::Perf, None) => Perf::probe().map(Some),
        (Engine::Auto, None) => Ok(Perf::probe()
            .inspect_err(|error| {
                let text = error.to_string();
                let cause = text.split("; ").next().unwrap_or_default();
                console.note(&format!("{cause}, so recording under QEMU, which is slower"));
            })
            .ok()),
        (Engine::Qemu | Engine::Auto, _) => Ok(None),
    }
}
