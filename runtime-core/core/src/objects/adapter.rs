//! The adapter, its platforms and their devices, which last as long as the process.

use std::any::Any;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use urox_abi::*;

use super::{Context, kind};
use crate::backend::{Backend, Device as _, Platform as _, Texture as _, TextureSupport};
use crate::texture::Bindless;
use crate::{Error, Object, Result, Shared};

pub struct Adapter<B: Backend> {
    /// Counted only to be reported: static destructors use objects after the last release.
    pub(crate) references: AtomicU32,
    found: OnceLock<Found<B>>,
    contexts: Mutex<Vec<Weak<Object<Context<B>>>>>,
    sub_devices: Mutex<Vec<Weak<Object<Device<B>>>>>,
    pub(crate) bindless: Bindless<B>,
}

pub(crate) struct Found<B: Backend> {
    pub platforms: Vec<Shared<Platform<B>>>,
    pub problems: Vec<String>,
}

pub struct Platform<B: Backend> {
    pub inner: B::Platform,
    pub(crate) devices: Vec<Shared<Device<B>>>,
}

pub struct Device<B: Backend> {
    pub inner: B::Device,
    pub(crate) platform_index: usize,
    /// For a sub-device: its parent, and how it was cut from it.
    pub(crate) origin: Option<(Shared<Device<B>>, Vec<ur_device_partition_property_t>)>,
    /// Bytes that pools hold for reuse, which count as free.
    pub(crate) pooled: AtomicUsize,
    textures: OnceLock<TextureSupport>,
}

kind!(Adapter, ur_adapter_handle_t_, "adapter", UR_RESULT_ERROR_INVALID_VALUE);
kind!(Platform, ur_platform_handle_t_, "platform", UR_RESULT_ERROR_INVALID_PLATFORM);
kind!(Device, ur_device_handle_t_, "device", UR_RESULT_ERROR_INVALID_DEVICE);

impl<B: Backend> Adapter<B> {
    pub(crate) fn get() -> &'static Object<Self> {
        static ADAPTER: OnceLock<Arc<dyn Any + Send + Sync>> = OnceLock::new();
        let adapter = ADAPTER.get_or_init(|| {
            Object::new(Self {
                references: AtomicU32::new(0),
                found: OnceLock::new(),
                contexts: Mutex::default(),
                sub_devices: Mutex::default(),
                bindless: Bindless::default(),
            })
        });
        adapter.downcast_ref().expect("a library holds one backend")
    }

    /// Loads the driver on first use, so that loading the library costs nothing.
    pub(crate) fn found(&self) -> &Found<B> {
        self.found.get_or_init(|| {
            let mut problems = Vec::new();
            let platform = |(platform_index, (inner, devices)): (usize, (_, Vec<_>))| {
                let device = |inner| {
                    Object::new(Device {
                        inner,
                        platform_index,
                        origin: None,
                        pooled: 0.into(),
                        textures: OnceLock::new(),
                    })
                };
                Object::new(Platform { inner, devices: devices.into_iter().map(device).collect() })
            };
            let platforms: Vec<Shared<Platform<B>>> =
                B::discover(&mut problems).into_iter().enumerate().map(platform).collect();
            let mut devices = platforms.iter().flat_map(|platform| &platform.devices);
            crate::process::watch_forks(devices.any(|device| device.inner.survives_fork()));
            tracing::debug!(?problems, "looked for devices");
            Found { platforms, problems }
        })
    }

    pub(crate) fn device_with_native(&self, native: usize) -> Result<Shared<Device<B>>> {
        let roots = self.found().platforms.iter().flat_map(|platform| platform.devices.iter().cloned());
        let found = roots
            .chain(living(&self.sub_devices))
            .find(|it| [it.inner.stand_in(), it.inner.native().ok()].contains(&Some(native)));
        if let Some(device) = found {
            return Ok(device);
        }
        let (inner, parent) = B::Device::adopt_part(native).ok_or_else(|| {
            Error::new(UR_RESULT_ERROR_INVALID_DEVICE, format!("{native:#x} is none of this adapter's native devices"))
        })?;
        Ok(self.add_sub_device(inner, self.device_with_native(parent)?, Vec::new()))
    }

    pub(crate) fn contexts(&self) -> Vec<Shared<Context<B>>> {
        living(&self.contexts)
    }

    pub(crate) fn add_context(&self, context: &Shared<Context<B>>) {
        remember(&self.contexts, context);
    }

    pub(crate) fn add_sub_device(
        &self,
        inner: B::Device,
        parent: Shared<Device<B>>,
        how: Vec<ur_device_partition_property_t>,
    ) -> Shared<Device<B>> {
        let platform_index = parent.platform_index;
        let device = Object::new(Device {
            inner,
            platform_index,
            origin: Some((parent, how)),
            pooled: 0.into(),
            textures: OnceLock::new(),
        });
        remember(&self.sub_devices, &device);
        device
    }
}

impl<B: Backend> Device<B> {
    pub(crate) fn textures(&self) -> Result<&TextureSupport> {
        crate::get_or_make(&self.textures, || B::Texture::support(&self.inner))
    }

    pub(crate) fn platform(&self) -> &'static Object<Platform<B>> {
        &Adapter::get().found().platforms[self.platform_index]
    }

    /// libsycl would pass a native handle to the library of the backend that the platform reports, and crash there.
    pub(crate) fn check_native(&self) -> Result<()> {
        match self.platform().inner.poses_as() {
            None => Ok(()),
            Some(_) => Err(Error::unsupported(
                "this device runs SPIR-V by translation and has no OpenCL objects of this kind, only devices, contexts, \
                 programs and kernels; submit the work through SYCL",
            )),
        }
    }

    pub(crate) fn native(&self) -> Result<usize> {
        self.inner.stand_in().map_or_else(|| self.check_native().and_then(|()| self.inner.native()), Ok)
    }

    pub(crate) fn name(&self) -> &str {
        &self.inner.describe().name
    }
}

fn living<T>(list: &Mutex<Vec<Weak<T>>>) -> Vec<Arc<T>> {
    list.lock().iter().filter_map(Weak::upgrade).collect()
}

fn remember<T>(list: &Mutex<Vec<Weak<T>>>, item: &Arc<T>) {
    let mut list = list.lock();
    if list.len() == list.capacity() {
        list.retain(|item| item.strong_count() > 0);
    }
    list.push(Arc::downgrade(item));
}
