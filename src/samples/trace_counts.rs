//! Counts each branch with the range after it. This is the innermost loop of reading a recording,
//! so a slot holds its key and its count in 16 bytes, and one comparison checks both.

use rustc_hash::FxHashMap;

use super::reading::add;
use super::spots::Spot;

const FIRST_SLOTS: usize = 1 << 10;
/// The most that a slot can count.
const FULL: u64 = if cfg!(test) { 3 } else { (1 << 30) - 1 };
const MISPREDICTED: u64 = 1 << 30;
const NEWEST: u64 = 1 << 31;

/// A branch and the range after it. In a slot, its lowest bits are its count.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(align(16))]
pub struct Trace {
    /// 0 in an empty slot: no branch that is counted has both ends outside.
    branch: u64,
    rest: u64,
}

impl Trace {
    #[inline]
    pub fn new([from, to, end]: [Spot; 3], mispredicted: bool, is_newest: bool) -> Self {
        let flags = (MISPREDICTED * u64::from(mispredicted)) | (NEWEST * u64::from(is_newest));
        Self { branch: u64::from(from) << 32 | u64::from(to), rest: u64::from(end) << 32 | flags }
    }

    /// The branch's source and target, and the range's end.
    pub fn spots(self) -> [Spot; 3] {
        [self.branch >> 32, self.branch, self.rest >> 32].map(|spot| spot as Spot)
    }

    pub fn is_mispredicted(self) -> bool {
        self.rest & MISPREDICTED != 0
    }

    /// Whether the branch ended its stack.
    pub fn is_newest(self) -> bool {
        self.rest & NEWEST != 0
    }

    /// A slot's trace and count.
    fn split(self) -> (Self, u64) {
        (Self { rest: self.rest & !FULL, ..self }, self.rest & FULL)
    }

    #[inline]
    fn home(self) -> usize {
        ((self.branch ^ self.rest >> 13).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 38) as usize
    }
}

pub struct TraceCounts {
    /// Open addressing, with a power of two of slots.
    slots: Vec<Trace>,
    filled: usize,
    /// What does not fit into a slot.
    large: FxHashMap<Trace, u64>,
}

impl Default for TraceCounts {
    fn default() -> Self {
        let slots = vec![Trace::default(); FIRST_SLOTS];
        Self { slots, filled: 0, large: FxHashMap::default() }
    }
}

impl TraceCounts {
    #[inline]
    pub fn add(&mut self, trace: Trace, weight: u64) {
        if weight != 1 {
            add(&mut self.large, trace, weight);
        } else if !self.known().count(trace) {
            self.insert(trace);
        }
    }

    #[inline]
    pub fn known(&mut self) -> Known<'_> {
        Known(&mut self.slots)
    }

    /// Counts a trace that has no slot yet, or a full one.
    #[cold]
    fn insert(&mut self, trace: Trace) {
        if self.filled * 3 > self.slots.len() {
            let mut slots = vec![Trace::default(); 2 * self.slots.len()];
            for &slot in self.slots.iter().filter(|slot| slot.branch != 0) {
                *slot_for(&mut slots, slot.split().0) = slot;
            }
            self.slots = slots;
        }
        let slot = slot_for(&mut self.slots, trace);
        self.filled += usize::from(slot.branch == 0);
        add(&mut self.large, trace, slot.split().1);
        *slot = Trace { rest: trace.rest + 1, ..trace };
    }

    /// A trace may come more than once.
    pub fn iter(&self) -> impl Iterator<Item = (Trace, u64)> {
        let slots = self.slots.iter().filter(|slot| slot.branch != 0).map(|slot| slot.split());
        slots.chain(self.large.iter().map(|(&trace, &count)| (trace, count)))
    }
}

/// The trace's slot, or the empty one where it belongs.
fn slot_for(slots: &mut [Trace], trace: Trace) -> &mut Trace {
    let mut at = trace.home() & (slots.len() - 1);
    while slots[at].split().0 != trace && slots[at].branch != 0 {
        at = (at + 1) & (slots.len() - 1);
    }
    &mut slots[at]
}

/// The slots alone, which a loop can keep in registers.
pub struct Known<'a>(&'a mut [Trace]);

impl Known<'_> {
    /// Counts a trace once, unless it has no slot yet or a full one.
    #[inline]
    pub fn count(&mut self, trace: Trace) -> bool {
        let mut at = trace.home();
        loop {
            let Some(slot) = self.0.get_mut(at & self.0.len().wrapping_sub(1)) else {
                return false;
            };
            if slot.branch == trace.branch && slot.rest.wrapping_sub(trace.rest) < FULL {
                slot.rest += 1;
                return true;
            }
            if slot.branch == 0 {
                return false;
            }
            at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_survive_growth_full_slots_and_weights() {
        let (mut counts, mut expected) = (TraceCounts::default(), FxHashMap::default());
        for sample in 0..3000u32 {
            let trace =
                |at: u32| Trace::new([at % 41, 1 + at % 59, at % 2], at.is_multiple_of(7), at == 9);
            let weight = if sample % 100 == 0 { 1 << 40 } else { 1 };
            for trace in (sample..sample + 9).map(trace) {
                add(&mut expected, trace, weight);
                counts.add(trace, weight);
            }
        }
        let mut found = FxHashMap::default();
        counts.iter().for_each(|(trace, count)| add(&mut found, trace, count));
        assert!(found == expected && found.len() > FIRST_SLOTS);
    }
}
