//! The entry points as one list, from which exports and tables of them are made.

/// Calls `$make! { name(argument: Type, ..); .. }`. The caller imports `api::*`, `Code`, `c_char` and `c_void`.
#[macro_export]
macro_rules! for_all_entry_points {
    ($make:ident) => {
        $make! {
            cuInit(flags: u32);
            cuDriverGetVersion(version: Out<i32>);
            cuGetErrorName(code: Code, name: Out<*const c_char>);
            cuGetErrorString(code: Code, text: Out<*const c_char>);
            cuDeviceGetCount(count: Out<i32>);
            cuDeviceGet(device: Out<i32>, ordinal: i32);
            cuDeviceGetName(buffer: *mut c_char, size: i32, device: i32);
            cuDeviceGetPCIBusId(buffer: *mut c_char, size: i32, device: i32);
            cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32);
            cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32);
            cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32);
            cuDeviceGetP2PAttribute(value: Out<i32>, attribute: u32, device: i32, peer: i32);
            cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32);
            cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32);
            cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>);
            cuDevicePrimaryCtxRelease_v2(device: i32);
            cuCtxGetCurrent(context: Out<Handle>);
            cuCtxSetCurrent(context: Handle);
            cuCtxGetDevice(device: Out<i32>);
            cuCtxSynchronize();
            cuCtxSetLimit(limit: u32, value: usize);
            cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
            cuCtxEnablePeerAccess(peer: Handle, flags: u32);
            cuCtxDisablePeerAccess(peer: Handle);
            cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32);
            cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>);
            cuMemAlloc_v2(address: Out<u64>, size: u64);
            cuMemHostAlloc(address: Out<u64>, size: u64, flags: u32);
            cuMemAllocHost_v2(address: Out<u64>, size: u64);
            cuMemAllocManaged(address: Out<u64>, size: u64, flags: u32);
            cuMemFree_v2(address: u64);
            cuMemFreeAsync(address: u64, stream: Handle);
            cuMemPoolCreate(pool: Out<Handle>, properties: Option<&PhysicalProperties>);
            cuMemPoolDestroy(pool: Handle);
            cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *mut c_void);
            cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u64>);
            cuMemPoolSetAccess(pool: Handle, grants: *const Grant, count: usize);
            cuMemPoolTrimTo(pool: Handle, keep: u64);
            cuMemAllocFromPoolAsync(address: Out<u64>, size: u64, pool: Handle, stream: Handle);
            cuMemFreeHost(address: u64);
            cuMemHostRegister_v2(address: u64, size: u64, flags: u32);
            cuMemHostUnregister(address: u64);
            cuPointerGetAttributes(count: u32, names: *const u32, outs: *const *mut c_void, address: u64);
            cuPointerGetAttribute(out: *mut c_void, name: u32, address: u64);
            cuMemGetAllocationGranularity(bytes: Out<u64>, properties: Option<&PhysicalProperties>, option: u32);
            cuMemAddressReserve(address: Out<u64>, size: u64, alignment: u64, near: u64, flags: u64);
            cuMemAddressFree(address: u64, size: u64);
            cuMemCreate(handle: Out<Handle>, size: u64, properties: Option<&PhysicalProperties>, flags: u64);
            cuMemRelease(handle: Handle);
            cuMemMap(address: u64, size: u64, offset: u64, handle: Handle, flags: u64);
            cuMemUnmap(address: u64, size: u64);
            cuMemSetAccess(address: u64, size: u64, grants: *const Grant, count: usize);
            cuMemGetAccess(access: Out<u64>, location: Option<&Location>, address: u64);
            cuMemExportToShareableHandle(out: *mut c_void, handle: Handle, kind: u32, flags: u64);
            cuIpcGetMemHandle(handle: Out<IpcHandle>, address: u64);
            cuIpcOpenMemHandle_v2(address: Out<u64>, handle: IpcHandle, flags: u32);
            cuIpcCloseMemHandle(address: u64);
            cuMemcpyAsync(to: u64, from: u64, size: u64, stream: Handle);
            cuMemcpy(to: u64, from: u64, size: u64);
            cuMemcpy2DAsync_v2(copy: Option<&Copy2d>, stream: Handle);
            cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle);
            cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle);
            cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle);
            cuMemPrefetchAsync(address: u64, size: u64, device: i32, stream: Handle);
            cuMemAdvise(address: u64, size: u64, advice: u32, device: i32);
            cuMemcpyDtoH_v2(to: u64, from: u64, size: u64);
            cuMemcpyHtoD_v2(to: u64, from: u64, size: u64);
            cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: u64, stream: Handle);
            cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: u64, stream: Handle);
            cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: u64, stream: Handle);
            cuArray3DCreate_v2(array: Out<Handle>, shape: Option<&ArrayShape>);
            cuArrayDestroy(array: Handle);
            cuMipmappedArrayCreate(mipmap: Out<Handle>, shape: Option<&ArrayShape>, levels: u32);
            cuMipmappedArrayGetLevel(array: Out<Handle>, mipmap: Handle, level: u32);
            cuMipmappedArrayDestroy(mipmap: Handle);
            cuMemcpy3DAsync_v2(copy: Option<&CopyNode>, stream: Handle);
            cuTexObjectCreate(texture: Out<Handle>, resource: Option<&Resource>, filtering: Option<&Filtering>,
                view: usize);
            cuTexObjectDestroy(texture: Handle);
            cuSurfObjectCreate(surface: Out<Handle>, resource: Option<&Resource>);
            cuSurfObjectDestroy(surface: Handle);
            cuStreamCreate(stream: Out<Handle>, flags: u32);
            cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32);
            cuStreamDestroy_v2(stream: Handle);
            cuStreamGetFlags(stream: Handle, flags: Out<u32>);
            cuStreamGetPriority(stream: Handle, priority: Out<i32>);
            cuStreamGetCtx(stream: Handle, context: Out<Handle>);
            cuStreamSynchronize(stream: Handle);
            cuStreamQuery(stream: Handle);
            cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
            cuLaunchHostFunc(stream: Handle, function: HostFunction, data: usize);
            cuEventCreate(event: Out<Handle>, flags: u32);
            cuEventDestroy_v2(event: Handle);
            cuEventRecord(event: Handle, stream: Handle);
            cuEventQuery(event: Handle);
            cuEventSynchronize(event: Handle);
            cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle);
            cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
            cuModuleLoadData(module: Out<Handle>, image: *const u8);
            cuModuleLoadDataEx(module: Out<Handle>, image: *const u8, count: u32, options: *const u32,
                values: *mut usize);
            cuModuleUnload(module: Handle);
            cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text);
            cuModuleGetGlobal_v2(address: Out<u64>, size: Out<u64>, module: Handle, name: Text);
            cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: Out<Handle>);
            cuLinkAddData_v2(link: Handle, kind: u32, data: *const u8, size: usize, name: Text, count: u32,
                options: *const u32, values: *mut usize);
            cuLinkComplete(link: Handle, cubin: Out<*const u8>, size: Out<usize>);
            cuLinkDestroy(link: Handle);
            cuModuleLoadFatBinary(module: Out<Handle>, image: *const u8);
            cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle);
            cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
            cuFuncGetName(name: Out<*const c_char>, function: Handle);
            cuFuncGetModule(module: Out<Handle>, function: Handle);
            cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>);
            cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<i32>, function: Handle, threads: i32, shared: u64);
            cuOccupancyMaxPotentialBlockSize(blocks: Out<i32>, threads: Out<i32>, function: Handle,
                shared_for: SharedForBlock, shared: u64, limit: i32);
            cuLaunchKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
                block_z: u32, dynamic_shared: u32, stream: Handle, arguments: Arguments, extra: *const usize);
            cuLaunchCooperativeKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32,
                block_y: u32, block_z: u32, dynamic_shared: u32, stream: Handle, arguments: Arguments);
            cuLaunchKernelEx(config: Option<&LaunchConfig>, function: Handle, arguments: Arguments,
                extra: *const usize);
            cuGraphCreate(graph: Out<Handle>, flags: u32);
            cuGraphDestroy(graph: Handle);
            cuGraphAddKernelNode(added: Out<Handle>, graph: Handle, dependencies: *const Handle, count: usize,
                node: Option<&KernelNode>);
            cuGraphAddEmptyNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize);
            cuGraphAddChildGraphNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize,
                child: Handle);
            cuGraphAddMemcpyNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize,
                copy: Option<&CopyNode>, context: Handle);
            cuGraphAddMemsetNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize,
                set: Option<&SetNode>, context: Handle);
            cuGraphAddBatchMemOpNode(added: Out<Handle>, graph: Handle, after: *const Handle, count: usize,
                batch: Option<&BatchNode>);
            cuGraphAddDependencies_v2(graph: Handle, from: *const Handle, to: *const Handle, data: *const EdgeData,
                count: usize);
            cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64);
            cuGraphExecKernelNodeSetParams(executable: Handle, target: Handle, node: Option<&KernelNode>);
            cuGraphLaunch(executable: Handle, stream: Handle);
            cuGraphUpload(executable: Handle, stream: Handle);
            cuGraphExecDestroy(executable: Handle);
            cuStreamBeginCapture_v2(stream: Handle, mode: u32);
            cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>);
            cuStreamIsCapturing(stream: Handle, status: Out<u32>);
            cuStreamEndCapture(stream: Handle, graph: Out<Handle>);
            cuGraphAddKernelNode_v2(added: Out<Handle>, graph: Handle, dependencies: *const Handle, count: usize,
                node: Option<&KernelNode>);
            cuGraphExecKernelNodeSetParams_v2(executable: Handle, target: Handle, node: Option<&KernelNode>);
        }
    };
}
