"""Takes many small models with test data through `verify`, and through the C++ back end."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from command import Generated, in_parallel, onnx2cpp, table_rows
from emulation.toolchains import TARGETS, generator_options
from program import HOST, Program, StatusError, cross_toolchain, with_sanitizers
from values import all_tensors, named_tensors, read_value, shape_options, tensor_type, with_special_values

MODELS_PER_PROGRAM = 100
GPUS = ("opencl", "cuda")
UNSUPPORTED_TYPES = {TensorProto.UNDEFINED, TensorProto.COMPLEX64, TensorProto.COMPLEX128}


@cache
def operator_limits():
    """What each supported operator does not take, by domain and name."""
    return {(row[1], row[0]): row[3] for row in table_rows(onnx2cpp("ops", "--markdown").stdout)}


def all_nodes(nodes):
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def read_tensors(data_set, kind):
    count = len(list(data_set.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(data_set / f"{kind}_{i}.pb")) for i in range(count)]


def read_values(data_set, kind, declared):
    return [read_value(data_set / f"{kind}_{i}.pb", value) for i, value in enumerate(declared)]


@dataclass
class Case:
    """A folder with model.onnx and test_data_set_N."""

    folder: Path
    rtol: float
    atol: float

    @property
    def model(self):
        return self.folder / "model.onnx"

    @cached_property
    def proto(self):
        return onnx.load(self.model, load_external_data=False)

    @cached_property
    def nodes(self):
        return [node for body in (self.proto.graph, *self.proto.functions) for node in all_nodes(body.node)]

    @cached_property
    def operators(self):
        local = {(function.domain, function.name) for function in self.proto.functions}
        return {(node.domain or "ai.onnx", node.op_type) for node in self.nodes} - local

    @cached_property
    def types(self):
        """A value that holds no tensors counts as the type UNDEFINED."""
        graph = self.proto.graph
        types = {tensor_type(value).elem_type for value in (*graph.input, *graph.output)}
        types |= {tensor.data_type for tensor in graph.initializer}
        for attribute in (attribute for node in self.nodes for attribute in node.attribute):
            if attribute.HasField("t"):
                types.add(attribute.t.data_type)
            elif attribute.name == "to" and attribute.HasField("i"):
                types.add(attribute.i)
        return types

    @property
    def supported(self):
        return self.operators <= operator_limits().keys() and not self.types & UNSUPPORTED_TYPES

    @cached_property
    def inputs(self):
        """Each input's declaration and value."""
        weights = {tensor.name for tensor in self.proto.graph.initializer}
        declared = [value for value in self.proto.graph.input if value.name not in weights]
        return list(zip(declared, read_values(self.data_set, "input", declared), strict=True))

    @property
    def data_set(self):
        return self.folder / "test_data_set_0"

    def assert_close(self, outputs):
        values = read_values(self.data_set, "output", self.proto.graph.output)
        for actual, expected in zip(outputs, all_tensors(values), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if "float" in expected.dtype.name:
                np.testing.assert_allclose(
                    actual.astype(np.float64), expected.astype(np.float64), self.rtol, self.atol
                )
            else:
                np.testing.assert_array_equal(actual, expected)


class Suite:
    """Verifies every case, and builds programs of those that compile, on all cores."""

    def __init__(self, cases, folder, target="native", route="gcc", sanitizes=False):
        self.cases, self.folder, self.sanitizes = cases, folder, sanitizes
        self.options = generator_options(target, route)
        self.on_gpu = target in GPUS  # There `verify` itself compiles and runs the generated source.
        host = with_sanitizers() if sanitizes else HOST
        self.toolchain = cross_toolchain(target, route) if target in (*TARGETS, "wasm32") else host
        self.verdicts = dict(zip(cases, in_parallel(self.verify, cases.values()), strict=True))
        names = [
            name for name, verdict in self.verdicts.items() if verdict.returncode == 0 and not self.on_gpu
        ]
        self.models = dict(zip(names, in_parallel(self.generate, enumerate(names)), strict=True))
        groups = [
            names[start : start + MODELS_PER_PROGRAM] for start in range(0, len(names), MODELS_PER_PROGRAM)
        ]
        programs = in_parallel(self.link, groups)
        self.programs = {
            name: program for group, program in zip(groups, programs, strict=True) for name in group
        }

    def verify(self, case, *options):
        options += ("--rtol", case.rtol, "--atol", case.atol, *(self.options if self.on_gpu else []))
        return onnx2cpp("verify", case.model, "--test-data", case.folder, *options, status=None)

    def constants(self, name):
        found = re.findall(
            r'^note: input (".*") was made a constant', self.verdicts[name].stdout, re.MULTILINE
        )
        return set(map(json.loads, found))

    def generate(self, numbered_name):
        number, name = numbered_name
        case, options = self.cases[name], list(self.options)
        for position, (declared, value) in enumerate(case.inputs):
            if declared.name in self.constants(name):
                options += ["--const", f"{declared.name}={case.data_set}/input_{position}.pb"]
            else:
                options += shape_options(declared, value)
        return Generated(case.model, self.folder / name, *options, name=f"m{number}")

    def link(self, names):
        models = [self.models[name] for name in names]
        return Program(models, self.folder / f"{names[0]}_and_others", self.toolchain)

    def assert_status(self, name, status):
        verdict = self.verdicts[name]
        assert verdict.returncode == status, verdict.stdout + verdict.stderr

    def assert_refused(self, name):
        self.assert_status(name, 3)
        assert str(self.cases[name].model) in self.verdicts[name].stderr

    def assert_right(self, name):
        self.assert_status(name, 0)
        if self.on_gpu:
            assert "Kernel:" not in self.verdicts[name].stderr  # As in each of Oclgrind's findings.
            return
        case = self.cases[name]
        given = {}
        for declared, value in case.inputs:
            given |= named_tensors(declared.name, value)
        inputs = [given.get(port["name"]) for port in self.models[name].manifest["inputs"]]
        for misaligned in (False, True):
            case.assert_close(self.programs[name].run(self.models[name], inputs, misaligned))
        if self.sanitizes:
            self.assert_safe(name, inputs)

    def assert_safe(self, name, inputs):
        """On any values, a call either ends or returns a status."""
        rng = np.random.default_rng(0)
        for share in (0.1, 0.1, 0.3, 0.3, 1, 1):
            extreme = [with_special_values(rng, each, share) for each in inputs]
            with suppress(StatusError):
                self.programs[name].run(self.models[name], extreme, at_start=rng.random() < 0.5)
