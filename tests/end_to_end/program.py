"""Links generated models with runner.c, and calls them."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401 (it teaches numpy the name "bfloat16")
import numpy as np
from onnx import helper, numpy_helper

from command import execute, find_program
from values import absent_outputs, from_bytes, to_bytes

HOST_CXX = os.environ.get("ONNX2CPP_CXX", "c++")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
ALIGNMENT = 64
NULL_POINTER = -1  # In place of a size, for runner.c.
RUNNER = Path(__file__).with_name("runner.c")


@dataclass(frozen=True)
class Toolchain:
    compiler: str = HOST_CXX
    link_flags: tuple = ()
    emulator: tuple = ()


HOST = Toolchain()


def cortex_a76():
    emulator = (find_program("qemu-aarch64"), "-cpu", "cortex-a76")
    return Toolchain(find_program("aarch64-linux-gnu-g++"), ("-static",), emulator)


class StatusError(Exception):
    """A model returned a failure status."""


def include(file):
    return f'#include "{file}"\n'


def integers(*values):
    return np.array(values, "<i8").tobytes()


def element_type(port):
    return np.dtype("uint8" if port["type"] == "string" else port["type"])


def pack(array):
    """Packs types of under a byte, as ONNX does."""
    return numpy_helper.from_array(array).raw_data


def unpack(data, dtype, shape):
    """`data` may have bytes to spare."""
    code = helper.np_dtype_to_tensor_dtype(dtype)
    size = len(pack(np.zeros(shape, dtype)))
    return numpy_helper.to_array(helper.make_tensor("", code, shape, data[:size], raw=True))


class Program:
    """Any number of models, whether they were generated as C++ or as objects."""

    def __init__(self, models, folder, toolchain=HOST):
        self.models, self.toolchain, self.folder = list(models), toolchain, Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.executable = self.folder / "runner"
        self.headers = "".join(include(model.folder / f"{model.name}.h") for model in self.models)
        table = self.folder / "models.c"
        entries = [f"{model.name}_invoke" for model in self.models]
        table.write_text(
            f"{self.headers}__typeof__({entries[0]})* const models[] = {{{', '.join(entries)}}};\n"
        )

        objects = [path for model in self.models for path in model.files(".o")]
        objects += self.compile_joined(".cpp") + self.compile_joined("_weights.cpp")
        objects += ["-lm"] * any(model.manifest["outside_symbols"] for model in self.models)
        c_sources = ["-I", self.models[0].folder, "-x", "c", RUNNER, "-x", "c", table, "-x", "none"]
        execute(toolchain.compiler, *toolchain.link_flags, *c_sources, *objects, "-o", self.executable)

    def compile_joined(self, suffix):
        """Compiles one kind of source of all models at once: the intrinsics' header is slow to read.

        The first brings in the headers. The others get namespaces, since kernels' names repeat.
        """
        parts = []
        for model in self.models:
            file = model.folder / (model.name + suffix)
            if file.exists():
                is_first = model is self.models[0]
                parts.append(include(file) if is_first else f"namespace {model.name} {{\n{include(file)}}}\n")
        if not parts:
            return []
        source = self.folder / f"all{suffix}"
        source.write_text(self.headers + "".join(parts))
        execute(self.toolchain.compiler, "-std=c++11", "-O2", *STRICT, "-c", source, "-o", f"{source}.o")
        return [f"{source}.o"]

    def run(self, model, inputs, misaligned=False, seed=0):
        """Returns the outputs that are not absent. An input that is None is passed as a null pointer.

        Each tensor ends at a page, or if `misaligned` one element before it.
        """
        manifest = model.manifest
        dims = {dim["name"]: dim["min"] * dim["from_caller"] for dim in manifest["dims"]}
        tensors = integers(len(inputs))
        for port, array in zip(manifest["inputs"], inputs, strict=True):
            if array is None:
                tensors += integers(NULL_POINTER, 0)
                continue
            if port["type"] == "string":
                array = to_bytes(array, None if port["shape"][-1] in dims else port["shape"][-1])
            assert array.dtype == element_type(port)
            dims.update(
                {name: size for name, size in zip(port["shape"], array.shape, strict=True) if name in dims}
            )
            data = pack(array)
            tensors += integers(len(data), array.itemsize * misaligned) + data
        tensors += integers(len(manifest["outputs"]))
        for port in manifest["outputs"]:
            tensors += integers(port["bytes"], element_type(port).itemsize * misaligned)
        workspace = manifest["workspace_bytes"]
        request = integers(len(dims), *dims.values(), workspace, -workspace % ALIGNMENT) + tensors

        words = [*self.toolchain.emulator, self.executable, str(self.models.index(model)), str(seed)]
        result = subprocess.run(words, input=request, capture_output=True)
        assert result.returncode == 0, f"the runner exited with {result.returncode}: {result.stderr.decode()}"

        status, *sizes = np.frombuffer(result.stdout, "<i8", 1 + len(dims)).tolist()
        if status != 0:
            raise StatusError(status)
        dims, offset, outputs = dict(zip(dims, sizes, strict=True)), 8 * (1 + len(dims)), []
        for port in manifest["outputs"]:
            shape = [dims.get(extent, extent) for extent in port["shape"]]
            array = unpack(result.stdout[offset:], element_type(port), shape)
            if port["name"] not in absent_outputs(manifest, dims):
                outputs.append(from_bytes(array) if port["type"] == "string" else array)
            offset += port["bytes"]
        return outputs
