//! The pool over an in-process driver, which fails any test in which a block is reused or freed while a command has it.

mod driver;
mod races;

use std::sync::Arc;

use driver::{CAP, Device, MEMORY, MIB};
use proptest::prelude::*;

use super::trimmer::IDLE_TICKS;
use super::*;

#[test]
fn a_block_is_reused_only_after_the_work_before_its_free_in_any_context() {
    let device = Device::new();
    let (context, queue) = (device.context(), device.context().queue(true));
    let first = context.allocate(MIB);
    queue.launch(&[first]);
    context.free(first);
    assert_ne!(context.allocate(MIB), first);
    queue.drain();
    assert_eq!(context.allocate(MIB - 100), first);
    assert_eq!(device.state().waits, 0);
}

#[test]
fn work_in_a_context_of_another_device_holds_no_block_back() {
    let device = Device::new();
    let (context, elsewhere) = (device.context(), device.context().queue_on(1, true));
    let queue = context.queue(true);
    elsewhere.launch(&[]);
    for size in [MIB, MIB, 5 * CAP] {
        let block = context.allocate(size);
        queue.launch(&[block]);
        queue.drain();
        context.free(block);
    }
    let state = device.state();
    assert_eq!((state.allocations, state.waits, state.held()), (2, 0, MIB));
}

#[test]
fn a_free_covers_native_work_and_the_work_of_a_released_queue() {
    let device = Device::new();
    let context = device.context();
    let (shared, released) = (context.queue(true), context.queue(true));
    device.pool.timeline.mark_shared(&shared.activity, Arc::downgrade(&shared) as _);
    for _ in 0..2 {
        let block = context.allocate(MIB);
        shared.launch_natively(&[block]);
        context.free(block);
        assert_ne!(context.allocate(MIB), block);
        shared.drain();
    }
    let block = context.allocate(2 * MIB);
    released.launch(&[block]);
    device.pool.close_queue(&(released as _));
    context.free(block);
    assert_ne!(context.allocate(2 * MIB), block);
}

#[test]
fn the_closest_fit_comes_first_and_then_the_newest() {
    let context = Device::new().context();
    let blocks = [1200, 1024, 1024, 2048].map(|size| context.allocate(size << 10));
    blocks.iter().for_each(|&block| context.free(block));
    let again = [(); 4].map(|()| context.allocate(MIB));
    assert!(again[..3] == [blocks[2], blocks[1], blocks[0]] && !blocks.contains(&again[3]));
}

#[test]
fn only_the_start_of_a_live_allocation_can_be_freed() {
    let device = Device::new();
    let (context, free) = (device.context(), |pointer| device.pool.free(pointer, true).map(|it| it.is_ok()));
    let block = context.allocate(MIB);
    assert_eq!(
        [block.offset(256), block.offset(MIB), block, block].map(free),
        [Some(false), None, Some(true), Some(false)]
    );
}

#[test]
fn a_large_block_is_kept_only_once_its_size_has_come_back() {
    let device = Device::new();
    let context = device.context();
    (1..30).for_each(|step| context.free(context.allocate(step * 10 * MIB)));
    assert_eq!(device.state().held(), 0);
    let before = device.state().allocations;
    (0..30).for_each(|_| context.free(context.allocate(64 * MIB)));
    assert_eq!(device.state().allocations, before + 2);
    (30..35).for_each(|step| context.free(context.allocate(step * 10 * MIB)));
    assert_eq!(device.state().held(), 0, "the program has moved on to other sizes");
}

#[test]
fn the_cap_is_for_the_device_and_the_oldest_blocks_go_first() {
    let device = Device::new();
    let contexts = [(); 3].map(|()| device.context());
    contexts.iter().for_each(|context| context.stock(200 * MIB));
    contexts[0].stock(CAP + MIB);
    assert_eq!((device.state().held(), device.pool.spare_bytes(0)), (400 * MIB, 400 * MIB));
    let before = device.state().allocations;
    contexts[1..].iter().for_each(|context| _ = context.allocate(200 * MIB));
    assert_eq!(device.state().allocations, before);
}

#[test]
fn the_program_can_fill_the_device_whatever_the_pool_holds_or_rounds() {
    for size in [16 * MIB + 1, 200 * MIB] {
        let context = Device::new().context();
        let mut total = 0;
        while let Ok(temporary) = context.try_allocate(size / 5 * 6) {
            context.free(temporary);
            context.allocate(size);
            total += size;
        }
        assert!(total + size / 5 * 6 > MEMORY / 1000 * 997, "{total} bytes in blocks of {size}");
    }
}

