//! Virtual memory, exportable memory made of it, and IPC.

use urox_core::backend::{Access, Exportable, IpcHandle, Sharing, Span, VirtualMemory};
use urox_core::{Pointer, Result};

use super::context::Context;
use crate::driver::Handle;
use crate::{Device, Driver, Streams};

impl<D: Driver> VirtualMemory<Streams<D>> for Context<D> {
    fn granularity(&self, device: &Device<D>, _size: usize, recommended: bool) -> Result<usize> {
        device.gpu.api.granularity(device.gpu.device, recommended)
    }

    fn reserve(&self, near: Pointer, size: usize) -> Result<Pointer> {
        self.any_gpu().bind()?.reserve(near, size, 0)
    }

    fn unreserve(&self, span: Span) -> Result<()> {
        self.any_gpu().bind()?.unreserve(span)
    }

    fn create(&self, device: &Device<D>, size: usize) -> Result<usize> {
        Ok(device.gpu.bind()?.create_physical(device.gpu.device, size, false)?.0)
    }

    fn destroy(&self, device: &Device<D>, physical: usize) -> Result<()> {
        device.gpu.bind()?.release_physical(Handle(physical))
    }

    fn map(&self, device: &Device<D>, span: Span, physical: usize, offset: usize, access: Access) -> Result<()> {
        device.gpu.bind()?.map(span, Handle(physical), offset)?;
        if access == Access::None {
            return Ok(());
        }
        self.set_access(device, span, access).inspect_err(|_| _ = self.unmap(device, span))
    }

    fn unmap(&self, device: &Device<D>, span: Span) -> Result<()> {
        device.gpu.bind()?.unmap(span)
    }

    fn set_access(&self, device: &Device<D>, span: Span, access: Access) -> Result<()> {
        let mut devices = vec![device.gpu.device];
        for peer in &self.gpus {
            devices.extend(peer.peer_access(device.gpu)?.access.then_some(peer.device));
        }
        device.gpu.bind()?.grant(span, &devices, access)
    }

    fn access(&self, device: &Device<D>, span: Span) -> Result<Access> {
        device.gpu.bind()?.granted(span.start, device.gpu.device)
    }
}

impl<D: Driver> Sharing<Streams<D>> for Context<D> {
    fn allocate_exportable(&self, device: &Device<D>, size: usize, alignment: usize) -> Result<Exportable> {
        let (api, granule) = (device.gpu.bind()?, self.granularity(device, size, false)?);
        let size = size.next_multiple_of(granule);
        let physical = api.create_physical(device.gpu.device, size, true)?;
        let place = || {
            let span = Span { start: api.reserve(Pointer::NULL, size, alignment.max(granule))?, size };
            self.map(device, span, physical.0, 0, Access::ReadWrite).inspect_err(|_| _ = api.unreserve(span))?;
            Ok(Exportable { span, physical: physical.0 })
        };
        place().inspect_err(|_| _ = api.release_physical(physical))
    }

    fn free_exportable(&self, device: &Device<D>, Exportable { span, physical }: Exportable) -> Result<()> {
        self.unmap(device, span).and(self.destroy(device, physical)).and(self.unreserve(span))
    }

    fn export(&self, device: &Device<D>, memory: Exportable) -> Result<i32> {
        device.gpu.bind()?.export(Handle(memory.physical))
    }

    fn ipc_handle(&self, device: &Device<D>, base: Pointer) -> Result<IpcHandle> {
        device.gpu.bind()?.ipc_handle(base)
    }

    fn open_ipc(&self, device: &Device<D>, handle: &IpcHandle) -> Result<Pointer> {
        device.gpu.bind()?.open_ipc(handle)
    }

    fn close_ipc(&self, device: &Device<D>, base: Pointer) -> Result<()> {
        device.gpu.bind()?.close_ipc(base)
    }
}
