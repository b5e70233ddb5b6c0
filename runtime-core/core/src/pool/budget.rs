//! The spare blocks of one kind of memory on one device, in all contexts, and the rules for how many of them stay.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::heap::Request;
use super::shelf::{Block, Class, Shelf};
use super::timeline::{Scope, Ticket};
use crate::backend::{DriverPool, MemoryKind};

/// A block up to this size is kept with no sign that it will be wanted again.
pub const SMALL: usize = 4 << 20;
/// How many large sizes are remembered.
const KNOWN_SIZES: usize = 64;
/// A large block goes once this many new sizes have been asked for since it was freed.
const NEW_SIZES_TO_GO_STALE: usize = 4;
/// Other libraries and processes allocate too, so a reading of free memory is good for this many nanoseconds.
const READING_LIFE: u64 = 2_000_000;

/// The facts that a budget is made from.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Any number that is the same for one device, and differs between two.
    pub device: usize,
    pub kind: MemoryKind,
    pub memory: u64,
    /// How many spare bytes stay while at least half of `memory` is available.
    pub cap: u64,
    /// As [`crate::backend::Backend::FREE_STALLS_OTHER_THREADS`].
    pub free_stalls_other_threads: bool,
}

/// A large size that has been asked for.
struct KnownSize {
    heap: usize,
    needed: usize,
    rounded: usize,
    /// The shelf's clock at that time.
    clock: u64,
}

pub struct Budget {
    pub terms: Terms,
    /// Blocks that no command uses.
    pub shelf: Shelf,
    /// Blocks that commands may still use, in the order of their tickets.
    pub pending: VecDeque<(Ticket, Block)>,
    pub pending_bytes: usize,
    /// The capacity of all its blocks, and of those that the program has.
    pub held: usize,
    pub live: usize,
    /// How much larger the live blocks are than they need to be.
    pub waste: usize,
    /// Whether the driver last said that it cannot free a block without waiting.
    pub free_waits: bool,
    /// The one that blocks have been carved from, and how many of the trimmer's ticks are left before it is trimmed.
    pub driver_pool: Option<&'static dyn DriverPool>,
    pub ticks_to_trim: Option<usize>,
    /// What `held` could grow to, and when that was found.
    room: u64,
    measured_at: u64,
    /// The latest first.
    known_sizes: VecDeque<KnownSize>,
    stale_until: u64,
}

impl Budget {
    pub fn new(terms: Terms) -> Self {
        let room = if terms.kind == MemoryKind::Host { u64::MAX } else { terms.memory };
        let (shelf, pending, pending_bytes, known_sizes, stale_until) = Default::default();
        let (held, live, waste, free_waits, driver_pool, ticks_to_trim, measured_at) = Default::default();
        Self {
            terms,
            shelf,
            pending,
            pending_bytes,
            held,
            live,
            waste,
            free_waits,
            driver_pool,
            ticks_to_trim,
            room,
            measured_at,
            known_sizes,
            stale_until,
        }
    }

    /// The work that may use its blocks.
    pub fn scope(&self) -> Scope {
        if self.terms.kind == MemoryKind::Host { Scope::All } else { Scope::Device(self.terms.device) }
    }

    /// With the blocks that named pools keep.
    pub fn spare(&self) -> usize {
        self.held - self.live
    }

    /// How many bytes stay on the shelf. It falls from the cap to zero as the second half of the device fills.
    #[inline]
    pub fn keep(&self) -> usize {
        let (available, half) = (self.room.saturating_sub(self.live as u64), self.terms.memory / 2);
        (if available >= half {
            self.terms.cap
        } else {
            (self.terms.cap as f64 * available as f64 / half as f64) as u64
        }) as usize
    }

    /// How many spare bytes there may be while the device is busy, before a call that may wait does so.
    pub fn ceiling(&self) -> usize {
        self.keep().saturating_mul(4)
    }

