"""List the platforms, then compute on the default device as a user of dpctl would."""

import importlib
import math
from pathlib import Path

dpctl = importlib.import_module("dpctl")
dpctl.lsplatform()

# From dpctl 0.22 the arrays are in dpnp.
tensor = importlib.import_module("dpctl.tensor" if dpctl.__version__.startswith("0.21") else "dpnp.tensor")
angles = tensor.arange(100, dtype="f8")
total = float(tensor.sum(tensor.sin(angles)))
assert math.isclose(total, sum(map(math.sin, range(100))), abs_tol=1e-9), total
print("oneMKL's calls are offered:", "liburox_mkl.so" in Path("/proc/self/maps").read_text())
print(f"dpctl {dpctl.__version__} computed on {angles.sycl_device.name}")
