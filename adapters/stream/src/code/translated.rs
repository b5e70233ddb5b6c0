//! The second platform, on which the same GPUs run SPIR-V.
//!
//! libsycl gives spir64 images only to a platform that says it is OpenCL. Queues, memory and launches are shared with
//! the native platform; a [`Translator`] supplies the rest.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use urox_core::abi::ur_image_format_t;
use urox_core::backend::{Constant, MemoryKind};
use urox_core::image::Target;
use urox_core::info::{DeviceQuery, PlatformQuery};
use urox_core::{Answered, Pointer, Result, retry_with_pools_emptied};

use super::Code;
use super::origin::Origin;
use super::specializer::Specializers;
use crate::driver::{Api, Bound, Gpu, Handle, Vendor};

/// All that an adapter implements: the jobs of [`Vendor`], and a choice of platforms.
pub trait Driver: Vendor {
    /// The platforms to list the GPUs on.
    fn offer(_api: &Api<Self>, _problems: &mut Vec<String>) -> Offer<Self> {
        Offer { native: true, translator: None }
    }

    /// For the kernels of one of the native platform's images.
    fn specializers(_: &'static Gpu<Self>, _: &Arc<Origin>) -> Option<Specializers> {
        None
    }
}

/// The platforms to list.
pub struct Offer<D: Vendor> {
    pub native: bool,
    pub translator: Option<&'static dyn Translator<D>>,
}

/// A reference to an object that passes for one of OpenCL's.
pub trait StandIn: Send + Sync {
    fn handle(&self) -> usize;

    /// The handle of its program, if it is a kernel.
    fn program_handle(&self) -> Option<usize>;
}

/// A program or kernel that the caller made with OpenCL's calls.
pub struct Adopted {
    /// For each of the context's GPUs.
    pub code: Vec<Arc<dyn Code>>,
    /// Its name, if it is a kernel.
    pub kernel: Option<CString>,
    pub stand_in: Box<dyn StandIn>,
}

pub trait Translator<D: Vendor>: Sync {
    fn target(&self, gpu: &Gpu<D>) -> Target;

    /// Makes what the device gives as its native handle. It is called once, as the GPU is listed.
    fn stand_in(&'static self, gpu: &'static Gpu<D>) -> usize;

    /// Likewise for the platform.
    fn platform_stand_in(&self) -> usize;

    /// Likewise for a context, from its devices' handles.
    fn context_stand_in(&self, devices: Vec<usize>) -> Box<dyn StandIn>;

    /// Likewise for a program that SYCL built, from its code for each GPU.
    fn program_stand_in(&self, code: &[(&'static Gpu<D>, Arc<dyn Code>)]) -> Box<dyn StandIn>;

    /// Likewise for one of a program's kernels.
    fn kernel_stand_in(&self, program: &dyn StandIn, name: &CStr) -> Result<Box<dyn StandIn>>;

    fn adopt_context(&self, native: usize, owned: bool) -> Result<Box<dyn StandIn>>;

    fn adopt_code(&'static self, gpus: &[&'static Gpu<D>], native: usize, owned: bool) -> Result<Adopted>;

    /// Each of these answers what differs on this platform, and passes the other queries to `native`.
    fn platform_info(
        &self,
        api: &Api<D>,
        query: PlatformQuery,
        native: &dyn Fn(PlatformQuery) -> Result<Answered>,
    ) -> Result<Answered>;

    fn device_info(
        &self,
        gpu: &Gpu<D>,
        query: DeviceQuery,
        native: &dyn Fn(DeviceQuery) -> Result<Answered>,
    ) -> Result<Answered>;

    /// What a kernel takes for an image that has this surface. `None` if the handle is too large for that.
    fn image_argument(&self, surface: Handle, format: ur_image_format_t, channels: usize) -> Option<usize>;

    /// The image with its specialization constants set.
    fn specialize(&self, image: &[u8], constants: &[Constant]) -> Result<Vec<u8>>;

    /// `options` are those of every compile, build or link that led here, joined by spaces.
    fn link(&'static self, gpu: &'static Gpu<D>, images: &[&[u8]], options: &str) -> Result<Arc<dyn Code>>;
}

/// Device memory that belongs to a program, and starts as zeros.
pub struct Block<D: Vendor> {
    gpu: &'static Gpu<D>,
    pub start: Pointer,
}

impl<D: Vendor> Block<D> {
    pub fn new(gpu: &'static Gpu<D>, size: usize) -> Result<Self> {
        let size = size.next_multiple_of(4);
        let block = Self { gpu, start: retry_with_pools_emptied(|| gpu.bind()?.allocate(MemoryKind::Device, size))? };
        gpu.at_once(|api, stream| api.set(block.start, 0, size, stream))?;
        Ok(block)
    }
}

impl<D: Vendor> Drop for Block<D> {
    fn drop(&mut self) {
        _ = self.gpu.bind().and_then(|api| api.free(MemoryKind::Device, self.start));
    }
}

impl<D: Vendor> Gpu<D> {
    /// Copies to device memory that no pending command uses.
    pub fn write(&self, to: Pointer, bytes: &[u8]) -> Result<()> {
        #[allow(unsafe_code)]
        // SAFETY: the copy is over on return.
        let from = unsafe { Pointer::new(bytes.as_ptr()) };
        self.at_once(|api, stream| D::copy(api, to, from, bytes.len(), stream))
    }

    /// Runs a command on the side stream, so that it waits for nobody's work.
    fn at_once(&self, command: impl FnOnce(Bound<D>, Handle) -> Result<()>) -> Result<()> {
        let (api, stream) = (self.bind()?, self.side_stream()?);
        command(api, stream).and_then(|()| api.finish_stream(stream))
    }
}
