//! Allocation and freeing as commands in a queue, and the pools behind them.

use super::prelude::*;
use super::usm_pool;

const CLAIM: ur_device_info_t = UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP;

pub fn allocate(t: &Session, queue: &Queue, pool: ur_usm_pool_handle_t, size: usize) -> Checked<*mut c_void> {
    t.needs(CLAIM)?;
    let mut start = null_mut();
    urEnqueueUSMDeviceAllocExp(**queue, pool, size, null(), 0, null(), &mut start, null_mut()).ok()?;
    ensure!(!start.is_null(), "the allocation is null")?;
    Ok(start)
}

fn free(queue: &Queue, pool: ur_usm_pool_handle_t, start: *mut c_void) -> Checked {
    urEnqueueUSMFreeExp(**queue, pool, start, 0, null(), null_mut()).ok()
}

pub fn leave_a_spare_block(t: &Session, queue: &Queue, size: usize) -> Checked {
    free(queue, null_mut(), allocate(t, queue, null_mut(), size)?)
}

/// Runs the body with a new device pool.
fn with_pool(t: &Session, body: impl FnOnce(ur_usm_pool_handle_t) -> Checked) -> Checked {
    with_limited_pool(t, ur_usm_pool_flags_t::NONE, [0, 0], body)
}

/// The limits are the maximum size and the release threshold, as libsycl passes them.
fn with_limited_pool(
    t: &Session,
    flags: ur_usm_pool_flags_t,
    limits: [usize; 2],
    body: impl FnOnce(ur_usm_pool_handle_t) -> Checked,
) -> Checked {
    t.needs(CLAIM)?;
    let (limits, mut pool) = (usm_pool::limits(limits), null_mut());
    let mut description = usm_pool::description(flags | UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP);
    description.pNext = (&raw const limits).cast();
    urUSMPoolCreateExp(*t.context, *t.device, &mut description, &mut pool).ok()?;
    body(pool).and(urUSMPoolDestroyExp(*t.context, *t.device, pool).ok())
}

fn statistic(pool: ur_usm_pool_handle_t, id: ur_usm_pool_info_t) -> Checked<usize> {
    let mut bytes = usize::MAX;
    urUSMPoolGetInfoExp(pool, id, (&raw mut bytes).cast(), null_mut()).optional()?.ok().map(|()| bytes)
}

fn temporaries(t: &Session, pool: ur_usm_pool_handle_t) -> Checked {
    use_temporaries(t, &t.queue()?, pool, 200, true)
}

fn use_temporaries(t: &Session, queue: &Queue, pool: ur_usm_pool_handle_t, count: u32, held: bool) -> Checked {
    let (store, fold, state) = (t.kernel(c"store")?, t.kernel(c"fold_from")?, t.zeros(1)?);
    let _hold = held.then(|| t.hold(queue)).transpose()?;
    for word in 0..count {
        let temporary = allocate(t, queue, pool, 4 << (word % 12))?;
        let stored = queue.launch(&store, 1, &[Argument::Pointer(temporary), value(word)]);
        let folded = stored.and_then(|()| queue.launch(&fold, 1, &[state.argument(), Argument::Pointer(temporary)]));
        folded.and(free(queue, pool, temporary))?;
    }
    queue.finish()?;
    state.holds(&[mix_all(0, 0..count)])
}

/// Two at a time, each with a word at its end that must last until it is read.
fn new_sizes(t: &Session, flags: ur_queue_flags_t, count: u32, held: bool) -> Checked {
    t.needs(CLAIM)?;
    let (queue, store, fold, state) = (t.queue_with(flags)?, t.kernel(c"store")?, t.kernel(c"fold_from")?, t.zeros(1)?);
    let (_hold, mut live) = (held.then(|| t.hold(&queue)).transpose()?, Vec::new());
    let ran = (0..=count).try_for_each(|word| {
        let size = (5 + word as usize * 7 % 13) << 20;
        let start = allocate(t, &queue, null_mut(), size)?;
        let end = start.wrapping_byte_add(size - 4);
        live.push((start, end));
        queue.barrier(&[])?;
        queue.launch(&store, 1, &[Argument::Pointer(end), value(word)])?;
        let [(older, end), _] = live[..] else { return Ok(()) };
        queue.launch(&fold, 1, &[state.argument(), Argument::Pointer(end)])?;
        queue.barrier(&[])?;
        free(&queue, null_mut(), older).map(|()| _ = live.remove(0))
    });
    let ran = ran.and_then(|()| queue.finish());
    live.into_iter().fold(ran, |ran, (start, _)| ran.and(urUSMFree(*t.context, start).ok()))?;
    state.holds(&[mix_all(0, 0..count)])
}

