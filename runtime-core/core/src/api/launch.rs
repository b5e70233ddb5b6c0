//! Kernel launches. Each call ends in one stateless command that carries its arguments.

use smallvec::SmallVec;

use super::prelude::*;
use super::{local_size, value_bytes};
use crate::arguments::FromC;
use crate::backend::{Argument, Launch, Range};

type Arguments<'a> = SmallVec<[Argument<'a>; 64]>;

/// # Safety
/// `global` has `dimensions` items, and so have `offset` and `local` unless they are null.
#[inline(always)]
pub(super) unsafe fn read_range(
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
) -> Result<Range> {
    let dimensions = dimensions as usize;
    let code = UR_RESULT_ERROR_INVALID_WORK_DIMENSION;
    ensure!((1..=3).contains(&dimensions), code, "a range has one, two or three dimensions, not {dimensions}");
    let read = |sizes: *const usize, absent| {
        std::array::from_fn(|axis| {
            // SAFETY: the caller's promise.
            if axis < dimensions && !sizes.is_null() { unsafe { sizes.add(axis).read() } } else { absent }
        })
    };
    let local = (!local.is_null()).then(|| read(local, 1));
    let code = UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
    let global = read(global, 1);
    ensure!(global.contains(&0) || local.is_none_or(|local| !local.contains(&0)), code, "a work-group cannot be empty");
    let offset = read(offset, 0);
    let countable = global.iter().try_fold(1, |items: usize, &size| items.checked_mul(size)).is_some()
        && offset.iter().zip(global).all(|(start, size)| start.checked_add(size).is_some());
    ensure!(
        countable || global.contains(&0),
        UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
        "the range {global:?} from {offset:?} has more work-items than 64 bits can number"
    );
    Ok(Range { dimensions, offset, global, local })
}

/// Unlike the range, a cluster's size comes in SYCL's order, with the fastest dimension last.
#[cold]
fn read_cluster<B: WithBuffers>(queue: &Queue<B>, range: &Range, given: [u32; 3]) -> Result<[u32; 3]> {
    ensure!(
        super::launch_capabilities(&queue.device).has(UR_KERNEL_LAUNCH_PROPERTIES_FLAG_CLUSTER_DIMENSION),
        UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "{} has no work-group clusters, which need an NVIDIA GPU of compute capability 9.0 or later",
        queue.device.name()
    );
    Ok(std::array::from_fn(|axis| range.dimensions.checked_sub(axis + 1).map_or(1, |index| given[index])))
}

#[inline(always)]
pub unsafe fn urEnqueueKernelLaunch<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    kernel: &Object<Kernel<B>>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    properties: &[ur_kernel_launch_property_t],
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    // SAFETY: UR requires `dimensions` sizes in each array.
    let range = &unsafe { read_range(dimensions, offset, global, local) }?;
    let (mut cooperative, mut scratch, mut cluster) = (false, 0, None);
    for property in properties {
        // SAFETY: the id says which member of the union is set.
        unsafe {
            match property.id {
                UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE | UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE => {}
                UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE => cooperative = property.value.cooperative != 0,
                UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY => scratch = property.value.workgroup_mem_size,
                UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION => {
                    cluster = Some(read_cluster(queue, range, property.value.clusterDim)?);
                }
                unknown => return Err(Error::unknown_value("launchPropList->id", unknown.0)),
            }
        }
    }
    let staged = kernel.staged.lock();
    let (mut arguments, mut pinned) = (Arguments::new(), None);
    for (index, argument) in staged.iter().enumerate() {
        let ready = |buffer: AnyMem<B>, writes| buffer_argument(queue, buffer, writes, &mut pinned);
        arguments.push(argument.argument(kernel, index, &queue.device.inner, ready)?);
    }
    launch(
        queue,
        kernel,
        Launch { kernel: kernel.inner(), range, arguments: &arguments, cooperative, scratch, cluster },
        waits,
        event,
    )
}

