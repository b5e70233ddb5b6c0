//! Events and their pools.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::device::Context;
use crate::engine::{announce_progress, wait_for};
use crate::entry::*;
use crate::objects::{self, Object, Users};

pub struct Pool {
    context: Arc<Context>,
    flags: ze_event_pool_flags_t,
    counter_based: bool,
    size: u32,
    taken: Mutex<BTreeSet<u32>>,
    events: Users,
}

impl Object for Pool {
    type Opaque = _ze_event_pool_handle_t;
    const KIND: &str = "event pool";

    fn in_use(&self) -> Option<&'static str> {
        self.events.any().then_some("the pool still has events")
    }
}

/// The word in memory that a device signals and polls.
#[derive(Default)]
pub struct Flag {
    set: AtomicBool,
    times: Mutex<ze_kernel_timestamp_data_t>,
}

impl Flag {
    pub fn is_set(&self) -> bool {
        self.set.load(Ordering::SeqCst)
    }

    /// Returns whether the flag was clear, as it should have been.
    pub fn signal(&self, times: ze_kernel_timestamp_data_t) -> bool {
        *self.times.lock() = times;
        !self.set.swap(true, Ordering::SeqCst)
    }

    pub fn clear(&self) {
        self.set.store(false, Ordering::SeqCst);
    }
}

pub struct Event {
    pool: Arc<Pool>,
    index: u32,
    flag: Mutex<Arc<Flag>>,
    pub commands: Users,
}

impl Object for Event {
    type Opaque = _ze_event_handle_t;
    const KIND: &str = "event";

    fn in_use(&self) -> Option<&'static str> {
        (!self.is_counter_based() && self.commands.any()).then_some("an unfinished command signals or awaits the event")
    }
}

impl Event {
    pub fn context(&self) -> &Arc<Context> {
        &self.pool.context
    }

    pub fn is_counter_based(&self) -> bool {
        self.pool.counter_based
    }

    pub fn flag(&self) -> Arc<Flag> {
        self.flag.lock().clone()
    }

    /// The flag for a newly submitted command to set. A counter-based event leaves its old one to earlier waiters.
    pub fn flag_to_signal(&self) -> Outcome<Arc<Flag>> {
        let mut flag = self.flag.lock();
        if self.is_counter_based() {
            *flag = Arc::default();
        }
        // A pending command may yet reset it. The engine checks again when it signals.
        let reusable = !flag.is_set() || self.commands.any();
        require(reusable, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "the signal event was not reset")?;
        Ok(flag.clone())
    }
}

fn host_visible(event: ze_event_handle_t) -> Outcome<Arc<Event>> {
    let event = objects::get::<Event>(event)?;
    let visible = event.pool.flags == 0 || event.pool.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0;
    require(visible, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "the event's pool is not host visible")?;
    Ok(event)
}

fn host_writable(event: ze_event_handle_t) -> Outcome<Arc<Event>> {
    let event = objects::get::<Event>(event)?;
    require(!event.is_counter_based(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the event is counter-based")?;
    Ok(event)
}

pub unsafe fn zeEventPoolCreate(
    context: ze_context_handle_t,
    desc: *const ze_event_pool_desc_t,
    _: u32,
    _: *mut ze_device_handle_t,
    out: *mut ze_event_pool_handle_t,
) -> Outcome {
    let context = objects::get::<Context>(context)?;
    let counter = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC;
    let pool = Pool {
        context,
        flags: (*desc).flags,
        counter_based: chained::<ze_event_pool_counter_based_exp_desc_t>((*desc).pNext, counter).is_some(),
        size: (*desc).count,
        taken: <_>::default(),
        events: <_>::default(),
    };
    out.write(objects::create(pool, None));
    Ok(())
}

pub unsafe fn zeEventPoolDestroy(pool: ze_event_pool_handle_t) -> Outcome {
    objects::destroy::<Pool>(pool)
}

pub unsafe fn zeEventCreate(
    pool: ze_event_pool_handle_t,
    desc: *const ze_event_desc_t,
    out: *mut ze_event_handle_t,
) -> Outcome {
    let (pool, index) = (objects::get::<Pool>(pool)?, (*desc).index);
    let free = index < pool.size && pool.taken.lock().insert(index);
    require(free, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the index is outside the pool, or has an event already")?;
    let flag = Mutex::new(Arc::new(Flag { set: pool.counter_based.into(), ..<_>::default() }));
    out.write(objects::create(Event { pool: pool.clone(), index, flag, commands: <_>::default() }, Some(&pool.events)));
    Ok(())
}

pub unsafe fn zeEventDestroy(handle: ze_event_handle_t) -> Outcome {
    let event = objects::get::<Event>(handle)?;
    objects::destroy::<Event>(handle)?;
    event.pool.taken.lock().remove(&event.index);
    Ok(())
}

pub unsafe fn zeEventHostSignal(event: ze_event_handle_t) -> Outcome {
    host_writable(event)?.flag().signal(<_>::default());
    announce_progress();
    Ok(())
}

pub unsafe fn zeEventHostReset(event: ze_event_handle_t) -> Outcome {
    let event = host_writable(event)?;
    if let Some(reason) = event.in_use() {
        return Err(violation(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, reason));
    }
    event.flag().clear();
    Ok(())
}

pub unsafe fn zeEventHostSynchronize(event: ze_event_handle_t, timeout: u64) -> Outcome {
    let flag = host_visible(event)?.flag();
    wait_for(timeout, || flag.is_set())
}

pub unsafe fn zeEventQueryStatus(event: ze_event_handle_t) -> Outcome {
    zeEventHostSynchronize(event, 0)
}

pub unsafe fn zeEventQueryKernelTimestamp(event: ze_event_handle_t, out: *mut ze_kernel_timestamp_result_t) -> Outcome {
    let event = objects::get::<Event>(event)?;
    let timed = event.pool.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    require(timed, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "the event's pool has no timestamps")?;
    let flag = event.flag();
    wait_for(0, || flag.is_set())?;
    let global = *flag.times.lock();
    // Context time stands still while a context is idle, so only its length agrees with the global clock.
    let context =
        ze_kernel_timestamp_data_t { kernelStart: 0, kernelEnd: global.kernelEnd.saturating_sub(global.kernelStart) };
    out.write(ze_kernel_timestamp_result_t { global, context });
    Ok(())
}
