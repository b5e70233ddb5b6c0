// Written by generate.py.

/// Gives `$receiver!` every function as `name(parameters) -> result;`.
#[macro_export]
macro_rules! for_each_function {
    ($receiver:ident) => {
        $receiver! {
            hipInit(flags: c_uint) -> hipError_t;
            hipDriverGetVersion(driverVersion: *mut c_int) -> hipError_t;
            hipDeviceGet(device: *mut hipDevice_t, ordinal: c_int) -> hipError_t;
            hipDeviceGetName(name: *mut c_char, len: c_int, device: hipDevice_t) -> hipError_t;
            hipDeviceGetUuid(uuid: *mut hipUUID, device: hipDevice_t) -> hipError_t;
            hipDeviceGetP2PAttribute(value: *mut c_int, attr: hipDeviceP2PAttr, srcDevice: c_int, dstDevice: c_int) -> hipError_t;
            hipDeviceGetPCIBusId(pciBusId: *mut c_char, len: c_int, device: c_int) -> hipError_t;
            hipDeviceTotalMem(bytes: *mut usize, device: hipDevice_t) -> hipError_t;
            hipSetDevice(deviceId: c_int) -> hipError_t;
            hipGetDevice(deviceId: *mut c_int) -> hipError_t;
            hipGetDeviceCount(count: *mut c_int) -> hipError_t;
            hipDeviceGetAttribute(pi: *mut c_int, attr: hipDeviceAttribute_t, deviceId: c_int) -> hipError_t;
            hipGetDevicePropertiesR0600(prop: *mut hipDeviceProp_tR0600, deviceId: c_int) -> hipError_t;
            hipIpcGetMemHandle(handle: *mut hipIpcMemHandle_t, devPtr: *mut c_void) -> hipError_t;
            hipIpcOpenMemHandle(devPtr: *mut *mut c_void, handle: hipIpcMemHandle_t, flags: c_uint) -> hipError_t;
            hipIpcCloseMemHandle(devPtr: *mut c_void) -> hipError_t;
            hipGetLastError() -> hipError_t;
            hipGetErrorName(hip_error: hipError_t) -> *const c_char;
            hipStreamCreateWithPriority(stream: *mut hipStream_t, flags: c_uint, priority: c_int) -> hipError_t;
            hipDeviceGetStreamPriorityRange(leastPriority: *mut c_int, greatestPriority: *mut c_int) -> hipError_t;
            hipStreamDestroy(stream: hipStream_t) -> hipError_t;
            hipStreamQuery(stream: hipStream_t) -> hipError_t;
            hipStreamSynchronize(stream: hipStream_t) -> hipError_t;
            hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint) -> hipError_t;
            hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint) -> hipError_t;
            hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> hipError_t;
            hipEventDestroy(event: hipEvent_t) -> hipError_t;
            hipEventSynchronize(event: hipEvent_t) -> hipError_t;
            hipEventElapsedTime(ms: *mut f32, start: hipEvent_t, stop: hipEvent_t) -> hipError_t;
            hipEventQuery(event: hipEvent_t) -> hipError_t;
            hipPointerGetAttributes(attributes: *mut hipPointerAttribute_t, ptr: *const c_void) -> hipError_t;
            hipMalloc(ptr: *mut *mut c_void, size: usize) -> hipError_t;
            hipHostMalloc(ptr: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;
            hipMallocManaged(dev_ptr: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;
            hipMemPrefetchAsync(dev_ptr: *const c_void, count: usize, device: c_int, stream: hipStream_t) -> hipError_t;
            hipMemAdvise(dev_ptr: *const c_void, count: usize, advice: hipMemoryAdvise, device: c_int) -> hipError_t;
            hipFree(ptr: *mut c_void) -> hipError_t;
            hipHostFree(ptr: *mut c_void) -> hipError_t;
            hipModuleGetGlobal(dptr: *mut hipDeviceptr_t, bytes: *mut usize, hmod: hipModule_t, name: *const c_char) -> hipError_t;
            hipMemcpyAsync(dst: *mut c_void, src: *const c_void, sizeBytes: usize, kind: hipMemcpyKind, stream: hipStream_t) -> hipError_t;
            hipMemsetD8Async(dest: hipDeviceptr_t, value: c_uchar, count: usize, stream: hipStream_t) -> hipError_t;
            hipMemsetD32Async(dst: hipDeviceptr_t, value: c_int, count: usize, stream: hipStream_t) -> hipError_t;
            hipMemGetInfo(free: *mut usize, total: *mut usize) -> hipError_t;
            hipArrayDestroy(array: hipArray_t) -> hipError_t;
            hipArray3DCreate(array: *mut hipArray_t, pAllocateArray: *const HIP_ARRAY3D_DESCRIPTOR) -> hipError_t;
            hipMemcpy2DAsync(dst: *mut c_void, dpitch: usize, src: *const c_void, spitch: usize, width: usize, height: usize, kind: hipMemcpyKind, stream: hipStream_t) -> hipError_t;
            hipDrvMemcpy3DAsync(pCopy: *const HIP_MEMCPY3D, stream: hipStream_t) -> hipError_t;
            hipMemGetAddressRange(pbase: *mut hipDeviceptr_t, psize: *mut usize, dptr: hipDeviceptr_t) -> hipError_t;
            hipDeviceEnablePeerAccess(peerDeviceId: c_int, flags: c_uint) -> hipError_t;
            hipDeviceDisablePeerAccess(peerDeviceId: c_int) -> hipError_t;
            hipDevicePrimaryCtxRetain(pctx: *mut hipCtx_t, dev: hipDevice_t) -> hipError_t;
            hipModuleUnload(module: hipModule_t) -> hipError_t;
            hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, kname: *const c_char) -> hipError_t;
            hipFuncGetAttribute(value: *mut c_int, attrib: hipFunction_attribute, hfunc: hipFunction_t) -> hipError_t;
            hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) -> hipError_t;
            hipModuleLaunchKernel(f: hipFunction_t, gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint, blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint, sharedMemBytes: c_uint, stream: hipStream_t, kernelParams: *mut *mut c_void, extra: *mut *mut c_void) -> hipError_t;
            hipModuleLaunchCooperativeKernel(f: hipFunction_t, gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint, blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint, sharedMemBytes: c_uint, stream: hipStream_t, kernelParams: *mut *mut c_void) -> hipError_t;
            hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks: *mut c_int, f: hipFunction_t, blockSize: c_int, dynSharedMemPerBlk: usize) -> hipError_t;
            hipTexObjectCreate(pTexObject: *mut hipTextureObject_t, pResDesc: *const HIP_RESOURCE_DESC, pTexDesc: *const HIP_TEXTURE_DESC, pResViewDesc: *const HIP_RESOURCE_VIEW_DESC) -> hipError_t;
            hipTexObjectDestroy(texObject: hipTextureObject_t) -> hipError_t;
            hipMipmappedArrayCreate(pHandle: *mut hipMipmappedArray_t, pMipmappedArrayDesc: *mut HIP_ARRAY3D_DESCRIPTOR, numMipmapLevels: c_uint) -> hipError_t;
            hipMipmappedArrayDestroy(hMipmappedArray: hipMipmappedArray_t) -> hipError_t;
            hipMipmappedArrayGetLevel(pLevelArray: *mut hipArray_t, hMipMappedArray: hipMipmappedArray_t, level: c_uint) -> hipError_t;
            hipKernelNameRef(f: hipFunction_t) -> *const c_char;
            hipGraphCreate(pGraph: *mut hipGraph_t, flags: c_uint) -> hipError_t;
            hipGraphDestroy(graph: hipGraph_t) -> hipError_t;
            hipThreadExchangeStreamCaptureMode(mode: *mut hipStreamCaptureMode) -> hipError_t;
            hipGraphInstantiateWithFlags(pGraphExec: *mut hipGraphExec_t, graph: hipGraph_t, flags: c_ulonglong) -> hipError_t;
            hipGraphLaunch(graphExec: hipGraphExec_t, stream: hipStream_t) -> hipError_t;
            hipGraphExecDestroy(graphExec: hipGraphExec_t) -> hipError_t;
            hipGraphAddKernelNode(pGraphNode: *mut hipGraphNode_t, graph: hipGraph_t, pDependencies: *const hipGraphNode_t, numDependencies: usize, pNodeParams: *const hipKernelNodeParams) -> hipError_t;
            hipGraphExecKernelNodeSetParams(hGraphExec: hipGraphExec_t, node: hipGraphNode_t, pNodeParams: *const hipKernelNodeParams) -> hipError_t;
            hipGraphAddMemcpyNode1D(pGraphNode: *mut hipGraphNode_t, graph: hipGraph_t, pDependencies: *const hipGraphNode_t, numDependencies: usize, dst: *mut c_void, src: *const c_void, count: usize, kind: hipMemcpyKind) -> hipError_t;
            hipGraphAddMemsetNode(pGraphNode: *mut hipGraphNode_t, graph: hipGraph_t, pDependencies: *const hipGraphNode_t, numDependencies: usize, pMemsetParams: *const hipMemsetParams) -> hipError_t;
            hipGraphAddChildGraphNode(pGraphNode: *mut hipGraphNode_t, graph: hipGraph_t, pDependencies: *const hipGraphNode_t, numDependencies: usize, childGraph: hipGraph_t) -> hipError_t;
            hipGraphAddEmptyNode(pGraphNode: *mut hipGraphNode_t, graph: hipGraph_t, pDependencies: *const hipGraphNode_t, numDependencies: usize) -> hipError_t;
            hipMemAddressFree(devPtr: *mut c_void, size: usize) -> hipError_t;
            hipMemAddressReserve(ptr: *mut *mut c_void, size: usize, alignment: usize, addr: *mut c_void, flags: c_ulonglong) -> hipError_t;
            hipMemCreate(handle: *mut hipMemGenericAllocationHandle_t, size: usize, prop: *const hipMemAllocationProp, flags: c_ulonglong) -> hipError_t;
            hipMemExportToShareableHandle(shareableHandle: *mut c_void, handle: hipMemGenericAllocationHandle_t, handleType: hipMemAllocationHandleType, flags: c_ulonglong) -> hipError_t;
            hipMemGetAccess(flags: *mut c_ulonglong, location: *const hipMemLocation, ptr: *mut c_void) -> hipError_t;
            hipMemGetAllocationGranularity(granularity: *mut usize, prop: *const hipMemAllocationProp, option: hipMemAllocationGranularity_flags) -> hipError_t;
            hipMemMap(ptr: *mut c_void, size: usize, offset: usize, handle: hipMemGenericAllocationHandle_t, flags: c_ulonglong) -> hipError_t;
            hipMemRelease(handle: hipMemGenericAllocationHandle_t) -> hipError_t;
            hipMemSetAccess(ptr: *mut c_void, size: usize, desc: *const hipMemAccessDesc, count: usize) -> hipError_t;
            hipMemUnmap(ptr: *mut c_void, size: usize) -> hipError_t;
            hipCreateSurfaceObject(pSurfObject: *mut hipSurfaceObject_t, pResDesc: *const hipResourceDesc) -> hipError_t;
            hipDestroySurfaceObject(surfaceObject: hipSurfaceObject_t) -> hipError_t;
        }
    };
}

