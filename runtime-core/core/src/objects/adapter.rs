//! The adapter, its platforms and their devices, which last as long as the process.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use urox_abi::*;

use super::kind;
use crate::backend::{Backend, Device as _, Platform as _, Texture as _, TextureSupport};
use crate::base::{self, PerBackend};
use crate::info::DeviceQuery;
use crate::{Error, Object, Reply, Result, Shared, ensure};

pub struct Adapter<B: Backend> {
    /// Counted only to be reported: static destructors use objects after the last release.
    pub(crate) references: AtomicU32,
    found: OnceLock<Found<B>>,
    sub_devices: Mutex<Vec<Weak<Object<Device<B>>>>>,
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
    textures: OnceLock<TextureSupport>,
}

kind!(Adapter<Backend>, ur_adapter_handle_t_, "adapter", UR_RESULT_ERROR_INVALID_VALUE);
kind!(Platform<Backend>, ur_platform_handle_t_, "platform", UR_RESULT_ERROR_INVALID_PLATFORM);
kind!(Device<Backend>, ur_device_handle_t_, "device", UR_RESULT_ERROR_INVALID_DEVICE);

impl<B: Backend> Adapter<B> {
    pub(crate) fn get() -> &'static Object<Self> {
        static ADAPTER: PerBackend = OnceLock::new();
        let new = || Self { references: AtomicU32::new(0), found: OnceLock::new(), sub_devices: Mutex::default() };
        base::get_or_init::<Shared<Self>>(&ADAPTER, || Object::new(new()))
    }

    /// Loads the driver on first use, so that loading the library costs nothing.
    pub(crate) fn found(&self) -> &Found<B> {
        self.found.get_or_init(|| {
            let mut problems = Vec::new();
            let platform = |(platform_index, (inner, devices)): (usize, (_, Vec<_>))| {
                let device =
                    |inner| Object::new(Device { inner, platform_index, origin: None, textures: OnceLock::new() });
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
        let parts: Vec<_> = self.sub_devices.lock().iter().filter_map(Weak::upgrade).collect();
        let found = roots.chain(parts).find(|it| [it.inner.stand_in(), it.inner.native().ok()].contains(&Some(native)));
        if let Some(device) = found {
            return Ok(device);
        }
        let (inner, parent) = B::Device::adopt_part(native).ok_or_else(|| {
            Error::new(UR_RESULT_ERROR_INVALID_DEVICE, format!("{native:#x} is none of this adapter's native devices"))
        })?;
        Ok(self.add_sub_device(inner, self.device_with_native(parent)?, Vec::new()))
    }

    pub(crate) fn add_sub_device(
        &self,
        inner: B::Device,
        parent: Shared<Device<B>>,
        how: Vec<ur_device_partition_property_t>,
    ) -> Shared<Device<B>> {
        let platform_index = parent.platform_index;
        let device =
            Object::new(Device { inner, platform_index, origin: Some((parent, how)), textures: OnceLock::new() });
        let mut known = self.sub_devices.lock();
        known.retain(|known| known.strong_count() > 0);
        known.push(Arc::downgrade(&device));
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

    /// Pools are made of device USM.
    pub(crate) fn has_pools(&self) -> Result<bool> {
        Reply::capture(|reply| self.inner.info(DeviceQuery::UsmDeviceSupport(reply)))
            .map(|flags| flags.has(UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS))
    }

    pub(crate) fn check_has_pools(&self) -> Result<()> {
        ensure!(self.has_pools()?, UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "{} has no USM, and so no pools", self.name());
        Ok(())
    }
}

impl<B: Backend> Object<Device<B>> {
    /// Itself, the device that it was cut from, and so on.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |device| device.origin.as_ref().map(|origin| &*origin.0))
    }

    pub(crate) fn root(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    /// The same for all that share its memory: its parts, and its appearance on another platform.
    pub(crate) fn pool_key(&self) -> usize {
        self.root().inner.native().unwrap_or(self.root().handle().addr())
    }

    /// Its name, with its place on its platform.
    pub(crate) fn label(&self) -> String {
        let index = self.platform().devices.iter().position(|root| **root == *self);
        index.map_or_else(|| format!("part of {}", self.name()), |index| format!("{} #{index}", self.name()))
    }
}
