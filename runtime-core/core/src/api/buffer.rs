//! Buffers, and the commands on them.

use super::pattern_for;
use super::prelude::*;
use crate::arguments::FromC;
use crate::backend::Texture as _;

pub fn urMemRetain<B: WithBuffers>(memory: AnyMem<B>) -> Result<()> {
    match memory {
        AnyMem::Buffer(buffer) => buffer.retain(),
        AnyMem::Texture(texture) => texture.retain(),
    }
}

pub unsafe fn urMemRelease<B: WithBuffers>(handle: ur_mem_handle_t) -> Result<()> {
    // SAFETY: UR requires a live handle.
    unsafe {
        match Object::<TextureMem<B>>::is_kind_of(handle) {
            true => GivenUp::<TextureMem<B>>::from_c(handle, "hMem")?.release(),
            false => GivenUp::<Mem<B>>::from_c(handle, "hMem")?.release(),
        }
    }
}

pub(super) fn host_pointer(flags: ur_mem_flags_t, host: Pointer) -> Result<Option<Pointer>> {
    let is_wanted = flags.has(UR_MEM_FLAG_USE_HOST_POINTER | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER);
    ensure!(
        is_wanted == (host != Pointer::NULL),
        UR_RESULT_ERROR_INVALID_HOST_PTR,
        "pHost goes with USE_HOST_POINTER or ALLOC_COPY_HOST_POINTER; pass both or neither"
    );
    Ok(is_wanted.then_some(host))
}

pub unsafe fn urMemBufferCreate<B: WithBuffers>(
    context: &Object<Context<B>>,
    flags: ur_mem_flags_t,
    size: usize,
    properties: Option<&ur_buffer_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    let limit = context.devices.iter().map(|device| device.inner.describe().max_allocation).max().unwrap_or(0);
    let code = UR_RESULT_ERROR_INVALID_BUFFER_SIZE;
    ensure!(size > 0 && size as u64 <= limit, code, "a buffer holds from 1 to {limit} bytes here, not {size}");
    // SAFETY: it is the caller's.
    let host = host_pointer(flags, properties.map_or(Pointer::NULL, |it| unsafe { Pointer::new(it.pHost) }))?;
    let inner = B::Buffer::new(context, &BufferSpec { size, flags, host })?;
    out.give(Object::new(Mem { inner, parent: None, context: context.share(), size, flags }))
}

pub fn urMemBufferPartition<B: WithBuffers>(
    buffer: &Object<Mem<B>>,
    flags: ur_mem_flags_t,
    _: ur_buffer_create_type_t,
    &ur_buffer_region_t { origin, size, .. }: &ur_buffer_region_t,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    ensure!(buffer.parent.is_none(), UR_RESULT_ERROR_INVALID_MEM_OBJECT, "a sub-buffer cannot be partitioned again");
    side(buffer, origin, size).map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_BUFFER_SIZE))?;
    let (read, write) = (UR_MEM_FLAG_READ_ONLY, UR_MEM_FLAG_WRITE_ONLY);
    let widens = |only, other| buffer.flags.has(only) && flags.has(UR_MEM_FLAG_READ_WRITE | other);
    let code = UR_RESULT_ERROR_INVALID_VALUE;
    ensure!(!widens(read, write) && !widens(write, read), code, "a sub-buffer cannot allow more than its buffer does");
    let (inner, parent) = (buffer.inner.sub_buffer(flags, origin, size)?, Some(buffer.share()));
    out.give(Object::new(Mem { inner, parent, context: buffer.context.clone(), size, flags }))
}

pub fn urMemGetInfo<B: WithBuffers>(memory: AnyMem<B>, query: MemQuery) -> Result<Answered> {
    let (size, references) = match memory {
        AnyMem::Buffer(buffer) => (buffer.size, buffer.references()),
        AnyMem::Texture(texture) => (texture.shape.bytes(), texture.references()),
    };
    match query {
        MemQuery::Size(reply) => reply.send(size),
        MemQuery::Context(reply) => reply.send(memory.context().handle()),
        MemQuery::ReferenceCount(reply) => reply.send(references),
    }
}

