//! Physical memory, and what a context has at addresses outside its pool.

use std::collections::BTreeMap;
use std::sync::Arc;

use urox_abi::*;

use super::{Context, Device, kind};
use crate::backend::{Backend, Context as _, Exportable, IpcHandle, Sharing, Span, VirtualMemory};
use crate::{Error, Pointer, Result, Shared};

/// The driver's physical memory. It lasts until its handle is released and its last mapping is gone.
pub(crate) struct Physical<B: Backend> {
    pub native: usize,
    pub device: Shared<Device<B>>,
}

pub struct PhysicalMem<B: Backend> {
    /// `None` only while it is dropped.
    pub(crate) backing: Option<Arc<Physical<B>>>,
    pub(crate) context: Shared<Context<B>>,
    pub(crate) size: usize,
    pub(crate) flags: ur_physical_mem_flags_t,
}

kind! {
    PhysicalMem<Backend>, ur_physical_mem_handle_t_, "physical memory", UR_RESULT_ERROR_INVALID_MEM_OBJECT,
    const TAG: u32 = UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES.0 | 0x8000;
}

impl<B: Backend> PhysicalMem<B> {
    pub(crate) fn backing(&self) -> &Arc<Physical<B>> {
        self.backing.as_ref().expect("it is taken only on drop")
    }
}

impl<B: Backend> Drop for PhysicalMem<B> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.backing.take().map(|backing| self.context.let_go_of(backing)) {
            tracing::warn!("{error}");
        }
    }
}

/// What goes to another process. The driver's handle names a whole allocation, and a pointer may lie inside it.
#[repr(C)]
pub(crate) struct IpcRecord {
    pub handle: IpcHandle,
    pub offset: usize,
}

/// Another process's allocation.
pub(crate) struct Opened {
    pub pointer: Pointer,
    pub base: Pointer,
    pub device: usize,
}

pub(crate) struct Mapped<B: Backend> {
    pub mappings: BTreeMap<Pointer, (usize, Arc<Physical<B>>)>,
    pub exportable: BTreeMap<Pointer, Exportable>,
    /// By the address that the caller was given.
    pub ipc_records: BTreeMap<Pointer, Box<IpcRecord>>,
    pub opened: Vec<Opened>,
}

impl<B: Backend> Default for Mapped<B> {
    fn default() -> Self {
        Self {
            mappings: BTreeMap::new(),
            exportable: BTreeMap::new(),
            ipc_records: BTreeMap::new(),
            opened: Vec::new(),
        }
    }
}

impl<B: Backend> Mapped<B> {
    /// The part of `span` in each mapping that it touches, in order, and whether that is all of the mapping.
    pub fn parts(&self, span: Span) -> impl Iterator<Item = (Span, bool, &Physical<B>)> {
        let end = span.start.offset(span.size);
        let first = self.mappings.range(..=span.start).next_back().map_or(span.start, |(start, _)| *start);
        self.mappings.range(first..end).filter_map(move |(&start, (size, backing))| {
            let (from, to) = (start.max(span.start), start.offset(*size).min(end));
            let part = (from < to).then(|| Span { start: from, size: to.address() - from.address() })?;
            Some((part, part.size == *size, &**backing))
        })
    }
}

impl<B: Backend> Context<B> {
    pub(crate) fn virtual_memory(&self) -> Result<&dyn VirtualMemory<B>> {
        self.inner.virtual_memory().ok_or_else(|| Error::unsupported("this driver has no virtual memory; use USM"))
    }

    pub(crate) fn sharing(&self) -> Result<&dyn Sharing<B>> {
        self.inner.sharing().ok_or_else(|| Error::unsupported("this driver cannot share memory between processes"))
    }

    pub(crate) fn let_go_of(&self, backing: Arc<Physical<B>>) -> Result<()> {
        let Some(Physical { native, device }) = Arc::into_inner(backing) else { return Ok(()) };
        self.virtual_memory()?.destroy(&device.inner, native)
    }
}
