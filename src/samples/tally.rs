//! Sums samples. Every entry of every branch stack passes through [`Tally::add_stack`].

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::Request;
use super::processes::{ModuleIndex, Moment, Processes, View, most_like};
use super::reading::{Fate, Method, Reading, Taken, Traces, add};
use super::spots::{Evidence, OUTSIDE, Spot, Spots};
use super::subject::{Likeness, Module};
use super::trace_counts::{Known, Trace, TraceCounts};
use crate::error::{Error, Result};

/// One entry of a branch stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub from: u64,
    pub to: u64,
    pub mispredicted: bool,
    pub not_taken: bool,
}

/// What a sample says besides its branch stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    pub moment: Moment,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub comm: Option<&'a [u8]>,
    pub ip: Option<u64>,
    /// How many equal samples it stands for.
    pub weight: u64,
}

/// Stands for code that the text only names: this, plus a name's position times 2^40, plus a
/// bare number. No machine has such addresses.
const NAMED: u64 = 1 << 62;
const NAMED_BITS: u32 = 40;
const KERNEL: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Whereabouts {
    #[default]
    Unmapped,
    Kernel,
    Module(ModuleIndex),
    /// A position in [`Tally::names`].
    Named(u32),
}

/// Addresses that turn into spots by one rule.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    start: u64,
    size: u64,
    first: Spot,
    /// All ones in a subject, and elsewhere zero, so that translating does not branch.
    mask: u32,
    owner: Option<(usize, Evidence)>,
    whereabouts: Whereabouts,
}

impl Window {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    fn spot(&self, address: u64) -> Spot {
        self.first + (address.wrapping_sub(self.start) as u32 & self.mask)
    }

    /// Counts entries for as long as they are known, taken and in this window, and returns how many
    /// that was. It calls nothing, so all that it needs stays in registers.
    #[inline(never)]
    fn count_usual<T>(
        self,
        stack: &[T],
        read: impl Fn(&T) -> Entry,
        range_end: &mut Spot,
        mut known: Known,
    ) -> usize {
        let is_usual =
            |entry: Entry| self.holds(entry.from) && self.holds(entry.to) && !entry.not_taken;
        if self.owner.is_none() {
            return stack.iter().take_while(|item| is_usual(read(item))).count();
        }
        let (mut counted, mut end) = (0, *range_end);
        while let Some(entry) = stack.get(counted).map(&read)
            && is_usual(entry)
        {
            let spot = |address: u64| self.first + (address - self.start) as Spot;
            let (from, to) = (spot(entry.from), spot(entry.to));
            if !known.count(Trace::new([from, to, end], entry.mispredicted, false)) {
                break;
            }
            (counted, end) = (counted + 1, from);
        }
        *range_end = end;
        counted
    }
}

/// All that decides a sample's fate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Outline {
    has_stack: bool,
    whereabouts: Whereabouts,
    touched: Vec<(usize, Evidence)>,
}

/// What all threads read.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub request: Request<'a>,
    pub processes: &'a Processes<'a>,
    pub spots: &'a Spots,
}

/// One thread's sums.
#[derive(Default)]
pub(super) struct Tally {
    traces: TraceCounts,
    mispredicted_fall_throughs: FxHashMap<Spot, u64>,
    hits: FxHashMap<Spot, u64>,
    outlines: FxHashMap<Outline, u64>,
    /// A run of samples with one outline, which `outlines` does not have yet.
    latest: (Outline, u64),
    refused: FxHashMap<Fate, u64>,
    /// Samples that lack what the filter asks about.
    anonymous: u64,

    /// The files that text has named, with the subject that each is.
    names: Vec<(Vec<u8>, Option<usize>)>,
    by_name: FxHashMap<Vec<u8>, u32>,
    view: View,
    /// The view's most recently found windows.
    windows: Vec<Window>,
    /// Of the sample being added.
    outline: Outline,
}

impl Tally {
    pub fn refuse(&mut self, fate: Fate, count: u64) {
        add(&mut self.refused, fate, count);
    }

