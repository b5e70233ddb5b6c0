"""The tensor inside a DLPack capsule of the unversioned kind, which every producer and consumer takes."""

import ctypes
from typing import Any

CUDA, CUDA_MANAGED = 2, 13
# NumPy's letter for each `DLDataTypeCode` that dpnp has.
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    """`DLTensor`. It lasts as long as its capsule, if nobody consumes that."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    @classmethod
    def inside(cls, capsule: object) -> "Tensor":
        return cls.from_address(_pointer_in(capsule, b"dltensor"))

    def interface(self) -> dict[str, Any]:
        """What `__cuda_array_interface__` would say of it."""
        if self.code not in _KINDS or self.lanes != 1:
            raise TypeError("dpnp has no such type of element; convert the array first")
        size = self.bits // 8
        # CuPy divides a negative stride as if it were unsigned, which wrapping undoes.
        strides = self.strides and tuple(ctypes.c_int64(step * size).value for step in self.strides[: self.ndim])
        return {
            "data": (self.data + self.byte_offset, False),
            "shape": tuple(self.shape[: self.ndim]),
            "strides": strides or None,
            "typestr": f"<{_KINDS[self.code]}{size}",
        }
