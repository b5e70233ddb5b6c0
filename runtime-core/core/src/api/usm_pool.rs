//! Named pools, and allocation and freeing as commands.

use std::sync::Arc;

use super::prelude::*;
use crate::backend::{Memory, MemoryKind};
use crate::info::Sink;
use crate::pool::Accounts;

counted!(UsmPool, fn urUSMPoolRetain<>, fn urUSMPoolRelease<>);

fn read_description(description: Chained<ur_usm_pool_desc_t>) -> Result<(Policy, ur_usm_pool_limits_desc_t)> {
    let flags = description.head().ok_or_else(|| Error::null_pointer("pPoolDesc"))?.flags;
    ensure_known!(flags, "pPoolDesc->flags");
    let mut limits = ur_usm_pool_limits_desc_t::default();
    description.for_each_link(|link| {
        match link {
            Link::PoolLimits(given) => limits = *given,
            Link::Other(UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC) => {
                return Err(Error::unsupported("a pool cannot be made of the caller's memory; let it allocate"));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok((Policy { zeroes: flags.has(UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK), ..Policy::default() }, limits))
}

pub fn urUSMPoolCreate<B: Backend>(
    context: &Object<Context<B>>,
    description: Chained<ur_usm_pool_desc_t>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    let (policy, limits) = read_description(description)?;
    context.devices.iter().try_for_each(|device| device.check_has_pools())?;
    let largest_reused = Some(limits.maxPoolableSize).filter(|&bytes| bytes > 0);
    out.give(UsmPool::new(context, Policy { isolates: true, largest_reused, ..policy }, Accounts::default(), false))
}

pub fn urUSMPoolCreateExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    description: Chained<ur_usm_pool_desc_t>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    let (policy, limits) = read_description(description)?;
    device.check_has_pools()?;
    // For this call libsycl gives the two limits other meanings: the pool's maximum size, and its release threshold.
    let maximum = Some(limits.maxPoolableSize).filter(|&bytes| bytes > 0);
    let accounts = Accounts { maximum, threshold: limits.minDriverAllocSize, ..Accounts::default() };
    out.give(UsmPool::new(context, Policy { device: Some(context.index_of(device)?), ..policy }, accounts, false))
}

pub fn urUSMPoolDestroyExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    pool: GivenUp<UsmPool<B>>,
) -> Result<()> {
    pool.check_serves(context, Some(context.index_of(device)?))?;
    ensure!(!pool.is_default(), UR_RESULT_ERROR_INVALID_VALUE, "a default pool lasts as long as its context");
    pool.release()
}

pub fn urUSMPoolGetDefaultDevicePoolExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    out.put(context.with_pools_of(context.index_of(device)?, |pools| pools.default.handle())?)
}

pub fn urUSMPoolGetDevicePoolExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    out.put(context.with_pools_of(context.index_of(device)?, |pools| pools.current())?.handle())
}

pub fn urUSMPoolSetDevicePoolExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    pool: &Object<UsmPool<B>>,
) -> Result<()> {
    let device = context.index_of(device)?;
    pool.check_serves(context, Some(device))?;
    context.with_pools_of(device, |pools| pools.chosen = Arc::downgrade(&pool.share()))
}

pub fn urUSMPoolTrimToExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    pool: &Object<UsmPool<B>>,
    keep: usize,
) -> Result<()> {
    pool.check_serves(context, Some(context.index_of(device)?))?;
    POOL.trim(pool.id, keep);
    Ok(())
}

pub fn urUSMPoolGetInfo<B: Backend>(pool: &Object<UsmPool<B>>, query: UsmPoolQuery) -> Result<Answered> {
    let Accounts { used, reserved, threshold, maximum } = POOL.with_accounts(pool.id, |accounts| *accounts);
    match query {
        UsmPoolQuery::ReferenceCount(reply) => reply.send(pool.references().max(1)),
        UsmPoolQuery::Context(reply) => reply.send(pool.context.as_ptr().cast_mut().cast()),
        UsmPoolQuery::ReleaseThresholdExp(reply) => reply.send(threshold),
        UsmPoolQuery::MaximumSizeExp(reply) => reply.send(maximum.unwrap_or(0)),
        UsmPoolQuery::ReservedCurrentExp(reply) => reply.send(reserved.now),
        UsmPoolQuery::ReservedHighExp(reply) => reply.send(reserved.peak),
        UsmPoolQuery::UsedCurrentExp(reply) => reply.send(used.now),
        UsmPoolQuery::UsedHighExp(reply) => reply.send(used.peak),
    }
}

