"""Just before dpctl is imported, sets what Intel's runtime needs in order to show it an NVIDIA GPU and the CPU.

urox.pth imports this module whenever Python starts, so until then it imports and changes nothing.
"""

import os
import sys


def _prefix_of(package_file: str) -> str:
    """The prefix of PREFIX/lib/pythonX.Y/site-packages/PACKAGE/FILE, which is how dpctl finds libsycl too."""
    return os.path.realpath(os.path.join(os.path.dirname(package_file), *[os.pardir] * 4))


def _prepare_for_dpctl() -> None:
    import json
    import subprocess
    from importlib.machinery import PathFinder

    urox = os.path.join(_prefix_of(__file__), "bin", "urox")
    dpctl = PathFinder.find_spec("dpctl")
    # Both are laid out otherwise by `pip install --target`, where `urox run` does this job.
    if dpctl is None or dpctl.origin is None or not os.path.exists(urox):
        return
    answer = subprocess.run([urox, "dpctl-settings", _prefix_of(dpctl.origin)], stdout=subprocess.PIPE, check=False)
    # If it fails it has said why, and dpctl's other devices must still work.
    os.environ.update(json.loads(answer.stdout or "{}"))
    _advise_on_missing_devices(urox)


def _stand_before_onemkl() -> None:
    """Extensions bind to the first global library that has a symbol, so this must come before those that use oneMKL."""
    import ctypes

    entry = os.path.join(_prefix_of(__file__), "lib", "urox", "liburox_mkl.so")
    if os.path.exists(entry):
        ctypes.CDLL(entry, os.RTLD_GLOBAL)


def _advise_on_missing_devices(urox: str) -> None:
    import subprocess
    from types import TracebackType

    show = sys.excepthook

    def show_and_advise(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        show(kind, error, trace)
        if kind.__name__ == "SyclDeviceCreationError" or "SYCL Device could not be created" in str(error):
            print("\nurox: dpctl found no such device. This is what `urox doctor` finds:", file=sys.stderr, flush=True)
            subprocess.run([urox, "doctor", sys.executable], stdout=2, check=False)

    sys.excepthook = show_and_advise


class _ImportWatcher:
    """A finder that finds nothing."""

    has_seen_dpctl = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("dpctl", "dpnp", "daal4py", "onedal", "cyllama"):
            _stand_before_onemkl()
        if name == "dpctl" and not self.has_seen_dpctl:
            self.has_seen_dpctl = True
            _prepare_for_dpctl()


sys.meta_path.insert(0, _ImportWatcher())
