"""Compiles the runner once for all models, since that takes as long as generating one."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from command import ROOT, execute
from emulation.toolchains import HERE
from program import Program

TABLE = """#include "onnx2cpp_runtime.h"
onnx2cpp_status net_invoke(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
__typeof__(net_invoke)* const models[] = {net_invoke};
"""


@cache
def compiled_runner(toolchain, *flags):
    """A folder of objects."""
    folder = TemporaryDirectory()
    Path(folder.name, "models.c").write_text(TABLE)
    sources = [f"-I{ROOT}/runtime_stub", "-x", "c", HERE / "runner.c", "-x", "c", "models.c"]
    execute(*toolchain.linker, *toolchain.start_up, *flags, "-O1", "-c", *sources, cwd=folder.name)
    return folder


class QuickProgram(Program):
    """For one model, which is named `net`."""

    def link(self, objects):
        macros = [word for word in map(str, objects) if word.startswith("-D")]
        runner = sorted(Path(compiled_runner(self.toolchain, *macros).name).glob("*.o"))
        flags = [word for word in self.toolchain.start_up if not word.endswith(".c")]
        execute(*self.toolchain.linker, *flags, *runner, *objects, "-o", self.executable)
