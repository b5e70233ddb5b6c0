//! Kernel queries, launches and graphs.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::{Handle, Out, answer, answer_if_asked, array, unless_idle};
use crate::capture;
use crate::config::{MULTIPROCESSORS, SETTINGS};
use crate::context::Context;
use crate::driver;
use crate::error::{Code, Result};
use crate::graph::{EXECUTABLES, GRAPHS, Graph};
use crate::launch::Launch;
use crate::module::Function;
use crate::stream::Stream;

pub const EXTRA_END: usize = 0;
pub const EXTRA_BUFFER: usize = 1;
pub const EXTRA_SIZE: usize = 2;
const MAX_DYNAMIC_SHARED: u32 = 8;

pub type Arguments = *const *const u8;
pub type SharedForBlock = Option<unsafe extern "C" fn(i32) -> u64>;

/// `CUDA_KERNEL_NODE_PARAMS_v1`, with which version 2 begins.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared: u32,
    pub arguments: Arguments,
    pub extra: *const usize,
}

pub fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle) -> Result {
    let function = Function::find(function)?;
    let (kernel, (major, minor)) = (function.kernel.as_ref(), function.context.device.model.capability);
    let number = match attribute {
        0 => function.max_threads() as i32,
        1 => function.static_shared() as i32,
        3 => kernel.map_or(0, |kernel| kernel.entry().frame_bytes as i32),
        4 => 32, // registers
        5 => kernel.map_or(0, |kernel| kernel.program.target as i32),
        6 => major * 10 + minor,
        MAX_DYNAMIC_SHARED => function.max_dynamic_shared.load(SeqCst) as i32,
        9 => -1, // no preferred carve-out
        2..=15 => 0,
        _ => return Err(Code::INVALID_VALUE.because("the attribute is unknown")),
    };
    answer(value, || Ok(number))
}

pub fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) -> Result {
    let function = Function::find(function)?;
    let room = function.context.device.model.max_shared().saturating_sub(function.static_shared());
    match attribute {
        MAX_DYNAMIC_SHARED if value as u32 <= room => function.max_dynamic_shared.store(value as u32, SeqCst),
        14 => function.allows_large_clusters.store(value != 0, SeqCst),
        9 if (-1..=100).contains(&value) => {}
        _ => return Err(Code::INVALID_VALUE.because("the attribute cannot be set to that")),
    }
    Ok(())
}

pub fn cuFuncGetName(name: Out<*const std::ffi::c_char>, function: Handle) -> Result {
    answer(name, || Ok(Function::find(function)?.c_name.as_ptr()))
}

pub fn cuFuncGetModule(module: Out<Handle>, function: Handle) -> Result {
    answer(module, || Ok(Function::find(function)?.module))
}

pub fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
    let parameter = Function::find(function)?.parameters.get(index).copied();
    let parameter = parameter.ok_or(Code::INVALID_VALUE.because("the kernel has fewer parameters"))?;
    answer_if_asked(size, parameter.1);
    answer(offset, || Ok(parameter.0))
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Handle,
    threads: i32,
    shared: u64,
) -> Result {
    Code::INVALID_VALUE.unless(threads > 0, "the block size is not positive")?;
    answer(blocks, || Ok(Function::find(function)?.resident_blocks(threads as u32, shared) as i32))
}

pub unsafe fn cuOccupancyMaxPotentialBlockSize(
    blocks: Out<i32>,
    threads: Out<i32>,
    function: Handle,
    shared_for: SharedForBlock,
    shared: u64,
    limit: i32,
) -> Result {
    let function = Function::find(function)?;
    Code::INVALID_VALUE.unless(limit >= 0, "the limit is negative")?;
    let most = if limit == 0 { function.max_threads() } else { function.max_threads().min(limit as u32) };
    // SAFETY: the caller's function takes any block size.
    let resident =
        |size: u32| function.resident_blocks(size, shared_for.map_or(shared, |it| unsafe { it(size as i32) }));
    let sizes = (0..most).step_by(function.context.device.model.warp_size() as usize).chain([most]);
    let best = sizes.filter(|size| *size > 0 && resident(*size) > 0).max_by_key(|size| size * resident(*size));
    answer(blocks, || Ok(best.map_or(0, |size| resident(size) * MULTIPROCESSORS) as i32))?;
    answer(threads, || Ok(best.unwrap_or(0) as i32))
}

