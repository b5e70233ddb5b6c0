//! The nodes of a graph other than kernels, and edges of other kinds than the ordinary one.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{CopySide, Handle, Out, answer, array};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::graph::{EDGES_AT_START, GRAPHS, Port, Work};
use crate::transfer::{self, Rows};
use crate::{driver, memory};

/// `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopyNode {
    pub from: CopyNodeSide,
    pub to: CopyNodeSide,
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopyNodeSide {
    pub x: u64,
    pub y: u64,
    pub z: u64,
    pub level: u64,
    pub memory_type: u32,
    pub host: u64,
    pub device: u64,
    pub array: Handle,
    pub reserved: usize,
    pub pitch: u64,
    pub height: u64,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SetNode {
    pub address: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_size: u32,
    pub width: u64,
    pub height: u64,
}

/// `CUDA_BATCH_MEM_OP_NODE_PARAMS`.
#[repr(C)]
pub struct BatchNode {
    pub context: Handle,
    pub count: u32,
    pub operations: *const WriteOperation,
    pub flags: u32,
}

/// `CUstreamBatchMemOpParams`, as a write.
#[repr(C)]
pub struct WriteOperation {
    pub operation: u32,
    pub address: u64,
    pub value: u64,
    pub flags: u32,
    pub rest: [u64; 2],
}

/// `CUgraphEdgeData`: the two ports, the type, and five zeros.
pub type EdgeData = [u8; 8];

unsafe fn add(added: Out<Handle>, graph: Handle, dependencies: *const Handle, count: usize, work: Work) -> Result {
    // SAFETY: the caller offers `count` dependencies.
    let dependencies = driver::devices().and_then(|_| unsafe { array(dependencies, count) })?;
    answer(added, || GRAPHS.get(graph)?.lock().add(work, dependencies))
}

/// Memory is looked up when the node is added and again on each run, since a graph does not keep it alive.
fn transfer<T: 'static>(find: impl Fn() -> Result<T> + Send + Sync + 'static, run: fn(T)) -> Result<Work> {
    find()?;
    let gone = |_| Code::ILLEGAL_ADDRESS.because("a graph's memory has been freed");
    Ok(Work::Transfer(Arc::new(move || find().map(run).map_err(gone))))
}

pub unsafe fn cuGraphAddEmptyNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize) -> Result {
    // SAFETY: the contract is the same.
    unsafe { add(added, graph, after, count, Work::Several(Arc::new([]))) }
}

pub unsafe fn cuGraphAddChildGraphNode(
    added: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    child: Handle,
) -> Result {
    Code::INVALID_VALUE.unless(child != graph, "a graph cannot hold itself")?;
    let work = GRAPHS.get(child)?.lock().as_one_node();
    // SAFETY: the contract is the same.
    unsafe { add(added, graph, after, count, work) }
}

pub unsafe fn cuGraphAddMemcpyNode(
    added: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    copy: Option<&CopyNode>,
    context: Handle,
) -> Result {
    let invalid = Code::INVALID_VALUE;
    let copy = *Context::find(context).and(copy.ok_or(invalid.because("the node's parameters are null")))?;
    let shape = [copy.width, copy.height];
    invalid.unless(!shape.contains(&0) && copy.depth > 0, "the copy is empty")?;
    Code::NOT_SUPPORTED.unless(copy.depth == 1, "the fake's graphs copy one slice")?;
    let rows = move |side: CopyNodeSide| -> Result<Rows> {
        let CopyNodeSide { x, y, memory_type, host, device, array, pitch, .. } = side;
        invalid.unless((side.z, side.level, side.reserved) == (0, 0, 0), "a field that must be zero is not")?;
        // SAFETY: the caller keeps these rows valid for as long as it launches the graph.
        unsafe { CopySide { x, y, memory_type, host, device, array, pitch }.rows(shape) }
    };
    let find = move || Ok((rows(copy.to)?, rows(copy.from)?, shape));
    let work = transfer(find, |(to, from, shape)| transfer::copy_rows(&to, &from, shape))?;
    // SAFETY: the contract is the same.
    unsafe { add(added, graph, after, count, work) }
}

pub unsafe fn cuGraphAddMemsetNode(
    added: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    set: Option<&SetNode>,
    context: Handle,
) -> Result {
    let invalid = Code::INVALID_VALUE;
    let set = *Context::find(context).and(set.ok_or(invalid.because("the node's parameters are null")))?;
    let element = u64::from(set.element_size);
    invalid.unless([1, 2, 4].contains(&element), "an element has 1, 2 or 4 bytes")?;
    invalid.unless(u64::from(set.value) >> (8 * element) == 0, "the value does not fit an element")?;
    invalid.unless(set.address.is_multiple_of(element), "the address is not aligned to the element")?;
    invalid.unless(set.width > 0 && set.height > 0, "the fill is empty")?;
    Code::NOT_SUPPORTED.unless(set.height == 1, "the fake's graphs fill one row")?;
    let size = set.width.saturating_mul(element);
    let find = move || {
        let region = memory::find_range(set.address, size)?.ok_or(invalid.because("this is ordinary host memory"))?;
        Ok((region, set, size))
    };
    let work = transfer(find, |(region, set, size)| {
        region.span(set.address, size).fill(&set.value.to_le_bytes()[..set.element_size as usize]);
    })?;
    // SAFETY: the contract is the same.
    unsafe { add(added, graph, after, count, work) }
}

pub unsafe fn cuGraphAddBatchMemOpNode(
    added: Out<Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    batch: Option<&BatchNode>,
) -> Result {
    const WRITE_32_BITS: u32 = 2;
    let invalid = Code::INVALID_VALUE;
    let batch = batch.ok_or(invalid.because("the node's parameters are null"))?;
    // SAFETY: the caller offers that many operations.
    let operations =
        Context::find(batch.context).and_then(|_| unsafe { array(batch.operations, batch.count as usize) })?;
    let &[WriteOperation { operation: WRITE_32_BITS, address, value, flags, .. }] = operations else {
        return Err(Code::NOT_SUPPORTED.because("the fake's batches are one write of 32 bits"));
    };
    invalid.unless(batch.flags == 0 && flags == 0, "the flags must be zero")?;
    let set = SetNode { address, pitch: 0, value: value as u32, element_size: 4, width: 1, height: 1 };
    // SAFETY: the contract is the same.
    unsafe { cuGraphAddMemsetNode(added, graph, after, count, Some(&set), batch.context) }
}

pub unsafe fn cuGraphAddDependencies_v2(
    graph: Handle,
    from: *const Handle,
    to: *const Handle,
    data: *const EdgeData,
    count: usize,
) -> Result {
    let graph = driver::devices().and_then(|_| GRAPHS.get(graph))?;
    // SAFETY: the caller offers `count` of each.
    let (from, to, data) = unsafe { (array(from, count)?, array(to, count)?, array(data, count)?) };
    from.iter().zip(to).zip(data).try_for_each(|((&from, &to), data)| {
        let port = match data {
            [0, 0, 0, 0, 0, 0, 0, 0] => Port::Ended,
            [1, 0, 1, 0, 0, 0, 0, 0] => Port::Returned,
            [2, 0, 1, 0, 0, 0, 0, 0] => Port::Begun,
            _ => return Err(Code::INVALID_VALUE.because("the edge's ports and type do not go together")),
        };
        EDGES_AT_START.fetch_add(matches!(port, Port::Begun).into(), SeqCst);
        graph.lock().join(from, to, port)
    })
}
