"""How each contender runs one model. Every runner lives in a process of its own."""

from __future__ import annotations

import ctypes
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx.parser
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]
ALIGNMENT = 64
MIN_CALLS = 3
EMPTY_MODEL = '<ir_version: 8, opset_import: ["": 17]> empty (float[1] x) => (float[1] y) { y = Neg(x) }'


class Runner(Protocol):
    def run(self, feeds: Feeds) -> list[Array]:
        """The model's outputs."""

    def best_seconds(self, budget: float) -> float:
        """Repeats the last run for about `budget` seconds, and gives the shortest time."""


def aligned_zeros(count: int, dtype: DTypeLike) -> Array:
    size = count * np.dtype(dtype).itemsize
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size].view(dtype)


def aligned_copies(feeds: Feeds) -> Feeds:
    copies = {name: aligned_zeros(a.size, a.dtype).reshape(a.shape) for name, a in feeds.items()}
    for name, copy in copies.items():
        copy[...] = feeds[name]
    return copies


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter_ns()
    call()
    return (time.perf_counter_ns() - start) * 1e-9


def shortest(timed_call: Callable[[], float], budget: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + budget
    while len(times) < MIN_CALLS or time.perf_counter() < end:
        times.append(timed_call())
    return min(times)


class BoundSession:
    """An ONNX Runtime session whose inputs and outputs stay in place between calls."""

    def __init__(self, model: Path | bytes) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self.session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(self, feeds: Feeds) -> list[Array]:
        self.feeds = aligned_copies(feeds)
        self.binding = self.session.io_binding()
        for name, array in self.feeds.items():
            self.binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        # This call allocates the outputs, and later ones write to the same buffers.
        for output in self.session.get_outputs():
            self.binding.bind_output(output.name)
        self.session.run_with_iobinding(self.binding)
        return list(self.binding.copy_outputs_to_cpu())

    def timed_call(self) -> float:
        return timed(lambda: self.session.run_with_iobinding(self.binding))


class OnnxRuntime:
    """Its time is what the model takes beyond one that does nothing, so Python's part cancels."""

    def __init__(self, path: Path) -> None:
        self.model = BoundSession(path)
        self.empty = BoundSession(onnx.parser.parse_model(EMPTY_MODEL).SerializeToString())
        self.empty.run({"x": np.zeros(1, np.float32)})
        self.overhead = math.inf

    def run(self, feeds: Feeds) -> list[Array]:
        return self.model.run(feeds)

    def best_seconds(self, budget: float) -> float:
        self.overhead = min(self.overhead, shortest(self.empty.timed_call, 0.01))
        return shortest(self.model.timed_call, budget) - self.overhead


class OpenVino:
    """Its time is the request's latency, which OpenVINO measures in C++ around the inference."""

    def __init__(self, path: Path) -> None:
        # Importing OpenVINO reports to its makers, unless this package cannot be imported.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": 1,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # The process is pinned already.
        }
        self.request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()

    def run(self, feeds: Feeds) -> list[Array]:
        self.feeds = aligned_copies(feeds)
        return list(self.request.infer(self.feeds, share_inputs=True).to_tuple())

    def timed_call(self) -> float:
        self.request.infer(share_outputs=True)
        return float(self.request.latency) * 1e-3

    def best_seconds(self, budget: float) -> float:
        return shortest(self.timed_call, budget)


def empty_tflite_model() -> bytes:
    """Its one element is both its input and its output."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    graph = schema.SubGraphT(tensors=[schema.TensorT(shape=[1])], inputs=[0], outputs=[0], operators=[])
    model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()])
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


class LiteRt:
    """The interpreter with its default delegate, XNNPACK. Python's part cancels as for ONNX Runtime."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.model = Interpreter(model_path=str(path), num_threads=1)
        self.empty = Interpreter(model_content=empty_tflite_model(), num_threads=1)
        self.model.allocate_tensors()
        self.empty.allocate_tensors()
        self.overhead = math.inf

    def run(self, feeds: Feeds) -> list[Array]:
        # Converters rename tensors, but keep their order.
        for tensor, array in zip(self.model.get_input_details(), feeds.values(), strict=True):
            self.model.set_tensor(tensor["index"], array)
        self.model.invoke()
        return [self.model.get_tensor(tensor["index"]) for tensor in self.model.get_output_details()]

    def best_seconds(self, budget: float) -> float:
        self.overhead = min(self.overhead, shortest(lambda: timed(self.empty.invoke), 0.01))
        return shortest(lambda: timed(self.model.invoke), budget) - self.overhead


class Generated:
    """Generated code, in a library with timing_loop.c, beside its manifest."""

    def __init__(self, library: Path) -> None:
        self.manifest = json.loads(library.with_suffix(".json").read_text())
        self.library = ctypes.CDLL(str(library))
        self.workspace = aligned_zeros(max(self.manifest["workspace_bytes"], 1), np.uint8)
        self.dim_names = [dim["name"] for dim in self.manifest["dims"]]
        # Inputs have fixed shapes, so only outputs use these. They start at their maximum.
        self.dims = np.array([dim["max"] for dim in self.manifest["dims"]], np.int64)
        self.outputs = [
            aligned_zeros(math.prod(self.shape_of(tensor)), tensor["type"])
            for tensor in self.manifest["outputs"]
        ]

    def shape_of(self, tensor: dict[str, Any]) -> list[int]:
        dims = dict(zip(self.dim_names, self.dims.tolist(), strict=True))
        return [dims.get(extent, extent) for extent in tensor["shape"]]

    def run(self, feeds: Feeds) -> list[Array]:
        copies = aligned_copies(feeds)
        self.inputs = [copies[tensor["name"]] for tensor in self.manifest["inputs"]]
        self.time_calls(0, min_calls=1)
        shapes = map(self.shape_of, self.manifest["outputs"])
        return [
            flat[: math.prod(shape)].reshape(shape) for flat, shape in zip(self.outputs, shapes, strict=True)
        ]

    def best_seconds(self, budget: float) -> float:
        return self.time_calls(budget, MIN_CALLS)

    def time_calls(self, budget: float, min_calls: int) -> float:
        inputs, outputs = (
            np.array([array.ctypes.data for array in arrays], np.uintp)
            for arrays in (self.inputs, self.outputs)
        )
        best = ctypes.c_double()
        status = self.library.time_calls(
            self.workspace.ctypes,
            inputs.ctypes,
            outputs.ctypes,
            self.dims.ctypes,
            ctypes.c_double(budget),
            min_calls,
            ctypes.byref(best),
        )
        if status != 0:
            raise RuntimeError(f"the generated code returned status {status}")
        return best.value