pub fn urMemGetNativeHandle<B: WithBuffers>(
    memory: AnyMem<B>,
    device: Option<&Object<Device<B>>>,
    native: Out<usize>,
) -> Result<()> {
    let context = memory.context();
    context.check_native()?;
    native.put(match memory {
        AnyMem::Buffer(buffer) => buffer.inner.native(device)?,
        AnyMem::Texture(texture) => texture.on_device(device.map_or(Ok(0), |it| context.index_of(it))?)?.native(),
    })
}

pub fn urMemBufferCreateWithNativeHandle<B: WithBuffers>(
    native: usize,
    context: &Object<Context<B>>,
    properties: Option<&ur_mem_native_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    // libsycl wraps an OpenCL image through this call too.
    if let Some(shape) = B::Texture::describe(native)? {
        return out.give(Object::new(TextureMem::adopt(context, native, shape, owned!(properties))?));
    }
    let (inner, size) = B::Buffer::adopt(context, native, owned!(properties))?;
    out.give(Object::new(Mem { inner, parent: None, context: context.share(), size, flags: UR_MEM_FLAG_READ_WRITE }))
}

/// One end of a copy, checked against its buffer.
struct Side<'a, B: WithBuffers> {
    buffer: Option<&'a Mem<B>>,
    place: (Place<'a, B>, Layout),
}

/// A box as a call gives it, where a pitch of zero means tightly packed.
#[derive(Clone, Copy)]
pub(super) struct Region(pub ur_rect_offset_t, pub ur_rect_region_t, pub usize, pub usize);

impl Region {
    pub fn linear(offset: usize, size: usize) -> Self {
        Self(ur_rect_offset_t { x: offset as u64, y: 0, z: 0 }, row(size), 0, 0)
    }

    /// The layout, and the offset just past the last byte.
    fn resolve(self) -> Option<(Layout, usize)> {
        let Self(origin, size, row_pitch, slice_pitch) = self;
        let row_pitch = if row_pitch == 0 { size.width } else { row_pitch as u64 };
        let slice = row_pitch.checked_mul(size.height)?;
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch as u64 };
        let at =
            |x: u64, y: u64, z: u64| x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
        let offset = at(origin.x, origin.y, origin.z)?;
        let end = offset.checked_add(at(size.width, size.height.checked_sub(1)?, size.depth.checked_sub(1)?)?)?;
        let layout =
            Layout { offset: offset as usize, row_pitch: row_pitch as usize, slice_pitch: slice_pitch as usize };
        let valid = size.width > 0 && row_pitch >= size.width && slice_pitch >= slice && slice_pitch % row_pitch == 0;
        valid.then_some((layout, end as usize))
    }

    pub fn within(self, size: usize) -> Result<Layout> {
        let code = UR_RESULT_ERROR_INVALID_SIZE;
        let invalid = "the region is empty or too large, or its pitches do not fit its rows and slices";
        let (layout, end) = self.resolve().ok_or_else(|| Error::new(code, invalid))?;
        ensure!(end <= size, code, "the region ends at byte {end}, past the end of a buffer of {size} bytes");
        Ok(layout)
    }

    fn of<B: WithBuffers>(self, buffer: &Mem<B>) -> Result<Side<'_, B>> {
        Ok(Side { buffer: Some(buffer), place: (Place::Buffer(&buffer.inner), self.within(buffer.size)?) })
    }

    fn at<'a, B: WithBuffers>(self, host: Pointer) -> Result<Side<'a, B>> {
        Ok(Side { buffer: None, place: (Place::Host(host), self.within(usize::MAX)?) })
    }
}

pub(super) fn row(size: usize) -> ur_rect_region_t {
    ur_rect_region_t { width: size as u64, height: 1, depth: 1 }
}

