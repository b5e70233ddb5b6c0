"""Compares dpnp's linear algebra and distributions with NumPy's. Usage: urox run python dpnp_cases.py [CASE...]"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from harness import SIMULATED, Case, expect_close, main, np

dpnp: Any = import_module("dpnp")
stats: Any = import_module("scipy.stats")

ORDER = 12 if SIMULATED else 300
SAMPLES = 2000 if SIMULATED else 200_000
TOLERANCES = {"float32": 2e-3, "float64": 1e-9, "complex128": 1e-9}

# Each takes a library and a positive definite matrix. Factors that are not unique are multiplied out.
ALGEBRA: dict[str, Callable[[Any, Any], Any]] = {
    "matmul": lambda library, a: a @ a,
    "cholesky": lambda library, a: library.linalg.cholesky(a),
    "cholesky_batch": lambda library, a: library.linalg.cholesky(library.stack([a, 2 * a])),
    "solve": lambda library, a: library.linalg.solve(a, a[::-1, :3]),
    "inv": lambda library, a: library.linalg.inv(a),
    "inv_batch": lambda library, a: library.linalg.inv(library.stack([a, a[::-1]])),
    "slogdet": lambda library, a: library.linalg.slogdet(a)[1],
    "qr": lambda library, a: library.matmul(*library.linalg.qr(a)),
    "svd": lambda library, a: library.linalg.svd(a)[1],
    "eigh": lambda library, a: library.linalg.eigh(a)[0],
    "lstsq": lambda library, a: library.linalg.lstsq(a[:, :5], a[:, 6])[0],
}

# Two are left out. oneMKL hands its `weibull` kernel the shape where the reciprocal belongs,
# and dpnp's `vonmises` is wrong on the CPU too.
DISTRIBUTIONS: dict[str, tuple[float, ...]] = {
    "beta": (2.5, 0.8),
    "binomial": (30, 0.3),
    "chisquare": (5,),
    "exponential": (2.0,),
    "f": (6.0, 9.0),
    "gamma": (2.5, 1.5),
    "geometric": (0.3,),
    "gumbel": (1.0, 2.0),
    "hypergeometric": (20, 15, 10),
    "laplace": (1.0, 2.0),
    "logistic": (1.0, 2.0),
    "lognormal": (0.5, 0.7),
    "negative_binomial": (5, 0.4),
    "normal": (1.0, 2.0),
    "pareto": (3.0,),
    "poisson": (4.0,),
    "power": (3.0,),
    "randint": (3, 40),
    "rayleigh": (2.0,),
    "standard_cauchy": (),
    "standard_t": (5.0,),
    "triangular": (1.0, 2.0, 5.0),
    "uniform": (1.0, 3.0),
    "wald": (2.0, 3.0),
    "zipf": (2.5,),
}
# On every device, dpnp starts these two from another value than NumPy does.
SHIFTS = {"geometric": -1, "pareto": 1}


def algebra(operation: Callable[[Any, Any], Any], dtype: str) -> None:
    real, imaginary = np.random.default_rng(4).normal(size=(2, ORDER, ORDER))
    root = real + 1j * imaginary if dtype.startswith("complex") else real
    matrix = (root @ root.conj().T / ORDER + np.eye(ORDER)).astype(dtype)
    got = operation(dpnp, dpnp.asarray(matrix, device="gpu"))
    expect_close(got.asnumpy(), operation(np, matrix), TOLERANCES[dtype])


def low_rank(dtype: str) -> None:
    """cuSOLVER's usual routine gets the eigenvectors of these wrong."""
    for order in [9, 33] if SIMULATED else range(5, 41):
        for matrix in np.ones((order, order), dtype), (np.indices((order, order)).sum(0) % 2).astype(dtype):
            values, vectors = (it.asnumpy() for it in dpnp.linalg.eigh(dpnp.asarray(matrix, device="gpu")))
            products = [vectors * values @ vectors.conj().T, vectors @ vectors.conj().T]
            expect_close(products, [matrix, np.eye(order)], 100 * order * np.finfo(dtype).eps)


def distribution(name: str, parameters: tuple[float, ...]) -> None:
    """Both generators are seeded, so the test gives the same answer each time."""
    dpnp.random.seed(5)
    got = getattr(dpnp.random, name)(*parameters, size=SAMPLES)
    assert got.sycl_device.is_gpu, f"the samples are on {got.sycl_device.name}"
    expected = getattr(np.random.RandomState(6), name)(*parameters, size=SAMPLES) + SHIFTS.get(name, 0)
    chance = stats.ks_2samp(got.asnumpy(), expected, method="asymp").pvalue
    assert chance > 1e-5, f"the mean is {got.asnumpy().mean():.3f}, and NumPy's {expected.mean():.3f}"


def cases() -> dict[str, Case]:
    dtypes = ["float64"] if SIMULATED else list(TOLERANCES)
    found: dict[str, Case] = {
        f"linalg/{dtype}/{name}": partial(algebra, operation, dtype)
        for dtype in dtypes
        for name, operation in ALGEBRA.items()
    }
    found |= {f"linalg/{dtype}/low_rank": partial(low_rank, dtype) for dtype in dtypes}
    return found | {f"random/{name}": partial(distribution, name, it) for name, it in DISTRIBUTIONS.items()}


if __name__ == "__main__":
    main(cases())
