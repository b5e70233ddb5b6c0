//! The oneAPI release that the adapter serves, and the loader that it serves it to.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use urox_abi::*;

/// One library holds one backend and serves one release, so one table serves all of its handles.
pub static TABLE: OnceLock<(FullTable, usize)> = OnceLock::new();

pub static HAS_GIVEN_EXTENSIONS: AtomicBool = AtomicBool::new(false);

/// The place in `RELEASES` of the release that loaded this adapter.
#[inline]
pub fn release() -> usize {
    TABLE.get().map_or(0, |(_, release)| *release)
}

/// Only Urox's loader asks for the extensions. A C caller may have it beside a libsycl that has its own.
pub fn is_loader_ours() -> bool {
    HAS_GIVEN_EXTENSIONS.load(Relaxed) && !RELEASES[release()].has_loader_built_in
}
