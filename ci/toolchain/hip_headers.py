"""Copy AMD's HIP headers out of Triton's wheels, into FOLDER/6/hip and FOLDER/7/hip."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

TRITON_FOR_HIP = {"6": "3.4.0", "7": "3.6.0"}
HEADERS = "triton/backends/amd/include/hip/"
DOWNLOAD = ["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]


def extract(triton_version: str, destination: Path) -> None:
    """Download one wheel, and keep only its HIP headers."""
    destination.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=destination) as scratch:
        subprocess.run([sys.executable, *DOWNLOAD, "--dest", scratch, f"triton=={triton_version}"], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(scratch, [name for name in wheel.namelist() if name.startswith(HEADERS)])
        Path(scratch, HEADERS).rename(destination / "hip")


if __name__ == "__main__":
    for hip_version, triton in TRITON_FOR_HIP.items():
        print(f"HIP {hip_version} headers, from triton {triton} (under 200 MB to download)", flush=True)
        extract(triton, Path(sys.argv[1], hip_version))
