"""Compares the oneMKL calls that Urox serves with oneMKL's on the CPU. Usage: urox run python onemkl_cases.py [CASE...]

On the fake GPU, doubles stand in for NVIDIA's libraries.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from harness import SIMULATED, main

HERE = Path(__file__).parent
LIBRARIES = Path(sys.prefix, "lib")
# Where `cargo xtask setup` puts the compiler, and oneMKL's headers.
TOOLCHAIN = Path(sys.prefix).parents[1]
HEADERS = [TOOLCHAIN / f"envs/mkl-headers/{package}/include" for package in ["mkl-include", "onemkl-sycl-include"]]
FOLDER = tempfile.TemporaryDirectory()
BUILT = Path(FOLDER.name)
UROX = Path(os.environ["LD_PRELOAD"].split(":")[-1]).parents[1] / "bin/urox"

PRODUCT = "import dpnp; a = dpnp.arange(4.0, device='gpu').reshape(2, 2); assert float((a @ a @ a).sum()) == 78"
TRANSFORM = "import dpnp; assert dpnp.fft.fft(dpnp.ones(4, device='gpu')).asnumpy().tolist() == [4, 0, 0, 0]"


class Release(NamedTuple):
    headers: list[Path]
    libraries: Path
    # The numbers in the names of libsycl, of oneMKL's SYCL libraries and of its others.
    versions: tuple[int, int, int]


def release(year: int) -> Release:
    if year == 2025:
        return Release([*HEADERS, TOOLCHAIN / "include"], LIBRARIES, (8, 5, 2))
    prefix = Path(os.environ.get("UROX_TEST_MKL_2026", TOOLCHAIN / "envs/mkl-2026"))
    return Release([prefix / "include"], prefix / "lib", (9, 6, 3))


def run(*command: object, year: int = 2025, **settings: str) -> str:
    """Fail unless it succeeds, and give what it printed."""
    path = f"{BUILT}:{release(year).libraries}:{LIBRARIES}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    environment = os.environ | {"LD_LIBRARY_PATH": path, "MKL_NUM_THREADS": "1"} | settings
    ran = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, f"it ended with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
    return ran.stdout + ran.stderr


def compile_cpp(source: str | Path, output: str, *options: object, year: int = 2025) -> None:
    headers, folder, (*_, version) = release(year)
    libraries = [folder / f"libmkl_{name}.so.{version}" for name in ["intel_ilp64", "sequential", "core"]]
    flags = ["-std=c++20", "-O0", "-w", "-fp-model=precise", "-DMKL_ILP64", "-Wl,--no-as-needed"]
    flags += [f"-I{path}" for path in headers]
    configuration = str(TOOLCHAIN / "bin/x86_64-conda-linux-gnu-icpx.cfg")
    command = [TOOLCHAIN / "bin/icpx", *flags, HERE / "onemkl" / source, "-o", BUILT / output, *options, *libraries]
    run(*command, year=year, ICPXCFG=configuration, LD_PRELOAD="")


@cache
def provide_libraries() -> None:
    if SIMULATED:
        files = (Path(folder, "libcuda.so.1") for folder in os.environ["LD_LIBRARY_PATH"].split(":"))
        driver = next(file for file in files if file.exists())
        compile_cpp("doubles.cpp", "libcublas.so.12", "-shared", "-fPIC", driver)
        for name in ["libcufft.so.11", "libcusolver.so.11"]:
            (BUILT / name).symlink_to("libcublas.so.12")


def signatures() -> None:
    """Urox passes plain words, so only the doubles say what each function takes. NVIDIA's headers must agree."""
    provide_libraries()
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", BUILT / "libcublas.so.12").split()
    names = [name for name in exported if name.startswith(("cublas", "cufft", "cusolver"))]
    assert "cublasGemmEx" in names, exported
    lines = ['#include "signatures.hpp"', *(f"#define {name} double_{name}" for name in names)]
    lines += ['#include "doubles.cpp"', *(f"#undef {name}" for name in names)]
    lines += [f"static_assert(agree({name}, double_{name}));" for name in names]
    source = BUILT / "signatures.cpp"
    source.write_text("\n".join(lines))
    folders = [HERE / "onemkl", TOOLCHAIN / "envs/math-headers/targets/x86_64-linux/include"]
    compile_cpp(source, "signatures", "-fsyntax-only", *(f"-I{folder}" for folder in folders))