/// The buffer that an `extra` list describes, where the list ends with `end`.
pub unsafe fn extra_buffer<'a>(mut extra: *const usize, end: usize) -> Result<&'a [u8]> {
    let (mut start, mut size) = (std::ptr::null(), 0);
    // SAFETY: the list holds pairs up to its end mark, and the size is given by its address.
    unsafe {
        while *extra != end {
            match (*extra, *extra.add(1)) {
                (EXTRA_BUFFER, address) => start = address as *const u8,
                (EXTRA_SIZE, address) if address != 0 => size = *(address as *const usize),
                _ => return Err(Code::INVALID_VALUE.because("`extra` has an unknown key, or the wrong end mark")),
            }
            extra = extra.add(2);
        }
        array(start, size)
    }
}

impl KernelNode {
    /// Copies the arguments, as the real driver does before it returns.
    pub(super) unsafe fn launch(self, cooperative: bool) -> Result<Arc<Launch>> {
        let Self { blocks, threads, dynamic_shared, arguments, extra, .. } = self;
        let (function, invalid) = (Function::find(self.function)?, Code::INVALID_VALUE);
        invalid.unless(arguments.is_null() || extra.is_null(), "both `kernelParams` and `extra` are given")?;
        let mut parameters = vec![0; function.parameters.last().map_or(0, |(offset, size)| offset + size)];
        if extra.is_null() {
            // SAFETY: there is a pointer for each parameter, to a value of its size.
            unsafe {
                for (&(offset, size), &value) in
                    function.parameters.iter().zip(array(arguments, function.parameters.len())?)
                {
                    parameters[offset..offset + size].copy_from_slice(array(value, size)?);
                }
            }
        } else if function.kernel.is_some() && !SETTINGS.do_nothing {
            // SAFETY: the caller offers the list.
            let buffer = unsafe { extra_buffer(extra, EXTRA_END) }?;
            invalid.unless(buffer.len() >= parameters.len(), "the argument buffer is shorter than the parameters")?;
            let is_exact = buffer.len() == parameters.len();
            Code::LAUNCH_OUT_OF_RESOURCES.unless(is_exact, "the argument buffer is longer than the parameters")?;
            parameters.copy_from_slice(buffer);
        }
        Launch { function, blocks, threads, dynamic_shared, parameters, cooperative }.checked()
    }
}

#[rustfmt::skip]
pub unsafe fn cuLaunchKernel(
    function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
    dynamic_shared: u32, stream: Handle, arguments: Arguments, extra: *const usize,
) -> Result {
    let (blocks, threads) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let node = KernelNode { function, blocks, threads, dynamic_shared, arguments, extra };
    // SAFETY: the caller offers the arguments.
    unless_idle(|| unsafe { node.launch(false) }?.submit(&Stream::find(stream)?))
}

#[rustfmt::skip]
pub unsafe fn cuLaunchCooperativeKernel(
    function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
    dynamic_shared: u32, stream: Handle, arguments: Arguments,
) -> Result {
    let (blocks, threads) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let node = KernelNode { function, blocks, threads, dynamic_shared, arguments, extra: std::ptr::null() };
    // SAFETY: the caller offers the arguments.
    unless_idle(|| unsafe { node.launch(true) }?.submit(&Stream::find(stream)?))
}

unsafe fn node_launch(node: Option<&KernelNode>) -> Result<Arc<Launch>> {
    // SAFETY: the caller offers the node's arguments.
    unsafe { node.ok_or(Code::INVALID_VALUE.because("the node's parameters are null"))?.launch(false) }
}

