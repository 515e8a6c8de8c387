"""The summary, and the commands other than `verify`."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from command import (
    DENSE,
    LOOKUP,
    RESHAPE,
    ROOT,
    SEQUENCE,
    Generated,
    onnx2cpp,
    rename_tensors,
    table_rows,
    write_model,
)

X = np.array([[1, 2, 3], [-4, 5, 1]], np.float32)
Y = np.array([[4, 0], [0, 4]], np.float32)


def test_summary():
    summary = onnx2cpp(write_model(DENSE), "--target", "generic").stdout
    for line in (
        r"target +generic",
        r"input +x +float32\[1, 3\]",
        r"output +y +float32\[1, 2\]",
        "RAM ",
        "flash ",
        r"files .*net\.cpp",
        "note: .*batch",
    ):
        assert re.search(f"^{line}", summary, re.MULTILINE), summary


def test_options_may_come_before_the_model_and_split_at_the_last_equals():
    model = write_model(DENSE, edit=rename_tensors(x="[a=b/c:0]"))
    assert "float32[5, 3]" in onnx2cpp("inspect", "--shape", "[a=b/c:0]=5x3", "--output", "y", model).stdout


def test_const_and_output_change_the_signature():
    np.save("shape.npy", np.array([3, 2], np.int32))
    model = write_model(RESHAPE)
    for value in ("3,2", "shape.npy"):
        manifest = Generated(model, "net", "--const", f"shape={value}", "--output", "matrix").manifest
        assert "shape" not in [port["name"] for port in manifest["inputs"]]
        assert [(port["name"], port["shape"]) for port in manifest["outputs"]] == [("matrix", [3, 2])]


@pytest.mark.parametrize(
    "array",
    [X, np.asfortranarray(X), X.astype(">f4"), X.astype("<f8"), X.astype("<f2"), X.astype(">i8")],
    ids=["plain", "fortran", "big_endian", "float64", "float16", "integers"],
)
def test_run_reads_npy(array):
    np.save("x.npy", array)
    onnx2cpp("run", write_model(DENSE), "--input", "x=x.npy", "-o", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), Y, strict=True)


def test_run_reads_fortran_order_of_any_rank():
    array = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(array), version=(2, 0))
    onnx2cpp(
        "run", write_model("g (int16[2, 3, 4] x) => (int16[2, 3, 4] y) { y = Neg(x) }"), "--input", "x=x.npy"
    )
    np.testing.assert_array_equal(np.load("net_outputs/y.npy"), -array, strict=True)


def test_run_reads_pb():
    onnx.save_tensor(onnx.numpy_helper.from_array(X), "x.pb")
    onnx2cpp("run", write_model(DENSE), "--input", "x=x.pb", "-o", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), Y, strict=True)


def test_run_of_a_bounded_build_writes_actual_sizes():
    np.save("x.npy", X.T)
    model = write_model(SEQUENCE)
    onnx2cpp("run", model, "--input", "x=x.npy", "--dim", "frames=1..9", "-o", "out")
    np.testing.assert_array_equal(np.load("out/twice.npy"), np.concatenate([X.T, X.T]), strict=True)
    assert (
        "bounded to 1..2"
        in onnx2cpp("run", model, "--input", "x=x.npy", "--dim", "frames=1..2", status=2).stderr
    )


def test_run_keeps_output_files_inside_the_folder_and_apart():
    text = "g (float x) => (float a, float b, float c) { a = Neg(x)\n b = Abs(x)\n c = Add(x, x) }"
    model = write_model(text, edit=rename_tensors(a="../Out", b="/out", c="出力"))
    np.save("x.npy", np.float32(3))
    onnx2cpp("run", model, "--input", "x=x.npy", "-o", "results")
    written = {str(path): np.load(path).tolist() for path in Path().rglob("*.npy")}
    assert written == {"x.npy": 3, "results/Out.npy": -3, "results/out_2.npy": 3, "results/tensor.npy": 6}


@pytest.mark.parametrize(
    ("text", "name", "array", "phrase"),
    [
        (DENSE, "x", X.T, "was given float32[3, 2]"),
        (DENSE, "x", X[0], "rank 2"),
        (DENSE, "z", X, 'no input "z"'),
        (DENSE, "x", X.astype(np.complex64), "c8"),
        (LOOKUP, "index", np.array([0.5, 1]), "cannot hold"),
        (LOOKUP, "index", np.array([0, 3]), "index is out of range"),
    ],
    ids=["extent", "rank", "name", "type", "fraction", "index"],
)
def test_run_refuses_unsuitable_input(text, name, array, phrase):
    np.save("in.npy", array)
    assert (
        phrase
        in onnx2cpp("run", write_model(text), "--input", f"{name}=in.npy", "-o", "out", status=2).stderr
    )
    assert not Path("out").exists()


@pytest.mark.parametrize("size", [0, 7, 9, 40, 140])
def test_run_refuses_truncated_npy(size):
    np.save("x.npy", X)
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:size])
    assert "x.npy" in onnx2cpp("run", write_model(DENSE), "--input", "x=x.npy", status=2).stderr


def test_inspect():
    model = write_model(DENSE)
    text = onnx2cpp("inspect", model, "--dim", "batch=1000").stdout
    assert re.search(r"^MACs +6,000$", text, re.MULTILINE)
    assert "MatMul, Relu" in text
    report = json.loads(onnx2cpp("inspect", model, "--dim", "batch=1000", "--json").stdout)
    assert report["multiply_adds"] == sum(layer["multiply_adds"] for layer in report["layers"]) == 6000
    assert list(Path().iterdir()) == [model]


def test_bench():
    model = write_model(SEQUENCE)
    options = ["bench", model, "--dim", "frames=1..500", "--seconds", "0"]
    assert re.search(r"median .*s, best .*s", onnx2cpp(*options).stdout)
    assert re.search(
        r"share +GFLOP/s +GB/s[\s\S]*%.*ReduceSumSquare", onnx2cpp(*options, "--per-layer").stdout
    )
    report = json.loads(onnx2cpp(*options, "--per-layer", "--json").stdout)
    assert 0 < report["best_seconds"] <= report["median_seconds"]
    assert min(layer["seconds"] for layer in report["layers"]) > 0


def test_dump_after_every_stage():
    model = write_model(DENSE)
    message = onnx2cpp(model, "--dump-after", "?", status=2).stderr
    stages = message.split("The stages are ")[1].strip().split(", ")
    text = onnx2cpp("inspect", model, *(word for stage in stages for word in ("--dump-after", stage))).stdout
    dumped = re.findall(r"^==== after (\S+) ====\n.", text, re.MULTILINE)
    assert dumped == stages
    assert (stages[0], stages[-2:]) == ("import", ["kernels", "select"])


def test_ops_and_their_page():
    assert re.search(r"^Conv +ai\.onnx +1\.\.\d+", onnx2cpp("ops").stdout, re.MULTILINE)
    page = onnx2cpp("ops", "--markdown").stdout
    assert (ROOT / "docs/operators.md").read_text() == page, (
        "run: onnx2cpp ops --markdown > docs/operators.md"
    )


def test_every_listed_target_generates_code():
    model = write_model(DENSE)
    targets = [row[0].strip("`") for row in table_rows(onnx2cpp("targets", "--markdown").stdout)]
    assert {"native", "generic", "x86-64-v3", "cortex-a76"} <= set(targets)
    on_gpus = {"opencl": {"cpp": ".cpp"}, "cuda": {"cpp": ".cu"}}
    for target in targets:
        for emit, suffix in on_gpus.get(target, {"cpp": ".cpp", "object": ".o"}).items():
            assert Generated(model, "net", "--target", target, "--emit", emit).files(suffix)


def test_version():
    assert re.fullmatch(r"onnx2cpp \d+\.\d+\.\d+\n", onnx2cpp("--version").stdout)


@pytest.mark.parametrize(
    "command", [[], ["inspect"], ["run"], ["verify"], ["bench"], ["quantize"], ["ops"], ["targets"]], ids=str
)
def test_help_has_examples_and_the_manual_has_its_options(command):
    text = onnx2cpp(*command, "--help").stdout
    assert "Examples:" in text
    manual = (ROOT / "docs/command.md").read_text()
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []
