"""Times array operations in dpnp, NumPy and, if installed, CuPy. Usage: urox run python arrays.py [ITEMS...]"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module, util
from typing import Any

np: Any = import_module("numpy")
dpnp: Any = import_module("dpnp")
queue: Any = import_module("dpctl").SyclQueue()

# A library, with how to give it an array, get one back, and wait for its work.
Library = tuple[Any, Any, Any, Any]

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "a + a": lambda _, a: a + a,
    "a * 2.0": lambda _, a: a * 2.0,
    "sin": lambda library, a: library.sin(a),
    "sum": lambda library, a: library.sum(a),
    "sort": lambda library, a: library.sort(a),
}
LIBRARIES: list[Library] = [
    (dpnp, partial(dpnp.asarray, sycl_queue=queue), dpnp.asnumpy, queue.wait),
    (np, np.asarray, np.asarray, lambda: None),
]
if util.find_spec("cupy"):
    cupy: Any = import_module("cupy")
    LIBRARIES.append((cupy, cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize))


def microseconds(operation: Callable[[], Any], wait: Callable[[], None], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        operation()
    wait()
    return (time.perf_counter() - start) / repeats * 1e6


def compare(items: int) -> None:
    host = np.random.default_rng(1).random(items, dtype="f4")
    for name, operation in OPERATIONS.items():
        times, expected = [], operation(np, host)
        for library, upload, download, wait in LIBRARIES:
            run = partial(operation, library, upload(host))
            if not np.allclose(download(run()), expected, rtol=1e-3, atol=1e-3):
                raise SystemExit(f"{name} of {items} items is wrong in {library.__name__}")
            best = microseconds(run, wait, 1)
            if best < 10_000:
                best = min(microseconds(run, wait, 500 if items < 1 << 16 else 5) for _ in range(3))
            times.append(f"{best:.1f}")
        print(name, items, *times, sep="\t", flush=True)


def main() -> None:
    print("device:", queue.sycl_device.name)
    ones = dpnp.ones(1024, dtype="f4", sycl_queue=queue)
    queue.wait()
    for name, operation in OPERATIONS.items():
        print(f"first {name}: {microseconds(partial(operation, dpnp, ones), queue.wait, 1):.0f}")
    print("operation", "items", *(library[0].__name__ for library in LIBRARIES), sep="\t")
    for items in map(int, sys.argv[1:]) if sys.argv[1:] else [1024, 1 << 24]:
        compare(items)


if __name__ == "__main__":
    main()
