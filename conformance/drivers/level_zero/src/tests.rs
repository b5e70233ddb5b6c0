//! The driver really is strict: each of these mistakes, which the adapter's tests count on it to catch, is caught.

use std::ffi::c_void;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::entry::Outcome;
use crate::{append::*, device::*, event::*, list::*, memory::*};

const IN_USE: Outcome = Err(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);

struct Rig {
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    list: ze_command_list_handle_t,
    events: [ze_event_handle_t; 2],
    memory: *mut c_void,
}

fn made<T>(create: impl FnOnce(*mut *mut T) -> Outcome) -> Outcome<*mut T> {
    let mut handle = null_mut();
    create(&mut handle).map(|()| handle)
}

impl Rig {
    unsafe fn new(flags: ze_command_queue_flags_t) -> Outcome<Self> {
        let device = made(|out| zeDeviceGet(null_mut(), &mut 1, out))?;
        let context = made(|out| zeContextCreate(null_mut(), &<_>::default(), out))?;
        let queue = ze_command_queue_desc_t { ordinal: COMPUTE_GROUP, flags, ..<_>::default() };
        let pool = ze_event_pool_desc_t { count: 2, ..<_>::default() };
        let pool = made(|out| zeEventPoolCreate(context, &pool, 0, null_mut(), out))?;
        let event = |index| made(|out| zeEventCreate(pool, &ze_event_desc_t { index, ..<_>::default() }, out));
        Ok(Self {
            context,
            device,
            list: made(|out| zeCommandListCreateImmediate(context, device, &queue, out))?,
            events: [event(0)?, event(1)?],
            memory: made(|out| zeMemAllocHost(context, &<_>::default(), 4096, 0, out))?,
        })
    }

    unsafe fn fill(&self, offset: usize, pattern: &[u8], signal: ze_event_handle_t) -> Outcome {
        let (to, size) = (self.memory.add(offset), pattern.len());
        zeCommandListAppendMemoryFill(self.list, to, pattern.as_ptr().cast(), size, size, signal, 0, null_mut())
    }

    /// Runs `body` while the list waits for the first event, and then lets the list finish.
    unsafe fn held(&self, body: impl FnOnce() -> Outcome) -> Outcome {
        zeCommandListAppendWaitOnEvents(self.list, 1, &mut { self.events[0] })?;
        body()?;
        zeEventHostSignal(self.events[0])?;
        zeCommandListHostSynchronize(self.list, u64::MAX)
    }
}

fn on_list(flags: ze_command_queue_flags_t, test: unsafe fn(&Rig) -> Outcome) {
    // SAFETY: the tests pass the rig's live handles and stay within its memory.
    unsafe { test(&Rig::new(flags).unwrap()).unwrap() }
}

unsafe fn last_of_two_fills(rig: &Rig) -> Outcome<u8> {
    rig.held(|| rig.fill(0, &[1], null_mut()).and(rig.fill(0, &[2], null_mut())))?;
    Ok(rig.memory.cast::<u8>().read())
}

#[test]
fn only_an_in_order_list_keeps_order() {
    unsafe fn keeps(rig: &Rig) -> Outcome {
        last_of_two_fills(rig).map(|last| assert_eq!(last, 2))
    }
    unsafe fn reverses(rig: &Rig) -> Outcome {
        last_of_two_fills(rig).map(|last| assert_eq!(last, 1))
    }
    on_list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, keeps);
    on_list(0, reverses);
}

#[test]
fn an_event_must_be_reset_before_it_is_signalled_again() {
    unsafe fn test(rig: &Rig) -> Outcome {
        rig.held(|| rig.fill(0, &[1], rig.events[1]))?;
        assert_eq!(rig.fill(0, &[1], rig.events[1]), Err(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT));
        zeEventHostReset(rig.events[1])?;
        rig.fill(0, &[1], rig.events[1])
    }
    on_list(0, test);
}

#[test]
fn what_a_pending_command_uses_cannot_be_destroyed() {
    unsafe fn test(rig: &Rig) -> Outcome {
        let attempts = || {
            [
                zeEventHostReset(rig.events[0]),
                zeEventDestroy(rig.events[1]),
                zeMemFree(rig.context, rig.memory),
                zeCommandListDestroy(rig.list),
                zeContextDestroy(rig.context),
            ]
        };
        rig.held(|| rig.fill(0, &[1], rig.events[1]).map(|()| assert_eq!(attempts(), [IN_USE; 5])))?;
        assert_eq!(attempts(), [Ok(()); 5]);
        assert_eq!(zeEventQueryStatus(rig.events[1]), Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE));
        Ok(())
    }
    on_list(0, test);
}

#[test]
fn a_fill_needs_an_aligned_power_of_two_within_its_allocation() {
    unsafe fn test(rig: &Rig) -> Outcome {
        for (offset, size) in [(0, 3), (1, 4), (0, 2 * MAX_FILL_PATTERN)] {
            assert_eq!(rig.fill(offset, &vec![1; size], null_mut()), Err(ZE_RESULT_ERROR_INVALID_SIZE));
        }
        let past_the_end = zeCommandListAppendMemoryFill(
            rig.list,
            rig.memory,
            c"".as_ptr().cast(),
            1,
            4097,
            null_mut(),
            0,
            null_mut(),
        );
        assert_eq!(past_the_end, Err(ZE_RESULT_ERROR_INVALID_SIZE));
        rig.fill(4, &[1; 4], null_mut())
    }
    on_list(0, test);
}

#[test]
fn more_than_4_gib_needs_the_opt_in() {
    unsafe fn test(rig: &Rig) -> Outcome {
        let allocate = |pNext| {
            let desc = ze_device_mem_alloc_desc_t { pNext, ..<_>::default() };
            made(|out| zeMemAllocDevice(rig.context, &desc, 5 << 30, 0, rig.device, out))
        };
        assert_eq!(allocate(null_mut()), Err(ZE_RESULT_ERROR_UNSUPPORTED_SIZE));
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            pNext: null_mut(),
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        };
        zeMemFree(rig.context, allocate((&raw const relaxed).cast())?)
    }
    on_list(0, test);
}
