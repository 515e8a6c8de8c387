"""The types that machines lack, through generated code, against ml_dtypes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import Generated, onnx2cpp
from program import Program
from traps.builder import Builder

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FLOATS = ["float16", "bfloat16", *FLOAT8, "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
POWERS = "float8_e8m0fnu"
FLOAT32 = onnx.TensorProto.FLOAT

each_back_end = pytest.mark.parametrize("emit", ["cpp", "object"])


def code_of(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def every_value(name):
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(name).bits
    return np.arange(2**bits).astype(np.uint16 if bits == 16 else np.uint8).view(name)


def save(g, outputs, edit=None):
    graph = g.graph(
        [helper.make_tensor_value_info(name, code_of(x.dtype), x.shape) for name, x in g.feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    if edit:
        edit(graph)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 26)]), "net.onnx")
    return "net.onnx"


def assert_same(actual, expected):
    """Equal with their signs of zero, or both NaN."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual) | np.isnan(actual), np.signbit(expected) | np.isnan(expected)
    )


def assert_gives(g, expected, emit):
    generated = Generated(save(g, expected), "net", "--emit", emit)
    outputs = Program([generated], "program").run(generated, list(g.feeds.values()))
    for actual, wanted in zip(outputs, expected.values(), strict=True):
        assert_same(actual, wanted)


@pytest.fixture(autouse=True)
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield


@each_back_end
def test_every_value_widens_exactly(emit):
    g, expected = Builder("widen"), {}
    for name in [*FLOATS, POWERS, *INTEGERS]:
        values = every_value(name)
        expected[g.op("Cast", g.input(values, name), to=FLOAT32)] = values.astype(np.float32)
        expected[g.op("Identity", name)] = values
    assert_gives(g, expected, emit)


def test_weights_widen_exactly():
    """Both few and many, stored raw or in their field, and an odd number so that the last byte has room."""
    g, expected = Builder("weights"), {}
    for name in [*FLOATS, POWERS, *INTEGERS]:
        values = every_value(name)
        many = np.resize(values, max(len(values), 2048) + 1)
        expected[g.op("Cast", many, to=FLOAT32)] = many.astype(np.float32)
        expected[g.op("Cast", g.typed_const(values[1:4], name), to=FLOAT32)] = values[1:4].astype(np.float32)
    assert_gives(g, expected, "object")


def boundaries(name):
    """Each value, each tie between two, and the floats on both sides of it."""
    values = np.unique(np.abs(every_value(name).astype(np.float64)))
    values = values[np.isfinite(values)]
    ties = np.append((values[:-1] + values[1:]) / 2, values[-1] * 1.5 - values[-2] / 2).astype(np.float32)
    points = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [3e38, np.inf]])
    return np.concatenate([points, -points]).astype(np.float32)


@each_back_end
def test_narrowing_rounds_at_every_boundary(emit):
    g, expected = Builder("narrow"), {}
    for name in FLOATS:
        x = boundaries(name) if name == "float4_e2m1fn" else np.append(boundaries(name), np.float32("nan"))
        largest = np.float32(ml_dtypes.finfo(name).max)
        saturated = np.clip(x, -largest, largest) if name in FLOAT8 else x
        expected[g.op("Cast", g.input(x, name), to=code_of(name), saturate=0)] = x.astype(name)
        expected[g.op("CastLike", name, np.zeros(1, name))] = saturated.astype(name)
    for name in INTEGERS:
        x = np.arange(-20, 21, dtype=np.int32)
        expected[g.op("Cast", g.input(x, name), to=code_of(name))] = x.astype(name)
    assert_gives(g, expected, emit)


@each_back_end
def test_powers_of_two_round_in_each_direction(emit):
    x = np.append(np.abs(boundaries(POWERS)), np.float32([0, 1e-42, "nan"]))
    exponents = np.log2(x.astype(np.float64))
    rounded = {"up": np.ceil(exponents), "down": np.floor(exponents)}
    rounded["nearest"] = rounded["down"] + (x >= 1.5 * 2 ** rounded["down"])
    g, expected = Builder("powers"), {}
    g.input(x)
    for mode, exponent in rounded.items():
        saturated = 2 ** np.clip(exponent, -127, 127)
        exact = np.where(np.abs(exponents) <= 127, saturated, np.nan)
        for saturate, values in enumerate((exact, saturated)):
            codes = np.nan_to_num(np.log2(values) + 127, nan=255).astype(np.uint8)
            cast = g.op("Cast", "x", to=code_of(POWERS), round_mode=mode, saturate=saturate)
            expected[cast] = codes.view(POWERS)
    assert_gives(g, expected, emit)


def test_bit_cast_keeps_codes():
    g, expected = Builder("bits"), {}
    pairs = {
        "uint4": "float4_e2m1fn",
        "int4": "uint4",
        "int2": "uint2",
        "uint8": "float8_e4m3fnuz",
        POWERS: "int8",
    }
    for source, target in pairs.items():
        x = every_value(source)
        expected[g.op("BitCast", g.input(x, source), to=code_of(target))] = x.view(target)
    assert_gives(g, expected, "object")


@each_back_end
def test_packed_ports_with_bounded_extents(emit):
    g = Builder("bounded")
    turned = g.op("Transpose", g.input(np.zeros((1, 3), "int4")))

    def free_rows(graph):
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"

    model = save(g, [turned, g.op("Cast", "x", to=code_of("uint2"))], free_rows)
    onnx2cpp("verify", model, "--dim", "rows=1..37")
    generated = Generated(model, "net", "--dim", "rows=0..37", "--emit", emit)
    assert [(port["type"], port["bytes"]) for port in generated.manifest["outputs"]] == [
        ("int4", 56),
        ("uint2", 28),
    ]
    program = Program([generated], "program")
    for rows in (0, 1, 2, 3, 16, 37):
        x = g.integers(rows, 3, low=-8, high=7, dtype="int4")
        outputs = program.run(generated, [x])
        assert_same(outputs[0], x.T)
        assert_same(outputs[1], x.astype(np.int8).astype("uint2"))


def test_run_reads_and_writes_wider_types():
    g = Builder("files")
    model = save(g, [g.op("Identity", g.input(np.zeros(3, "int4")), out="y")])
    np.save("fits.npy", [-8, 0, 7])
    np.save("too_large.npy", [-8, 0, 8])
    onnx.save_tensor(numpy_helper.from_array(np.array([-8, 0, 7], "int4")), "packed.pb")
    for file in ("fits.npy", "packed.pb"):
        onnx2cpp("run", model, "--input", f"x={file}", "-o", "out")
        assert_same(np.load("out/y.npy"), np.int8([-8, 0, 7]))
    assert "cannot hold" in onnx2cpp("run", model, "--input", "x=too_large.npy", status=2).stderr
