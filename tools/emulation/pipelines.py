"""Finds a kernel's hot loop, and asks llvm-mca how many cycles one trip of it takes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from emulation.counts import Function, Instruction
from emulation.toolchains import CommandError, llvm_tool, output_of

TRIPS = 100
BRANCH = re.compile(r"(b|b\.?\w\w|cbn?z|tbn?z|le|letp)(\.[nw])? .*?0x([0-9a-f]+)( <.*>)?")


@dataclass(frozen=True)
class Core:
    triple: str
    # The most multiply-adds that llvm-mca lets it start in a cycle.
    int8_limit: float
    float_limit: float


CORES = {
    "cortex-m4": Core("thumbv7em-none-eabihf", 2, 1),
    "cortex-m55": Core("thumbv8.1m.main-none-eabihf", 8, 2),
    "cortex-a53": Core("aarch64", 8, 4),
    "cortex-a55": Core("aarch64", 16, 4),
}

# The products that an instruction forms. The first pattern that matches decides.
INTEGER_PRODUCTS = {
    r"sdot|vmla(da)?va?x?\.s8": 16,
    r"smull2? v\d+\.8h|smlal2? v\d+\.8h|vmla(da)?va?x?\.s16|vmla\.\w16|vmull[bt]\.s8": 8,
    r"smlal2? v\d+\.4s|(mla|mul) v\d+\.4s|vmla\.[isu]32|vmul\.i32|vmla(da)?va?\.s32": 4,
    r"smlad|smuad": 2,
    r"(smla|smul)[bt][bt]|mla |muls? |madd ": 1,
}
FLOAT_PRODUCTS = {r"fmla v\d+\.4s|vfma\.f32 q": 4, r"(vfma|vmla|vmul)\.f32 s|fmadd": 1}


@dataclass
class Estimate:
    """For one trip."""

    instructions: int
    multiply_adds: int
    cycles: float
    limit: float
    executed: int  # The instructions of all trips.


def branch_target(instruction: Instruction) -> int | None:
    match = BRANCH.fullmatch(instruction.text)
    return int(match[3], 16) if match and match[1] not in ("bl", "blx") else None


def hot_loop(function: Function) -> list[Instruction]:
    """The innermost loop that executes the most instructions. Empty if there is no loop."""
    spans = [
        (target, each.address)
        for each in function.instructions
        if each.count > 0
        and (target := branch_target(each)) is not None
        and function.instructions[0].address <= target <= each.address
    ]
    innermost = [(first, last) for first, last in spans if not any(first <= a and b < last for a, b in spans)]
    loops = [
        [each for each in function.instructions if first <= each.address <= last and each.count > 0]
        for first, last in innermost
    ]
    return max(loops, key=lambda loop: sum(each.count for each in loop), default=[])


def products(loop: list[Instruction], table: dict[str, int]) -> int:
    return sum(next((n for pattern, n in table.items() if re.match(pattern, each.text)), 0) for each in loop)


def estimate(function: Function, target: str) -> Estimate | None:
    """None where there is no loop, or llvm-mca has no model of the core or of an instruction."""
    core, loop = CORES.get(target), hot_loop(function)
    if not core or not loop:
        return None
    text = "top:\n" + "".join(re.sub(r"0x[0-9a-f]+( <.*>)?$", "top", each.text) + "\n" for each in loop)
    flags = [
        f"-mtriple={core.triple}",
        f"-mcpu={target}",
        f"-iterations={TRIPS}",
        "-all-views=0",
        "-summary-view",
    ]
    # Its model of the M55 lacks the branch of a hardware loop, which takes no cycle.
    flags.append("-skip-unsupported-instructions=lack-sched")
    try:
        summary = output_of(llvm_tool("llvm-mca"), *flags, given=text)
    except CommandError:
        return None
    cycles = int(re.findall(r"Total Cycles:\s*(\d+)", summary)[0]) / TRIPS
    integers, floats = products(loop, INTEGER_PRODUCTS), products(loop, FLOAT_PRODUCTS)
    limit = core.int8_limit if integers > floats else core.float_limit
    return Estimate(len(loop), max(integers, floats), cycles, limit, sum(each.count for each in loop))
