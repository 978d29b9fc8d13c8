//! Follows one guest thread from block to block.
//!
//! The usual step is one table lookup and one increment, with no branch that depends on where the
//! guest went. Only a step that is new, or that may involve a signal, is thought about.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::Duration;

use super::arena::{Block, Id, MAX_DEPTH, QUEUE_WORDS, Step, pair, unpair};
use super::decode::{CONDITIONAL, DIRECT, INDIRECT, PLAIN};
use super::table::Table;
use super::{api, plugin, signals};

/// The state before a thread's first block and after a signal handler's last. No table holds it.
const NOWHERE: u64 = u64::MAX;
/// Added to a block's ID in the key of a step that must be classified afresh each time.
const UNUSUAL_BRANCH: u32 = 1;
const UNUSUAL_FALL_THROUGH: u32 = 2;
/// Handlers that leave by `longjmp` never resume what they interrupted, so the oldest are dropped.
const MAX_INTERRUPTIONS: usize = 64;
const HISTORY: usize = 2 * MAX_DEPTH as usize;

pub struct Thread {
    /// See [`Step`].
    state: u64,
    table: Table,
    /// Taken branches so far.
    taken: u64,
    /// The value of `taken` at the next sample.
    due: u64,
    /// The value of `taken` at the last break in the flow, which no branch stack may span.
    floor: u64,
    random: u64,
    /// `pair(pid, tid)`.
    name: u64,
    interruptions: VecDeque<Interruption>,
    resuming: Option<Interruption>,
    /// The latest branches, as pairs of blocks.
    history: [u64; HISTORY],
}

#[derive(Clone, Copy)]
struct Interruption {
    state: u64,
    by_fault: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    FallThrough,
    Branch,
    /// The last block cannot have led here.
    Break,
}

thread_local! {
    /// Each guest thread has a host thread of its own.
    static CURRENT: Cell<*mut Thread> = const { Cell::new(null_mut()) };
}

/// `CURRENT` by QEMU's CPU number, as thread-local storage is slow in a shared library.
static BY_VCPU: [AtomicPtr<Thread>; 4096] = [const { AtomicPtr::new(null_mut()) }; 4096];

/// Runs at the start of every block.
pub extern "C" fn on_block<const SAMPLED: bool>(vcpu: u32, block: usize) {
    let thread = BY_VCPU.get(vcpu as usize).map_or(null_mut(), |thread| thread.load(Relaxed));
    // SAFETY: only this host thread uses this CPU's entry, and callbacks do not nest.
    if let Some(thread) = unsafe { thread.as_mut() }
        && let Ok(step) = thread.table.find(thread.state, block as Id)
    {
        return thread.take::<SAMPLED>(step, block as Id);
    }
    on_other_block::<SAMPLED>(vcpu, block as Id);
}

#[cold]
#[inline(never)]
extern "C" fn on_other_block<const SAMPLED: bool>(vcpu: u32, block: Id) {
    with(vcpu, |thread| {
        match thread.table.find(thread.state, block).ok().or_else(|| thread.learn(block)) {
            Some(step) => thread.take::<SAMPLED>(step, block),
            None => thread.state = NOWHERE,
        }
    });
}

pub fn with(vcpu: u32, action: impl FnOnce(&mut Thread)) {
    if CURRENT.get().is_null() {
        set_current(vcpu, Box::into_raw(Box::new(Thread::new())));
    }
    // SAFETY: it belongs to this host thread, and callbacks do not nest.
    action(unsafe { &mut *CURRENT.get() });
}

fn set_current(vcpu: u32, thread: *mut Thread) -> *mut Thread {
    if let Some(entry) = BY_VCPU.get(vcpu as usize) {
        entry.store(thread, Relaxed);
    }
    CURRENT.replace(thread)
}

pub fn end(vcpu: u32) {
    let thread = set_current(vcpu, null_mut());
    if !thread.is_null() {
        // SAFETY: `with` made it from a box, and both pointers to it are gone.
        unsafe { Box::from_raw(thread) }.pause();
    }
}

/// In a forked child, where the threads and their lanes are still the parent's.
pub fn forget_all() {
    BY_VCPU.iter().for_each(|entry| entry.store(null_mut(), Relaxed));
    CURRENT.set(null_mut());
}

impl Thread {
    fn new() -> Self {
        let header = plugin().arena.header();
        let ordinal = header.threads.fetch_add(1, Relaxed);
        let mut thread = Self {
            state: NOWHERE,
            table: Table::NONE,
            taken: 0,
            due: 0,
            floor: 0,
            random: header.seed.load(Relaxed) ^ pair(0, ordinal),
            name: pair(std::process::id(), api::gettid() as u32),
            interruptions: VecDeque::new(),
            resuming: None,
            history: [0; HISTORY],
        };
        // Starting anywhere in a period gives short threads their share of samples.
        thread.due = 1 + thread.random_below(header.period.load(Relaxed));
        thread
    }

    /// Gives up the lane, which the next block, if there is one, claims again.
    pub fn pause(&mut self) {
        self.table.release();
    }

