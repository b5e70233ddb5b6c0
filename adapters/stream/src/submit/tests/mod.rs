//! The real scheduler over an in-process driver. Every test runs under loom, whose locks the scheduler has here.

mod driver;

use std::ops::Range;
use std::sync::Arc;

use driver::{MACHINE, Mock};
use urox_core::geometry::Shape;
use urox_core::{Pointer, Result};

use super::*;
use crate::Gpu;
use crate::driver::{Dispatch, Handle};

type Queue = Arc<Scheduler<Mock>>;

fn spawn(body: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

/// Runs `test` on a fresh GPU, once for each way in which the threads that it starts can interleave.
fn check(test: fn(&'static Gpu<Mock>)) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(2), 1_000_000);
    builder.check(move || spawn(move || test(driver::gpu())).join().unwrap());
}

fn queue(gpu: &'static Gpu<Mock>, out_of_order: bool) -> Queue {
    Scheduler::new(gpu, Origin::Created { priority: 0, joins_default: false, out_of_order })
}

/// A queue in the middle of a burst. What it is given stays pending until the test plays its worker, or waits.
fn deferring(gpu: &'static Gpu<Mock>, out_of_order: bool) -> Queue {
    let queue = queue(gpu, out_of_order);
    queue.worker_arrives();
    (0..8).for_each(|_| marker(&queue, &[], false));
    queue
}

fn after<'a>(waits: &'a [&'a Event<Mock>]) -> Request<impl WaitList<'a, Mock>, Mock> {
    Request {
        waits: (!waits.is_empty()).then(|| waits.iter().copied()),
        want_event: true,
        is_launch: false,
        enqueued: None,
    }
}

fn try_launch(queue: &Queue, id: usize, waits: &[&Event<Mock>]) -> Result<Event<Mock>> {
    let shape = Shape { groups: [1; 3], local: [1; 3] };
    let dispatch = Dispatch { function: Handle(7), shape, local_memory: 0, cooperative: false, is_foreign: false };
    let write = |arguments: &mut crate::driver::Arguments| {
        arguments.push_number(id);
        dispatch
    };
    queue.submit(after(waits), Deferral::Allowed, |arguments| Op::launch(arguments, write)).map(Option::unwrap)
}

fn launch(queue: &Queue, id: usize, waits: &[&Event<Mock>]) -> Event<Mock> {
    try_launch(queue, id, waits).unwrap()
}

fn burst(queue: &Queue, ids: Range<usize>) {
    ids.for_each(|id| drop(launch(queue, id, &[])));
}

fn marker(queue: &Queue, waits: &[&Event<Mock>], is_barrier: bool) {
    queue.submit_marker(after(waits), is_barrier).unwrap();
}

/// Batches long and many enough to have earned graphs.
fn warm_up(queue: &Queue) {
    MACHINE.with_borrow_mut(|machine| machine.is_eager = true);
    for _ in 0..40 {
        burst(queue, 0..16);
        queue.submit_batch();
    }
    MACHINE.with_borrow_mut(|machine| {
        (machine.is_eager, machine.given, machine.ran, machine.calls) = Default::default();
    });
}

fn given() -> Vec<usize> {
    MACHINE.with_borrow(|machine| machine.given.clone())
}

fn ran() -> Vec<usize> {
    MACHINE.with_borrow(|machine| machine.ran.clone())
}

fn calls(name: &str) -> usize {
    MACHINE.with_borrow(|machine| machine.calls.get(name).copied().unwrap_or(0))
}

#[test]
fn a_direct_command_is_with_the_driver_at_once_and_a_dropped_event_is_never_recorded() {
    check(|gpu| {
        let queue = queue(gpu, false);
        burst(&queue, 0..3);
        assert_eq!((given(), calls("EventRecord")), (vec![0, 1, 2], 0));
        assert!(!queue.is_idle().unwrap());
        queue.finish().unwrap();
        assert_eq!(ran(), [0, 1, 2]);
    });
}

#[test]
fn a_batch_becomes_a_graph_with_each_launchs_own_arguments() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        warm_up(&queue);
        burst(&queue, 100..116);
        assert_eq!(given(), []);
        queue.finish().unwrap();
        assert_eq!((ran(), calls("GraphLaunch"), calls("LaunchKernel")), ((100..116).collect(), 1, 0));
    });
}

#[test]
fn an_event_in_a_batch_completes_with_its_own_launch() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        warm_up(&queue);
        burst(&queue, 0..5);
        let event = launch(&queue, 5, &[]);
        burst(&queue, 6..30);
        assert!(!event.is_complete().unwrap());
        queue.submit_batch();
        event.synchronize().unwrap();
        assert_eq!(ran(), [0, 1, 2, 3, 4, 5]);
    });
}

