"""`onnx2cpp quantize`, and what generated code says about quantized inputs and outputs."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

from command import DENSE, Generated, execute, onnx2cpp, write_model
from program import HOST_CXX, STRICT

CNN = """cnn (float[1, 3, 12, 12] x) => (float[1, 10] y) {
    [first] c1 = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
    n1 = BatchNormalization(c1, gain, b1, mean, gain)
    r1 = Relu(n1)
    [depthwise] c2 = Conv<pads = [1, 1, 1, 1], group = 8>(r1, w2)
    r2 = Clip(c2, zero, six)
    [pointwise] c3 = Conv(r2, w3, b1)
    [residual] sum = Add(c3, r1)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sum)
    joined = Concat<axis = 1>(pooled, pooled)
    mean2d = GlobalAveragePool(joined)
    flat = Flatten(mean2d)
    [dense] y = Gemm<transB = 1>(flat, w4, b4)
}"""
CNN_WEIGHTS = {"w1": (8, 3, 3, 3), "b1": 8, "mean": 8, "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1), "w4": (10, 16)}

TWO_INPUTS = """two (float[1, length, 3] a, float[1, 1, 2] b) => (float[1, length, 2] y)
    <float[3, 2] w = {1, 0.5, -0.25, 1, 1, -1}, float[2] bias = {0.5, -1}> {
    product = MatMul(a, w)
    biased = Add(product, bias)
    y = Add(biased, b)
}"""


def write_cnn():
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(0, 0.3, shape) for name, shape in (CNN_WEIGHTS | {"b4": 10}).items()}
    arrays |= {"gain": rng.uniform(0.5, 2, 8), "zero": 0, "six": 6}
    tensors = [numpy_helper.from_array(np.asarray(array, np.float32), name) for name, array in arrays.items()]
    return write_model(CNN, edit=lambda graph: graph.initializer.extend(tensors))


def seeded(shape, seed):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def save(file, array):
    file = Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".pb":
        onnx.save_tensor(numpy_helper.from_array(array), file)
    else:
        np.save(file, array)


def write_samples(shape, count=16):
    samples = [seeded(shape, seed) for seed in range(count)]
    for number, sample in enumerate(samples):
        save(f"data/{number}.npy", sample)
    return samples


def quantize(model, *options, data="data", status=0):
    return onnx2cpp("quantize", model, "--calibration", data, "-o", "int8.onnx", *options, status=status)


def error_table(result):
    """Decibels by the name of a layer or an output."""
    rows = [line.split() for line in result.stdout.split("\n\n")[0].splitlines()[1:]]
    return {row[-1]: float(row[0]) for row in rows}


def decibels_in_onnx_runtime(model, all_feeds):
    onnx.checker.check_model("int8.onnx", full_check=True)
    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # Else AVX2 saturates its sums.
    sessions = [ort.InferenceSession(file, options) for file in (model, "int8.onnx")]
    exact, rounded = (
        np.concatenate([session.run(None, feeds)[0].ravel() for feeds in all_feeds]) for session in sessions
    )
    return 10 * np.log10(np.sum(exact**2) / np.sum((rounded - exact) ** 2))


def stored_operands(name):
    """For each input of a node that is a dequantized constant: its codes, scales and zero points."""
    graph = onnx.load("int8.onnx").graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    stored = {node.output[0]: node for node in graph.node if node.input[0] in constants}
    [node] = [node for node in graph.node if node.name == name]
    return [[constants[part] for part in stored[each].input] for each in node.input if each in stored]


def test_onnx_runtime_finds_the_error_that_is_printed():
    model, samples = write_cnn(), write_samples((1, 3, 12, 12))
    table = error_table(quantize(model))
    assert {"first", "depthwise", "pointwise", "residual", "dense", "y"} <= set(table)
    assert min(table.values()) > 30
    assert decibels_in_onnx_runtime(model, [{"x": x} for x in samples]) == pytest.approx(table["y"], abs=1)


def test_weights_are_symmetric_per_channel_and_biases_are_int32():
    write_samples((1, 3, 12, 12))
    quantize(write_cnn())
    for name in ("first", "pointwise", "dense"):
        (weights, scales, zero_points), (bias, _, _) = stored_operands(name)
        assert (weights.dtype, bias.dtype, scales.shape) == (np.int8, np.int32, weights.shape[:1])
        assert not zero_points.any()
        assert (np.abs(weights.reshape(len(scales), -1).astype(int)).max(1) == 127).all()


def test_a_kept_layer_stays_in_float():
    model, samples = write_cnn(), write_samples((1, 3, 12, 12))
    table = error_table(quantize(model, "--keep-float", "first", "--keep-float", "dense"))
    assert [len(stored_operands(name)) for name in ("first", "pointwise", "dense")] == [0, 2, 0]
    assert "first" not in table
    assert decibels_in_onnx_runtime(model, [{"x": x} for x in samples]) > 30
    assert '"frist"' in quantize(model, "--keep-float", "frist", status=2).stderr


def test_the_form_of_the_files_does_not_change_the_result():
    model, samples = write_model(DENSE), write_samples((2, 3), 4)
    quantize(model)
    expected = Path("int8.onnx").read_bytes()
    for number, sample in enumerate(samples):
        save(f"numpy/{number}.npy", np.asfortranarray(sample, np.float64))
        save(f"proto/{number}.pb", sample)
        save(f"sets/test_data_set_{number}/input_0.pb", sample)
        save(f"sets/test_data_set_{number}/output_0.pb", sample[:, :2])
        save(f"named/{number}/x.npy", sample)
    for folder in ("numpy", "proto", "sets", "named"):
        quantize(model, data=folder)
        assert Path("int8.onnx").read_bytes() == expected, folder


@pytest.mark.parametrize("options", [[], ["--dim", "length=1..9"]])
def test_samples_with_several_inputs_and_sizes(options):
    model = write_model(TWO_INPUTS)
    all_feeds = [{"a": seeded((1, size, 3), size), "b": seeded((1, 1, 2), size)} for size in (9, 1, 5)]
    for number, feeds in enumerate(all_feeds):
        for name, array in feeds.items():
            save(f"data/{number}/{name}.npy", array)
    quantize(model, *options)
    assert decibels_in_onnx_runtime(model, all_feeds) > 35
    Path("data/1/b.npy").unlink()
    assert 'data/1 has no file for the input "b"' in quantize(model, status=2).stderr


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((1, 4), np.float32),
        np.zeros(3, np.float32),
        np.zeros((1, 3), np.uint8),
        np.zeros((1, 3), np.complex64),
        np.full((1, 3), np.nan, np.float32),
    ],
    ids=["extent", "rank", "integers", "complex", "nan"],
)
def test_a_wrong_file_is_named_and_earlier_output_stays(array):
    write_samples((1, 3), 2)
    save("data/odd.npy", array)
    Path("int8.onnx").write_text("earlier")
    assert "data/odd.npy" in quantize(write_model(DENSE), status=2).stderr
    assert Path("int8.onnx").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["data", "int8.onnx", "net.onnx"]


def test_what_it_refuses():
    model = write_model(DENSE)
    assert "cannot read the folder data" in quantize(model, status=2).stderr
    Path("data").mkdir()
    assert "no samples" in quantize(model, status=2).stderr
    write_samples((1, 3), 2)
    result = onnx2cpp("quantize", model, "--calibration", "data", "-o", model, status=2)
    assert "would be lost" in result.stderr
    quantize(model)
    assert "quantized already" in quantize(Path("int8.onnx").rename("again.onnx"), status=3).stderr
    model = write_model("g (float[1, 3] x) => (float[1, 3] y) { y = Tanh(x) }")
    assert "nothing to quantize" in quantize(model, status=3).stderr


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_old_opset_is_raised(mode):
    text = f"""<ir_version: 4, opset_import: ["": 9]> g (float[1, 1, 3, 3] x) => (float[1, 1, 9, 9] y)
        <float[1, 1, 1, 1] w = {{0.7}}, float[1, 1, 1, 1] v = {{-2}}, float[4] scales = {{1, 1, 3, 3}}> {{
        small = Conv(x, w)
        large = Upsample<mode = "{mode}">(small, scales)
        y = Conv(large, v)
    }}"""
    onnx.save(onnx.parser.parse_model(text), "old.onnx")
    samples = write_samples((1, 1, 3, 3))
    quantize("old.onnx")
    assert decibels_in_onnx_runtime("old.onnx", [{"x": x} for x in samples]) > 35


def test_only_codes_lie_between_layers():
    write_samples((1, 3, 12, 12))
    quantize(write_cnn())
    schedule = onnx2cpp("inspect", "int8.onnx", "--dump-after", "plan-memory").stdout
    assert set(re.findall(r"= workspace (\w+)", schedule)) in ({"int8"}, {"uint8"})


def test_header_and_manifest_give_scales_and_zero_points():
    model = write_model("""g (int8[2, 2] x, uint8[4] plain) => (uint8[4] y, uint8[4] copy)
        <float a = {0.1}, int8 az = {-128}, float b = {2}, uint8 bz = {7}, int64[1] flat = {4}> {
        moved = Transpose(x)
        real = DequantizeLinear(moved, a, az)
        codes = QuantizeLinear(real, b, bz)
        y = Reshape(codes, flat)
        copy = Identity(plain)
    }""")
    manifest = Generated(model, "net").manifest
    ports = manifest["inputs"] + manifest["outputs"]
    assert [port.get("zero_point") for port in ports] == [-128, None, 7, None]
    assert [np.float32(port.get("scale", 0)) for port in ports] == [np.float32(0.1), 0, 2, 0]
    Path("check.cpp").write_text("""#include "net/net.h"
        static_assert(NET_INPUT_X_SCALE == 0.1f && 1 - NET_INPUT_X_ZERO_POINT == 129, "");
        static_assert(NET_OUTPUT_Y_SCALE == 2.0f && NET_OUTPUT_Y_ZERO_POINT == 7, "");
    """)
    execute(HOST_CXX, "-std=c++11", *STRICT, "-fsyntax-only", "check.cpp")
