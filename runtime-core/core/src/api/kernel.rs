//! Kernels, their queries, and arguments set one at a time.

use super::prelude::*;
use super::read_range;
use crate::backend::ExecInfo;

/// Far above any driver's limit: a larger size is a mistake, and is not copied.
const MAX_VALUE_SIZE: usize = 1 << 20;

counted!(Kernel, fn urKernelRetain<>, fn urKernelRelease<>);

pub fn urKernelCreate<B: WithBuffers>(
    program: &Object<Program<B>>,
    name: &CStr,
    out: Out<ur_kernel_handle_t>,
) -> Result<()> {
    let build = program.executable()?;
    let inner = POOL
        .retry(|| B::Kernel::new(&build, name, &program.metadata))
        .map_err(|it| it.context(format_args!("kernel {name:?}")))?;
    out.give(Kernel::new(inner, name.to_string_lossy().into(), Some(build), Some(program), &program.context))
}

/// # Safety
/// `value` is null or has `size` bytes.
#[inline]
pub(super) unsafe fn value_bytes<'a>(value: *const c_void, size: usize) -> Result<&'a [u8]> {
    let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    ensure!(
        (1..=MAX_VALUE_SIZE).contains(&size),
        code,
        "an argument cannot have {size} bytes; pass large data by pointer"
    );
    // SAFETY: the caller's promise.
    unsafe { borrow_array(value.cast(), size, "the argument's value") }
}

pub(super) fn local_size(size: usize) -> Result<usize> {
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "a local argument cannot be empty");
    Ok(size)
}

pub unsafe fn urKernelSetArgValue<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    index: u32,
    size: usize,
    _: Ignored,
    value: *const c_void,
) -> Result<()> {
    // SAFETY: UR requires a value of that size.
    let bytes = unsafe { value_bytes(value, size) }?;
    kernel.stage(index, |slot| match slot {
        Staged::Value(old) if old.len() == size => old.copy_from_slice(bytes),
        _ => *slot = Staged::Value(smallvec::SmallVec::from_slice(bytes)),
    })
}

pub fn urKernelSetArgLocal<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    index: u32,
    size: usize,
    _: Ignored,
) -> Result<()> {
    let size = local_size(size)?;
    kernel.stage(index, |slot| *slot = Staged::Local(size))
}

pub fn urKernelSetArgPointer<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    index: u32,
    _: Ignored,
    value: Pointer,
) -> Result<()> {
    kernel.stage(index, |slot| *slot = Staged::Pointer(value))
}

pub fn urKernelSetArgMemObj<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    index: u32,
    properties: Option<&ur_kernel_arg_mem_obj_properties_t>,
    memory: Option<AnyMem<B>>,
) -> Result<()> {
    let access = properties.map_or(UR_MEM_FLAG_READ_WRITE, |properties| properties.memoryAccess);
    ensure_known!(access, "pProperties->memoryAccess");
    let writes = access != UR_MEM_FLAG_READ_ONLY;
    kernel.stage(index, |slot| *slot = Staged::memory(memory, writes))
}

pub unsafe fn urKernelSetExecInfo<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    name: ur_kernel_exec_info_t,
    size: usize,
    _: Ignored,
    value: *const c_void,
) -> Result<()> {
    // SAFETY: UR requires a value of that size.
    let bytes = unsafe { borrow_array(value.cast::<u8>(), size, "pPropValue") }?;
    // SAFETY: they are the caller's.
    let pointer = |&bytes| unsafe { Pointer::from_address(usize::from_ne_bytes(bytes)) };
    let pointers: Vec<_> = bytes.as_chunks().0.iter().map(pointer).collect();
    let info = match (name, bytes) {
        (UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, [on, ..]) => ExecInfo::IndirectAccess(*on != 0),
        (UR_KERNEL_EXEC_INFO_USM_PTRS, _) => ExecInfo::Pointers(&pointers),
        (UR_KERNEL_EXEC_INFO_CACHE_CONFIG, &[a, b, c, d]) => {
            ExecInfo::Cache(ur_kernel_cache_config_t(u32::from_ne_bytes([a, b, c, d])))
        }
        _ if !name.is_known() => return Err(Error::unknown_value("propName", name.0)),
        _ => return Err(Error::new(UR_RESULT_ERROR_INVALID_SIZE, format!("{name:?} does not take {size} bytes"))),
    };
    kernel.inner().set_exec_info(info)
}

