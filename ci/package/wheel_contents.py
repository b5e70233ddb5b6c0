"""Hatchling's build hook: says which of Urox's files go where in the wheel, and builds them if nobody has."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPONENTS = ["loader", "cuda", "hip", "level_zero", "opencl", "mkl", "urox"]
# Intel's loader has the dynamic linker look for adapters in `lib`, where pip would overwrite another vendor's. The
# linker first tries these subfolders of any folder: one from glibc 2.33 on, and the other up to glibc 2.36.
SEARCHED_FIRST = ["glibc-hwcaps/x86-64-v2", "x86_64"]


class WheelContents(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # `cargo xtask package` sets both.
        folder = Path(os.environ.get("UROX_WHEEL_FOLDER") or self.build_from_source())
        platform = os.environ.get("UROX_WHEEL_PLATFORM", "linux_x86_64")
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
        build_data["shared_scripts"][str(folder / "bin/urox")] = "urox"

        # A wheel cannot hold links, and hatchling takes each source once, so every second name is a copy.
        self.scratch = tempfile.TemporaryDirectory()
        lib = Path(self.scratch.name)
        for_c_projects = shutil.ignore_patterns("pkgconfig", "cmake", "libur_loader.so")
        shutil.copytree(folder / "lib", lib / "urox", ignore=for_c_projects)
        for subfolder in SEARCHED_FIRST:
            shutil.copytree(folder / "lib/urox-gpu", lib / subfolder)
        # pip leaves behind a folder that held only folders.
        (lib / "glibc-hwcaps/urox.txt").write_text("Urox's wheel keeps its GPU adapters in x86-64-v2.\n")
        build_data["shared_data"][str(lib)] = "lib"

        notices = f"urox-{self.metadata.version}.dist-info/licenses/THIRD-PARTY-NOTICES"
        build_data["force_include"][str(folder / "THIRD-PARTY-NOTICES")] = notices

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def build_from_source(self) -> Path:
        if not (shutil.which("cargo") and shutil.which("cc")):
            raise SystemExit("Building Urox from source needs `cargo` (Rust 1.95 or later) and `cc` on the PATH")
        for task in [["dist", "--system-cc", *COMPONENTS], ["package", "--no-build", "folder"]]:
            subprocess.run(["cargo", "xtask", *task], cwd=self.root, check=True)
        return Path(self.root, f"target/packages/urox-{self.metadata.version}")