@cache
def program(stem: str, year: int) -> Path:
    _, folder, (sycl, version, _) = release(year)
    domains = [folder / f"libmkl_sycl_{name}.so.{version}" for name in ["blas", "lapack", "dft"]]
    runtime = (TOOLCHAIN / "lib" if year == 2025 else folder) / f"libsycl.so.{sycl}"
    compile_cpp(f"{stem}.cpp", f"{stem}-{year}", runtime, *domains, year=year)
    return BUILT / f"{stem}-{year}"


@cache
def reference() -> Path:
    """The results on the CPU device, where Urox must leave every call to oneMKL."""
    run(
        UROX,
        "run",
        program("calls", 2025),
        "cpu",
        BUILT / "results",
        year=2025,
        ONEAPI_DEVICE_SELECTOR="*:*",
        UROX_SPIRV="auto",
    )
    return BUILT / "results"


def calls(year: int, platform: str) -> None:
    provide_libraries()
    command = [UROX, "run", "--stats", program("calls", year), platform, reference()]
    # A kernel of oneMKL's own would be compiled, and show in the statistics.
    printed = run(*command, year=year, ONEAPI_DEVICE_SELECTOR="*:gpu", UROX_SPIRV="on")
    assert " 0 failed" in printed and "oneMKL blas::" in printed and "oneapi::mkl" not in printed, printed


def buffers() -> None:
    provide_libraries()
    run(UROX, "run", program("buffers", 2026), year=2026)


def statistics(script: str, **settings: str) -> str:
    provide_libraries()
    return run(UROX, "run", "--stats", sys.executable, "-c", script, year=2025, **settings)


def served() -> None:
    """Python loads oneMKL with RTLD_LOCAL."""
    printed = statistics(f"{PRODUCT}; {TRANSFORM}")
    assert "oneMKL blas::gemm<double>" in printed and "oneMKL dft::compute_forward" in printed, printed
    assert "urox:" not in printed, printed


def switched_off() -> None:
    assert "oneMKL blas" not in statistics(PRODUCT, UROX_MKL="off")


def refused() -> None:
    """What the libraries turn down reaches oneMKL's own kernels, and a descriptor is then committed there."""
    assert "oneMKL dft" not in statistics(f"{PRODUCT}; {TRANSFORM}", DOUBLES_REFUSE="1")


def unusable() -> None:
    printed = statistics(PRODUCT, DOUBLES_CANNOT_START="1")
    assert printed.count("since cuBLAS does not start") == 1 and "oneMKL blas" not in printed, printed


def starts_later() -> None:
    """As when the first product finds the GPU's memory full."""
    script = f"{PRODUCT}; import os; del os.environ['DOUBLES_CANNOT_START']; {PRODUCT}"
    assert "oneMKL blas::gemm<double>" in statistics(script, DOUBLES_CANNOT_START="1")


def inert() -> None:
    maps = run("cat", "/proc/self/maps")
    assert "liburox_mkl.so" in maps and "liburox_mkl_cuda" not in maps and "libgcc_s" not in maps, maps


if __name__ == "__main__":
    cases = {f"calls/{year}/{it}": partial(calls, year, it) for year in [2025, 2026] for it in ["spirv", "cuda"]}
    on_doubles = [signatures, refused, unusable, starts_later] if SIMULATED else []
    main(cases | {case.__name__: case for case in [buffers, served, switched_off, inert, *on_doubles]})
