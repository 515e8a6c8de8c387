"""Compares small models with ONNX Runtime, as C++ and as objects, on several inputs each."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from command import Generated, in_parallel
from program import Program, StatusError

BAD_INDEX, BAD_SHAPE = 2, 5


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def parse(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]>\n{text}')


@dataclass
class Example:
    """Each of `runs` lists the inputs. Each of `refusals` is a status, and inputs that must give it."""

    model: onnx.ModelProto
    runs: list
    options: str = ""
    refusals: list = field(default_factory=list)

    @cached_property
    def session(self):
        settings = ort.SessionOptions()
        settings.log_severity_level = 3
        settings.intra_op_num_threads = 1
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        return ort.InferenceSession(self.model.SerializeToString(), settings)

    def arrays(self, inputs):
        types = [value.type.tensor_type.elem_type for value in self.model.graph.input]
        return [
            np.array(each, onnx.helper.tensor_dtype_to_np_dtype(code))
            for each, code in zip(inputs, types, strict=True)
        ]

    def expected(self, arrays):
        feeds = {value.name: array for value, array in zip(self.model.graph.input, arrays, strict=True)}
        return [
            floats(*(list(row.values()) for row in output)) if isinstance(output, list) else output
            for output in self.session.run(None, feeds)
        ]


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    if expected.dtype.kind == "O":
        assert actual.tolist() == expected.tolist()
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


class Examples:
    """One program for each back end, with all of `examples` in it."""

    def __init__(self, examples, folder):
        self.examples = examples
        for name, example in examples.items():
            onnx.save(example.model, folder / f"{name}.onnx")

        def build(emit):
            models = {
                name: Generated(
                    folder / f"{name}.onnx",
                    folder / emit / name,
                    "--emit",
                    emit,
                    *example.options.split(),
                    name=name,
                )
                for name, example in examples.items()
            }
            return models, Program(models.values(), folder / f"{emit}_program")

        self.builds = in_parallel(build, ["cpp", "object"])

    def assert_right(self, name):
        example = self.examples[name]
        for models, program in self.builds:
            for arrays in map(example.arrays, example.runs):
                outputs = program.run(models[name], arrays)
                for actual, expected in zip(outputs, example.expected(arrays), strict=True):
                    assert_same(actual, expected)
            for status, inputs in example.refusals:
                with pytest.raises(StatusError, match=str(status)):
                    program.run(models[name], example.arrays(inputs))


def build_selected(request, examples, folder):
    """Only the examples whose tests were selected, so that `-k` is quick."""
    items = [item for item in request.session.items if item.module is request.module]
    names = [item.callspec.params["name"] for item in items if item.originalname == "test_example"]
    return Examples({name: examples[name] for name in names}, folder)