    #[inline]
    pub fn is_over_ceiling(&self) -> bool {
        self.pending_bytes + self.shelf.bytes > self.ceiling()
    }

    /// The capacities that may serve a request. All the live blocks together waste at most a 512th of the device.
    #[inline]
    pub fn fit(&self, request: &Request) -> RangeInclusive<usize> {
        let slack = (self.terms.memory as usize / 512).saturating_sub(self.waste);
        request.needed..=(request.rounded + request.rounded / 4).min(request.needed + slack)
    }

    /// The size of a new block for a request.
    pub fn capacity_for(&self, request: &Request) -> usize {
        if self.fit(request).contains(&request.rounded) { request.rounded } else { request.needed }
    }

    /// Notes that `heap` has no block for a request, and gives the class of the new one.
    pub fn note_miss(&mut self, heap: usize, &Request { needed, rounded, .. }: &Request) -> Class {
        if rounded <= SMALL {
            return Class::Small;
        }
        // Among many sizes some are alike by chance, so likeness counts only for the last few.
        let is_same = |(age, known): (usize, &KnownSize)| {
            known.heap == heap && (known.needed == needed || (known.rounded == rounded && age < NEW_SIZES_TO_GO_STALE))
        };
        if self.known_sizes.iter().enumerate().any(is_same) {
            return Class::Recurring;
        }
        self.known_sizes.push_front(KnownSize { heap, needed, rounded, clock: self.shelf.clock });
        self.known_sizes.truncate(KNOWN_SIZES);
        self.stale_until = self.known_sizes.get(NEW_SIZES_TO_GO_STALE - 1).map_or(0, |known| known.clock);
        Class::OneOff
    }

    /// Takes a block that is safe to reuse once `ticket` is complete.
    #[inline]
    pub fn add(&mut self, block: Block, ticket: Ticket, completed: Ticket) {
        if ticket <= completed {
            return self.shelve(block);
        }
        self.pending.push_back((ticket, block));
        self.pending_bytes += block.capacity;
    }

    /// Takes a block that no command uses. One that is too large to keep must not push the others out.
    #[inline]
    pub fn shelve(&mut self, block: Block) {
        let is_too_large = block.class > Class::OneOff && block.capacity > self.keep();
        self.shelf.add(if is_too_large { Block { class: Class::OneOff, ..block } } else { block });
    }

    pub fn advance(&mut self, completed: Ticket) {
        while let Some((_, block)) = self.pending.pop_front_if(|(ticket, _)| *ticket <= completed) {
            self.pending_bytes -= block.capacity;
            self.shelve(block);
        }
    }

    #[inline]
    fn unwanted(&self) -> Option<(u64, Class)> {
        let oldest = |class, until| self.shelf.oldest(class, until);
        let never_wanted = oldest(Class::Unusable, u64::MAX).or_else(|| oldest(Class::OneOff, u64::MAX));
        never_wanted.or_else(|| oldest(Class::Recurring, self.stale_until))
    }

    /// Whether the shelf has a block that should go back to the driver.
    #[inline]
    pub fn has_surplus(&self) -> bool {
        self.shelf.bytes > self.keep() || self.unwanted().is_some()
    }

    /// Such a block, or else one that was shelved no later than `until`.
    pub fn take_surplus(&mut self, until: u64) -> Option<Block> {
        match self.unwanted() {
            Some(place) => self.shelf.take(place),
            None => self.shelf.take_oldest(if self.shelf.bytes > self.keep() { u64::MAX } else { until }),
        }
    }

    pub fn any_block(&self) -> Option<Block> {
        self.shelf.any().or(self.pending.front().map(|pending| pending.1))
    }

    pub fn is_measured(&self, now: u64) -> bool {
        now.saturating_sub(self.measured_at) < READING_LIFE
    }

    pub fn measure(&mut self, free_memory: Option<u64>, now: u64) {
        (self.room, self.measured_at) = (free_memory.map_or(self.room, |free| free + self.held as u64), now);
    }
}
