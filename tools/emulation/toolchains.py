"""The compilers and the emulator for each Arm target, and for WebAssembly."""

from __future__ import annotations

import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BOARD = HERE.parents[1] / "samples/cortex_m/board"
BOARD_BYTES = 16 << 20
ROUTES = ("gcc", "clang", "object")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]

# The CPU that QEMU stands in with, for each 64-bit target.
AARCH64 = {
    "aarch64": "cortex-a53",
    "cortex-a53": "cortex-a53",
    "cortex-a55": "cortex-a76",
    "cortex-a76": "cortex-a76",
    "cortex-a710": "max,sve=off",
    "neoverse-v1": "max,sve256=on",
}
MICROCONTROLLERS = [f"cortex-m{number}" for number in (0, 3, 4, 7, 33, 55, 85)]
WITHOUT_FPU = ("cortex-m0", "cortex-m3")
TARGETS = [*AARCH64, "cortex-a7", *MICROCONTROLLERS]
WASI_LIBC = Path("/usr/lib/wasm32-wasi/libc.a")


class MissingToolError(Exception):
    """Its text is the name of a program that is not installed."""


class CommandError(Exception):
    """A program failed. Its text has the command and what that printed."""


def find_tool(*names: str) -> str:
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise MissingToolError(" or ".join(names))


def llvm_tool(name: str) -> str:
    return find_tool(f"{name}-22", name)


def output_of(*words: str | Path, given: str | None = None) -> str:
    result = subprocess.run(words, input=given, capture_output=True, text=True, errors="backslashreplace")
    if result.returncode != 0:
        raise CommandError(f"{shlex.join(map(str, words))} exited with {result.returncode}\n{result.stderr}")
    return result.stdout


@dataclass(frozen=True)
class Toolchain:
    """Three commands, with their flags. A program and its arguments follow the emulator's."""

    compiler: tuple[str, ...]
    linker: tuple[str, ...]
    emulator: tuple[str, ...] = ()
    # What a whole program needs besides, as flags and sources for the linker.
    start_up: tuple[str, ...] = ()


def clang_for(triple: str, *flags: str) -> tuple[str, ...]:
    return (llvm_tool("clang++"), f"--target={triple}", "-ffreestanding", *flags)


def microcontroller(target: str, with_clang: bool) -> Toolchain:
    find_tool("qemu-system-arm")
    flags = ("-mthumb", f"-mfloat-abi={'soft' if target in WITHOUT_FPU else 'hard'}", "-fno-exceptions")
    # GCC 12 does not know the Cortex-M85, whose instructions are the M55's.
    gcc = (find_tool("arm-none-eabi-g++"), f"-mcpu={target.replace('m85', 'm55')}", *flags)
    memory = output_of(BOARD / "run", "--link-flag", target).strip()
    start_up = ("--specs=rdimon.specs", memory, f"-T{BOARD}/board.ld", f"-I{HERE}/cortex_m")
    return Toolchain(
        clang_for("arm-none-eabi", f"-mcpu={target}", "-fshort-enums", *flags) if with_clang else gcc,
        gcc,
        (str(BOARD / "run"), target),
        (*start_up, "-x", "c", str(BOARD / "start.c"), "-x", "none"),
    )


def webassembly() -> Toolchain:
    if not WASI_LIBC.exists():
        raise MissingToolError("wasi-libc")
    # Debian's wasi-libc goes by the triple's old name.
    linker = (llvm_tool("clang++"), "--target=wasm32-wasi", "-Wno-deprecated", "-nostdlib++")
    node = (find_tool("node"), "--no-warnings", str(HERE / "wasi.mjs"))
    return Toolchain(clang_for("wasm32", "-msimd128"), linker, node, (f"-I{HERE}/cortex_m",))


def toolchain_for(target: str, route: str = "gcc") -> Toolchain:
    """GCC links every route to Arm. For AArch64 there are no -m flags, since generated code needs none."""
    if target == "wasm32":
        return webassembly()
    if target in MICROCONTROLLERS:
        return microcontroller(target, route == "clang")
    flags: tuple[str, ...] = ()
    if target == "cortex-a7":
        triple, emulator = "arm-linux-gnueabihf", (find_tool("qemu-arm"), "-cpu", target)
        flags = ("-mcpu=cortex-a7", "-mfpu=neon-vfpv4")
    else:
        triple, emulator = "aarch64-linux-gnu", (find_tool("qemu-aarch64"), "-cpu", AARCH64[target])
    gcc = (find_tool(f"{triple}-g++"), *flags)
    return Toolchain(clang_for(triple, *flags) if route == "clang" else gcc, (*gcc, "-static"), emulator)


def generator_options(target: str, route: str) -> list[str]:
    return ["--target", target, *(["--emit", "object"] if route == "object" else [])]
