"""Times onnx2cpp on made-up models of two sizes, to show that its time grows in step with theirs.

Usage: python scaling.py [--onnx2cpp FILE] [--nodes N] [--runs N] [--keep FOLDER] [KIND ...]
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = 16
GROWTH = 10


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.kept: list[str] = []  # Tensors that the last node joins.
        self.rng = np.random.default_rng(0)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def ints(self, values: int | list[int]) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def weight(self, *shape: int) -> str:
        values = self.rng.standard_normal(shape, np.float32) / CHANNELS
        self.weights.append(numpy_helper.from_array(values, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def extent(self, x: str, axis: int) -> str:
        """`x.size(axis)`, as PyTorch's tracer writes it into a shape."""
        return self.op("Unsqueeze", self.op("Gather", self.op("Shape", x), self.ints(axis)), self.ints([0]))


def raw_export(graph: Graph, x: str) -> str:
    """Attention with four heads, in which four nodes in five work out shapes."""
    heads = []
    for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]):
        y = graph.op("MatMul", x, graph.weight(CHANNELS, CHANNELS))
        size = graph.op("Div", graph.extent(y, 2), graph.ints([4]))
        shape = graph.op("Concat", graph.extent(y, 0), graph.extent(y, 1), graph.ints([4]), size, axis=0)
        heads.append(graph.op("Transpose", graph.op("Reshape", y, shape), perm=order))
    mixed = graph.op("MatMul", graph.op("Softmax", graph.op("MatMul", heads[0], heads[1])), heads[2])
    shape = graph.op("Concat", graph.extent(x, 0), graph.extent(x, 1), graph.ints([-1]), axis=0)
    return graph.op("Add", x, graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), shape))


def dense(graph: Graph, x: str) -> str:
    y = graph.op("Add", graph.op("MatMul", x, graph.weight(CHANNELS, CHANNELS)), graph.weight(CHANNELS))
    return graph.op("Add", x, graph.op("Relu", y))


def convolutions(graph: Graph, x: str) -> str:
    y = graph.op("Conv", x, graph.weight(CHANNELS, CHANNELS, 3, 3), graph.weight(CHANNELS), pads=[1] * 4)
    return graph.op("Relu", y)


def elementwise(graph: Graph, x: str) -> str:
    return graph.op("Tanh", graph.op("Mul", x, graph.weight(CHANNELS)))


def skip_connections(graph: Graph, x: str) -> str:
    """Every layer's result stays in memory until the end."""
    graph.kept.append(x)
    return dense(graph, x)


KINDS: dict[str, tuple[Callable[[Graph, str], str], list[int | str]]] = {
    "raw_export": (raw_export, [1, "tokens", CHANNELS]),
    "dense": (dense, [1, "tokens", CHANNELS]),
    "skips": (skip_connections, [1, "tokens", CHANNELS]),
    "convolutions": (convolutions, [1, CHANNELS, 64, 64]),
    "elementwise": (elementwise, [1, "tokens", CHANNELS]),
}


def write_model(kind: str, nodes: int, file: Path) -> None:
    block, shape = KINDS[kind]
    graph, y = Graph(), "x"
    while len(graph.nodes) < nodes:
        y = block(graph, y)
    if graph.kept:
        y = graph.op("Concat", *graph.kept, y, axis=0)
    inputs, outputs = (
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info(y)],
    )
    proto = helper.make_graph(graph.nodes, kind, inputs, outputs, graph.weights)
    onnx.save(helper.make_model(proto, opset_imports=[helper.make_opsetid("", 17)]), file)


def seconds_to_generate(onnx2cpp: Path, kind: str, nodes: int, runs: int, folder: Path) -> float:
    """The least CPU time of several runs."""
    model = folder / f"{kind}_{nodes}.onnx"
    write_model(kind, nodes, model)
    command = [str(onnx2cpp), str(model), "-o", str(model.with_suffix(""))]
    if "tokens" in KINDS[kind][1]:
        command.append("--dim=tokens=1..64")
    times = []
    for _ in range(runs):
        start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"some of {', '.join(KINDS)} (default: all)")
    parser.add_argument("--onnx2cpp", type=Path, default=Path(__file__).parents[1] / "build/bin/onnx2cpp")
    parser.add_argument("--nodes", type=int, default=5000, help="of the smaller model (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="of which the best counts (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the models here, for a profiler")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"{min(unknown)!r} is not one of {', '.join(KINDS)}")

    sizes = [arguments.nodes, GROWTH * arguments.nodes]
    print(f"{'':<14}{sizes[0]:>8} nodes{sizes[1]:>8} nodes   ratio")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for kind in arguments.kinds or KINDS:
            small, large = (
                seconds_to_generate(arguments.onnx2cpp, kind, nodes, arguments.runs, folder)
                for nodes in sizes
            )
            print(f"{kind:<14}{small:>12.2f} s{large:>12.2f} s{large / small:>8.1f}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
