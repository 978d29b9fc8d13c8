//! The hardware engine: `perf record` with user-space branch stacks.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Job, Outcome, Recorded, child};
use crate::error::{Error, Result};
use crate::files::write_whole;

/// Events that count taken branches (Intel's, then AMD's), then the nearest that others have.
/// Sampling by branches and not by time gives slow code no more weight than it has.
const BETTER_EVENTS: [&str; 3] = ["br_inst_retired.near_taken:u", "ex_ret_brn_tkn:u", "branches:u"];
/// Every processor that has branch stacks has this.
const BASIC_EVENT: &str = "cycles:u";

/// A `perf` that can record branch stacks here.
pub struct Perf {
    event: &'static str,
}

fn perf_record(event: &str, period: u64, output: &Path) -> Command {
    let mut command = Command::new("perf");
    command.args(["record", "--no-buildid-cache", "-j", "any,u", "-e", event]);
    command.args(["-c", &period.to_string(), "-o"]).arg(output);
    command
}

impl Perf {
    /// Tries a recording, which is the only sure way to know. An error is one line.
    pub fn probe() -> Result<Self> {
        let folder = tempfile::tempdir().map_err(|e| Error::io(&std::env::temp_dir(), e))?;
        let attempt = |event| {
            let mut command = perf_record(event, 1_000_003, &folder.path().join("probe"));
            // BPF events are of no use here, and waiting for them takes a second.
            command.args(["--no-bpf-event", "--no-buildid", "--", "true"]);
            match command.env("LC_ALL", "C").stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => Ok(()),
                Ok(output) => Err(explain(&String::from_utf8_lossy(&output.stderr))),
                Err(error) => Err(Error::tool(format_args!("perf cannot be run: {error}"))
                    .advise("install it (Debian: linux-perf), or use --engine qemu")),
            }
        };
        attempt(BASIC_EVENT)?;
        let event = BETTER_EVENTS.into_iter().find(|event| attempt(event).is_ok());
        Ok(Self { event: event.unwrap_or(BASIC_EVENT) })
    }

    pub fn sample(&self, job: &Job, period: u64) -> Result<Outcome> {
        let folder = tempfile::Builder::new().prefix(".blockmark-").tempdir_in(job.spool_folder()?);
        let folder = folder.map_err(|error| job.unwritable(error))?;
        let spool = folder.path().join("perf.data");
        let mut command = perf_record(self.event, period, &spool);
        command.args(["--no-bpf-event", "--quiet", "--"]).args(&job.command);
        let status =
            child::run(&mut command, || false).map_err(|e| Error::io("perf".as_ref(), e))?;
        // perf's status is the command's, so only the file tells whether perf itself failed.
        let mut recording = File::open(&spool).ok().filter(is_finished).ok_or_else(|| {
            Error::tool(format_args!("perf record left no complete recording ({status})"))
                .advise("check that the disk has room, or use --engine qemu")
        })?;
        let mut size = 0;
        write_whole(&job.output, |out| io::copy(&mut recording, out).map(|bytes| size = bytes))?;
        Ok(Outcome { status, recorded: Recorded::Bytes(size) })
    }
}

/// perf fills in the size of the data last.
fn is_finished(recording: &File) -> bool {
    const DATA_SIZE_OFFSET: u64 = 48;
    let mut size = [0; 8];
    std::os::unix::fs::FileExt::read_exact_at(recording, &mut size, DATA_SIZE_OFFSET).is_ok()
        && size != [0; 8]
}

/// Shortens what a failed `perf record` printed.
fn explain(stderr: &str) -> Error {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    if says(&["perf_event_paranoid", "No permission", "Permission denied", "not permitted"]) {
        Error::tool("perf has no permission to sample").advise(
            "run `sysctl kernel.perf_event_paranoid=2` as root (a container needs CAP_PERFMON), \
             or use --engine qemu",
        )
    } else if says(&["branch stack", "not supported", "doesn't support"]) {
        Error::tool("this machine offers no branch stacks")
            .advise("use --engine qemu, or a machine with LBR or BRBE hardware")
    } else {
        let words: Vec<_> = stderr.split_whitespace().take(40).collect();
        Error::tool(format_args!("perf record failed: {}", words.join(" ")))
            .advise("fix that, or use --engine qemu")
    }
}
