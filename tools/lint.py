"""Runs clang-format and clang-tidy on C and C++, and ruff and mypy on Python. Any finding fails."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_FORMAT = "clang-format-22"
CLANG_TIDY = "clang-tidy-22"
CLANG = "clang++-22"
# The environment's GCC searches its own include folder unasked, so the database leaves that out.
LIBRARIES = f"-isystem{ROOT / '.env/build/include'}"
COMMON_HEADERS = (
    "algorithm array cmath filesystem fmt/format.h fmt/ranges.h functional map memory numeric optional "
    "ranges set span string unordered_map variant vector"
)
# What these include is generated from a user's model or by a test, or is Windows's.
WITHOUT_HEADERS = [
    ROOT / "samples/audio/main.cpp",
    ROOT / "tests/end_to_end/portable/main.c",
    ROOT / "tests/end_to_end/portable/as_msvc.h",
]

Command = list[str | Path]


def project_files() -> list[Path]:
    """Every file that git tracks, or would."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


def precompile_headers(folder: Path) -> list[str]:
    """Gives clang-tidy's options to use them, which save a fifth of its time."""
    if not shutil.which(CLANG):
        return []
    source, result = folder / "common.h", folder / "common.pch"
    source.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
    flags = ["-xc++-header", "-std=c++20", "-O2", "-DFMT_SHARED", "-fpch-instantiate-templates", LIBRARIES]
    subprocess.run([CLANG, *flags, source, "-o", result], check=True)
    return [f"--extra-arg={flag}" for flag in ("-O2", "-include-pch", result)]


def tidy_command(file: Path, precompiled: list[str]) -> Command:
    command: Command = [CLANG_TIDY, "--quiet", file]
    stub = ROOT / "runtime_stub"
    if file.parent in (ROOT / "samples/cortex_m", ROOT / "samples/make", ROOT / "samples/web"):
        # This build does not generate their headers. That of samples/digits has the same names, one aside.
        model = ROOT / "build/samples/digits/onnx2cpp_models/classifier"
        return [*command, "--", "-std=gnu99", "-I", model, "-DCLASSIFIER_LAYER_COUNT=1"]
    if file.parent == ROOT / "samples/audio":
        return [*command, "--", "-xc++", "-std=c++17"]
    if file == stub / "onnx2cpp_arm.h":
        helium = ["--target=thumbv8.1m.main-none-eabihf", "-mcpu=cortex-m55", "-DONNX2CPP_USE_HELIUM"]
        return [*command, "--", "-xc++", "-std=c++11", "-ffreestanding", *helium]
    if file == stub / "onnx2cpp_wasm.h":
        return [*command, "--", "-xc++", "-std=c++11", "-ffreestanding", "--target=wasm32", "-msimd128"]
    pretend_cuda = ROOT / "tests/end_to_end/gpu"
    if file.parent == pretend_cuda or file == stub / "onnx2cpp_cuda.h":
        return [*command, "--", "-xc++", "-std=c++17", "-I", pretend_cuda]
    if file == stub / "onnx2cpp_session.h":
        return [*command, "--", "-xc++", "-std=c++11", "-include", stub / "onnx2cpp_opencl.h"]
    if file.suffix == ".c":
        return [*command, "--", "-std=gnu99", "-I", stub]
    if file.is_relative_to(stub):
        return [*command, "--", "-xc++", "-std=c++11", "-I", stub]
    command += ["-p", ROOT / "build", f"--extra-arg={LIBRARIES}"]
    has_other_flags = any(file.is_relative_to(ROOT / folder) for folder in ("samples", "tools/math_error"))
    return command if has_other_flags else [*command, *precompiled]


def commands(files: list[Path], tidy_headers: bool, fix: bool, precompiled: list[str]) -> list[Command]:
    native = [file for file in files if file.suffix in (".c", ".cpp", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    tidy = [f for f in native if tidy_headers or f.suffix != ".h" or f.is_relative_to(ROOT / "runtime_stub")]
    tidy = [file for file in tidy if file not in WITHOUT_HEADERS]

    ruff: Command = [sys.executable, "-m", "ruff"]
    batches: list[tuple[Command, list[Path]]] = [
        ([CLANG_FORMAT, *(["-i"] if fix else ["--dry-run", "--Werror"])], native),
        ([*ruff, "check", "--quiet", *(["--fix"] if fix else [])], python),
        ([*ruff, "format", "--quiet", *([] if fix else ["--diff"])], python),
    ]
    if fix:
        return [[*command, *batch] for command, batch in batches if batch]
    batches.append(([sys.executable, "-m", "mypy", "--no-error-summary"], typed))
    checks = [[*command, *batch] for command, batch in batches if batch]
    return checks + [tidy_command(file, precompiled) for file in tidy]


def passes(command: Command) -> bool:
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser("./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: the whole project)")
    parser.add_argument("--fix", action="store_true", help="only format, and apply ruff's fixes")
    arguments = parser.parse_args()
    for tool in (CLANG_FORMAT, CLANG_TIDY):
        if not shutil.which(tool):
            parser.error(f"{tool} is missing. On Debian and Ubuntu: apt-get install {tool}")

    files = project_files()
    if arguments.paths:
        chosen = {path: [f for f in files if f.is_relative_to(path.resolve())] for path in arguments.paths}
        for path in (path for path, found in chosen.items() if not found):
            parser.error(f"{path} is not among the project's files")
        files = sorted({file for found in chosen.values() for file in found})

    jobs = 1 if arguments.fix else len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        precompiled = [] if arguments.fix or arguments.paths else precompile_headers(Path(scratch))
        # In a whole run, headers are checked through the sources that include them.
        todo = commands(files, tidy_headers=bool(arguments.paths), fix=arguments.fix, precompiled=precompiled)
        failed = list(pool.map(passes, todo)).count(False)
    print(f"lint: {failed} of {len(todo)} checks failed" if failed else f"lint: {len(todo)} checks are clean")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
