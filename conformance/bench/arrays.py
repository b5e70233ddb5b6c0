"""Times array operations in dpctl, NumPy and, if it is installed, CuPy. Usage: urox run python arrays.py"""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module, util
from typing import Any

np: Any = import_module("numpy")
tensor: Any = import_module("dpctl.tensor")
queue: Any = import_module("dpctl").SyclQueue()

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "a + a": lambda _, a: a + a,
    "sin": lambda library, a: library.sin(a),
    "sum": lambda library, a: library.sum(a),
    "sort": lambda library, a: library.sort(a),
}
# Each library, with how to give it an array, get one back, and wait for its work.
LIBRARIES: dict[str, tuple[Any, Any, Any, Any]] = {
    "dpctl": (tensor, partial(tensor.asarray, sycl_queue=queue), tensor.asnumpy, queue.wait),
    "numpy": (np, np.asarray, np.asarray, lambda: None),
}
if util.find_spec("cupy"):
    cupy: Any = import_module("cupy")
    LIBRARIES["cupy"] = (cupy, cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize)


def microseconds(operation: Callable[[], Any], wait: Callable[[], None], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        operation()
    wait()
    return (time.perf_counter() - start) / repeats * 1e6


def main() -> None:
    print("device:", queue.sycl_device.name)
    ones = tensor.ones(1000, dtype="f4", sycl_queue=queue)
    queue.wait()
    for name in ["a + a", "sin"]:
        print(f"first {name}: {microseconds(partial(OPERATIONS[name], tensor, ones), queue.wait, 1):.0f}")
    print("operation", "items", *LIBRARIES, sep="\t")
    for items, repeats in [(1000, 500), (1 << 24, 5)]:
        host = np.random.default_rng(1).random(items, dtype="f4")
        for name, operation in OPERATIONS.items():
            times = []
            for library, upload, download, wait in LIBRARIES.values():
                run = partial(operation, library, upload(host))
                if not np.allclose(download(run()), operation(np, host), rtol=1e-3):
                    raise SystemExit(f"{name} of {items} items is wrong in {library.__name__}")
                times.append(f"{min(microseconds(run, wait, repeats) for _ in range(3)):.1f}")
            print(name, items, *times, sep="\t", flush=True)


if __name__ == "__main__":
    main()