#[inline(always)]
pub unsafe fn urKernelLaunch<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    kernel: &Object<Kernel<B>>,
    given: &urox_range_t,
    listed: &[urox_argument_t],
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let local = if given.local == [0; 3] { std::ptr::null() } else { given.local.as_ptr() };
    // SAFETY: each array has three items.
    let range = &unsafe { read_range(given.dimensions, given.offset.as_ptr(), given.global.as_ptr(), local) }?;
    let (mut arguments, mut pinned) = (Arguments::new(), None);
    for &urox_argument_t { kind, size, data } in listed {
        arguments.push(match kind {
            // SAFETY: a value has `size` bytes.
            UROX_ARGUMENT_VALUE => Argument::Value(unsafe { value_bytes(data, size) }?),
            // SAFETY: it is the caller's.
            UROX_ARGUMENT_POINTER => Argument::Pointer(unsafe { Pointer::new(data) }),
            UROX_ARGUMENT_LOCAL => Argument::Local(local_size(size)?),
            // SAFETY: a buffer argument is null or a live handle.
            UROX_ARGUMENT_BUFFER => unsafe { handle_argument(queue, data.cast_mut().cast(), true, &mut pinned) }?,
            unknown => return Err(Error::unknown_value("pArguments->kind", unknown.0)),
        });
    }
    launch(queue, kernel, Launch::plain(kernel.inner(), range, &arguments), waits, event)
}

/// Reached only by a launch with no properties, whose arguments are in order and hold no sampler.
pub unsafe fn urEnqueueKernelLaunchWithArgsExp<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    kernel: &Object<Kernel<B>>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    listed: &[ur_exp_kernel_arg_properties_t],
    _: Ignored,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    // SAFETY: UR requires `dimensions` sizes in each array.
    let range = &unsafe { read_range(dimensions, offset, global, local) }?;
    let (mut arguments, mut pinned) = (Arguments::new(), None);
    for ur_exp_kernel_arg_properties_t { r#type, size, value, .. } in listed {
        // SAFETY: the type says which member of the union is set, a value has `size` bytes, and a buffer is live.
        arguments.push(unsafe {
            match *r#type {
                UR_EXP_KERNEL_ARG_TYPE_VALUE => Argument::Value(value_bytes(value.value, *size)?),
                UR_EXP_KERNEL_ARG_TYPE_POINTER => Argument::Pointer(Pointer::new(value.pointer)),
                UR_EXP_KERNEL_ARG_TYPE_LOCAL => Argument::Local(local_size(*size)?),
                _ => {
                    let writes = value.memObjTuple.flags != UR_MEM_FLAG_READ_ONLY;
                    handle_argument(queue, value.memObjTuple.hMem, writes, &mut pinned)?
                }
            }
        });
    }
    launch(queue, kernel, Launch::plain(kernel.inner(), range, &arguments), waits, event)
}

/// # Safety
/// `memory` is null or a live handle.
unsafe fn handle_argument<'q, B: WithBuffers>(
    queue: &'q Queue<B>,
    memory: ur_mem_handle_t,
    writes: bool,
    pinned: &mut Option<parking_lot::MutexGuard<'q, ()>>,
) -> Result<Argument<'static>> {
    // SAFETY: the caller's promise.
    let memory: Option<AnyMem<B>> = unsafe { FromC::from_c(memory, "a buffer argument") }?;
    memory.map_or(Ok(Argument::Pointer(Pointer::NULL)), |memory| buffer_argument(queue, memory, writes, pinned))
}

fn buffer_argument<'q, B: WithBuffers>(
    queue: &'q Queue<B>,
    buffer: AnyMem<B>,
    writes: bool,
    pinned: &mut Option<parking_lot::MutexGuard<'q, ()>>,
) -> Result<Argument<'static>> {
    queue.check_context(buffer.context(), "memory object")?;
    if pinned.is_none() {
        *pinned = queue.context.pin_buffers();
    }
    buffer.argument(queue, writes)
}

#[inline]
fn launch<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    kernel: &Kernel<B>,
    launch: Launch<B>,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let submit = |submission: &mut Submission<B>| {
        queue.check_context(&kernel.context, "kernel")?;
        kernel.check_argument_count(launch.arguments.len())?;
        submission.launch(launch)
    };
    Submission::run(queue, UR_COMMAND_KERNEL_LAUNCH, false, waits, event, submit)
        .map_err(|error| error.context(format_args!("cannot launch kernel {}", kernel.name)))
}
