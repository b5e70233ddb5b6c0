//! Spare blocks, by size and by age.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Pointer;

/// One allocation from the driver. Urox never splits it, so native libraries see what they expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub base: Pointer,
    pub capacity: usize,
    pub heap: usize,
    pub budget: usize,
    pub class: Class,
}

/// How much reason there is to keep a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Class {
    /// It must not be handed out again.
    Unusable,
    /// A large one, of a size that has been asked for once.
    OneOff,
    /// A large one, of a size that has come back.
    Recurring,
    Small,
}

#[derive(Default)]
pub struct Shelf {
    /// Of equal blocks the newest comes first, as the one most likely to be in a cache.
    by_size: BTreeMap<(usize, usize, u64), Class>,
    by_age: [BTreeMap<u64, Block>; 4],
    /// How many blocks have ever been added. Each has its number as its stamp.
    pub clock: u64,
    pub bytes: usize,
}

impl Shelf {
    #[inline]
    pub fn add(&mut self, block: Block) {
        (self.clock, self.bytes) = (self.clock + 1, self.bytes + block.capacity);
        if block.class != Class::Unusable {
            self.by_size.insert((block.heap, block.capacity, !self.clock), block.class);
        }
        self.by_age[block.class as usize].insert(self.clock, block);
    }

    /// The smallest block of `heap` whose capacity is one of these.
    #[inline]
    pub fn take_fitting(&mut self, heap: usize, fit: &RangeInclusive<usize>) -> Option<Block> {
        let (&(.., stamp), &class) =
            self.by_size.range((heap, *fit.start(), 0)..=(heap, *fit.end(), u64::MAX)).next()?;
        self.take((!stamp, class))
    }

    /// The stamp of the oldest block of `class`, if it is no later than `until`.
    #[inline]
    pub fn oldest(&self, class: Class, until: u64) -> Option<(u64, Class)> {
        self.by_age[class as usize].first_key_value().map(|(&stamp, _)| (stamp, class)).filter(|it| it.0 <= until)
    }

    pub fn take_oldest(&mut self, until: u64) -> Option<Block> {
        let classes = [Class::Unusable, Class::OneOff, Class::Recurring, Class::Small];
        self.take(classes.into_iter().filter_map(|class| self.oldest(class, until)).min_by_key(|it| it.0)?)
    }

    #[inline]
    pub fn take(&mut self, (stamp, class): (u64, Class)) -> Option<Block> {
        let block = self.by_age[class as usize].remove(&stamp)?;
        self.by_size.remove(&(block.heap, block.capacity, !stamp));
        self.bytes -= block.capacity;
        Some(block)
    }

    pub fn any(&self) -> Option<Block> {
        self.by_age.iter().flat_map(BTreeMap::values).next().copied()
    }

    pub fn take_if(&mut self, is_chosen: impl Fn(&Block) -> bool) -> Vec<Block> {
        let chosen = self.by_age.iter().flatten().filter(|(_, block)| is_chosen(block));
        let places: Vec<_> = chosen.map(|(&stamp, block)| (stamp, block.class)).collect();
        places.into_iter().filter_map(|place| self.take(place)).collect()
    }
}
