//! Device memory that other APIs and processes import through a file descriptor.

use super::check_claim;
use super::prelude::*;
use crate::backend::{Exportable, Sharing};

fn exporter<'a, B: Backend>(context: &'a Context<B>, device: &Object<Device<B>>) -> Result<&'a dyn Sharing<B>> {
    context.index_of(device)?;
    check_claim(device, DeviceQuery::MemoryExportExportableDeviceMemExp, "exportable memory")?;
    context.sharing()
}

fn check_type(kind: ur_exp_external_mem_type_t) -> Result<()> {
    let code = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    ensure!(kind == UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD, code, "memory is exported as an opaque_fd, not as {kind:?}");
    Ok(())
}

fn known(found: Option<Exportable>, pointer: Pointer) -> Result<Exportable> {
    found.ok_or_else(|| {
        let message = format!("{:#x} is not the start of a live allocation of exportable memory", pointer.address());
        Error::new(UR_RESULT_ERROR_INVALID_VALUE, message)
    })
}

pub fn urMemoryExportAllocExportableMemoryExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    alignment: usize,
    size: usize,
    kind: ur_exp_external_mem_type_t,
    out: Out<*mut c_void>,
) -> Result<()> {
    let driver = exporter(context, device)?;
    check_type(kind)?;
    let code = UR_RESULT_ERROR_INVALID_VALUE;
    ensure!(alignment == 0 || alignment.is_power_of_two(), code, "an alignment of {alignment} is not a power of two");
    let (limit, code) = (device.inner.describe().max_allocation, UR_RESULT_ERROR_INVALID_USM_SIZE);
    ensure!((1..=limit).contains(&(size as u64)), code, "an allocation has from 1 to {limit} bytes, not {size}");
    let memory = POOL.retry(|| driver.allocate_exportable(&device.inner, size, alignment))?;
    context.mapped.lock().exportable.insert(memory.span.start, memory);
    out.put(memory.span.start.raw())
}

pub fn urMemoryExportFreeExportableMemoryExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    pointer: Pointer,
) -> Result<()> {
    let driver = context.index_of(device).and_then(|_| context.sharing())?;
    let memory = known(context.mapped.lock().exportable.remove(&pointer), pointer)?;
    context.work.wait();
    driver.free_exportable(&device.inner, memory)
}

pub unsafe fn urMemoryExportExportMemoryHandleExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    kind: ur_exp_external_mem_type_t,
    pointer: Pointer,
    descriptor: *mut c_void,
) -> Result<()> {
    let driver = exporter(context, device)?;
    check_type(kind)?;
    let memory = known(context.mapped.lock().exportable.get(&pointer).copied(), pointer)?;
    let exported = driver.export(&device.inner, memory);
    // SAFETY: for this type of handle, UR requires room for an int.
    unsafe { descriptor.cast::<i32>().write_unaligned(*exported.as_ref().unwrap_or(&-1)) };
    exported.map(drop)
}
