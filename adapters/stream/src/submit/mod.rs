//! The one way from a queue to the driver.
//!
//! Each queue has a [`Scheduler`]. Every command is first written to its *pending* list. Whoever holds its *submitter*
//! then gives the list to the driver, in order: the caller itself, which makes the command *direct*, or a worker, which
//! makes it *deferred*. Each command has a *position*, which rises through the scheduler, and runs on one of its streams.
//!
//! | Module | Job |
//! |---|---|
//! | `slot` | Places a command on a stream, behind its dependencies |
//! | `event` | Waits for a command, or asks after it |
//! | `scheduler`, `worker` | Flush the pending list, from a caller and from a worker |
//! | `submitter` | Turns commands into driver calls |
//! | `pending` | The list that callers write to, and the end of each stream |
//! | `policy` | Chooses between direct and deferred |
//! | `graph_cache` | Replays runs of launches as kept graphs |
//! | `command` | The kinds of command, and lists of them |
//! | `streams` | The driver's streams, how far each has got, and failures that are still to be reported |
//! | `signal` | Ends a wait by watching a word, and tells which launches should set it |
//! | `sync_point`, `clock`, `inbox` | Positions that can be waited for, the device's time, and a lock that can be polled |
//!
//! Each row uses only those below it. The locks carry all the ordering; the atomics are hints, or counters that only rise.

mod clock;
mod command;
mod event;
mod graph_cache;
mod inbox;
mod pending;
mod policy;
mod scheduler;
mod signal;
mod slot;
mod streams;
mod submitter;
mod sync_point;
#[cfg(test)]
mod tests;
mod worker;

pub use clock::Clock;
pub use command::{Op, Transfer};
pub use event::Event;
pub use pending::RECENT_KERNELS;
pub use policy::Deferral;
pub use scheduler::Scheduler;
pub use slot::{Request, Then, WaitList};
pub use streams::Origin;
