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
pub mod release;
pub mod run_report;
pub mod target;

pub const SONAME: &str = "libur_loader.so.0";

pub use dispatch::serve;
pub use urox_selector as selector;
use urox_settings as settings;
