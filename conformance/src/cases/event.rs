//! Waiting for events, their status, and callbacks.

use std::sync::Mutex;

use super::prelude::*;

pub fn cases(cases: &mut Group) {
    for (order, flags) in ORDERS {
        cases.add(format_args!("{order}/wait_returns_only_when_it_is_complete"), move |t| {
            let queue = t.queue_with(flags)?;
            let hold = t.hold(&queue)?;
            hold.event.wait()?;
            hold.was_awaited_by("urEventWait")?;
            hold.event.wait()?;
            hold.event.has(UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, UR_EVENT_STATUS_COMPLETE)
        });
        cases.add(format_args!("{order}/polling_alone_sees_it_complete_and_not_early"), move |t| {
            let queue = t.queue_with(flags)?;
            let hold = t.hold(&queue)?;
            let marker = queue.marker(&[])?;
            eventually("the event is complete", || marker.is_complete())?;
            hold.was_awaited_by("polling the status")
        });
        cases.add(format_args!("{order}/is_complete_after_finish"), move |t| {
            let (queue, empty) = (t.queue_with(flags)?, t.kernel(c"empty")?);
            let events = (0..50).map(|_| queue.launch_after(&[], &empty, 1, &[])).collect::<Checked<Vec<_>>>()?;
            queue.finish()?;
            events
                .iter()
                .try_for_each(|event| event.has(UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, UR_EVENT_STATUS_COMPLETE))
        });
    }
    cases.add("wait_covers_every_event_of_its_list", |t| {
        let (idle, busy) = (t.queue()?, t.queue()?);
        (0..3).try_for_each(|position| {
            let (done, hold) = (idle.marker(&[])?, t.hold(&busy)?);
            let mut events = [*done; 3];
            events[position] = *hold.event;
            urEventWait(3, events.as_ptr()).ok()?;
            hold.was_awaited_by("urEventWait")
        })
    });
    cases.add("a_wait_list_may_be_long", |t| {
        let (queue, other, empty) = (t.queue_with(OUT_OF_ORDER)?, t.queue()?, t.kernel(c"empty")?);
        let events = (0..300).map(|_| queue.launch_after(&[], &empty, 1, &[])).collect::<Checked<Vec<_>>>()?;
        let hold = t.hold(&queue)?;
        other.marker(&Vec::from_iter(events.iter().map(|event| **event).chain([*hold.event])))?.wait()?;
        hold.was_awaited_by("the marker")
    });
    cases.add("stays_complete_while_many_later_ones_come_and_go", |t| {
        let (queue, empty) = (t.queue()?, t.kernel(c"empty")?);
        let old = queue.launch_after(&[], &empty, 1, &[])?;
        (0..500).try_for_each(|_| queue.launch_after(&[], &empty, 1, &[]).map(drop))?;
        queue.finish()?;
        let _hold = t.hold(&queue)?;
        old.has(UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, UR_EVENT_STATUS_COMPLETE)
    });
    cases.add("a_dependency_holds_after_its_event_is_released", |t| {
        let (first, second, empty) = (t.queue()?, t.queue()?, t.kernel(c"empty")?);
        let hold = t.hold(&first)?;
        let dependent = second.launch_after(&[*first.launch_after(&[], &empty, 1, &[])?], &empty, 1, &[])?;
        let idle = t.queue()?;
        let _successors = (0..8).map(|_| idle.marker(&[])).collect::<Checked<Vec<_>>>()?;
        dependent.wait()?;
        hold.was_awaited_by("the dependent kernel")
    });
    cases.add("wait_refuses_an_empty_list", |t| {
        t.checks_arguments()?;
        urEventWait(0, &*t.queue()?.marker(&[])?).gives(UR_RESULT_ERROR_INVALID_VALUE)
    });
    cases.add("a_wait_list_refuses_another_kind_of_handle", |t| {
        t.urox_only()?;
        let queue = t.queue()?;
        urEventWait(1, &queue.cast()).fails()?;
        urEnqueueEventsWait(*queue, 1, &queue.cast(), null_mut()).fails()
    });
}

/// What each callback was given: its tag, the event's address and the status.
static CALLS: Mutex<Vec<(usize, usize, ur_execution_info_t)>> = Mutex::new(Vec::new());

extern "C" fn record(event: ur_event_handle_t, status: ur_execution_info_t, tag: *mut c_void) {
    if let Ok(mut calls) = CALLS.lock() {
        calls.push((tag.addr(), event.addr(), status));
    }
}

/// Returns a function that lists the calls to the new callback.
fn watch(
    event: &Event,
    status: ur_execution_info_t,
) -> Checked<impl Fn() -> Vec<(usize, ur_execution_info_t)> + use<>> {
    let tag = fastrand::usize(..);
    urEventSetCallback(**event, status, Some(record), std::ptr::without_provenance_mut(tag)).optional()?.ok()?;
    Ok(move || {
        let calls = CALLS.lock().map(|calls| calls.clone()).unwrap_or_default();
        calls.into_iter().filter(|call| call.0 == tag).map(|(_, event, status)| (event, status)).collect()
    })
}

pub fn callback_cases(cases: &mut Group) {
    cases.add("runs_once_on_completion_with_no_further_call", |t| {
        let queue = t.queue()?;
        let hold = t.hold(&queue)?;
        let calls = watch(&hold.event, UR_EXECUTION_INFO_COMPLETE)?;
        eventually("the callback runs", || Ok(!calls().is_empty()))?;
        hold.was_awaited_by("the callback")?;
        queue.finish()?;
        equal("the calls", calls(), vec![(hold.event.addr(), UR_EXECUTION_INFO_COMPLETE)])
    });
    for status in [UR_EXECUTION_INFO_SUBMITTED, UR_EXECUTION_INFO_RUNNING, UR_EXECUTION_INFO_COMPLETE] {
        cases.add(format_args!("runs_for_an_event_already_{}", short_name(status, "UR_EXECUTION_INFO_")), move |t| {
            let event = t.queue()?.launch_after(&[], &t.kernel(c"empty")?, 1, &[])?;
            event.wait()?;
            let calls = watch(&event, status)?;
            eventually("the callback runs", || Ok(!calls().is_empty()))
        });
    }
    cases.add("all_run_after_their_event_is_released", |t| {
        let queue = t.queue()?;
        let _hold = t.hold(&queue)?;
        let event = queue.launch_after(&[], &t.kernel(c"empty")?, 1, &[])?;
        let watchers = (0..3).map(|_| watch(&event, UR_EXECUTION_INFO_COMPLETE)).collect::<Checked<Vec<_>>>()?;
        drop(event);
        eventually("the callbacks run", || Ok(watchers.iter().all(|calls| calls().len() == 1)))
    });
    cases.add("is_refused_for_the_queued_status", |t| {
        t.checks_arguments()?;
        let event = t.queue()?.marker(&[])?;
        drop(watch(&event, UR_EXECUTION_INFO_COMPLETE)?);
        urEventSetCallback(*event, UR_EXECUTION_INFO_QUEUED, Some(record), null_mut())
            .gives(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION)
    });
}
