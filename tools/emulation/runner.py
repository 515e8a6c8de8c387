"""Links generated models with runner.c, and calls them through it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches numpy the name "bfloat16")
import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from emulation.toolchains import HERE, CommandError, Toolchain, output_of
from generated import ALIGNMENT, StatusError

Array = NDArray[Any]
Manifest = dict[str, Any]
NULL_POINTER = -1  # In place of a size.
AT_START = -1  # In place of a slack.


@dataclass
class Reply:
    outputs: list[Array]
    dims: dict[str, int]
    stack_bytes: int  # Measured only on Arm.


def link(toolchain: Toolchain, headers: Sequence[Path], objects: Sequence[str | Path], program: Path) -> None:
    """The program's first argument is a model's position among the `headers`."""
    entries = [f"{header.stem}_invoke" for header in headers]
    table = program.with_name("models.c")
    table.write_text(
        "".join(f'#include "{header.resolve()}"\n' for header in headers)
        + f"__typeof__({entries[0]})* const models[] = {{{', '.join(entries)}}};\n"
    )
    sources: list[str | Path] = ["-x", "c", HERE / "runner.c", "-x", "c", table, "-x", "none"]
    output_of(
        *toolchain.linker, *toolchain.start_up, "-I", headers[0].parent, *sources, *objects, "-o", program
    )


def integers(*values: int) -> bytes:
    return np.array(values, "<i8").tobytes()


def element_type(port: Manifest) -> np.dtype[Any]:
    return np.dtype("uint8" if port["type"] == "string" else str(port["type"]))


def pack(array: Array) -> bytes:
    """Packs types of under a byte, as ONNX does."""
    return bytes(numpy_helper.from_array(array).raw_data)


def unpack(data: bytes, dtype: np.dtype[Any], shape: list[int]) -> Array:
    """`data` may have bytes to spare."""
    code = helper.np_dtype_to_tensor_dtype(dtype)
    size = len(pack(np.zeros(shape, dtype)))
    return numpy_helper.to_array(helper.make_tensor("", code, shape, data[:size], raw=True))


def write_request(
    manifest: Manifest, inputs: Sequence[Array | None], misaligned: bool, at_start: bool = False
) -> bytes:
    def slack(size: int) -> int:
        return AT_START if at_start else size

    dims = {dim["name"]: dim["min"] * dim["from_caller"] for dim in manifest["dims"]}
    tensors = integers(len(inputs))
    for port, array in zip(manifest["inputs"], inputs, strict=True):
        if array is None:
            tensors += integers(NULL_POINTER, 0)
            continue
        if array.dtype != element_type(port):
            raise TypeError(f"{port['name']} is {port['type']}, not {array.dtype}")
        dims.update(
            {name: size for name, size in zip(port["shape"], array.shape, strict=True) if name in dims}
        )
        data = pack(array)
        tensors += integers(len(data), slack(array.itemsize * misaligned)) + data
    tensors += integers(len(manifest["outputs"]))
    for port in manifest["outputs"]:
        tensors += integers(port["bytes"], slack(element_type(port).itemsize * misaligned))
    workspace = manifest["workspace_bytes"]
    return integers(len(dims), *dims.values(), workspace, slack(-workspace % ALIGNMENT)) + tensors


def read_reply(manifest: Manifest, data: bytes) -> Reply:
    names = [dim["name"] for dim in manifest["dims"]]
    status, stack_bytes, *sizes = np.frombuffer(data, "<i8", 2 + len(names)).tolist()
    if status != 0:
        raise StatusError(status)
    reply, offset = Reply([], dict(zip(names, sizes, strict=True)), stack_bytes), 8 * (2 + len(names))
    for port in manifest["outputs"]:
        shape = [reply.dims.get(extent, extent) for extent in port["shape"]]
        reply.outputs.append(unpack(data[offset:], element_type(port), shape))
        offset += port["bytes"]
    return reply


def call(
    command: Sequence[str | Path],
    manifest: Manifest,
    inputs: Sequence[Array | None],
    misaligned: bool = False,
    plugin: str | None = None,
    at_start: bool = False,
) -> Reply:
    """None is passed as a null pointer. Tensors end at a page, or if `misaligned` an element before.

    With `at_start` they start at a page instead.
    """
    environment = os.environ | ({"QEMU_PLUGIN": plugin} if plugin else {})
    request = write_request(manifest, inputs, misaligned, at_start)
    result = subprocess.run(command, input=request, capture_output=True, env=environment)
    if result.returncode != 0:
        raise CommandError(f"the runner exited with {result.returncode}: {result.stderr.decode()}")
    return read_reply(manifest, result.stdout)
