"""The few calls to NVIDIA's driver that an exchange needs."""

import ctypes
from functools import cache

_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise RuntimeError(f"{name} gave CUDA's error {status}")


def gpu_of(address: int) -> int:
    """CUDA's number for the GPU whose memory this is."""
    gpu = ctypes.c_int()
    try:
        _call("cuPointerGetAttribute", ctypes.byref(gpu), _POINTER_ATTRIBUTE_DEVICE_ORDINAL, ctypes.c_uint64(address))
    except (OSError, RuntimeError) as error:
        raise ValueError("the array is not on an NVIDIA GPU") from error
    return gpu.value


def wait_for(gpu: int) -> None:
    """Wait for every stream of the context that Urox shares with CUDA's libraries."""
    context, previous = ctypes.c_void_p(), ctypes.c_void_p()
    _call("cuCtxGetCurrent", ctypes.byref(previous))
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), gpu)
    try:
        _call("cuCtxSetCurrent", context)
        _call("cuCtxSynchronize")
    finally:
        _call("cuCtxSetCurrent", previous)
        _call("cuDevicePrimaryCtxRelease_v2", gpu)
