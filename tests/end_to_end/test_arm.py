"""What is particular to Arm: 32-bit sizes, linker sections, and the tool that counts instructions."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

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
from emulation.toolchains import generator_options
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


def seeded_model(graph, **shapes):
    """Gives the graph's inputs of these names seeded values, and returns the file and a reference for it."""
    model = onnx.load(write_model(graph))
    rng = np.random.default_rng(0)
    for port in [each for each in model.graph.input if each.name in shapes]:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        values = rng.normal(size=shapes[port.name]) * (30 if dtype == np.int8 else 0.2)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(dtype), port.name))
        model.graph.input.remove(port)
    onnx.save(model, "seeded.onnx")
    return "seeded.onnx", ReferenceEvaluator(model)


def result_on(target, route, model, x, *options):
    """The output, and the C++ if that is what ran."""
    toolchain = cross_toolchain(target, route)
    generated = Generated(model, "net", *generator_options(target, route), *options)
    (y,) = Program([generated], "program", toolchain).run(generated, [x])
    return y, "" if route == "object" else (generated.folder / "net.cpp").read_text()


@pytest.mark.parametrize(("target", "route"), [("cortex-a55", "gcc"), ("neoverse-v1", "object")])
def test_float16_arithmetic(target, route):
    model, reference = seeded_model(
        """net (float[1, 3, 7, 9] x, float[] a, float[] b, float[] c) => (float[1, 9, 7, 9] y) {
            first = Conv<pads = [1, 1, 1, 1]>(x, a)
            second = Conv<pads = [1, 1, 1, 1]>(first, b)
            both = Add(first, second)
            y = Conv(both, c)
        }""",
        a=(22, 3, 3, 3),
        b=(22, 22, 3, 3),
        c=(9, 22, 1, 1),
    )
    x = np.random.default_rng(1).normal(size=(1, 3, 7, 9)).astype(np.float32)
    (expected,) = reference.run(None, {"x": x})
    y, _ = result_on(target, route, model, x, "--arithmetic", "float16")
    # It is as wrong as float16 is, and no more.
    assert 1e-5 < np.abs(y - expected).max() / np.abs(expected).max() < 5e-3


def test_float16_arithmetic_needs_its_instructions():
    options = "--target", "cortex-a53", "--arithmetic", "float16"
    assert "such as cortex-a55" in onnx2cpp(write_model(DENSE), *options, status=2).stderr


@pytest.mark.parametrize("route", ["gcc", "object"])
@pytest.mark.parametrize(("target", "instruction"), [("cortex-a710", "vmmlaq"), ("neoverse-v1", "svmmla")])
def test_matrix_instructions(target, instruction, route):
    model, reference = seeded_model(
        "net (int8[15, 72] x, int8[] w) => (int32[15, 19] y) { y = MatMulInteger(x, w) }", w=(72, 19)
    )
    x = np.random.default_rng(1).integers(-128, 128, (15, 72), np.int8)
    y, source = result_on(target, route, model, x)
    np.testing.assert_array_equal(y, reference.run(None, {"x": x})[0])
    assert instruction in source or route == "object"