#[test]
fn a_nearly_full_device_gets_its_memory_back() {
    let device = Device::new();
    let context = device.context();
    context.stock(100 * MIB);
    device.state().taken_by_others = MEMORY - 200 * MIB;
    device.idle_for(1);
    assert_eq!(device.state().held(), 0);
    let (queue, block) = (context.queue(true), context.allocate(100 * MIB));
    queue.launch(&[block]);
    context.free(block);
    assert_eq!(device.state().held(), 0, "here a free waits, as the driver's would");
}

#[test]
fn an_idle_process_keeps_only_what_a_threshold_asks_for() {
    for has_only_waiting_free in [false, true] {
        let device = Device::new();
        device.state().has_only_waiting_free = has_only_waiting_free;
        let context = device.context();
        let (queue, named) = (context.queue(true), context.named(Accounts { threshold: MIB, ..Accounts::default() }));
        context.stock(100 * MIB);
        [20 * MIB, MIB].into_iter().for_each(|size| _ = queue.use_temporary(named, size));
        queue.drain();
        device.idle_for(IDLE_TICKS - 1);
        assert_eq!(device.state().held(), 101 * MIB);
        device.idle_for(IDLE_TICKS + 1);
        assert_eq!(device.state().held(), MIB);
    }
}

#[test]
fn a_hold_keeps_freed_blocks_from_the_driver() {
    let device = Device::new();
    let context = device.context();
    let (block, hold) = (context.allocate(100 * MIB), device.pool.hold());
    std::thread::scope(|scope| {
        scope.spawn(|| context.free(block));
        while device.pool.inventory.lock().find(block).is_some() {}
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(device.state().held(), 100 * MIB);
        drop(hold);
    });
    assert_eq!(device.state().held(), 0);
}

#[test]
fn no_free_and_no_trim_waits_for_unrelated_work() {
    for has_only_waiting_free in [false, true] {
        let device = Device::new();
        device.state().has_only_waiting_free = has_only_waiting_free;
        let (context, other) = (device.context(), device.context());
        let (long, queue, named) = (other.queue(true), context.queue(true), context.named(Accounts::default()));
        long.launch(&[]);
        queue.use_temporary(named, CAP + MIB);
        queue.finish();
        assert_eq!(device.state().held() == 0, !has_only_waiting_free);
        context.free(context.allocate(CAP + MIB));
        device.pool.trim(named, 0);
        device.idle_for(2 * IDLE_TICKS);
        device.pool.empty_context(context.id, false);
        long.finish();
        let state = device.state();
        assert_eq!((state.waits, state.held()), (0, 0));
    }
}

#[test]
fn a_call_that_is_out_of_memory_gets_pending_parked_and_retired_memory() {
    struct Texture(Device);
    impl Drop for Texture {
        fn drop(&mut self) {
            self.0.state().taken_by_others = 0;
        }
    }
    let device = Device::new();
    let context = device.context();
    let (queue, named) = (context.queue(false), context.named(Accounts::default()));
    context.stock(MIB);
    let block = context.allocate(100 * MIB);
    queue.launch(&[block]);
    context.free(block);
    (0..3).for_each(|_| _ = queue.use_temporary(named, 50 * MIB));
    queue.launch(&[]);
    device.state().taken_by_others = MIB;
    device.pool.retire(context.id, Box::new(Texture(device)));
    assert!(context.try_allocate(MEMORY).is_ok());
}

#[test]
fn an_allocation_that_nothing_could_make_room_for_fails_without_a_wait() {
    let device = Device::new();
    let context = device.context();
    let (queue, block) = (context.queue(true), context.allocate(MIB));
    queue.launch(&[block]);
    context.free(block);
    device.state().taken_by_others = MEMORY / 2;
    assert!(context.try_allocate(MEMORY / 4 * 3).is_err());
    assert_eq!(device.state().waits, 0);
}

#[test]
fn a_backend_can_empty_the_shelves_with_no_call_on_a_queue() {
    let device = Device::new();
    let context = device.context();
    let queue = context.queue(true);
    context.stock(100 * MIB);
    queue.launch(&[]);
    assert_eq!([(); 2].map(|()| device.pool.release_shelves(0, Waiting::IfNeeded)), [true, false]);
    let state = device.state();
    assert_eq!((state.held(), state.fences, state.waits), (0, 0, 0));
}