    /// Turns to a sample's process, unless the filter leaves it out.
    pub fn admit(&mut self, context: Context, sample: &Sample) -> bool {
        let Context { processes, request: Request { filter, .. }, .. } = context;
        let pid = sample.pid.or_else(|| {
            sample.tid.map(|tid| processes.process_of(tid, sample.moment).unwrap_or(tid))
        });
        if !filter.is_empty() {
            let of = |id: Option<u32>| processes.comm(id?, sample.moment);
            let comms = [sample.comm, of(sample.tid), of(pid)];
            // The kernel keeps 15 bytes of a name.
            let is_wanted = |comm: &[u8]| {
                let kept = |name: &[u8]| name.len().min(15);
                filter
                    .comms
                    .iter()
                    .map(String::as_bytes)
                    .any(|n| n[..kept(n)] == comm[..kept(comm)])
            };
            let (by_pid, by_comm) = (!filter.pids.is_empty(), !filter.comms.is_empty());
            if by_pid && pid.is_none() || by_comm && comms == [None; 3] {
                self.anonymous = self.anonymous.saturating_add(sample.weight);
            }
            if by_pid && !pid.is_some_and(|pid| filter.pids.contains(&pid))
                || by_comm && !comms.into_iter().flatten().any(is_wanted)
            {
                self.refuse(Fate::Filtered, sample.weight);
                return false;
            }
        }
        let view = processes.view(pid, sample.moment);
        if view != self.view {
            self.view = view;
            self.windows.clear();
        }
        true
    }

    /// Adds the sample last admitted. Its entries come newest first.
    #[inline]
    pub fn add_stack<T>(
        &mut self,
        context: Context,
        sample: &Sample,
        mut stack: &[T],
        read: impl Fn(&T) -> Entry + Copy,
    ) {
        if stack.is_empty() {
            return self.refuse(Fate::NoBranchStack, sample.weight);
        }
        let (mut window, mut range_end, mut is_newest) = (Window::default(), OUTSIDE, true);
        while let Some(entry) = stack.split_off_first().map(read) {
            let [from, to] = [entry.from, entry.to].map(|address| {
                if !window.holds(address) {
                    window = self.touch(context, address);
                }
                window.spot(address)
            });
            if entry.not_taken {
                if entry.mispredicted {
                    add(&mut self.mispredicted_fall_throughs, from, sample.weight);
                }
            } else if from | to != OUTSIDE {
                let trace = Trace::new([from, to, range_end], entry.mispredicted, is_newest);
                self.traces.add(trace, sample.weight);
                range_end = from;
            }
            is_newest &= entry.not_taken;
            if !is_newest && sample.weight == 1 {
                stack =
                    &stack[window.count_usual(stack, read, &mut range_end, self.traces.known())..];
            }
        }
        // The IP may have run on into a subject that the stack says nothing of.
        if let Some(ip) = sample.ip.map(|ip| self.window(context, ip))
            && ip.owner.is_none()
            && ip.whereabouts != Whereabouts::Unmapped
        {
            self.outline.whereabouts = ip.whereabouts;
        }
        self.close(true, sample.weight);
    }

    /// Adds the sample last admitted, which has no branch stack.
    pub fn add_plain(&mut self, context: Context, ip: u64, weight: u64) {
        let window = self.touch(context, ip);
        add(&mut self.hits, window.spot(ip), weight);
        self.close(false, weight);
    }

    fn close(&mut self, has_stack: bool, weight: u64) {
        self.outline.has_stack = has_stack;
        let (latest, count) = &mut self.latest;
        if *latest != self.outline {
            match self.outlines.get_mut(latest) {
                Some(sum) => *sum = sum.saturating_add(*count),
                None => add(&mut self.outlines, latest.clone(), *count),
            }
            std::mem::swap(latest, &mut self.outline);
            *count = 0;
        }
        *count = count.saturating_add(weight);
        self.outline.touched.clear();
        self.outline.whereabouts = Whereabouts::Unmapped;
    }

    /// What to add in place of a number that the text says is in the file `name`.
    pub fn named(&mut self, context: Context, number: u64, name: &[u8]) -> u64 {
        let is_mapped = matches!(self.window(context, number).whereabouts,
            Whereabouts::Module(module) if context.processes.modules[module].module.path == name);
        if is_mapped || number >= KERNEL || name == b"[unknown]" {
            return number;
        }
        let position = self.by_name.get(name).copied().unwrap_or_else(|| {
            let module = Module { path: name.to_vec(), ..Module::default() };
            let (subject, likeness) = most_like(context.request.subjects, &module);
            let position = self.names.len() as u32;
            self.by_name.insert(module.path.clone(), position);
            self.names.push((module.path, (likeness >= Likeness::Likely).then_some(subject)));
            self.windows.clear();
            position
        });
        let is_subject = self.names[position as usize].1.is_some();
        match number >> NAMED_BITS {
            0 => NAMED | u64::from(position) << NAMED_BITS | number,
            // A subject's run-time address, which only a mapping can explain.
            _ if is_subject => number,
            _ => NAMED | u64::from(position) << NAMED_BITS,
        }
    }

