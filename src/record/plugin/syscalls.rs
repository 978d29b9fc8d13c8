//! The system calls that start, end or redirect a thread, or change what an address means.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use super::arena::{Exec, Id};
use super::decode::Guest;
use super::{code, plugin, signals, thread};

enum Call {
    Remap,
    Sigaction,
    Sigreturn,
    Clone,
    /// With the position of the path among the arguments.
    Exec(usize),
    Exit,
    Other,
}

fn call(number: i64) -> Call {
    use Guest::{AArch64, X86_64};
    match (plugin().guest, number) {
        // mmap, munmap and mremap.
        (X86_64, 9 | 11 | 25) | (AArch64, 222 | 215 | 216) => Call::Remap,
        (X86_64, 13) | (AArch64, 134) => Call::Sigaction,
        (X86_64, 15) | (AArch64, 139) => Call::Sigreturn,
        // clone, fork, vfork and clone3.
        (X86_64, 56..=58) | (AArch64, 220) | (_, 435) => Call::Clone,
        (X86_64, 59) | (AArch64, 221) => Call::Exec(0),
        (X86_64, 322) | (AArch64, 281) => Call::Exec(1),
        // exit and exit_group.
        (X86_64, 60 | 231) | (AArch64, 93 | 94) => Call::Exit,
        _ => Call::Other,
    }
}

thread_local! {
    /// The exec in progress, and the state in which the thread asked for it.
    static EXEC: Cell<Option<(Id, u64)>> = const { Cell::new(None) };
    /// The arguments of the sigaction in progress.
    static ACTION: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
}

pub fn enter(vcpu: u32, number: i64, arguments: [u64; 2]) {
    match call(number) {
        Call::Sigaction => ACTION.set(arguments),
        Call::Exec(path) => {
            EXEC.set(note_exec(arguments[path]).map(|exec| (exec, thread::end(vcpu))));
        }
        Call::Exit => _ = thread::end(vcpu),
        _ => {}
    }
}

pub fn leave(vcpu: u32, number: i64, result: i64) {
    /// QEMU's own code for a call that it will start again after a signal.
    const RESTART: i64 = -512;
    match call(number) {
        Call::Remap => code::REMAPPED.store(true, Relaxed),
        Call::Sigaction if result == 0 => {
            if let [signal, action @ (1..)] = ACTION.get() {
                // SAFETY: QEMU has just read the structure, which starts with these two words.
                let [handler, flags] =
                    unsafe { (host(action) as *const [u64; 2]).read_unaligned() };
                signals::set_handler(signal as usize, handler, flags);
            }
        }
        Call::Sigreturn if result != RESTART => thread::with(vcpu, thread::Thread::leave_handler),
        // A new thread does not come through here, so this is a new process.
        Call::Clone if result == 0 => thread::forget_all(),
        Call::Exec(_) => {
            if let Some((failed, state)) = EXEC.take() {
                thread::with(vcpu, |thread| thread.resume_at(state));
                plugin().arena.get::<Exec>(failed).count.fetch_sub(1, Relaxed);
            }
        }
        _ => {}
    }
}

fn host(address: u64) -> u64 {
    address.wrapping_add(code::GUEST_BASE.load(Relaxed))
}

fn note_exec(address: u64) -> Option<Id> {
    let mut buffer = [0; 4096];
    // Through the kernel, as the pointer may be bad. An exec is noted even if it has no name.
    let memory = File::open("/proc/thread-self/mem");
    let _ = memory.and_then(|memory| memory.read_at(&mut buffer, host(address)));
    let path = buffer.split(|&byte| byte == 0).next()?;
    let arena = plugin().arena;
    let execs = &arena.header().execs;
    let known = arena.items(execs).find(|(_, exec)| arena.array::<u8>(exec.path) == path);
    let add = || arena.push(execs, Exec { path: arena.store(path)?, count: 0.into() });
    let id = known.map(|(id, _)| id).or_else(add)?;
    arena.get::<Exec>(id).count.fetch_add(1, Relaxed);
    Some(id)
}
