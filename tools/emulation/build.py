"""One model, generated and linked for an Arm target."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import corpus
from emulation import runner
from emulation.toolchains import (
    BOARD_BYTES,
    MICROCONTROLLERS,
    STRICT,
    generator_options,
    llvm_tool,
    output_of,
    toolchain_for,
)

NAME = "net"
ENTRY = f"{NAME}_invoke"
ROOM_FOR_CODE = 1 << 20
STACK_LIMIT = 1024
# A model of more multiply-adds takes minutes under QEMU for all the sets of inputs.
MOST_EMULATED_WORK = 10**8
HEAP = re.compile(r"_?(malloc|calloc|realloc|free|sbrk)(_r)?")
SOFT_FLOAT = re.compile(r"__aeabi_(c?[fd][a-z2]+|u?[il]2[fd])")


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int


def symbols_of(program: Path) -> list[Symbol]:
    rows = map(
        str.split, output_of(llvm_tool("llvm-nm"), "--print-size", "--defined-only", program).splitlines()
    )
    return [Symbol(row[3], int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4]


class Build:
    """Leaves the generated code in FOLDER/code, and its objects and the program beside that."""

    def __init__(
        self,
        model: corpus.Model,
        target: str,
        route: str,
        onnx2cpp: Path,
        folder: Path,
        options: Sequence[str] = (),
    ) -> None:
        self.model, self.target, self.route, self.folder = model, target, route, folder.resolve()
        self.toolchain = toolchain_for(target, route)
        self.code = self.folder / "code"
        words = ["--name", NAME, *generator_options(target, route), *options]
        for name, shape in model.about["shapes"].items():
            words += ["--shape", f"{name}={'x'.join(map(str, shape)) or 'scalar'}"]
        self.generator: list[str | Path] = [onnx2cpp, model.path, *words]
        output_of(*self.generator, "-o", self.code)
        self.manifest = json.loads((self.code / f"{NAME}.json").read_text("utf-8"))

    @property
    def is_bare_metal(self) -> bool:
        return self.target in MICROCONTROLLERS

    @property
    def ram_bytes(self) -> int:
        """The workspace, the state, the inputs and the outputs."""
        tensors = sum(port["bytes"] for port in (*self.manifest["inputs"], *self.manifest["outputs"]))
        return int(self.manifest["workspace_bytes"] + self.manifest["state_bytes"] + tensors)

    @property
    def fits(self) -> bool:
        needed = self.ram_bytes + int(self.manifest["weight_bytes"]) + ROOM_FOR_CODE
        return not self.is_bare_metal or needed <= BOARD_BYTES

    @cached_property
    def objects(self) -> list[str | Path]:
        found: list[str | Path] = []
        for file in (self.code / name for name in self.manifest["files"]):
            if file.suffix == ".cpp":
                found.append(self.folder / f"{file.stem}.o")
                output_of(*self.toolchain.compiler, "-std=c++11", "-O2", *STRICT, "-c", file, "-o", found[-1])
            elif file.suffix == ".o":
                found.append(file)
        return found

    @cached_property
    def program(self) -> Path:
        program = self.folder / "runner"
        runner.link(self.toolchain, [self.code / f"{NAME}.h"], [*self.objects, "-lm"], program)
        return program

    @cached_property
    def alone(self) -> Path:
        """A bare-metal link of the model and of what it takes from the libraries, and nothing else."""
        program = self.folder / "alone"
        flags = ["-nostartfiles", "--specs=nosys.specs", f"-Wl,--entry={ENTRY},--gc-sections,-z,noexecstack"]
        output_of(*self.toolchain.linker, *flags, *self.objects, "-lm", "-o", program)
        return program

    def linked(self, pattern: re.Pattern[str]) -> list[str]:
        return [symbol.name for symbol in symbols_of(self.alone) if pattern.fullmatch(symbol.name)]

    @property
    def code_bytes(self) -> int:
        """Instructions and their constants. On bare metal, those of the libraries count too."""
        files = [self.alone] if self.is_bare_metal else self.objects
        rows = map(str.split, output_of(llvm_tool("llvm-size"), *files).splitlines()[1:])
        return sum(int(row[0]) + int(row[1]) for row in rows) - int(self.manifest["weight_bytes"])

    def run(self, seed: int, plugin: str | None = None) -> tuple[bool, int]:
        """Whether the outputs for that set of inputs agree with ONNX Runtime, and the bytes of stack used."""
        feeds = self.model.feeds(seed)
        command: list[str | Path] = [*self.toolchain.emulator, self.program, "0"]
        reply = runner.call(command, self.manifest, list(feeds.values()), seed % 2 == 1, plugin)
        return self.model.agrees(reply.outputs, self.model.expected(feeds)), reply.stack_bytes

    def faults(self, all_sets: bool = False) -> list[str]:
        """What is wrong with its results, and on bare metal with its use of memory."""
        needed, sets = 3 if self.model.low_precision else 4, corpus.DATA_SETS
        if self.manifest["multiply_adds"] > MOST_EMULATED_WORK and not all_sets:
            needed = sets = 1
        agreeing = deepest = 0
        for seed in range(sets):
            agrees, stack_bytes = self.run(seed)
            agreeing, deepest = agreeing + agrees, max(deepest, stack_bytes)
            if agreeing == needed:
                break
        faults = [] if agreeing == needed else [f"agrees on {agreeing} of {sets} sets of inputs"]
        if self.is_bare_metal and deepest >= STACK_LIMIT:
            faults.append(f"uses {deepest} bytes of stack")
        if self.is_bare_metal and (heap := self.linked(HEAP)):
            faults.append(f"links {', '.join(heap)}")
        return faults
