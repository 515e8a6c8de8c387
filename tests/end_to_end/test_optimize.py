"""--optimize and --max-ram."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import Generated, onnx2cpp


@pytest.fixture
def model():
    """Three convolutions whose tensors are far larger than their rows, and a global pool."""
    rng = np.random.default_rng(0)
    nodes, weights = [], []
    for layer, channels in enumerate([3, 16, 16]):
        values = rng.normal(size=(16, channels, 3, 3)).astype(np.float32) / 10
        weights.append(numpy_helper.from_array(values, f"w{layer}"))
        nodes.append(helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"], pads=[1, 1, 1, 1]))
        nodes.append(helper.make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", ["x3"], ["y"]))
    x, y = (helper.make_tensor_value_info(*port) for port in [("x0", 1, [1, 3, 64, 40]), ("y", 1, None)])
    graph = helper.make_graph(nodes, "net", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "net.onnx")
    return "net.onnx"


def workspace(model, *options):
    return Generated(model, "net", *options).manifest["workspace_bytes"]


def test_ram_holds_no_whole_tensor(model):
    assert workspace(model, "--optimize=ram") < 16 * 64 * 40 * 4 / 4
    assert "passed" in onnx2cpp("verify", model, "--optimize=ram").stdout


def test_size_gives_less_code(model):
    def length(goal):
        Generated(model, "net", "--optimize", goal)
        return len(Path("net/net.cpp").read_text())

    assert length("size") < length("speed") / 2
    assert "passed" in onnx2cpp("verify", model, "--optimize=size").stdout


def test_max_ram_is_met_or_the_least_is_named(model):
    fastest = workspace(model)
    assert workspace(model, "--max-ram", fastest) == fastest
    least = int(re.search(r"is (\d+) bytes", onnx2cpp(model, "--max-ram=100", status=3).stderr)[1])
    assert workspace(model, "--max-ram", least) == least
    assert least < workspace(model, "--max-ram", fastest // 2) <= fastest // 2
    assert "passed" in onnx2cpp("verify", model, "--max-ram", fastest // 2).stdout