fn side<B: WithBuffers>(buffer: &Mem<B>, offset: usize, size: usize) -> Result<Side<'_, B>> {
    Region::linear(offset, size).of(buffer)
}

fn transfer<B: WithBuffers>(
    (queue, kind, blocking, waits, event): (&Object<Queue<B>>, ur_command_t, bool, WaitList<B>, EventOut),
    to: Side<B>,
    from: Side<B>,
    region: ur_rect_region_t,
) -> Result<()> {
    let extent = Extent { width: region.width as usize, height: region.height as usize, depth: region.depth as usize };
    let checked = to.buffer.iter().chain(&from.buffer).try_for_each(|it| queue.check_context(&it.context, "buffer"));
    if let (Err(_), Some(target), Some(source)) = (&checked, to.buffer, from.buffer) {
        // No driver orders work across contexts, so the call waits, and the bytes go by way of the host.
        waits.0.iter().try_for_each(|event| event.inner.wait()).and_then(|()| queue.inner.finish())?;
        let mut bytes = vec![0u8; extent.width * extent.height * extent.depth];
        let packed = Region(ur_rect_offset_t::default(), region, 0, 0).within(bytes.len())?;
        // SAFETY: both transfers are over before the bytes are dropped.
        let host = unsafe { Pointer::new(bytes.as_mut_ptr()) };
        transfer_now(&source.context, &Transfer { to: (Place::Host(host), packed), from: from.place, extent })?;
        transfer_now(&target.context, &Transfer { to: to.place, from: (Place::Host(host), packed), extent })?;
        return Submission::run(queue, kind, blocking, WaitList::NONE, event, |it| it.push(&Command::Marker));
    }
    checked?;
    Submission::run(queue, kind, blocking, waits, event, |submission| {
        let _pinned = queue.context.pin_buffers();
        B::Buffer::copy(submission, &Transfer { to: to.place, from: from.place, extent })
    })
}

/// Carries out a transfer on a queue of its own.
fn transfer_now<B: WithBuffers>(context: &Object<Context<B>>, transfer: &Transfer<B>) -> Result<()> {
    let queue = Queue::create(context, &context.devices[0], ur_queue_flags_t::NONE)?;
    let pinned = context.pin_buffers();
    let pushed = B::Buffer::copy(&mut Submission::open(&queue, WaitList::NONE, None, false)?, transfer);
    drop(pinned);
    pushed.and(queue.inner.finish())
}

macro_rules! host_copies {
    (fn $plain:ident<>, $command:expr, fn $rect:ident<>, $rect_command:expr,
     |$buffer:ident, $host:ident| $direction:expr) => {
        pub fn $plain<B: WithBuffers>(
            queue: &Object<Queue<B>>,
            buffer: &Object<Mem<B>>,
            blocking: bool,
            offset: usize,
            size: usize,
            host: Pointer,
            waits: WaitList<B>,
            event: EventOut,
        ) -> Result<()> {
            let ($buffer, $host) = (side(buffer, offset, size)?, Region::linear(0, size).at(host)?);
            let (to, from) = $direction;
            transfer((queue, $command, blocking, waits, event), to, from, row(size))
        }

        pub fn $rect<B: WithBuffers>(
            queue: &Object<Queue<B>>,
            buffer: &Object<Mem<B>>,
            blocking: bool,
            buffer_origin: ur_rect_offset_t,
            host_origin: ur_rect_offset_t,
            region: ur_rect_region_t,
            buffer_row_pitch: usize,
            buffer_slice_pitch: usize,
            host_row_pitch: usize,
            host_slice_pitch: usize,
            host: Pointer,
            waits: WaitList<B>,
            event: EventOut,
        ) -> Result<()> {
            let $buffer = Region(buffer_origin, region, buffer_row_pitch, buffer_slice_pitch).of(buffer)?;
            let $host = Region(host_origin, region, host_row_pitch, host_slice_pitch).at(host)?;
            let (to, from) = $direction;
            transfer((queue, $rect_command, blocking, waits, event), to, from, region)
        }
    };
}
host_copies! {
    fn urEnqueueMemBufferRead<>, UR_COMMAND_MEM_BUFFER_READ,
    fn urEnqueueMemBufferReadRect<>, UR_COMMAND_MEM_BUFFER_READ_RECT,
    |buffer, host| (host, buffer)
}
host_copies! {
    fn urEnqueueMemBufferWrite<>, UR_COMMAND_MEM_BUFFER_WRITE,
    fn urEnqueueMemBufferWriteRect<>, UR_COMMAND_MEM_BUFFER_WRITE_RECT,
    |buffer, host| (buffer, host)
}

