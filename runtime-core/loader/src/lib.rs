//! `libur_loader.so.0`: finds adapters, applies the device selector and dispatches calls.
//!
//! `api` is the C interface. The public modules let the command line see devices exactly as a program would.

mod api;
pub mod discovery;
mod dispatch;
mod explain;
pub mod inventory;
pub mod library;
pub mod objects;
pub mod release;
pub mod spirv_platform;
pub mod target;

use std::sync::LazyLock;

pub use dispatch::serve;
pub use urox_selector as selector;
use urox_settings::{self as settings, UrLog};

pub const SONAME: &str = "libur_loader.so.0";

/// `sycl-ls --verbose` and `SYCL_UR_TRACE=1` turn this on.
static LOG: LazyLock<UrLog> = LazyLock::new(|| UrLog::read("UR_LOG_LOADER"));
