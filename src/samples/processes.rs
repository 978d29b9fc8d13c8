//! What each process had mapped, and what each thread was called, at any moment of a recording.
//!
//! History is kept rather than replayed, so that samples can be read in any order and in parallel.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::subject::{Likeness, Module, Subject};
use crate::index::index;

/// A timestamp, or 0 if there are none, and then a position in the recording.
pub type Moment = (u64, u64);

index!(ModuleIndex into Known);
index!(
    /// One address space: a process from its fork or exec to its next exec.
    SpaceIndex into Space
);

/// A record that is not a sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// An executable mapping.
    Map {
        pid: u32,
        addresses: Range<u64>,
        offset: u64,
        module: Module,
    },
    Comm {
        pid: u32,
        tid: u32,
        name: Vec<u8>,
        exec: bool,
    },
    Fork {
        pid: u32,
        tid: u32,
        parent_pid: u32,
        parent_tid: u32,
    },
}

/// A module, and the subject that it is most like.
pub struct Known {
    pub module: Module,
    pub subject: usize,
    pub likeness: Likeness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub module: ModuleIndex,
    /// What to add to an address, wrapping, to get a file offset.
    pub to_offset: u64,
}

/// Values with the moments from which they hold, in order.
#[derive(Clone)]
struct History<T>(Vec<(Moment, T)>);

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> History<T> {
    fn changes_until(&self, now: Moment) -> usize {
        // Nearly every sample comes after the last change.
        if self.0.last().is_none_or(|(since, _)| *since <= now) {
            return self.0.len();
        }
        self.0.partition_point(|(since, _)| *since <= now)
    }

    fn at(&self, now: Moment) -> Option<&T> {
        self.0[..self.changes_until(now)].last().map(|(_, value)| value)
    }
}

#[derive(Default)]
pub struct Space {
    /// The space that it was copied from, and when.
    parent: Option<(SpaceIndex, Moment)>,
    changes: History<()>,
    /// By first address. Each piece reaches to the next, and no mapping ends inside one.
    pieces: BTreeMap<u64, History<Mapping>>,
}

impl Space {
    fn map(&mut self, now: Moment, addresses: Range<u64>, mapping: Mapping) {
        for cut in [addresses.end, addresses.start] {
            if !self.pieces.contains_key(&cut) {
                let before = self.pieces.range(..cut).next_back().map(|(_, piece)| piece.clone());
                self.pieces.insert(cut, before.unwrap_or_default());
            }
        }
        for (_, piece) in self.pieces.range_mut(addresses) {
            if piece.0.last().is_none_or(|&(_, last)| last != mapping) {
                piece.0.push((now, mapping));
            }
        }
        self.changes.0.push((now, ()));
    }
}

/// A space at one stage of its life. Equal views map every address alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    space: SpaceIndex,
    last_change: Option<Moment>,
}

/// Holds nothing.
const EMPTY: SpaceIndex = SpaceIndex(0);
/// Holds every process's mappings, the latest on top.
const EVERYONE: SpaceIndex = SpaceIndex(1);

/// A thread's process and name.
type Thread = (u32, Option<Vec<u8>>);

pub struct Processes<'a> {
    subjects: &'a [Subject],
    /// Whether forks, and the pids of samples, may be missing, as they often are from text.
    lenient: bool,
    pub modules: Vec<Known>,
    by_module: FxHashMap<Module, ModuleIndex>,
    spaces: Vec<Space>,
    by_pid: FxHashMap<u32, History<SpaceIndex>>,
    threads: FxHashMap<u32, History<Thread>>,
}

impl<'a> Processes<'a> {
    pub fn new(subjects: &'a [Subject], lenient: bool) -> Self {
        Self {
            subjects,
            lenient,
            modules: Vec::new(),
            by_module: FxHashMap::default(),
            spaces: vec![Space::default(), Space::default()],
            by_pid: FxHashMap::default(),
            threads: FxHashMap::default(),
        }
    }

