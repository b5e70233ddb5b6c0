//! Launches whose work-groups run in clusters.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeValue, CUlaunchConfig};
use urox_core::{Error, Result};
use urox_stream::driver::{Handle, KernelCall};

use crate::driver::{Cuda, check};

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
    let mut attributes = [CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE]
        .map(|id| CUlaunchAttribute { id, pad: [0; _], value: CUlaunchAttributeValue { pad: [0; _] } });
    let [size, together] = attributes.each_mut().map(|attribute| &mut attribute.value);
    [size.clusterDim.x, size.clusterDim.y, size.clusterDim.z] = cluster;
    together.cooperative = 1;
    let config = CUlaunchConfig {
        gridDimX: groups[0],
        gridDimY: groups[1],
        gridDimZ: groups[2],
        blockDimX: local[0],
        blockDimY: local[1],
        blockDimZ: local[2],
        sharedMemBytes: local_memory,
        hStream: std::ptr::with_exposed_provenance_mut(stream.0),
        attrs: attributes.as_mut_ptr(),
        numAttrs: 1 + u32::from(cooperative),
    };
    // SAFETY: the attributes and the call's arguments are alive, and the driver copies them.
    check(unsafe { launch(&config, function, call.arguments(), std::ptr::null_mut()) }, "cuLaunchKernelEx")
}
