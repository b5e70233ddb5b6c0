//! Freed memory is available, to the program and to other libraries, and keeping or returning it makes nothing wait.

use super::async_alloc::{allocate, leave_a_spare_block};
use super::prelude::*;
use super::usm::needs_own_memory;

const MIB: usize = 1 << 20;

pub fn cases(cases: &mut Group) {
    let mut add = |name, case: fn(&Session) -> Checked| {
        cases.add_in(Process::Own, name, move |t| t.urox_only().and_then(|()| case(t)));
    };
    add("no_free_waits_for_an_unrelated_kernel", no_free_waits);
    add("a_free_covers_the_queues_of_other_contexts", covers_other_contexts);
    add("long_lived_blocks_waste_under_a_hundredth", waste_little);
    add("a_nearly_full_device_gets_it_at_once", nearly_full);
    add("contexts_share_one_cap", one_cap);
    add("sizes_that_never_come_back_are_not_kept", one_off_sizes);
    add("an_idle_process_gives_it_back", idle);
    add("a_process_that_never_waits_gives_back_what_it_has_outgrown", outgrown);
}

/// How much the pool keeps, as the manual gives it.
fn default_cap(t: &Session) -> Checked<usize> {
    Ok((t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_SIZE)? as usize / 32).min(2048 * MIB))
}

/// What another library would be told, which leaves out the pools.
fn free_for_others(t: &Session) -> Checked<usize> {
    require(t.drives_cuda_or_hip()?, "this backend's driver is not asked directly")?;
    // This makes the device current on the thread.
    t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_FREE)?;
    system::free_device_memory(t.adapter.get::<ur_backend_t>(UR_ADAPTER_INFO_BACKEND)? == UR_BACKEND_HIP)
}

fn check_kept(t: &Session, free_before: usize, most: usize) -> Checked {
    let kept = free_before.saturating_sub(free_for_others(t)?);
    ensure!(kept <= most, "{} MiB are kept from other libraries", kept / MIB)
}

fn no_free_waits(t: &Session) -> Checked {
    t.needs(UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP)?;
    let (busy, queue, large) = (t.queue()?, t.queue()?, default_cap(t)? / 2 * 3);
    let memories = [(Kind::Device, large), (Kind::Host, 8 * MIB)].map(|(kind, size)| t.alloc(kind, size));
    let hold = t.hold_for(&busy, PATIENCE)?;
    leave_a_spare_block(t, &queue, large)?;
    queue.finish()?;
    memories.into_iter().try_for_each(|memory| memory.map(drop))?;
    ensure!(!hold.is_released(), "a free waited for a kernel on another queue")
}

/// Not valid SYCL, but it works on upstream's adapters, whose free waits for the whole device.
fn covers_other_contexts(t: &Session) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend's memory belongs to one context")?;
    let (owner, queue, store) = (t.new_scope()?, t.queue()?, t.kernel(c"store")?);
    let first = owner.alloc(Kind::Device, 1024)?;
    queue.run(&store, 256, &[first.argument(), value(0u32)])?;
    let (address, mut hold) = (first.start(), t.hold_for(&queue, PATIENCE)?);
    queue.launch(&store, 256, &[first.argument(), value(0xdead_u32)])?;
    drop(first);
    let second = owner.alloc(Kind::Device, 1024)?;
    let is_early = second.start() == address && !hold.is_released();
    hold.release();
    ensure!(!is_early, "the block was handed out while a kernel of another context was still to write to it")
}

/// Each block is made after a temporary that is a quarter larger.
fn waste_little(t: &Session) -> Checked {
    needs_own_memory(t).and_then(|()| t.device.offers(UR_DEVICE_INFO_GLOBAL_MEM_FREE))?;
    let free = || t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_FREE).map(|bytes| bytes as usize);
    let (before, size) = (free()?, (default_cap(t)? / 2).next_multiple_of(8 * MIB));
    let after_a_temporary =
        |_| t.alloc(Kind::Device, size / 4 * 5).map(drop).and_then(|()| t.alloc(Kind::Device, size));
    let blocks = (0..before / size / 2).map(after_a_temporary).collect::<Checked<Vec<_>>>()?;
    let waste = (before - free()?).saturating_sub(blocks.len() * size);
    ensure!(waste < before / 200, "half of the device's memory took {} MiB more than that", waste / MIB)
}

fn nearly_full(t: &Session) -> Checked {
    let size = (default_cap(t)? / 4).next_multiple_of(2 * MIB);
    free_for_others(t)?;
    t.alloc(Kind::Device, size).map(drop)?;
    let blocks = (0..3).map(|_| t.alloc(Kind::Device, size)).collect::<Checked<Vec<_>>>()?;
    let _ballast = t.alloc(Kind::Device, free_for_others(t)? - size)?;
    let before = free_for_others(t)?;
    drop(blocks);
    check_kept(t, before + 3 * size, size / 2)
}

fn one_cap(t: &Session) -> Checked {
    let (before, cap) = (free_for_others(t)?, default_cap(t)?);
    let scopes = (0..6).map(|_| t.new_scope()).collect::<Checked<Vec<_>>>()?;
    let use_each = || scopes.iter().try_for_each(|scope| scope.alloc(Kind::Device, cap / 4 * 3).map(drop));
    use_each().and_then(|()| check_kept(t, before, cap / 16))?;
    use_each().and_then(|()| check_kept(t, before, cap))
}

fn one_off_sizes(t: &Session) -> Checked {
    let (queue, cap) = (t.queue()?, default_cap(t)?);
    queue.marker(&[])?.wait()?;
    let before = free_for_others(t)?;
    (16..32).try_for_each(|part| t.alloc(Kind::Device, cap / 64 * part).map(drop))?;
    check_kept(t, before, cap / 16)?;
    (32..48).try_for_each(|part| leave_a_spare_block(t, &queue, cap / 64 * part))?;
    queue.finish().and_then(|()| check_kept(t, before, cap / 16))
}

fn idle(t: &Session) -> Checked {
    let (queue, cap) = (t.queue()?, default_cap(t)?);
    queue.marker(&[])?.wait()?;
    let before = free_for_others(t)?;
    (0..3).try_for_each(|_| t.alloc(Kind::Device, cap / 2).map(drop))?;
    leave_a_spare_block(t, &queue, cap / 4)?;
    eventually("the pools are empty", || Ok(check_kept(t, before, cap / 16).is_ok()))
}

/// The last, small block may be made of the large one, whose rest is then the driver's pool's.
fn outgrown(t: &Session) -> Checked {
    let (queue, cap) = (t.queue()?, default_cap(t)?);
    queue.marker(&[])?.wait()?;
    let before = free_for_others(t)?;
    leave_a_spare_block(t, &queue, cap)?;
    let small = allocate(t, &queue, null_mut(), 8 * MIB)?;
    eventually("the large block is gone", || Ok(check_kept(t, before, cap / 8).is_ok()))?;
    urUSMFree(*t.context, small).ok()
}
