"""Each mistake gives one message on standard error, the contract's exit status and no output."""

import io
import os
import pickle
import zipfile
from pathlib import Path

import onnx
import pytest

from command import (
    DENSE,
    ONNX2CPP,
    RESHAPE,
    SEQUENCE,
    execute,
    onnx2cpp,
    rename_tensors,
    runs_here,
    write_model,
)

USAGE, BAD_MODEL = 2, 3


def assert_error(status, arguments, *phrases):
    before = set(Path().rglob("*"))
    result = onnx2cpp(*arguments, status=status)
    assert result.stdout == ""
    assert result.stderr.count("onnx2cpp: error: ") == 1
    for phrase in phrases:
        assert phrase in result.stderr
    assert set(Path().rglob("*")) == before
    return result.stderr


@pytest.mark.parametrize("command", [[], ["inspect"], ["run"], ["verify"], ["bench"]])
def test_missing_model(command):
    assert_error(BAD_MODEL, [*command, "absent.onnx"], "absent.onnx")


def test_empty_model():
    Path("net.onnx").touch()
    assert_error(BAD_MODEL, ["net.onnx"], "net.onnx", "empty")


def test_model_is_a_folder():
    Path("net.onnx").mkdir()
    assert_error(BAD_MODEL, ["net.onnx"], "net.onnx")


def test_truncated_model():
    model = write_model(DENSE)
    model.write_bytes(model.read_bytes()[:70])
    assert_error(BAD_MODEL, [model], "net.onnx", "truncated")


def test_file_is_not_onnx():
    Path("net.onnx").write_text("Not found\n")
    assert_error(BAD_MODEL, ["net.onnx"], "net.onnx", "ONNX")


def zip_archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", "")
    return file.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + 64 * b"a" + b"\nsize 24\n"


