//! What a device can run, as `urox-image` describes it.

use urox_abi::*;
use urox_image::{Api, Aspects, Processor, Target};

use crate::objects::Device;

const INTEL: u32 = 0x8086;

/// Urox's adapters state the target; for others it follows from standard queries. `None` for an unknown backend.
pub fn of(device: &Device) -> Option<Target> {
    if device.is_urox() {
        return device.text(UROX_DEVICE_INFO_TARGET).ok()?.parse().ok();
    }
    match device.backend() {
        // The version is the compute capability or the gfx name.
        UR_BACKEND_CUDA | UR_BACKEND_HIP => device.text(UR_DEVICE_INFO_VERSION).ok()?.parse().ok(),
        UR_BACKEND_OPENCL => Some(spirv_target(device, Api::OpenCl)),
        UR_BACKEND_LEVEL_ZERO => Some(spirv_target(device, Api::LevelZero)),
        _ => None,
    }
}

fn spirv_target(device: &Device, api: Api) -> Target {
    let processor = match device.info(UR_DEVICE_INFO_TYPE) {
        Ok(UR_DEVICE_TYPE_CPU) => Processor::Cpu,
        Ok(UR_DEVICE_TYPE_GPU) => Processor::Gpu,
        _ => Processor::Accelerator,
    };
    let has_floats = |query| device.info(query).is_ok_and(|flags: ur_device_fp_capability_flags_t| flags.0 != 0);
    let aspects = Aspects {
        fp16: has_floats(UR_DEVICE_INFO_HALF_FP_CONFIG),
        fp64: has_floats(UR_DEVICE_INFO_DOUBLE_FP_CONFIG),
        atomic64: device.info(UR_DEVICE_INFO_ATOMIC_64).is_ok_and(|has: ur_bool_t| has != 0),
    };
    let is_intel = device.info(UR_DEVICE_INFO_VENDOR_ID) == Ok(INTEL);
    let intel_ip = is_intel.then(|| device.info(UR_DEVICE_INFO_IP_VERSION).unwrap_or(0));
    Target::spirv(api, processor, &device.text(UR_DEVICE_INFO_IL_VERSION).unwrap_or_default(), aspects, intel_ip)
}
