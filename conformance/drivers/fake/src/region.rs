//! One allocation's bytes. Kernels, copies and the host all race on them, so they are never borrowed.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;

use crate::driver::Device;
use crate::error::{Code, Result};
use crate::mapping::Mapping;
use crate::pool::Pool;

/// Fresh memory begins with this much rubbish. Poisoning all of it would commit every page.
const POISONED_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    /// A module's variable: device memory that the caller cannot free.
    Variable,
    Pinned,
    Managed,
    Registered,
    /// Physical memory at reserved addresses.
    Mapped,
    /// Another process's device memory.
    Opened,
}

pub struct Region {
    pub kind: Kind,
    pub device: &'static Device,
    pub address: u64,
    pub size: u64,
    pub mapping: Option<Mapping>,
    /// What holds the device's bytes for it, if it does not itself.
    pub pool: Option<Arc<Pool>>,
    /// Where the bytes are once they have an IPC handle.
    pub exported: Mutex<Option<File>>,
    bytes: Span,
    host: Option<Arc<MmapRaw>>,
}

impl Region {
    /// Maps `size` bytes. The device sees them at `address`, or else where the host does.
    pub fn map(kind: Kind, device: &'static Device, address: Option<u64>, size: u64) -> Result<Self> {
        let mapping = MmapOptions::new().len(size as usize).no_reserve_swap().map_anon();
        let mapping = MmapRaw::from(mapping.map_err(|error| Code::OUT_OF_MEMORY.because(error.to_string()))?);
        let address = address.unwrap_or(mapping.as_ptr().addr() as u64);
        let region = Self::within(kind, device, address, size, Arc::new(mapping), 0);
        region.bytes.part(0, size.min(POISONED_BYTES)).fill(&[0xcd]);
        Ok(region)
    }

    /// The `size` bytes at `offset` in `host`.
    pub fn within(
        kind: Kind,
        device: &'static Device,
        address: u64,
        size: u64,
        host: Arc<MmapRaw>,
        offset: u64,
    ) -> Self {
        let bytes = Span { start: host.as_mut_ptr().expose_provenance(), size: host.len() }.part(offset, size);
        Self { kind, address, host: Some(host), ..Self::registered(device, bytes) }
    }

    /// A copy of a mapped region that runs on, through its reservation, to the address `end`.
    pub fn extended_to(&self, end: u64) -> Self {
        let host = self.host.clone().expect("a mapped region lies in a reservation");
        let offset = (self.bytes.start - host.as_ptr().addr()) as u64;
        let longer = Self::within(self.kind, self.device, self.address, end - self.address, host, offset);
        Self { mapping: self.mapping.clone(), ..longer }
    }

    pub fn host(&self) -> Option<&MmapRaw> {
        self.host.as_deref()
    }

    pub fn shares_host_with(&self, other: &Self) -> bool {
        self.host().map(MmapRaw::as_ptr) == other.host().map(MmapRaw::as_ptr)
    }

    pub fn registered(device: &'static Device, bytes: Span) -> Self {
        Self {
            kind: Kind::Registered,
            device,
            address: bytes.start as u64,
            size: bytes.size as u64,
            bytes,
            mapping: None,
            pool: None,
            exported: Mutex::default(),
            host: None,
        }
    }

    pub fn is_on_device(&self) -> bool {
        matches!(self.kind, Kind::Device | Kind::Variable | Kind::Mapped | Kind::Opened)
    }

    #[inline]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.size && size <= self.size - offset)
    }

    /// The bytes at a device address. Whoever uses them keeps the region alive meanwhile.
    #[inline]
    pub fn span(&self, address: u64, size: u64) -> Span {
        self.bytes.part(address - self.address, size)
    }
}

/// Host bytes that stay valid while the span is in use.
#[derive(Clone, Copy)]
pub struct Span {
    start: usize,
    size: usize,
}

macro_rules! as_atomic {
    ($span:expr, |$cell:ident| $body:expr) => {
        as_atomic!($span, $cell, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($span:expr, $cell:ident, $body:expr, $($size:literal $atomic:ident),*) => {
        match $span.size {
            $($size if $span.start.is_multiple_of($size) => {
                // SAFETY: the span is valid, and has the atomic's size and alignment.
                let $cell = unsafe { $atomic::from_ptr($span.pointer().cast()) };
                $body
            })*
            _ => unreachable!("the interpreter checks size and alignment"),
        }
    };
}

#[allow(clippy::useless_conversion)]
impl Span {
    /// # Safety
    /// The caller's `size` bytes at `address` must stay valid for as long as the driver API says that they are used.
    pub unsafe fn of_caller(address: u64, size: u64) -> Self {
        Self { start: address as usize, size: size as usize }
    }

    fn pointer(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.start)
    }

    #[inline]
    pub fn part(self, offset: u64, size: u64) -> Self {
        assert!(offset.checked_add(size).is_some_and(|end| end <= self.size as u64));
        Self { start: self.start + offset as usize, size: size as usize }
    }

    pub fn copy_from(self, source: Self) {
        // SAFETY: both spans are valid for the shorter length, and `copy` allows overlap.
        unsafe { std::ptr::copy(source.pointer(), self.pointer(), self.size.min(source.size)) }
    }

    pub fn write(self, bytes: &[u8]) {
        self.copy_from(Self { start: bytes.as_ptr().expose_provenance(), size: bytes.len() });
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        Self { start: bytes.as_mut_ptr().expose_provenance(), ..self }.copy_from(self);
        bytes
    }

    pub fn fill(self, pattern: &[u8]) {
        let block = pattern.repeat(self.size.clamp(4, 16 << 10) / pattern.len());
        for offset in (0..self.size).step_by(block.len()) {
            self.part(offset as u64, (self.size - offset) as u64).write(&block);
        }
    }

    #[inline]
    pub fn load(self) -> u64 {
        as_atomic!(self, |cell| cell.load(Acquire).into())
    }

    #[inline]
    pub fn store(self, value: u64) {
        as_atomic!(self, |cell| cell.store(value as _, Release))
    }

    pub fn replace(self, old: u64, new: u64) -> bool {
        as_atomic!(self, |cell| cell.compare_exchange(old as _, new as _, AcqRel, Acquire).is_ok())
    }
}
