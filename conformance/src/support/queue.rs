//! Queues and events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use urox_abi::*;

use super::api::*;
use super::{Event, Memory, Queried, Queue, Scope};
use crate::case::Checked;

pub const IN_ORDER: ur_queue_flags_t = ur_queue_flags_t::NONE;
pub const OUT_OF_ORDER: ur_queue_flags_t = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;
pub const ORDERS: [(&str, ur_queue_flags_t); 2] = [("in_order", IN_ORDER), ("out_of_order", OUT_OF_ORDER)];

/// How long something that must happen may take, on a loaded machine with a simulated device.
pub const PATIENCE: Duration = Duration::from_secs(10);

pub fn queue_properties(flags: ur_queue_flags_t) -> ur_queue_properties_t {
    ur_queue_properties_t { stype: UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, pNext: null_mut(), flags }
}

impl Scope {
    #[track_caller]
    pub fn queue(&self) -> Checked<Queue> {
        self.queue_with(IN_ORDER)
    }

    #[track_caller]
    pub fn queue_with(&self, flags: ur_queue_flags_t) -> Checked<Queue> {
        for claimable in [OUT_OF_ORDER, UR_QUEUE_FLAG_PROFILING_ENABLE].into_iter().filter(|flag| flags.has(*flag)) {
            self.needs_flag(UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES, claimable.0)?;
        }
        Queue::create(|out| urQueueCreate(*self.context, *self.device, &queue_properties(flags), out))
    }
}

/// The count and pointer that the C calls take for an array. An empty one is null.
pub fn counted<T>(items: &[T]) -> (u32, *const T) {
    (items.len() as u32, if items.is_empty() { null() } else { items.as_ptr() })
}

impl Queue {
    #[track_caller]
    pub fn finish(&self) -> Checked {
        urQueueFinish(**self).ok()
    }

    /// An event for these events, or for everything before it if there are none.
    #[track_caller]
    pub fn marker(&self, after: &[ur_event_handle_t]) -> Checked<Event> {
        let (count, events) = counted(after);
        Event::create(|out| urEnqueueEventsWait(**self, count, events, out))
    }

    #[track_caller]
    pub fn barrier(&self, after: &[ur_event_handle_t]) -> Checked<Event> {
        let (count, events) = counted(after);
        Event::create(|out| urEnqueueEventsWaitWithBarrier(**self, count, events, out))
    }

    /// Does not block, and asks for no event.
    #[track_caller]
    pub fn copy(&self, target: *mut c_void, source: *const c_void, size: usize) -> Checked {
        urEnqueueUSMMemcpy(**self, false, target, source, size, 0, null(), null_mut()).ok()
    }

    #[track_caller]
    pub fn copy_all(&self, target: &Memory, source: &Memory) -> Checked {
        self.copy(target.start(), source.start(), source.size)
    }

    #[track_caller]
    pub fn fill<T: Pod>(&self, target: *mut c_void, pattern: &[T], size: usize) -> Checked {
        urEnqueueUSMFill(**self, target, size_of_val(pattern), pattern.as_ptr().cast(), size, 0, null(), null_mut())
            .ok()
    }
}

impl Event {
    #[track_caller]
    pub fn wait(&self) -> Checked {
        urEventWait(1, &**self).ok()
    }

    #[track_caller]
    pub fn is_complete(&self) -> Checked<bool> {
        Ok(self.get::<ur_event_status_t>(UR_EVENT_INFO_COMMAND_EXECUTION_STATUS)? == UR_EVENT_STATUS_COMPLETE)
    }
}

/// Polls until the condition holds, for at most [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> Checked<bool>) -> Checked {
    let start = Instant::now();
    while !condition()? {
        ensure!(start.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {what}")?;
        thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}
