"""Real models against ONNX Runtime, through each back end and on each kind of target."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import corpus
from command import ONNX2CPP, Generated, execute, find_folder, find_program, runs_here
from emulation.build import Build
from program import Program, StatusError, cross_toolchain, with_sanitizers

CONVOLUTIONAL = [
    "mnist_cntk",
    "mlperf_kws_f32",
    "mlperf_resnet8_f32",
    "mlperf_vww_f32",
    "ultraface_rfb320",
    "yunet",
    "yolox_nano",
    "selfie_segmentation",
    "super_resolution",
    "deeplab_v3",
]
MODELS = [*CONVOLUTIONAL, "mlperf_ad_f32", "go1_policy", "silero_vad"]
QUANTIZED = [
    "micro_kws_qoperator",
    "mlperf_ad_int8",
    "mlperf_kws_int8",
    "mlperf_resnet8_int8",
    "mlperf_sww_int8",
    "mlperf_vww_int8",
    "shufflenet_v2_int8",
]
EVERY_MODEL = [model.name for model in corpus.models(Path(os.environ.get("ONNX2CPP_MODELS") or "missing"))]

ALL_SETS = os.environ.get("ONNX2CPP_ALL_SETS") == "1"

each_model = pytest.mark.parametrize("name", MODELS)


def load(name):
    return corpus.Model(find_folder("ONNX2CPP_MODELS") / name)


def generate(model, *options, folder="net"):
    for name, shape in model.about["shapes"].items():
        options += ("--shape", f"{name}={'x'.join(map(str, shape)) or 'scalar'}")
    generated = Generated(model.path, folder, *options)
    assert [port["name"] for port in generated.manifest["inputs"]] == [value.name for value in model.inputs]
    return generated


def assert_right_emulated(name, target, route):
    cross_toolchain(target, route)
    assert Build(load(name), target, route, ONNX2CPP, Path()).faults(ALL_SETS) == []


def assert_right(model, generated):
    program, agreeing = Program([generated], "program"), 0
    needed, sets = 3 if model.low_precision else 4, corpus.DATA_SETS
    for seed in range(sets):
        feeds = model.feeds(seed)
        outputs = program.run(generated, list(feeds.values()), misaligned=seed % 2 == 1)
        agreeing += model.agrees(outputs, model.expected(feeds))
        if agreeing == needed:
            return
    pytest.fail(f"{model.name} agrees on {agreeing} of {sets} sets")


@pytest.mark.parametrize("name", EVERY_MODEL or MODELS)
def test_cpp(name):
    model = load(name)
    assert_right(model, generate(model))


@pytest.mark.parametrize("name", EVERY_MODEL or MODELS)
def test_object(name):
    model = load(name)
    assert_right(model, generate(model, "--emit", "object"))


@pytest.mark.parametrize("name", ["mnist_cntk", "silero_vad"])
def test_llvm_ir(name):
    model, clang = load(name), find_program("clang-22")
    generated = generate(model, "--emit", "llvm")
    execute(clang, "-O2", "-fPIC", "-c", *generated.files(".ll"), "-o", generated.folder / "net.o")
    generated.manifest["files"].append("net.o")
    assert_right(model, generated)


@each_model
def test_x86_64_v3(name):
    model = load(name)
    if not runs_here("x86-64-v3"):
        pytest.skip("needs a CPU with AVX2")
    assert_right(model, generate(model, "--target", "x86-64-v3"))


@each_model
def test_generic(name):
    model = load(name)
    assert_right(model, generate(model, "--target", "generic"))


@each_model
def test_cortex_a76(name):
    assert_right_emulated(name, "cortex-a76", "gcc")


# `./dev arm check` runs every model on every route.
@pytest.mark.parametrize(
    ("name", "target", "route"),
    [
        ("mlperf_kws_int8", "cortex-m0", "gcc"),
        ("mlperf_kws_int8", "cortex-m4", "gcc"),
        ("mlperf_kws_int8", "cortex-m55", "gcc"),
        ("mlperf_kws_int8", "cortex-a7", "gcc"),
        ("mlperf_resnet8_int8", "cortex-m4", "object"),
        ("mlperf_resnet8_int8", "cortex-m55", "clang"),
        ("mlperf_ad_int8", "cortex-m3", "clang"),
        ("mlperf_ad_int8", "cortex-m33", "object"),
        ("mnist_cntk", "cortex-m7", "gcc"),
        ("mnist_cntk", "cortex-m55", "gcc"),
        ("mnist_cntk", "cortex-m85", "object"),
        ("mnist_cntk", "cortex-a7", "clang"),
        ("mnist_cntk", "cortex-a53", "clang"),
        ("silero_vad", "cortex-a7", "object"),
    ],
)
def test_arm(name, target, route):
    assert_right_emulated(name, target, route)


@pytest.mark.parametrize(
    ("name", "route", "layer_by_layer"),
    [("mlperf_kws_int8", "object", 16000), ("mlperf_resnet8_int8", "gcc", 49728)],
)
def test_half_the_ram_on_cortex_m(name, route, layer_by_layer):
    cross_toolchain("cortex-m4", route)
    build = Build(load(name), "cortex-m4", route, ONNX2CPP, Path(), ["--optimize", "ram"])
    assert build.faults(ALL_SETS) == []
    assert build.ram_bytes < layer_by_layer / 2


@pytest.mark.parametrize(("name", "route"), [("mnist_cntk", "clang"), ("mlperf_kws_int8", "object")])
def test_wasm32(name, route):
    assert_right_emulated(name, "wasm32", route)


@pytest.mark.parametrize("target", ["cortex-a53", "cortex-a76"])
@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_on_cortex_a(name, target):
    assert_right_emulated(name, target, "gcc")


@pytest.mark.parametrize("target", ["cortex-a53", "cortex-a76", "x86-64-v3", "icelake-server"])
@pytest.mark.parametrize("name", QUANTIZED)
def test_only_codes_are_stored(name, target):
    generated = generate(load(name), "--target", target, "--dump-after", "plan-memory")
    stored = re.findall(r"= workspace (\w+) (\d+)", generated.summary)
    assert len(stored) > 3
    # A last Softmax keeps its powers, their sum and the largest score.
    classes = generated.manifest["outputs"][0]["shape"][-1]
    assert [int(size) for kind, size in stored if kind not in ("int8", "uint8")] in ([], [1, classes, 1])


@pytest.mark.parametrize("name", EVERY_MODEL or MODELS)
def test_any_number_of_threads(name):
    model = load(name)

    def bits(threads):
        generated = generate(model, "--emit", "object", "--threads", threads, folder=f"threads_{threads}")
        outputs = Program([generated], f"program_{threads}").run(generated, list(model.feeds(0).values()))
        return [output.tobytes() for output in outputs]

    assert bits(1) == bits(2) == bits(3)


@pytest.mark.parametrize("name", ["mlperf_resnet8_f32", "mlperf_vww_int8", "yunet"])
def test_thread_sanitizer(name):
    model = load(name)
    generated, feeds = generate(model, "--threads", 2), model.feeds(0)
    assert "One of 2 tasks" in (generated.folder / "net.cpp").read_text()
    outputs = Program([generated], "program", with_sanitizers("thread")).run(generated, list(feeds.values()))
    assert model.agrees(outputs, model.expected(feeds))


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_bounded_length(emit):
    model = load("nnsplit_bilstm")
    generated = Generated(model.path, "net", "--dim", "length=2..300", "--emit", emit)
    program = Program([generated], "program")
    text = np.random.default_rng(0).integers(32, 127, (1, 301), np.uint8)
    for length in (2, 3, 16, 17, 100, 256, 299, 300):
        feeds = {"input": text[:, :length]}
        assert model.agrees(program.run(generated, [feeds["input"]]), model.expected(feeds)), (
            f"length {length}"
        )
    with pytest.raises(StatusError, match="1"):
        program.run(generated, [text])


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_bounded_image(emit):
    model = load("yunet")
    generated = Generated(
        model.path, "net", "--dim", "height=32..320", "--dim", "width=32..416", "--emit", emit
    )
    program = Program([generated], "program")
    image = (255 * corpus.picture(np.random.default_rng(0), [1, 3, 320, 416])).astype(np.float32)
    for height, width in ((32, 32), (96, 160), (224, 64), (320, 416)):
        feeds = {"input": image[..., :height, :width]}
        assert model.agrees(program.run(generated, [feeds["input"]]), model.expected(feeds))
    # The feature maps that it adds up differ in height.
    with pytest.raises(StatusError, match="5"):
        program.run(generated, [image[..., :120, :160]])


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_tiles(name):
    model = load(name)
    feeds = model.feeds(0)

    def in_tiles_of(rows):
        generated = generate(model, "--emit", "object", "--tile-rows", rows, folder=f"rows_{rows}")
        return Program([generated], f"program_{rows}").run(generated, list(feeds.values()))

    by_default = in_tiles_of(0)
    assert model.agrees(by_default, model.expected(feeds))
    for rows in (1, 3):
        for tiled, whole in zip(in_tiles_of(rows), by_default, strict=True):
            # Kernels for another tile may add in another order.
            np.testing.assert_allclose(tiled, whole, rtol=0, atol=1e-4 * np.abs(whole).max())


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_tiles_save_memory(name):
    model = load(name)
    tiled, whole = (generate(model, "--tile-rows", rows).manifest["workspace_bytes"] for rows in (1, 10**5))
    assert tiled < whole