#[test]
fn a_reused_sync_point_forgets_its_last_record() {
    check(|gpu| {
        let queue = queue(gpu, false);
        for id in 0..6 {
            launch(&queue, id, &[]).synchronize().unwrap();
            assert_eq!(ran().last(), Some(&id));
        }
    });
}

#[test]
fn an_out_of_order_command_follows_its_dependencies_and_nothing_else() {
    for test in [|gpu| diamond(queue(gpu, true)), |gpu| diamond(deferring(gpu, true))] as [fn(_); 2] {
        check(test);
    }

    fn diamond(queue: Queue) {
        let (_unrelated, top) = (launch(&queue, 9, &[]), launch(&queue, 0, &[]));
        let sides = [1, 2].map(|id| launch(&queue, id, &[&top]));
        launch(&queue, 3, &[&sides[1], &sides[0]]).synchronize().unwrap();
        assert!([[0, 1, 2, 3], [0, 2, 1, 3]].iter().any(|order| order[..] == ran()), "{:?}", ran());
    }
}

#[test]
fn a_barrier_holds_later_commands_behind_its_list_or_else_behind_all() {
    check(|gpu| {
        let queue = queue(gpu, true);
        let (_unrelated, listed) = (launch(&queue, 9, &[]), launch(&queue, 0, &[]));
        marker(&queue, &[&listed], true);
        launch(&queue, 1, &[]).synchronize().unwrap();
        assert_eq!(ran(), [0, 1]);
        drop(launch(&queue, 8, &[]));
        marker(&queue, &[], true);
        launch(&queue, 2, &[]).synchronize().unwrap();
        assert_eq!((ran().len(), ran().last()), (5, Some(&2)));
    });
}

#[test]
fn a_dependency_on_another_queue_flushes_that_queue() {
    check(|gpu| {
        let (other, queue) = (deferring(gpu, false), queue(gpu, false));
        let event = launch(&other, 0, &[]);
        launch(&queue, 1, &[&event]).synchronize().unwrap();
        assert_eq!(ran(), [0, 1]);
    });
}

#[test]
fn work_that_a_caller_issues_itself_keeps_its_place_and_batching_goes_on() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        burst(&queue, 0..2);
        let issue = |api, stream| {
            <Mock as crate::driver::Transfers>::copy(api, Pointer::NULL, Pointer::NULL, 2, stream)
                .map(|()| Then::Return)
        };
        let event = queue.submit_with(after(&[]), &[], issue).unwrap().unwrap();
        burst(&queue, 3..5);
        assert_eq!(given(), [0, 1, 2]);
        event.synchronize().unwrap();
        assert_eq!(ran(), [0, 1, 2]);
    });
}

#[test]
fn library_calls_between_a_few_launches_do_not_end_their_burst() {
    check(|gpu| {
        for (then, is_deferred) in [(Then::Continue, true), (Then::Return, false)] {
            let queue = deferring(gpu, false);
            for _ in 0..3 {
                queue.submit_with(after(&[]), &[], |_, _| Ok(then)).unwrap();
                burst(&queue, 0..2);
            }
            let before = given().len();
            queue.finish().unwrap();
            assert_eq!(given().len() - before, if is_deferred { 2 } else { 0 });
        }
    });
}

