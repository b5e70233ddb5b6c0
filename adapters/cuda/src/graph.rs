//! The nodes of a CUDA graph.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUgraphDependencyType::*;
use cudarc::driver::sys::CUmemorytype::*;
use cudarc::driver::sys::CUstreamBatchMemOpType::CU_STREAM_MEM_OP_WRITE_VALUE_32;
use cudarc::driver::sys::{
    CU_GRAPH_KERNEL_NODE_PORT_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
    CUDA_BATCH_MEM_OP_NODE_PARAMS, CUDA_MEMSET_NODE_PARAMS, CUgraphEdgeData, CUstreamBatchMemOpParams,
};
use urox_core::backend::MemoryKind;
use urox_core::{Error, Pointer, Result};
use urox_stream::driver::arrays::End3d;
use urox_stream::driver::{Edge, Handle, KernelCall, Node, Transfers};

use crate::driver::{Cuda, Memcpy3d, check};

fn no_graphs() -> Error {
    Error::unsupported("this driver has no graphs")
}

fn context(cuda: &Cuda) -> Result<Handle> {
    let mut context = Handle::default();
    // SAFETY: the output is writable.
    check(unsafe { (cuda.CtxGetCurrent)(&mut context) }, "cuCtxGetCurrent").map(|()| context)
}

pub fn add_node(cuda: &Cuda, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
    let (mut added, (after, count)) = (Handle::default(), Handle::list(after));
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
                check(add(&mut added, graph, after, count, &copy, context(cuda)?), "cuGraphAddMemcpyNode")
            }
            Node::Set { to, value, element_size, count: width } => {
                let dst = to.address() as u64;
                let set = CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: element_size, width, height: 1 };
                let add = cuda.GraphAddMemsetNode.ok_or_else(no_graphs)?;
                check(add(&mut added, graph, after, count, &set, context(cuda)?), "cuGraphAddMemsetNode")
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

pub fn add_edge(cuda: &Cuda, graph: Handle, from: Handle, to: Handle, edge: Edge) -> Result<()> {
    let (port, kind) = match edge {
        Edge::Ordinary => (CU_GRAPH_KERNEL_NODE_PORT_DEFAULT, CU_GRAPH_DEPENDENCY_TYPE_DEFAULT),
        Edge::AtEnd => (CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC),
        Edge::AtStart => (CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC),
    };
    let data = CUgraphEdgeData { from_port: port as u8, to_port: 0, type_: kind as u8, reserved: [0; _] };
    let add = cuda.GraphAddDependencies_v2.ok_or_else(no_graphs)?;
    // SAFETY: each list has one item.
    check(unsafe { add(graph, &from, &to, &data, 1) }, "cuGraphAddDependencies")
}

/// With no flags, the write comes after a fence like `__threadfence_system`'s over all of the stream's work.
pub fn add_host_write(cuda: &Cuda, graph: Handle, after: Handle, to: Pointer, value: u32) -> Result<()> {
    let mut write = CUstreamBatchMemOpParams { pad: [0; _] };
    write.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    write.writeValue.address = to.address() as u64;
    write.writeValue.__bindgen_anon_1.value = value;
    let ctx = std::ptr::with_exposed_provenance_mut(context(cuda)?.0);
    let node = CUDA_BATCH_MEM_OP_NODE_PARAMS { ctx, count: 1, paramArray: &mut write, flags: 0 };
    let add = cuda.GraphAddBatchMemOpNode.ok_or_else(no_graphs)?;
    // SAFETY: the driver copies the parameters, which are alive.
    check(unsafe { add(&mut Handle::default(), graph, &after, 1, &node) }, "cuGraphAddBatchMemOpNode")
}

pub fn rewrite_node(cuda: &Cuda, executable: Handle, node: Handle, call: &KernelCall) -> Result<()> {
    let rewrite = cuda.GraphExecKernelNodeSetParams.ok_or_else(no_graphs)?;
    // SAFETY: the call's arguments are alive, and the driver copies them.
    check(unsafe { rewrite(executable, node, call) }, "cuGraphExecKernelNodeSetParams")
}
