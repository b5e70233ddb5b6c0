"""Times dpnp beside CuPy, and beside the floor that dpnp itself sets. arrays.py and library_calls.py give the rows.

The floor is the larger of two times: the host's, over a driver and math libraries that do nothing, and the GPU's, for
the kernels and copies that dpnp asks for. The "driver" column is the time that dpnp's thread spends in NVIDIA's code, waits
included, and "+driver" adds that to the host's. It counts whatever calls Urox makes, so it is a bound only for those.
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

SERVER = "UROX_FLOORS_SERVER"
BURST_SECONDS = 0.025
COMPILER = ["cc", "-O2", "-shared", "-fPIC", "-xc"]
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


class OtherProcess:
    """This program again, with other settings."""

    def __init__(self, **settings: str) -> None:
        command, pipe = [sys.executable, *sys.argv], subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=os.environ | settings | {SERVER: "1"}, stdin=pipe, stdout=pipe, text=True
        )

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


class IdleSide(OtherProcess):
    """Its driver and math libraries do nothing."""

    def __init__(self, driver: Path, folder: Path) -> None:
        names = ("".join(parts) for lists in IDLE_NAMES for parts in product(*map(str.split, lists)))
        source = "".join(f"int {name}() {{ return 0; }}\n" for name in names)
        subprocess.run([*COMPILER, "-", "-o", folder / "libcublas.so.12"], input=source, text=True, check=True)
        for name in ["libcufft.so.11", "libcusolver.so.11"]:
            (folder / name).symlink_to("libcublas.so.12")
        path = f"{folder}:{driver}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        super().__init__(UROX_FAKE_DO_NOTHING="1", UROX_FAKE_DEVICES="sm_90/80GiB", LD_LIBRARY_PATH=path)


class DriverSide(OtherProcess):
    """Gives only the time that it spends in NVIDIA's code."""

    def __init__(self, folder: Path) -> None:
        library, self.total = folder / "driver_time.so", folder / "nanoseconds"
        subprocess.run([*COMPILER, Path(__file__).with_name("driver_time.c"), "-o", library], check=True)
        self.total.write_bytes(bytes(8))
        super().__init__(LD_AUDIT=str(library), UROX_DRIVER_TIME=str(self.total))

    def seconds(self, count: int) -> float:
        before = int.from_bytes(self.total.read_bytes(), sys.byteorder)
        super().seconds(count)
        return (int.from_bytes(self.total.read_bytes(), sys.byteorder) - before) / 1e9 / count


def medians(ours: Side, theirs: Side, idle: IdleSide, driver: DriverSide, rounds: int) -> list[float]:
    """The sides take turns, so that a change in the machine's speed reaches them all."""
    sides: list[Side | OtherProcess] = [ours, theirs, idle, driver]
    for side in sides:
        side.seconds(1)
    count, their_count = (max(1, int(BURST_SECONDS / side.seconds(1))) for side in [ours, theirs])
    turns = [[side.seconds(their_count if side is theirs else count) for side in sides] for _ in range(rounds)]
    return [1e6 * median(times) for times in zip(*turns, strict=True)]


def show(label: str, *cells: float | str) -> None:
    print(f"{label:34}", *(f"{cell:>10}" if isinstance(cell, str) else f"{cell:10.2f}" for cell in cells), flush=True)


def compare(rows: Sequence[Row], idle: IdleSide, driver: DriverSide, rounds: int) -> None:
    cupy, timed = import_module("cupy"), []
    show("microseconds", "dpnp", "CuPy", "host", "driver", "dpnp/CuPy")
    for row in rows:
        idle.send(row.label)
        driver.send(row.label)
        ours, theirs = Side(row, dpnp), Side(row, cupy)
        got, expected = ours.result.asnumpy(), cupy.asnumpy(theirs.result)
        assert np.abs(got - expected).max() <= row.tolerance * np.abs(expected).max(), f"{row.label} is wrong"
        whole, peer, host, inside = medians(ours, theirs, idle, driver, rounds)
        show(row.label, whole, peer, host, inside, whole / peer)
        timed.append((row.label, ours, whole, peer, host, inside))

    # A profiler slows every later launch, so this comes last.
    profiler, ratios = Profiler(), []
    show("\nmicroseconds", "GPU", "dpnp/floor", "+driver", "floor/CuPy", "longest on the GPU")
    for label, ours, whole, peer, host, inside in timed:
        busy, longest = profiler.microseconds(partial(ours.seconds, 1))
        floor, with_driver = max(host, busy), max(host + inside, busy)
        show(label, busy, whole / floor, whole / with_driver, floor / peer, longest)
        ratios.append((whole / peer, floor / peer, with_driver / peer))
    whole, floor, with_driver = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nAs geometric means of CuPy's time: dpnp {whole:.2f}, its floor {floor:.2f}, +driver {with_driver:.2f}")


def main(rows: Sequence[Row]) -> None:
    if SERVER in os.environ:
        return OtherProcess.serve(rows)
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
        idle, driver = IdleSide(options.fake_driver, Path(folder)), DriverSide(Path(folder))
        with idle.process, driver.process:
            compare(chosen, idle, driver, options.rounds)
