"""Regenerates src/bindings.rs and src/lists.rs. Needs bindgen 0.73 and the headers of HIP 6 or later.

Usage: python3 generate.py FOLDER_THAT_HOLDS_hip/
"""

import re
import subprocess
import sys
from pathlib import Path

FUNCTIONS = """Init DriverGetVersion GetErrorName GetLastError GetDeviceCount DeviceGet DeviceGetName
    DeviceGetAttribute DeviceTotalMem DeviceGetUuid DeviceGetPCIBusId GetDevicePropertiesR0600 DevicePrimaryCtxRetain
    GetDevice SetDevice DeviceGetStreamPriorityRange DeviceGetP2PAttribute DeviceEnablePeerAccess
    DeviceDisablePeerAccess MemGetInfo Malloc Free HostMalloc HostFree MallocManaged
    PointerGetAttributes MemGetAddressRange MemcpyAsync Memcpy2DAsync MemsetD8Async MemsetD32Async MemPrefetchAsync
    MemGetAllocationGranularity MemAddressReserve MemAddressFree MemCreate MemRelease MemMap MemUnmap MemSetAccess
    MemGetAccess MemExportToShareableHandle IpcGetMemHandle IpcOpenMemHandle IpcCloseMemHandle KernelNameRef
    MemAdvise StreamCreateWithPriority StreamDestroy StreamSynchronize StreamQuery StreamWaitEvent
    EventCreateWithFlags EventDestroy EventRecord EventQuery EventSynchronize EventElapsedTime ModuleLoadData
    ModuleUnload ModuleGetFunction ModuleGetGlobal FuncGetAttribute ModuleOccupancyMaxActiveBlocksPerMultiprocessor
    ModuleLaunchKernel ModuleLaunchCooperativeKernel
    Array3DCreate ArrayDestroy MipmappedArrayCreate MipmappedArrayGetLevel MipmappedArrayDestroy DrvMemcpy3DAsync
    TexObjectCreate TexObjectDestroy CreateSurfaceObject DestroySurfaceObject
    GraphCreate GraphDestroy GraphAddEmptyNode GraphAddChildGraphNode GraphAddKernelNode GraphAddMemcpyNode1D
    GraphAddMemsetNode GraphInstantiateWithFlags GraphExecKernelNodeSetParams GraphExecDestroy GraphLaunch
    ThreadExchangeStreamCaptureMode"""

FLAGS = """ArrayLayered ArraySurfaceLoadStore ArrayCubemap ArrayTextureGather
    StreamNonBlocking EventDisableTiming HostMallocPortable HostMallocMapped HostMallocCoherent
    IpcMemLazyEnablePeerAccess MemAttachGlobal"""

OPTIONS = """--rust-target 1.85 --rust-edition 2024 --use-core --default-enum-style newtype_global
    --no-prepend-enum-name --no-doc-comments --with-derive-default --merge-extern-blocks --opaque-type hipDeviceArch_t"""

LIST = """// Written by generate.py.

/// Gives `$receiver!` every function as `name(parameters) -> result;`.
#[macro_export]
macro_rules! for_each_function {{
    ($receiver:ident) => {{
        $receiver! {{
{functions}        }}
    }};
}}

/// Every error code with its name. Where two names share a code, the current one comes first.
pub const ERRORS: &[(crate::hipError_t, &core::ffi::CStr)] = &[
{errors}];
"""


def pattern(names: str) -> str:
    return "|".join("hip" + name for name in names.split())


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    headers, source = Path(sys.argv[1]), Path(__file__).parent / "src"
    command = ["bindgen", f"{headers}/hip/hip_runtime_api.h", *OPTIONS.split()]
    # One word of bit fields, which nothing reads.
    command += ["--raw-line", "pub type hipDeviceArch_t = u32;"]
    command += ["--allowlist-function", pattern(FUNCTIONS)]
    command += ["--allowlist-var", pattern(FLAGS)]
    command += ["--", f"-I{headers}", "-D__HIP_PLATFORM_AMD__"]
    rust = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    # The functions are looked up at run time, so their declarations become a list.
    types, functions = rust.split('unsafe extern "C" {')
    functions = " ".join(functions.replace("::core::ffi::", "").split())
    functions = functions.replace("( ", "(").replace(", )", ")")
    rows = re.findall(r"pub fn (.*?;)", functions)
    (source / "bindings.rs").write_text(types)
    errors = re.findall(r"pub const (\w+): hipError_t", types)
    lists = LIST.format(
        functions="".join(f"            {row}\n" for row in rows),
        errors="".join(f'    (crate::{name}, c"{name}"),\n' for name in errors),
    )
    (source / "lists.rs").write_text(lists)
    subprocess.run(["rustfmt", "--edition", "2024", source / "lib.rs"], check=True)


if __name__ == "__main__":
    main()
