//! The pinned host memory that Urox has allocated, which the host can read while kernels write it.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::Word;

/// Each allocation's end, by its start. The standard library's lock never needs the dynamic loader's.
static ALLOCATIONS: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());

pub(crate) fn add(start: usize, size: usize) {
    ALLOCATIONS.write().unwrap_or_else(PoisonError::into_inner).insert(start, start + size);
}

pub(crate) fn remove(start: usize) {
    ALLOCATIONS.write().unwrap_or_else(PoisonError::into_inner).remove(&start);
}

/// The allocations, which stay as they are until this is dropped.
pub(crate) struct Pinned(RwLockReadGuard<'static, BTreeMap<usize, usize>>);

impl Pinned {
    pub fn read() -> Self {
        Self(ALLOCATIONS.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether any word of a launch's arguments points into one.
    pub fn is_named_in(&self, arguments: &[Word]) -> bool {
        let Some((&lowest, _)) = self.0.first_key_value() else { return false };
        let is_inside = |address: usize| self.0.range(..=address).next_back().is_some_and(|(_, &end)| address < end);
        arguments.iter().map(Word::number).any(|address| address >= lowest && is_inside(address))
    }
}
