//! Pinned memory that copies of ordinary memory go through: a ring for large ones, and bounce buffers for small reads.

pub mod bounce;
pub mod ring;
mod shares;
