//! Launches whose work-groups run in clusters.
#![allow(unsafe_code)]

use urox_core::{Error, Result};
use urox_stream::driver::{Handle, KernelCall};

use crate::constants::*;
use crate::driver::{Cuda, check};
use crate::launch_config::{LaunchAttribute, LaunchConfig};

/// Every GPU that has clusters takes this many work-groups in one. More have to be asked for.
const PORTABLE_SIZE: u64 = 8;

pub fn launch(cuda: &Cuda, call: &KernelCall, cluster: [u32; 3], cooperative: bool, stream: Handle) -> Result<()> {
    let launch = cuda.LaunchKernelEx.ok_or_else(|| Error::unsupported("clusters need a driver for CUDA 11.8"))?;
    let &KernelCall { function, groups, local, local_memory, .. } = call;
    if cluster.map(u64::from).iter().product::<u64>() > PORTABLE_SIZE {
        let attribute = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
        // SAFETY: the function is loaded.
        check(unsafe { (cuda.FuncSetAttribute)(function, attribute, 1) }, "cuFuncSetAttribute")?;
    }
    let attributes = [
        LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster),
        LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0]),
    ];
    let count = 1 + u32::from(cooperative);
    let config = LaunchConfig { groups, local, local_memory, stream, attributes: attributes.as_ptr(), count };
    // SAFETY: the attributes and the call's arguments are alive, and the driver copies them.
    check(unsafe { launch(&config, function, call.arguments(), std::ptr::null_mut()) }, "cuLaunchKernelEx")
}
