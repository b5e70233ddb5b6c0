"""Passes arrays between dpnp and CUDA libraries. Usage: urox run python exchange_cases.py [CASE...]

CuPy and PyTorch take part where they are installed. Elsewhere Urox's own views stand in for theirs.
"""

import gc
import sys
import weakref
from collections.abc import Callable
from functools import partial
from importlib import import_module, util
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from harness import SIMULATED, Case, main, np

sys.path.append(str(Path(__file__).parents[2] / "runtime-core/cli/python"))
dpnp: Any = import_module("dpnp")
urox: Any = import_module("urox")

Step = Callable[[Any], Any]
VIEWS: dict[str, Step] = {
    "whole": lambda a: a,
    "strided": lambda a: a[1:, ::2].T,
    "reversed": lambda a: a[::-1, 4:0:-2],
    "scalar": lambda a: a[2, 3, ...],
    "empty": lambda a: a[:0],
}


def only_dlpack(array: object) -> object:
    return SimpleNamespace(**{name: getattr(array, name) for name in ["__dlpack__", "__dlpack_device__"]})


def round_trip(take: Step, view: Step) -> None:
    for dtype in ["float32", "complex128", "int16", "bool"]:
        expected = (np.arange(24).reshape(4, 6) % 5).astype(dtype)
        array = dpnp.asarray(expected, device="gpu")
        back = urox.from_cuda(take(urox.to_cuda(view(array))))
        assert back.dtype == expected.dtype and np.array_equal(back.asnumpy(), view(expected))
        assert back.sycl_queue == array.sycl_queue
        back[...] = view(expected)[...] = 1
        assert np.array_equal(array.asnumpy(), expected), "the memory is not shared"


def lifetime() -> None:
    shared = urox.to_cuda(dpnp.arange(8, device="gpu"))
    is_alive, array = weakref.ref(shared), urox.from_cuda(shared)
    del shared
    gc.collect()
    assert is_alive() and array.asnumpy().tolist() == list(range(8))
    del array
    gc.collect()
    assert not is_alive()


def refusals() -> None:
    attempts: list[Callable[[], object]] = [
        lambda: urox.from_cuda(np.ones(3)),
        lambda: urox.to_cuda(np.ones(3)),
        lambda: urox.to_cuda(dpnp.ones(3, device="gpu")).__dlpack__(dl_device=(1, 0)),
    ]
    for attempt in attempts:
        try:
            attempt()
        except (TypeError, BufferError):
            continue
        raise AssertionError("it was not refused")
    array = dpnp.ones(3, device="gpu")
    dpnp.get_usm_ndarray(array).flags.writable = False
    assert not urox.from_cuda(urox.to_cuda(array)).flags.writable


def order(take: Step) -> None:
    """Each side adds to a large array many times, with no wait of its own."""
    array = dpnp.zeros(1 << 26, dtype="int32", device="gpu")
    for _ in range(3):
        for _ in range(20):
            array += 1
        theirs = take(urox.to_cuda(array))
        for _ in range(20):
            theirs *= 1
            theirs += 2
        array = urox.from_cuda(theirs)
    assert int(array.min()) == int(array.max()) == 180


def cases() -> dict[str, Case]:
    takers: dict[str, Step] = {"interface": lambda shared: shared, "dlpack": only_dlpack}
    peers: dict[str, Step] = {}
    if not SIMULATED and util.find_spec("cupy"):
        cupy: Any = import_module("cupy")
        peers |= {"cupy": cupy.asarray, "cupy_dlpack": cupy.from_dlpack}
        takers["cupy_dlpack_back"] = lambda shared: only_dlpack(cupy.asarray(shared))
    if not SIMULATED and util.find_spec("torch"):
        torch: Any = import_module("torch")
        peers |= {"torch": partial(torch.as_tensor, device="cuda"), "torch_dlpack": torch.from_dlpack}
    found: dict[str, Case] = {
        f"{taker}/{name}": partial(round_trip, take, view)
        for taker, take in (takers | peers).items()
        for name, view in VIEWS.items()
        # PyTorch has no negative strides.
        if not (taker.startswith("torch") and name == "reversed")
    }
    found |= {f"{peer}/order": partial(order, take) for peer, take in peers.items()}
    return found | {"lifetime": lifetime, "refusals": refusals}


if __name__ == "__main__":
    main(cases())
