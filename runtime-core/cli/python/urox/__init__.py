"""Passes arrays between dpnp and CUDA libraries such as CuPy and PyTorch, with no copy."""

from ._exchange import CudaArray, from_cuda, to_cuda

__all__ = ["CudaArray", "from_cuda", "to_cuda"]
