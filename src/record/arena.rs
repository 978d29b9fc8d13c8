//! The memory that the recorder shares with the plugin in every process of the command.
//!
//! All results live here from the moment they exist, so they outlast a crash or a `SIGKILL`, and
//! the plugin holds no file descriptor that the guest could close. Nothing is locked, since any
//! writer may die at any time: an item is filled in, then published with one atomic write.
//!
//! This file is compiled into both sides, so it uses only `std`.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Only the pages that are touched take memory.
pub const ARENA_BYTES: usize = 1 << 32;
/// The length of a [`Lane`]'s queue.
pub const QUEUE_WORDS: usize = 1 << 16;
/// The length of its log.
pub const LOG_WORDS: usize = 256;
/// A cache line, which a block fits into.
pub const ITEM_ALIGNMENT: usize = align_of::<Header>();
/// The deepest branch stack.
pub const MAX_DEPTH: u32 = 128;

/// A type that may live in the arena.
///
/// # Safety
/// Every bit pattern must be a value, and fields that change once published must be atomic.
pub unsafe trait Shared {}

macro_rules! shared {
    ($($name:ty),+) => {$(
        // SAFETY: it holds only integers, and those that change are atomic.
        unsafe impl Shared for $name {}
    )+};
}
shared!(u8, AtomicU64, Header, Step, Node<Block>, Node<Mapping>, Node<Exec>, Node<Lane>);

/// The offset of an item in a [`List`]: the same in every process, and a multiple of 8. 0 is none.
pub type Id = u32;

/// Where an array lies.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Span {
    pub offset: u32,
    pub length: u32,
}

/// A list that only grows, newest first.
#[repr(C)]
pub struct List<T>(AtomicU32, PhantomData<T>);

#[repr(C)]
pub struct Node<T> {
    item: T,
    next: Id,
}

#[repr(C, align(64))]
pub struct Header {
    /// Taken branches for each sample, or 0 for no samples.
    pub period: AtomicU64,
    pub seed: AtomicU64,
    pub depth: AtomicU32,
    /// The recorder's process ID, or 0 once it no longer empties the queues.
    pub recorder: AtomicU32,
    /// How many threads have started, in all processes.
    pub threads: AtomicU32,
    /// The block that was translated last.
    pub newest_block: AtomicU32,
    /// Nonzero once the plugin has failed to read its process's mappings.
    pub maps_unreadable: AtomicU32,
    used: AtomicU64,
    pub mappings: List<Mapping>,
    pub execs: List<Exec>,
    pub lanes: List<Lane>,
    /// Hash buckets, so that a block translated again, or in another process, keeps its ID.
    pub blocks: [List<Block>; 1 << 16],
}

/// A part of a file in the guest's address space.
#[repr(C)]
pub struct Mapping {
    pub path: Span,
    pub start: u64,
    pub end: u64,
    /// An address minus its file offset, wrapping.
    pub bias: u64,
    /// The first process to run code in it.
    pub pid: u32,
}

/// One of QEMU's translation blocks: instructions in a row, of which only the last may branch.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Block {
    pub start: u64,
    /// The address of the last instruction.
    pub last: u64,
    /// The address after the last instruction, or 0 if control cannot fall through to it.
    pub next: u64,
    /// `last`, unless that may branch to itself. QEMU goes back there for a `rep` prefix, a
    /// restarted system call, and an instruction that crosses into the next page.
    pub again: u64,
    /// Where its branch goes: an address, [`Block::ANYWHERE`], or 0 if it has none.
    pub target: u64,
    /// None for code that no file holds.
    pub mapping: Id,
    /// How it ends, in the plugin's own terms.
    pub ending: u32,
}

/// A program that the guest asked to exec.
#[repr(C)]
pub struct Exec {
    pub path: Span,
    /// The attempts that did not come back with an error.
    pub count: AtomicU32,
}

/// What one thread at a time writes to. A thread that ends leaves it to the next.
#[repr(C)]
pub struct Lane {
    /// The process that is using it, or 0.
    pub owner: AtomicU32,
    /// The states (see [`Step`]) that its thread's latest ranges ended in, oldest first, and then its
    /// present one. Each was left by a branch to the next. The others are 0.
    pub log: [AtomicU64; LOG_WORDS],
    /// The [`Span`] of a hash table of [`Step`]s.
    table: AtomicU64,
    /// A ring of samples. Each is `pair(pid, tid)`, a length, and that many `pair`s of the blocks
    /// that a branch left and entered, newest first.
    pub queue: Span,
    pub words_written: AtomicU64,
    pub words_read: AtomicU64,
}

/// How often a thread in some state did something other than fall through to the next block.
///
/// A state is the `pair` of the block that began the current fall-through range and the block
/// that is running. State 0 comes before a thread's or a signal handler's first block.
#[repr(C)]
pub struct Step {
    pub state: AtomicU64,
    /// The block that it went to, plus one of the kinds below; 0 in an empty slot.
    pub key: AtomicU32,
    /// Wraps, since a stop that is taken back may have been counted in another lane.
    pub count: AtomicU64,
}