    pub fn leave_handler(&mut self) {
        self.state = NOWHERE;
        self.resuming = self.interruptions.pop_back();
        self.floor = self.taken;
    }

    #[inline(always)]
    fn take<const SAMPLED: bool>(&mut self, step: &Step, block: Id) {
        let previous = std::mem::replace(&mut self.state, step.next_state.load(Relaxed));
        if SAMPLED {
            // Written even for a fall-through, and then overwritten.
            self.history[self.taken as usize % HISTORY] = pair(unpair(previous).1, block);
            self.taken += u64::from(step.taken.load(Relaxed));
            if self.taken == self.due {
                self.sample();
            }
        } else {
            step.count.store(step.count.load(Relaxed) + 1, Relaxed);
        }
    }

    /// Works out what it means that `id` runs next, and sets `state` to where the step starts.
    fn learn(&mut self, id: Id) -> Option<&'static Step> {
        let arena = plugin().arena;
        if self.table.lane.is_none() {
            self.table = Table::claim(arena)?;
        }
        let resumed = self.resuming.take();
        self.state = resumed.map_or(self.state, |interruption| interruption.state);
        let (range_start, previous) = unpair(self.state);
        let block = arena.get::<Block>(id);
        let (flow, usual) = match self.state {
            NOWHERE => (Flow::Break, true),
            _ => classify(arena.get(previous), block, resumed.is_some_and(|r| r.by_fault)),
        };
        let key = |unusual| if usual { id } else { id + unusual };
        let (name, outcome) = match flow {
            Flow::FallThrough => {
                ((self.state, key(UNUSUAL_FALL_THROUGH)), (pair(range_start, id), 0))
            }
            Flow::Branch => ((self.state, key(UNUSUAL_BRANCH)), (pair(id, id), 1)),
            Flow::Break => {
                if self.interruptions.len() == MAX_INTERRUPTIONS {
                    self.interruptions.pop_front();
                }
                let by_fault = signals::handles_faults(block.start);
                self.interruptions.push_back(Interruption { state: self.state, by_fault });
                self.floor = self.taken;
                ((0, id), (pair(id, id), 0))
            }
        };
        self.table.entry(arena, name, outcome)
    }

    /// Queues the latest branches for the recorder.
    #[cold]
    #[inline(never)]
    extern "C" fn sample(&mut self) {
        let arena = plugin().arena;
        let header = arena.header();
        // Jitter keeps the samples from falling into step with a loop.
        let reach = header.period.load(Relaxed) / 2;
        self.due += header.period.load(Relaxed) - reach + self.random_below(2 * reach + 1);

        let Some(lane) = self.table.lane else { return };
        let depth = u64::from(header.depth.load(Relaxed)).min(self.taken - self.floor);
        let start = lane.words_written.load(Relaxed);
        let end = start + 2 + depth;
        while end - lane.words_read.load(Acquire) > QUEUE_WORDS as u64 {
            const ESRCH: Option<i32> = Some(3);
            let recorder = header.recorder.load(Relaxed) as i32;
            let errno = || std::io::Error::last_os_error().raw_os_error();
            if recorder == 0 || api::kill(recorder, 0) != 0 && errno() == ESRCH {
                return;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let queue = arena.array::<AtomicU64>(lane.queue);
        let branches = (1..=depth).map(|age| self.history[(self.taken - age) as usize % HISTORY]);
        for (position, word) in (start..).zip([self.name, depth].into_iter().chain(branches)) {
            queue[position as usize % QUEUE_WORDS].store(word, Relaxed);
        }
        lane.words_written.store(end, Release);
    }

    /// SplitMix64 (Steele, Lea and Flood, 2014), scaled to the bound.
    fn random_below(&mut self, bound: u64) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ mixed >> 31) * u128::from(bound)) >> 64) as u64
    }
}

/// How control got from one block to the other, and whether that is so each time that it does.
fn classify(from: &Block, to: &Block, after_fault: bool) -> (Flow, bool) {
    let same_file = from.mapping == to.mapping;
    // A `rep` prefix, a restarted system call, or an instruction that QEMU had to try again.
    let repeats = same_file && (from.start..=from.last).contains(&to.start);
    let flow = match from.ending {
        _ if after_fault && repeats => return (Flow::FallThrough, false),
        PLAIN | CONDITIONAL if same_file && to.start == from.next => Flow::FallThrough,
        CONDITIONAL | DIRECT if to.start == from.target => Flow::Branch,
        ending if signals::is_handler(to.start) => {
            let called = ending == INDIRECT && !signals::may_be_delivery(to.start);
            return (if called { Flow::Branch } else { Flow::Break }, false);
        }
        PLAIN | CONDITIONAL | DIRECT if repeats => Flow::FallThrough,
        PLAIN | CONDITIONAL | DIRECT => Flow::Break,
        // QEMU left this branch for a block of its own, as it crosses into the next page.
        _ if repeats && to.start == from.last => Flow::FallThrough,
        _ => Flow::Branch,
    };
    (flow, true)
}