pub fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Result {
    driver::devices()?;
    Code::INVALID_VALUE.unless(flags == 0, "the flags must be zero")?;
    answer(graph, || Ok(GRAPHS.insert(Mutex::default())))
}

pub fn cuGraphDestroy(graph: Handle) -> Result {
    driver::devices().and_then(|_| GRAPHS.remove(graph)).map(drop)
}

pub unsafe fn cuGraphAddKernelNode(
    added: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    node: Option<&KernelNode>,
) -> Result {
    // SAFETY: the caller offers the node's arguments, and `count` dependencies.
    let (launch, dependencies) = unsafe { (node_launch(node)?, array(dependencies, count)?) };
    answer(added, || GRAPHS.get(graph)?.lock().add(launch, dependencies))
}

pub fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Result {
    Context::current()?.stall()?;
    Code::INVALID_VALUE.unless(flags & !0b1001 == 0, "a flag is unknown, or is not for this call")?;
    answer(executable, || Ok(EXECUTABLES.insert(Mutex::new(GRAPHS.get(graph)?.lock().instantiate(graph)))))
}

pub unsafe fn cuGraphExecKernelNodeSetParams(executable: Handle, target: Handle, node: Option<&KernelNode>) -> Result {
    unless_idle(|| {
        // SAFETY: the caller offers the node's arguments.
        unsafe { node_launch(node) }.and_then(|launch| EXECUTABLES.get(executable)?.lock().update(target, launch))
    })
}

pub use {
    cuGraphAddKernelNode as cuGraphAddKernelNode_v2,
    cuGraphExecKernelNodeSetParams as cuGraphExecKernelNodeSetParams_v2,
};

pub fn cuGraphLaunch(executable: Handle, stream: Handle) -> Result {
    unless_idle(|| Stream::for_work(stream).and_then(|stream| EXECUTABLES.get(executable)?.lock().launch(&stream)))
}

pub fn cuGraphUpload(executable: Handle, stream: Handle) -> Result {
    Stream::for_work(stream).and_then(|_| EXECUTABLES.get(executable)).map(drop)
}

pub fn cuGraphExecDestroy(executable: Handle) -> Result {
    driver::devices().and_then(|_| EXECUTABLES.remove(executable)).map(drop)
}

pub fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Result {
    Code::STREAM_CAPTURE_UNSUPPORTED.unless(stream > 1, "the default stream cannot capture")?;
    Code::INVALID_VALUE.unless(mode <= 2, "the mode is unknown")?;
    let stream = Stream::find(stream)?;
    let mut capture = stream.capture.lock();
    Code::ILLEGAL_STATE.unless(capture.is_none(), "the stream is capturing already")?;
    *capture = Some(Vec::new());
    stream.captures_globally.store(mode == capture::GLOBAL, SeqCst);
    (mode == capture::GLOBAL).then(capture::begin);
    Ok(())
}

pub fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Result {
    let mode =
        mode.filter(|mode| **mode <= capture::RELAXED).ok_or(Code::INVALID_VALUE.because("the mode is not valid"))?;
    *mode = capture::MODE.replace(*mode);
    Ok(())
}

pub fn cuCtxSetLimit(limit: u32, _value: usize) -> Result {
    Context::current().and_then(|_| Code::INVALID_VALUE.unless(limit <= 9, "the limit is unknown"))
}

pub fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Result {
    answer(status, || Ok(Stream::find(stream)?.capture.lock().is_some().into()))
}

pub fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
    let stream = Stream::find(stream)?;
    let launches = stream.capture.lock().take();
    stream.captures_globally.swap(false, SeqCst).then(capture::end).transpose()?;
    let (mut chain, mut last) = (Graph::default(), None);
    for launch in launches.ok_or(Code::ILLEGAL_STATE.because("the stream is not capturing"))? {
        last = Some(chain.add(launch, last.as_slice())?);
    }
    answer(graph, || Ok(GRAPHS.insert(Mutex::new(chain))))
}
