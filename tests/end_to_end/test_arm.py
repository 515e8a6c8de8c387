"""What is particular to Arm: 32-bit sizes, linker sections, and the tool that counts instructions."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from command import (
    DENSE,
    ONNX2CPP,
    SEQUENCE,
    Generated,
    execute,
    find_program,
    onnx2cpp,
    table_rows,
    write_model,
)
from program import Program, StatusError, cross_toolchain

# Doubles x until it passes 100, as PyTorch exports `while`.
WHILE = """doubling (float x) => (float y) <int64 count = {9223372036854775807}, bool yes = {1}> {
    y = Loop(count, yes, x) <body = trip (int64 i, bool going, float old) => (bool again, float new) {
        limit = Constant<value = float {100}>()
        new = Add(old, old)
        again = Less(new, limit)
    }>
}"""


def run_on(target, text, *options, route="gcc"):
    toolchain = cross_toolchain(target, route)
    generated = Generated(write_model(text), "net", "--target", target, *options)
    program = Program([generated], "program", toolchain)
    return lambda *inputs: program.run(generated, inputs)


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_a_run_time_extent(emit):
    run = run_on("cortex-m55", SEQUENCE, "--dim", "frames=1..9", "--emit", emit)
    x = np.arange(20, dtype=np.float32).reshape(10, 2)
    for frames in (1, 6, 9):
        energy, twice = run(x[:frames])
        np.testing.assert_array_equal(energy, (x[:frames] ** 2).sum(axis=1))
        np.testing.assert_array_equal(twice, np.tile(x[:frames], (2, 1)))
    with pytest.raises(StatusError, match="1"):
        run(x)


def test_a_loop_whose_count_needs_64_bits():
    assert run_on("cortex-m0", WHILE)(np.array(3, np.float32)) == [192]


def test_sizes_must_fit_32_bits():
    options = write_model(SEQUENCE), "--dim", f"frames=1..{2**28}", "--target"
    onnx2cpp(*options, "cortex-a53", "-o", "wide")
    message = onnx2cpp(*options, "cortex-a7", status=3).stderr
    assert 'the size in bytes of "x" reaches 2147483648' in message
    assert "--dim" in message


@pytest.mark.parametrize("targets", ["cortex-m4,cortex-m0", "generic,cortex-m0", "cortex-m4,cortex-m7"])
def test_a_microcontroller_is_not_chosen_at_run_time(targets):
    assert "not chosen at run time" in onnx2cpp(write_model(DENSE), "--target", targets, status=2).stderr


def test_wrong_flags_stop_the_compiler():
    compiler = cross_toolchain("cortex-m4").compiler
    generated = Generated(write_model(DENSE), "net", "--target", "cortex-m55")
    assert "needs Helium" in execute(*compiler, "-E", generated.folder / "net.cpp", status=1).stderr


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_weights_go_in_their_section(emit):
    compiler = cross_toolchain("cortex-m4").compiler
    options = "--target", "cortex-m4", "--emit", emit, "--weights-section", ".qspi"
    generated = Generated(write_model(DENSE), "net", *options)
    if emit == "cpp":
        execute(*compiler, "-c", generated.folder / "net_weights.cpp", "-o", generated.folder / "net.o")
    sections = execute(find_program("arm-none-eabi-readelf"), "-SW", generated.folder / "net.o").stdout
    size, flags, alignment = re.search(
        r"\.qspi +PROGBITS +\w+ \w+ (\w+) \w+ +(\w+) .* (\d+)\n", sections
    ).groups()
    assert int(size, 16) >= generated.manifest["weight_bytes"] > 0
    assert (flags, alignment) == ("A", "64")


@pytest.mark.parametrize("options", [['a"b'], [".qspi", "--weights", "file"]])
def test_a_wrong_section_is_refused(options):
    assert "--weights-section" in onnx2cpp(write_model(DENSE), "--weights-section", *options, status=2).stderr


@pytest.mark.parametrize(("target", "route"), [("cortex-m4", "gcc"), ("cortex-a53", "object")])
def test_instructions_are_counted_by_kernel(target, route):
    cross_toolchain(target, route)
    find_program("llvm-mca-22", "llvm-mca")
    model = write_model(
        "product (float[16, 64] a, float[64, 32] b) => (float[16, 32] y) { y = MatMul(a, b) }"
    )
    options = "--target", target, "--route", route, "--onnx2cpp", ONNX2CPP, "-o", "counts"
    kernels, totals, _ = execute(sys.executable, "-m", "emulation", "layers", model, *options).stdout.split(
        "\n\n", 2
    )

    def number(cell):
        return float(cell.replace(",", ""))

    ((_, _, result, instructions, *_, stack),) = table_rows(totals)
    assert result == "right"
    assert 0 < number(stack) < 1024
    assert sum(number(row[2]) for row in table_rows(kernels)) == number(instructions)

    # No instruction makes more products than a vector has lanes, and no core beats its limit.
    kernel = max(table_rows(kernels), key=lambda row: number(row[2]))
    lanes = 1 if target == "cortex-m4" else 4
    assert 1 / lanes < number(kernel[4]) < 8
    assert 0 < number(kernel[10]) <= number(kernel[11])
    listing = next(Path("counts").glob("*/counts.s")).read_text()
    counts = [
        int(count) for count in re.findall(r"^ *(\d+) +\w+:  (?:vfma|vmla|vmul|fmla)", listing, re.MULTILINE)
    ]
    assert sum(counts) * lanes == 16 * 64 * 32
