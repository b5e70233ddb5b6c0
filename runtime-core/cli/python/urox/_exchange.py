"""Views of one library's arrays for the other. Each side's work is waited for when the memory changes hands."""

import math
import weakref
from importlib import import_module
from typing import Any

from . import _dlpack, _driver

# dpnp and the CUDA libraries have no common type, and none is a dependency.
Array = Any


class _Memory:
    """What a `__cuda_array_interface__` describes, as dpctl takes it. It keeps the memory's owner alive."""

    def __init__(self, owner: object, interface: dict[str, Any], queue_or_context: object) -> None:
        self.owner, self.shape = owner, tuple(interface["shape"])
        self.dtype = import_module("dpnp").dtype(interface["typestr"])
        first, self.is_read_only = interface["data"]
        size, steps = self.dtype.itemsize, interface.get("strides")
        if steps is not None and any(step % size for step in steps):
            raise ValueError("dpnp takes only strides that are whole elements; copy the array first")
        self.strides = None if steps is None else tuple(step // size for step in steps)
        if self.strides is None or 0 in self.shape:
            reaches = [max(math.prod(self.shape) - 1, 0)]
        else:
            reaches = [step * (length - 1) for step, length in zip(self.strides, self.shape, strict=True)]
        self.offset = -sum(reach for reach in reaches if reach < 0)
        self.__sycl_usm_array_interface__ = {
            "version": 1,
            "data": (first - self.offset * size, True),
            "shape": ((sum(map(abs, reaches)) + 1) * size,),
            "typestr": "|u1",
            "syclobj": queue_or_context,
        }

    def as_usm(self) -> Array:
        return import_module("dpctl.memory").as_usm_memory(self)

    def as_tensor(self) -> Array:
        """From dpnp 0.20 on, the tensors are its own."""
        module = getattr(import_module("dpnp"), "tensor", None) or import_module("dpctl.tensor")
        tensor = module.usm_ndarray(self.shape, self.dtype, self.strides, buffer=self.as_usm(), offset=self.offset)
        tensor.flags.writable = not self.is_read_only
        return tensor


class CudaArray:
    """A dpnp array as `cupy.asarray`, `torch.as_tensor` and any `from_dlpack` take it."""

    def __init__(self, array: Array) -> None:
        array = import_module("dpnp").get_usm_ndarray(array)
        described = array.__sycl_usm_array_interface__
        start = described["data"][0]
        self._gpu = _driver.gpu_of(start)
        self._first = start + (described["offset"] * array.itemsize if array.size else 0)
        array.sycl_queue.wait()

        interface = {
            "version": 3,
            "data": (self._first, not array.flags.writable),
            "shape": array.shape,
            "strides": None if array.flags.c_contiguous else tuple(step * array.itemsize for step in array.strides),
            "typestr": array.dtype.str,
            "stream": None,
        }
        self.__cuda_array_interface__ = interface if array.size else interface | {"data": (0, False)}
        memory = _Memory(None, interface, array.sycl_queue)
        # Urox would reuse the memory as soon as its own queues were done with it.
        weakref.finalize(memory, _release, self._gpu, array).atexit = False
        self._view = memory.as_tensor()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """There is no work for `stream` to follow, since the queue has been waited for."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this array is only shared, on its own GPU; copy it with dpnp first")
        capsule = self._view.__dlpack__()
        tensor = _dlpack.Tensor.inside(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        tensor.data, tensor.byte_offset = self._first, 0
        return capsule


def _release(gpu: int, _array: Array) -> None:
    _driver.wait_for(gpu)


def to_cuda(array: Array) -> CudaArray:
    """Share a dpnp array with a CUDA library, once the work on its queue is done."""
    return CudaArray(array)


def from_cuda(array: Array) -> Array:
    """Share a CUDA library's array with dpnp, once the work on all of its GPU's streams is done."""
    dpnp, dpctl = import_module("dpnp"), import_module("dpctl")
    owner, interface = _describe(array)
    platform = next((it for it in dpctl.get_platforms() if it.name.startswith("Urox SPIR-V")), None)
    if platform is None:
        raise ValueError("dpnp sees no NVIDIA GPU; `urox doctor` says why")
    if 0 in interface["shape"]:
        return dpnp.empty(interface["shape"], dtype=interface["typestr"], device=platform.get_devices()[0])
    _driver.wait_for(_driver.gpu_of(interface["data"][0]))
    device = _Memory(owner, interface, platform.default_context).as_usm().sycl_device
    # Arrays can meet in one operation only if they have the same queue.
    return dpnp.asarray(_Memory(owner, interface, dpctl.get_device_cached_queue(device)).as_tensor())


def _describe(array: Array) -> tuple[object, dict[str, Any]]:
    """What keeps the memory alive, and its `__cuda_array_interface__`."""
    if interface := getattr(array, "__cuda_array_interface__", None):
        if interface.get("mask") is not None:
            raise ValueError("dpnp has no masked arrays")
        return array, interface
    if not hasattr(array, "__dlpack__") or array.__dlpack_device__()[0] not in (_dlpack.CUDA, _dlpack.CUDA_MANAGED):
        raise TypeError(f"this {type(array).__name__} is not an array on an NVIDIA GPU")
    capsule = array.__dlpack__()
    return capsule, _dlpack.Tensor.inside(capsule).interface()
