"""The rules by which `onnx2cpp verify` judges."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from command import DENSE, LOOKUP, RESHAPE, SEQUENCE, onnx2cpp, write_model


def write_set(number, inputs, outputs):
    folder = Path(f"data/test_data_set_{number}")
    folder.mkdir(parents=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for position, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{kind}_{position}.pb")


def verify(text, *options, status=0):
    return onnx2cpp("verify", write_model(text), *options, status=status)


def write_sequence(number, frames, error=0):
    x = np.arange(2 * frames, dtype=np.float32).reshape(frames, 2)
    write_set(number, [x], [(x * x).sum(1) + np.float32(error), np.concatenate([x, x])])


@pytest.mark.parametrize(
    ("dtype", "actual", "expected", "options", "status"),
    [
        ("float32", [1000.9, 0.009], [1000, 0], [], 0),
        ("float32", [1001.1, 0], [1000, 0], [], 1),
        ("float32", [1000, 0.011], [1000, 0], [], 1),
        ("float32", [1005, 0], [1000, 0], ["--rtol", "0.01"], 0),
        ("float32", [1000, 0.009], [1000, 0], ["--atol", "0.001"], 1),
        ("float32", [np.nan, -np.inf], [np.nan, -np.inf], [], 0),
        ("float32", [np.nan, 1], [1, 1], [], 1),
        ("float32", [1, 1], [np.nan, 1], [], 1),
        ("float32", [1, 1], [np.inf, 1], [], 1),
        ("float32", [np.inf, 2], [np.inf, 1], [], 1),
        ("float16", [1028, 1], [1024, 0], [], 0),
        ("float16", [1030, 0], [1024, 0], [], 1),
        ("int64", [2**60, 0], [2**60, 0], [], 0),
        ("int64", [2**60 + 1, 0], [2**60, 0], ["--rtol", "1"], 1),
    ],
    ids=str,
)
def test_tolerances(dtype, actual, expected, options, status):
    write_set(0, [np.array(actual, dtype)], [np.array(expected, dtype)])
    kind = dtype.replace("float32", "float")
    verify(
        f"g ({kind}[2] x) => ({kind}[2] y) {{ y = Identity(x) }}",
        "--test-data",
        "data",
        *options,
        status=status,
    )


@pytest.mark.parametrize("expected", [np.zeros(2, np.float32), np.zeros((1, 2), np.float64)])
def test_shape_and_type_must_match(expected):
    write_set(0, [np.zeros((1, 3), np.float32)], [expected])
    assert "it is float32[1, 2]" in verify(DENSE, "--test-data", "data", status=1).stdout


@pytest.mark.parametrize("options", [[], ["--dim", "frames=1..8"]])
def test_each_set_has_its_own_dimensions(options):
    for number, frames in enumerate((3, 8, 1)):
        write_sequence(number, frames)
    assert verify(SEQUENCE, "--test-data", "data", *options).stdout.count("passed") == 3


def test_data_beyond_a_bound_is_wrong_usage():
    write_sequence(0, 9)
    assert "1..8" in verify(SEQUENCE, "--test-data", "data", "--dim", "frames=1..8", status=2).stderr


def test_one_wrong_set_fails_and_is_named():
    write_sequence(0, 3, error=1)
    write_sequence(1, 3)
    result = verify(SEQUENCE, "--test-data", "data", status=1)
    assert "test_data_set_0: FAILED" in result.stdout
    assert "at [0], is 1, expected 2" in result.stdout
    assert '"energy"' in result.stderr
    verify(SEQUENCE, "--test-data", "data/test_data_set_1")


def test_only_an_input_that_decides_a_shape_becomes_a_constant():
    x = np.arange(6, dtype=np.float32)
    for number, shape in enumerate(([2, 3], [6, 1])):
        write_set(number, [x, np.array(shape), np.array(2, np.float32)], [2 * x.reshape(shape)])
    text = verify(RESHAPE, "--test-data", "data").stdout
    assert 'input "shape" was made a constant' in text
    assert (text.count("made a constant"), text.count("passed")) == (1, 2)


def test_failure_status_is_a_mismatch():
    write_set(0, [np.array([0, 7])], [np.zeros(2, np.float32)])
    assert "index is out of range" in verify(LOOKUP, "--test-data", "data", status=1).stderr


def test_absent_or_incomplete_data_never_passes():
    verify(DENSE, "--test-data", "data", status=2)
    Path("data").mkdir()
    verify(DENSE, "--test-data", "data", status=2)
    write_set(0, [np.zeros((1, 3), np.float32)], [])
    assert "output_N.pb" in verify(DENSE, "--test-data", "data", status=2).stderr


def test_without_data_it_uses_the_evaluator_at_several_sizes():
    text = verify(SEQUENCE, "--dim", "frames=2..22:2").stdout
    for frames in (22, 10, 2):
        assert f"seeded inputs, frames={frames}, against the compiler's own evaluator: passed" in text


def test_inputs_that_the_model_refuses_never_pass():
    np.save("index.npy", np.array([0, 7]))
    assert "nothing could be compared" in verify(LOOKUP, "--input", "index=index.npy", status=2).stderr


def test_cut_graph_is_compared_with_the_evaluator():
    write_set(0, [np.ones((2, 3), np.float32)], [np.zeros(1, np.float32)])
    assert "evaluator: passed" in verify(DENSE, "--test-data", "data", "--output", "product").stdout


def test_per_layer_names_the_first_tensor_that_differs():
    text = "g (float[999] x) => (float[999] y) { exact = Neg(x)\n rounded = Tanh(exact)\n y = Abs(rounded) }"
    assert verify(text, "--per-layer").stdout.count("  ok") == 4
    # Generated tanh is close to the C library's, but not the same to the last bit.
    result = verify(text, "--per-layer", "--rtol", "0", "--atol", "0", status=1)
    assert 'the first tensor that differs is "rounded"' in result.stderr


@pytest.mark.parametrize(
    ("before", "error", "options", "status"),
    [
        ("Identity(x)", 1, [], 1),
        ("MatMul(x, one)", 3, [], 0),
        ("MatMul(x, one)", 4, [], 1),
        ("MatMul(x, one)", 1, ["--atol", "0"], 1),
    ],
)
def test_only_quantized_sums_may_be_steps_off(before, error, options, status):
    write_set(0, [np.float32([[99, 7]])], [np.uint8([[99, 7 + error]])])
    text = f"""g (float[1, 2] x) => (uint8[1, 2] y) <float[2, 2] one = {{1, 0, 0, 1}}, float scale = {{1}}> {{
        real = {before}
        y = QuantizeLinear(real, scale)
    }}"""
    verify(text, "--test-data", "data", *options, status=status)


# The second layer makes 50 steps of each step of the first.
TWO_LAYERS = """g (float[1, 2] x) => (uint8[1, 2] y)
    <float[2, 2] one = {1, 0, 0, 1}, float coarse = {1}, float fine = {0.02}> {
    sums = MatMul(x, one)
    codes = QuantizeLinear(sums, coarse)
    real = DequantizeLinear(codes, coarse)
    y = QuantizeLinear(real, fine)
}"""


@pytest.mark.parametrize(
    ("x", "expected", "options", "status"),
    [(2.5, 150, [], 0), (2.5, 200, [], 1), (2.49, 150, [], 1), (2.5, 150, ["--atol", "1"], 1)],
)
def test_a_near_tie_may_be_rounded_either_way(x, expected, options, status):
    write_set(0, [np.float32([[x, 1]])], [np.uint8([[expected, 50]])])
    text = verify(TWO_LAYERS, "--test-data", "data", *options, status=status).stdout
    assert ("near ties moves it by 50" in text) == (status == 0)


def test_per_layer_starts_each_quantized_layer_from_the_same_codes():
    text = """g (float[9999] x) => (int16[9999] y)
        <float scale = {0.00004}, float finer = {0.000002}, int16 zero = {0}> {
        smooth = Tanh(x)
        codes = QuantizeLinear(smooth, scale, zero)
        real = DequantizeLinear(codes, scale, zero)
        wave = Sin(real)
        y = QuantizeLinear(wave, finer, zero)
    }"""
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>\n' + text)
    onnx.save(model, "net.onnx")
    layers = onnx2cpp("verify", "net.onnx", "--per-layer").stdout.split("every tensor")[1]
    assert [line.split()[1] for line in layers.splitlines()[1:]] == ["smooth", "codes", "y"]
    # The last bits of tanh decide some of the steps.
    result = onnx2cpp("verify", "net.onnx", "--per-layer", "--atol", "0", "--rtol", "1e-6", status=1)
    assert 'the first tensor that differs is "codes"' in result.stderr
