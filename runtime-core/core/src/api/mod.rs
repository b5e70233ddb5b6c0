//! One function for each UR call that Urox implements, under the call's own name.
//!
//! The generated entry points check and convert the arguments first. A function here is `unsafe` when it takes a raw
//! pointer whose extent only it can know.
#![allow(non_snake_case, unsafe_code, clippy::too_many_arguments)]

mod adapter;
mod bindless;
mod buffer;
mod command_buffer;
mod command_buffer_append;
mod command_buffer_update;
mod context;
mod device;
mod device_global;
mod event;
mod exit;
mod features;
mod ipc;
mod kernel;
mod later;
mod launch;
mod memory_export;
mod program;
mod queue;
mod sampler;
mod texture;
mod usm;
mod usm_pool;
mod virtual_memory;

use features::*;
pub(crate) use {
    adapter::*, bindless::*, buffer::*, command_buffer::*, command_buffer_append::*, command_buffer_update::*,
    context::*, device::*, device_global::*, event::*, ipc::*, kernel::*, later::*, launch::*, memory_export::*,
    program::*, queue::*, sampler::*, texture::*, usm::*, usm_pool::*, virtual_memory::*,
};

/// What all of these modules need.
mod prelude {
    pub use std::ffi::{CStr, c_char, c_void};

    pub use urox_abi::*;

    pub use crate::arguments::{Chained, GivenUp, Ignored, Link, Objects, OutList};
    pub use crate::backend::{
        Backend, Command, Context as _, Device as _, Event as _, Kernel as _, Platform as _, Program as _, Queue as _,
    };
    pub(crate) use crate::base::error::ensure_known;
    pub use crate::base::handle::Out;
    pub(crate) use crate::base::host::borrow_array;
    pub use crate::info::*;
    pub(crate) use crate::objects::*;
    pub use crate::pool::{Location, POOL};
    pub use crate::{Error, Object, Pointer, Result, Shared, ensure};

    pub type EventOut = Out<ur_event_handle_t>;

    /// The retain and release calls of a kind of object.
    macro_rules! counted {
        ($object:ident, fn $retain:ident<>, fn $release:ident<>) => {
            pub fn $retain<B: WithBuffers>(object: &Object<$object<B>>) -> Result<()> {
                object.retain()
            }

            pub fn $release<B: WithBuffers>(object: GivenUp<$object<B>>) -> Result<()> {
                object.release()
            }
        };
    }
    pub(crate) use counted;

    /// Whether native-handle properties pass ownership to us.
    macro_rules! owned {
        ($properties:expr) => {
            $properties.is_some_and(|properties| properties.isNativeHandleOwned)
        };
    }
    pub(crate) use owned;
}
