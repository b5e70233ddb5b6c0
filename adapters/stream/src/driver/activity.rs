//! Telling whether a GPU has any of Urox's work.
//!
//! Some calls that Urox makes of its own accord wait for the whole device, or hold up other threads' calls. They are
//! made only when there is no work to wait for or to hold up.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Gpu, Handle, Vendor};
use crate::host::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use crate::host::sync::{Mutex, Padded, lock_briefly};

/// One of a queue's streams, and how far it has got.
#[derive(Default)]
pub(crate) struct Stream {
    pub handle: OnceLock<Handle>,
    /// The driver has been given all up to this position.
    pub submitted: Padded<AtomicU64>,
    /// All up to this position is known to have finished.
    pub completed: AtomicU64,
    /// How many callers are putting work on it themselves, and would wait for whatever else came there.
    pub loans: AtomicU32,
    /// Whether native code has it too. That code may be capturing it, which a query would spoil.
    pub is_exposed: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Activity {
    /// Each queue's streams, by their address.
    streams: Mutex<FxHashMap<usize, Arc<[Stream]>>>,
    /// How many threads want the GPU to become idle, and to stay so.
    awaited: std::sync::atomic::AtomicU32,
}

impl Activity {
    /// Whether workers should hold back.
    #[inline]
    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Relaxed) > 0
    }

    pub fn add(&self, streams: &Arc<[Stream]>) {
        lock_briefly(&self.streams).insert(streams.as_ptr().addr(), streams.clone());
    }

    /// They may be destroyed once this returns.
    pub fn remove(&self, streams: &Arc<[Stream]>) {
        lock_briefly(&self.streams).remove(&streams.as_ptr().addr());
    }
}

impl<D: Vendor> Gpu<D> {
    /// Makes a call if the GPU [becomes idle](Self::becomes_idle). Workers give it no more until the call is over.
    pub(crate) fn when_idle<T>(&self, patience: Duration, call: impl FnOnce() -> T) -> Option<T> {
        self.activity.awaited.fetch_add(1, Relaxed);
        let outcome = self.becomes_idle(patience).then(call);
        self.activity.awaited.fetch_sub(1, Relaxed);
        outcome
    }

    /// Whether every stream runs out of work within `patience`. A stream that a caller is working on counts only if the
    /// driver has some of that work.
    pub(crate) fn becomes_idle(&self, patience: Duration) -> bool {
        let Ok(api) = self.bind() else { return false };
        // Loom needs each run of a test to make the same calls.
        let deadline = Instant::now() + if cfg!(test) { Duration::ZERO } else { patience };
        let drains = |stream: &Stream| {
            let Some(&handle) = stream.handle.get() else { return true };
            stream.submitted.0.load(Acquire) <= stream.completed.load(Acquire)
                || !stream.is_exposed.load(Relaxed)
                    && loop {
                        match api.stream_is_idle(handle) {
                            Ok(false) if Instant::now() < deadline => std::hint::spin_loop(),
                            outcome => break outcome.unwrap_or(false),
                        }
                    }
        };
        lock_briefly(&self.activity.streams).values().all(|streams| streams.iter().all(drains))
    }
}
