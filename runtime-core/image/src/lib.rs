//! Reads device images and says which devices can run them.
//!
//! [`choose`] turns an image into code that is ready for a driver, or into a [`Refusal`] that names the cause and the
//! fix. [`assess`] only answers the question. Every reader takes any bytes without a panic.

#![forbid(unsafe_code)]

mod assess;
mod choose;
mod code;
mod kernels;
mod matrix;
pub mod names;
pub mod program;
mod ptx_features;
mod read;
mod refusal;
mod rules;
mod select;
mod target;
mod version;

pub use assess::{Assessment, Failure, assess};
pub use choose::{Choice, choose};
pub use code::Format;
pub use kernels::{Kernel, Parameter};
pub use matrix::{MatrixCombination, MatrixType};
pub use read::{MAX_ENTRIES, MAX_UNPACKED_BYTES, spirv::specialization_constants};
pub use refusal::{Refusal, RefusalKind};
pub use rules::Verdict;
pub use select::{Offer, select};
pub use target::cuda::newest_ptx_of_driver;
pub use target::{AmdTarget, Api, Aspects, CudaTarget, Device, ParseTargetError, Processor, SpirvTarget, Target};
pub use version::Version;

/// Reading PTX text, for those who rewrite it.
pub mod ptx {
    pub use crate::read::ptx::{Tokens, raise, target};
}
