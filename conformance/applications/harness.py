"""Runs an application's cases, each of which compares the GPU's answer with the CPU's."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

np: Any = import_module("numpy")

# The fake GPU interprets kernels, so it gets the smallest problems that still reach the same code.
SIMULATED = "UROX_TEST_SIMULATED" in os.environ

Case = Callable[[], None]
Array = Any


def expect_close(got: Array, expected: Array, tolerance: float) -> None:
    """Fail unless every difference is within `tolerance` of the largest expected value."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape, f"the shape is {got.shape}, not {expected.shape}"
    error = np.abs(got - expected).max() / np.abs(expected).max()
    print(f"  error {error:.1e}")
    assert error <= tolerance, f"the error is {error:.1e}, and {tolerance:.0e} is allowed"


def passes(name: str, case: Case) -> bool:
    print(name, flush=True)
    start = time.monotonic()
    try:
        case()
    except Exception:  # noqa: BLE001 - whatever an application raises fails this case alone
        print(f"FAILED {name}: {traceback.format_exc()}", flush=True)
        return False
    print(f"  ok in {time.monotonic() - start:.1f} s", flush=True)
    return True


def main(cases: Mapping[str, Case]) -> None:
    """Run the cases whose names start with an argument, or all of them, and exit."""
    prefixes = tuple(sys.argv[1:]) or ("",)
    outcomes = [passes(name, case) for name, case in cases.items() if name.startswith(prefixes)]
    if not outcomes:
        sys.exit(f"no case's name starts so; they are {', '.join(cases)}")
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed, 0 skipped")
    sys.exit(not all(outcomes))
