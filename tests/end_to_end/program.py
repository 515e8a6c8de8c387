"""Links generated models with tools/emulation/runner.c, and calls them."""

import os
from pathlib import Path

from command import execute, missing
from emulation import runner
from emulation.toolchains import STRICT, MissingToolError, Toolchain, toolchain_for
from generated import StatusError
from values import absent_outputs, from_bytes, to_bytes

__all__ = ["HOST", "HOST_CXX", "STRICT", "Program", "StatusError", "cross_toolchain", "with_sanitizers"]

HOST_CXX = os.environ.get("ONNX2CPP_CXX", "c++")
HOST = Toolchain((HOST_CXX,), (HOST_CXX,))


def cross_toolchain(target, route="gcc"):
    try:
        return toolchain_for(target, route)
    except MissingToolError as error:
        missing(error)


def with_sanitizers(names="address,undefined,float-cast-overflow"):
    command = (HOST_CXX, f"-fsanitize={names}", "-fno-sanitize-recover=all", "-fno-exceptions")
    return Toolchain(command, command)


def include(file):
    return f'#include "{file}"\n'


class Program:
    """Any number of models, whether they were generated as C++ or as objects."""

    def __init__(self, models, folder, toolchain=HOST):
        self.models, self.toolchain, self.folder = list(models), toolchain, Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.executable = self.folder / "runner"
        self.headers = [model.folder / f"{model.name}.h" for model in self.models]

        objects = [path for model in self.models for path in model.files(".o")]
        objects += self.compile_joined(".cpp") + self.compile_joined("_weights.cpp")
        objects += ["-lm"] * any(model.manifest["outside_symbols"] for model in self.models)
        if (threads := self.models[0].manifest["threads"]) > 1:
            objects += [f"-DTHREADS={threads}", "-pthread"]
        self.link(objects)

    def link(self, objects):
        runner.link(self.toolchain, self.headers, objects, self.executable)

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
        source.write_text("".join(map(include, self.headers)) + "".join(parts))
        execute(*self.toolchain.compiler, "-std=c++11", "-O2", *STRICT, "-c", source, "-o", f"{source}.o")
        return [f"{source}.o"]

    def run(self, model, inputs, misaligned=False, seed=0, at_start=False):
        """Returns the outputs that are not absent. An input that is None is passed as a null pointer.

        Each tensor ends at a page, or if `misaligned` one element before it. Or `at_start` it starts at one.
        """
        manifest = model.manifest

        def as_given(port, array):
            if array is None or port["type"] != "string":
                return array
            width = port["shape"][-1]
            return to_bytes(array, None if isinstance(width, str) else width)

        arrays = [as_given(port, array) for port, array in zip(manifest["inputs"], inputs, strict=True)]
        command = [*self.toolchain.emulator, self.executable, str(self.models.index(model)), str(seed)]
        reply = runner.call(command, manifest, arrays, misaligned, at_start=at_start)
        return [
            from_bytes(array) if port["type"] == "string" else array
            for port, array in zip(manifest["outputs"], reply.outputs, strict=True)
            if port["name"] not in absent_outputs(manifest, reply.dims)
        ]
