//! Copies to and from device globals.

use std::time::{Duration, Instant};

use super::prelude::*;
use crate::backend::{Memory, MemoryKind};

/// Earlier work may be waiting for the host, so the wait for it has an end.
const SETTLING_LIMIT: Duration = Duration::from_millis(250);

/// What the event of a write that is still pending then gets, so that it outlasts those releases.
const SPARE_REFERENCES: usize = 16;

/// The part of a device global that a copy touches.
fn global<B: Backend>(
    queue: &Queue<B>,
    program: &Program<B>,
    name: &CStr,
    offset: usize,
    size: usize,
) -> Result<Memory> {
    queue.check_context(&program.context, "program")?;
    let (start, length) = program.executable()?.global(&queue.device.inner, name, &program.metadata)?;
    ensure!(
        offset.checked_add(size).is_some_and(|end| end <= length),
        UR_RESULT_ERROR_INVALID_VALUE,
        "{size} bytes at offset {offset} run past the end of the device global {name:?}, which has {length}"
    );
    Ok(Memory { pointer: start.offset(offset), kind: Some(MemoryKind::Device) })
}

pub fn urEnqueueDeviceGlobalVariableRead<B: Backend>(
    queue: &Object<Queue<B>>,
    program: &Object<Program<B>>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    host: Pointer,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let (from, to) = (global(queue, program, name, offset, size)?, queue.context.usm.memory(host, size)?);
    let copy = Command::Copy { to, from, size };
    Submission::run(queue, UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ, blocking, waits, event, |it| it.push(&copy))
}

pub fn urEnqueueDeviceGlobalVariableWrite<B: Backend>(
    queue: &Object<Queue<B>>,
    program: &Object<Program<B>>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    host: Pointer,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let (to, from) = (global(queue, program, name, offset, size)?, queue.context.usm.memory(host, size)?);
    let copy = Command::Copy { to, from, size };
    let kind = UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE;
    let may_be_set_up = !blocking && event.is_wanted() && waits.is_empty() && (offset, size) == (0, size_of::<usize>());
    if !(may_be_set_up && program.state.lock().pointed_globals.insert(name.to_owned()) && crate::loaded::has_libsycl())
    {
        return Submission::run(queue, kind, blocking, waits, event, |it| it.push(&copy));
    }
    let mut submission = Submission::open(queue, waits, None, true)?;
    submission.push(&copy)?;
    let written = submission.into_event(kind).expect("an event was asked for");
    if !settle(queue) {
        (0..SPARE_REFERENCES).try_for_each(|_| written.retain())?;
    }
    event.give(written)
}

/// libsycl sets a global up with a fill and a write of its address. If a later launch finds only some of those events
/// complete, it releases the wrong ones and then uses them. So they all get the time to complete first.
///
/// The fault is in `context_impl::initializeDeviceGlobals`, from 2025.3 to 2026.2.1, the latest that was looked at.
fn settle<B: Backend>(queue: &Queue<B>) -> bool {
    let start = Instant::now();
    while queue.inner.is_idle().is_ok_and(|idle| !idle) {
        if start.elapsed() > SETTLING_LIMIT {
            return false;
        }
        std::thread::sleep(Duration::from_micros(20));
    }
    true
}
