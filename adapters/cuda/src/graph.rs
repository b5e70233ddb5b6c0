//! The nodes of a CUDA graph.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUDA_MEMSET_NODE_PARAMS;
use cudarc::driver::sys::CUmemorytype::*;
use urox_core::backend::MemoryKind;
use urox_core::{Error, Pointer, Result};
use urox_stream::driver::arrays::End3d;
use urox_stream::driver::{Handle, KernelCall, Node, Transfers};

use crate::driver::{Cuda, Memcpy3d, check};

fn no_graphs() -> Error {
    Error::unsupported("this driver has no graphs")
}

pub fn add_node(cuda: &Cuda, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
    let (mut added, (after, count)) = (Handle::default(), Handle::list(after));
    let context = || {
        let mut context = Handle::default();
        // SAFETY: the output is writable.
        check(unsafe { (cuda.CtxGetCurrent)(&mut context) }, "cuCtxGetCurrent").map(|()| context)
    };
    // SAFETY: the driver copies the parameters and a launch's arguments, which are alive.
    unsafe {
        match node {
            Node::Launch(call) => {
                let add = cuda.GraphAddKernelNode.ok_or_else(no_graphs)?;
                check(add(&mut added, graph, after, count, call), "cuGraphAddKernelNode")
            }
            Node::Copy(copy) => {
                let (from, to) = (end(cuda, copy.from, copy.from_pitch), end(cuda, copy.to, copy.to_pitch));
                let copy = Memcpy3d { from, to, size: [copy.width, copy.height, 1] };
                let add = cuda.GraphAddMemcpyNode.ok_or_else(no_graphs)?;
                check(add(&mut added, graph, after, count, &copy, context()?), "cuGraphAddMemcpyNode")
            }
            Node::Set { to, value, element_size, count: width } => {
                let dst = to.address() as u64;
                let set = CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: element_size, width, height: 1 };
                let add = cuda.GraphAddMemsetNode.ok_or_else(no_graphs)?;
                check(add(&mut added, graph, after, count, &set, context()?), "cuGraphAddMemsetNode")
            }
        }
    }
    .map(|()| added)
}

/// Managed memory cannot be called unified where any GPU in the system lacks concurrent access to it.
fn end(cuda: &Cuda, pointer: Pointer, pitch: usize) -> End3d<usize> {
    let is_managed = cuda.identify(pointer).is_some_and(|found| found.kind == MemoryKind::Shared);
    let memory_type = if is_managed { CU_MEMORYTYPE_DEVICE } else { CU_MEMORYTYPE_UNIFIED };
    End3d { memory_type: memory_type as u32, address: pointer.address(), pitch, ..End3d::default() }
}

pub fn rewrite_node(cuda: &Cuda, executable: Handle, node: Handle, call: &KernelCall) -> Result<()> {
    let rewrite = cuda.GraphExecKernelNodeSetParams.ok_or_else(no_graphs)?;
    // SAFETY: the call's arguments are alive, and the driver copies them.
    check(unsafe { rewrite(executable, node, call) }, "cuGraphExecKernelNodeSetParams")
}
