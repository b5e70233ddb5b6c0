//! Queues, and the commands that only order others.

use std::cell::Cell;

use super::prelude::*;

counted!(Queue, fn urQueueRetain<>, fn urQueueRelease<>);

pub fn urQueueCreate<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    properties: Option<&ur_queue_properties_t>,
    out: Out<ur_queue_handle_t>,
) -> Result<()> {
    let flags = properties.map_or(ur_queue_flags_t::NONE, |properties| properties.flags);
    ensure_known!(flags, "pProperties->flags");
    let code = UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES;
    let both = |first, second| flags.has(first) && flags.has(second);
    ensure!(!both(UR_QUEUE_FLAG_PRIORITY_LOW, UR_QUEUE_FLAG_PRIORITY_HIGH), code, "a queue has one priority");
    let (batched, immediate) = (UR_QUEUE_FLAG_SUBMISSION_BATCHED, UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE);
    ensure!(!both(batched, immediate), code, "a queue is either batched or immediate");
    if flags.has(UR_QUEUE_FLAG_ON_DEVICE | UR_QUEUE_FLAG_ON_DEVICE_DEFAULT) {
        ensure!(super::on_device_queue_flags(device).0 != 0, code, "this device's queues live on the host");
        let complete = both(UR_QUEUE_FLAG_ON_DEVICE, UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        ensure!(complete, code, "a queue on the device needs the flags ON_DEVICE and OUT_OF_ORDER_EXEC_MODE_ENABLE");
    }
    context.index_of(device)?;
    let flags = flags | UR_QUEUE_FLAG_PROFILING_ENABLE.when(crate::timing::wants_times(device));
    out.give(Queue::create(context, device, flags)?)
}

pub fn urQueueGetInfo<B: Backend>(queue: &Object<Queue<B>>, query: QueueQuery) -> Result<Answered> {
    match query {
        QueueQuery::Context(reply) => reply.send(queue.context.handle()),
        QueueQuery::Device(reply) => reply.send(queue.device.handle()),
        QueueQuery::Flags(reply) => reply.send(queue.flags),
        QueueQuery::ReferenceCount(reply) => {
            crate::objects::library_call::note_asked(queue);
            reply.send(queue.references())
        }
        QueueQuery::Size(reply) if queue.flags.has(UR_QUEUE_FLAG_ON_DEVICE) => {
            reply.send(queue.inner.size_on_device()?)
        }
        QueueQuery::DeviceDefault(reply) if queue.flags.has(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT) => {
            reply.send(queue.handle())
        }
        QueueQuery::Empty(reply) => reply.send(queue.inner.is_idle()?),
        other => other.unsupported(),
    }
}

thread_local! {
    /// The queue whose native command this thread is in, and the stream that it has for that command alone.
    static LENT_STREAM: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

pub unsafe fn urQueueGetNativeHandle<B: Backend>(
    queue: &Object<Queue<B>>,
    description: *mut ur_queue_native_desc_t,
    out: Out<usize>,
) -> Result<()> {
    queue.device.check_native()?;
    if let Some((_, stream)) = LENT_STREAM.get().filter(|&(lender, _)| lender == queue.handle().addr()) {
        return out.put(stream);
    }
    let (native, data) = queue.inner.native()?;
    queue.share_native();
    // SAFETY: a description that is not null is readable, and its `pNativeData` is null or a writable int32_t.
    unsafe {
        if let Some((description, data)) = description.as_ref().filter(|it| !it.pNativeData.is_null()).zip(data) {
            description.pNativeData.cast::<i32>().write_unaligned(data);
        }
    }
    out.put(native)
}

pub unsafe fn urQueueCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    device: Option<&Object<Device<B>>>,
    properties: Chained<ur_queue_native_properties_t>,
    out: Out<ur_queue_handle_t>,
) -> Result<()> {
    let (mut flags, mut data) = (ur_queue_flags_t::NONE, None);
    properties.for_each_link(|link| {
        match link {
            Link::QueueProperties(given) => flags = given.flags,
            // SAFETY: `pNativeData` is null or an int32_t.
            Link::NativeQueue(given) => data = unsafe { given.pNativeData.cast::<i32>().as_ref() }.copied(),
            _ => {}
        }
        Ok(())
    })?;
    let owned = owned!(properties.head());
    let given = device.map(|device| &device.inner);
    let (inner, flags, found) = B::Queue::adopt(&context.inner, given, (native, data), flags, owned)?;
    let device = device.map_or_else(|| Adapter::get().device_with_native(found), |device| Ok(device.share()))?;
    let queue = Queue::new(inner, context, device, flags)?;
    queue.share_native();
    out.give(queue)
}

pub fn urQueueFinish<B: Backend>(queue: &Object<Queue<B>>) -> Result<()> {
    queue.inner.finish()?;
    POOL.collect();
    Ok(())
}

pub fn urQueueFlush<B: Backend>(queue: &Object<Queue<B>>) -> Result<()> {
    queue.inner.flush()
}

pub fn urEnqueueEventsWait<B: Backend>(queue: &Object<Queue<B>>, waits: WaitList<B>, event: EventOut) -> Result<()> {
    Submission::run(queue, UR_COMMAND_EVENTS_WAIT, false, waits, event, |it| it.push(&Command::Marker))
}

pub fn urEnqueueEventsWaitWithBarrier<B: Backend>(
    queue: &Object<Queue<B>>,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    Submission::run(queue, UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, false, waits, event, |it| it.push(&Command::Barrier))
}

pub fn urEnqueueEventsWaitWithBarrierExt<B: Backend>(
    queue: &Object<Queue<B>>,
    _low_power_hint: Ignored,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    urEnqueueEventsWaitWithBarrier(queue, waits, event)
}

pub fn urEnqueueTimestampRecordingExp<B: Backend>(
    queue: &Object<Queue<B>>,
    blocking: bool,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    Submission::run(queue, UR_COMMAND_TIMESTAMP_RECORDING_EXP, blocking, waits, event, |submission| {
        submission.push_with(|queue, waits, _| queue.record_time(waits).map(Some))
    })
}

pub unsafe fn urEnqueueNativeCommandExp<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    enqueue: unsafe extern "C" fn(ur_queue_handle_t, *mut c_void),
    data: Pointer,
    Objects(buffers): Objects<Mem<B>>,
    _: Ignored,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    queue.device.check_native()?;
    for buffer in buffers {
        queue.check_context(&buffer.context, "buffer")?;
        buffer.inner.argument(queue, true)?;
    }
    // A caller that has the native queue already may use that one, and not ask again.
    if B::LENDS_STREAMS && !queue.activity.is_shared() {
        let mut issue = |stream| {
            // The function may free what its own work uses.
            queue.mark_busy();
            let outer = LENT_STREAM.replace(Some((queue.handle().addr(), stream)));
            // SAFETY: UR requires a function that takes this queue and data.
            unsafe { enqueue(queue.handle(), data.raw()) };
            LENT_STREAM.set(outer);
            Ok(())
        };
        return Submission::run(queue, UR_COMMAND_ENQUEUE_NATIVE_EXP, false, waits, event, |submission| {
            submission.push_with(|queue, waits, want_event| queue.run_on_stream(waits, want_event, &mut issue))
        });
    }
    queue.inner.native()?;
    queue.share_native();
    if !waits.is_empty() {
        Submission::open(queue, waits, None, false)?.push(&Command::Barrier)?;
    }
    // SAFETY: UR requires a function that takes this queue and data.
    unsafe { enqueue(queue.handle(), data.raw()) };
    // After a host task the owner may destroy its native queue, on which a marker that nobody awaits would be pending.
    if !event.is_wanted() && !B::DRIVER_RETAINS_OBJECTS {
        return Ok(());
    }
    Submission::run(queue, UR_COMMAND_ENQUEUE_NATIVE_EXP, false, WaitList::NONE, event, |it| it.push(&Command::Marker))
}
