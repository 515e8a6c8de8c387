"""Measures a contender's start-up time and memory, without Python's part. It needs a fresh process."""

from __future__ import annotations

import ctypes
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.runners import Feeds, Runner, aligned_copies

RESET_PEAK = "5"  # See clear_refs in proc(5).


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


@dataclass
class Footprint:
    seconds: float = 0
    memory_bytes: int = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Adds the time of the block, and the most that it adds to the resident memory."""
        ctypes.CDLL(None).malloc_trim(0)  # Memory that Python has freed would be had for nothing.
        Path("/proc/self/clear_refs").write_text(RESET_PEAK)
        before, start = resident_bytes("VmRSS"), time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start
        self.memory_bytes += resident_bytes("VmHWM") - before


def first_result(kind: type[Runner], path: Path, threads: int, feeds: Feeds) -> Footprint:
    """The cost of loading the native library, loading the model and running it once."""
    footprint, library = Footprint(), kind.library(path)
    aligned_copies(feeds)  # NumPy is slow the first time.
    with footprint.counting():
        ctypes.CDLL(str(library))
    kind.import_bindings()
    with footprint.counting():
        runner = kind(path, threads)  # Named, so that its end is not timed.
        runner.run(feeds)
    return footprint
