//! What an adapter asks of its driver, which only a test driver can tell.

use std::time::Duration;

use super::prelude::*;
use super::profiling::times;
use crate::support::test_driver::{Fault, TestDriver};

pub fn cases(cases: &mut Group) {
    cases.add_unopened("listing_devices_makes_no_driver_object", |start| {
        let driver = TestDriver::named_in(start)?;
        driver.start(None);
        for place in all_devices(&adapters()?)? {
            place.device.text(UR_DEVICE_INFO_NAME)?;
            place.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_SIZE)?;
        }
        let calls = driver.stop().calls;
        let takes = |call: &&String| Fault::Exhaustion.can_strike(call) || call.contains("Retain");
        ensure!(!calls.is_empty(), "the test driver was not called")?;
        equal("the calls that take something", calls.keys().filter(takes).collect(), Vec::new())
    });
    cases.add_unopened("a_device_that_is_not_used_gets_no_context", |start| {
        let contexts_on = TestDriver::named_in(start)?.fake_gpu_contexts()?;
        let t = Session::open(start)?;
        let other = t.other_device()?;
        let scope = t.scope_on(context_of(&[t.device, other])?, other);
        let (queue, host) = (scope.queue()?, scope.memory_of(Kind::Host, &[1u32])?);
        // As libsycl does, this builds for the queue's device alone.
        let program = scope.program(SMALL)?;
        urProgramBuildExp(*program, 1, &mut { *other }, null()).ok()?;
        queue.run(&program.kernel(c"triple")?, 1, &[host.argument()])?;
        host.holds(&[3u32])?;
        equal("the contexts made on each device", [contexts_on(0), contexts_on(1)], [0, 1])
    });
    cases.add_unopened("launches_without_events_take_few_calls_and_leave_nothing", launches_without_events);
    cases.add_unopened("shared_memory_that_a_kernel_had_is_not_reused", |start| {
        let (driver, t) = (TestDriver::named_in(start)?, Session::open(start)?);
        require(t.drives_cuda_or_hip()?, "this backend's test driver has no memory that migrates")?;
        let (queue, iota) = (t.queue()?, t.kernel(c"iota")?);
        driver.start(None);
        (0..5).try_for_each(|_| queue.run(&iota, 1, &[t.alloc(Kind::Shared, 1 << 20)?.argument(), value(1u32)]))?;
        (0..5).try_for_each(|_| t.alloc(Kind::Shared, 1 << 20).map(drop))?;
        let calls = driver.stop().calls;
        equal(
            "the driver's allocations",
            calls.iter().filter(|it| it.0.contains("Managed")).map(|it| it.1).sum(),
            6usize,
        )
    });
    cases.add_unopened("times_stay_fine_in_an_old_process", |start| {
        const YEAR: u64 = 365 * 86_400 * 1_000_000_000;
        let advance_clock = TestDriver::named_in(start)?.fake_gpu_clock()?;
        let t = Session::open(start)?;
        let (queue, empty) = (t.queue_with(UR_QUEUE_FLAG_PROFILING_ENABLE)?, t.kernel(c"empty")?);
        let mut all = Vec::new();
        for _ in 0..2 {
            (0..200).try_for_each(|_| times(&queue.launch_after(&[], &empty, 1, &[])?).map(|it| all.push(it)))?;
            advance_clock(YEAR);
            // The adapter goes by the host's clock, which has not moved, to tell when to look at the device's again.
            std::thread::sleep(Duration::from_millis(1100));
        }
        let blurred = all.windows(2).find(|pair| !(pair[0].end <= pair[1].start && pair[1].start < pair[1].end));
        ensure!(blurred.is_none(), "two commands in a row ran at {blurred:?}")?;
        ensure!(all[399].end - all[0].end > YEAR / 100 * 99, "the year did not show in the times")
    });
}

fn launches_without_events(start: &Start) -> Checked {
    const ROUND: usize = 1000;
    let driver = TestDriver::named_in(start)?;
    let t = Session::open(start)?;
    let (queue, empty) = (t.queue()?, t.kernel(c"empty")?);
    let round = || (0..ROUND).try_for_each(|_| queue.launch(&empty, 1, &[])).and_then(|()| queue.finish());
    round()?;
    let counted_round = |_| {
        driver.start(None);
        round().map(|()| driver.stop())
    };
    let watches = (0..10).map(counted_round).collect::<Checked<Vec<_>>>()?;
    // What a launch costs shows in every round. Making graphs and timing kernels show in a few.
    let fewest = watches.iter().map(|it| it.calls.values().sum::<usize>() - it.spent_spinning).min();
    let rounds = Vec::from_iter(watches.into_iter().map(|it| it.calls));
    // Which context is current is not counted. OpenCL has a flush with each launch, and a graph has nodes to add.
    ensure!(fewest < Some(ROUND * 21 / 10), "each {ROUND} launches took these calls: {rounds:?}")?;
    let made = rounds.iter().flatten().filter(|(call, _)| Fault::Exhaustion.can_strike(call)).map(|(_, count)| count);
    ensure!(made.sum::<usize>() < 50, "10,000 launches kept making objects: {rounds:?}")?;
    drop((queue, empty));
    drop(t);
    driver.ends_balanced()
}