pub fn urKernelGetInfo<B: WithBuffers>(kernel: &Object<Kernel<B>>, query: KernelQuery) -> Result<Answered> {
    match query {
        KernelQuery::FunctionName(reply) => reply.send(&kernel.name),
        KernelQuery::NumArgs(reply) => {
            reply.send(kernel.inner().argument_count().unwrap_or_else(|| kernel.staged.lock().len()) as u32)
        }
        KernelQuery::ReferenceCount(reply) => reply.send(kernel.references()),
        KernelQuery::Context(reply) => reply.send(kernel.context.handle()),
        KernelQuery::Program(reply) => {
            reply.send(kernel.program.as_ref().map_or(std::ptr::null_mut(), |it| it.handle()))
        }
        other => kernel.inner().info(other),
    }
}

pub fn urKernelGetGroupInfo<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    device: &Object<Device<B>>,
    query: KernelGroupQuery,
) -> Result<Answered> {
    kernel.inner().group_info(&device.inner, query)
}

pub fn urKernelGetSubGroupInfo<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    device: &Object<Device<B>>,
    query: KernelSubGroupQuery,
) -> Result<Answered> {
    kernel.inner().sub_group_info(&device.inner, query)
}

pub unsafe fn urKernelGetSuggestedLocalWorkSize<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    queue: &Object<Queue<B>>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    suggested: *mut usize,
) -> Result<()> {
    // SAFETY: UR requires `dimensions` sizes in each array.
    unsafe {
        let range = read_range(dimensions, offset, global, std::ptr::null())?;
        let local =
            if range.global.contains(&0) { [1; 3] } else { kernel.inner().suggest_local_size(&queue.inner, &range)? };
        suggested.copy_from_nonoverlapping(local.as_ptr(), range.dimensions);
    }
    Ok(())
}

pub unsafe fn urKernelSuggestMaxCooperativeGroupCount<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    device: &Object<Device<B>>,
    dimensions: u32,
    local: *const usize,
    local_memory: usize,
    count: Out<u32>,
) -> Result<()> {
    // SAFETY: UR requires `dimensions` sizes.
    let sizes = unsafe { read_range(dimensions, std::ptr::null(), local, local) }?.global;
    let items = sizes.into_iter().fold(1, usize::saturating_mul);
    // libsycl has an answer of its own for a backend that cannot tell.
    let expected = |error: Error| if error.is_unsupported() { error.quiet() } else { error };
    count.put(kernel.inner().max_cooperative_groups(&device.inner, items, local_memory).map_err(expected)?)
}

pub fn urKernelGetNativeHandle<B: WithBuffers>(kernel: &Object<Kernel<B>>, native: Out<usize>) -> Result<()> {
    native.put(kernel.inner().native()?)
}

pub fn urKernelCreateWithNativeHandle<B: WithBuffers>(
    native: usize,
    context: &Object<Context<B>>,
    program: Option<&Object<Program<B>>>,
    properties: Option<&ur_kernel_native_properties_t>,
    out: Out<ur_kernel_handle_t>,
) -> Result<()> {
    let (inner, name) = B::Kernel::adopt(&context.inner, native, owned!(properties))?;
    let program = match program {
        Some(program) => Some(program.share()),
        None => inner.native_program()?.map(|native| super::adopt_program(context, native, false)).transpose()?,
    };
    out.give(Kernel::new(inner, name, None, program.as_deref(), context))
}
