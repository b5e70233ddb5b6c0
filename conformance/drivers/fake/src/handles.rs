//! Handles are numbers that are never reused, so a stale or wrong-kind one is always noticed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::RwLock;

use crate::error::{Code, Error, Result};

pub type Handle = usize;

pub fn fresh() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0xfa4e << 32);
    NEXT.fetch_add(16, Relaxed)
}

pub struct Table<T> {
    pub kind: &'static str,
    /// What the real driver answers for a handle that is not of this kind.
    refusal: Code,
    live: RwLock<BTreeMap<Handle, Arc<T>>>,
}

impl<T> Table<T> {
    pub const fn new(kind: &'static str, refusal: Code) -> Self {
        Self { kind, refusal, live: RwLock::new(BTreeMap::new()) }
    }

    pub fn insert(&self, object: impl Into<Arc<T>>) -> Handle {
        let handle = fresh();
        self.live.write().insert(handle, object.into());
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        self.live.read().get(&handle).cloned().ok_or_else(|| self.refuse(handle))
    }

    pub fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        self.live.write().remove(&handle).ok_or_else(|| self.refuse(handle))
    }

    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) {
        self.live.write().retain(|_, object| !doomed(object));
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.live.read().values().cloned().collect()
    }

    pub fn count(&self) -> u64 {
        self.live.read().len() as u64
    }

    fn refuse(&self, handle: Handle) -> Error {
        self.refusal.because(format!("{handle:#x} is not a live {}", self.kind))
    }
}