pub fn urEnqueueMemBufferCopy<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    from: &Object<Mem<B>>,
    to: &Object<Mem<B>>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let (to, from) = (side(to, to_offset, size)?, side(from, from_offset, size)?);
    transfer((queue, UR_COMMAND_MEM_BUFFER_COPY, false, waits, event), to, from, row(size))
}

pub fn urEnqueueMemBufferCopyRect<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    from: &Object<Mem<B>>,
    to: &Object<Mem<B>>,
    from_origin: ur_rect_offset_t,
    to_origin: ur_rect_offset_t,
    region: ur_rect_region_t,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let from = Region(from_origin, region, from_row_pitch, from_slice_pitch).of(from)?;
    let to = Region(to_origin, region, to_row_pitch, to_slice_pitch).of(to)?;
    transfer((queue, UR_COMMAND_MEM_BUFFER_COPY_RECT, false, waits, event), to, from, region)
}

/// Runs a command on one buffer.
fn on_buffer<B: WithBuffers, T>(
    (queue, kind, blocking, waits, event): (&Object<Queue<B>>, ur_command_t, bool, WaitList<B>, EventOut),
    buffer: &Mem<B>,
    body: impl FnOnce(&B::Buffer, &mut Submission<B>) -> Result<T>,
) -> Result<T> {
    queue.check_context(&buffer.context, "buffer")?;
    Submission::run(queue, kind, blocking, waits, event, |submission| {
        let _pinned = queue.context.pin_buffers();
        body(&buffer.inner, submission)
    })
}

pub(super) fn check_fill<B: WithBuffers>(
    buffer: &Mem<B>,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<()> {
    side(buffer, offset, size)?;
    ensure!(
        offset.is_multiple_of(pattern_size),
        UR_RESULT_ERROR_INVALID_SIZE,
        "the offset {offset} is not a whole number of patterns of {pattern_size} bytes"
    );
    Ok(())
}

pub unsafe fn urEnqueueMemBufferFill<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    buffer: &Object<Mem<B>>,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    // SAFETY: UR requires a pattern of that size.
    let pattern = unsafe { pattern_for(pattern, pattern_size, size) }?;
    check_fill(buffer, pattern_size, offset, size)?;
    let call = (queue, UR_COMMAND_MEM_BUFFER_FILL, false, waits, event);
    on_buffer(call, buffer, |buffer, submission| buffer.fill(submission, pattern, offset, size))
}

pub fn urEnqueueMemBufferMap<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    buffer: &Object<Mem<B>>,
    blocking: bool,
    flags: ur_map_flags_t,
    offset: usize,
    size: usize,
    waits: WaitList<B>,
    event: EventOut,
    mapped: Out<*mut c_void>,
) -> Result<()> {
    side(buffer, offset, size)?;
    let call = (queue, UR_COMMAND_MEM_BUFFER_MAP, blocking, waits, event);
    mapped.put(on_buffer(call, buffer, |buffer, submission| buffer.map(submission, flags, offset, size))?.raw())
}

pub fn urEnqueueMemUnmap<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    buffer: &Object<Mem<B>>,
    mapped: Pointer,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    let call = (queue, UR_COMMAND_MEM_UNMAP, false, waits, event);
    on_buffer(call, buffer, |buffer, submission| buffer.unmap(submission, mapped))
}
