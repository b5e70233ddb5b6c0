//! The faults, each a mistake that an adapter could really make.

use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use urox_abi::*;

use crate::real;

pub struct Fault {
    pub name: &'static str,
    /// A case that fails with the fault, and only with it.
    pub caught_by: &'static str,
    pub(crate) seed: fn(&mut ur_dditable_t),
}

/// For each entry point, a module whose `replace` puts a function of the real one and all the arguments in its slot.
macro_rules! slot {
    ($table:ident, $name:ident($($parameter:ident: $type:ty),*)) => {
        #[allow(dead_code, reason = "most entry points have no fault")]
        mod $name {
            use super::*;

            pub type Real = unsafe extern "C" fn($($type),*) -> ur_result_t;
            pub type Replacement = fn(Real, $($type),*) -> ur_result_t;

            static REPLACEMENT: std::sync::OnceLock<Replacement> = std::sync::OnceLock::new();

            pub fn replace(table: &mut ur_dditable_t, replacement: Replacement) {
                extern "C" fn entry($($parameter: $type),*) -> ur_result_t {
                    let both = REPLACEMENT.get().zip(real().$table.$name);
                    both.map_or(UR_RESULT_ERROR_UNINITIALIZED, |(replacement, real)| replacement(real, $($parameter),*))
                }
                REPLACEMENT.get_or_init(|| replacement);
                table.$table.$name = Some(entry);
            }
        }
    };
}
for_each_function!(slot);

macro_rules! faults {
    ($($name:ident, $case:literal, $function:ident, |$($parameter:pat_param),*| $body:expr;)*) => {
        pub const FAULTS: &[Fault] = &[$(Fault {
            name: stringify!($name),
            caught_by: $case,
            // SAFETY: the arguments are the caller's, spoiled on purpose, in a process that may crash.
            #[allow(unused_unsafe)]
            seed: |table| $function::replace(table, |$($parameter),*| unsafe { $body }),
        }),*];
    };
}

const SUCCESS: ur_result_t = UR_RESULT_SUCCESS;

fn every(period: u32) -> bool {
    static CALLS: AtomicU32 = AtomicU32::new(1);
    CALLS.fetch_add(1, Relaxed).is_multiple_of(period)
}

