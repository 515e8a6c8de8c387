"""Runs onnx2cpp and other programs, and writes small models for them."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
ONNX2CPP = os.environ.get("ONNX2CPP", ROOT / "build/bin/onnx2cpp")


def missing(what):
    """Skips the test, unless this run has promised every tool and model."""
    if os.environ.get("ONNX2CPP_REQUIRE_ALL") == "1":
        pytest.fail(f"needs {what}, and ONNX2CPP_REQUIRE_ALL allows no skip")
    pytest.skip(f"needs {what}")


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))


def find_folder(setting):
    folder = os.environ.get(setting)
    return Path(folder) if folder and Path(folder).is_dir() else missing(f"the folder {setting}")


def execute(*words, status=0, **options):
    """Runs a program and checks its exit status, unless `status` is None."""
    words = [str(word) for word in words]
    result = subprocess.run(
        words, capture_output=True, encoding="utf-8", errors="backslashreplace", **options
    )
    assert status in (None, result.returncode), (
        f"{words} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result


def onnx2cpp(*arguments, **options):
    return execute(ONNX2CPP, *arguments, **options)


def table_rows(text):
    """The rows of a Markdown table, without its heading."""
    rows = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]


@cache
def runs_here(target):
    return any(line.split()[:2] == [target, "yes"] for line in onnx2cpp("targets").stdout.splitlines())


def in_parallel(action, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(action, items))


class Generated:
    """The output folder of one model."""

    def __init__(self, model, folder, *options, name="net"):
        self.folder, self.name = Path(folder).resolve(), name
        self.summary = onnx2cpp(model, "-o", folder, "--name", name, *options).stdout
        self.manifest = json.loads((self.folder / f"{name}.json").read_text("utf-8"))

    def files(self, suffix):
        return [self.folder / name for name in self.manifest["files"] if name.endswith(suffix)]


def write_model(text, file="net.onnx", edit=None):
    """Saves a graph given in ONNX's text syntax, after `edit` has had its way with it."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>\n' + text)
    if edit:
        edit(model.graph)
    onnx.save(model, file)
    return Path(file)


def rename_tensors(**names):
    """An `edit` for names that the text syntax cannot spell."""

    def edit(graph):
        for value in (*graph.input, *graph.output):
            value.name = names.get(value.name, value.name)
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]

    return edit


# y = relu(x W), for x W = [x0 + x2, x1 - x2].
DENSE = """dense (float[batch, 3] x) => (float[batch, 2] y) <float[3, 2] w = {1, 0, 0, 1, 1, -1}> {
    product = MatMul(x, w)
    y = Relu(product)
}"""

# Each frame's sum of squares, and the frames twice over.
SEQUENCE = """sequence (float[frames, 2] x) => (float[frames] energy, float[?, 2] twice) {
    energy = ReduceSumSquare<axes = [1], keepdims = 0>(x)
    twice = Concat<axis = 0>(x, x)
}"""

LOOKUP = """lookup (int64[2] index) => (float[2] y) <float[3] table = {10, 20, 30}> {
    y = Gather(table, index)
}"""

RESHAPE = """reshape (float[6] x, int64[2] shape, float gain) => (float[?, ?] y) {
    matrix = Reshape(x, shape)
    y = Mul(matrix, gain)
}"""