#[test]
fn memory_that_may_have_moved_or_been_advised_is_not_reused() {
    let device = Device::new();
    let context = device.context_of(MemoryKind::Shared);
    let (queue, untouched) = (context.queue(true), context.allocate(MIB));
    context.free(untouched);
    assert_eq!(context.allocate(MIB), untouched);
    queue.launch(&[untouched]);
    queue.drain();
    context.free(untouched);
    let advised = context.allocate(MIB);
    assert_ne!(advised, untouched);
    device.pool.forbid_reuse(advised);
    context.free(advised);
    assert_eq!(device.state().held(), 0);
}

#[test]
fn only_an_in_order_queue_takes_its_own_block_at_once_and_with_no_fence() {
    let device = Device::new();
    let context = device.context();
    let (named, queue, unordered) = (context.named(Accounts::default()), context.queue(true), context.queue(false));
    let blocks = [MIB, 2 * MIB].map(|size| queue.use_temporary(named, size));
    assert_eq!([MIB, 2 * MIB].map(|size| queue.use_temporary(named, size)), blocks);
    assert_eq!(device.state().fences, 0);
    let others = [(); 2].map(|()| unordered.use_temporary(named, MIB));
    assert!(others[0] != blocks[0] && others[1] != others[0]);
    queue.drain();
    assert_eq!(unordered.use_temporary(named, MIB), blocks[0]);
}

#[test]
fn a_block_with_a_sign_does_not_wait_for_the_rest_of_its_queue() {
    let device = Device::new();
    let context = device.context();
    let (queue, named, is_done) =
        (context.queue(false), context.named(Accounts::default()), Arc::new(AtomicBool::new(false)));
    queue.launch(&[]);
    let (block, sign) = (queue.allocate(named, MEMORY / 3).unwrap(), is_done.clone());
    device.pool.free_on(block, &(queue.clone() as _), Some(Arc::new(move || sign.load(Relaxed)))).unwrap().unwrap();
    assert_ne!(queue.allocate(named, MEMORY / 3).unwrap(), block);
    is_done.store(true, Relaxed);
    context.allocate(MEMORY / 2);
    assert_eq!(device.state().waits, 0);
}

#[test]
fn a_loop_that_never_waits_stays_within_the_maximum_or_the_ceiling() {
    for (maximum, limit) in [(Some(300 * MIB), 300 * MIB), (None, 4 * CAP + 500 * MIB)] {
        let device = Device::new();
        let context = device.context();
        let (queue, named) = (context.queue(true), context.named(Accounts { maximum, ..Accounts::default() }));
        (10..100).for_each(|step| _ = queue.use_temporary(named, step * 2 * MIB));
        assert!(device.pool.with_accounts(named, |it| it.reserved.peak) <= limit);
        assert_eq!(queue.allocate(named, 301 * MIB).is_err(), maximum.is_some());
    }
}

#[test]
fn large_sizes_that_are_only_alike_count_as_one_while_they_follow_each_other() {
    let device = Device::new();
    let context = device.context();
    [100, 30, 40, 50, 60].into_iter().for_each(|size| context.free(context.allocate(size * MIB)));
    context.free(context.allocate(100 * MIB - 1000));
    assert_eq!(device.state().held(), 0);
    context.free(context.allocate(100 * MIB - 2000));
    assert_eq!(device.state().held(), 100 * MIB);
}

#[test]
fn carving_holds_no_more_than_the_largest_use_and_needs_no_fence() {
    let device = Device::new();
    let context = device.carving_context();
    let (queue, named) = (context.queue(true), context.named(Accounts::default()));
    (1..=100).for_each(|step| _ = queue.use_temporary(named, step * 64 * MIB));
    let state = device.state();
    assert_eq!((state.held(), state.fences, state.waits), (6400 * MIB, 0, 0));
}

#[test]
fn sizes_that_come_back_keep_their_carved_blocks_within_the_cap() {
    for (sizes, are_kept) in [([16, 64, 256], true), ([256, 640, 1024], false)] {
        let device = Device::new();
        let context = device.carving_context();
        let (queue, named) = (context.queue(true), context.named(Accounts::default()));
        let rounds = [(); 4].map(|()| sizes.map(|size| queue.use_temporary(named, size * MIB)));
        assert_eq!(rounds[2] == rounds[3], are_kept);
        assert!(device.state().held() <= sizes[2] * MIB + CAP);
    }
}

