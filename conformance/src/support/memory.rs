//! USM, ordinary memory and buffers, with their contents.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::fmt::{self, Debug};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicU32;

use bytemuck::Pod;
use urox_abi::*;

use super::api::*;
use super::{Argument, Borrowed, Buffer, Queried, Scope, note_release};
use crate::case::{Checked, same};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Host,
    Shared,
    /// Ordinary pageable memory, which the adapter has never seen.
    Heap,
}

impl Kind {
    pub const USM: [Self; 3] = [Self::Device, Self::Host, Self::Shared];
    pub const ALL: [Self; 4] = [Self::Device, Self::Host, Self::Shared, Self::Heap];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::short_name(self, ""))
    }
}

/// An allocation, freed on drop.
pub struct Memory<'a> {
    scope: &'a Scope,
    kind: Kind,
    start: Borrowed<c_void>,
    pub size: usize,
}

fn heap_layout(size: usize) -> Layout {
    Layout::from_size_align(size.max(1), 64).expect("test sizes are small")
}

impl Scope {
    pub fn needs_usm(&self, kind: Kind) -> Checked {
        let query = match kind {
            Kind::Device => UR_DEVICE_INFO_USM_DEVICE_SUPPORT,
            Kind::Host => UR_DEVICE_INFO_USM_HOST_SUPPORT,
            Kind::Shared => UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT,
            Kind::Heap => return Ok(()),
        };
        self.needs_flag(query, UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS.0)
    }

    pub fn usm_alloc(
        &self,
        kind: Kind,
        description: *const ur_usm_desc_t,
        pool: ur_usm_pool_handle_t,
        size: usize,
        out: *mut *mut c_void,
    ) -> Call {
        match kind {
            Kind::Device => urUSMDeviceAlloc(*self.context, *self.device, description, pool, size, out),
            Kind::Shared => urUSMSharedAlloc(*self.context, *self.device, description, pool, size, out),
            Kind::Host => urUSMHostAlloc(*self.context, description, pool, size, out),
            Kind::Heap => unreachable!("heap memory is not USM"),
        }
    }

    #[track_caller]
    pub fn alloc(&self, kind: Kind, size: usize) -> Checked<Memory<'_>> {
        self.alloc_with(kind, null(), null_mut(), size)
    }

    #[track_caller]
    pub fn alloc_with(
        &self,
        kind: Kind,
        description: *const ur_usm_desc_t,
        pool: ur_usm_pool_handle_t,
        size: usize,
    ) -> Checked<Memory<'_>> {
        self.needs_usm(kind)?;
        let mut start = null_mut();
        match kind {
            // SAFETY: the layout's size is not zero.
            Kind::Heap => start = unsafe { alloc::alloc_zeroed(heap_layout(size)) }.cast(),
            _ => self.usm_alloc(kind, description, pool, size, &mut start).ok()?,
        }
        self.adopt(kind, start, size)
    }

    /// Takes over an allocation that the case made itself.
    #[track_caller]
    pub fn adopt(&self, kind: Kind, start: *mut c_void, size: usize) -> Checked<Memory<'_>> {
        ensure!(!start.is_null(), "allocating {size} bytes of {kind} memory succeeded and gave a null pointer")?;
        Ok(Memory { scope: self, kind, start: Borrowed(start), size })
    }

    #[track_caller]
    pub fn memory_of<T: Pod>(&self, kind: Kind, contents: &[T]) -> Checked<Memory<'_>> {
        let memory = self.alloc(kind, size_of_val(contents))?;
        memory.write(contents)?;
        Ok(memory)
    }

    /// Device memory that holds this many zero words.
    #[track_caller]
    pub fn zeros(&self, words: usize) -> Checked<Memory<'_>> {
        self.memory_of(Kind::Device, &vec![0u32; words])
    }

    /// Reads device memory that no [`Memory`] owns.
    #[track_caller]
    pub fn read_at<T: Pod>(&self, address: *const c_void, count: usize) -> Checked<Vec<T>> {
        let mut contents: Vec<T> = bytemuck::zeroed_vec(count);
        let (queue, size) = (**self.transfer_queue()?, count * size_of::<T>());
        urEnqueueUSMMemcpy(queue, true, contents.as_mut_ptr().cast(), address, size, 0, null(), null_mut()).ok()?;
        Ok(contents)
    }

    #[track_caller]
    pub fn buffer_with(&self, flags: ur_mem_flags_t, size: usize, host: *mut c_void) -> Checked<Buffer> {
        let properties = buffer_properties(host);
        let properties = if host.is_null() { null() } else { &raw const properties };
        Buffer::create(|out| urMemBufferCreate(*self.context, flags, size, properties, out))
    }

    #[track_caller]
    pub fn buffer_of<T: Pod>(&self, contents: &[T]) -> Checked<Buffer> {
        let buffer = self.buffer_with(UR_MEM_FLAG_READ_WRITE, size_of_val(contents), null_mut())?;
        let (queue, source) = (self.transfer_queue()?, contents.as_ptr().cast());
        urEnqueueMemBufferWrite(**queue, *buffer, true, 0, size_of_val(contents), source, 0, null(), null_mut())
            .ok()?;
        queue.finish()?;
        Ok(buffer)
    }

    #[track_caller]
    pub fn read_buffer<T: Pod>(&self, buffer: &Buffer) -> Checked<Vec<T>> {
        let size: usize = buffer.get(UR_MEM_INFO_SIZE)?;
        let mut contents: Vec<T> = bytemuck::zeroed_vec(size.div_ceil(size_of::<T>()));
        let (queue, target) = (**self.transfer_queue()?, contents.as_mut_ptr().cast());
        urEnqueueMemBufferRead(queue, **buffer, true, 0, size, target, 0, null(), null_mut()).ok()?;
        Ok(contents)
    }

    #[track_caller]
    pub fn buffer_holds<T: Pod + PartialEq + Debug>(&self, buffer: &Buffer, expected: &[T]) -> Checked {
        same("buffer", &self.read_buffer(buffer)?, expected)
    }
}

