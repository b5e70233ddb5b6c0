//! An adapter's devices, numbered as `ONEAPI_DEVICE_SELECTOR` numbers them.

use urox_abi::*;

use crate::objects::{Adapter, Device, Platform};
use crate::selector::{Candidate, Form, Selector, backend_name};

/// libsycl drops OpenCL platforms with these names before it numbers devices.
const DROPPED_BY_SYCL: [&str; 2] = ["NVIDIA CUDA", "AMD Accelerated Parallel Processing"];

pub struct Listed {
    pub device: Device,
    pub platform: Platform,
    pub backend: ur_backend_t,
    pub device_type: ur_device_type_t,
    /// The root device's index, then the indices that lead to this part of it.
    pub path: Vec<u32>,
    pub form: Form,
}

impl Listed {
    pub fn candidate(&self) -> Candidate<'_> {
        Candidate { backend: self.backend, device_type: self.device_type, path: &self.path, form: self.form }
    }

    /// The selector term that names this device, such as `cuda:0`.
    pub fn selector_name(&self) -> String {
        let path: Vec<_> = self.path.iter().map(u32::to_string).collect();
        format!("{}:{}", backend_name(self.backend), path.join("."))
    }

    /// The selector name, marked if it is shared with the native device.
    pub fn label(&self) -> String {
        self.selector_name() + if self.form == Form::Native { "" } else { " (SPIR-V)" }
    }

    /// Those of this device and its parts that the selector selects.
    pub fn select(self, selector: &Selector) -> Vec<Listed> {
        let parts = if selector.looks_inside(self.candidate()) { self.device.parts() } else { Vec::new() };
        let listed = |(index, device)| Listed { device, path: [&self.path[..], &[index]].concat(), ..self };
        let parts: Vec<_> = (0..).zip(parts).map(listed).flat_map(|part| part.select(selector)).collect();
        selector.selects(self.candidate()).then_some(self).into_iter().chain(parts).collect()
    }
}

pub fn is_dropped_by_sycl(platform: Platform) -> bool {
    let name = platform.name();
    platform.backend() == UR_BACKEND_OPENCL && DROPPED_BY_SYCL.iter().any(|dropped| name.contains(dropped))
}

/// Whether it is a SPIR-V platform: one that reports OpenCL, in an adapter of another backend.
pub(crate) fn is_translated(adapter: &Adapter, platform: Platform) -> bool {
    ![UR_BACKEND_OPENCL, UR_BACKEND_UNKNOWN].contains(&adapter.backend()) && platform.backend() == UR_BACKEND_OPENCL
}

/// Numbers run on across platforms. Those that libsycl drops come last, so that the others' numbers match its own.
pub fn root_devices(adapter: &Adapter) -> Vec<Listed> {
    let mut platforms = adapter.platforms().unwrap_or_default();
    platforms.sort_by_cached_key(|platform| is_dropped_by_sycl(*platform));
    let (translated, native): (Vec<_>, Vec<_>) =
        platforms.into_iter().partition(|platform| is_translated(adapter, *platform));
    let numbered = |platforms: Vec<Platform>, form| {
        let with_platform = |platform: Platform| platform.devices().into_iter().flatten().map(move |d| (platform, d));
        (0..).zip(platforms.into_iter().flat_map(with_platform)).map(move |(index, (platform, device))| Listed {
            platform,
            backend: if form == Form::Native { platform.backend() } else { adapter.backend() },
            device_type: device.info(UR_DEVICE_INFO_TYPE).unwrap_or(UR_DEVICE_TYPE_DEFAULT),
            path: vec![index],
            form,
            device,
        })
    };
    let translated_form = if native.is_empty() { Form::TranslatedInstead } else { Form::TranslatedBeside };
    numbered(native, Form::Native).chain(numbered(translated, translated_form)).collect()
}

pub(crate) fn selected_devices(adapter: &Adapter, platform: Platform, selector: &Selector) -> Vec<Device> {
    let roots = root_devices(adapter).into_iter().filter(|root| root.platform == platform);
    roots.flat_map(|root| root.select(selector)).map(|listed| listed.device).collect()
}
