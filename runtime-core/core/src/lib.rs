//! What every adapter shares: the C boundary, the objects behind its handles, and the memory pool.
//!
//! An adapter implements the traits of [`backend`] and names its type in [`export_adapter!`].

mod api;
pub mod backend;
mod boundary;
mod callbacks;
mod error;
pub mod geometry;
pub mod library;
pub mod library_call;
mod log_lines;
mod logging;
pub mod metadata;
pub mod objects;
mod observe;
pub mod process;
mod recording;
mod report;
mod submission;
mod texture;
mod usm;

pub use boundary::info::{self, Answered, Reply};
pub use boundary::{Object, Pointer, Shared, contain};
pub use boundary::{export, host};
pub use error::{Error, Result, get_or_make};
pub use logging::warn;
pub use submission::{Submission, Waits, fill_steps};
pub use urox_abi as abi;
pub use urox_image as image;
pub use urox_loaded as loaded;
pub use urox_settings as settings;
pub use usm::UsmBuffer;
