//! `blockmark attribute`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Console, Format};
use crate::code::Binary;
use crate::error::Result;
use crate::profile::attribute::{Request, attribute_each};
use crate::report::attribute::{self as report, Written};
use crate::samples::Filter;

/// Turn branch samples into a profile of block, edge and call counts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  blockmark attribute ./app perf.data -o app.profile
  perf script --show-mmap-events -F pid,ip,brstack | blockmark attribute ./app - -o app.profile
  blockmark attribute ./app perf.data -o app.profile --also libfoo.so libfoo.profile")]
pub struct Args {
    /// The executable or shared library that was recorded
    binary: PathBuf,
    /// perf.data, `perf script` text, BOLT's pre-aggregated text or an exact recording; - is stdin
    #[arg(required = true)]
    samples: Vec<PathBuf>,
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
    /// Make another binary's profile in the same pass; may be repeated
    #[arg(long, num_args = 2, value_names = ["BINARY", "PROFILE"])]
    also: Vec<PathBuf>,
    /// The path or file name that the binary had when it was recorded; may be repeated
    #[arg(long, value_name = "PATH")]
    mapped_as: Vec<PathBuf>,
    /// Only the samples of these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only the samples of processes or threads with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    comm: Vec<String>,
    /// The binary's separate debug file, if it cannot be found by debuglink or build ID
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
    /// How to account for the samples: text on stderr, or JSON on stdout
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let others = args.also.as_chunks().0.iter().map(|[binary, output]| (binary, output));
    let jobs: Vec<_> = [(&args.binary, &args.output)].into_iter().chain(others).collect();
    for &(_, output) in &jobs {
        let binaries = jobs.iter().map(|&(binary, _)| binary);
        super::protect(output, args.samples.iter().chain(binaries).chain(&args.debug_file))?;
    }
    let account = matches!(args.format, Format::Json).then_some(Path::new("-"));
    super::keep_apart(jobs.iter().map(|(_, output)| output.as_path()).chain(account))?;

    let mut binaries = vec![Binary::open(&args.binary, args.debug_file.as_deref(), console)?];
    for (path, _) in &jobs[1..] {
        binaries.push(Binary::open(path, None, console)?);
    }
    let mut requests: Vec<_> =
        binaries.iter().map(|binary| Request { binary, mapped_as: Vec::new() }).collect();
    requests[0].mapped_as.clone_from(&args.mapped_as);
    let filter = Filter { pids: args.pid.clone(), comms: args.comm.clone() };
    let attributions = attribute_each(&requests, &args.samples, &filter, console)?;

    let mut written = Vec::new();
    for ((binary, output), attribution) in jobs.into_iter().zip(&attributions) {
        console.output(Some(output), |out| attribution.profile.write(out))?;
        written.push(Written {
            binary: binary.display().to_string(),
            output: output.display().to_string(),
            attribution,
        });
    }
    match args.format {
        Format::Text => written.iter().for_each(|written| console.note(&report::summary(written))),
        Format::Json => console.output(None, |out| report::json(out, &written))?,
    }
    // Freeing these piece by piece would only delay the exit.
    std::mem::forget((attributions, binaries));
    Ok(ExitCode::SUCCESS)
}
