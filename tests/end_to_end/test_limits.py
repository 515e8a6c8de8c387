"""A model past a limit is refused within a second and 200 MB, and the limit is named."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node, make_tensor_value_info

import scaling
from bench.prepare import cost_of
from command import ONNX2CPP, ROOT, onnx2cpp, write_model

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
FILE = Path("net.onnx")


def floats(name, shape=(2,)):
    return make_tensor_value_info(name, TensorProto.FLOAT, shape)


def flag(name):
    return make_tensor_value_info(name, TensorProto.BOOL, [])


def save(nodes, inputs=(), functions=(), **parts):
    graph = helper.make_graph(nodes, "g", inputs or [floats("x")], [floats("y", None)], **parts)
    onnx.save(helper.make_model(graph, opset_imports=OPSETS, functions=functions), FILE)


def empty_fields(tag, count):
    """Appends so many of one of the graph's fields, in two bytes each."""
    save([])
    size = 2 * count
    length = bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21])
    FILE.write_bytes(FILE.read_bytes() + b"\x3a" + length + bytes([tag, 0]) * count)


def large_file():
    save([])
    os.truncate(FILE, 2**31)


def calls(depth, repeats=1):
    """Each function calls the one before it `repeats` times."""
    nodes, functions = [make_node("Sin", ["x"], ["y"])], []
    names = ["x", *(f"t{k}" for k in range(1, repeats)), "y"]
    for level in range(depth):
        functions.append(helper.make_function("local", f"f{level}", ["x"], ["y"], nodes, OPSETS))
        nodes = [make_node(f"f{level}", [names[k]], [names[k + 1]], domain="local") for k in range(repeats)]
    save(nodes, functions=functions)


def branches(depth):
    node = make_node("Sin", ["x"], ["y"])
    otherwise = helper.make_graph([make_node("Cos", ["x"], ["y"])], "g", [], [floats("y")])
    for _ in range(depth):
        then = helper.make_graph([node], "g", [], [floats("y")])
        node = make_node("If", ["c"], ["y"], then_branch=then, else_branch=otherwise)
    save([node], [floats("x"), flag("c")])


def loops_that_may_stop(depth):
    """Each is built first as if it did not."""
    node = make_node("Sin", ["x"], ["y"])
    inputs = [make_tensor_value_info("i", TensorProto.INT64, []), flag("go"), floats("x")]
    for _ in range(depth):
        body = helper.make_graph(
            [node, make_node("Not", ["c"], ["on"])], "g", inputs, [flag("on"), floats("y")]
        )
        node = make_node("Loop", ["n", "yes", "x"], ["y"], body=body)
    constants = [numpy_helper.from_array(np.int64(3), "n"), numpy_helper.from_array(np.array(True), "yes")]
    save([node], [floats("x"), flag("c")], initializer=constants)


def input_of_shape(*shape):
    save([make_node("Softmax", ["x"], ["y"])], [floats("x", shape)])


def input_of_rank(rank):
    input_of_shape(*[1] * (rank - 1), 2)


def list_of_ones(operator, count):
    write_model(f"""g (float[1] x) => (y) <int64[1] n = {{{count}}}> {{
        ones = ConstantOfShape<value = int64[1] {{1}}>(n)
        y = {operator}(x, ones)
    }}""")


def sparse():
    values, indices = numpy_helper.from_array(np.float32([1]), "y"), numpy_helper.from_array(np.int64([1]))
    save([], sparse_initializer=[helper.make_sparse_tensor(values, indices, [2**28 + 1])])


def padded_strings():
    save(
        [],
        initializer=[helper.make_tensor("y", TensorProto.STRING, [20001], [b"a" * 20000] + [b"b"] * 20000)],
    )


NESTING, RANK, IMPLIED = "30 levels", "32 axes", "268,435,456 elements"
ELEMENTS = "281,474,976,710,656 elements"
PAST_LIMITS = {
    "file": (large_file, "2,147,483,647 bytes"),
    "messages": (lambda: empty_fields(0x2A, 5_000_000), "5,000,000 protobuf messages"),
    "nodes": (lambda: empty_fields(0x0A, 500_001), "500,000 nodes"),
    "expansion": (lambda: calls(29, repeats=2), "500,000 nodes"),
    "calls": (lambda: calls(31), NESTING),
    "many_calls": (lambda: calls(10_000), NESTING),
    "branches": (lambda: branches(31), NESTING),
    "loops": (lambda: loops_that_may_stop(28), "nodes built"),
    "input_rank": (lambda: input_of_rank(33), RANK),
    "reshape_rank": (lambda: list_of_ones("Reshape", 2**16), RANK),
    "expand_rank": (lambda: list_of_ones("Expand", 2**16), RANK),
    "unsqueeze_rank": (lambda: list_of_ones("Unsqueeze", 2**16), RANK),
    "extents": (lambda: list_of_ones("Reshape", 10**8), "65,536 entries"),
    "axes": (lambda: list_of_ones("ReduceSum", 10**8), "65,536 entries"),
    "constant": (lambda: list_of_ones("Add", 2**28 + 1), IMPLIED),
    "input": (lambda: input_of_shape(2**63 - 1), ELEMENTS),
    "empty_input": (lambda: input_of_shape(0, 2**40, 2**40), ELEMENTS),
    "result": (
        lambda: write_model(f"g (float[{2**25}, 1] x, float[{2**24}] w) => (y) {{ y = Add(x, w) }}"),
        ELEMENTS,
    ),
    "sparse": (sparse, IMPLIED),
    "strings": (padded_strings, IMPLIED),
}


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_past_a_limit(name):
    write, limit = PAST_LIMITS[name]
    write()
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    message = onnx2cpp(FILE, status=3, preexec_fn=limit_resources).stderr
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 1
    assert "past the limit of" in message and limit in message
    assert limit in (ROOT / "docs/limits.md").read_text()
    FILE.unlink()


@pytest.mark.parametrize(("write", "amount"), [(calls, 30), (branches, 30), (input_of_rank, 32)])
def test_at_a_limit(write, amount):
    write(amount)
    onnx2cpp("verify", FILE)


def test_peak_memory():
    megabytes = 100
    scaling.write_heavy_model(megabytes, FILE)
    for option in scaling.HEAVY_KINDS.values():
        assert cost_of(ONNX2CPP, FILE, option).peak_bytes < (3 * megabytes + 200) * 1e6, option
        shutil.rmtree("net")
    FILE.unlink()
