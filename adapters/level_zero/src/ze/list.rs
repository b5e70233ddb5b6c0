//! Command lists and command queues.

use std::sync::Arc;
use std::time::Duration;

use urox_core::Pointer;

use super::*;

/// What a list is made for.
#[derive(Clone, Copy, PartialEq)]
pub struct ListKind {
    pub device: Device,
    pub group: u32,
    pub in_order: bool,
    /// The driver may give its copies to a copy engine, where they need no free execution unit.
    pub offloads_copies: bool,
    pub priority: ze_command_queue_priority_t,
}

/// The event that a command signals and those that it waits for.
#[derive(Clone, Copy, Default)]
pub struct Sync<'a> {
    pub signal: Option<RawEvent>,
    pub waits: &'a [RawEvent],
}

/// Appends a command whose last three arguments come from a [`Sync`].
macro_rules! append {
    ($name:ident($($argument:expr),*), $sync:expr) => {{
        let Sync { signal, waits } = $sync;
        let first = if waits.is_empty() { null_mut() } else { waits.as_ptr().cast_mut().cast() };
        call!($name($($argument,)* signal.map_or(null_mut(), |event| *event), waits.len() as u32, first))
    }};
}
pub(super) use append;

pub struct List {
    pub(super) handle: Plain<ze_command_list_handle_t>,
    owned: bool,
    _context: Arc<Context>,
}

impl List {
    /// A list whose commands start as they are appended.
    pub fn immediate(context: &Arc<Context>, kind: ListKind) -> Result<Self> {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let desc = record!(
            ze_command_queue_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: kind.group,
            flags: flag(kind.in_order, ZE_COMMAND_QUEUE_FLAG_IN_ORDER)
                | flag(kind.offloads_copies, ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT),
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: kind.priority,
        );
        let handle = created(|out| call!(zeCommandListCreateImmediate(*context.handle, *kind.device.0, &desc, out)))?;
        Ok(Self { handle, owned: true, _context: context.clone() })
    }

    pub fn adopt(context: &Arc<Context>, native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned, _context: context.clone() }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    /// Whether an immediate list finished within `patience`.
    pub fn synchronize(&mut self, patience: Duration) -> Result<bool> {
        poll!(zeCommandListHostSynchronize(*self.handle, patience.as_nanos() as u64))
    }

    /// Follows its wait list or, without one, all earlier commands. Later commands follow it.
    #[inline]
    pub fn barrier(&mut self, sync: Sync) -> Result<()> {
        append!(zeCommandListAppendBarrier(*self.handle), sync)
    }

    /// Unlike a barrier, this does not follow all earlier commands where nothing is left of its wait list.
    pub fn signal_after_waits(&mut self, sync: Sync) -> Result<()> {
        match sync {
            Sync { signal: Some(event), waits: [] } => call!(zeCommandListAppendSignalEvent(*self.handle, *event)),
            Sync { signal: None, waits: [] } => Ok(()),
            _ => self.barrier(sync),
        }
    }

    pub fn copy(&mut self, to: Pointer, from: Pointer, size: usize, sync: Sync) -> Result<()> {
        append!(zeCommandListAppendMemoryCopy(*self.handle, to.raw(), from.raw(), size), sync)
    }

    /// Each side is an address and a pitch, and `pitch * height` must fit in 32 bits.
    pub fn copy_2d(
        &mut self,
        to: (Pointer, u32),
        from: (Pointer, u32),
        width: u32,
        height: u32,
        sync: Sync,
    ) -> Result<()> {
        let region = ze_copy_region_t { width, height, depth: 1, ..Default::default() };
        let ((to, to_pitch), (from, from_pitch)) = (to, from);
        let (list, to_slice, from_slice) = (*self.handle, to_pitch * height, from_pitch * height);
        append!(
            zeCommandListAppendMemoryCopyRegion(
                list,
                to.raw(),
                &region,
                to_pitch,
                to_slice,
                from.raw(),
                &region,
                from_pitch,
                from_slice
            ),
            sync
        )
    }

    pub fn fill(&mut self, to: Pointer, pattern: &[u8], size: usize, sync: Sync) -> Result<()> {
        append!(
            zeCommandListAppendMemoryFill(*self.handle, to.raw(), pattern.as_ptr().cast(), pattern.len(), size),
            sync
        )
    }

    pub fn prefetch(&mut self, memory: Pointer, size: usize) -> Result<()> {
        call!(zeCommandListAppendMemoryPrefetch(*self.handle, memory.raw(), size))
    }

    pub fn advise(&mut self, device: Device, memory: Pointer, size: usize, advice: ze_memory_advice_t) -> Result<()> {
        call!(zeCommandListAppendMemAdvise(*self.handle, *device.0, memory.raw(), size, advice))
    }

    /// Takes the kernel's arguments and sizes as they are now.
    #[inline]
    pub fn launch(&mut self, kernel: &mut Kernel, [x, y, z]: [u32; 3], cooperative: bool, sync: Sync) -> Result<()> {
        let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
        if cooperative {
            append!(zeCommandListAppendLaunchCooperativeKernel(*self.handle, *kernel.handle, &groups), sync)
        } else {
            append!(zeCommandListAppendLaunchKernel(*self.handle, *kernel.handle, &groups), sync)
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeCommandListDestroy(*self.handle));
        }
    }
}

/// A caller's own command queue, which takes only recorded lists.
pub struct CommandQueue {
    handle: Plain<ze_command_queue_handle_t>,
    owned: bool,
    context: Arc<Context>,
    device: Device,
    group: u32,
}

impl CommandQueue {
    pub fn adopt(context: &Arc<Context>, device: Device, group: u32, native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned, context: context.clone(), device, group }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    /// Runs what `record` appends. The list that is returned must be kept until that has finished.
    pub fn execute(&mut self, record: impl FnOnce(&mut List) -> Result<()>) -> Result<List> {
        let desc =
            record!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, commandQueueGroupOrdinal: self.group);
        let handle = created(|out| call!(zeCommandListCreate(*self.context.handle, *self.device.0, &desc, out)))?;
        let mut list = List { handle, owned: true, _context: self.context.clone() };
        record(&mut list)?;
        call!(zeCommandListClose(*handle))?;
        call!(zeCommandQueueExecuteCommandLists(*self.handle, 1, &mut { *handle }, null_mut())).map(|()| list)
    }

    pub fn synchronize(&mut self, patience: Duration) -> Result<bool> {
        poll!(zeCommandQueueSynchronize(*self.handle, patience.as_nanos() as u64))
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeCommandQueueDestroy(*self.handle));
        }
    }
}
