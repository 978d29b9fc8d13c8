//! A lane's hash table of steps.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::api;
use super::arena::{Arena, Lane, QUEUE_WORDS, Step};

const FIRST_SLOTS: usize = 1 << 10;

/// Open addressing, with a power of two of slots. Kept sparse, since a collision on a hot step
/// costs a mispredicted branch each time.
pub struct Table {
    slots: &'static [Step],
    filled: usize,
    pub lane: &'static Lane,
}

impl Table {
    /// Takes a free lane, with what earlier threads counted in it, or else a new one.
    pub fn claim(arena: Arena<'static>) -> Option<Self> {
        let (header, pid) = (arena.header(), std::process::id());
        let take = |lane: &&Lane| lane.owner.compare_exchange(0, pid, Acquire, Relaxed).is_ok();
        let lane = arena.items(&header.lanes).map(|(_, lane)| lane).find(take).or_else(|| {
            let lane = Lane::new(pid, arena.allocate::<AtomicU64>(QUEUE_WORDS)?);
            lane.set_table(arena.allocate::<Step>(FIRST_SLOTS)?);
            Some(arena.get(arena.push(&header.lanes, lane)?))
        })?;
        let slots = arena.array::<Step>(lane.table());
        let filled = slots.iter().filter(|step| step.key.load(Relaxed) != 0).count();
        Some(Self { slots, filled, lane })
    }

    /// The slots that a step may be in, in order.
    #[inline(always)]
    fn probe(&self, state: u64, key: u32) -> impl Iterator<Item = &'static Step> + use<> {
        let (mixed, slots) =
            ((state ^ u64::from(key) << 15).wrapping_mul(0x9e37_79b9_7f4a_7c15), self.slots);
        ((mixed >> 37) as usize..).map(move |index| &slots[index & (slots.len() - 1)])
    }

    /// The step's slot, made if need be. `None` if the arena is full.
    #[inline(always)]
    pub fn entry(&mut self, arena: Arena<'static>, state: u64, key: u32) -> Option<&'static Step> {
        for step in self.probe(state, key) {
            match step.key.load(Relaxed) {
                0 => break,
                found if found == key && step.state.load(Relaxed) == state => return Some(step),
                _ => {}
            }
        }
        self.insert(arena, state, key)
    }

    #[cold]
    fn insert(&mut self, arena: Arena<'static>, state: u64, key: u32) -> Option<&'static Step> {
        if self.filled * 4 > self.slots.len() {
            self.grow(arena)?;
        }
        let empty = self.probe(state, key).find(|step| step.key.load(Relaxed) == 0)?;
        empty.state.store(state, Relaxed);
        empty.key.store(key, Release);
        self.filled += 1;
        Some(empty)
    }

    fn grow(&mut self, arena: Arena<'static>) -> Option<()> {
        let span = arena.allocate::<Step>(self.slots.len() * 2)?;
        let old = std::mem::replace(&mut self.slots, arena.array(span));
        self.filled = 0;
        for step in old.iter().filter(|step| step.key.load(Relaxed) != 0) {
            let moved = self.insert(arena, step.state.load(Relaxed), step.key.load(Relaxed))?;
            moved.count.store(step.count.load(Relaxed), Relaxed);
        }
        self.lane.set_table(span);

        // Whole pages on any host.
        const PAGE: usize = 1 << 16;
        let old = old.as_ptr_range();
        let start = (old.start as usize).next_multiple_of(PAGE);
        let length = (old.end as usize / PAGE * PAGE).saturating_sub(start);
        // SAFETY: this only zeroes slots that we no longer use, and zeros are empty slots.
        unsafe { api::madvise(start as _, length, api::MADV_REMOVE) };
        Some(())
    }
}
