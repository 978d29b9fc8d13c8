//! A lane's hash table of steps, which both counts them and remembers how each was classified.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::api;
use super::arena::{Arena, Lane, QUEUE_WORDS, Span, Step};

const FIRST_SLOTS: usize = 1 << 10;

/// Open addressing, with a power of two of slots. Kept sparse, since a collision on a hot step
/// costs a mispredicted branch each time.
pub struct Table {
    slots: &'static [Step],
    filled: usize,
    pub lane: Option<&'static Lane>,
}

impl Table {
    /// Finds nothing, and has no lane.
    pub const NONE: Self = Self { slots: &[], filled: 0, lane: None };

    /// Takes a free lane, with what earlier threads counted in it, or else a new one.
    pub fn claim(arena: Arena<'static>) -> Option<Self> {
        let (header, pid) = (arena.header(), std::process::id());
        let take = |lane: &&Lane| lane.owner.compare_exchange(0, pid, Acquire, Relaxed).is_ok();
        let lane = arena.items(&header.lanes).map(|(_, lane)| lane).find(take).or_else(|| {
            let mut lane = Lane::default();
            lane.owner = pid.into();
            lane.queue = arena.allocate::<std::sync::atomic::AtomicU64>(QUEUE_WORDS)?;
            lane.set_table(arena.allocate::<Step>(FIRST_SLOTS)?);
            Some(arena.get(arena.push(&header.lanes, lane)?))
        })?;
        let slots = arena.array::<Step>(lane.table());
        let filled = slots.iter().filter(|step| step.key.load(Relaxed) != 0).count();
        Some(Self { slots, filled, lane: Some(lane) })
    }

    /// Leaves the lane to another thread.
    pub fn release(&mut self) {
        if let Some(lane) = std::mem::replace(self, Self::NONE).lane {
            lane.owner.store(0, Release);
        }
    }

    /// The step's slot, or else the empty one where it belongs.
    #[inline(always)]
    pub fn find(&self, state: u64, key: u32) -> Result<&'static Step, Option<&'static Step>> {
        let mixed = (state ^ u64::from(key) << 15).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut index = (mixed >> 37) as usize;
        loop {
            let step = self.slots.get(index & self.slots.len().wrapping_sub(1)).ok_or(None)?;
            let found = step.key.load(Relaxed);
            if found == key && step.state.load(Relaxed) == state {
                return Ok(step);
            }
            if found == 0 {
                return Err(Some(step));
            }
            index += 1;
        }
    }

    /// The step's slot, made if need be. `None` if the arena is full.
    pub fn entry(
        &mut self,
        arena: Arena<'static>,
        (state, key): (u64, u32),
        (next_state, taken): (u64, u32),
    ) -> Option<&'static Step> {
        if self.filled * 4 > self.slots.len() {
            self.grow(arena)?;
        }
        self.find(state, key)
            .or_else(|empty| {
                let step = empty.ok_or(())?;
                step.state.store(state, Relaxed);
                step.next_state.store(next_state, Relaxed);
                step.taken.store(taken, Relaxed);
                step.key.store(key, Release);
                self.filled += 1;
                Ok::<_, ()>(step)
            })
            .ok()
    }

    fn grow(&mut self, arena: Arena<'static>) -> Option<()> {
        let span: Span = arena.allocate::<Step>(self.slots.len() * 2)?;
        let old = std::mem::replace(&mut self.slots, arena.array(span));
        self.filled = 0;
        for step in old.iter().filter(|step| step.key.load(Relaxed) != 0) {
            let name = (step.state.load(Relaxed), step.key.load(Relaxed));
            let outcome = (step.next_state.load(Relaxed), step.taken.load(Relaxed));
            self.entry(arena, name, outcome)?.count.store(step.count.load(Relaxed), Relaxed);
        }
        self.lane?.set_table(span);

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
