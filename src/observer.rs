//! How long-running work tells its caller about progress and warnings without printing.

/// Receives progress and warnings, possibly from several threads.
pub trait Observer: Sync {
    /// `done` of the `total` steps of `task` are finished.
    fn progress(&self, _task: &str, _done: u64, _total: u64) {}

    /// Something was left out or may be inexact, though the work went on.
    fn warn(&self, _message: &str) {}
}

/// Ignores everything.
impl Observer for () {}
