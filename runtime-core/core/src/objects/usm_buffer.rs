//! Buffers made of pooled USM, for backends whose driver has no buffer objects.
//!
//! In a context of several devices a buffer gets memory on each device that uses it, and its contents follow.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};
use urox_abi::*;

use super::{Buffer, BufferSpec, Context, Device, Layout, Place, Queue, Submission, Transfer, WithBuffers};
use crate::backend::{Argument, Backend, Command, Context as _, Device as _, Memory, MemoryKind};
use crate::pool::Location;
use crate::{Error, Object, Pointer, Result, Shared};

pub struct UsmBuffer<B: Backend> {
    storage: Arc<Storage<B>>,
    offset: usize,
}

/// What a buffer and its sub-buffers share.
struct Storage<B: Backend> {
    context: Shared<Context<B>>,
    size: usize,
    /// The caller's memory, through which maps must go.
    host: Option<Pointer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// One for each device, or a single one in host memory that serves them all.
    replicas: SmallVec<[Option<Replica>; 2]>,
    /// The first contents, until a device takes them.
    initial: Option<Vec<u8>>,
    mappings: Vec<Mapping>,
}

#[derive(Clone, Copy)]
struct Replica {
    memory: Memory,
    current: bool,
    owned: bool,
}

#[derive(Clone, Copy)]
struct Mapping {
    host: Memory,
    offset: usize,
    size: usize,
    writes: bool,
}

impl<B: Backend> Storage<B> {
    /// The memory that `device` uses, brought up to date.
    fn on_device(&self, device: usize, writes: bool) -> Result<Memory> {
        let mut state = self.state.lock();
        if let [Some(only)] = &state.replicas[..] {
            return Ok(only.memory);
        }
        let context = &self.context;
        let mut replica = match state.replicas[device] {
            Some(replica) => replica,
            None => *state.replicas[device].insert(self.allocate(Location::new(MemoryKind::Device, device))?),
        };
        if !replica.current {
            if let Some(source) = state.replicas.iter().flatten().find(|replica| replica.current) {
                context.work.wait();
                context.service.copy(device, replica.memory, source.memory, self.size)?;
            } else if let Some(bytes) = &state.initial {
                context.service.write(device, replica.memory, bytes)?;
            }
            (state.initial, replica.current) = (None, true);
        }
        if writes {
            state.replicas.iter_mut().flatten().for_each(|other| other.current = false);
        }
        state.replicas[device] = Some(replica);
        Ok(replica.memory)
    }

    fn allocate(&self, location: Location) -> Result<Replica> {
        let pointer = self.context.usm.allocate(location, self.size, 0)?;
        Ok(Replica { memory: Memory { pointer, kind: Some(location.kind) }, current: false, owned: true })
    }
}

impl<B: Backend> Drop for Storage<B> {
    fn drop(&mut self) {
        // The owner of borrowed memory expects the contents there, whichever device wrote them last.
        let borrowed = self.state.get_mut().replicas.iter().position(|replica| replica.is_some_and(|it| !it.owned));
        _ = borrowed.map(|device| self.on_device(device, false));
        let state = self.state.get_mut();
        let owned = state.replicas.iter().flatten().filter(|replica| replica.owned).map(|replica| replica.memory);
        let staging = state.mappings.iter().map(|mapping| mapping.host).filter(|host| host.kind.is_some());
        for memory in owned.chain(staging) {
            _ = self.context.usm.free(memory.pointer);
        }
        // The owner of borrowed memory may free it as soon as the buffer is gone.
        if borrowed.is_some() {
            self.context.work.wait();
        }
    }
}

impl<B: Backend> UsmBuffer<B> {
    fn empty(context: &Object<Context<B>>, size: usize, host: Option<Pointer>) -> Self {
        let state = Mutex::new(State { replicas: smallvec![None; context.devices.len()], ..State::default() });
        Self { storage: Arc::new(Storage { context: context.share(), size, host, state }), offset: 0 }
    }

    fn memory(&self, queue: &Queue<B>, writes: bool) -> Result<Memory> {
        Ok(self.storage.on_device(queue.device_index, writes)?.offset(self.offset))
    }
}

#[allow(unsafe_code)]
impl<B: WithBuffers<Buffer = Self>> Buffer<B> for UsmBuffer<B> {
    fn new(context: &Object<Context<B>>, spec: &BufferSpec) -> Result<Self> {
        let buffer =
            Self::empty(context, spec.size, spec.host.filter(|_| spec.flags.has(UR_MEM_FLAG_USE_HOST_POINTER)));
        let storage = &buffer.storage;
        if spec.flags.has(UR_MEM_FLAG_ALLOC_HOST_POINTER) {
            storage.state.lock().replicas = smallvec![Some(storage.allocate(Location::HOST)?)];
        }
        if storage.state.lock().replicas.len() == 1 {
            let memory = storage.on_device(0, true)?;
            if let Some(host) = spec.host {
                context.service.copy(0, memory, Memory::ordinary(host), spec.size)?;
            }
        } else if let Some(host) = spec.host {
            // Which device will use the buffer is not known yet, and the others must not be touched.
            // SAFETY: UR requires host memory of the buffer's size.
            storage.state.lock().initial = Some(unsafe { crate::host::bytes(&host, spec.size) }?.to_vec());
        }
        Ok(buffer)
    }

