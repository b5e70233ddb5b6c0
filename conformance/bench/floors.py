"""Times dpnp beside CuPy, and beside the floor that dpnp itself sets. arrays.py and library_calls.py give the rows.

The floor is the larger of two times: the host's, over a driver and math libraries that do nothing, and the GPU's, for
the kernels and copies that dpnp asks for. Where dpnp waits for the GPU they hardly overlap, so their sum is shown too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from gpu_time import Profiler

np: Any = import_module("numpy")
dpnp: Any = import_module("dpnp")

IDLE = "UROX_FAKE_DO_NOTHING"
BURST_SECONDS = 0.025
BLAS = "gemv_v2 syrk_v2 trsm_v2 axpy_v2 scal_v2 trsmBatched getrfBatched getrsBatched getriBatched"
SOLVER = "getrf getrs potrf potrs potrfBatched geqrf orgqr ungqr syevd heevd syevj heevj gesvd"
# The parts of the names that Urox calls in NVIDIA's libraries.
IDLE_NAMES = [
    ["cublas", "Create_v2 SetStream_v2 SetPointerMode_v2 SetMathMode DotEx DotcEx GemmEx GemmStridedBatchedEx"],
    ["cublas", "S D C Z", BLAS],
    ["cusolverDn", "Create SetStream CreateSyevjInfo"],
    ["cusolverDn", "S D C Z", SOLVER],
    ["cusolverDn", "S D C Z", SOLVER, "_bufferSize"],
    ["cufft", "Create Destroy SetAutoAllocation SetStream SetWorkArea MakePlanMany64"],
    ["cufftExec", "C2C R2C C2R Z2Z D2Z Z2D"],
]


class Row(NamedTuple):
    label: str
    # Puts the operands in an array library, and gives the work.
    prepare: Callable[[Any], Callable[[], Any]]
    # Of a difference from CuPy's result, as a share of its largest value.
    tolerance: float


class Side:
    """One library's work, which has run once."""

    def __init__(self, row: Row, library: Any) -> None:  # noqa: ANN401 - a module that has no types
        self.work = row.prepare(library)
        self.result = self.work()
        self.wait = self.result.sycl_queue.wait if library is dpnp else library.cuda.runtime.deviceSynchronize

    def seconds(self, count: int) -> float:
        self.wait()
        start = time.perf_counter()
        for _ in range(count):
            self.work()
        self.wait()
        return (time.perf_counter() - start) / count


class IdleSide:
    """This program again, in a process whose driver and math libraries do nothing."""

    def __init__(self, driver: Path, folder: Path) -> None:
        names = ("".join(parts) for lists in IDLE_NAMES for parts in product(*map(str.split, lists)))
        source = "".join(f"int {name}() {{ return 0; }}\n" for name in names)
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", str(folder / "libcublas.so.12")]
        subprocess.run(compiler, input=source, text=True, check=True)
        for name in ["libcufft.so.11", "libcusolver.so.11"]:
            (folder / name).symlink_to("libcublas.so.12")
        path = f"{folder}:{driver}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        settings = os.environ | {IDLE: "1", "UROX_FAKE_DEVICES": "sm_90/80GiB", "LD_LIBRARY_PATH": path}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([sys.executable, *sys.argv], env=settings, stdin=pipe, stdout=pipe, text=True)

    def send(self, line: object) -> None:
        print(line, file=self.process.stdin, flush=True)

    def seconds(self, count: int) -> float:
        assert self.process.stdout
        self.send(count)
        return float(self.process.stdout.readline())

    @staticmethod
    def serve(rows: Sequence[Row]) -> None:
        """A label chooses the row, and a number asks for a burst."""
        for line in map(str.strip, sys.stdin):
            if not line.isdigit():
                side = Side(next(row for row in rows if row.label == line), dpnp)
            else:
                print(side.seconds(int(line)), flush=True)


def medians(sides: Sequence[Side | IdleSide], rounds: int) -> list[float]:
    """The sides take turns, so that a change in the machine's speed reaches them all."""
    counts = [max(1, int(BURST_SECONDS / side.seconds(1))) for side in sides]
    turns = [[side.seconds(count) for side, count in zip(sides, counts, strict=True)] for _ in range(rounds)]
    return list(map(median, zip(*turns, strict=True)))


def show(label: str, *cells: float | str) -> None:
    print(f"{label:34}", *(f"{cell:>10}" if isinstance(cell, str) else f"{cell:10.2f}" for cell in cells), flush=True)


def compare(rows: Sequence[Row], idle: IdleSide, rounds: int) -> None:
    cupy, timed = import_module("cupy"), []
    show("microseconds", "dpnp", "CuPy", "host", "dpnp/CuPy")
    for row in rows:
        idle.send(row.label)
        ours, theirs = Side(row, dpnp), Side(row, cupy)
        got, expected = ours.result.asnumpy(), cupy.asnumpy(theirs.result)
        assert np.abs(got - expected).max() <= row.tolerance * np.abs(expected).max(), f"{row.label} is wrong"
        whole, peer, host = (1e6 * seconds for seconds in medians([ours, theirs, idle], rounds))
        show(row.label, whole, peer, host, whole / peer)
        timed.append((row.label, ours, whole, peer, host))

    # A profiler slows every later launch, so this comes last.
    profiler, ratios = Profiler(), []
    show("\nmicroseconds", "GPU", "host+GPU", "dpnp/floor", "floor/CuPy", "longest on the GPU")
    for label, ours, whole, peer, host in timed:
        busy, longest = profiler.microseconds(partial(ours.seconds, 1))
        floor = max(host, busy)
        show(label, busy, host + busy, whole / floor, floor / peer, longest)
        ratios.append((whole / peer, floor / peer))
    whole, floor = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nAs geometric means, dpnp takes {whole:.2f} times CuPy's time, and its floor is {floor:.2f} times.")


def main(rows: Sequence[Row]) -> None:
    if IDLE in os.environ:
        return IdleSide.serve(rows)
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    fake = Path(__file__).parents[2] / "target/test-drivers/cuda"
    parser.add_argument("--fake-driver", type=Path, default=fake, help="from `cargo xtask dist driver-cuda`")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("prefixes", nargs="*", default=[""], help="of the rows to run")
    options = parser.parse_args()
    if not (options.fake_driver / "libcuda.so.1").exists():
        parser.error(f"{options.fake_driver} has no libcuda.so.1; run `cargo xtask dist driver-cuda`")
    chosen = [row for row in rows if row.label.startswith(tuple(options.prefixes))]
    if not chosen:
        parser.error("no row's label starts so")
    with tempfile.TemporaryDirectory() as folder:
        idle = IdleSide(options.fake_driver, Path(folder))
        with idle.process:
            compare(chosen, idle, options.rounds)