#[test]
fn an_exposed_stream_gets_every_command_at_once() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        burst(&queue, 0..2);
        queue.expose().unwrap();
        burst(&queue, 2..4);
        assert_eq!(given(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_fence_covers_every_stream() {
    check(|gpu| {
        let (queue, mut events) = (deferring(gpu, true), Vec::new());
        burst(&queue, 0..3);
        queue.fence(&mut events);
        events.iter().for_each(|event| event.synchronize().unwrap());
        assert_eq!(ran().len(), 3);
    });
}

#[test]
fn a_refused_launch_fails_its_own_call_if_direct_and_else_the_next_wait() {
    check(|gpu| {
        gpu.function_names.lock().insert(Handle(7), "culprit".into());
        MACHINE.with_borrow_mut(|machine| machine.refused = Some(101));
        let direct = queue(gpu, false);
        assert!(try_launch(&direct, 101, &[]).is_err_and(|error| !error.to_string().contains("did not start")));
        direct.finish().unwrap();

        let queue = deferring(gpu, false);
        warm_up(&queue);
        burst(&queue, 100..116);
        assert!(queue.finish().is_err_and(|error| error.to_string().contains("kernel culprit did not start")));
        assert_eq!(ran().len(), 15);
        queue.finish().unwrap();
    });
}

#[test]
fn a_marker_or_a_flush_does_not_take_a_deferred_launchs_failure_for_its_own() {
    check(|gpu| {
        gpu.function_names.lock().insert(Handle(7), "culprit".into());
        MACHINE.with_borrow_mut(|machine| machine.refused = Some(1));
        let is_belated = |error: urox_core::Error| error.to_string().contains("kernel culprit did not start");
        let queue = deferring(gpu, false);
        burst(&queue, 1..2);
        queue.worker_leaves(true);
        assert!(queue.submit_marker(after(&[]), false).is_err_and(is_belated));

        let queue = deferring(gpu, false);
        burst(&queue, 1..2);
        assert!(queue.flush().is_err_and(is_belated));
    });
}

#[test]
fn a_graph_is_made_only_when_it_has_been_paid_for_and_the_gpu_is_idle() {
    check(|gpu| {
        let (other, queue) = (queue(gpu, false), deferring(gpu, false));
        let bursts = |count| {
            for _ in 0..count {
                burst(&queue, 0..16);
                queue.finish().unwrap();
                (0..8).for_each(|_| marker(&queue, &[], false));
            }
            calls("GraphCreate")
        };
        burst(&other, 0..1);
        assert_eq!(bursts(20), 0);
        other.finish().unwrap();
        assert!(bursts(40) > 0);
    });
    check(|gpu| {
        MACHINE.with_borrow_mut(|machine| machine.is_eager = true);
        let queue = deferring(gpu, false);
        burst(&queue, 0..400);
        queue.finish().unwrap();
        assert!(MACHINE.with_borrow(|machine| machine.graphs.iter().all(|nodes| nodes.len() < 64)));
    });
}

#[test]
fn a_long_kernels_stream_is_passed_over_when_every_stream_has_been_used() {
    check(|gpu| {
        let queue = queue(gpu, true);
        // Only the driver knows that these others have finished.
        let _long = launch(&queue, 1000, &[]);
        MACHINE.with_borrow_mut(|machine| machine.is_eager = true);
        burst(&queue, 0..30);
        assert_eq!((ran(), calls("StreamCreateWithPriority")), ((0..30).collect(), 8));
    });
}

#[test]
fn a_transfer_becomes_a_kernel_only_if_a_launch_hides_its_end() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        let copy = |size| {
            let op =
                Op::Transfer(Transfer::Copy { to: Pointer::NULL, from: Pointer::NULL, size }, Some(Default::default()));
            queue.submit(after(&[]), Deferral::Allowed, |_| op).unwrap()
        };
        drop(copy(16));
        burst(&queue, 1..2);
        let _watched = copy(32);
        burst(&queue, 2..3);
        drop(copy(48));
        queue.finish().unwrap();
        // The built-in kernel's first argument is the null address.
        assert_eq!(ran(), [0, 1, 32, 2, 48]);
    });
}

#[test]
fn no_command_is_stranded_or_reordered_as_a_worker_leaves() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        let (for_worker, for_caller) = (queue.clone(), queue.clone());
        let worker = spawn(move || {
            for_worker.submit_batch();
            for_worker.worker_leaves(true);
        });
        let other_caller = spawn(move || burst(&for_caller, 0..1));
        burst(&queue, 1..3);
        worker.join().unwrap();
        other_caller.join().unwrap();
        assert!([[0, 1, 2], [1, 0, 2], [1, 2, 0]].iter().any(|order| order[..] == given()), "{:?}", given());
    });
}

#[test]
fn a_flush_and_a_wait_cover_a_batch_that_the_worker_has_taken() {
    check(|gpu| {
        let queue = deferring(gpu, false);
        let for_worker = queue.clone();
        burst(&queue, 0..1);
        let worker = spawn(move || (0..2).for_each(|_| _ = for_worker.submit_batch()));
        queue.flush().unwrap();
        assert_eq!(given(), [0]);
        launch(&queue, 1, &[]).synchronize().unwrap();
        assert_eq!(ran(), [0, 1]);
        worker.join().unwrap();
    });
}

#[test]
fn a_fence_on_an_exposed_stream_completes_though_it_met_another_callers_launch() {
    check(|gpu| {
        MACHINE.with_borrow_mut(|machine| machine.is_eager = true);
        let (queue, mut events) = (queue(gpu, false), Vec::new());
        queue.expose().unwrap();
        let for_caller = queue.clone();
        let caller = spawn(move || burst(&for_caller, 0..1));
        queue.fence(&mut events);
        caller.join().unwrap();
        assert!(matches!(&events[..], [event] if event.is_complete().unwrap()));
    });
}
