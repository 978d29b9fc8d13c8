//! Moves samples from the plugin's queues into perf.data while the command runs.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::{FxHashMap, FxHashSet};

use super::arena::{Arena, Block, Id, MAX_DEPTH, QUEUE_WORDS, unpair};
use super::mapped::Mappings;
use super::perf_data::{Task, Writer};

pub struct Sampler {
    pub writer: Writer,
    pub samples: u64,
    name: Vec<u8>,
    named: FxHashSet<Task>,
    /// For each process, the positions of the mappings that a reader of the file now believes in.
    announced: FxHashMap<u32, Vec<usize>>,
    mappings_seen: usize,
}

impl Sampler {
    /// `name` is what every thread will be called.
    pub fn new(writer: Writer, name: &[u8]) -> Self {
        let (named, announced) = Default::default();
        Self { writer, samples: 0, name: name.to_vec(), named, announced, mappings_seen: 0 }
    }

    /// Writes what has been queued, and returns whether any queue was filling fast.
    pub fn drain(&mut self, arena: Arena<'_>, mappings: &mut Mappings) -> io::Result<bool> {
        // Before the mappings are read, so that they cover all of these samples.
        let lanes = arena.items(&arena.header().lanes);
        let lanes: Vec<_> = lanes.map(|(_, l)| (l, l.words_written.load(Acquire))).collect();
        mappings.update(arena);
        for position in self.mappings_seen..mappings.all.len() {
            self.announce(mappings.all[position].pid, position, mappings)?;
        }
        self.mappings_seen = mappings.all.len();

        let (earlier_samples, mut busy) = (self.samples, false);
        let mut branches = Vec::new();
        for (lane, end) in lanes {
            let queue = arena.array::<AtomicU64>(lane.queue);
            let word = |position: u64| queue[position as usize % QUEUE_WORDS].load(Relaxed);
            let mut position = lane.words_read.load(Relaxed);
            busy |= end - position > QUEUE_WORDS as u64 / 4;
            while position < end {
                let (pid, tid) = unpair(word(position));
                let depth = word(position + 1).min(MAX_DEPTH.into());
                let mut latest: Id = 0;
                branches.clear();
                for entry in (position + 2..).take(depth as usize) {
                    let (from, to) = unpair(word(entry));
                    let [from, to] = [from, to].map(|id| arena.get::<Block>(id));
                    for block in [to, from] {
                        if std::mem::replace(&mut latest, block.mapping) != block.mapping
                            && let Some(mapping) = mappings.position(block.mapping)
                        {
                            self.announce(pid, mapping, mappings)?;
                        }
                    }
                    branches.push([from.last, to.start]);
                }
                self.introduce(Task { pid, tid })?;
                self.writer.sample(Task { pid, tid }, &branches)?;
                self.samples += 1;
                position += 2 + depth;
            }
            lane.words_read.store(end, Release);
        }
        if self.samples > earlier_samples {
            self.writer.end_round()?;
        }
        Ok(busy)
    }

    fn introduce(&mut self, task: Task) -> io::Result<()> {
        if self.named.insert(task) { self.writer.comm(task, &self.name) } else { Ok(()) }
    }

    /// Makes sure that readers know of a mapping. They may not in a forked child, or if another
    /// library has had its addresses.
    fn announce(&mut self, pid: u32, position: usize, mappings: &Mappings) -> io::Result<()> {
        let announced = self.announced.entry(pid).or_default();
        if announced.contains(&position) {
            return Ok(());
        }
        let mapped = &mappings.all[position];
        announced.retain(|&other| {
            let other = &mappings.all[other].addresses;
            other.end <= mapped.addresses.start || mapped.addresses.end <= other.start
        });
        announced.push(position);
        self.introduce(Task { pid, tid: pid })?;
        self.writer.mmap(pid, mapped)
    }
}
