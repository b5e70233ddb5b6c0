//! Which kernels may start before the one ahead of them has ended, because they begin by waiting for it.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Handle;
use super::edges::{Early, SHORTEST_STRETCH};

/// The function that does a kernel's work and begins with that wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Follower {
    Ready {
        function: Handle,
        is_brief: bool,
    },
    /// There may be one once it is wanted enough.
    Later,
    Never,
}

impl Follower {
    pub fn function(self) -> Option<Handle> {
        if let Self::Ready { function, .. } = self { Some(function) } else { None }
    }

    pub fn is_brief(self) -> bool {
        matches!(self, Self::Ready { is_brief: true, .. })
    }

    pub fn early(self, weight: usize) -> Option<Early> {
        self.function().map(|_| Early { weight, is_brief: self.is_brief() })
    }
}

pub(crate) trait Source: Send + Sync {
    fn follower(&self) -> Follower;

    /// Tells of launches that would have started early if it had been ready. Nothing is locked meanwhile.
    fn note_missed(&self, _launches: usize) {}
}

/// A function that begins with the wait is its own follower.
impl Source for Follower {
    fn follower(&self) -> Follower {
        *self
    }
}

pub(crate) type Row = SmallVec<[Follower; 64]>;

/// The standard library's lock never needs the dynamic loader's.
#[derive(Default)]
pub(crate) struct Followers(RwLock<FxHashMap<Handle, Arc<dyn Source>>>);

impl Followers {
    pub fn add(&self, function: Handle, source: Arc<dyn Source>) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(function, source);
    }

    pub fn remove(&self, function: Handle) {
        let source = self.0.write().unwrap_or_else(PoisonError::into_inner).remove(&function);
        drop(source);
    }

    pub fn of(&self, functions: impl IntoIterator<Item = Handle>) -> Row {
        let sources = self.0.read().unwrap_or_else(PoisonError::into_inner);
        functions
            .into_iter()
            .map(|function| sources.get(&function).map_or(Follower::Never, |it| it.follower()))
            .collect()
    }

    /// Tells of a row of launches that has run `times` with these followers. One is wanted only where it could be used.
    #[cold]
    pub fn note_missed(&self, row: &[(Handle, Follower)], times: usize) {
        let mut missed = SmallVec::<[(Handle, usize); 8]>::new();
        let stretches = row.split(|launch| launch.1 == Follower::Never).filter(|it| it.len() >= SHORTEST_STRETCH);
        for &(function, _) in stretches.flatten().filter(|launch| launch.1 == Follower::Later) {
            match missed.iter_mut().find(|entry| entry.0 == function) {
                Some(entry) => entry.1 += times,
                None => missed.push((function, times)),
            }
        }
        for (function, launches) in missed {
            let source = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&function).cloned();
            source.inspect(|source| source.note_missed(launches));
        }
    }
}