/// Every error code with its name. Where two names share a code, the current one comes first.
pub const ERRORS: &[(crate::hipError_t, &core::ffi::CStr)] = &[
    (crate::hipSuccess, c"hipSuccess"),
    (crate::hipErrorInvalidValue, c"hipErrorInvalidValue"),
    (crate::hipErrorOutOfMemory, c"hipErrorOutOfMemory"),
    (crate::hipErrorMemoryAllocation, c"hipErrorMemoryAllocation"),
    (crate::hipErrorNotInitialized, c"hipErrorNotInitialized"),
    (crate::hipErrorInitializationError, c"hipErrorInitializationError"),
    (crate::hipErrorDeinitialized, c"hipErrorDeinitialized"),
    (crate::hipErrorProfilerDisabled, c"hipErrorProfilerDisabled"),
    (crate::hipErrorProfilerNotInitialized, c"hipErrorProfilerNotInitialized"),
    (crate::hipErrorProfilerAlreadyStarted, c"hipErrorProfilerAlreadyStarted"),
    (crate::hipErrorProfilerAlreadyStopped, c"hipErrorProfilerAlreadyStopped"),
    (crate::hipErrorInvalidConfiguration, c"hipErrorInvalidConfiguration"),
    (crate::hipErrorInvalidPitchValue, c"hipErrorInvalidPitchValue"),
    (crate::hipErrorInvalidSymbol, c"hipErrorInvalidSymbol"),
    (crate::hipErrorInvalidDevicePointer, c"hipErrorInvalidDevicePointer"),
    (crate::hipErrorInvalidMemcpyDirection, c"hipErrorInvalidMemcpyDirection"),
    (crate::hipErrorInsufficientDriver, c"hipErrorInsufficientDriver"),
    (crate::hipErrorMissingConfiguration, c"hipErrorMissingConfiguration"),
    (crate::hipErrorPriorLaunchFailure, c"hipErrorPriorLaunchFailure"),
    (crate::hipErrorInvalidDeviceFunction, c"hipErrorInvalidDeviceFunction"),
    (crate::hipErrorNoDevice, c"hipErrorNoDevice"),
    (crate::hipErrorInvalidDevice, c"hipErrorInvalidDevice"),
    (crate::hipErrorInvalidImage, c"hipErrorInvalidImage"),
    (crate::hipErrorInvalidContext, c"hipErrorInvalidContext"),
    (crate::hipErrorContextAlreadyCurrent, c"hipErrorContextAlreadyCurrent"),
    (crate::hipErrorMapFailed, c"hipErrorMapFailed"),
    (crate::hipErrorMapBufferObjectFailed, c"hipErrorMapBufferObjectFailed"),
    (crate::hipErrorUnmapFailed, c"hipErrorUnmapFailed"),
    (crate::hipErrorArrayIsMapped, c"hipErrorArrayIsMapped"),
    (crate::hipErrorAlreadyMapped, c"hipErrorAlreadyMapped"),
    (crate::hipErrorNoBinaryForGpu, c"hipErrorNoBinaryForGpu"),
    (crate::hipErrorAlreadyAcquired, c"hipErrorAlreadyAcquired"),
    (crate::hipErrorNotMapped, c"hipErrorNotMapped"),
    (crate::hipErrorNotMappedAsArray, c"hipErrorNotMappedAsArray"),
    (crate::hipErrorNotMappedAsPointer, c"hipErrorNotMappedAsPointer"),
    (crate::hipErrorECCNotCorrectable, c"hipErrorECCNotCorrectable"),
    (crate::hipErrorUnsupportedLimit, c"hipErrorUnsupportedLimit"),
    (crate::hipErrorContextAlreadyInUse, c"hipErrorContextAlreadyInUse"),
    (crate::hipErrorPeerAccessUnsupported, c"hipErrorPeerAccessUnsupported"),
    (crate::hipErrorInvalidKernelFile, c"hipErrorInvalidKernelFile"),
    (crate::hipErrorInvalidGraphicsContext, c"hipErrorInvalidGraphicsContext"),
    (crate::hipErrorInvalidSource, c"hipErrorInvalidSource"),
    (crate::hipErrorFileNotFound, c"hipErrorFileNotFound"),
    (crate::hipErrorSharedObjectSymbolNotFound, c"hipErrorSharedObjectSymbolNotFound"),
    (crate::hipErrorSharedObjectInitFailed, c"hipErrorSharedObjectInitFailed"),
    (crate::hipErrorOperatingSystem, c"hipErrorOperatingSystem"),
    (crate::hipErrorInvalidHandle, c"hipErrorInvalidHandle"),
    (crate::hipErrorInvalidResourceHandle, c"hipErrorInvalidResourceHandle"),
    (crate::hipErrorIllegalState, c"hipErrorIllegalState"),
    (crate::hipErrorNotFound, c"hipErrorNotFound"),
    (crate::hipErrorNotReady, c"hipErrorNotReady"),
    (crate::hipErrorIllegalAddress, c"hipErrorIllegalAddress"),
    (crate::hipErrorLaunchOutOfResources, c"hipErrorLaunchOutOfResources"),
    (crate::hipErrorLaunchTimeOut, c"hipErrorLaunchTimeOut"),
    (crate::hipErrorPeerAccessAlreadyEnabled, c"hipErrorPeerAccessAlreadyEnabled"),
    (crate::hipErrorPeerAccessNotEnabled, c"hipErrorPeerAccessNotEnabled"),
    (crate::hipErrorSetOnActiveProcess, c"hipErrorSetOnActiveProcess"),
    (crate::hipErrorContextIsDestroyed, c"hipErrorContextIsDestroyed"),
    (crate::hipErrorAssert, c"hipErrorAssert"),
    (crate::hipErrorHostMemoryAlreadyRegistered, c"hipErrorHostMemoryAlreadyRegistered"),
    (crate::hipErrorHostMemoryNotRegistered, c"hipErrorHostMemoryNotRegistered"),
    (crate::hipErrorLaunchFailure, c"hipErrorLaunchFailure"),
    (crate::hipErrorCooperativeLaunchTooLarge, c"hipErrorCooperativeLaunchTooLarge"),
    (crate::hipErrorNotSupported, c"hipErrorNotSupported"),
    (crate::hipErrorStreamCaptureUnsupported, c"hipErrorStreamCaptureUnsupported"),
    (crate::hipErrorStreamCaptureInvalidated, c"hipErrorStreamCaptureInvalidated"),
    (crate::hipErrorStreamCaptureMerge, c"hipErrorStreamCaptureMerge"),
    (crate::hipErrorStreamCaptureUnmatched, c"hipErrorStreamCaptureUnmatched"),
    (crate::hipErrorStreamCaptureUnjoined, c"hipErrorStreamCaptureUnjoined"),
    (crate::hipErrorStreamCaptureIsolation, c"hipErrorStreamCaptureIsolation"),
    (crate::hipErrorStreamCaptureImplicit, c"hipErrorStreamCaptureImplicit"),
    (crate::hipErrorCapturedEvent, c"hipErrorCapturedEvent"),
    (crate::hipErrorStreamCaptureWrongThread, c"hipErrorStreamCaptureWrongThread"),
    (crate::hipErrorGraphExecUpdateFailure, c"hipErrorGraphExecUpdateFailure"),
    (crate::hipErrorInvalidChannelDescriptor, c"hipErrorInvalidChannelDescriptor"),
    (crate::hipErrorInvalidTexture, c"hipErrorInvalidTexture"),
    (crate::hipErrorUnknown, c"hipErrorUnknown"),
    (crate::hipErrorRuntimeMemory, c"hipErrorRuntimeMemory"),
    (crate::hipErrorRuntimeOther, c"hipErrorRuntimeOther"),
    (crate::hipErrorTbd, c"hipErrorTbd"),
];
