//! Follows one guest thread from block to block.
//!
//! Falling through to the next block is a comparison, and a branch is a comparison and an entry in
//! a log. The log is counted when it is full, so that the table's cache misses overlap. Only a step
//! that may involve a signal is thought about.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::Duration;

use super::arena::{
    Arena, Block, ITEM_ALIGNMENT, Id, LOG_WORDS, MAX_DEPTH, QUEUE_WORDS, Step, pair, unpair,
};
use super::decode::{CONDITIONAL, DIRECT, INDIRECT, PLAIN};
use super::table::Table;
use super::{api, plugin, signals};

/// The state before a thread's first block and after a signal handler's last.
const NOWHERE: u64 = 0;
/// Handlers that leave by `longjmp` never resume what they interrupted, so the oldest are dropped.
const MAX_INTERRUPTIONS: usize = 64;
const HISTORY: usize = 2 * MAX_DEPTH as usize;
const COUNTDOWNS: usize = 4096;

pub struct Thread {
    /// See [`Step`].
    state: u64,
    /// The running block's `next`, `again` and `target`.
    next: u64,
    again: u64,
    target: u64,
    arena: Arena<'static>,
    table: Table,
    /// The position of `state` in the lane's log.
    logged: usize,
    /// Taken branches so far.
    taken: u64,
    /// The value of `taken` at the last break in the flow, which no branch stack may span.
    floor: u64,
    random: u64,
    /// `pair(pid, tid)`.
    name: u64,
    interruptions: VecDeque<Interruption>,
    resuming: Option<Interruption>,
    /// The latest branches, as pairs of blocks.
    history: [u64; HISTORY],
    /// For each block, or the few that share an entry: how many more of its branches make a sample.
    /// One countdown for all would leave it to chance which code gets how many.
    countdowns: [u32; COUNTDOWNS],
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
pub extern "C" fn on_block<const SAMPLED: bool>(vcpu: u32, block: &Block) {
    let thread = BY_VCPU.get(vcpu as usize).map_or(null_mut(), |thread| thread.load(Relaxed));
    // SAFETY: only this host thread uses this CPU's entry, and callbacks do not nest.
    if !unsafe { thread.as_mut() }.is_some_and(|thread| thread.try_usual::<SAMPLED>(block)) {
        on_unusual_block::<SAMPLED>(vcpu, block);
    }
}

#[cold]
#[inline(never)]
extern "C" fn on_unusual_block<const SAMPLED: bool>(vcpu: u32, block: &Block) {
    with(vcpu, |thread| {
        if !thread.try_usual::<SAMPLED>(block) {
            thread.work_out::<SAMPLED>(block);
        }
    });
}

/// Does nothing if the arena has no room for another thread.
pub fn with(vcpu: u32, action: impl FnOnce(&mut Thread)) {
    if CURRENT.get().is_null()
        && let Some(thread) = Thread::new()
    {
        set_current(vcpu, Box::into_raw(Box::new(thread)));
    }
    // SAFETY: it belongs to this host thread, and callbacks do not nest.
    if let Some(thread) = unsafe { CURRENT.get().as_mut() } {
        action(thread);
    }
}

fn set_current(vcpu: u32, thread: *mut Thread) -> *mut Thread {
    if let Some(entry) = BY_VCPU.get(vcpu as usize) {
        entry.store(thread, Relaxed);
    }
    CURRENT.replace(thread)
}

/// Leaves the thread's lane to another, and returns its last state.
pub fn end(vcpu: u32) -> u64 {
    let thread = set_current(vcpu, null_mut());
    if thread.is_null() {
        return NOWHERE;
    }
    // SAFETY: `with` made it from a box, and both pointers to it are gone.
    let mut thread = unsafe { Box::from_raw(thread) };
    let state = thread.stop();
    thread.table.lane.owner.store(0, Release);
    state
}

/// In a forked child, where the threads and their lanes are still the parent's.
pub fn forget_all() {
    BY_VCPU.iter().for_each(|entry| entry.store(null_mut(), Relaxed));
    CURRENT.set(null_mut());
}

impl Thread {
    fn new() -> Option<Self> {
        let arena = plugin().arena;
        let header = arena.header();
        let ordinal = header.threads.fetch_add(1, Relaxed);
        let mut thread = Self {
            state: NOWHERE,
            next: 0,
            again: 0,
            target: 0,
            arena,
            table: Table::claim(arena)?,
            logged: 0,
            taken: 0,
            floor: 0,
            random: header.seed.load(Relaxed) ^ pair(0, ordinal),
            name: pair(std::process::id(), api::gettid() as u32),
            interruptions: VecDeque::new(),
            resuming: None,
            history: [0; HISTORY],
            countdowns: [0; COUNTDOWNS],
        };
        // Starting anywhere in a period gives short threads and cold code their share of samples.
        let period = header.period.load(Relaxed);
        thread.countdowns = std::array::from_fn(|_| 1 + thread.random_below(period) as u32);
        Some(thread)
    }

    pub fn leave_handler(&mut self) {
        self.stop();
        self.resuming = self.interruptions.pop_back();
    }

    /// Takes back the stop in `state` when the next block runs.
    pub fn resume_at(&mut self, state: u64) {
        self.resuming = Some(Interruption { state, by_fault: false });
    }

