//! Events.

use super::prelude::*;

counted!(Event, ur_event_handle_t, fn urEventRetain<>, fn urEventRelease<>);

pub fn urEventGetInfo<B: Backend>(event: &Object<Event<B>>, query: EventQuery) -> Result<Answered> {
    match query {
        EventQuery::CommandExecutionStatus(reply) => reply.send(event.inner.status()?),
        EventQuery::CommandQueue(reply) => reply.send(event.queue().map_or(std::ptr::null_mut(), Object::handle)),
        EventQuery::Context(reply) => reply.send(event.context().handle()),
        EventQuery::CommandType(reply) => reply.send(event.command),
        EventQuery::ReferenceCount(reply) => reply.send(event.references()),
    }
}

pub fn urEventGetProfilingInfo<B: Backend>(event: &Object<Event<B>>, query: ProfilingQuery) -> Result<Answered> {
    ensure!(
        event.queue().is_none_or(|queue| queue.flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE)),
        UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
        "the event's queue does not record times; create it with profiling enabled"
    );
    let first = event.first.as_ref().unwrap_or(&event.inner);
    let times = |event: &B::Event| event.wait().and_then(|()| event.times());
    match query {
        ProfilingQuery::CommandQueued(reply) | ProfilingQuery::CommandSubmit(reply) => reply.send(first.submit_time()?),
        ProfilingQuery::CommandStart(reply) => reply.send(times(first)?.start),
        ProfilingQuery::CommandEnd(reply) | ProfilingQuery::CommandComplete(reply) => {
            reply.send(times(&event.inner)?.end)
        }
    }
}

pub fn urEventWait<B: Backend>(Objects(events): Objects<Event<B>>) -> Result<()> {
    ensure!(!events.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "there are no events to wait for");
    // A failed command does not excuse the wait for the others.
    events.iter().map(|event| event.inner.wait()).fold(Ok(()), Result::and)
}

pub fn urEventGetNativeHandle<B: Backend>(event: &Object<Event<B>>, native: Out<usize>) -> Result<()> {
    native.put(event.inner.native()?)
}

pub fn urEventCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    properties: Option<&ur_event_native_properties_t>,
    out: EventOut,
) -> Result<()> {
    out.give(Event::adopted(context, B::Event::adopt(&context.inner, native, owned!(properties))?))
}
