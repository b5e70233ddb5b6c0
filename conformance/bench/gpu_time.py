"""Measures how long an NVIDIA GPU is busy, with CUPTI from `pip install nvidia-cuda-cupti`."""

import sys
from collections import Counter
from collections.abc import Callable
from ctypes import CDLL, CFUNCTYPE, POINTER, addressof, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

# From cupti_activity.h: the kinds of record, and the offsets of their fields.
COPY, FILL, KERNEL = 1, 2, 10
START, END, NAME = 16, 24, 104

Request = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
Completion = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


class Profiler:
    def __init__(self) -> None:
        files = (file for folder in sys.path for file in Path(folder).glob("nvidia/*/lib/libcupti.so.*"))
        self.cupti = CDLL(str(next(files, "libcupti.so")))
        self.buffers: list[object] = []
        self.spans: list[tuple[int, int, str]] = []
        self.callbacks = Request(self.lend), Completion(self.read)
        self.call("RegisterCallbacks", *self.callbacks)
        for kind in [COPY, FILL, KERNEL]:
            self.call("Enable", kind)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.cupti, f"cuptiActivity{name}")(*arguments):
            raise RuntimeError(f"cuptiActivity{name} gave status {status}")

    def lend(self, start: list[int], size: list[int], most_records: list[int]) -> None:
        self.buffers.append(buffer := (c_uint64 * (1 << 20))())
        start[0], size[0], most_records[0] = addressof(buffer), 8 * len(buffer), 0

    def read(self, _context: int, _stream: int, start: int, _size: int, filled: int) -> None:
        record = c_void_p()
        while self.cupti.cuptiActivityGetNextRecord(c_void_p(start), c_size_t(filled), byref(record)) == 0:
            at = record.value or 0
            name = c_char_p.from_address(at + NAME).value if c_uint32.from_address(at).value == KERNEL else None
            first, last = (c_uint64.from_address(at + offset).value for offset in [START, END])
            self.spans.append((first, last, name.decode() if name else "copies and fills"))

    def microseconds(self, work: Callable[[], object]) -> tuple[float, str]:
        """For work that waits for its end: the time in which anything ran, and what took most of it."""
        self.spans.clear()
        work()
        self.call("FlushAll", 1)
        busy, reached, totals = 0, 0, Counter[str]()
        for first, last, name in sorted(self.spans):
            busy, reached = busy + max(0, last - max(first, reached)), max(reached, last)
            totals[name] += last - first
        return busy / 1e3, "".join(f"{time / 1e3:.1f} in {name[:90]}" for name, time in totals.most_common(1))
