//! Streams, events and host functions.

use super::{HIGHEST_PRIORITY, Handle, Out, answer, unless_idle};
use crate::config::SETTINGS;
use crate::context::Context;
use crate::driver::{self, IN_HOST_FUNCTION};
use crate::error::{Code, Result};
use crate::stream::{EVENTS, Event, Marker, NON_BLOCKING, STREAMS, Stream};

const EVENT_DISABLE_TIMING: u32 = 2;
const EVENT_INTERPROCESS: u32 = 4;

pub type HostFunction = Option<unsafe extern "C" fn(usize)>;

pub fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Result {
    cuStreamCreateWithPriority(stream, flags, 0)
}

pub fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
    let context = Context::current()?;
    Code::INVALID_VALUE.unless(flags <= NON_BLOCKING, "a flag is unknown")?;
    answer(stream, || Ok(STREAMS.insert(Stream::new(context, flags, priority.clamp(HIGHEST_PRIORITY, 0)))))
}

pub fn cuStreamDestroy_v2(stream: Handle) -> Result {
    let stream = driver::devices().and_then(|_| STREAMS.remove(stream))?;
    stream.close();
    stream.context.admit()
}

pub fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
    answer(flags, || Ok(Stream::find(stream)?.flags))
}

pub fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Result {
    answer(priority, || Ok(Stream::find(stream)?.priority))
}

pub fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
    answer(context, || Ok(Stream::find(stream)?.context.handle()))
}

pub fn cuStreamSynchronize(stream: Handle) -> Result {
    unless_idle(|| Stream::find(stream)?.synchronize())
}

/// The health is read last, since a fault also lets the markers after it be reached.
fn poll(context: &Context, is_done: bool) -> Result {
    context.check_health()?;
    Code::NOT_READY.unless(is_done, "work is pending")
}

pub fn cuStreamQuery(stream: Handle) -> Result {
    unless_idle(|| Stream::find(stream).and_then(|it| poll(&it.context, it.frontier()?.iter().all(Marker::is_reached))))
}

pub fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Result {
    unless_idle(|| {
        let (stream, record) = (Stream::find(stream)?, Event::find(event)?.latest());
        Code::INVALID_VALUE.unless(flags == 0, "the flags must be zero")?;
        let wait = move || {
            record.iter().for_each(|record| record.marker.wait());
            Ok(())
        };
        stream.submit(wait).map(drop)
    })
}

pub unsafe fn cuLaunchHostFunc(stream: Handle, function: HostFunction, data: usize) -> Result {
    let function = function.ok_or(Code::INVALID_VALUE.because("the function is null"))?;
    let call = move || {
        IN_HOST_FUNCTION.set(true);
        // SAFETY: the caller keeps `data` valid until the function has run.
        unsafe { function(data) };
        IN_HOST_FUNCTION.set(false);
        Ok(())
    };
    if SETTINGS.do_nothing { call() } else { Stream::for_work(stream)?.submit(call).map(drop) }
}

pub fn cuEventCreate(event: Out<Handle>, flags: u32) -> Result {
    let (context, is_timed) = (Context::current()?, flags & EVENT_DISABLE_TIMING == 0);
    Code::INVALID_VALUE
        .unless(flags < 8 && !(is_timed && flags & EVENT_INTERPROCESS != 0), "the flags are not valid")?;
    answer(event, || Ok(EVENTS.insert(Event::new(context, is_timed))))
}

pub fn cuEventDestroy_v2(event: Handle) -> Result {
    driver::devices().and_then(|_| EVENTS.remove(event))?.context.admit()
}

pub fn cuEventRecord(event: Handle, stream: Handle) -> Result {
    unless_idle(|| Event::find(event)?.record(&Stream::find(stream)?))
}

pub fn cuEventQuery(event: Handle) -> Result {
    unless_idle(|| {
        Event::find(event).and_then(|it| poll(&it.context, it.latest().is_none_or(|it| it.marker.is_reached())))
    })
}

pub fn cuEventSynchronize(event: Handle) -> Result {
    unless_idle(|| {
        let event = Event::find(event)?;
        crate::pool::wait_and_trim(event.latest().iter().map(|record| &record.marker));
        event.context.check_health()
    })
}

pub fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
    if SETTINGS.do_nothing {
        return answer(milliseconds, || Ok(0.0));
    }
    let (start, end, invalid) = (Event::find(start)?, Event::find(end)?, Code::INVALID_HANDLE);
    invalid.unless(start.is_timed && end.is_timed, "an event has timing disabled")?;
    invalid.unless(start.context.is(&end.context), "the events are of different contexts")?;
    let records = start.latest().zip(end.latest()).ok_or(invalid.because("an event has not been recorded"))?;
    let times = records.0.time.get().zip(records.1.time.get()).ok_or(Code::NOT_READY.because("work is pending"))?;
    answer(milliseconds, || Ok((times.1.wrapping_sub(*times.0) as i64 as f64 / 1e6) as f32))
}

pub use cuEventElapsedTime as cuEventElapsedTime_v2;
