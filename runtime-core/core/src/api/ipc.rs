//! Device allocations that another process opens through a handle.

use super::check_claim;
use super::prelude::*;
use crate::backend::{IpcHandle, MemoryKind};

const INVALID: ur_result_t = UR_RESULT_ERROR_INVALID_VALUE;

fn check_has_ipc<B: Backend>(device: &Device<B>) -> Result<()> {
    check_claim(device, DeviceQuery::IpcMemorySupportExp, "IPC handles")
}

pub fn urIPCGetMemHandleExp<B: Backend>(
    context: &Object<Context<B>>,
    pointer: Pointer,
    data: Out<*mut c_void>,
    size: Out<usize>,
) -> Result<()> {
    context.devices.iter().try_for_each(|device| check_has_ipc(device))?;
    let is_pooled = matches!(context.usm.allocation_at(pointer), Some(None));
    let found = context.inner.identify(pointer).filter(|found| found.kind == MemoryKind::Device && !is_pooled);
    let owner = |native| context.devices.iter().find(|device| device.inner.native().ok() == native);
    let (base, device) = found.and_then(|found| Some((found.base, owner(found.device)?))).ok_or_else(|| {
        let message = format!("{:#x} is not live device memory of this context; use malloc_device", pointer.address());
        Error::new(INVALID, message)
    })?;
    if data.is_wanted() {
        let handle = context.sharing()?.ipc_handle(&device.inner, base)?;
        let record = Box::new(IpcRecord { handle, offset: pointer.address() - base.address() });
        // SAFETY: it is given to no command.
        let place = unsafe { Pointer::new(&raw const *record) };
        context.mapped.lock().ipc_records.insert(place, record);
        data.put(place.raw())?;
    }
    size.put(size_of::<IpcRecord>())
}

pub fn urIPCPutMemHandleExp<B: Backend>(context: &Object<Context<B>>, data: Pointer) -> Result<()> {
    context.devices.iter().try_for_each(|device| check_has_ipc(device))?;
    let was_given = context.mapped.lock().ipc_records.remove(&data).is_some();
    ensure!(was_given, INVALID, "this is no IPC handle that the context gave out, or it has been put back already");
    Ok(())
}

pub unsafe fn urIPCOpenMemHandleExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    data: *mut c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    let index = context.index_of(device)?;
    check_has_ipc(device)?;
    let wanted = size_of::<IpcRecord>();
    ensure!(size == wanted, INVALID, "an IPC handle has {wanted} bytes, not {size}; both processes must run on Urox");
    // SAFETY: UR requires that many bytes, and any bytes are a record.
    let IpcRecord { handle, offset } = unsafe { data.cast::<IpcRecord>().read_unaligned() };
    let base = open(context, device, &handle)?;
    let pointer = base.offset(offset);
    context.mapped.lock().opened.push(Opened { pointer, base, device: index });
    out.put(pointer.raw())
}

fn open<B: Backend>(context: &Context<B>, device: &Device<B>, handle: &IpcHandle) -> Result<Pointer> {
    context.sharing()?.open_ipc(&device.inner, handle).map_err(|error| {
        error.context("opening an IPC handle, which must come from another process that still has the memory")
    })
}

pub fn urIPCCloseMemHandleExp<B: Backend>(context: &Object<Context<B>>, pointer: Pointer) -> Result<()> {
    context.devices.iter().try_for_each(|device| check_has_ipc(device))?;
    let found = context.mapped.lock().opened.extract_if(.., |opened| opened.pointer == pointer).next();
    let Opened { base, device, .. } = found.ok_or_else(|| {
        Error::new(INVALID, format!("{:#x} is not where an IPC handle is open in this context", pointer.address()))
    })?;
    context.work.wait();
    context.sharing()?.close_ipc(&context.devices[device].inner, base)
}
