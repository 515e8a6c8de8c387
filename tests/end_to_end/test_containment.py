"""Text in a model stays text, whatever it is printed into."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from command import Generated, execute, find_program, onnx2cpp
from program import HOST_CXX, STRICT

# Each way out of a comment, a string or a line is followed by a word that no compiler takes.
ESCAPES = [
    "\n",
    "\r",
    "*/",
    '"',
    "\\\n",
    "??/\n",
    "'",
    "\0",
    "\x1b[2J",
    "\x9b2J",
    "\u2028",
    "\u202e",
    "</script>",
]
TEXT = "".join(f"{escape}#error escaped {{}} %n " for escape in ESCAPES) + "\\"
CONTROLS = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]|^#error escaped", re.MULTILINE)


@pytest.fixture
def model():
    """TEXT is in every name, doc string, label and string constant."""
    x, state, weight, product, new_state, scores, words = (f"{kind}{TEXT}" for kind in "xswpnyt")
    nodes = [
        helper.make_node("MatMul", [x, weight], [product], TEXT, TEXT),
        helper.make_node("Add", [state, weight], [new_state], f"add{TEXT}"),
        helper.make_node(
            "ZipMap",
            [product],
            [scores],
            domain="ai.onnx.ml",
            classlabels_strings=["a", TEXT.replace("\0", "")],
        ),
        helper.make_node("Constant", [], [words], value_strings=[TEXT.replace("\0", "")]),
    ]
    inputs = [
        helper.make_tensor_value_info(x, TensorProto.FLOAT, [TEXT, 2], TEXT),
        helper.make_tensor_value_info(state, TensorProto.FLOAT, [2, 2]),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in (scores, new_state, words)]
    weights = [helper.make_tensor(weight, TensorProto.FLOAT, [2, 2], [1, 2, 3, 4])]
    graph = helper.make_graph(nodes, TEXT, inputs, outputs, weights, TEXT)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    proto = helper.make_model(graph, opset_imports=opsets, doc_string=TEXT, producer_name=TEXT)
    onnx.save(proto, "net.onnx")
    # An argument cannot hold a NUL.
    Path("plain.onnx").write_bytes(Path("net.onnx").read_bytes().replace(b"\0#error", b"0#error"))
    return Path("net.onnx")


def options_with_names():
    text = TEXT.replace("\0", "0")
    return ["--dim", f"{text}=1..4", "--state", f"n{text}=s{text}", "--custom-node", f"add{text}=mine"]


@pytest.mark.parametrize("emit", ["cpp", "llvm"])
def test_generated_files(model, emit):
    for file, options in ((model, ["--self-test"] * (emit == "cpp")), ("plain.onnx", options_with_names())):
        generated = Generated(file, "net", "--emit", emit, "--profile", "--target=generic", *options)
        assert generated.manifest["outputs"][0]["labels"][1] == TEXT.replace("\0", "")
        for path in generated.folder.iterdir():
            assert not CONTROLS.search(path.read_bytes().decode()), path
        execute(HOST_CXX, "-xc", "-std=c99", *STRICT, "-Wno-unused", "-fsyntax-only", "net/net.h")
        if emit == "cpp":
            execute(HOST_CXX, "-std=c++11", *STRICT, "-fsyntax-only", *generated.files(".cpp"))
        else:
            execute(find_program("clang-22"), "-c", "net/net.ll")


def test_terminal(model):
    stages = ["import", "plan-memory", "kernels"]
    np.save("x.npy", np.zeros(5))
    for words in (
        [model, *(f"--dump-after={stage}" for stage in stages)],
        ["plain.onnx", *options_with_names()],
        ["inspect", model],
        ["inspect", model, "--json"],
        ["verify", model, "--per-layer"],
        ["verify", model, "--json"],
        ["bench", model, "--per-layer", "--seconds=0"],
        ["run", model],
        ["run", model, "--input=x=x.npy"],
        [model, "--dim=n=1"],
        [model, "--const=x=1"],
    ):
        result = onnx2cpp(*words, status=None)
        assert result.returncode in (0, 2) and "escaped" in result.stdout + result.stderr, result.stderr
        assert not CONTROLS.search(result.stdout + result.stderr), words


def test_json(model):
    report = json.loads(onnx2cpp("inspect", model, "--json").stdout)
    assert report["inputs"][0]["name"] == f"x{TEXT}"


def test_html(model):
    onnx2cpp("inspect", model, "--html", "page.html")
    page = Path("page.html").read_text()
    assert "escaped" in page and "</script>#error" not in page
