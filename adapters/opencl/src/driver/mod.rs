//! Safe wrappers over the OpenCL calls that the adapter makes.
//!
//! Calls go through opencl3's functions where those are right and cost nothing, and otherwise through its table:
//!
//! - Its enqueue functions always make an event, and its info queries allocate or know only some names.
//! - It drops the program that holds a failed link's log, and gives `clCreateSubDevices` a size in place of a count.
//! - Its extension functions are the ICD loader's exports, not a platform's own.
//! - Its owning types panic if a release fails, and cannot borrow a caller's object, so [`handle::Handle`] is ours.
//!
//! A `Handle` is live for as long as it exists, and a `Pointer` is an address that the caller of the UR function
//! vouched for. Each `unsafe` call here rests on those two facts and on the sizes of the slices that it passes.
#![allow(unsafe_code)]

/// Calls a function of opencl3's. The C function's name goes into the error.
macro_rules! wrapped {
    ($function:ident, $call:expr) => {{
        #[allow(unused_unsafe, reason = "opencl3 marks only some of its functions so")]
        // SAFETY: see the module's comment.
        let outcome = unsafe { $call };
        outcome.map_err(|status| $crate::driver::status::wrapper_failure(stringify!($function), status))
    }};
}

/// Makes a call that opencl3 does not wrap as we need it. Its function is `libOpenCL`'s, or that of the extensions named.
macro_rules! raw_call {
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::library::table()
            .$function($($argument),*)
            .ok_or_else(|| $crate::driver::library::absent(stringify!($function)))
    };
    ($extensions:expr => $function:ident($($argument:expr),*)) => {
        match $extensions.$function {
            // SAFETY: see the module's comment.
            Some(function) => Ok(unsafe { function($($argument),*) }),
            None => Err($crate::driver::library::absent(stringify!($function))),
        }
    };
}

/// Makes such a call that returns its status.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        raw_call!($function($($argument),*)).and_then(|it| $crate::driver::status::check(stringify!($function), it))
    };
    ($extensions:expr => $function:ident($($argument:expr),*)) => {
        raw_call!($extensions => $function($($argument),*))
            .and_then(|it| $crate::driver::status::check(stringify!($function), it))
    };
}

/// Makes such a call that returns an object and takes the address of its status last.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        raw_call!($function($($argument,)* &raw mut status))
            .and_then(|made| $crate::driver::status::check_made(stringify!($function), status, made))
    }};
    ($extensions:expr => $function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        raw_call!($extensions => $function($($argument,)* &raw mut status))
            .and_then(|made| $crate::driver::status::check_made(stringify!($function), status, made))
    }};
}

/// Calls a function of opencl3's that makes an object, and takes ownership of that.
macro_rules! made {
    ($function:ident, $call:expr) => {
        wrapped!($function, $call)
            .and_then(|made| $crate::driver::status::check_made(stringify!($function), opencl_sys::CL_SUCCESS, made))
            .map($crate::driver::handle::Handle::new)
    };
}

mod commands;
mod devices;
mod handle;
mod library;
mod memory;
mod programs;
mod recording;
mod retain;
mod status;
mod textures;

pub use commands::Order;
pub use devices::platforms;
pub use handle::{ClBuffer, ClContext, ClDevice, ClEvent, ClKernel, ClPlatform, ClProgram, ClQueue, ClSampler, Info};
pub use library::{Extensions, load};
pub use memory::Addressing;
pub use recording::ClCommandBuffer;
pub use status::{failure, if_known};
