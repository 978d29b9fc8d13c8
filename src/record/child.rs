//! Runs the command so that an interrupt ends it, and not us, who still have a file to finish.

use std::ffi::{c_int, c_void};
use std::io;
use std::process::{Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

const RELAYED: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// The running command, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came while there was none.
static MISSED: AtomicI32 = AtomicI32::new(0);

extern "C" fn relay(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    match CHILD.load(Relaxed) {
        0 => MISSED.store(signal, Relaxed),
        // The terminal has sent it to the whole process group.
        _ if info.si_code == libc::SI_KERNEL && signal != libc::SIGHUP => {}
        // SAFETY: `kill` takes no pointers and may be called from a handler.
        child => drop(unsafe { libc::kill(child, signal) }),
    }
}

/// Runs `command` to its end, calling `meanwhile` again and again on another thread; its result
/// says whether it found work. The signals stay caught afterwards, while the output is written.
pub fn run(
    command: &mut Command,
    mut meanwhile: impl FnMut() -> bool + Send,
) -> io::Result<ExitStatus> {
    for signal in RELAYED {
        // SAFETY: zeros are a valid `sigaction`, and `relay` is safe to run in a handler.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            // What `nohup` ignores, the command must inherit as ignored.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = relay as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Relaxed);
    if let signal @ 1.. = MISSED.swap(0, Relaxed) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(child.id() as i32, signal) };
    }
    let ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            while !ended.load(Relaxed) {
                if !meanwhile() {
                    std::thread::park_timeout(std::time::Duration::from_millis(4));
                }
            }
        });
        let status = child.wait();
        CHILD.store(0, Relaxed);
        ended.store(true, Relaxed);
        worker.thread().unpark();
        status
    })
}
