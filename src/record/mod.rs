//! Records a command's taken branches, with the hardware's help or under QEMU.

pub mod exact;

#[allow(dead_code, reason = "parts are for the plugin")]
mod arena;
mod child;
mod diagnose;
mod guest;
mod mapped;
mod perf;
mod perf_data;
#[cfg(test)]
#[allow(dead_code, reason = "QEMU is its caller")]
mod plugin;
mod qemu;
mod sampler;
mod tally;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::error::{Error, Result};
pub use arena::MAX_DEPTH;
pub use guest::Guest;
pub use perf::Perf;
pub use qemu::Qemu;

/// What to run, and where its recording goes.
pub struct Job {
    /// The program and its arguments; not empty.
    pub command: Vec<OsString>,
    pub output: PathBuf,
}

/// How to take samples under QEMU.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The mean number of taken branches from one sample to the next; at least 1.
    pub period: u64,
    /// From 1 to [`MAX_DEPTH`].
    pub depth: u32,
    pub seed: u64,
}

/// What a recording holds.
pub enum Recorded {
    Samples(u64),
    TakenBranches(u64),
    /// perf wrote this many bytes.
    Bytes(u64),
}

/// How a job went.
pub struct Outcome {
    /// The command's own.
    pub status: ExitStatus,
    pub recorded: Recorded,
}

impl Job {
    /// A folder with room for the recording as it grows. This fails now, and not after a long
    /// run, if the output cannot be written.
    fn spool_folder(&self) -> Result<PathBuf> {
        let output = &self.output;
        if output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let error = Error::usage("this is a folder").in_file(output.display());
            return Err(error.advise("name a file for the recording"));
        }
        if output.exists() && !output.is_file() {
            return Ok(std::env::temp_dir());
        }
        let target = output.canonicalize().or_else(|_| std::path::absolute(output));
        let target = target.map_err(|error| self.unwritable(error))?;
        let folder = target.parent().unwrap_or(Path::new("/"));
        tempfile::tempfile_in(folder).map_err(|error| self.unwritable(error))?;
        Ok(folder.to_owned())
    }

    fn unwritable(&self, error: std::io::Error) -> Error {
        Error::io(&self.output, error).advise("give -o a place that can be written and has room")
    }
}
