"""Takes a quantized model apart, so that each layer can be checked on ONNX Runtime's inputs for it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from generated import Array

FED = "/fed"


def quantizes(node: onnx.NodeProto) -> bool:
    return node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear") or node.op_type.startswith("QLinear")


def unoptimised_session(model: onnx.ModelProto) -> ort.InferenceSession:
    """It runs each operator as the file has it."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


class Layers:
    """A model with the result of each operator that quantizes among its outputs."""

    def __init__(self, path: Path) -> None:
        self.model = onnx.load(path)
        graph = self.model.graph
        self.cuts = [name for node in graph.node if quantizes(node) for name in node.output]
        declared = [output.name for output in graph.output]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.cuts if name not in declared)
        self.session = unoptimised_session(self.model)

    def reference(self, feeds: dict[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        """The inputs of the separated model, and ONNX Runtime's values for its outputs."""
        names = [output.name for output in self.model.graph.output]
        outputs = dict(zip(names, self.session.run(names, feeds), strict=True))
        return feeds | {name + FED: outputs[name] for name in self.cuts}, outputs

    def write_separated(self, feeds: dict[str, Array], path: Path) -> None:
        """Writes the model with an input in place of each of those results, for the shapes of `feeds`."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for node in model.graph.node:
            node.input[:] = [name + FED if name in self.cuts else name for name in node.input]
        for values, arrays in zip(
            (model.graph.input, model.graph.output), self.reference(feeds), strict=True
        ):
            del values[:]
            for name, array in arrays.items():
                element = helper.np_dtype_to_tensor_dtype(array.dtype)
                values.append(helper.make_tensor_value_info(name, element, array.shape))
        onnx.save(model, path)


def steps_apart(actual: Array, expected: Array) -> int:
    return int(np.abs(actual.astype(np.int64) - expected).max())