    #[inline]
    fn touch(&mut self, context: Context, address: u64) -> Window {
        let window = self.window(context, address);
        if let Some(owner) = window.owner.filter(|owner| !self.outline.touched.contains(owner)) {
            self.outline.touched.push(owner);
        }
        if self.outline.whereabouts == Whereabouts::Unmapped {
            self.outline.whereabouts = window.whereabouts;
        }
        window
    }

    #[inline]
    fn window(&mut self, context: Context, address: u64) -> Window {
        const KEPT: usize = 12;
        if let Some(&window) = self.windows.iter().find(|window| window.holds(address)) {
            return window;
        }
        let window = self.find_window(context, address);
        if self.windows.len() == KEPT {
            self.windows.remove(0);
        }
        self.windows.push(window);
        window
    }

    #[cold]
    fn find_window(&self, context: Context, address: u64) -> Window {
        let Context { processes, spots, request: Request { subjects, .. } } = context;
        // Each case gives the addresses around, whose code they may be, and their numbers there.
        let (mut around, whereabouts, owner, to_number) = if address >= KERNEL {
            (KERNEL..u64::MAX, Whereabouts::Kernel, None, 0)
        } else if address >= NAMED {
            let start = address >> NAMED_BITS << NAMED_BITS;
            let position = ((address - NAMED) >> NAMED_BITS) as u32;
            let name = self.names.get(position as usize);
            let owner = name.and_then(|(_, subject)| Some(((*subject)?, Evidence::Bare)));
            let whereabouts = name.map_or(Whereabouts::Unmapped, |_| Whereabouts::Named(position));
            (start..start + (1 << NAMED_BITS), whereabouts, owner, start.wrapping_neg())
        } else {
            let (around, mapping) = processes.look_up(self.view, address);
            let around = around.start..around.end.min(NAMED);
            if let Some(mapping) = mapping {
                let known = &processes.modules[mapping.module];
                let owner = match known.likeness {
                    Likeness::Sure => Some((known.subject, Evidence::Sure)),
                    Likeness::Likely => Some((known.subject, Evidence::Likely)),
                    _ => None,
                };
                (around, Whereabouts::Module(mapping.module), owner, mapping.to_offset)
            } else {
                let only = if subjects.len() == 1 {
                    Some(0)
                } else {
                    subjects.iter().position(|s| s.fixed)
                };
                (around, Whereabouts::Unmapped, only.map(|subject| (subject, Evidence::Bare)), 0)
            }
        };
        let number = address.wrapping_add(to_number);
        let regions = owner.map_or(&[][..], |(subject, evidence)| spots.regions(subject, evidence));
        // A mapping whose offsets wrap around would otherwise give windows that overlap.
        let bounds = regions.iter().flat_map(|region| [region.numbers.start, region.numbers.end]);
        for bound in bounds.chain([0, u64::MAX]) {
            if bound <= number {
                around.start = around.start.max(address.saturating_sub(number - bound));
            } else {
                around.end = around.end.min(address.saturating_add(bound - number));
            }
        }
        let size = around.end.saturating_sub(around.start);
        let outside = Window { start: around.start, size, whereabouts, ..Window::default() };
        match regions.iter().find(|region| region.numbers.contains(&number)) {
            Some(region) => {
                let skipped = number - region.numbers.start - (address - around.start);
                Window { first: region.first + skipped as u32, mask: u32::MAX, owner, ..outside }
            }
            None => outside,
        }
    }
}

/// A tally for each of the pool's threads.
pub(super) struct Tallies(Vec<Mutex<Tally>>);

