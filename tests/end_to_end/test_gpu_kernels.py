"""Each kind of GPU kernel against ONNX Runtime, with Oclgrind watching for races and bad accesses."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

import corpus
from command import Generated, execute, find_folder, find_program, onnx2cpp, write_model
from gpu.devices import environment, target_of

# Inputs with no shape are seeded weights, whose shapes follow.
CASES = {
    "products": (
        """net (float[2, 5, n, 7] x, float[] a, float[] b, float[] c) => (float[?] y, float[?] z) {
            dense = Conv<pads = [1, 2, 1, 0], strides = [2, 1], dilations = [1, 2]>(x, a)
            active = Sigmoid(dense)
            grouped = Conv<group = 2>(active, b)
            y = ConvTranspose<strides = [2, 2]>(grouped, c)
            keys = Transpose<perm = [0, 1, 3, 2]>(x)
            z = MatMul(x, keys)
        }""",
        {"a": (18, 5, 3, 3), "b": (10, 9, 1, 1), "c": (10, 4, 2, 3)},
    ),
    "large_tiles": (
        "net (float[n, 21, 9] x, float[] a) => (float[?] y) { y = MatMul(x, a) }",
        {"a": (9, 400)},
    ),
    "depthwise": (
        """net (float[1, 128, n, 8] x, float[] a) => (float[?] y) {
            y = Conv<group = 128, pads = [1, 1, 1, 1]>(x, a)
        }""",
        {"a": (128, 1, 3, 3)},
    ),
    "reductions": (
        """net (float[3, n, 301] x, float[] a, float[] b)
            => (float[?] y, float[?] z, float[?] v, int64[?] i) {
            normal = LayerNormalization(x, a)
            y = Softmax(normal)
            mean = ReduceMean<axes = [0, 1]>(x)
            z = MatMul(mean, b)
            v = MaxPool<kernel_shape = [40], strides = [30], pads = [7, 9]>(x)
            i = ArgMax<axis = 2>(x)
        }""",
        {"a": (301,), "b": (301, 19)},
    ),
    "ordered": (
        """net (float[n, 5] x) => (float[?] y, float[?] z, int64[?] found)
            <int64 zero = {0}, float half = {0.5}> {
            y = CumSum(x, zero)
            positive = Greater(x, half)
            rows = Cast<to = 7>(positive)
            z = ScatterElements<reduction = "add">(y, rows, x)
            found = NonZero(positive)
        }""",
        {},
    ),
}
BOUNDED = ["--dim", "n=2..12"]


def write_case(name):
    text, shapes = CASES[name]
    rng = np.random.default_rng(0)

    def seed_weights(graph):
        del graph.input[1:]
        for weight, shape in shapes.items():
            graph.initializer.append(numpy_helper.from_array(rng.normal(size=shape).astype("f"), weight))
        for output in graph.output:
            output.type.tensor_type.ClearField("shape")

    model = write_model(text, edit=seed_weights)
    session = ort.InferenceSession(model)
    x = rng.normal(size=[9 if extent == "n" else extent for extent in session.get_inputs()[0].shape]).astype(
        "f"
    )
    Path("test_data_set_0").mkdir()
    for kind, arrays in (("input", [x]), ("output", session.run(None, {"x": x}))):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), f"test_data_set_0/{kind}_{i}.pb")
    return model


def verify(model, device, *options):
    words = "verify", model, "--test-data", "test_data_set_0", "--target", target_of(device), *options
    return onnx2cpp(*words, env=environment(device))


@pytest.mark.parametrize(
    ("device", "options"),
    [("oclgrind", []), ("oclgrind", BOUNDED), ("pretend_cuda", BOUNDED), ("nvidia", [])],
    ids=str,
)
@pytest.mark.parametrize("name", CASES)
def test_kernels(name, device, options):
    findings = verify(write_case(name), device, *options).stderr
    assert findings.replace("a graph ran\n", "") == ""


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("large_tiles", "sum_16 ="),
        ("depthwise", "sum_2 ="),
        ("products", "rows["),
        ("reductions", "partial["),
    ],
)
def test_cases_reach_their_kernels(name, sign):
    assert (
        sign
        in Generated(write_case(name), "net", "--target=opencl", "--dim=n=9").files(".cpp")[0].read_text()
    )


def models():
    """A sample, unless ONNX2CPP_ALL_GPU_MODELS is 1."""
    folder = Path(os.environ.get("ONNX2CPP_MODELS") or "missing")
    every = (
        [model.name for model in corpus.models(folder)]
        if os.environ.get("ONNX2CPP_ALL_GPU_MODELS") == "1"
        else []
    )
    return every or ["mlperf_kws_int8", "mlperf_resnet8_f32", "silero_vad"]


def load(name):
    model = corpus.Model(find_folder("ONNX2CPP_MODELS") / name)
    shapes = model.about["shapes"].items()
    return model, [f"--shape={input}={'x'.join(map(str, shape)) or 'scalar'}" for input, shape in shapes]


@pytest.mark.parametrize("device", ["pocl", "nvidia"])
@pytest.mark.parametrize("name", models())
def test_model_is_right(name, device):
    (model, shapes), settings, agreeing = load(name), environment(device), 0
    needed = 3 if model.low_precision else 4
    for seed in range(corpus.DATA_SETS):
        feeds, options = model.feeds(seed), []
        for i, (input, array) in enumerate(feeds.items()):
            np.save(f"{i}.npy", array)
            options += ["--input", f"{input}={i}.npy"]
        words = "run", model.path, *shapes, *options, "-o", "out", "--target", target_of(device)
        written = re.findall(r"out/\S+\.npy", onnx2cpp(*words, env=settings).stdout)
        agreeing += model.agrees([np.load(file) for file in written], model.expected(feeds))
        if agreeing == needed:
            return
    pytest.fail(f"{name} agrees on {agreeing} of {corpus.DATA_SETS} sets")


@pytest.mark.parametrize("name", models())
def test_nvcc_has_no_warning(name):
    nvcc, (model, shapes) = find_program("nvcc"), load(name)
    (source,) = Generated(model.path, "net", "--target=cuda", *shapes).files(".cu")
    result = execute(nvcc, "-Xcompiler=-Wall,-Wextra,-Wconversion,-Wshadow", "-c", source, "-o", "net.o")
    assert result.stdout + result.stderr == ""