#[test]
fn a_shared_queue_carves_nothing_in_its_stream() {
    let device = Device::new();
    let context = device.carving_context();
    let (queue, named) = (context.queue(true), context.named(Accounts::default()));
    device.pool.timeline.mark_shared(&queue.activity, Arc::downgrade(&queue) as _);
    [100, 200].into_iter().for_each(|size| _ = queue.use_temporary(named, size * MIB));
    assert_eq!(device.state().held(), 300 * MIB);
}

#[test]
fn what_the_drivers_pool_holds_counts_as_free_and_is_given_up() {
    for is_asked_for in [false, true] {
        let device = Device::new();
        let context = device.carving_context();
        let (queue, named) = (context.queue(true), context.named(Accounts::default()));
        queue.use_temporary(named, MEMORY / 2);
        queue.allocate(named, 10 * MIB).unwrap();
        assert_eq!(device.pool.spare_bytes(0), MEMORY / 2 - 10 * MIB);
        if is_asked_for {
            device.context().allocate(MEMORY - 10 * MIB);
        } else {
            device.idle_for(2 * IDLE_TICKS);
            assert_eq!(device.state().waits, 0);
            queue.drain();
            device.idle_for(1);
        }
        assert_eq!(device.pool.spare_bytes(0), 0);
    }
}

#[test]
fn a_retired_object_outlasts_the_work_before_it() {
    let device = Device::new();
    let (context, token) = (device.context(), Arc::new(()));
    let (queue, other) = (context.queue(true), context.queue(true));
    queue.launch(&[]);
    device.pool.retire(context.id, Box::new(token.clone()));
    other.finish();
    assert_eq!(Arc::strong_count(&token), 2);
    queue.finish();
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn retiring_an_object_drops_no_other_beside_later_work_until_many_have_piled_up() {
    let device = Device::new();
    let (context, token) = (device.context(), Arc::new(()));
    let (queue, other) = (context.queue(true), context.queue(true));
    queue.launch(&[]);
    device.pool.retire(context.id, Box::new(token.clone()));
    queue.drain();
    other.launch(&[]);
    device.pool.retire(context.id, Box::new(()));
    assert_eq!(Arc::strong_count(&token), 2);
    (0..super::MOST_RETIRED).for_each(|_| device.pool.retire(context.id, Box::new(())));
    assert_eq!(Arc::strong_count(&token), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    /// The driver checks each reuse and each free. At the end the books are at zero.
    #[test]
    fn any_program_is_safe_and_leaves_nothing(
        has_only_waiting_free: bool,
        carves: bool,
        steps in prop::collection::vec((0..11, 0..4usize, 0..64usize), 1..200),
    ) {
        let device = Device::new();
        device.state().has_only_waiting_free = has_only_waiting_free;
        let contexts = [device.context(), if carves { device.carving_context() } else { device.context() }];
        let named = [0, 64 * MIB].map(|threshold| Accounts { threshold, ..Accounts::default() });
        let named = [0, 1].map(|at| contexts[at].named(named[at]));
        let mut queues = [0, 1, 2, 3].map(|at| contexts[at % 2].queue(at < 2));
        let mut live = Vec::new();
        for (action, at, number) in steps {
            let (context, queue, size) = (&contexts[at % 2], &queues[at], 1000 << (number % 8 * 3));
            match action {
                0 | 1 => live.extend(context.try_allocate(size)),
                2 | 3 if !live.is_empty() => context.free(live.swap_remove(number % live.len())),
                4 => queue.launch(&live),
                5 | 6 => _ = queue.allocate(named[at % 2], size).map(|it| (queue.launch(&[it]), queue.free(it))),
                7 => queue.drain(),
                8 => queue.finish(),
                9 if number < 16 => device.idle_for(number),
                9 => device.pool.trim(named[at % 2], 0),
                _ => device.pool.close_queue(&(std::mem::replace(&mut queues[at], context.queue(at < 2)) as _)),
            }
        }
        live.into_iter().for_each(|block| contexts[0].free(block));
        device.pool.timeline.wait(device.pool.timeline.now().issued, Scope::All);
        contexts.iter().for_each(|context| device.pool.empty_context(context.id, false));
        device.idle_for(IDLE_TICKS);
        prop_assert_eq!(device.state().held(), 0);
        let inventory = device.pool.inventory.lock();
        let budget = &inventory.budgets[0];
        prop_assert_eq!([inventory.blocks.len(), budget.held, budget.live, budget.waste, budget.pending_bytes], [0; 5]);
        prop_assert!(inventory.named.values().all(|it| it.accounts.used.now + it.accounts.reserved.now == 0));
    }
}
