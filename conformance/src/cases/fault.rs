//! A kernel that writes to an unmapped address. The driver's error is sticky, so each case has its own process.

use super::command_buffer::{ORDERED, Placement, create};
use super::fold::{Chain, Launch};
use super::prelude::*;

pub fn cases(cases: &mut Group) {
    type Wait = fn(&Queue, ur_event_handle_t) -> Call;
    let (finish, event_wait): (Wait, Wait) = (|queue, _| urQueueFinish(**queue), |_, event| urEventWait(1, &event));
    for (name, launches, wait) in
        [("finish", 0, finish), ("event_wait", 0, event_wait), ("finish_after_a_burst", 1000, finish)]
    {
        cases.add_in(Process::Own, format_args!("reaches_{name}"), move |t| {
            let verdict = reaches(t, launches, wait);
            // Releasing may report the fault again. It must only not crash or hang.
            let _ = take_release_failure();
            verdict
        });
    }
    cases.add_in(Process::Own, "in_a_command_buffer_names_its_kernel", |t| {
        let verdict = in_a_command_buffer(t);
        let _ = take_release_failure();
        verdict
    });
    cases.add_in(Process::Own, "wakes_every_waiter_in_mid_batch", |t| {
        let verdict = wakes_every_waiter(t);
        let _ = take_release_failure();
        verdict
    });
}

fn in_a_command_buffer(t: &Session) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend's driver need not survive a wild store")?;
    t.urox_only()?;
    let (commands, queue, wild) = (create(t, ORDERED)?, t.queue()?, t.kernel(c"wild_store")?);
    let launch = Launch { kernel: &wild, range: 1.into(), arguments: vec![value(0x1000u64)] };
    (0..2).try_for_each(|_| commands.record(&launch, Placement::default())?.ok())?;
    commands.finalize().and(commands.replay(&queue))?;
    urQueueFinish(*queue).fails()?;
    let message = last_error();
    ensure!(message.contains("wild_store"), "the error does not name the kernel: {message:?}")
}

/// The fault is held back until the threads are waiting for commands that stand behind it.
fn wakes_every_waiter(t: &Session) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend's driver need not survive a wild store")?;
    t.urox_only()?;
    let (queue, other, mut chain, wild) = (t.queue()?, t.queue()?, Chain::new(t, 1)?, t.kernel(c"wild_store")?);
    // Loading a kernel may wait for a running one.
    chain.burst(&queue, 3000)?;
    let harmless = t.zeros(1)?;
    queue.run(&wild, 1, &[value(harmless.start().addr())])?;

    let hold = std::sync::Mutex::new(t.hold_for(&queue, PATIENCE)?);
    chain.burst(&queue, 100)?;
    queue.launch(&wild, 1, &[value(0x1000u64)])?;
    chain.burst(&queue, 100)?;
    let event = chain.next().after(&queue, &[])?;
    let dependent = other.marker(&[*event])?;
    in_threads(7, |thread| match thread {
        0 => urEventWait(1, &*event).fails(),
        1 => urQueueFinish(*queue).fails(),
        2 => urEventWait(1, &*dependent).fails(),
        3 => urQueueFinish(*other).fails(),
        4 => ensure!(eventually("", || event.is_complete()).is_err_and(is_loss), "polling did not find the fault"),
        5 => {
            let (mut word, from) = (0u32, chain.state.start());
            urEnqueueUSMMemcpy(*queue, true, (&raw mut word).cast(), from, 4, 0, null(), null_mut()).fails()
        }
        _ => {
            std::thread::sleep(BRIEFLY * 4);
            hold.lock().map(|mut hold| hold.release()).map_err(failure)
        }
    })
}

fn is_loss(stop: Stop) -> bool {
    matches!(stop, Stop::Fail(reason) if reason.contains("DEVICE_LOST"))
}

fn reaches(t: &Session, launches: usize, wait: fn(&Queue, ur_event_handle_t) -> Call) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend's driver need not survive a wild store")?;
    let (queue, mut chain) = (t.queue()?, Chain::new(t, 1)?);
    chain.burst(&queue, launches)?;
    let (wild, mut handle) = (t.kernel(c"wild_store")?, null_mut());
    wild.set(&[value(0x1000u64)])?;
    // The launch itself may be the first to hear of it, if a driver's event follows the kernel. So may a later one.
    let own = queue.enqueue(&wild, 1.into(), &[], counted(&[]), &mut handle);
    let event;
    if own.code == UR_RESULT_SUCCESS {
        event = Event::adopt(own, handle)?;
        drop(wild);
        let mut later = (0..launches.min(10)).map(|_| {
            let launch = chain.next();
            queue.try_launch(launch.kernel, launch.range, &launch.arguments)
        });
        later.find(|call| call.code != UR_RESULT_SUCCESS).unwrap_or_else(|| wait(&queue, *event)).fails()?;
    } else {
        own.fails()?;
    }
    let message = last_error();
    ensure!(!is_urox() || message.contains("wild_store"), "the error does not name the kernel: {message:?}")?;
    urQueueFinish(*queue).fails().during("a later finish")
}
