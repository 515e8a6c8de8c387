"""Compiles a folder of generated code to a shared library, and calls it on NumPy arrays."""

from __future__ import annotations

import ctypes
import json
import math
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ALIGNMENT = 64
GARBAGE = 0xFF


class StatusError(Exception):
    """A model returned a failure status."""


class Context(ctypes.Structure):
    """onnx2cpp_context."""

    _fields_ = [
        (name, ctypes.c_void_p)
        for name in ("workspace", "state", "weights", "parallel_for", "profile", "user")
    ] + [("seed", ctypes.c_uint64)]


def aligned_bytes(size: int, value: int) -> Array:
    block = np.full(size + ALIGNMENT, value, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def pointers(arrays: Sequence[Array]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class SharedLibrary:
    """One model with its memory. `compiler` is a command, with any flags and further sources."""

    def __init__(self, manifest: Path, compiler: Sequence[str | Path]) -> None:
        self.manifest = json.loads(manifest.read_text("utf-8"))
        folder, library = manifest.parent, manifest.resolve().with_suffix(".so")
        code = [folder / name for name in self.manifest["files"] if name.endswith((".cpp", ".o"))]
        subprocess.run([*compiler, "-O2", "-fPIC", "-shared", "-I", folder, *code, "-o", library], check=True)
        self.invoke = ctypes.CDLL(str(library))[f"{self.manifest['name']}_invoke"]

        self.workspace = aligned_bytes(self.manifest["workspace_bytes"], GARBAGE)
        self.state = aligned_bytes(self.manifest["state_bytes"], 0)
        self.context = Context(self.workspace.ctypes.data, self.state.ctypes.data)
        if self.manifest["weights_file"]:
            self.weights = np.memmap(folder / self.manifest["weights_file"], mode="r")
            self.context.weights = self.weights.ctypes.data

    def reset(self) -> None:
        self.state[:] = 0

    def run(self, feeds: dict[str, Array]) -> list[Array]:
        dims = {dim["name"]: 0 for dim in self.manifest["dims"]}
        inputs = []
        for port in self.manifest["inputs"]:
            inputs.append(np.asarray(feeds[port["name"]], port["type"], order="C"))
            for extent, size in zip(port["shape"], inputs[-1].shape, strict=True):
                if extent in dims:
                    dims[extent] = size
                elif extent != size:
                    raise ValueError(f"{port['name']} is {port['shape']}, not {inputs[-1].shape}")
        outputs = [aligned_bytes(port["bytes"], GARBAGE) for port in self.manifest["outputs"]]
        slots = np.array(list(dims.values()), np.int64)
        status = self.invoke(ctypes.byref(self.context), pointers(inputs), pointers(outputs), slots.ctypes)
        if status != 0:
            raise StatusError(status)

        dims = dict(zip(dims, slots.tolist(), strict=True))
        results = []
        for port, memory in zip(self.manifest["outputs"], outputs, strict=True):
            shape = [dims.get(extent, extent) for extent in port["shape"]]
            results.append(memory.view(port["type"])[: math.prod(shape)].reshape(shape))
        return results
