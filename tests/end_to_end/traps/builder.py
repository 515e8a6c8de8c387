"""Builds the models and writes them in the layout of ONNX's test data."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
Feeds = dict[str, Array]
# An operand is a value name ("" for an omitted one) or an array, which becomes an initializer.
Operand = str | Array

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1
LOCAL_DOMAIN = "local"


@dataclass
class Case:
    """A model with its inputs and expected outputs."""

    model: onnx.ModelProto
    feeds: Feeds
    expected: list[Array]
    # False for files that the ONNX checker rejects but that runtimes accept in practice.
    conforming: bool = True
    side_files: dict[str, bytes] = field(default_factory=dict)


class Builder:
    """Collects the nodes, inputs and initializers of one graph."""

    def __init__(self, name: str, prefix: str = "") -> None:
        self.name = name
        self.prefix = prefix
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.functions: list[onnx.FunctionProto] = []
        self.feeds: Feeds = {}

    def random(self, *shape: int, low: float = -1.0, high: float = 1.0) -> Array:
        """Return uniform float32 values."""
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def distinct(self, *shape: int, low: float = -1.0, high: float = 1.0) -> Array:
        """Return evenly spaced float32 values in random order, so that no two tie."""
        values = np.linspace(low, high, int(np.prod(shape)), dtype=np.float32)
        return self.rng.permutation(values).reshape(shape)

    def integers(self, *shape: int, low: int, high: int, dtype: DTypeLike) -> Array:
        """Return uniform integers between low and high inclusive."""
        return self.rng.integers(low, high, shape, endpoint=True).astype(dtype)

    def near_grid(self, *shape: int, scale: float, steps: int) -> Array:
        """Return values that stay well clear of the rounding boundaries of a quantiser."""
        grid = self.integers(*shape, low=-steps, high=steps, dtype=np.float32)
        return (grid + self.random(*shape, low=-0.3, high=0.3)) * np.float32(scale)

    def input(self, value: Array, name: str = "x") -> str:
        """Add a graph input together with the value to feed it."""
        self.feeds[name] = value
        return name

    def const(self, value: Array, name: str = "") -> str:
        """Add an initializer stored as raw bytes."""
        name = name or f"{self.prefix}const{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(value, name))
        return name

    def typed_const(self, value: Array, name: str) -> str:
        """Add an initializer stored in the repeated field that belongs to its type."""
        data_type = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.initializers.append(helper.make_tensor(name, data_type, value.shape, value.ravel()))
        return name

    def multi(self, op_type: str, *operands: Operand, outs: Sequence[str], **attributes: Any) -> list[str]:
        """Add a node with the given outputs and return those that are not omitted."""
        inputs = [each if isinstance(each, str) else self.const(each) for each in operands]
        self.nodes.append(helper.make_node(op_type, inputs, outs, **attributes))
        return [out for out in outs if out]

    def op(self, op_type: str, *operands: Operand, out: str = "", **attributes: Any) -> str:
        """Add a node with one output and return the name of that output."""
        out = out or f"{self.prefix}{op_type.lower()}{len(self.nodes)}"
        return self.multi(op_type, *operands, outs=[out], **attributes)[0]

    def batch_norm(self, x: str, channels: int, **attributes: Any) -> str:
        """Add a BatchNormalization whose parameters are far from the identity."""
        scale, bias, mean = (self.random(channels, low=-2, high=2) for _ in range(3))
        variance = self.random(channels, low=0.3, high=2)
        return self.op("BatchNormalization", x, scale, bias, mean, variance, **attributes)

    def fake_quantize(self, x: str, scale: float, zero_point: Array) -> str:
        """Add a QuantizeLinear and DequantizeLinear pair."""
        parameters = self.const(f32(scale)), self.const(zero_point)
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, *parameters), *parameters)

    def nested(self, name: str) -> Builder:
        """Return a builder for a subgraph whose generated names cannot clash with ours."""
        return Builder(f"{self.name}_{name}", f"{self.prefix}{name}_")

    def graph(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """Return what has been collected as a graph."""
        return helper.make_graph(self.nodes, self.name, inputs, outputs, self.initializers)

    def case(self, *outputs: str, opset: int = 17, expected: Sequence[Array] | None = None) -> Case:
        """Finish the model; without `expected`, ONNX Runtime supplies the outputs."""
        opsets = [helper.make_opsetid("", opset)]
        ir_version = helper.find_min_ir_version_for(opsets)
        domains = {node.domain for node in (*self.nodes, *self.functions)} - {""}
        opsets += [helper.make_opsetid(domain, 1) for domain in sorted(domains)]
        inputs = [describe(name, value) for name, value in self.feeds.items()]
        if ir_version < 4:  # Such files have to list every initializer as an input.
            inputs += [describe(t.name, numpy_helper.to_array(t)) for t in self.initializers]
        graph = self.graph(inputs, [helper.make_empty_tensor_value_info(n) for n in outputs])
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=ir_version, functions=self.functions
        )
        if expected is None:
            values = run_onnxruntime(model.SerializeToString(), self.feeds)
        else:
            values = [v.astype(np.float32) if v.dtype == np.float64 else v for v in expected]
        for declared, value in zip(model.graph.output, values, strict=True):
            declared.CopyFrom(describe(declared.name, value))
        return Case(model, self.feeds, values)


CaseFunction = Callable[[Builder], Case]


def f32(values: ArrayLike) -> Array:
    return np.array(values, np.float32)


def i64(values: ArrayLike) -> Array:
    return np.array(values, np.int64)


def i32(values: ArrayLike) -> Array:
    return np.array(values, np.int32)


def i8(values: ArrayLike) -> Array:
    return np.array(values, np.int8)


def u8(values: ArrayLike) -> Array:
    return np.array(values, np.uint8)


def info(name: str, *shape: int, data_type: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    """Declare a tensor of the given shape."""
    return helper.make_tensor_value_info(name, data_type, shape)


def describe(name: str, value: Array) -> onnx.ValueInfoProto:
    """Declare a tensor with the type and shape of an array."""
    return info(name, *value.shape, data_type=helper.np_dtype_to_tensor_dtype(value.dtype))


def refer(node: onnx.NodeProto, attribute: str, function_attribute: str) -> None:
    """Make a float attribute of a node take its value from the enclosing function."""
    node.attribute.add(name=attribute, ref_attr_name=function_attribute, type=onnx.AttributeProto.FLOAT)


def move_to_side_file(case: Case, name: str, location: str, gap: int | None) -> None:
    """Append an initializer to a side file after `gap` bytes; None omits offset and length."""
    tensor = next(t for t in case.model.graph.initializer if t.name == name)
    before = case.side_files.get(location, b"") + b"\xff" * (gap or 0)
    case.side_files[location] = before + tensor.raw_data
    tensor.external_data.add(key="location", value=location)
    if gap is not None:
        tensor.external_data.add(key="offset", value=str(len(before)))
        tensor.external_data.add(key="length", value=str(len(tensor.raw_data)))
    tensor.data_location = TensorProto.EXTERNAL
    tensor.ClearField("raw_data")


def run_onnxruntime(model: bytes, feeds: Feeds) -> list[Array]:
    """Run a model on one thread with graph optimisations disabled."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return [np.asarray(value) for value in session.run(None, feeds)]


def write_case(case: Case, directory: Path) -> None:
    """Write a case in the ONNX test layout."""
    data = directory / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    model = directory / "model.onnx"
    model.write_bytes(case.model.SerializeToString())
    for location, content in case.side_files.items():
        (directory / location).write_bytes(content)
    outputs = zip((output.name for output in case.model.graph.output), case.expected, strict=True)
    for kind, tensors in (("input", case.feeds.items()), ("output", outputs)):
        for index, (name, value) in enumerate(tensors):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"{kind}_{index}.pb")
    if case.conforming:
        onnx.checker.check_model(model, full_check=True)


CASES: list[CaseFunction] = []


def trap(function: CaseFunction) -> CaseFunction:
    """Register a case."""
    CASES.append(function)
    return function
