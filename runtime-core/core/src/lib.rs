//! What every adapter shares: the C boundary, the objects behind its handles, and the memory pool.
//!
//! An adapter implements the traits of [`backend`], says what its buffers are with [`WithBuffers`], and names its type in
//! [`export_adapter!`]. Core checks every argument first, so a backend is safe Rust around its driver's calls.
//!
//! # Design
//!
//! - One library holds one backend, chosen at compile time. A launch makes no virtual call and no allocation.
//! - Children own their parents, so handles can be released in any order.
//! - A launch is one command that carries its arguments. `urKernelSetArg*` only collects values.
//! - Nothing that a command may use is destroyed at once. It waits in the pool until the work before it is done.
//! - An error has the UR code, the driver's number, and a sentence with the cause and the fix.
//!
//! # Modules
//!
//! Each uses only those above it, which a test checks.
//!
//! | Module | Job |
//! |---|---|
//! | `base` | Errors, addresses, handles, typed queries, logs, and the process with its threads |
//! | [`backend`] | The traits that an adapter implements, and the plain data that they take |
//! | `pool` | Blocks of memory from the free to their reuse, and the timeline that says when that is safe |
//! | [`objects`] | What handles point to, and the [`Submission`] through which commands reach a queue |
//! | `recording` | Command buffers |
//! | `timing` | Device times for `urox run --trace` and `--stats` |
//! | `arguments` | From C arguments to Rust types |
//! | `api` | One function for each UR call |
//! | `boundary` | The generated entry points, and the tables that a loader asks for |
//!
//! # A launch
//!
//! The loader passes `urEnqueueKernelLaunch` to the generated entry point in `boundary`, which catches panics and turns
//! the C parameters into Rust types. Later releases' forms of the call are restated as that one. The function of that name
//! in `api/launch.rs` turns the kernel's collected values into a [`backend::Command::Launch`]. [`Submission`] gives that
//! to [`backend::Queue::enqueue`], tells the pool that the queue is busy, and wraps the event.
//!
//! # A new kind of command
//!
//! 1. Its call is stated in `runtime-core/abi/table`, and served by a function of the same name in `api`.
//! 2. It is a variant of [`backend::Command`]. No adapter compiles until its `Queue::enqueue` handles that.
//! 3. To be recorded in a command buffer, it needs a function in `api/command_buffer_append.rs` and a variant of
//!    `recording::Operation`. The compiler does not ask for two more things: `Operation::fetch_buffers` must name any
//!    buffer that it uses, and a backend's `Graph::add` must give it a node, or else graphs are cut in two around it.
//!
//! # Locks
//!
//! A thread takes them in this order, and may skip any.
//!
//! 1. A kernel's `argument_setting`
//! 2. A command buffer's `state`
//! 3. A kernel's `staged` arguments, or a program's `state`
//! 4. A context's `buffer_placement`
//! 5. A buffer's or a texture's `state`, a context's `mapped` or `device_pools`, the bindless tables, or `timing`'s
//! 6. The backend's own locks
//! 7. The pool's locks and all others, under which nothing else is locked and no backend is called
//!
//! # Words
//!
//! A *texture* is what UR calls an image, since an *image* here is device code. A *fence* marks a point in a queue's work
//! for core's own use. To *adopt* is to wrap a native handle. To *retire* an object is to drop it once pending work is done.
//! Work is *pending* until it has finished, and so is a freed block until that work has. A queue is *shared* once the
//! caller has its native handle. A *sync point* is UR's name for a command's number in a command buffer.

mod api;
mod arguments;
pub mod backend;
mod base;
mod boundary;
pub mod objects;
mod pool;
mod recording;
#[cfg(test)]
mod tests;
mod timing;

pub use backend::{Waits, geometry, metadata};
pub use base::error::{Error, Result, contain, get_or_make};
pub use base::handle::{Object, Shared};
pub use base::info::{self, Answered, Reply};
pub use base::logging::warn;
pub use base::pointer::Pointer;
pub use base::trace::{report_compilation, report_specialization};
pub use base::{background, host, library, process, unfinished};
pub use boundary::export;
pub use objects::{Submission, UsmBuffer, WithBuffers, fill_steps, library_call};
pub use pool::{block_at, hold_blocks, retry_with_pools_emptied};
pub use urox_abi as abi;
pub use urox_image as image;
pub use urox_loaded as loaded;
pub use urox_settings as settings;
