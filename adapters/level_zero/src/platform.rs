//! Platforms: one for each Level Zero driver that has a usable GPU.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use urox_core::abi::*;
use urox_core::info::PlatformQuery;
use urox_core::{Answered, Result, backend};

use crate::device::Device;
use crate::ze;

/// What a device of any Level Zero driver has, under the OpenCL names that libsycl looks for.
pub const EXTENSIONS: &str = "cl_khr_il_program cl_khr_subgroups cl_intel_subgroups cl_intel_required_subgroup_size";

pub struct Platform(Arc<ze::Driver>);

static ROOT_DEVICES: OnceLock<Vec<Device>> = OnceLock::new();

/// A native handle does not say which device or driver it belongs to, so it is looked for among these.
pub fn root_devices() -> &'static [Device] {
    ROOT_DEVICES.get().map_or(&[], Vec::as_slice)
}

pub fn discover(problems: &mut Vec<String>) -> Vec<(Platform, Vec<Device>)> {
    let drivers = ze::load().and_then(|()| ze::Driver::all().map_err(|error| error.to_string()));
    let mut platforms = Vec::new();
    for driver in drivers.map_err(|problem| problems.push(problem)).unwrap_or_default() {
        let found = driver.and_then(|driver| Ok((driver.devices()?, Arc::new(driver))));
        let Ok((handles, driver)) = found.map_err(|error| problems.push(error.to_string())) else { continue };
        let mut devices = Vec::new();
        for (index, handle) in handles.into_iter().enumerate() {
            match Device::new(&driver, handle, None) {
                Ok(device) => devices.push(device),
                Err(error) => problems.push(format!("device {index} is left out: {error}")),
            }
        }
        if !devices.is_empty() {
            platforms.push((Platform(driver), devices));
        }
    }
    ROOT_DEVICES.get_or_init(|| platforms.iter().flat_map(|(_, devices)| devices).cloned().collect());
    if platforms.is_empty() && problems.is_empty() {
        problems.push("the Level Zero loader finds no GPU; if there is one, check ZE_AFFINITY_MASK".into());
    }
    platforms
}

impl backend::Platform for Platform {
    fn info(&self, query: PlatformQuery) -> Result<Answered> {
        let (major, minor) = ze::version_parts(self.0.api_version);
        match query {
            PlatformQuery::Name(reply) => reply.send("Urox over Level-Zero"),
            PlatformQuery::VendorName(reply) => reply.send("Intel(R) Corporation"),
            PlatformQuery::Version(reply) => reply.send(&format!("{major}.{minor}")),
            PlatformQuery::Extensions(reply) => reply.send(EXTENSIONS),
            PlatformQuery::Profile(reply) => reply.send("FULL_PROFILE"),
            PlatformQuery::Backend(reply) => reply.send(UR_BACKEND_LEVEL_ZERO),
            other => other.unsupported(),
        }
    }

    fn native(&self) -> Result<usize> {
        Ok(self.0.native())
    }

    fn build_option(&self, compiler_option: &str) -> &'static CStr {
        match compiler_option {
            "-O0" => c"-ze-opt-disable",
            "-O1" | "-O2" | "-O3" => c"-ze-opt-level=2",
            "-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
            "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => c"-ze-fp32-correctly-rounded-divide-sqrt",
            _ => c"",
        }
    }
}
