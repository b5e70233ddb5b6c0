//! From C arguments to Rust types: every raw pointer that a caller passes is checked and converted here.
#![allow(unsafe_code)]

mod chain;
mod convert;
mod texture;

pub use chain::{Chained, Link};
pub use convert::{FromC, GivenUp, Ignored, Objects, OutList};
pub use texture::CopyRegion;
