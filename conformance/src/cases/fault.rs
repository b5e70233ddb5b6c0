//! A kernel that writes to an unmapped address. The driver's error is sticky, so each case has its own process.

use super::fold::Chain;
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
}

fn reaches(t: &Session, launches: usize, wait: fn(&Queue, ur_event_handle_t) -> Call) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend's driver need not survive a wild store")?;
    let (queue, mut chain) = (t.queue()?, Chain::new(t, 1)?);
    chain.burst(&queue, launches)?;
    let event = queue.launch_after(&[], &t.kernel(c"wild_store")?, 1, &[value(0x1000u64)])?;
    // A later launch may be the first to hear of it.
    let mut later = (0..launches.min(10)).map(|_| {
        let launch = chain.next();
        queue.try_launch(launch.kernel, launch.range, &launch.arguments)
    });
    later.find(|call| call.code != UR_RESULT_SUCCESS).unwrap_or_else(|| wait(&queue, *event)).fails()?;
    let message = last_error();
    ensure!(!is_urox() || message.contains("wild_store"), "the error does not name the kernel: {message:?}")?;
    urQueueFinish(*queue).fails().during("a later finish")
}
