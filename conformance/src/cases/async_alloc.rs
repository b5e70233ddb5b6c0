//! Allocation and freeing as commands in a queue, and the pools behind them.

use super::prelude::*;
use super::usm_pool;

const CLAIM: ur_device_info_t = UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP;

fn allocate(t: &Session, queue: &Queue, pool: ur_usm_pool_handle_t, size: usize) -> Checked<*mut c_void> {
    t.needs(CLAIM)?;
    let mut start = null_mut();
    urEnqueueUSMDeviceAllocExp(**queue, pool, size, null(), 0, null(), &mut start, null_mut()).ok()?;
    ensure!(!start.is_null(), "the allocation is null")?;
    Ok(start)
}

fn free(queue: &Queue, pool: ur_usm_pool_handle_t, start: *mut c_void) -> Checked {
    urEnqueueUSMFreeExp(**queue, pool, start, 0, null(), null_mut()).ok()
}

/// Runs the body with a new device pool.
fn with_pool(t: &Session, body: impl FnOnce(ur_usm_pool_handle_t) -> Checked) -> Checked {
    t.needs(CLAIM)?;
    let (mut description, mut pool) = (usm_pool::description(UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP), null_mut());
    urUSMPoolCreateExp(*t.context, *t.device, &mut description, &mut pool).ok()?;
    body(pool).and(urUSMPoolDestroyExp(*t.context, *t.device, pool).ok())
}

fn statistic(pool: ur_usm_pool_handle_t, id: ur_usm_pool_info_t) -> Checked<usize> {
    let mut bytes = usize::MAX;
    urUSMPoolGetInfoExp(pool, id, (&raw mut bytes).cast(), null_mut()).optional()?.ok().map(|()| bytes)
}

fn temporaries(t: &Session, pool: ur_usm_pool_handle_t) -> Checked {
    let (queue, store, fold, state) = (t.queue()?, t.kernel(c"store")?, t.kernel(c"fold_from")?, t.zeros(1)?);
    let _hold = t.hold(&queue)?;
    for word in 0..200u32 {
        let temporary = allocate(t, &queue, pool, 4 << (word % 12))?;
        queue.launch(&store, 1, &[Argument::Pointer(temporary), value(word)])?;
        queue.launch(&fold, 1, &[state.argument(), Argument::Pointer(temporary)])?;
        free(&queue, pool, temporary)?;
    }
    queue.finish()?;
    state.holds(&[mix_all(0, 0..200)])
}

pub fn cases(cases: &mut Group) {
    cases.add("temporaries_from_the_default_pool", |t| temporaries(t, null_mut()));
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
