"""Builds an ONNX graph, running each node in ONNX Runtime as it is added, so that layers see real values."""

import math
from dataclasses import dataclass

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
ORT_ERRORS = (
    ort_errors.Fail,
    ort_errors.InvalidArgument,
    ort_errors.InvalidGraph,
    ort_errors.NotImplemented,
    ort_errors.RuntimeException,
)
MOST_ELEMENTS = 700_000


class UnfitError(Exception):
    """The layer does not suit its input, and is left out."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Tensor:
    name: str
    value: np.ndarray
    scale: float = 0  # Of codes, as is `zero`.
    zero: int = 0
    # Codes that rounding errors may move by a step. No layer reads them, so that all others must be equal.
    in_doubt: bool = False

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim

    def declaration(self, shape=None):
        code = helper.np_dtype_to_tensor_dtype(self.value.dtype)
        return helper.make_tensor_value_info(self.name, code, shape or [None] * self.rank)


def to_model(graph):
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=10)


def reference(model):
    settings = ort.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = 1
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])


def outer_names(node):
    """What the node reads, in its subgraphs too."""
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    return [*node.input, *(name for each in inner for name in outer_names(each))]


class Net:
    def __init__(self, most_work=math.inf, bounded=False, ties_vary=False):
        self.rng = np.random.default_rng(0)
        self.most_work, self.work, self.bounded = most_work, 0, bounded
        self.ties_vary = ties_vary  # Whether a tie between two codes may go either way.
        self.nodes, self.constants, self.tensors = [], {}, {}
        self.count = 0
        self.inputs = {}  # Each one's declared shape, in which a bounded extent is a name.
        self.layers = []  # The results that later layers may read.
        self.kept_weights = {}

    def tensor(self, prefix, value):
        tensor = Tensor(f"{prefix}{self.count}", np.asarray(value))
        self.count += 1
        self.tensors[tensor.name] = tensor
        return tensor

    def input(self, value, names=()):
        """`names` pairs axes with the names that they have if the net is bounded."""
        tensor, names = self.tensor("x", value), dict(names if self.bounded else ())
        self.inputs[tensor] = [names.get(axis, extent) for axis, extent in enumerate(tensor.shape)]
        return tensor

    def constant(self, value, dtype=None):
        value = np.asarray(value, dtype)
        tensor = self.tensor("c", value.astype(np.float32) if value.dtype == np.float64 else value)
        self.constants[tensor.name] = numpy_helper.from_array(tensor.value, tensor.name)
        return tensor

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def weights(self, shape, terms, x=None, shared=False):
        """Scaled to keep sums of `terms` products with `x` near 1. `shared` takes earlier ones that fit."""
        require(math.prod(shape) <= MOST_ELEMENTS)
        if not (shared and tuple(shape) in self.kept_weights):
            size = max(float(np.sqrt(np.mean(x.value**2))), 0.5) if x else 1
            self.kept_weights[tuple(shape)] = self.constant(self.normal(*shape) / (size * math.sqrt(terms)))
        return self.kept_weights[tuple(shape)]

    def spend(self, multiply_adds):
        require(self.work + multiply_adds <= self.most_work)
        self.work += multiply_adds

    def many(self, count, operator, *operands, **attributes):
        """Adds a node with `count` results. An operand is a Tensor, a constant's value, or None."""
        domain, _, operator = operator.rpartition("::")
        operands = [
            each if each is None or isinstance(each, Tensor) else self.constant(each) for each in operands
        ]
        names = [f"t{self.count + k}" for k in range(count)]
        inputs = [each.name if each else "" for each in operands]
        node = helper.make_node(operator, inputs, names, domain=domain, **attributes)
        read = [self.tensors[name] for name in dict.fromkeys(outer_names(node)) if name in self.tensors]
        fed = [each for each in read if each.name not in self.constants]
        graph = helper.make_graph(
            [node],
            "node",
            [each.declaration(each.shape) for each in fed],
            [helper.make_empty_tensor_value_info(name) for name in names],
            [self.constants[each.name] for each in read if each.name in self.constants],
        )
        try:
            values = reference(to_model(graph)).run(None, {each.name: each.value for each in fed})
        except ORT_ERRORS as error:
            raise UnfitError(error) from error
        require(all(0 < value.size <= MOST_ELEMENTS and np.isfinite(value).all() for value in values))
        self.nodes.append(node)
        return [self.tensor("t", value) for value in values]

    def __call__(self, operator, *operands, **attributes):
        return self.many(1, operator, *operands, **attributes)[0]

    def subgraph(self, body, *examples):
        """The graph of what `body` adds, for parameters that are like `examples`."""
        outer, self.nodes = self.nodes, []
        try:
            parameters = [self.tensor("p", example) for example in examples]
            results = [self("Identity", result) for result in body(*parameters)]
            declared = [[each.declaration() for each in tensors] for tensors in (parameters, results)]
            graph = helper.make_graph(self.nodes, "body", *declared)
        finally:
            self.nodes = outer
        for name in [
            *(name for node in graph.node for name in node.output),
            *(each.name for each in parameters),
        ]:
            del self.tensors[name]
        return graph

    def earlier(self, draw, fits):
        """One of the layers so far that `fits`, the latest first."""
        found = [each for each in reversed(self.layers) if fits(each)]
        require(found)
        return draw.pick(*found)

    def model(self, outputs):
        needed, nodes = {each.name for each in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(outer_names(node))
                nodes.insert(0, node)
        graph = helper.make_graph(
            nodes,
            "net",
            [each.declaration(shape) for each, shape in self.inputs.items()],
            [each.declaration() for each in outputs],
            [tensor for name, tensor in self.constants.items() if name in needed],
        )
        return to_model(graph)
