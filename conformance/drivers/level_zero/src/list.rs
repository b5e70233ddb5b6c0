//! Command lists, command queues and fences.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::device::{COMPUTE_GROUP, Context, Device, QUEUES_PER_GROUP, has_in_order_lists, require_same_context};
use crate::engine::{Command, Engine, Order, wait_for};
use crate::entry::*;
use crate::event::Flag;
use crate::objects::{self, Object, Users};

pub struct Queue {
    context: Arc<Context>,
    group: u32,
    synchronous: bool,
    engine: Engine,
}

impl Object for Queue {
    type Opaque = _ze_command_queue_handle_t;
    const KIND: &str = "command queue";

    fn in_use(&self) -> Option<&'static str> {
        self.engine.is_busy().then_some("its commands have not finished")
    }
}

impl Queue {
    fn new(context: ze_context_handle_t, desc: &ze_command_queue_desc_t) -> Outcome<Self> {
        let exists = desc.ordinal <= COMPUTE_GROUP && desc.index < QUEUES_PER_GROUP;
        require(exists, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the device has no queue of that ordinal and index")?;
        let synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
        Ok(Self { context: objects::get(context)?, group: desc.ordinal, synchronous, engine: Engine::default() })
    }

    fn settle(&self) -> Outcome {
        if self.synchronous { self.engine.synchronize(u64::MAX) } else { Ok(()) }
    }
}

pub struct List {
    pub context: Arc<Context>,
    pub device: Device,
    pub group: u32,
    pub in_order: bool,
    /// An immediate list's own queue.
    queue: Option<Queue>,
    recording: Mutex<Recording>,
    executions: Users,
}

#[derive(Default)]
struct Recording {
    commands: Vec<Arc<Command>>,
    closed: bool,
}

impl Object for List {
    type Opaque = _ze_command_list_handle_t;
    const KIND: &str = "command list";

    fn in_use(&self) -> Option<&'static str> {
        let executing = self.executions.any().then_some("a queue is executing the list");
        executing.or(self.queue.as_ref().and_then(Queue::in_use))
    }
}

impl List {
    pub fn append(&self, mut command: Command) -> Outcome {
        command.uses.push(self.context.commands.clone());
        let Some(mut recording) = self.recording.try_lock() else {
            return Err(violation(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "two threads use one command list at once"));
        };
        if let Some(queue) = &self.queue {
            queue.engine.submit(Arc::new(command), self.in_order, None)?;
            return queue.settle();
        }
        require(!recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is closed")?;
        command.uses.push(self.executions.clone());
        recording.commands.push(Arc::new(command));
        Ok(())
    }

    fn create(
        context: Arc<Context>,
        device: ze_device_handle_t,
        group: u32,
        in_order: bool,
        queue: Option<Queue>,
    ) -> Outcome<ze_command_list_handle_t> {
        // A driver from before the in-order flag ignores it, which is worse than refusing it.
        let in_order = in_order && has_in_order_lists();
        let device = Device::get(device)?;
        let list =
            Self { context, device, group, in_order, queue, recording: <_>::default(), executions: <_>::default() };
        Ok(objects::create(list, None))
    }
}

#[derive(Default)]
pub struct Fence(Arc<Flag>);

impl Object for Fence {
    type Opaque = _ze_fence_handle_t;
    const KIND: &str = "fence";
}

pub unsafe fn zeCommandQueueCreate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: *const ze_command_queue_desc_t,
    out: *mut ze_command_queue_handle_t,
) -> Outcome {
    Device::get(device)?;
    out.write(objects::create(Queue::new(context, &*desc)?, None));
    Ok(())
}

pub unsafe fn zeCommandQueueDestroy(queue: ze_command_queue_handle_t) -> Outcome {
    objects::destroy::<Queue>(queue)
}