pub unsafe fn urUSMPoolGetInfoExp<B: Backend>(
    pool: &Object<UsmPool<B>>,
    id: ur_usm_pool_info_t,
    value: *mut c_void,
    size: *mut usize,
) -> Result<()> {
    let room = if value.is_null() { 0 } else { size_of::<usize>() };
    // SAFETY: this call has no size parameter, so UR requires room for the answer, which is a word at most.
    urUSMPoolGetInfo(pool, UsmPoolQuery::new(id, unsafe { Sink::new(room, value, size) })?).map(drop)
}

pub unsafe fn urUSMPoolSetInfoExp<B: Backend>(
    pool: &Object<UsmPool<B>>,
    id: ur_usm_pool_info_t,
    value: *mut c_void,
    size: usize,
) -> Result<()> {
    ensure_known!(id, "propName");
    ensure!(size == size_of::<usize>(), UR_RESULT_ERROR_INVALID_SIZE, "a pool's settings take 8 bytes, not {size}");
    // SAFETY: UR requires a value of that size.
    let value = unsafe { value.cast::<usize>().read_unaligned() };
    POOL.with_accounts(pool.id, |accounts| {
        let gauge = match id {
            UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => {
                accounts.threshold = value;
                return Ok(());
            }
            UR_USM_POOL_INFO_RESERVED_HIGH_EXP => &mut accounts.reserved,
            UR_USM_POOL_INFO_USED_HIGH_EXP => &mut accounts.used,
            _ => return Err(Error::new(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, format!("{id:?} cannot be set"))),
        };
        ensure!(value == 0, UR_RESULT_ERROR_INVALID_VALUE, "a peak can only be reset; pass zero, not {value}");
        gauge.peak = gauge.now;
        Ok(())
    })
}

fn enqueue_allocation<B: Backend>(
    queue: &Object<Queue<B>>,
    pool: Option<&Object<UsmPool<B>>>,
    (kind, command): (MemoryKind, ur_command_t),
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<Pointer> {
    let (context, device) = (&queue.context, queue.device_index);
    let pool = match pool {
        Some(pool) => pool.check_serves(context, Some(device)).map(|()| pool.share()),
        None => context.with_pools_of(device, |pools| pools.current()),
    }?;
    let pointer = pool.allocate_on(queue, Location::new(kind, device), size)?;
    let (wants_event, has_waits) = (event.is_wanted(), !waits.is_empty());
    let waits_for_nothing = !has_waits && !queue.is_in_order() && !queue.flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE);
    let submit = |submission: &mut Submission<B>| {
        if pool.policy.zeroes {
            submission.fill(Memory { pointer, kind: Some(kind) }, &[0], size)
        } else if !has_waits && !wants_event {
            Ok(())
        } else if waits_for_nothing {
            // A marker on the caller's queue would follow all of its commands, and so join independent chains.
            submission.push_with(|_, waits, _| context.service.of(device)?.enqueue(&Command::Marker, waits, true))
        } else {
            submission.push(&Command::Marker)
        }
    };
    Submission::run(queue, command, false, waits, event, submit)
        .inspect_err(|_| _ = context.usm.free_temporary(pointer))?;
    Ok(pointer)
}

macro_rules! allocation {
    (fn $name:ident<>, $kind:ident, $command:ident) => {
        pub fn $name<B: Backend>(
            queue: &Object<Queue<B>>,
            pool: Option<&Object<UsmPool<B>>>,
            size: usize,
            properties: Option<&ur_exp_async_usm_alloc_properties_t>,
            waits: WaitList<B>,
            out: Out<*mut c_void>,
            event: EventOut,
        ) -> Result<()> {
            ensure_known!(properties.map(|it| it.flags).unwrap_or_default(), "pProperties->flags");
            out.put(enqueue_allocation(queue, pool, (MemoryKind::$kind, $command), size, waits, event)?.raw())
        }
    };
}
allocation!(fn urEnqueueUSMDeviceAllocExp<>, Device, UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP);
allocation!(fn urEnqueueUSMSharedAllocExp<>, Shared, UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP);
allocation!(fn urEnqueueUSMHostAllocExp<>, Host, UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP);

/// An allocation knows its own pool, which libsycl does not pass.
pub fn urEnqueueUSMFreeExp<B: Backend>(
    queue: &Object<Queue<B>>,
    _: Option<&Object<UsmPool<B>>>,
    pointer: Pointer,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let needs_marker = event.is_wanted() || !waits.is_empty();
    // A recorded command's event does not itself tell when that command has run.
    let awaited = WaitList(if waits.0.iter().any(|event| event.is_signal()) { &[] } else { waits.0 });
    Submission::run(queue, UR_COMMAND_ENQUEUE_USM_FREE_EXP, false, waits, event, |submission| {
        if needs_marker {
            submission.push(&Command::Marker)?;
        }
        queue.free_in_order(pointer, awaited.and(None)).or_else(|error| queue.device.check_has_pools().and(Err(error)))
    })
}
