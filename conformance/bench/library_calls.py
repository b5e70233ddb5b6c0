"""Times dpnp's products, transforms and linear algebra beside CuPy's. Usage: urox run python library_calls.py [ROW...]"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

np: Any = import_module("numpy")
dpnp: Any = import_module("dpnp")
cupy: Any = import_module("cupy")

Operation = Callable[[Any, Any], Any]
SECONDS_EACH = 0.1

# Each gives something that is unique, so that the two libraries' results can be compared.
OPERATIONS: dict[str, Operation] = {
    "matmul": lambda _, a: a @ a,
    "matvec": lambda _, a: a @ a[0],
    "fft": lambda library, a: library.fft.fft(a),
    "fft2": lambda library, a: library.fft.fft2(a),
    "rfft": lambda library, a: library.fft.rfft(a),
    "solve": lambda library, a: library.linalg.solve(a, a[..., :1]),
    "inv": lambda library, a: library.linalg.inv(a),
    "cholesky": lambda library, a: library.linalg.cholesky(a),
    "eigh": lambda library, a: library.linalg.eigh(a)[0],
    "svd": lambda library, a: library.linalg.svd(a)[1],
    "qr": lambda library, a: library.linalg.qr(a)[1],
}
ROWS: list[tuple[str, tuple[int, ...], str]] = [
    *[("matmul", (4096, 4096), dtype) for dtype in ["float32", "float64", "float16"]],
    ("matmul", (1001, 1001), "float32"),
    ("matmul", (32, 32), "float32"),
    ("matmul", (1000, 16, 16), "float32"),
    ("matvec", (4096, 4096), "float32"),
    ("fft", (1 << 24,), "complex64"),
    ("fft", (1009,), "complex64"),
    ("fft2", (2048, 2048), "complex128"),
    ("rfft", (4096, 1000), "float32"),
    *[("solve", shape, "float64") for shape in [(4096, 4096), (33, 33), (1000, 16, 16)]],
    *[(name, (1000, 16, 16), "float64") for name in ["inv", "cholesky"]],
    *[(name, (4096, 4096), "float64") for name in ["inv", "cholesky"]],
    ("inv", (4, 255, 255), "float64"),
    *[(name, (1024, 1024), "float64") for name in ["eigh", "svd"]],
    ("qr", (4096, 1024), "float64"),
    *[(name, (33, 33), "float64") for name in ["eigh", "svd", "qr"]],
    *[(name, (100, 16, 16), "float64") for name in ["eigh", "svd", "qr"]],
]


def operand(shape: tuple[int, ...], dtype: str) -> object:
    """Square ones are positive definite."""
    values = np.random.default_rng(1).random(shape, dtype="float32") - 0.5
    if len(shape) > 1 and shape[-1] == shape[-2]:
        values = (values + values.swapaxes(-1, -2)) / shape[-1] ** 0.5 + 3 * np.eye(shape[-1], dtype="float32")
    return values.astype(dtype)


def seconds(work: Callable[[], object], wait: Callable[[], object]) -> float:
    """The best of three bursts, each as long as one timed call says will fill a third of the time."""

    def burst(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            work()
        wait()
        return (time.perf_counter() - start) / count

    count = max(1, min(200, int(SECONDS_EACH / 3 / burst(1))))
    return min(burst(count) for _ in range(3))


def prepare(names: list[str]) -> Iterator[Callable[[], str]]:
    """Run each row once and compare its results, and give the function that times it."""
    for name, shape, dtype in ROWS:
        if names and name not in names:
            continue
        values = operand(shape, dtype)
        array = dpnp.asarray(values, device="gpu")
        ours, theirs = partial(OPERATIONS[name], dpnp, array), partial(OPERATIONS[name], cupy, cupy.asarray(values))
        got, expected = ours().asnumpy(), cupy.asnumpy(theirs())
        difference = np.abs(got - expected).max() / np.abs(expected).max()
        label = f"{name:9} {' x '.join(map(str, shape)):15} {dtype:11}"
        assert difference < 100 * np.finfo(dtype).eps * max(shape[-1] ** 0.5 * (dtype != "float16"), 0.05), label
        yield partial(row, label, (ours, array.sycl_queue.wait), (theirs, cupy.cuda.runtime.deviceSynchronize))


def row(label: str, *sides: tuple[Callable[[], object], Callable[[], object]]) -> str:
    ours, theirs = (seconds(*side) for side in sides)
    return f"{label} dpnp {ours * 1e3:9.3f} ms   CuPy {theirs * 1e3:9.3f} ms   ratio {ours / theirs:6.2f}"


if __name__ == "__main__":
    for timer in prepare(sys.argv[1:]):
        print(timer(), flush=True)