    fn adopt(context: &Object<Context<B>>, native: usize, owned: bool) -> Result<(Self, usize)> {
        // SAFETY: it is the caller's.
        let pointer = unsafe { Pointer::from_address(native) };
        let found = context.inner.identify(pointer).ok_or_else(|| {
            Error::new(
                UR_RESULT_ERROR_INVALID_MEM_OBJECT,
                format!("{native:#x} is not memory that the driver allocated"),
            )
        })?;
        let end = context
            .usm
            .allocation_at(pointer)
            .flatten()
            .map_or(found.base.offset(found.size), |it| it.start.offset(it.size));
        let size = end.address().saturating_sub(native);
        let buffer = Self::empty(context, size, None);
        let device = context.devices.iter().position(|device| device.inner.native().ok() == found.device).unwrap_or(0);
        let replica = Replica { memory: Memory { pointer, kind: Some(found.kind) }, current: true, owned };
        buffer.storage.state.lock().replicas[device] = Some(replica);
        Ok((buffer, size))
    }

    fn native(&self, device: Option<&Object<Device<B>>>) -> Result<usize> {
        let device = device.map_or(Ok(0), |device| self.storage.context.index_of(device))?;
        Ok(self.storage.on_device(device, true)?.pointer.offset(self.offset).address())
    }

    fn sub_buffer(&self, _flags: ur_mem_flags_t, offset: usize, _size: usize) -> Result<Self> {
        Ok(Self { storage: self.storage.clone(), offset: self.offset + offset })
    }

    fn argument(&self, queue: &Queue<B>, writes: bool) -> Result<Argument<'static>> {
        Ok(Argument::Pointer(self.memory(queue, writes)?.pointer))
    }

    fn copy(submission: &mut Submission<B>, Transfer { to, from, extent }: &Transfer<B>) -> Result<()> {
        let queue = submission.queue();
        let locate = |(place, layout): &(Place<B>, Layout), writes| match place {
            Place::Host(pointer) => queue.context.usm.memory(pointer.offset(layout.offset), extent.width),
            Place::Buffer(buffer) => Ok(buffer.memory(queue, writes)?.offset(layout.offset)),
        };
        let (source, target, from, to) = (locate(from, false)?, locate(to, true)?, from.1, to.1);
        let rows_run_on = [from, to].iter().all(|layout| layout.slice_pitch == layout.row_pitch * extent.height);
        let (slices, height) =
            if rows_run_on { (1, extent.height * extent.depth) } else { (extent.depth, extent.height) };
        if slices > 1 {
            submission.chain();
        }
        (0..slices).try_for_each(|slice| {
            let side = |memory: Memory, layout: Layout| (memory.offset(slice * layout.slice_pitch), layout.row_pitch);
            submission.copy_2d(side(target, to), side(source, from), extent.width, height)
        })
    }

    fn fill(&self, submission: &mut Submission<B>, pattern: &[u8], offset: usize, size: usize) -> Result<()> {
        submission.fill(self.memory(submission.queue(), true)?.offset(offset), pattern, size)
    }

    fn map(
        &self,
        submission: &mut Submission<B>,
        flags: ur_map_flags_t,
        offset: usize,
        size: usize,
    ) -> Result<Pointer> {
        let (storage, from) = (&self.storage, self.memory(submission.queue(), false)?.offset(offset));
        let offset = self.offset + offset;
        let host = match storage.host {
            Some(host) => Memory::ordinary(host.offset(offset)),
            None if from.kind == Some(MemoryKind::Host) => Memory::ordinary(from.pointer),
            None => {
                Memory { pointer: storage.context.usm.allocate(Location::HOST, size, 0)?, kind: Some(MemoryKind::Host) }
            }
        };
        let writes = flags.has(UR_MAP_FLAG_WRITE | UR_MAP_FLAG_WRITE_INVALIDATE_REGION);
        storage.state.lock().mappings.push(Mapping { host, offset, size, writes });
        let reads = host.pointer != from.pointer && flags != UR_MAP_FLAG_WRITE_INVALIDATE_REGION;
        submission.push(&if reads { Command::Copy { to: host, from, size } } else { Command::Marker })?;
        Ok(host.pointer)
    }

    fn unmap(&self, submission: &mut Submission<B>, mapped: Pointer) -> Result<()> {
        let storage = &self.storage;
        let mapping = storage.state.lock().mappings.extract_if(.., |mapping| mapping.host.pointer == mapped).next();
        let Mapping { host, offset, size, writes } = mapping.ok_or_else(|| {
            Error::new(
                UR_RESULT_ERROR_INVALID_VALUE,
                format!("{:#x} is not a mapping of this buffer", mapped.address()),
            )
        })?;
        let to = storage.on_device(submission.queue().device_index, writes)?.offset(offset);
        let copies = writes && to.pointer != mapped;
        let pushed = submission.push(&if copies { Command::Copy { to, from: host, size } } else { Command::Marker });
        pushed.and(if host.kind.is_some() { storage.context.usm.free_temporary(mapped) } else { Ok(()) })
    }
}
