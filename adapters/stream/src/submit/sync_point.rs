//! Sync points: positions in a stream that someone may want to wait for.
//!
//! One costs no driver call until it is recorded, and is recorded only if it is still held when its turn comes.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use urox_core::Result;

use super::clock::Moment;
use crate::driver::{Api, Bound, Handle, LazyEvent, Vendor};
use crate::host::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub struct SyncPoint<D: Vendor> {
    pub stream: usize,
    /// Set under the pending list's lock, before anyone else can see the point.
    position: AtomicU64,
    /// When the command was enqueued, if it is profiled.
    pub enqueued: Option<Moment<D>>,
    holders: AtomicU32,
    recorded: AtomicBool,
    plain: LazyEvent<D>,
    pub start: LazyEvent<D>,
    end: LazyEvent<D>,
    never_recorded: LazyEvent<D>,
}

impl<D: Vendor> SyncPoint<D> {
    pub fn new(api: &'static Api<D>) -> Self {
        let (stream, position, enqueued, holders, recorded) = Default::default();
        let [plain, start, end, never_recorded] = [false, true, true, false].map(|timed| LazyEvent::new(api, timed));
        Self { stream, position, enqueued, holders, recorded, plain, start, end, never_recorded }
    }

    pub fn adopt(api: &'static Api<D>, event: Handle, owned: bool) -> Self {
        Self { plain: LazyEvent::adopt(api, event, owned), recorded: AtomicBool::new(true), ..Self::new(api) }
    }

    #[inline]
    pub fn reuse(&mut self, stream: usize, enqueued: Option<Moment<D>>) {
        (self.stream, self.enqueued) = (stream, enqueued);
        self.recorded.store(false, Relaxed);
    }

    pub fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }

    pub fn set_position(&self, position: u64) {
        self.position.store(position, Relaxed);
    }

    /// The driver event that completes with the point, once that is recorded.
    pub fn event(&self, api: Bound<D>) -> Result<Handle> {
        if self.enqueued.is_some() { self.end.get(api) } else { self.plain.get(api) }
    }

    /// For a point that is recorded or complete. An unrecorded one's own event may still hold an earlier use's record.
    pub fn settled_event(&self, api: Bound<D>) -> Result<Handle> {
        if self.is_recorded() { self.event(api) } else { self.never_recorded.get(api) }
    }

    /// Once a point has left the tail of its stream only a holder can make another holder, so `false` never turns to `true`.
    pub fn is_held(&self) -> bool {
        self.holders.load(Relaxed) > 0
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.load(Acquire)
    }

    pub fn set_recorded(&self) {
        self.recorded.store(true, Release);
    }
}

/// A reference that holds a sync point: its owner may still want to wait for it.
pub struct SyncRef<D: Vendor>(Arc<SyncPoint<D>>);

impl<D: Vendor> SyncRef<D> {
    pub fn new(point: &Arc<SyncPoint<D>>) -> Self {
        point.holders.fetch_add(1, Relaxed);
        Self(point.clone())
    }

    /// A reference that does not count as holding it.
    pub fn point(&self) -> Arc<SyncPoint<D>> {
        self.0.clone()
    }
}

impl<D: Vendor> Clone for SyncRef<D> {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl<D: Vendor> Deref for SyncRef<D> {
    type Target = SyncPoint<D>;

    fn deref(&self) -> &SyncPoint<D> {
        &self.0
    }
}

impl<D: Vendor> Drop for SyncRef<D> {
    fn drop(&mut self) {
        self.holders.fetch_sub(1, Relaxed);
    }
}