pub unsafe fn zeCommandQueueExecuteCommandLists(
    queue: ze_command_queue_handle_t,
    count: u32,
    lists: *mut ze_command_list_handle_t,
    fence: ze_fence_handle_t,
) -> Outcome {
    let queue = objects::get::<Queue>(queue)?;

    for list in slice(lists, count) {
        let list = objects::get::<List>(*list)?;
        require_same_context(&queue.context, &list.context)?;
        let recording = list.recording.lock();
        let fits = list.queue.is_none() && list.group == queue.group;
        require(fits, ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, "the list is immediate, or of another group")?;
        require(recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not closed")?;
        for command in &recording.commands {
            queue.engine.submit(command.clone(), list.in_order, None)?;
        }
    }
    let fence = objects::get_optional::<Fence>(fence)?.map(|fence| fence.0.clone());
    queue.engine.submit(Arc::new(Command::new(Order::Barrier)), true, fence)?;
    queue.settle()
}

pub unsafe fn zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, timeout: u64) -> Outcome {
    objects::get::<Queue>(queue)?.engine.synchronize(timeout)
}

pub unsafe fn zeCommandListCreate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: *const ze_command_list_desc_t,
    out: *mut ze_command_list_handle_t,
) -> Outcome {
    let in_order = (*desc).flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
    out.write(List::create(objects::get(context)?, device, (*desc).commandQueueGroupOrdinal, in_order, None)?);
    Ok(())
}

pub unsafe fn zeCommandListCreateImmediate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: *const ze_command_queue_desc_t,
    out: *mut ze_command_list_handle_t,
) -> Outcome {
    let (queue, in_order) = (Queue::new(context, &*desc)?, (*desc).flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0);
    if (*desc).flags & ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT != 0 {
        // It is only a hint, so it shows only in the report.
        objects::count_created("offloading list");
        objects::count_destroyed("offloading list");
    }
    out.write(List::create(queue.context.clone(), device, queue.group, in_order, Some(queue))?);
    Ok(())
}

pub unsafe fn zeCommandListDestroy(list: ze_command_list_handle_t) -> Outcome {
    objects::destroy::<List>(list)
}

pub unsafe fn zeCommandListClose(list: ze_command_list_handle_t) -> Outcome {
    objects::get::<List>(list)?.recording.lock().closed = true;
    Ok(())
}

pub unsafe fn zeCommandListReset(list: ze_command_list_handle_t) -> Outcome {
    let list = objects::get::<List>(list)?;
    if let Some(reason) = list.in_use() {
        return Err(violation(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, reason));
    }
    *list.recording.lock() = Recording::default();
    Ok(())
}

pub unsafe fn zeCommandListHostSynchronize(list: ze_command_list_handle_t, timeout: u64) -> Outcome {
    match &objects::get::<List>(list)?.queue {
        Some(queue) => queue.engine.synchronize(timeout),
        None => Err(violation(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate")),
    }
}

pub unsafe fn zeFenceCreate(
    queue: ze_command_queue_handle_t,
    _: *const ze_fence_desc_t,
    out: *mut ze_fence_handle_t,
) -> Outcome {
    objects::get::<Queue>(queue)?;
    out.write(objects::create(Fence::default(), None));
    Ok(())
}

pub unsafe fn zeFenceDestroy(fence: ze_fence_handle_t) -> Outcome {
    objects::destroy::<Fence>(fence)
}

pub unsafe fn zeFenceHostSynchronize(fence: ze_fence_handle_t, timeout: u64) -> Outcome {
    let fence = objects::get::<Fence>(fence)?;
    wait_for(timeout, || fence.0.is_set())
}

pub unsafe fn zeFenceQueryStatus(fence: ze_fence_handle_t) -> Outcome {
    zeFenceHostSynchronize(fence, 0)
}

pub unsafe fn zeFenceReset(fence: ze_fence_handle_t) -> Outcome {
    objects::get::<Fence>(fence)?.0.clear();
    Ok(())
}
