"""Measures onnx2cpp's CPU time and peak memory on made-up models, and at ten times their nodes or weights."""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.prepare import Cost, cost_of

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


LONG_KINDS: dict[str, tuple[Callable[[Graph, str], str], list[int | str]]] = {
    "raw_export": (raw_export, [1, "tokens", CHANNELS]),
    "dense": (dense, [1, "tokens", CHANNELS]),
    "skips": (skip_connections, [1, "tokens", CHANNELS]),
    "convolutions": (convolutions, [1, CHANNELS, 64, 64]),
    "elementwise": (elementwise, [1, "tokens", CHANNELS]),
}
HEAVY_KINDS = {
    "weights_cpp": "--emit=cpp",
    "weights_object": "--emit=object",
    "weights_llvm": "--emit=llvm",
    "weights_file": "--weights=file",
}


def save(graph: Graph, shape: list[int | str], y: str, file: Path) -> None:
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)]
    proto = helper.make_graph(
        graph.nodes, "g", inputs, [helper.make_empty_tensor_value_info(y)], graph.weights
    )
    onnx.save(helper.make_model(proto, opset_imports=[helper.make_opsetid("", 17)]), file)


def write_long_model(kind: str, nodes: int, file: Path) -> list[str]:
    """Returns the options that it needs."""
    block, shape = LONG_KINDS[kind]
    graph, y = Graph(), "x"
    while len(graph.nodes) < nodes:
        y = block(graph, y)
    if graph.kept:
        y = graph.op("Concat", *graph.kept, y, axis=0)
    save(graph, shape, y, file)
    return ["--dim=tokens=1..64"] * ("tokens" in shape)


def write_heavy_model(megabytes: int, file: Path) -> None:
    """Eight square matrices."""
    layers = 8
    graph, y, width = Graph(), "x", math.isqrt(megabytes * 10**6 // 4 // layers)
    for _ in range(layers):
        y = graph.op("Relu", graph.op("MatMul", y, graph.weight(width, width)))
    save(graph, [4, width], y, file)


def cost_to_generate(kind: str, size: int, folder: Path, arguments: argparse.Namespace) -> Cost:
    model = folder / f"{kind}_{size}.onnx"
    if kind in LONG_KINDS:
        options = write_long_model(kind, size, model)
    else:
        write_heavy_model(size, model)
        options = [HEAVY_KINDS[kind]]
    command = [arguments.onnx2cpp, model, "-o", model.with_suffix(""), *options]
    return min((cost_of(*command) for _ in range(arguments.runs)), key=lambda cost: cost.seconds)


def main() -> int:
    kinds = [*LONG_KINDS, *HEAVY_KINDS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", metavar="KIND", help=f"some of {', '.join(kinds)} (default: all)")
    add("--onnx2cpp", type=Path, default=Path(__file__).parents[1] / "build/bin/onnx2cpp")
    add("--nodes", type=int, default=500, help="of the smaller long model (default: %(default)s)")
    add("--megabytes", type=int, default=50, help="of the smaller heavy model (default: %(default)s)")
    add("--runs", type=int, default=3, help="of which the best counts (default: %(default)s)")
    add("--keep", type=Path, metavar="FOLDER", help="leave the models here, for a profiler")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(kinds):
        parser.error(f"{min(unknown)!r} is not one of {', '.join(kinds)}")

    for kind in arguments.kinds or kinds:
        least, unit = (arguments.nodes, "nodes") if kind in LONG_KINDS else (arguments.megabytes, "MB")
        for size in (least, GROWTH * least):
            with tempfile.TemporaryDirectory() as scratch:
                folder = arguments.keep or Path(scratch)
                folder.mkdir(parents=True, exist_ok=True)
                cost = cost_to_generate(kind, size, folder, arguments)
            print(
                f"{kind:<16}{size:>8} {unit:<6}{cost.seconds:>8.2f} s{cost.peak_bytes / 1e6:>8.0f} MB",
                flush=True,
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
