"""What every contender's runner does, and the runner of generated code. peers.py has the others."""

from __future__ import annotations

import ctypes
import json
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]
ALIGNMENT = 64
MIN_CALLS = 3


class Runner(ABC):
    """Runs one model, in a process of its own."""

    @abstractmethod
    def __init__(self, path: Path, threads: int) -> None: ...

    @abstractmethod
    def run(self, feeds: Feeds) -> list[Array]:
        """The model's outputs."""

    @abstractmethod
    def best_seconds(self, budget: float) -> float:
        """Repeats the last run for about `budget` seconds, and gives the shortest time so far."""

    @staticmethod
    @abstractmethod
    def library(path: Path) -> Path:
        """The native library that a process loads to run the model."""

    @staticmethod
    @abstractmethod
    def import_bindings() -> object:
        """Imports what only a caller in Python needs."""

    @staticmethod
    @abstractmethod
    def shipped_files(path: Path) -> list[Path]:
        """What a native program has to ship to run the model."""


def aligned_zeros(count: int, dtype: DTypeLike) -> Array:
    size = count * np.dtype(dtype).itemsize
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size].view(dtype)


def aligned_copies(feeds: Feeds) -> Feeds:
    copies = {name: aligned_zeros(a.size, a.dtype).reshape(a.shape) for name, a in feeds.items()}
    for name, copy in copies.items():
        copy[...] = feeds[name]
    return copies


class Generated(Runner):
    """Generated code, in a library with timing_loop.c, beside its manifest."""

    def __init__(self, path: Path, threads: int) -> None:
        self.manifest = json.loads(path.with_suffix(".json").read_text())
        self.code = ctypes.CDLL(str(path))
        if threads > 1 and self.code.start_pool(threads) != threads:
            raise RuntimeError(f"the pool could not start {threads} threads")
        self.best = math.inf
        self.workspace = aligned_zeros(max(self.manifest["workspace_bytes"], 1), np.uint8)
        self.dim_names = [dim["name"] for dim in self.manifest["dims"]]
        # These start at their maximum, which is what the outputs have room for.
        self.dims = np.array([dim["max"] for dim in self.manifest["dims"]], np.int64)
        self.outputs = [
            aligned_zeros(math.prod(self.shape_of(tensor)), tensor["type"])
            for tensor in self.manifest["outputs"]
        ]

    def shape_of(self, tensor: dict[str, Any]) -> list[int]:
        dims = dict(zip(self.dim_names, self.dims.tolist(), strict=True))
        return [dims.get(extent, extent) for extent in tensor["shape"]]

    def run(self, feeds: Feeds) -> list[Array]:
        copies = aligned_copies(feeds)
        self.inputs = [copies[tensor["name"]] for tensor in self.manifest["inputs"]]
        for tensor, array in zip(self.manifest["inputs"], self.inputs, strict=True):
            for extent, size in zip(tensor["shape"], array.shape, strict=False):
                if extent in self.dim_names:
                    self.dims[self.dim_names.index(extent)] = size
        self.time_calls(0, min_calls=1)
        shapes = map(self.shape_of, self.manifest["outputs"])
        return [
            flat[: math.prod(shape)].reshape(shape) for flat, shape in zip(self.outputs, shapes, strict=True)
        ]

    def best_seconds(self, budget: float) -> float:
        self.best = min(self.best, self.time_calls(budget, MIN_CALLS))
        return self.best

    def time_calls(self, budget: float, min_calls: int) -> float:
        inputs, outputs = (
            np.array([array.ctypes.data for array in arrays], np.uintp)
            for arrays in (self.inputs, self.outputs)
        )
        best = ctypes.c_double()
        status = self.code.time_calls(
            self.workspace.ctypes,
            inputs.ctypes,
            outputs.ctypes,
            self.dims.ctypes,
            ctypes.c_double(budget),
            min_calls,
            ctypes.byref(best),
        )
        if status != 0:
            raise RuntimeError(f"the generated code returned status {status}")
        return best.value

    @staticmethod
    def library(path: Path) -> Path:
        return path

    @staticmethod
    def import_bindings() -> object:
        return ctypes

    @staticmethod
    def shipped_files(path: Path) -> list[Path]:
        return [path]