/// What Urox promises of reuse, beyond the specification.
fn reuse_cases(cases: &mut Group) {
    const MIB: usize = 1 << 20;
    cases.add("an_in_order_queue_reuses_a_block_at_once", |t| {
        t.urox_only()?;
        let queue = t.queue()?;
        let _hold = t.hold(&queue)?;
        let first = allocate(t, &queue, null_mut(), MIB)?;
        free(&queue, null_mut(), first)?;
        let second = allocate(t, &queue, null_mut(), MIB)?;
        free(&queue, null_mut(), second).and(equal("the second block", second, first))
    });
    for (order, flags) in ORDERS {
        cases.add(format_args!("{order}/a_loop_that_never_waits_stays_within_the_maximum"), move |t| {
            t.urox_only()?;
            with_limited_pool(t, ur_usm_pool_flags_t::NONE, [4 * MIB, 0], |pool| {
                let (queue, store) = (t.queue_with(flags)?, t.kernel(c"store")?);
                let _hold = t.hold(&queue)?;
                for round in 1..=100 {
                    let temporary = allocate(t, &queue, pool, round * (16 << 10))?;
                    queue.launch(&store, 1, &[Argument::Pointer(temporary), value(1u32)])?;
                    free(&queue, pool, temporary)?;
                }
                queue.finish()?;
                let peak = statistic(pool, UR_USM_POOL_INFO_RESERVED_HIGH_EXP)?;
                ensure!(peak <= 4 * MIB, "the pool grew to {peak} bytes")
            })
        });
    }
    cases.add("an_out_of_order_queue_cannot_reuse_it_early", |t| {
        let queue = t.queue_with(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
        let (store, old) = (t.kernel(c"store")?, allocate(t, &queue, null_mut(), 1024)?);
        queue.finish()?;
        let (hold, mut new) = (t.hold(&queue)?, null_mut());
        let late = queue.launch_after(&[*hold.event], &store, 256, &[Argument::Pointer(old), value(0xdead_u32)])?;
        urEnqueueUSMFreeExp(*queue, null_mut(), old, 1, &*late, null_mut()).ok()?;
        let ready = Event::create(|out| {
            urEnqueueUSMDeviceAllocExp(*queue, null_mut(), 1024, null(), 0, null(), &mut new, out)
        })?;
        queue.launch_after(&[*ready], &store, 256, &[Argument::Pointer(new), value(1u32)])?;
        queue.finish()?;
        same("the memory", &t.read_at(new, 256)?, &[1u32; 256]).and(free(&queue, null_mut(), new))
    });
    cases.add("a_large_block_follows_only_its_wait_list", |t| {
        t.urox_only().and_then(|()| require(t.drives_cuda_or_hip()?, "this backend's queue may run in order"))?;
        let (queue, store) = (t.queue_with(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE)?, t.kernel(c"store")?);
        with_limited_pool(t, ur_usm_pool_flags_t::NONE, [12 * MIB, 0], |pool| {
            queue.run(&store, 1, &[t.zeros(1)?.argument(), value(0u32)])?;
            let hold = t.hold_for(&queue, PATIENCE)?;
            for _ in 0..3 {
                let block = allocate(t, &queue, pool, 8 * MIB)?;
                let used = queue.launch_after(&[], &store, 1, &[Argument::Pointer(block), value(1u32)])?;
                urEnqueueUSMFreeExp(*queue, pool, block, 1, &*used, null_mut()).ok()?;
            }
            ensure!(!hold.is_released(), "an allocation waited for an independent kernel of its queue")
        })
    });
    cases.add("a_pool_keeps_memory_up_to_its_threshold", |t| {
        t.urox_only()?;
        with_limited_pool(t, ur_usm_pool_flags_t::NONE, [0, 2 * MIB], |pool| {
            let queue = t.queue()?;
            let blocks = (0..3).map(|_| allocate(t, &queue, pool, MIB)).collect::<Checked<Vec<_>>>()?;
            blocks.iter().try_for_each(|&block| free(&queue, pool, block))?;
            queue.finish()?;
            let kept = || statistic(pool, UR_USM_POOL_INFO_RESERVED_CURRENT_EXP);
            ensure!((MIB..=2 * MIB).contains(&kept()?), "{} bytes are kept", kept()?)?;
            equal("the peak", statistic(pool, UR_USM_POOL_INFO_USED_HIGH_EXP)?, 3 * MIB)?;
            urUSMPoolSetInfoExp(pool, UR_USM_POOL_INFO_USED_HIGH_EXP, std::ptr::from_mut(&mut 0usize).cast(), 8)
                .ok()?;
            equal("the peak after a reset", statistic(pool, UR_USM_POOL_INFO_USED_HIGH_EXP)?, 0)?;
            urUSMPoolTrimToExp(*t.context, *t.device, pool, MIB / 2).ok()?;
            equal("the bytes kept after trimming", kept()?, 0)
        })
    });
    cases.add("a_zeroing_pool_clears_what_it_reuses", |t| {
        t.urox_only()?;
        with_limited_pool(t, UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK, [0, 0], |pool| {
            let queue = t.queue()?;
            let dirty = allocate(t, &queue, pool, 1024)?;
            queue.fill(dirty, &[7u8], 1024)?;
            free(&queue, pool, dirty)?;
            let start = allocate(t, &queue, pool, 1024)?;
            queue.finish()?;
            same("the memory", &t.read_at(start, 256)?, &[0u32; 256]).and(free(&queue, pool, start))
        })
    });
    cases.add("memory_outlives_its_pool_and_takes_either_free", |t| {
        t.urox_only()?;
        let (queue, mut blocks) = (t.queue()?, [null_mut(); 2]);
        with_pool(t, |pool| blocks.iter_mut().try_for_each(|it| allocate(t, &queue, pool, 64).map(|new| *it = new)))?;
        queue.run(&t.kernel(c"iota")?, 16, &[Argument::Pointer(blocks[0]), value(1u32)])?;
        same("the memory", &t.read_at(blocks[0], 16)?, &counting(1, 16))?;
        urUSMFree(*t.context, blocks[0]).ok()?;
        free(&queue, null_mut(), blocks[1])?;
        urEnqueueUSMFreeExp(*queue, null_mut(), blocks[1], 0, null(), null_mut()).gives(UR_RESULT_ERROR_INVALID_VALUE)
    });
    cases.add_in(Process::Own, "exhaustion_first_takes_back_spare_blocks", |t| {
        let (queue, size) = (t.queue()?, super::usm::most_of_free_memory(t)?);
        leave_a_spare_block(t, &queue, size)?;
        let free = t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_FREE)?;
        ensure!(free > size as u64, "a spare block does not count as free memory")?;
        t.alloc(Kind::Device, size).map(drop)
    });
}