impl Tallies {
    pub fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::default()).collect())
    }

    pub fn mine(&self) -> MutexGuard<'_, Tally> {
        let tally = &self.0[rayon::current_thread_index().unwrap_or(0) % self.0.len()];
        tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the samples say of each subject.
    pub fn finish(self, context: Context) -> Result<Vec<Reading>> {
        let unlock = |tally: Mutex<Tally>| {
            let mut tally = tally.into_inner().unwrap_or_else(PoisonError::into_inner);
            let (outline, count) = std::mem::take(&mut tally.latest);
            add(&mut tally.outlines, outline, count);
            tally
        };
        let tallies: Vec<_> = self.0.into_iter().map(unlock).collect();
        let outlines = || tallies.iter().flat_map(|tally| tally.outlines.keys());
        if outlines().next().is_none() && tallies.iter().any(|tally| tally.anonymous != 0) {
            return Err(Error::usage(
                "the samples do not name their processes, as --pid and --comm need",
            )
            .advise("print them with `perf script --show-mmap-events -F comm,pid,ip,brstack`"));
        }
        let has_stacks = outlines().any(|outline| outline.has_stack);
        let mut best = vec![Evidence::Bare; context.request.subjects.len()];
        for outline in outlines().filter(|outline| outline.has_stack == has_stacks) {
            for &(subject, evidence) in &outline.touched {
                best[subject] = best[subject].max(evidence);
            }
        }
        let reading = |owner| reading(&tallies, context, has_stacks, owner);
        Ok(best.into_iter().enumerate().map(reading).collect())
    }
}

fn reading(
    tallies: &[Tally],
    context: Context,
    has_stacks: bool,
    owner: (usize, Evidence),
) -> Reading {
    let (subject, modules) = (&context.request.subjects[owner.0], &context.processes.modules);
    let traces = |address: &dyn Fn(u64) -> _| {
        collect(tallies, has_stacks, |spot| {
            let (region, number) = context.spots.locate(spot)?;
            ((region.subject, region.evidence) == owner).then(|| address(number)).flatten()
        })
    };
    let by_offset = traces(&|offset| subject.address_at(offset));
    let (traces, as_offsets) = if owner.1 == Evidence::Bare {
        let by_address = traces(&|address| subject.holding(address));
        let differs = by_offset != by_address && !by_offset.is_empty();
        (by_address, differs.then_some(by_offset))
    } else {
        (by_offset, None)
    };
    let other = modules.iter().find(|m| m.subject == owner.0 && m.likeness == Likeness::OtherBuild);
    let mut reading = Reading {
        method: if has_stacks { Method::BranchStacks } else { Method::Plain },
        traces,
        as_offsets,
        has_mappings: !modules.is_empty(),
        other_build: other.map(|known| (known.module.name(), known.module.build_id.clone())),
        ..Reading::default()
    };
    for tally in tallies {
        for (fate, &count) in &tally.refused {
            reading.account.add(fate.clone(), count);
        }
        for (outline, &count) in &tally.outlines {
            let is_touched = outline.touched.contains(&owner);
            let fate = match outline.whereabouts {
                _ if is_touched && outline.has_stack == has_stacks => Fate::Used,
                _ if is_touched => Fate::NoBranchStack,
                Whereabouts::Unmapped => Fate::Unmapped,
                Whereabouts::Kernel => Fate::Kernel,
                Whereabouts::Module(module) => Fate::Elsewhere(modules[module].module.name()),
                Whereabouts::Named(name) => {
                    Fate::Elsewhere(String::from_utf8_lossy(&tally.names[name as usize].0).into())
                }
            };
            reading.account.add(fate, count);
        }
    }
    reading
}

fn collect(
    tallies: &[Tally],
    has_stacks: bool,
    address: impl Fn(Spot) -> Option<crate::program::Address>,
) -> Traces {
    let mut traces = Traces::default();
    for tally in tallies {
        for (trace, count) in tally.traces.iter() {
            let [from, to, end] = trace.spots().map(&address);
            let taken = Taken { count, mispredicted: count * u64::from(trace.is_mispredicted()) };
            match trace.is_newest() {
                true => traces.newest_branch(from, to, taken),
                false => traces.branch(from, to, taken),
            }
            traces.range(to, end, count);
        }
        let (counts, sums) = match has_stacks {
            true => (&tally.mispredicted_fall_throughs, &mut traces.mispredicted_fall_throughs),
            false => (&tally.hits, &mut traces.hits),
        };
        for (&spot, &count) in counts {
            if let Some(at) = address(spot) {
                add(sums, at, count);
            }
        }
    }
    traces
}
