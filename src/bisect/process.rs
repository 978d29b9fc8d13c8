//! Runs the user's command in a process group of its own, so that all of it can be ended.

use std::fmt;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::search::Outcome;

/// How long a command has to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_millis(20);

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    Timeout,
}

impl Ending {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Exit(0) => Outcome::Good,
            Self::Exit(125) => Outcome::CannotTell,
            _ => Outcome::Bad,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exit status {status}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::Timeout => f.write_str("timed out"),
        }
    }
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Catches the signals that would end this process but not reach the command's group.
struct Interruptions([(libc::c_int, libc::sighandler_t); 4]);

impl Interruptions {
    fn catch() -> Self {
        extern "C" fn note(_: libc::c_int) {
            INTERRUPTED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        Self([libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].map(|signal| unsafe {
            let earlier = libc::signal(signal, note as *const () as libc::sighandler_t);
            // As under nohup.
            if earlier == libc::SIG_IGN {
                libc::signal(signal, earlier);
            }
            (signal, earlier)
        }))
    }
}

impl Drop for Interruptions {
    fn drop(&mut self) {
        for (signal, earlier) in self.0 {
            // SAFETY: this is the handler that was there before.
            unsafe { libc::signal(signal, earlier) };
        }
    }
}

/// Runs `command` to its end or its timeout. Gives none if this process was told to stop.
pub fn run(command: &mut Command, timeout: Option<Duration>) -> io::Result<Option<Ending>> {
    let _interruptions = Interruptions::catch();
    let started = Instant::now();
    let mut child = command.process_group(0).spawn()?;
    loop {
        let status = child.try_wait()?;
        let interrupted = INTERRUPTED.swap(false, Ordering::Relaxed);
        if let (Some(status), false) = (status, interrupted) {
            return Ok(status.code().map(Ending::Exit).or(status.signal().map(Ending::Signal)));
        }
        if interrupted || timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            end_group(&mut child)?;
            let interrupted = interrupted || INTERRUPTED.swap(false, Ordering::Relaxed);
            return Ok((!interrupted).then_some(Ending::Timeout));
        }
        sleep((started.elapsed() / 8).min(LONGEST_POLL));
    }
}

fn end_group(leader: &mut Child) -> io::Result<()> {
    let group = leader.id() as libc::pid_t;
    // SAFETY: no memory is involved, and the group is the one that the command was started in.
    let send = |signal| unsafe { libc::killpg(group, signal) == 0 };
    let asked = Instant::now();
    send(libc::SIGTERM);
    while send(0) {
        if asked.elapsed() >= GRACE {
            send(libc::SIGKILL);
            break;
        }
        sleep(LONGEST_POLL);
        leader.try_wait()?;
    }
    // The leader may have left its group.
    leader.kill()?;
    leader.wait().map(drop)
}
