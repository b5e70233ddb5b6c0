//! Recording commands into a command buffer. Each is checked as it would be if it were enqueued.

use super::buffer::{Region, check_fill, row};
use super::prelude::*;
use super::usm::advised;
use super::{pattern_for, read_range};
use crate::recording::{CommandBuffer, End, Node, Operation, Points, RecordedLaunch};

type CommandOut = Out<ur_exp_command_buffer_command_handle_t>;

/// # Safety
/// `points` is null or has `count` items.
unsafe fn read_points(count: u32, points: *const u32) -> Result<Points> {
    let code = UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP;
    ensure!((count == 0) == points.is_null(), code, "a list of {count} sync points must be null exactly when empty");
    // SAFETY: the caller's promise.
    unsafe { borrow_array(points, count as usize, "pSyncPointWaitList") }.map(Points::from_slice)
}

/// The parameters that every recording call ends with.
struct Placement<'a, B: WithBuffers> {
    commands: &'a Object<CommandBuffer<B>>,
    after: Points,
    waits: WaitList<'a, B>,
    point: Out<u32>,
    event: EventOut,
    command: CommandOut,
}

impl<B: WithBuffers> Placement<'_, B> {
    fn record(self, kind: ur_command_t, operation: Operation<B>) -> Result<()> {
        self.record_node(kind, Node::new(operation, Points::new()))
    }

    fn record_node(self, kind: ur_command_t, node: Node<B>) -> Result<()> {
        let queue = self.event.is_wanted().then(|| self.commands.idle_queue()).transpose()?;
        let signal = queue.map(|queue| Signal::new(queue.clone(), kind));
        let event = signal.as_ref().map(Signal::event).transpose()?;
        let node = Node { after: self.after, waits: self.waits.to_vec(), signal, ..node };
        let (point, command) = self.commands.append(node, self.command.is_wanted())?;
        self.point.put(point).and(self.command.put(command))?;
        event.map_or(Ok(()), |event| self.event.give(event))
    }

    fn buffer(&self, buffer: &Object<Mem<B>>, region: Region) -> Result<(End<B>, Layout)> {
        self.commands.check_context(&buffer.context, "buffer")?;
        Ok((End::Buffer(buffer.share()), region.within(buffer.size)?))
    }

    fn transfer(self, kind: ur_command_t, ends: [(End<B>, Layout); 2], region: ur_rect_region_t) -> Result<()> {
        let [width, height, depth] = [region.width, region.height, region.depth].map(|size| size as usize);
        self.record(kind, Operation::Transfer(Box::new(ends), Extent { width, height, depth }))
    }

    fn launch(self, launch: RecordedLaunch<B>, alternatives: &[&Object<Kernel<B>>]) -> Result<()> {
        ensure!(
            self.commands.description.is_updatable || !self.command.is_wanted(),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "only an updatable command buffer gives command handles"
        );
        let mut kernels = Vec::new();
        for &other in alternatives {
            ensure!(*other != *launch.kernel, UR_RESULT_ERROR_INVALID_VALUE, "a kernel is no alternative to itself");
            self.commands.check_context(&other.context, "kernel")?;
            kernels.push(other.share());
        }
        kernels.extend((!alternatives.is_empty()).then(|| launch.kernel.clone()));
        let node = Node::new(Operation::Launch(launch.checked(self.commands)?), Points::new());
        self.record_node(UR_COMMAND_KERNEL_LAUNCH, Node { kernels, ..node })
    }
}

fn host<B: WithBuffers>(pointer: Pointer, region: Region) -> Result<(End<B>, Layout)> {
    Ok((End::Host(pointer), region.within(usize::MAX)?))
}