impl Step {
    /// The bits of a key that are not a block's ID. With none set, it is a taken branch.
    pub const KIND: u32 = 7;
    /// From state 0: a thread or a signal handler began.
    pub const START: u32 = 3;
    /// With no block: the thread ended or was interrupted.
    pub const STOP: u32 = 2;
}

pub fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

pub fn unpair(pair: u64) -> (u32, u32) {
    (pair as u32, (pair >> 32) as u32)
}

impl Block {
    /// The target of an indirect branch or a return. No code lies there.
    pub const ANYWHERE: u64 = u64::MAX;
}

impl Lane {
    pub fn new(owner: u32, queue: Span) -> Self {
        let [table, words_written, words_read] = Default::default();
        let log = [const { AtomicU64::new(0) }; LOG_WORDS];
        Self { owner: owner.into(), log, table, queue, words_written, words_read }
    }

    pub fn table(&self) -> Span {
        let (offset, length) = unpair(self.table.load(Acquire));
        Span { offset, length }
    }

    pub fn set_table(&self, table: Span) {
        self.table.store(pair(table.offset, table.length), Release);
    }
}

/// A view of the shared memory.
#[derive(Clone, Copy)]
pub struct Arena<'a>(NonNull<u8>, PhantomData<&'a Header>);

// SAFETY: it hands out only `Shared` types, which are made for concurrent use.
unsafe impl Send for Arena<'_> {}
// SAFETY: as above.
unsafe impl Sync for Arena<'_> {}

impl<'a> Arena<'a> {
    /// # Safety
    /// `base` must start [`ARENA_BYTES`] of writable, page-aligned memory that began as zeros,
    /// lasts for `'a`, and is used only through this type.
    pub unsafe fn new(base: NonNull<u8>) -> Self {
        Self(base, PhantomData)
    }

    pub fn header(self) -> &'a Header {
        &self.array(Span { offset: 0, length: 1 })[0]
    }

    pub fn array<T: Shared>(self, span: Span) -> &'a [T] {
        let (offset, length) = (span.offset as usize, span.length as usize);
        assert!(offset + length * size_of::<T>() <= ARENA_BYTES);
        assert!(offset.is_multiple_of(align_of::<T>()));
        // SAFETY: it is in bounds and aligned, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(self.0.add(offset).cast().as_ptr(), length) }
    }

    fn node<T>(self, id: Id) -> &'a Node<T>
    where
        Node<T>: Shared,
    {
        &self.array(Span { offset: id, length: 1 })[0]
    }

    pub fn get<T>(self, id: Id) -> &'a T
    where
        Node<T>: Shared,
    {
        &self.node(id).item
    }

    /// The inverse of `get`.
    pub fn id<T>(self, item: &T) -> Id {
        std::ptr::from_ref(item).addr().wrapping_sub(self.0.as_ptr().addr()) as Id
    }

    pub fn items<T: 'a>(self, list: &List<T>) -> impl Iterator<Item = (Id, &'a T)> + use<'a, T>
    where
        Node<T>: Shared,
    {
        let mut next = list.0.load(Acquire);
        std::iter::from_fn(move || {
            let id = Some(next).filter(|&id| id != 0)?;
            next = self.node::<T>(id).next;
            Some((id, self.get(id)))
        })
    }

    /// Whether an allocation has failed.
    pub fn is_full(self) -> bool {
        self.header().used.load(Relaxed) as usize > ARENA_BYTES - size_of::<Header>()
    }
}

/// The plugin's side.
impl Arena<'_> {
    /// Makes room for `length` zeroed items.
    pub fn allocate<T: Shared>(self, length: usize) -> Option<Span> {
        const { assert!(align_of::<T>() <= ITEM_ALIGNMENT) };
        let size = (length * size_of::<T>()).next_multiple_of(ITEM_ALIGNMENT);
        let offset =
            size_of::<Header>() + self.header().used.fetch_add(size as u64, Relaxed) as usize;
        (!self.is_full()).then_some(Span { offset: offset as u32, length: length as u32 })
    }

    pub fn store(self, bytes: &[u8]) -> Option<Span> {
        let span = self.allocate::<u8>(bytes.len())?;
        // SAFETY: the room is ours alone until the span is published.
        unsafe { self.0.add(span.offset as usize).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        Some(span)
    }

    pub fn push<T>(self, list: &List<T>, item: T) -> Option<Id>
    where
        Node<T>: Shared,
    {
        let id = self.allocate::<Node<T>>(1)?.offset;
        // SAFETY: the room is aligned, and ours alone until the exchange succeeds.
        unsafe {
            let node = self.0.add(id as usize).cast::<Node<T>>().as_ptr();
            node.write(Node { item, next: 0 });
            while let Err(head) = list.0.compare_exchange((*node).next, id, Release, Acquire) {
                (*node).next = head;
            }
        }
        Some(id)
    }
}