faults! {
    crash, "queue/in_order/unused_queue_flushes_and_finishes", urQueueFlush, |_, _| std::process::abort();
    hang, "queue/out_of_order/unused_queue_flushes_and_finishes", urQueueFlush, |_, _| loop {
        std::thread::sleep(Duration::from_secs(1));
    };
    crash_at_teardown, "process/exit_after_releasing_and_unloading_everything", urAdapterRelease, |real, adapter| {
        unsafe extern "C" {
            fn atexit(handler: extern "C" fn()) -> i32;
        }
        extern "C" fn crash() {
            std::process::abort()
        }
        atexit(crash);
        real(adapter)
    };
    finish_does_not_wait, "queue/in_order/finish_waits_for_all_work", urQueueFinish, |_, _| SUCCESS;
    wait_covers_one_event, "event/wait_covers_every_event_of_its_list", urEventWait, |real, _, events| real(1, events);
    wait_finishes_the_queue, "ordering/an_event_excludes_later_kernels/wait_alone", urEventWait, |wait, count, events| {
        let mut queue: ur_queue_handle_t = null_mut();
        if let (Some(ask), Some(finish)) = (real().Event.urEventGetInfo, real().Queue.urQueueFinish) {
            ask(*events, UR_EVENT_INFO_COMMAND_QUEUE, 8, (&raw mut queue).cast(), null_mut());
            finish(queue);
        }
        wait(count, events)
    };
    status_is_always_complete, "event/in_order/polling_alone_sees_it_complete_and_not_early", urEventGetInfo,
    |real, event, id, size, value, out| {
        let result = real(event, id, size, value, out);
        if id == UR_EVENT_INFO_COMMAND_EXECUTION_STATUS && !value.is_null() {
            value.cast::<ur_event_status_t>().write(UR_EVENT_STATUS_COMPLETE);
        }
        result
    };
    barrier_is_a_marker, "ordering/barrier_holds_back_every_later_command", urEnqueueEventsWaitWithBarrier,
    |_, queue, count, events, out| real().Enqueue.urEnqueueEventsWait.map_or(SUCCESS, |marker| marker(queue, count, events, out));
    copy_ignores_its_wait_list, "command/usm_copy/follows_its_wait_list_in_order", urEnqueueUSMMemcpy,
    |real, queue, blocks, to, from, size, _, _, out| real(queue, blocks, to, from, size, 0, null(), out);
    copy_loses_a_large_tail, "usm_copy/host_to_shared", urEnqueueUSMMemcpy, |real, queue, blocks, to, from, size, count, events, out| {
        real(queue, blocks, to, from, if size > 1 << 20 { size & !7 } else { size }, count, events, out)
    };
    fill_is_one_pattern_too_long, "usm_fill/device/patterns_of_1_to_16_bytes", urEnqueueUSMFill,
    |real, queue, to, length, pattern, size, count, events, out| real(queue, to, length, pattern, size + length, count, events, out);
    one_pitch_serves_both_sides, "usm_2d/copy/host_to_device", urEnqueueUSMMemcpy2D,
    |real, queue, blocks, to, to_pitch, from, from_pitch, width, height, count, events, out| {
        real(queue, blocks, to, to_pitch, from, from_pitch.min(to_pitch), width, height, count, events, out)
    };
    launch_ignores_its_offset, "launch/range/50_at_offset_13", urEnqueueKernelLaunch,
    |real, queue, kernel, axes, _, global, local, extras, extra, count, events, out| {
        real(queue, kernel, axes, null(), global, local, extras, extra, count, events, out)
    };
    launch_ignores_its_wait_list, "random_program/three_in_order_queues/1_threads", urEnqueueKernelLaunch,
    |real, queue, kernel, axes, offset, global, local, extras, extra, _, _, out| {
        real(queue, kernel, axes, offset, global, local, extras, extra, 0, null(), out)
    };
    one_launch_in_thousands_is_lost, "burst/mixed_kernels", urEnqueueKernelLaunch,
    |real, queue, kernel, axes, offset, global, local, extras, extra, count, events, out| {
        if out.is_null() && every(2500) {
            return SUCCESS;
        }
        real(queue, kernel, axes, offset, global, local, extras, extra, count, events, out)
    };
    launch_leaks, "process/spends_nothing_when_idle_and_stays_flat_when_busy", urEnqueueKernelLaunch,
    |real, queue, kernel, axes, offset, global, local, extras, extra, count, events, out| {
        std::hint::black_box(vec![1u8; 32].leak());
        real(queue, kernel, axes, offset, global, local, extras, extra, count, events, out)
    };
    one_argument_in_thousands_is_stale, "burst/one_kernel_with_new_arguments", urKernelSetArgValue,
    |real, kernel, index, size, properties, value| if every(2000) { SUCCESS } else { real(kernel, index, size, properties, value) };
    local_memory_is_short, "kernel/local/arrays_do_not_overlap_as_their_sizes_change", urKernelSetArgLocal,
    |real, kernel, index, size, properties| real(kernel, index, size.div_ceil(2), properties);
    freed_memory_is_reused_at_once, "usm/device/pending_writes_never_reach_the_next_owner", urUSMDeviceAlloc,
    |real, context, device, description, pool, size, out| {
        // The second allocation repeats the first, which the case has freed by then.
        static FIRST: AtomicUsize = AtomicUsize::new(0);
        let result = real(context, device, description, pool, size, out);
        match FIRST.swap(usize::MAX, Relaxed) {
            0 => FIRST.store((*out).expose_provenance(), Relaxed),
            usize::MAX => {}
            first => *out = std::ptr::with_exposed_provenance_mut(first),
        }
        result
    };
    alignment_is_off, "usm/host/is_aligned_as_asked", urUSMHostAlloc, |real, context, description, pool, size, out| {
        let result = real(context, description, pool, size, out);
        *out = (*out).wrapping_byte_add(if description.as_ref().is_some_and(|wish| wish.align == 128) { 64 } else { 0 });
        result
    };
    sub_buffer_starts_at_zero, "buffer/part/reads_its_parent", urMemBufferPartition,
    |real, buffer, flags, kind, region, out| real(buffer, flags, kind, &ur_buffer_region_t { origin: 0, ..*region }, out);
    map_never_writes_back, "buffer_map/plain/read_and_write", urEnqueueMemBufferMap,
    |real, queue, buffer, blocks, _, offset, size, count, events, event, out| {
        real(queue, buffer, blocks, UR_MAP_FLAG_READ, offset, size, count, events, event, out)
    };
    retain_does_nothing, "lifetime/references/queue", urQueueRetain, |_, _| SUCCESS;
    release_fails, "buffer/knows_its_size_and_context", urMemRelease, |_, _| UR_RESULT_ERROR_INVALID_MEM_OBJECT;
    query_overruns_a_short_buffer, "query/device/name", urDeviceGetInfo, |real, device, id, size, value, out| {
        let result = real(device, id, size, value, out);
        if result == UR_RESULT_ERROR_INVALID_SIZE && size > 0 {
            value.cast::<u8>().add(size).write(0);
        }
        result
    };
    a_working_feature_is_disclaimed, "unclaimed/device_globals", urDeviceGetInfo, |real, device, id, size, value, out| {
        let result = real(device, id, size, value, out);
        if id == UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT && !value.is_null() {
            value.cast::<u8>().write(0);
        }
        result
    };
    build_log_is_not_text, "damaged_image/cut_short", urProgramGetBuildInfo, |real, program, device, id, size, value, out| {
        let result = real(program, device, id, size, value, out);
        if id == UR_PROGRAM_BUILD_INFO_LOG && size > 1 {
            value.cast::<u8>().write(0xff);
        }
        result
    };
    end_comes_before_start, "profiling/in_order_commands_do_not_overlap", urEventGetProfilingInfo,
    |real, event, id, size, value, out| {
        real(event, if id == UR_PROFILING_INFO_COMMAND_END { UR_PROFILING_INFO_COMMAND_SUBMIT } else { id }, size, value, out)
    };
    errors_are_vague, "argument_check/urKernelCreate/nulls_and_unknown_values", urKernelCreate,
    |real, program, name, out| if real(program, name, out) == SUCCESS { SUCCESS } else { UR_RESULT_ERROR_UNKNOWN };
    device_faults_are_lost, "device_fault/reaches_finish", urQueueFinish, |real, queue| {
        real(queue);
        SUCCESS
    };
    last_copy_waits_for_a_call_that_never_comes, "process/work_pending_at_exit_is_done/with_nothing_released",
    urEnqueueUSMMemcpy, |real, queue, blocks, to, from, size, count, events, out| {
        if blocks { real(queue, blocks, to, from, size, count, events, out) } else { SUCCESS }
    };
    kernel_objects_are_cached, "kernel/argument/belongs_to_one_kernel_object", urKernelCreate,
    |create, program, name, out| {
        static CACHE: Mutex<usize> = Mutex::new(0);
        let (Ok(mut cached), Some(retain)) = (CACHE.lock(), real().Kernel.urKernelRetain) else { return SUCCESS };
        if *cached == 0 {
            create(program, name, out);
            *cached = (*out).expose_provenance();
        }
        *out = std::ptr::with_exposed_provenance_mut(*cached);
        retain(*out)
    };
}
