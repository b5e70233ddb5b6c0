//! The backend for GPUs that are driven through streams: everything that CUDA and HIP have in common.
//!
//! An adapter implements [`Driver`] and exports [`Streams`] of it.
//!
//! # Design choices
//!
//! - A launch costs the driver several times what it costs its caller. So a burst of commands is *deferred* to a worker
//!   thread, which submits it as a few kept graphs. Any other command is *direct*: its own call submits it.
//! - Nothing waits for a batch to fill, because libsycl never flushes a queue.
//! - An event is a position in a stream. It gets a driver event only if somebody still holds it when that matters.
//! - A kernel's *follower* does its work and begins by waiting for the kernel ahead, so that a graph may start it early.
//! - Workers are optional. Whoever asks for one can finish alone.
//! - Nothing that is done for speed may make a command wait for work that it does not depend on. `docs/architecture.md`
//!   has the rules that follow from this.
//!
//! # Layers
//!
//! Each folder uses only those below it in this table.
//!
//! | Folder | Job |
//! |---|---|
//! | `objects` | Core's `Backend` traits: devices, contexts, queues, events, programs, kernels, graphs and textures |
//! | `submit` | The one way from a queue to the driver, with its streams, events, worker and graph cache |
//! | `staging` | Pinned memory, through which copies of ordinary memory are quicker |
//! | `code` | Loaded modules, Urox's built-in kernels, and the seam for the SPIR-V platform |
//! | [`driver`] | The traits that a vendor implements, the calls that the vendors share, and [`Gpu`] |
//! | `host` | Worker threads, locks, and what the rest of the process may do |
//!
//! # A launch's path
//!
//! 1. Core checks the C call and passes it to `Queue::enqueue`, in `objects/queue.rs`.
//! 2. `objects/kernel` picks the function and the shape, which make a `Dispatch`.
//! 3. `Scheduler::begin`, in `submit/slot.rs`, picks a stream and adds a wait for each dependency to the *pending* list.
//!    The launch and a copy of its arguments follow them.
//! 4. `Scheduler::commit` asks `submit/policy.rs` whether the command is direct. A kernel's first launch and a cooperative
//!    one always are.
//! 5. If so, the caller takes the list in `Scheduler::submit_all`. If not, the worker does in `submit/worker.rs`, or any
//!    caller that gets there first because it has to wait.
//! 6. Either way `Submitter::step` calls the driver: a graph from the graph cache where that pays, or else one launch.
//!
//! A new kind of command starts in core, whose tour has the steps, and reaches `Queue::enqueue`. If it can be deferred,
//! it gets a variant of `Op` in `submit/command.rs` and an arm in `Submitter::issue`. If it cannot, it calls the driver
//! inside `Queue::on_stream`, as a launch in clusters does. It still takes its place through steps 3 and 4. A new call of
//! the driver goes in `driver/calls.rs` and in the test drivers, and a node for command buffers in `objects/graph.rs`.
//!
//! # Lock order
//!
//! 1. A scheduler's submitter. It is held across driver calls that can block, so it is only ever tried. A try cannot
//!    deadlock, and is also made under the pending list's lock.
//! 2. A scheduler's pending list, which is never held across a call that can block.
//! 3. A scheduler's unreported failure.
//!
//! A worker never parks on these: see `host::sync::lock_briefly`. The clock's, the bounce buffers' and the submitter's come
//! before the GPU's list of streams and its side stream. A GPU's count of users takes other locks only as its last context
//! goes, when no other thread can hold them. All other locks are leaves.
//!
//! # Words
//!
//! The *driver* is the vendor's library, and [`Driver`] is what an adapter says of it. A command is *pending* until the
//! driver has it. A stream is *exposed* once native code has it too, which core calls a shared queue. A *sync point* is a
//! position in a stream that can be waited for. A *graph* in `submit` is a cached run of launches, and in `objects` it is
//! part of a command buffer.

mod code;
pub mod driver;
mod host;
mod objects;
mod staging;
mod submit;

pub use code::origin::Origin;
pub use code::specializer::{Compiled, Effort, Loaded, Record, Specializer, Specializers};
pub use code::translated::{Adopted, Block, Driver, Offer, StandIn, Translator};
pub use code::variant::{Geometry, Packing, Variant};
pub use code::{Code, Entry, Module, Needs};
pub use driver::Gpu;
pub use objects::{Device, Platform, Streams};
