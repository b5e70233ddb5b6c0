//! What the fault sweep runs. A scenario is short, checks its result, and holds no queue behind a spinning kernel.

use super::fold::{BYTES, Chain, WORDS};
use super::prelude::*;

pub type Scenario = dyn Fn(&Session) -> Checked;
type Function = fn(&Session) -> Checked;

pub const OWN: [(&str, Function); 10] = [
    ("first_kernel", |t| {
        let scope = t.new_scope()?;
        scope.triples(&scope.built(SMALL)?)
    }),
    ("usm", usm),
    ("temporaries", temporaries),
    ("two_queues", two_queues),
    ("profiling", profiling),
    ("burst", burst),
    ("waiters", waiters),
    ("two_devices", |t| {
        let [first, second] = super::two_devices::pair(t)?;
        second.buffer_holds(&first.buffer_of(&[5u32; 4])?, &[5u32; 4])
    }),
    ("small_reads", |t| {
        let words = t.memory_of(Kind::Device, &[7u32; 4])?;
        (0..36).try_for_each(|_| words.holds(&[7u32; 4]))
    }),
    ("staged_copies", |t| {
        require(t.drives_cuda_or_hip()?, "this backend leaves large copies to its driver")?;
        let data = noise(5 << 20, 1);
        // Staging starts once enough has been copied without it.
        let memory = t.alloc(Kind::Device, data.len())?;
        (0..7).try_for_each(|_| memory.write(&data))?;
        memory.holds(&data)
    }),
];

/// Cases of the suite that serve as they are.
pub const BORROWED: &[&str] = &[
    "buffer/part/map_writes_through_to_its_parent",
    "buffer/kernel_reads_its_first_contents/copied_from_host_memory",
    "program_link/a_call_between_objects",
    "async_alloc/a_few_temporaries",
    "async_alloc/a_few_large_temporaries",
    "virtual_memory/copies_and_fills_reach_it",
    "memory_export/holds_data_and_gives_a_file_descriptor",
    "device_global/is_shared_by_host_and_kernel",
    "command_buffer/records/usm_fill",
    "command_buffer_update/pointer",
    "usm_pool/serves_device_memory",
    "image/2d/takes_a_partial_copy",
    "bindless_image/2d/holds_what_is_copied_in",
    "bindless_image/2d/gives_the_handles_that_it_claims",
];

/// A fill that no driver has a call for, then a copy through each kind of memory. It is too large to run on the host.
fn usm(t: &Session) -> Checked {
    const SIZE: usize = 3 << 15;
    let (queue, pattern) = (t.queue()?, [1u8, 2, 3]);
    let [device, host, shared] = Kind::USM.map(|kind| t.alloc(kind, SIZE));
    let (device, host, shared) = (device?, host?, shared?);
    queue.fill(device.start(), &pattern, SIZE)?;
    urEnqueueUSMPrefetch(*queue, shared.start(), SIZE, ur_usm_migration_flags_t::NONE, 0, null(), null_mut()).ok()?;
    queue.copy_all(&shared, &device)?;
    queue.copy_all(&host, &shared)?;
    queue.finish()?;
    host.holds(&pattern.repeat(SIZE / 3))
}

/// Frees with work pending, and gives the pool a chance to hand the same memory to the host too early.
fn temporaries(t: &Session) -> Checked {
    let (queue, mut chain) = (t.queue()?, Chain::new(t, 1)?);
    for round in 0..3 {
        let temporary = t.memory_of(Kind::Host, &[round; WORDS])?;
        chain.burst(&queue, 2)?;
        chain.fold_in(&queue, &temporary, [round; WORDS])?;
    }
    chain.ends_right(&queue)
}

/// Only the second queue is waited for, so it must hear of whatever went wrong on the first.
fn two_queues(t: &Session) -> Checked {
    let (first, second, mut chain) = (t.queue()?, t.queue_with(OUT_OF_ORDER)?, Chain::new(t, 2)?);
    let started = chain.next().after(&first, &[])?;
    let beside = second.launch_after(&[], &t.kernel(c"empty")?, 1, &[])?;
    let continued = chain.next().after(&second, &[*started, *beside])?;
    second.barrier(&[])?;
    chain.next().on(&second)?;
    continued.wait()?;
    chain.ends_right(&second)
}

fn profiling(t: &Session) -> Checked {
    let (queue, mut chain) = (t.queue_with(UR_QUEUE_FLAG_PROFILING_ENABLE)?, Chain::new(t, 3)?);
    let event = chain.next().after(&queue, &[])?;
    let (start, end): (u64, u64) =
        (event.get(UR_PROFILING_INFO_COMMAND_START)?, event.get(UR_PROFILING_INFO_COMMAND_END)?);
    ensure!(0 < start && start <= end, "the command ran from {start} to {end}")?;
    chain.ends_right(&queue)
}

/// Long enough for CUDA's adapter to call a helper and build graphs. The result is read through another queue.
fn burst(t: &Session) -> Checked {
    require(t.drives_cuda_or_hip()?, "this backend does not batch")?;
    let (queue, other, fold, state) = (t.queue()?, t.queue()?, t.kernel(c"fold")?, t.zeros(1)?);
    fold.set(&[state.argument(), value(1u32)])?;
    (0..1200).try_for_each(|_| queue.launch(&fold, 1, &[]))?;
    let last = queue.launch_after(&[], &fold, 1, &[])?;
    other.marker(&[*last])?.wait()?;
    state.holds(&[mix_all(0, [1; 1201])])
}

/// Each thread waits in a way of its own, and none may be left waiting.
fn waiters(t: &Session) -> Checked {
    let (queue, other, mut chain) = (t.queue()?, t.queue()?, Chain::new(t, 4)?);
    chain.burst(&queue, 3)?;
    let event = chain.next().after(&queue, &[])?;
    in_threads(5, |thread| {
        match thread {
            0 => event.wait()?,
            1 => queue.finish()?,
            2 => eventually("the event is complete", || event.is_complete())?,
            3 => other.marker(&[*event])?.wait()?,
            _ => {
                let mut seen = [0; WORDS];
                let (to, from) = (seen.as_mut_ptr().cast(), chain.state.start());
                urEnqueueUSMMemcpy(*queue, true, to, from, BYTES, 0, null(), null_mut()).ok()?;
                return same("the state", &seen, &chain.model);
            }
        }
        chain.state.holds(&chain.model)
    })
}
