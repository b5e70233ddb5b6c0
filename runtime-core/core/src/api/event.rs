//! Events.

use super::prelude::*;

counted!(Event, fn urEventRetain<>, fn urEventRelease<>);

pub fn urEventGetInfo<B: Backend>(event: &Object<Event<B>>, query: EventQuery) -> Result<Answered> {
    match query {
        EventQuery::CommandExecutionStatus(reply) => reply.send(event.with_latest(|event| event.inner.status())?),
        EventQuery::CommandQueue(reply) => reply.send(event.any_queue()?.map_or(std::ptr::null_mut(), Object::handle)),
        EventQuery::Context(reply) => reply.send(event.context().handle()),
        EventQuery::CommandType(reply) => reply.send(event.command),
        EventQuery::ReferenceCount(reply) => reply.send(event.references()),
    }
}

pub fn urEventGetProfilingInfo<B: Backend>(event: &Object<Event<B>>, query: ProfilingQuery) -> Result<Answered> {
    event.with_latest(|event| profile(event, query))
}

fn profile<B: Backend>(event: &Event<B>, query: ProfilingQuery) -> Result<Answered> {
    ensure!(
        event.command == UR_COMMAND_TIMESTAMP_RECORDING_EXP
            || event.queue().is_none_or(|queue| queue.flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE)),
        UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
        "the event's queue does not record times; create it with profiling enabled"
    );
    let first = event.first.as_ref().unwrap_or(&event.inner);
    let times = |event: &B::Event| event.wait().and_then(|()| event.times());
    match query {
        ProfilingQuery::CommandQueued(reply) | ProfilingQuery::CommandSubmit(reply) => reply.send(first.submit_time()?),
        // A timestamp is one moment, however long the driver takes over its marker.
        ProfilingQuery::CommandStart(reply) if event.command != UR_COMMAND_TIMESTAMP_RECORDING_EXP => {
            reply.send(times(first)?.start)
        }
        ProfilingQuery::CommandStart(reply)
        | ProfilingQuery::CommandEnd(reply)
        | ProfilingQuery::CommandComplete(reply) => reply.send(times(&event.inner)?.end),
    }
}

pub fn urEventWait<B: Backend>(Objects(events): Objects<Event<B>>) -> Result<()> {
    ensure!(!events.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "there are no events to wait for");
    // A failed command does not excuse the wait for the others.
    events.iter().map(|event| event.with_latest(|event| event.inner.wait())).fold(Ok(()), Result::and)?;
    POOL.collect();
    Ok(())
}

pub unsafe fn urEventSetCallback<B: Backend>(
    event: &Object<Event<B>>,
    stage: ur_execution_info_t,
    callback: unsafe extern "C" fn(ur_event_handle_t, ur_execution_info_t, *mut c_void),
    data: Pointer,
) -> Result<()> {
    let code = UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    ensure!(stage != UR_EXECUTION_INFO_QUEUED, code, "a command is queued before its event exists; name a later stage");
    let (event, watched) = (event.share(), event.latest());
    crate::base::callbacks::poll_until_done(Box::new(move || {
        // Stages count down to completion. A command that failed will reach no other.
        let reached =
            watched.inner.status().map_or(true, |status| status == UR_EVENT_STATUS_ERROR || status.0 <= stage.0);
        if reached {
            // SAFETY: the caller keeps its callback and data valid until the call.
            unsafe { callback(event.handle(), stage, data.raw()) }
        }
        reached
    }))
}

pub fn urEventGetNativeHandle<B: Backend>(event: &Object<Event<B>>, native: Out<usize>) -> Result<()> {
    event.context().check_native()?;
    native.put(event.with_latest(|event| event.inner.native())?)
}

pub fn urEventCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    properties: Option<&ur_event_native_properties_t>,
    out: EventOut,
) -> Result<()> {
    out.give(Event::adopted(context, B::Event::adopt(&context.inner, native, owned!(properties))?))
}
