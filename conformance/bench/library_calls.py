"""Times dpnp's products, transforms and linear algebra, beside CuPy and beside dpnp's floor. Run it under `urox run`."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from floors import Row, main, np

Operation = Callable[[Any, Any], Any]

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
    *[(name, shape, "float32") for name in ["eigh", "svd"] for shape in [(1000, 3, 3), (32, 32)]],
]


@lru_cache(maxsize=1)
def operand(shape: tuple[int, ...], dtype: str) -> object:
    """Square ones are positive definite."""
    values = np.random.default_rng(1).random(shape, dtype="float32") - 0.5
    if len(shape) > 1 and shape[-1] == shape[-2]:
        values = (values + values.swapaxes(-1, -2)) / shape[-1] ** 0.5 + 3 * np.eye(shape[-1], dtype="float32")
    return values.astype(dtype)


def row(name: str, shape: tuple[int, ...], dtype: str) -> Row:
    return Row(
        f"{name} {'x'.join(map(str, shape))} {dtype}",
        lambda library: partial(OPERATIONS[name], library, library.asarray(operand(shape, dtype))),
        100 * np.finfo(dtype).eps * max(shape[-1] ** 0.5 * (dtype != "float16"), 0.05),
    )


if __name__ == "__main__":
    main([row(*it) for it in ROWS])
