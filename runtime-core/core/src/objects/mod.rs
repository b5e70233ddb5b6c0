//! The objects behind handles: what every backend's object of a kind needs, around the backend's own (`inner`).
//!
//! `inner` is declared before the parents, so that it is dropped while they still exist.

mod adapter;
mod bindless;
mod buffer;
mod closest_image;
mod context;
mod event;
mod kernel;
pub mod library_call;
mod mapped;
mod program;
mod queue;
mod service;
mod submission;
mod texture;
mod texture_copy;
mod usm;
mod usm_buffer;
mod usm_pool;
mod work;

pub use adapter::{Adapter, Device, Platform};
pub(crate) use bindless::{Bindless, Stored};
pub use buffer::{Buffer, BufferSpec, Extent, Layout, Mem, Place, Transfer, WithBuffers};
pub use context::Context;
pub use event::Event;
pub(crate) use event::{Signal, WaitList};
pub use kernel::Kernel;
pub(crate) use kernel::Staged;
pub use mapped::PhysicalMem;
pub(crate) use mapped::{IpcRecord, Opened, Physical};
pub use program::Program;
pub(crate) use program::{Built, Source};
pub use queue::Queue;
pub use submission::{Submission, fill_steps};
pub use texture::{AnyMem, NativeSampler, Sampler, TextureMem};
pub(crate) use texture_copy::Side;
pub use usm_buffer::UsmBuffer;
pub(crate) use usm_pool::Policy;
pub use usm_pool::UsmPool;

/// Declares an object's handle type, and the code that a handle of another kind earns.
macro_rules! kind {
    ($object:ident<$bound:ident>, $opaque:ident, $name:literal, $invalid:ident $(, $($items:tt)*)?) => {
        impl<B: $bound> crate::base::handle::Kind for $object<B> {
            type Opaque = $opaque;
            const NAME: &str = $name;
            const INVALID: ur_result_t = $invalid;
            $($($items)*)?
        }
    };
}
pub(crate) use kind;