pub fn cases(cases: &mut Group) {
    reuse_cases(cases);
    cases.add("temporaries_from_the_default_pool", |t| temporaries(t, null_mut()));
    cases.add("threads_share_a_pool_from_their_own_queues", |t| {
        with_pool(t, |pool| {
            let shared = Borrowed(pool);
            in_threads(4, |_| (0..5).try_for_each(|_| use_temporaries(t, &t.queue()?, *shared, 100, false)))?;
            equal("the bytes in use", statistic(pool, UR_USM_POOL_INFO_USED_CURRENT_EXP)?, 0)
        })
    });
    for (order, flags) in ORDERS {
        cases.add(format_args!("{order}/large_temporaries_of_ever_new_sizes"), move |t| new_sizes(t, flags, 12, true));
    }
    cases.add("a_few_large_temporaries", |t| new_sizes(t, IN_ORDER, 2, false));
    cases.add("a_few_temporaries", |t| with_pool(t, |pool| use_temporaries(t, &t.queue()?, pool, 9, false)));
    cases.add("temporaries_from_a_new_pool", |t| with_pool(t, |pool| temporaries(t, pool)));
    for (kind, command, enqueue) in [
        (
            Kind::Device,
            UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP,
            urEnqueueUSMDeviceAllocExp as fn(_, _, _, _, _, _, _, _) -> _,
        ),
        (Kind::Host, UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP, urEnqueueUSMHostAllocExp),
        (Kind::Shared, UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP, urEnqueueUSMSharedAllocExp),
    ] {
        cases.add(format_args!("{kind}_memory_follows_its_wait_list"), move |t| {
            t.needs(CLAIM)?;
            t.needs_usm(kind)?;
            let (held, queue, iota, mut start) = (t.queue()?, t.queue()?, t.kernel(c"iota")?, null_mut());
            let hold = t.hold(&held)?;
            let allocated = Event::create_if_offered(|out| {
                enqueue(*queue, null_mut(), 256, null(), 1, &*hold.event, &mut start, out)
            })?;
            allocated.wait()?;
            hold.was_awaited_by("the allocation")?;
            allocated.has(UR_EVENT_INFO_COMMAND_TYPE, command)?;
            queue.run(&iota, 64, &[Argument::Pointer(start), value(1u32)])?;
            same("the memory", &t.read_at(start, 64)?, &counting(1, 64))?;
            let freed = Event::create(|out| urEnqueueUSMFreeExp(*queue, null_mut(), start, 0, null(), out))?;
            freed.wait()?;
            freed.has(UR_EVENT_INFO_COMMAND_TYPE, UR_COMMAND_ENQUEUE_USM_FREE_EXP)
        });
    }
    cases.add("another_queue_cannot_reuse_it_early", |t| {
        let (first, second, store) = (t.queue()?, t.queue()?, t.kernel(c"store")?);
        let (old, _hold) = (allocate(t, &first, null_mut(), 1024)?, t.hold(&first)?);
        first.launch(&store, 256, &[Argument::Pointer(old), value(0xdead_u32)])?;
        free(&first, null_mut(), old)?;
        let new = allocate(t, &second, null_mut(), 1024)?;
        second.run(&store, 256, &[Argument::Pointer(new), value(1u32)])?;
        first.finish()?;
        same("the memory", &t.read_at(new, 256)?, &[1u32; 256])?;
        free(&second, null_mut(), new)
    });
    cases.add("the_default_pool_is_stable", |t| {
        t.needs(CLAIM)?;
        let mut pools = [null_mut(); 2];
        pools.iter_mut().try_for_each(|pool| urUSMPoolGetDefaultDevicePoolExp(*t.context, *t.device, pool).ok())?;
        ensure!(!pools[0].is_null() && pools[0] == pools[1], "the default pools are {pools:?}")?;
        temporaries(t, pools[0])
    });
    cases.add("the_current_pool_can_be_set", |t| {
        with_pool(t, |pool| {
            let (mut before, mut after) = (null_mut(), null_mut());
            urUSMPoolGetDevicePoolExp(*t.context, *t.device, &mut before).optional()?.ok()?;
            urUSMPoolSetDevicePoolExp(*t.context, *t.device, pool).optional()?.ok()?;
            urUSMPoolGetDevicePoolExp(*t.context, *t.device, &mut after).ok()?;
            urUSMPoolSetDevicePoolExp(*t.context, *t.device, before).ok()?;
            equal("the current pool", after, pool)
        })
    });
    cases.add("a_pool_keeps_its_release_threshold", |t| {
        with_pool(t, |pool| {
            let mut threshold = 1usize << 22;
            urUSMPoolSetInfoExp(pool, UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP, (&raw mut threshold).cast(), 8)
                .optional()?
                .ok()?;
            equal("the threshold", statistic(pool, UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP)?, 1 << 22)
        })
    });
    cases.add("a_pool_counts_and_trims_its_memory", |t| {
        with_pool(t, |pool| {
            let queue = t.queue()?;
            let start = allocate(t, &queue, pool, 1 << 20)?;
            queue.finish()?;
            let counts = [UR_USM_POOL_INFO_USED_CURRENT_EXP, UR_USM_POOL_INFO_RESERVED_CURRENT_EXP]
                .map(|id| statistic(pool, id));
            free(&queue, pool, start)?;
            queue.finish()?;
            let [used, reserved] = counts;
            let (used, reserved) = (used?, reserved?);
            ensure!((1 << 20..=reserved).contains(&used), "with 1 MiB allocated, {used} bytes of {reserved} are used")?;
            equal("the bytes used after the free", statistic(pool, UR_USM_POOL_INFO_USED_CURRENT_EXP)?, 0)?;
            urUSMPoolTrimToExp(*t.context, *t.device, pool, 0).optional()?.ok()?;
            equal("the bytes reserved after trimming", statistic(pool, UR_USM_POOL_INFO_RESERVED_CURRENT_EXP)?, 0)
        })
    });
}