@pytest.mark.parametrize(
    ("phrase", "contents"),
    {
        "git lfs pull": LFS_POINTER,
        "tf2onnx": b"\x1c\0\0\0TFL3\0\0",
        ".ort": b"\x14\0\0\0ORTM\0\0",
        "PyTorch, Keras": zip_archive(),
        "PyTorch checkpoint": pickle.dumps({"weight": 1}, 2),
        "safetensors": b'\x08\0\0\0\0\0\0\0{"w": 1}',
        "web page": b"<!DOCTYPE html>",
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_of_another_format(phrase, contents):
    Path("net.onnx").write_bytes(contents)
    assert_error(BAD_MODEL, ["net.onnx"], "net.onnx", phrase)


def test_model_is_a_pipe():
    os.mkfifo("net.onnx")
    assert_error(BAD_MODEL, ["net.onnx"], "net.onnx", "pipe")


def test_external_data_that_was_not_fetched():
    def move_weights(graph):
        weights = graph.initializer[0]
        weights.data_location = onnx.TensorProto.EXTERNAL
        weights.external_data.add(key="location", value="net.data")

    model = write_model(DENSE, edit=move_weights)
    assert_error(BAD_MODEL, [model], '"net.data" is missing')
    Path("net.data").write_bytes(LFS_POINTER)  # It is long enough to pass for the weights.
    assert_error(BAD_MODEL, [model], "net.data", "git lfs pull")


@pytest.mark.parametrize(
    ("nodes", "phrase"),
    [
        ("y = LeakyRelu<alpah = 0.5>(x)", 'no attribute "alpah" (did you mean "alpha"?)'),
        ("y = Relu(x, x)", "at most 1"),
        ("t = Add(x, y)\n y = Relu(t)", "cycle"),
    ],
)
def test_invalid_node(nodes, phrase):
    assert_error(BAD_MODEL, [write_model(f"g (float[2] x) => (float[2] y) {{ {nodes} }}")], phrase)


@pytest.mark.parametrize(
    ("option", "meant"),
    [
        ("--dim=bacth=1", "batch"),
        ("--shape=X=1x3", "x"),
        ("--output=prodcut", "product"),
        ("--state=Y=x", "y"),
        ("--bound=produt=1x2", "product"),
        ("--custom-op=Matmul=mine", "MatMul"),
        ("--target=cortex_m55", "cortex-m55"),
        ("--dump-after=plan_memory", "plan-memory"),
    ],
)
def test_misspelt_name(option, meant):
    assert_error(USAGE, [write_model(DENSE), option], f'(did you mean "{meant}"?)')


def test_sizes_in_an_opset_that_has_only_scales():
    model = onnx.load(
        write_model('g (float[1, n] x) => (y) <int64[2] s = {1, 9}> { y = Resize(x, "", "", s) }')
    )
    model.opset_import[0].version = 10
    onnx.save(model, "net.onnx")
    assert_error(BAD_MODEL, ["net.onnx", "--dim=n=1..4"], "need opset 11")


def test_name_like_no_other():
    assert "did you mean" not in assert_error(USAGE, [write_model(DENSE), "--output=logits"], "logits")


@pytest.mark.parametrize("command", ["ops", "targets"])
def test_standard_output_is_full(command):
    result = execute("sh", "-c", 'exec "$0" "$1" >/dev/full', ONNX2CPP, command, status=USAGE)
    assert "standard output" in result.stderr


def test_shapes_do_not_fit():
    model = write_model("g (float[2, 3] a, float[4, 5] b) => (float[2, 5] y) { y = MatMul(a, b) }")
    assert_error(BAD_MODEL, [model], "net.onnx", "MatMul")


def test_undefined_tensor():
    model = write_model("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }")
    assert_error(BAD_MODEL, [model], "net.onnx", "ghost")


def test_unknown_operators_are_all_named():
    model = write_model("g (float[2] x) => (float[2] y) { t = Frobnicate(x)\n y = Quux(t) }")
    assert_error(BAD_MODEL, [model], "net.onnx", "Frobnicate", "Quux", "onnx2cpp ops")


def test_an_error_after_import_names_the_model():
    model = write_model("g (float[8] x) => (float[8] y) { y = Softmax(x) }")
    assert assert_error(BAD_MODEL, [model, "--max-ram", "1"], "too little").count("net.onnx") == 1


def test_unbound_dimension_prints_the_option():
    assert_error(USAGE, [write_model(SEQUENCE)], "net.onnx", "--dim frames=")


def test_value_that_decides_a_shape_prints_the_option():
    assert_error(BAD_MODEL, [write_model(RESHAPE)], "net.onnx", "Reshape", "--const")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--bogus"], "--bogus"),
        (["second.onnx"], "second.onnx"),
        (["inspect"], "the command comes first"),
        (["--emit", "rust"], "rust"),
        (["--target", "z80"], "z80"),
        (["--name", "9 lives"], "--name model_9_lives"),
        (["--name", "onnx2cpp_runtime"], "reserved"),
        (["--name", "math"], "--name math_model"),
        (["--dim", "batch"], "NAME=VALUE"),
        (["--dim", "batch=-1"], "not an extent"),
        (["--dim", "batch=1.5"], "not an extent"),
        (["--dim", "batch=99999999999999999999"], "not an extent"),
        (["--dim", "batch=8..2"], "minimum first"),
        (["--dim", "batch=1..8:0"], "at least 1"),
        (["--dim", "batch=1", "--dim", "batch=2"], "already has a value"),
        (["--dim", "bacth=1"], "bacth"),
        (["--shape", "x=1x"], "not an extent"),
        (["--shape", "x=1x2x3"], "--shape"),
        (["--shape", "z=1x3"], '"z"'),
        (["--const", "x=a,b,c"], "--const"),
        (["--const", "x=absent.npy"], "absent.npy"),
        (["--output", "absent"], "absent"),
        (["--tile-rows", "-1"], "--tile-rows"),
        (["--dump-after", "lunch"], "import"),
        (["--triple", "aarch64-linux-gnu"], "--emit object"),
        (["--emit", "object", "--triple", "nonsense"], "nonsense"),
    ],
    ids=str,
)
def test_wrong_usage(options, phrase):
    assert_error(USAGE, [write_model(DENSE), *options], phrase)


@pytest.mark.parametrize("arguments", [[], ["verify"]])
def test_no_model(arguments):
    assert_error(USAGE, arguments, "--help")


@pytest.mark.parametrize("command", ["run", "verify", "bench"])
def test_target_that_this_machine_cannot_run(command):
    target = "x86-64-v3" if runs_here("aarch64") else "aarch64"
    assert_error(USAGE, [command, write_model(DENSE), "--target", target], "cannot run", target)


def test_names_cannot_steer_the_terminal():
    model = write_model(DENSE, edit=rename_tensors(x="\x1b[2J\rx", y="a\nb\u202e"))
    summary = onnx2cpp(model).stdout
    assert r"\x1b[2J\rx" in summary
    assert r"a\nb\u202e" in summary
    assert "\x1b" not in assert_error(USAGE, ["run", model], "--input")
