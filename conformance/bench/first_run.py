"""Times some everyday dpnp code, of 25 kernels. For a first run, give UROX_CACHE_DIR and CUDA_CACHE_PATH new folders."""

import time
from importlib import import_module
from typing import Any

np: Any = import_module("numpy")
dpnp: Any = import_module("dpnp")


def work(library: Any, x: Any) -> list[float]:  # noqa: ANN401 - modules that have no types
    scores = (x - x.mean(axis=0)) / x.std(axis=0)
    weights = library.exp(scores - scores.max(axis=1, keepdims=True))
    chances = weights / weights.sum(axis=1, keepdims=True)
    loss, classes = -library.log(chances[:, 0]).sum(), library.argmax(chances, axis=1)
    sums = library.cumsum(library.where(scores > 0, scores, 0.01 * scores), axis=1)
    ranked = library.tanh(library.sort(sums[:, -1])) + library.arange(64, dtype="f4")
    return [float(loss), float(classes[3]), float(ranked[5])]


if __name__ == "__main__":
    values = np.random.default_rng(1).random((64, 32), dtype="f4")
    uploaded = dpnp.asarray(values)
    uploaded.sycl_queue.wait()
    start = time.perf_counter()
    results = work(dpnp, uploaded)
    seconds = time.perf_counter() - start
    assert np.allclose(results, work(np, values), rtol=1e-4), results
    print(f"{seconds:.3f} s")
