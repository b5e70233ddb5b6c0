//! `libur_loader.so.0`: finds adapters, applies the device selector and dispatches calls.
//!
//! `api` is the C interface. The public modules let the command line see devices exactly as a program would.

mod api;
pub mod discovery;
mod dispatch;
pub mod inventory;
pub mod library;
mod log;
pub mod objects;
pub mod run_report;
pub mod selector;
pub mod settings;
pub mod target;

/// The oneAPI release whose libsycl and adapters this loader serves.
pub const RELEASE: &str = "2025.3";

pub const SONAME: &str = "libur_loader.so.0";

pub use api::is_exported;
