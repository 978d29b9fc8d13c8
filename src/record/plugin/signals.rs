//! The guest's signal handlers. QEMU does not tell plugins when it delivers a signal, and after
//! an indirect branch a delivery looks just like that branch being taken.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::api;

const SIGBUS: usize = 7;
const SIGSEGV: usize = 11;
/// QEMU renumbers the signals from here on.
const FIRST_REAL_TIME: usize = 32;
const SA_NODEFER: u64 = 0x4000_0000;

static HANDLERS: [AtomicU64; 65] = [const { AtomicU64::new(0) }; 65];
static NO_DEFER: [AtomicBool; 65] = [const { AtomicBool::new(false) }; 65];
/// A set bit for each address that has been a handler.
static FILTER: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

fn filter_bit(address: u64) -> (&'static AtomicU64, u64) {
    (&FILTER[address as usize / 64 % FILTER.len()], 1 << (address % 64))
}

pub fn set_handler(signal: usize, address: u64, flags: u64) {
    if let Some(handler) = HANDLERS.get(signal) {
        let (word, bit) = filter_bit(address);
        word.fetch_or(bit, Relaxed);
        handler.store(address, Relaxed);
        NO_DEFER[signal].store(flags & SA_NODEFER != 0, Relaxed);
    }
}

fn handled_at(address: u64) -> impl Iterator<Item = usize> {
    (1..HANDLERS.len()).filter(move |&signal| HANDLERS[signal].load(Relaxed) == address)
}

/// Quick, and true of few addresses that are none.
#[inline(always)]
pub fn may_be_handler(address: u64) -> bool {
    let (word, bit) = filter_bit(address);
    word.load(Relaxed) & bit != 0
}

pub fn is_handler(address: u64) -> bool {
    handled_at(address).next().is_some()
}

/// Whether this handles bad memory accesses, which interrupt a block in its middle.
pub fn handles_faults(address: u64) -> bool {
    handled_at(address).any(|signal| matches!(signal, SIGBUS | SIGSEGV))
}

/// Whether the handler that is starting may be there for a signal, and was not simply called.
/// A signal is blocked while it is handled, and QEMU mirrors most of the guest's mask on the host.
pub fn may_be_delivery(address: u64) -> bool {
    let mut blocked = [0; 16];
    api::pthread_sigmask(0, None, &mut blocked);
    handled_at(address).any(|signal| {
        matches!(signal, SIGBUS | SIGSEGV | FIRST_REAL_TIME..)
            || NO_DEFER[signal].load(Relaxed)
            || blocked[0] >> (signal - 1) & 1 != 0
    })
}