    /// Ends the current range without a branch, and returns the state that it ended in.
    fn stop(&mut self) -> u64 {
        self.count_log();
        let state = self.state;
        if state != NOWHERE {
            self.count(state, Step::STOP, 1);
        }
        self.set_state::<false>(NOWHERE);
        (self.next, self.again, self.target, self.floor) = (0, 0, 0, self.taken);
        state
    }

    #[inline(always)]
    fn count(&mut self, state: u64, key: u32, change: i64) {
        if let Some(step) = self.table.entry(self.arena, state, key) {
            step.count.store(step.count.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
    }

    /// Moves the branches in the log to the table.
    #[cold]
    #[inline(never)]
    extern "C" fn count_log(&mut self) {
        let log = &self.table.lane.log[..=std::mem::take(&mut self.logged)];
        for two in log.windows(2) {
            let (state, to) = (two[0].load(Relaxed), unpair(two[1].load(Relaxed)).0);
            two[0].store(NOWHERE, Relaxed);
            self.count(state, to, 1);
        }
        log[log.len() - 1].store(NOWHERE, Relaxed);
        self.set_state::<false>(self.state);
    }

    #[inline(always)]
    fn set_state<const SAMPLED: bool>(&mut self, state: u64) {
        self.state = state;
        if !SAMPLED {
            self.table.lane.log[self.logged % LOG_WORDS].store(state, Relaxed);
        }
    }

    #[inline(always)]
    fn try_usual<const SAMPLED: bool>(&mut self, block: &Block) -> bool {
        if block.start == self.next {
            self.enter::<SAMPLED>(unpair(self.state).0, block);
        } else if block.start == self.target
            || self.target == Block::ANYWHERE
                && block.start != self.again
                && !signals::may_be_handler(block.start)
        {
            self.branch::<SAMPLED>(block);
        } else if block.start == self.again {
            self.enter::<SAMPLED>(unpair(self.state).0, block);
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn enter<const SAMPLED: bool>(&mut self, range_start: Id, block: &Block) {
        self.set_state::<SAMPLED>(pair(range_start, self.arena.id(block)));
        (self.next, self.again, self.target) = (block.next, block.again, block.target);
    }

    #[inline(always)]
    fn branch<const SAMPLED: bool>(&mut self, block: &Block) {
        let (from, to) = (unpair(self.state).1, self.arena.id(block));
        if SAMPLED {
            self.enter::<SAMPLED>(to, block);
            self.history[self.taken as usize % HISTORY] = pair(from, to);
            self.taken += 1;
            let site = from as usize / ITEM_ALIGNMENT % COUNTDOWNS;
            self.countdowns[site] -= 1;
            if self.countdowns[site] == 0 {
                self.sample(site);
            }
        } else {
            self.logged += 1;
            self.enter::<SAMPLED>(to, block);
            if self.logged == LOG_WORDS - 1 {
                self.count_log();
            }
        }
    }

    /// Works out what it means that `block` runs next.
    fn work_out<const SAMPLED: bool>(&mut self, block: &Block) {
        let resumed = self.resuming.take().filter(|resumed| resumed.state != NOWHERE);
        if let Some(Interruption { state, .. }) = resumed {
            self.count(state, Step::STOP, -1);
            self.set_state::<SAMPLED>(state);
        }
        let (id, (range_start, previous)) = (self.arena.id(block), unpair(self.state));
        let flow = match self.state {
            NOWHERE => Flow::Break,
            _ => classify(self.arena.get(previous), block, resumed.is_some_and(|r| r.by_fault)),
        };
        match flow {
            Flow::FallThrough => self.enter::<SAMPLED>(range_start, block),
            Flow::Branch => self.branch::<SAMPLED>(block),
            Flow::Break => {
                if self.interruptions.len() == MAX_INTERRUPTIONS {
                    self.interruptions.pop_front();
                }
                let (state, by_fault) = (self.stop(), signals::handles_faults(block.start));
                self.interruptions.push_back(Interruption { state, by_fault });
                self.count(NOWHERE, id + Step::START, 1);
                self.enter::<SAMPLED>(id, block);
            }
        }
    }

    /// Queues the latest branches for the recorder.
    #[cold]
    #[inline(never)]
    extern "C" fn sample(&mut self, site: usize) {
        let (arena, lane) = (self.arena, self.table.lane);
        let header = arena.header();
        // Jitter keeps the samples from falling into step with a loop.
        let reach = header.period.load(Relaxed) / 2;
        self.countdowns[site] =
            (header.period.load(Relaxed) - reach + self.random_below(2 * reach + 1)) as u32;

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

/// How control got from one block to the other.
fn classify(from: &Block, to: &Block, after_fault: bool) -> Flow {
    // Such as an instruction that faulted, or that QEMU had to try again on its own.
    let repeats = (from.start..=from.last).contains(&to.start);
    match from.ending {
        _ if to.start == from.next || to.start == from.again => Flow::FallThrough,
        _ if after_fault && repeats => Flow::FallThrough,
        CONDITIONAL | DIRECT if to.start == from.target => Flow::Branch,
        ending if signals::is_handler(to.start) => {
            let called = ending == INDIRECT && !signals::may_be_delivery(to.start);
            if called { Flow::Branch } else { Flow::Break }
        }
        PLAIN | CONDITIONAL | DIRECT if repeats => Flow::FallThrough,
        PLAIN | CONDITIONAL | DIRECT => Flow::Break,
        _ => Flow::Branch,
    }
}
