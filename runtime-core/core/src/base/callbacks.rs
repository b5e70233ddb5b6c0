//! The thread that watches events for their callbacks. It exists only while one is outstanding.

use std::time::Duration;
use std::{process, thread};

use parking_lot::Mutex;
use urox_abi::*;

use crate::{Error, Result, contain};

/// Waiting for one event would hold up the callbacks of the others, so all are polled.
const INTERVAL: Duration = Duration::from_micros(200);

/// Returns whether it is done.
type Poll = Box<dyn FnMut() -> bool + Send>;

struct Watch {
    added: Vec<Poll>,
    /// The process that has the thread, which a child of `fork` does not inherit.
    watcher: Option<u32>,
}

static WATCH: Mutex<Watch> = Mutex::new(Watch { added: Vec::new(), watcher: None });

pub fn poll_until_done(mut poll: Poll) -> Result<()> {
    if poll() {
        return Ok(());
    }
    let mut watch = WATCH.lock();
    if watch.watcher != Some(process::id()) {
        crate::process::spawn_helper(watch_all).map_err(|error| {
            Error::new(UR_RESULT_ERROR_OUT_OF_RESOURCES, format!("cannot start the thread for callbacks: {error}"))
        })?;
        watch.watcher = Some(process::id());
    }
    watch.added.push(poll);
    Ok(())
}

fn watch_all() {
    let mut polls = Vec::new();
    loop {
        let mut watch = WATCH.lock();
        polls.append(&mut watch.added);
        if polls.is_empty() {
            watch.watcher = None;
            return;
        }
        drop(watch);
        polls.retain_mut(|poll| contain(|| Ok(poll())).is_ok_and(|done| !done));
        thread::sleep(INTERVAL);
    }
}
