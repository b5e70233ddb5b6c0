//! USM allocations, and the commands on them.

use super::prelude::*;
use crate::backend::{Memory, MemoryKind};

fn allocate<B: Backend>(
    context: &Object<Context<B>>,
    location: Location,
    description: Option<&ur_usm_desc_t>,
    pool: Option<&Object<UsmPool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    let ur_usm_desc_t { hints, align, .. } = description.copied().unwrap_or_default();
    ensure_known!(hints, "pUSMDesc->hints");
    let code = UR_RESULT_ERROR_INVALID_VALUE;
    ensure!(align == 0 || align.is_power_of_two(), code, "an alignment of {align} is not a power of two");
    let pointer = match pool {
        Some(pool) => pool.allocate(context, location, size, align as usize),
        None => context.usm.allocate(location, size, align as usize),
    };
    out.put(pointer?.raw())
}

pub fn urUSMHostAlloc<B: Backend>(
    context: &Object<Context<B>>,
    description: Option<&ur_usm_desc_t>,
    pool: Option<&Object<UsmPool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    allocate(context, Location::HOST, description, pool, size, out)
}

macro_rules! on_device {
    (fn $name:ident<>, $kind:expr) => {
        pub fn $name<B: Backend>(
            context: &Object<Context<B>>,
            device: &Object<Device<B>>,
            description: Option<&ur_usm_desc_t>,
            pool: Option<&Object<UsmPool<B>>>,
            size: usize,
            out: Out<*mut c_void>,
        ) -> Result<()> {
            allocate(context, Location::new($kind, context.index_of(device)?), description, pool, size, out)
        }
    };
}
on_device!(fn urUSMDeviceAlloc<>, MemoryKind::Device);
on_device!(fn urUSMSharedAlloc<>, MemoryKind::Shared);

pub fn urUSMFree<B: Backend>(context: &Object<Context<B>>, pointer: Pointer) -> Result<()> {
    context.usm.free(pointer)
}

pub fn urUSMGetMemAllocInfo<B: Backend>(
    context: &Object<Context<B>>,
    pointer: Pointer,
    query: UsmAllocQuery,
) -> Result<Answered> {
    let found = match context.usm.allocation_at(pointer) {
        Some(own) => own
            .map(|it| (it.location.kind, it.start, it.size, it.location.device.map(|at| context.devices[at].handle()))),
        None => context.inner.identify(pointer).map(|it| {
            let device = it.device.and_then(|native| Adapter::<B>::get().device_with_native(native).ok());
            (it.kind, it.base, it.size, device.map(|device| device.handle()))
        }),
    };
    match (query, found) {
        (UsmAllocQuery::Type(reply), found) => reply.send(match found.map(|found| found.0) {
            Some(MemoryKind::Host) => UR_USM_TYPE_HOST,
            Some(MemoryKind::Device) => UR_USM_TYPE_DEVICE,
            Some(MemoryKind::Shared) => UR_USM_TYPE_SHARED,
            None => UR_USM_TYPE_UNKNOWN,
        }),
        (UsmAllocQuery::BasePtr(reply), Some((_, start, ..))) => reply.send(start.raw()),
        (UsmAllocQuery::Size(reply), Some((_, _, size, _))) => reply.send(size),
        (UsmAllocQuery::Device(reply), Some((.., device))) => reply.send(device.unwrap_or(std::ptr::null_mut())),
        (UsmAllocQuery::Pool(reply), Some(_)) => {
            reply.send(std::ptr::with_exposed_provenance_mut(POOL.named_at(pointer).unwrap_or(0)))
        }
        (_, None) => {
            let message = format!("{:#x} is not in a USM allocation", pointer.address());
            Err(Error::new(UR_RESULT_ERROR_INVALID_VALUE, message).quiet())
        }
    }
}

pub fn urUSMContextMemcpyExp<B: Backend>(
    context: &Object<Context<B>>,
    to: Pointer,
    from: Pointer,
    size: usize,
) -> Result<()> {
    let device = [to, from].into_iter().find_map(|pointer| context.usm.allocation_at(pointer)??.location.device);
    context.service.copy(device.unwrap_or(0), context.usm.memory(to, size)?, context.usm.memory(from, size)?, size)
}

pub fn urEnqueueUSMMemcpy<B: Backend>(
    queue: &Object<Queue<B>>,
    blocking: bool,
    to: Pointer,
    from: Pointer,
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    if let Some(call) = crate::objects::library_call::Call::of_copy(to, from) {
        let result = Submission::run(queue, UR_COMMAND_USM_MEMCPY, blocking, waits, event, |it| call.push(it));
        call.release();
        return result;
    }
    let copy =
        Command::Copy { to: queue.context.usm.memory(to, size)?, from: queue.context.usm.memory(from, size)?, size };
    Submission::run(queue, UR_COMMAND_USM_MEMCPY, blocking, waits, event, |it| it.push(&copy))
}

/// # Safety
/// `pattern` has `length` bytes.
pub(super) unsafe fn pattern_for<'a>(pattern: *const c_void, length: usize, size: usize) -> Result<&'a [u8]> {
    ensure!(
        length > 0 && size > 0 && size.is_multiple_of(length),
        UR_RESULT_ERROR_INVALID_SIZE,
        "a fill of {size} bytes is not a whole number of patterns of {length} bytes"
    );
    // SAFETY: the caller's promise.
    unsafe { borrow_array(pattern.cast(), length, "pPattern") }
}