    /// Events must come in order.
    pub fn apply(&mut self, now: Moment, event: Event) {
        match event {
            Event::Map { addresses, .. } if addresses.is_empty() => {}
            Event::Map { pid, addresses, offset, module } => {
                let module = self.intern(module);
                // Only a subject's offsets matter, and without them a JIT's remappings are equal.
                let wanted = self.modules[module].likeness >= Likeness::Likely;
                let to_offset = if wanted { offset.wrapping_sub(addresses.start) } else { 0 };
                let mapping = Mapping { module, to_offset };
                let space = self.space_of(pid, now).unwrap_or_else(|| {
                    self.begin(pid, now, self.lenient.then_some((EVERYONE, now)))
                });
                self.spaces[space].map(now, addresses.clone(), mapping);
                if self.lenient {
                    self.spaces[EVERYONE].map(now, addresses, mapping);
                }
            }
            Event::Comm { pid, tid, name, exec } => {
                if exec {
                    self.begin(pid, now, None);
                }
                self.threads.entry(tid).or_default().0.push((now, (pid, Some(name))));
            }
            Event::Fork { pid, tid, parent_pid, parent_tid } => {
                if pid != parent_pid {
                    self.begin(pid, now, self.space_of(parent_pid, now).map(|space| (space, now)));
                }
                let name = self.comm(parent_tid, now).map(<[u8]>::to_vec);
                self.threads.entry(tid).or_default().0.push((now, (pid, name)));
            }
        }
    }

    fn intern(&mut self, module: Module) -> ModuleIndex {
        *self.by_module.entry(module).or_insert_with_key(|module| {
            let (subject, likeness) = most_like(self.subjects, module);
            self.modules.push(Known { module: module.clone(), subject, likeness });
            (self.modules.len() - 1).into()
        })
    }

    fn begin(&mut self, pid: u32, now: Moment, parent: Option<(SpaceIndex, Moment)>) -> SpaceIndex {
        // Skipping a parent with nothing of its own keeps a long line of forks shallow.
        let parent = parent.and_then(|(space, moment)| match &self.spaces[space] {
            Space { parent, pieces, .. } if pieces.is_empty() => *parent,
            _ => Some((space, moment)),
        });
        let space = self.spaces.len().into();
        self.spaces.push(Space { parent, ..Space::default() });
        self.by_pid.entry(pid).or_default().0.push((now, space));
        space
    }

    fn space_of(&self, pid: u32, now: Moment) -> Option<SpaceIndex> {
        self.by_pid.get(&pid)?.at(now).copied()
    }

    /// Whether an event has named this process or thread.
    pub fn knows(&self, id: u32, now: Moment) -> bool {
        self.space_of(id, now).is_some() || self.process_of(id, now).is_some()
    }

    pub fn process_of(&self, tid: u32, now: Moment) -> Option<u32> {
        Some(self.threads.get(&tid)?.at(now)?.0)
    }

    pub fn comm(&self, tid: u32, now: Moment) -> Option<&[u8]> {
        self.threads.get(&tid)?.at(now)?.1.as_deref()
    }

    pub fn view(&self, pid: Option<u32>, now: Moment) -> View {
        let unknown = if self.lenient || pid.is_none() { EVERYONE } else { EMPTY };
        let space = pid.and_then(|pid| self.space_of(pid, now)).unwrap_or(unknown);
        let changes = &self.spaces[space].changes;
        let last_change =
            changes.0[..changes.changes_until(now)].last().map(|&(moment, ())| moment);
        View { space, last_change }
    }

    /// What is mapped at `address`, and the addresses around it for which the same holds.
    pub fn look_up(&self, view: View, address: u64) -> (Range<u64>, Option<Mapping>) {
        let mut around = 0..u64::MAX;
        let mut next = Some((view.space, view.last_change));
        while let Some((space, now)) = next {
            let space = &self.spaces[space];
            let piece = space.pieces.range(..=address).next_back();
            let after = space.pieces.range(address.saturating_add(1)..).next();
            around.start = around.start.max(piece.map_or(0, |(&start, _)| start));
            around.end = around.end.min(after.map_or(u64::MAX, |(&start, _)| start));
            if let Some(&mapping) = piece.zip(now).and_then(|((_, piece), now)| piece.at(now)) {
                return (around, Some(mapping));
            }
            next = space.parent.map(|(parent, moment)| (parent, Some(moment)));
        }
        (around, None)
    }
}

/// The position of the subject that a module is most like, the first among equals.
pub fn most_like(subjects: &[Subject], module: &Module) -> (usize, Likeness) {
    let all = subjects.iter().map(|subject| subject.likeness(module)).enumerate().rev();
    all.max_by_key(|&(_, likeness)| likeness).unwrap_or((0, Likeness::Unrelated))
}
