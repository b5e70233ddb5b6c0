//! Platforms, and the search for devices.

use std::collections::BTreeMap;
use std::ffi::CStr;

use opencl_sys::*;
use parking_lot::Mutex;
use urox_core::info::PlatformQuery;
use urox_core::{Answered, Result, backend};

use crate::device::Device;
use crate::driver::{self, ClDevice, ClPlatform, Extensions};

pub struct Platform(ClPlatform);

const NO_DRIVER: &str = "no OpenCL driver is registered, or none could be loaded; install one, and check that a .icd \
    file in /etc/OpenCL/vendors, or in the folder that OCL_ICD_VENDORS names, gives its library";

pub fn discover(problems: &mut Vec<String>) -> Vec<(Platform, Vec<Device>)> {
    let listed = driver::load().and_then(|()| match driver::platforms() {
        Ok(platforms) if !platforms.is_empty() => Ok(platforms),
        Err(error) if error.native() != Some(CL_PLATFORM_NOT_FOUND_KHR) => {
            Err(format!("{error}; reinstall the OpenCL loader"))
        }
        _ => Err(NO_DRIVER.to_owned()),
    });
    let platforms = listed.unwrap_or_else(|problem| {
        problems.push(problem);
        Vec::new()
    });
    let with_devices = |(index, platform): (usize, ClPlatform)| {
        let devices = usable_devices(&platform, index, problems);
        (!devices.is_empty()).then(|| (Platform(platform), devices))
    };
    platforms.into_iter().enumerate().filter_map(with_devices).collect()
}

fn usable_devices(platform: &ClPlatform, index: usize, problems: &mut Vec<String>) -> Vec<Device> {
    let mut complain = |what: String| {
        let name = platform.info(CL_PLATFORM_NAME).text().unwrap_or_else(|_| format!("number {index}"));
        problems.push(format!("OpenCL platform {name} {what}; check its driver and the access to its hardware"));
    };
    let listed = platform.info(CL_PLATFORM_NAME).text().and_then(|_| platform.devices());
    let listed = listed.inspect_err(|error| complain(format!("lists no device ({error})"))).unwrap_or_default();
    let extensions = functions_of(platform);
    let usable = |(index, device)| {
        Device::new(device, extensions)
            .inspect_err(|error| complain(format!("cannot use device {index} ({error})")))
            .ok()
    };
    listed.into_iter().enumerate().filter_map(usable).collect()
}

fn functions_of(platform: &ClPlatform) -> &'static Extensions {
    static FOUND: Mutex<BTreeMap<usize, &Extensions>> = Mutex::new(BTreeMap::new());
    FOUND.lock().entry(platform.native()).or_insert_with(|| Box::leak(Box::new(Extensions::of(platform))))
}

/// A device that something else keeps alive.
pub fn borrowed_device(native: usize) -> Result<Device> {
    let handle = ClDevice::adopt(native, false)?;
    let platform = ClPlatform::adopt(handle.info(CL_DEVICE_PLATFORM).value()?, false)?;
    Device::new(handle, functions_of(&platform))
}

impl backend::Platform for Platform {
    fn info(&self, query: PlatformQuery) -> Result<Answered> {
        let (reply, name) = match query {
            PlatformQuery::Name(reply) => (reply, CL_PLATFORM_NAME),
            PlatformQuery::VendorName(reply) => (reply, CL_PLATFORM_VENDOR),
            PlatformQuery::Version(reply) => (reply, CL_PLATFORM_VERSION),
            PlatformQuery::Extensions(reply) => (reply, CL_PLATFORM_EXTENSIONS),
            PlatformQuery::Profile(reply) => (reply, CL_PLATFORM_PROFILE),
            other => return other.unsupported(),
        };
        reply.send(&self.0.info(name).text()?)
    }

    fn native(&self) -> Result<usize> {
        Ok(self.0.native())
    }

    fn build_option(&self, compiler_option: &str) -> &'static CStr {
        match compiler_option {
            "-O0" => c"-cl-opt-disable",
            "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => c"-cl-fp32-correctly-rounded-divide-sqrt",
            _ => c"",
        }
    }
}
