//! What the integration tests share: running tools, and the corpus of real programs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The binary under test.
pub fn blockmark() -> Command {
    Command::new(env!("CARGO_BIN_EXE_blockmark"))
}

/// One of LLVM 22's tools, such as `clang` or `llvm-profgen`.
pub fn llvm(tool: &str) -> Command {
    static BIN: LazyLock<PathBuf> =
        LazyLock::new(|| Command::new("llvm-config-22").arg("--bindir").succeeds().trim().into());
    Command::new(BIN.join(tool))
}

/// The folder of a build that `ci/corpus` makes, such as `("lua-5.4.7", "O2")`.
pub fn corpus(program: &str, variant: &str) -> PathBuf {
    Command::new(root().join("ci/corpus")).args([program, variant]).succeeds().trim().into()
}

/// The arguments that make Lua run its workload `rounds` times.
pub fn lua_workload(rounds: u32) -> [OsString; 2] {
    [root().join("ci/workloads/work.lua").into(), rounds.to_string().into()]
}

/// A folder that is removed when dropped.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// What a command printed.
pub struct Printed {
    /// Its results.
    pub stdout: String,
    /// Its warnings and errors.
    pub stderr: String,
}

/// Runs a command to its end. A missing tool or a signal fails the test.
pub trait Run {
    /// Requires this exit status.
    fn exits(&mut self, status: i32) -> Printed;

    /// Requires success, and returns stdout.
    #[track_caller]
    fn succeeds(&mut self) -> String {
        self.exits(0).stdout
    }

    /// Requires success, and parses stdout.
    #[track_caller]
    fn json(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
}

impl Run for Command {
    #[track_caller]
    fn exits(&mut self, status: i32) -> Printed {
        let output =
            self.output().unwrap_or_else(|error| panic!("{self:?}: {error}; run ci/setup"));
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert_eq!(output.status.code(), Some(status), "{self:?}\n{stdout:.2000}\n{stderr}");
        Printed { stdout, stderr }
    }
}
