//! Driver events that are made when first needed.

use std::sync::OnceLock;

use urox_core::Result;

use super::{Api, Bound, Handle, Runtime};

/// Fills `cell` with no lock held in the driver. A thread that loses the race destroys what it made.
#[cold]
pub(crate) fn create_once(cell: &OnceLock<Handle>, made: Handle, destroy: impl FnOnce(Handle)) -> Handle {
    let kept = *cell.get_or_init(|| made);
    if kept != made {
        destroy(made);
    }
    kept
}

/// It is kept for the next use.
pub(crate) struct LazyEvent<D: Runtime> {
    api: &'static Api<D>,
    handle: OnceLock<Handle>,
    timed: bool,
    owned: bool,
}

impl<D: Runtime> LazyEvent<D> {
    pub fn new(api: &'static Api<D>, timed: bool) -> Self {
        Self { api, handle: OnceLock::new(), timed, owned: true }
    }

    pub fn adopt(api: &'static Api<D>, event: Handle, owned: bool) -> Self {
        Self { api, handle: event.into(), timed: false, owned }
    }

    #[inline]
    pub fn get(&self, gpu: Bound<D>) -> Result<Handle> {
        let create = || Ok(create_once(&self.handle, gpu.create_event(self.timed)?, |it| gpu.destroy_event(it)));
        self.handle.get().map_or_else(create, |&handle| Ok(handle))
    }
}

impl<D: Runtime> Drop for LazyEvent<D> {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take().filter(|_| self.owned) {
            self.api.destroy_event(handle);
        }
    }
}
