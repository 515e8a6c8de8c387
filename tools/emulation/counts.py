"""Counts the instructions that one call of a model executes, by function and by instruction."""

from __future__ import annotations

import os
import re
import shlex
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from emulation.build import ENTRY, NAME, Build, Symbol, symbols_of
from emulation.toolchains import HERE, llvm_tool, output_of

LINE = re.compile(r"\s*([0-9a-f]+):\s+(\S.*)")
MANGLED = re.compile(r"_ZN12_GLOBAL__N_1(\d+)(.*)")


@dataclass
class Instruction:
    address: int
    text: str
    count: int = 0


@dataclass
class Function:
    name: str
    size: int
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def calls(self) -> int:
        return self.instructions[0].count

    @property
    def executed(self) -> int:
        return sum(instruction.count for instruction in self.instructions)

    @property
    def stack_accesses(self) -> int:
        """Executed loads and stores of spilled registers, and of arguments on the stack."""
        return sum(instruction.count for instruction in self.instructions if "[sp" in instruction.text)


@dataclass
class Counts:
    functions: list[Function]
    executed: int
    agrees: bool
    stack_bytes: int

    def listing(self) -> str:
        """The assembly, with how often each instruction ran."""
        return "".join(
            f"\n{function.name}:\n"
            + "".join(f"{each.count:10} {each.address:9x}:  {each.text}\n" for each in function.instructions)
            for function in self.functions
        )


def source_name(symbol: str) -> str:
    """In lower case, as the C++ has it."""
    if match := MANGLED.match(symbol):
        return match[2][: int(match[1])]
    return symbol.removeprefix(f"{NAME}.").lower()


def disassemble(build: Build, symbols: list[Symbol]) -> list[Instruction]:
    """In order of address. Data among the code is left out."""
    command = [
        llvm_tool("llvm-objdump"),
        "-d",
        "--no-show-raw-insn",
        "--no-print-imm-hex",
        str(build.program),
    ]
    if build.target.startswith("cortex-"):
        command.append(f"--mcpu={build.target}")
    # One call for the whole span takes less time than one for each function.
    first, last = min(each.address for each in symbols), max(each.address + each.size for each in symbols)
    text = output_of(*command, f"--start-address={first}", f"--stop-address={last}")
    matches = filter(None, map(LINE.match, text.splitlines()))
    return [
        Instruction(int(match[1], 16), re.sub(r"\s*(@|//) .*", "", match[2]).replace("\t", " "))
        for match in matches
        if not re.search(r"\.(word|short|byte)\b", match[2])
    ]


def count_blocks(build: Build, symbols: list[Symbol]) -> tuple[list[list[int]], bool, int]:
    plugin, file = build.folder / "count.so", build.folder / "blocks.txt"
    output_of(
        *shlex.split(os.environ.get("CC") or "cc"), "-O2", "-shared", "-fPIC", HERE / "count.c", "-o", plugin
    )
    entry, caller = (next(each for each in symbols if each.name == name) for name in (ENTRY, "main"))
    arguments = f"entry={entry.address},caller={caller.address},caller_size={caller.size},out={file}"
    agrees, stack_bytes = build.run(0, f"{plugin},{arguments}")
    return [list(map(int, line.split())) for line in file.read_text().splitlines()], agrees, stack_bytes


def count(build: Build) -> Counts:
    """For the first set of inputs."""
    by_address = {each.address: each for each in symbols_of(build.program) if each.size > 0}
    symbols = [by_address[address] for address in sorted(by_address)]
    blocks, agrees, stack_bytes = count_blocks(build, symbols_of(build.program))

    starts = [each.address for each in symbols]
    used = [symbols[i] for i in sorted({bisect_right(starts, address) - 1 for address, _, _ in blocks})]
    instructions = disassemble(build, used)
    addresses = [each.address for each in instructions]
    for address, size, times in blocks:
        first = bisect_left(addresses, address)
        for instruction in instructions[first : first + size]:
            instruction.count += times

    functions = []
    for symbol in used:
        first, end = (bisect_left(addresses, at) for at in (symbol.address, symbol.address + symbol.size))
        functions.append(Function(source_name(symbol.name), symbol.size, instructions[first:end]))
    return Counts(functions, sum(size * times for _, size, times in blocks), agrees, stack_bytes)