/// Declares calls by their own parameters. Each body gets the rest as a [`Placement`].
macro_rules! recording_calls {
    ($(fn $name:ident<>($place:ident, $($parameter:ident: $type:ty),*) $body:block)*) => {$(
        pub unsafe fn $name<B: WithBuffers>(
            commands: &Object<CommandBuffer<B>>,
            $($parameter: $type,)*
            point_count: u32,
            points: *const u32,
            waits: WaitList<B>,
            point: Out<u32>,
            event: EventOut,
            command: CommandOut,
        ) -> Result<()> {
            // SAFETY: UR requires that many sync points.
            let after = unsafe { read_points(point_count, points) }?;
            let $place = Placement { commands, after, waits, point, event, command };
            $body
        }
    )*};
}

recording_calls! {
    fn urCommandBufferAppendKernelLaunchExp<>(
        place, kernel: &Object<Kernel<B>>, dimensions: u32, offset: *const usize, global: *const usize,
        local: *const usize, alternatives: Alternatives<B>
    ) {
        // SAFETY: UR requires `dimensions` sizes in each array.
        let range = unsafe { read_range(dimensions, offset, global, local) }?;
        let arguments = kernel.staged.lock().clone();
        place.launch(RecordedLaunch::new(kernel, range, arguments), alternatives.0)
    }

    fn urCommandBufferAppendUSMMemcpyExp<>(place, to: Pointer, from: Pointer, size: usize) {
        if let Some(call) = crate::objects::library_call::Call::of_copy(to, from) {
            return place.record(UR_COMMAND_USM_MEMCPY, Operation::Library(call));
        }
        let context = &place.commands.context;
        let copy = Operation::Copy { to: context.usm.memory(to, size)?, from: context.usm.memory(from, size)?, size };
        place.record(UR_COMMAND_USM_MEMCPY, copy)
    }

    fn urCommandBufferAppendUSMFillExp<>(place, to: Pointer, pattern: *const c_void, length: usize, size: usize) {
        // SAFETY: UR requires a pattern of that length.
        let pattern = unsafe { pattern_for(pattern, length, size) }?.to_vec();
        let to = place.commands.context.usm.memory(to, size)?;
        place.record(UR_COMMAND_USM_FILL, Operation::Fill { to, pattern, size })
    }

    fn urCommandBufferAppendUSMPrefetchExp<>(place, pointer: Pointer, size: usize, flags: ur_usm_migration_flags_t) {
        let memory = super::prefetched(&place.commands.context, pointer, size, flags)?;
        let prefetch = memory.map_or(Operation::Nothing, |memory| Operation::Prefetch { memory, size });
        place.record(UR_COMMAND_USM_PREFETCH, prefetch)
    }

    fn urCommandBufferAppendUSMAdviseExp<>(place, pointer: Pointer, size: usize, advice: ur_usm_advice_flags_t) {
        let memory = advised(&place.commands.context, pointer, size)?;
        let advise = memory.map_or(Operation::Nothing, |memory| Operation::Advise { memory, size, advice });
        place.record(UR_COMMAND_USM_ADVISE, advise)
    }

    fn urCommandBufferAppendMemBufferFillExp<>(
        place, buffer: &Object<Mem<B>>, pattern: *const c_void, length: usize, offset: usize, size: usize
    ) {
        // SAFETY: UR requires a pattern of that length.
        let pattern = unsafe { pattern_for(pattern, length, size) }?.to_vec();
        check_fill(buffer, length, offset, size)?;
        place.commands.check_context(&buffer.context, "buffer")?;
        let fill = Operation::FillBuffer { buffer: buffer.share(), pattern, offset, size };
        place.record(UR_COMMAND_MEM_BUFFER_FILL, fill)
    }

    fn urCommandBufferAppendMemBufferCopyExp<>(
        place, from: &Object<Mem<B>>, to: &Object<Mem<B>>, from_offset: usize, to_offset: usize, size: usize
    ) {
        let to = place.buffer(to, Region::linear(to_offset, size))?;
        let from = place.buffer(from, Region::linear(from_offset, size))?;
        place.transfer(UR_COMMAND_MEM_BUFFER_COPY, [to, from], row(size))
    }

    fn urCommandBufferAppendMemBufferWriteExp<>(place, to: &Object<Mem<B>>, offset: usize, size: usize, from: Pointer) {
        let ends = [place.buffer(to, Region::linear(offset, size))?, host(from, Region::linear(0, size))?];
        place.transfer(UR_COMMAND_MEM_BUFFER_WRITE, ends, row(size))
    }

    fn urCommandBufferAppendMemBufferReadExp<>(place, from: &Object<Mem<B>>, offset: usize, size: usize, to: Pointer) {
        let ends = [host(to, Region::linear(0, size))?, place.buffer(from, Region::linear(offset, size))?];
        place.transfer(UR_COMMAND_MEM_BUFFER_READ, ends, row(size))
    }

    fn urCommandBufferAppendMemBufferCopyRectExp<>(
        place, from: &Object<Mem<B>>, to: &Object<Mem<B>>, from_origin: ur_rect_offset_t, to_origin: ur_rect_offset_t,
        region: ur_rect_region_t, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) {
        let to = place.buffer(to, Region(to_origin, region, to_row, to_slice))?;
        let from = place.buffer(from, Region(from_origin, region, from_row, from_slice))?;
        place.transfer(UR_COMMAND_MEM_BUFFER_COPY_RECT, [to, from], region)
    }

    fn urCommandBufferAppendMemBufferWriteRectExp<>(
        place, to: &Object<Mem<B>>, to_origin: ur_rect_offset_t, from_origin: ur_rect_offset_t,
        region: ur_rect_region_t, to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: Pointer
    ) {
        let to = place.buffer(to, Region(to_origin, region, to_row, to_slice))?;
        let from = host(from, Region(from_origin, region, from_row, from_slice))?;
        place.transfer(UR_COMMAND_MEM_BUFFER_WRITE_RECT, [to, from], region)
    }

    fn urCommandBufferAppendMemBufferReadRectExp<>(
        place, from: &Object<Mem<B>>, from_origin: ur_rect_offset_t, to_origin: ur_rect_offset_t,
        region: ur_rect_region_t, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Pointer
    ) {
        let to = host(to, Region(to_origin, region, to_row, to_slice))?;
        let from = place.buffer(from, Region(from_origin, region, from_row, from_slice))?;
        place.transfer(UR_COMMAND_MEM_BUFFER_READ_RECT, [to, from], region)
    }
}