pub unsafe fn urEnqueueUSMFill<B: Backend>(
    queue: &Object<Queue<B>>,
    to: Pointer,
    pattern_size: usize,
    pattern: *const c_void,
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    // SAFETY: UR requires a pattern of that size.
    let (pattern, to) = (unsafe { pattern_for(pattern, pattern_size, size) }?, queue.context.usm.memory(to, size)?);
    Submission::run(queue, UR_COMMAND_USM_FILL, false, waits, event, |it| it.fill(to, pattern, size))
}

fn rows<B: Backend>(context: &Context<B>, start: Pointer, pitch: usize, width: usize, height: usize) -> Result<Memory> {
    let valid = width > 0 && height > 0 && pitch >= width;
    let span = valid.then(|| pitch.checked_mul(height - 1)?.checked_add(width)).flatten().ok_or_else(|| {
        let message = format!("{height} rows of {width} bytes, {pitch} bytes apart, are not a valid region");
        Error::new(UR_RESULT_ERROR_INVALID_SIZE, message)
    })?;
    context.usm.memory(start, span)
}

pub unsafe fn urEnqueueUSMFill2D<B: Backend>(
    queue: &Object<Queue<B>>,
    to: Pointer,
    pitch: usize,
    pattern_size: usize,
    pattern: *const c_void,
    width: usize,
    height: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let to = rows(&queue.context, to, pitch, width, height)?;
    // SAFETY: UR requires a pattern of that size.
    let pattern = unsafe { pattern_for(pattern, pattern_size, width * height) }?;
    Submission::run(queue, UR_COMMAND_USM_FILL_2D, false, waits, event, |it| {
        it.fill_2d(to, pitch, pattern, width, height)
    })
}

pub fn urEnqueueUSMMemcpy2D<B: Backend>(
    queue: &Object<Queue<B>>,
    blocking: bool,
    to: Pointer,
    to_pitch: usize,
    from: Pointer,
    from_pitch: usize,
    width: usize,
    height: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let side = |start, pitch| rows(&queue.context, start, pitch, width, height).map(|memory| (memory, pitch));
    let (to, from) = (side(to, to_pitch)?, side(from, from_pitch)?);
    Submission::run(queue, UR_COMMAND_USM_MEMCPY_2D, blocking, waits, event, |it| it.copy_2d(to, from, width, height))
}

/// The memory that a hint is about, or `None` for a hint that is to be passed over.
///
/// UR refuses an empty hint, but SYCL allows one, and libsycl passes it on because Intel's adapters do not check.
fn hinted<B: Backend>(context: &Context<B>, pointer: Pointer, size: usize) -> Result<Option<Memory>> {
    if size == 0 && crate::loaded::has_libsycl() {
        return Ok(None);
    }
    if pointer == Pointer::NULL {
        return Err(Error::null_pointer("pMem"));
    }
    context.usm.memory(pointer, size).map(Some)
}

/// A prefetch to the host is passed over, since the host's first touch moves the memory anyway.
pub(super) fn prefetched<B: Backend>(
    context: &Context<B>,
    pointer: Pointer,
    size: usize,
    flags: ur_usm_migration_flags_t,
) -> Result<Option<Memory>> {
    Ok(hinted(context, pointer, size)?.filter(|_| !flags.has(UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST)))
}

pub(super) fn advised<B: Backend>(context: &Context<B>, pointer: Pointer, size: usize) -> Result<Option<Memory>> {
    let memory = hinted(context, pointer, size)?;
    if memory.is_some_and(|memory| memory.kind == Some(MemoryKind::Shared)) {
        POOL.forbid_reuse(pointer);
    }
    Ok(memory)
}

pub fn urEnqueueUSMPrefetch<B: Backend>(
    queue: &Object<Queue<B>>,
    pointer: Pointer,
    size: usize,
    flags: ur_usm_migration_flags_t,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let prefetch = prefetched(&queue.context, pointer, size, flags)?
        .map_or(Command::Marker, |memory| Command::Prefetch { memory, size });
    Submission::run(queue, UR_COMMAND_USM_PREFETCH, false, waits, event, |it| it.push(&prefetch))
}

pub fn urEnqueueUSMAdvise<B: Backend>(
    queue: &Object<Queue<B>>,
    pointer: Pointer,
    size: usize,
    advice: ur_usm_advice_flags_t,
    event: EventOut,
) -> Result<()> {
    let memory = advised(&queue.context, pointer, size)?;
    let advise = memory.map_or(Command::Marker, |memory| Command::Advise { memory, size, advice });
    Submission::run(queue, UR_COMMAND_USM_ADVISE, false, WaitList::NONE, event, |it| it.push(&advise))
}

pub fn urUSMImportExp<B: Backend>(context: &Object<Context<B>>, start: Pointer, size: usize) -> Result<()> {
    context.inner.import(context.usm.memory(start, size)?.pointer, size)
}

pub fn urUSMReleaseExp<B: Backend>(context: &Object<Context<B>>, start: Pointer) -> Result<()> {
    context.inner.release_import(start)
}
