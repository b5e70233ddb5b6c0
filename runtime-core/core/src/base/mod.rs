//! What all the other modules stand on. Nothing here knows of a backend.

pub mod background;
pub(crate) mod callbacks;
pub(crate) mod error;
pub(crate) mod handle;
pub mod host;
pub mod info;
pub mod library;
mod log_lines;
pub(crate) mod logging;
pub(crate) mod pointer;
pub mod process;
pub(crate) mod release;
pub(crate) mod report;
pub(crate) mod trace;
pub mod unfinished;

use std::any::Any;
use std::sync::OnceLock;

/// A static whose type depends on the backend, which Rust has no way to declare.
pub(crate) type PerBackend = OnceLock<Box<dyn Any + Send + Sync>>;

pub(crate) fn get_or_init<T: Any + Send + Sync>(cell: &PerBackend, make: impl FnOnce() -> T) -> &T {
    cell.get_or_init(|| Box::new(make())).downcast_ref().expect("a library holds one backend")
}