/// The kernels that an update may put in a launch's place.
pub struct Alternatives<'a, B: WithBuffers>(&'a [&'a Object<Kernel<B>>]);

impl<B: WithBuffers> crate::arguments::FromC<(u32, *mut ur_kernel_handle_t)> for Alternatives<'_, B> {
    unsafe fn from_c((count, kernels): (u32, *mut ur_kernel_handle_t), name: &'static str) -> Result<Self> {
        let code = UR_RESULT_ERROR_INVALID_VALUE;
        ensure!((count == 0) == kernels.is_null(), code, "a list of {count} kernels must be null exactly when empty");
        // SAFETY: the caller's promise.
        unsafe { Objects::from_c((count, kernels), name) }.map(|Objects(kernels)| Self(kernels))
    }
}

pub unsafe fn urCommandBufferAppendNativeCommandExp<B: WithBuffers>(
    commands: &Object<CommandBuffer<B>>,
    add_nodes: unsafe extern "C" fn(*mut c_void),
    data: Pointer,
    child: Option<&Object<CommandBuffer<B>>>,
    point_count: u32,
    points: *const u32,
    point: Out<u32>,
) -> Result<()> {
    // SAFETY: UR requires that many sync points.
    let after = unsafe { read_points(point_count, points) }?;
    let child = child.filter(|_| B::HAS_GRAPHS).unwrap_or(commands);
    let fits = *child.device == *commands.device && *child.context == *commands.context;
    ensure!(fits, UR_RESULT_ERROR_INVALID_VALUE, "the child command buffer is for another device or context");
    // This refuses a backend with no graphs, and makes the device's context current for the function.
    child.native()?;
    // SAFETY: UR requires a function that takes this data.
    unsafe { add_nodes(data.raw()) };
    point.put(commands.append_native(child, after)?)
}
