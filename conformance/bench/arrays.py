"""Times simple array operations in dpnp, beside CuPy and beside dpnp's floor. Run it under `urox run`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from floors import Row, main, np

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "a + a": lambda _, a: a + a,
    "a * 2.0": lambda _, a: a * 2.0,
    "sin": lambda library, a: library.sin(a),
    "sum": lambda library, a: library.sum(a),
    "sort": lambda library, a: library.sort(a),
}


def row(name: str, items: int) -> Row:
    values = np.random.default_rng(1).random(items, dtype="f4")
    return Row(f"{name} of {items}", lambda library: partial(OPERATIONS[name], library, library.asarray(values)), 1e-3)


if __name__ == "__main__":
    main([row(name, items) for items in [1024, 1 << 24] for name in OPERATIONS])
