//! What only some drivers have: a pool of their own, address ranges with mappings, and memory for other processes.

use super::Backend;
use crate::{Error, Pointer, Result};

/// A driver's own pool of one device's memory, which makes new sizes out of what it is given back.
///
/// A `stream` is from [`super::Queue::run_on_stream`], and the call takes effect in its order. With none, it is at once.
/// No call waits for any work. They are made only while a context has the device, but for the last two.
pub trait DriverPool: Send + Sync {
    /// From now on, each of the program's waits leaves the pool `keep` bytes, or what is in use if that is more.
    fn allocate(&self, size: usize, keep: usize, stream: Option<usize>) -> Result<Pointer>;

    fn free(&self, base: Pointer, stream: Option<usize>) -> Result<()>;

    /// The bytes that it holds for no allocation.
    fn spare(&self) -> usize;

    /// Gives those up, but for what pending work still uses and, if it `keeps`, what a wait would leave it.
    fn trim(&self, keeps: bool);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    Read,
    ReadWrite,
}

/// A run of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Pointer,
    pub size: usize,
}

/// Device memory that other APIs and processes can import.
#[derive(Clone, Copy, Debug)]
pub struct Exportable {
    pub span: Span,
    /// The backend's handle for the memory behind it, if it has such a thing.
    pub physical: usize,
}

/// Core passes only devices that claim the feature, and takes nothing away that a command may still be using.
pub trait VirtualMemory<B: Backend> {
    /// What sizes and addresses must be multiples of. This must not make the driver open the device.
    fn granularity(&self, device: &B::Device, size: usize, recommended: bool) -> Result<usize>;

    /// `near` is a hint, or null.
    fn reserve(&self, near: Pointer, size: usize) -> Result<Pointer>;

    fn unreserve(&self, span: Span) -> Result<()>;

    /// Makes physical memory, and returns the driver's handle.
    fn create(&self, device: &B::Device, size: usize) -> Result<usize>;

    /// Called only once it is mapped nowhere.
    fn destroy(&self, device: &B::Device, physical: usize) -> Result<()>;

    /// `device` is that of the physical memory, here and below. Its peers in the context get the same access.
    fn map(&self, device: &B::Device, span: Span, physical: usize, offset: usize, access: Access) -> Result<()>;

    /// `span` is one whole mapping.
    fn unmap(&self, device: &B::Device, span: Span) -> Result<()>;

    /// `span` lies within one mapping, here and below.
    fn set_access(&self, device: &B::Device, span: Span, access: Access) -> Result<()>;

    fn access(&self, device: &B::Device, span: Span) -> Result<Access>;
}

/// The opaque bytes that name an allocation to another process. Every driver's take this many.
pub type IpcHandle = [u8; 64];

/// Core passes only devices that claim the feature in question.
pub trait Sharing<B: Backend> {
    /// `alignment` is zero or a power of two. The result may be larger than asked.
    fn allocate_exportable(&self, device: &B::Device, size: usize, alignment: usize) -> Result<Exportable>;

    fn free_exportable(&self, device: &B::Device, memory: Exportable) -> Result<()>;

    /// A file descriptor that the caller is to close.
    fn export(&self, device: &B::Device, memory: Exportable) -> Result<i32>;

    /// `base` is the start of a device allocation from the driver.
    fn ipc_handle(&self, _device: &B::Device, _base: Pointer) -> Result<IpcHandle> {
        Err(no_ipc())
    }

    /// Gives where the whole allocation starts in this process.
    fn open_ipc(&self, _device: &B::Device, _handle: &IpcHandle) -> Result<Pointer> {
        Err(no_ipc())
    }

    fn close_ipc(&self, _device: &B::Device, _base: Pointer) -> Result<()> {
        Err(no_ipc())
    }
}

fn no_ipc() -> Error {
    Error::unsupported("this backend has no IPC handles; export the memory as a file descriptor instead")
}