pub fn buffer_properties(host: *mut c_void) -> ur_buffer_properties_t {
    ur_buffer_properties_t { stype: UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, pNext: null_mut(), pHost: host }
}

impl Memory<'_> {
    pub fn start(&self) -> *mut c_void {
        *self.start
    }

    pub fn at(&self, offset: usize) -> *mut c_void {
        self.start().wrapping_byte_add(offset)
    }

    pub fn argument(&self) -> Argument {
        Argument::Pointer(self.start())
    }

    /// Overwrites the start of the memory, at once.
    #[track_caller]
    pub fn write<T: Pod>(&self, contents: &[T]) -> Checked {
        let size = size_of_val(contents);
        assert!(size <= self.size);
        if self.kind != Kind::Device {
            write_host(self.start(), contents);
            return Ok(());
        }
        let queue = self.scope.transfer_queue()?;
        urEnqueueUSMMemcpy(**queue, true, self.start(), contents.as_ptr().cast(), size, 0, null(), null_mut()).ok()?;
        queue.finish()
    }

    /// The contents now, without waiting for any queue of the case.
    #[track_caller]
    pub fn read<T: Pod>(&self) -> Checked<Vec<T>> {
        let count = self.size / size_of::<T>();
        if self.kind == Kind::Device {
            self.scope.read_at(self.start(), count)
        } else {
            Ok(read_host(self.start(), count))
        }
    }

    #[track_caller]
    pub fn holds<T: Pod + PartialEq + Debug>(&self, expected: &[T]) -> Checked {
        same(&format!("{} memory", self.kind), &self.read()?, expected)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        match self.kind {
            // SAFETY: `alloc_with` made it with this layout.
            Kind::Heap => unsafe { alloc::dealloc(self.start().cast(), heap_layout(self.size)) },
            _ => note_release(urUSMFree(*self.scope.context, self.start())),
        }
    }
}

/// Reads memory that the adapter says the host can reach. If it cannot, the worker's crash is the finding.
pub fn read_host<T: Pod>(address: *const c_void, count: usize) -> Vec<T> {
    let mut contents: Vec<T> = bytemuck::zeroed_vec(count);
    // SAFETY: see above; the vector is new, so nothing overlaps it.
    unsafe { address.copy_to_nonoverlapping(contents.as_mut_ptr().cast(), count * size_of::<T>()) };
    contents
}

pub fn write_host<T: Pod>(address: *mut c_void, contents: &[T]) {
    // SAFETY: as for `read_host`.
    unsafe { address.copy_from_nonoverlapping(contents.as_ptr().cast(), size_of_val(contents)) };
}

/// A word of host memory that a running kernel may also touch.
pub fn with_live_word<T>(address: Borrowed<c_void>, action: impl FnOnce(&AtomicU32) -> T) -> T {
    // SAFETY: as for `read_host`; callers give an aligned address and keep the memory until this returns.
    action(unsafe { AtomicU32::from_ptr(address.cast()) })
}
