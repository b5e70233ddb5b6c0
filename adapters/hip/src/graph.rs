//! The nodes of a HIP graph.
#![allow(unsafe_code, non_snake_case)]

use hip_sys::*;
use urox_core::{Error, Result};
use urox_stream::driver::{Handle, KernelCall, Node};

use crate::driver::Hip;

fn no_graphs() -> Error {
    Error::unsupported("this runtime has no graphs")
}

/// `func` is meant for a kernel's host stub, and ROCm takes a module's function there too.
fn kernel_node(call: &KernelCall) -> hipKernelNodeParams {
    let [gridDim, blockDim] = [call.groups, call.local].map(|[x, y, z]| dim3 { x, y, z });
    let (func, kernelParams, sharedMemBytes) = (call.function.0 as _, call.arguments(), call.local_memory);
    hipKernelNodeParams { blockDim, extra: std::ptr::null_mut(), func, gridDim, kernelParams, sharedMemBytes }
}

pub fn add_node(hip: &Hip, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
    let (mut added, (after, count)) = (Handle::default(), Handle::list(after));
    // SAFETY: the runtime copies the parameters and a launch's arguments, which are alive.
    unsafe {
        match node {
            Node::Launch(call) => {
                let add = hip.GraphAddKernelNode.ok_or_else(no_graphs)?;
                add(&mut added, graph, after, count, &kernel_node(call)).check::<Hip>("hipGraphAddKernelNode")
            }
            Node::Copy(copy) if copy.height == 1 => {
                let (add, to, from) = (hip.GraphAddMemcpyNode1D.ok_or_else(no_graphs)?, copy.to, copy.from);
                add(&mut added, graph, after, count, to.address(), from.address(), copy.width, hipMemcpyDefault)
                    .check::<Hip>("hipGraphAddMemcpyNode1D")
            }
            Node::Copy(_) => Err(Error::unsupported("copies of several rows are left to the stream")),
            Node::Set { to, value, element_size: elementSize, count: width } => {
                let set = hipMemsetParams { dst: to.raw(), elementSize, height: 1, pitch: 0, value, width };
                let add = hip.GraphAddMemsetNode.ok_or_else(no_graphs)?;
                add(&mut added, graph, after, count, &set).check::<Hip>("hipGraphAddMemsetNode")
            }
        }
    }
    .map(|()| added)
}

pub fn rewrite_node(hip: &Hip, executable: Handle, node: Handle, call: &KernelCall) -> Result<()> {
    let rewrite = hip.GraphExecKernelNodeSetParams.ok_or_else(no_graphs)?;
    // SAFETY: the call's arguments are alive, and the runtime copies them.
    unsafe { rewrite(executable, node, &kernel_node(call)) }.check::<Hip>("hipGraphExecKernelNodeSetParams")
}
