"""Compares the oneMKL calls that Urox serves with oneMKL's on the CPU. Usage: urox run python onemkl_cases.py [CASE...]

On the fake GPU, doubles stand in for NVIDIA's libraries.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from harness import SIMULATED, main

HERE = Path(__file__).parent
LIBRARIES = Path(sys.prefix, "lib")
# Where `cargo xtask setup` puts the compiler, and oneMKL's headers.
TOOLCHAIN = Path(sys.prefix).parents[1]
HEADERS = [f"-I{TOOLCHAIN}/envs/mkl-headers/{package}/include" for package in ["mkl-include", "onemkl-sycl-include"]]
FOLDER = tempfile.TemporaryDirectory()
BUILT = Path(FOLDER.name)
UROX = Path(os.environ["LD_PRELOAD"].split(":")[-1]).parents[1] / "bin/urox"

PRODUCT = "import dpnp; a = dpnp.arange(4.0, device='gpu').reshape(2, 2); assert float((a @ a @ a).sum()) == 78"
TRANSFORM = "import dpnp; assert dpnp.fft.fft(dpnp.ones(4, device='gpu')).asnumpy().tolist() == [4, 0, 0, 0]"


def run(*command: object, **settings: str) -> str:
    """Fail unless it succeeds, and give what it printed."""
    path = f"{BUILT}:{LIBRARIES}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    environment = os.environ | {"LD_LIBRARY_PATH": path, "MKL_NUM_THREADS": "1"} | settings
    ran = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, f"it ended with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
    return ran.stdout + ran.stderr


def compile_cpp(source: str, output: str, *options: object) -> None:
    libraries = [LIBRARIES / f"libmkl_{name}.so.2" for name in ["intel_ilp64", "sequential", "core"]]
    flags = ["-std=c++20", "-O0", "-w", "-fp-model=precise", "-DMKL_ILP64", *HEADERS, "-Wl,--no-as-needed"]
    configuration = str(TOOLCHAIN / "bin/x86_64-conda-linux-gnu-icpx.cfg")
    command = [TOOLCHAIN / "bin/icpx", *flags, HERE / "onemkl" / source, "-o", BUILT / output, *options, *libraries]
    run(*command, ICPXCFG=configuration, LD_PRELOAD="")


@cache
def provide_libraries() -> None:
    if SIMULATED:
        files = (Path(folder, "libcuda.so.1") for folder in os.environ["LD_LIBRARY_PATH"].split(":"))
        driver = next(file for file in files if file.exists())
        compile_cpp("doubles.cpp", "libcublas.so.12", "-shared", "-fPIC", driver)
        for name in ["libcufft.so.11", "libcusolver.so.11"]:
            (BUILT / name).symlink_to("libcublas.so.12")


@cache
def reference() -> tuple[Path, Path]:
    """The program, and the results that it gets on the CPU device, where Urox must leave every call to oneMKL."""
    domains = [LIBRARIES / f"libmkl_sycl_{name}.so.5" for name in ["blas", "lapack", "dft"]]
    compile_cpp("calls.cpp", "calls", f"-I{TOOLCHAIN}/include", f"-L{TOOLCHAIN}/lib", "-lsycl", *domains)
    run(UROX, "run", BUILT / "calls", "cpu", BUILT / "results", ONEAPI_DEVICE_SELECTOR="*:*", UROX_SPIRV="auto")
    return BUILT / "calls", BUILT / "results"


def calls(platform: str) -> None:
    provide_libraries()
    program, results = reference()
    # A kernel of oneMKL's own would be compiled, and show in the statistics.
    printed = run(UROX, "run", "--stats", program, platform, results, ONEAPI_DEVICE_SELECTOR="*:gpu", UROX_SPIRV="on")
    assert " 0 failed" in printed and "oneMKL blas::" in printed and "oneapi::mkl" not in printed, printed


def statistics(script: str, **settings: str) -> str:
    provide_libraries()
    return run(UROX, "run", "--stats", sys.executable, "-c", script, **settings)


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


def inert() -> None:
    maps = run("cat", "/proc/self/maps")
    assert "liburox_mkl.so" in maps and "liburox_mkl_cuda" not in maps and "libgcc_s" not in maps, maps


if __name__ == "__main__":
    cases = {f"calls/{platform}": partial(calls, platform) for platform in ["spirv", "cuda"]}
    on_doubles = [refused, unusable] if SIMULATED else []
    main(cases | {case.__name__: case for case in [served, switched_off, inert, *on_doubles]})
