"""How each peer runs one model, at its best settings and with no charge for Python."""

from __future__ import annotations

import importlib.util
import math
import re
import sys
import time
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bench.runners import MIN_CALLS, Array, Feeds, Runner, aligned_copies

EMPTY_MODEL = '<ir_version: 8, opset_import: ["": 17]> empty (float[1] x) => (float[1] y) { y = Neg(x) }'
EMPTY_BUDGET = 0.003
CLOCK_TICK = 1e-9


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


def package_files(package: str, *patterns: str) -> list[Path]:
    """Finds them without importing the package."""
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"{package} is not installed")
    found = [sorted(Path(spec.origin).parent.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise FileNotFoundError(f"{package} has no {patterns[found.index([])]}")
    return [files[0] for files in found]


class Stopwatch:
    """Gives what a call takes beyond the same call on a model that does nothing, so Python's part cancels."""

    def __init__(self) -> None:
        self.best = self.overhead = math.inf

    def best_seconds(self, call: Callable[[], object], empty: Callable[[], object], budget: float) -> float:
        self.overhead = min(self.overhead, shortest(lambda: timed(empty), EMPTY_BUDGET))
        self.best = min(self.best, shortest(lambda: timed(call), budget))
        return max(self.best - self.overhead, CLOCK_TICK)


class OnnxRuntime(Runner):
    """A session whose inputs and outputs stay in place between calls."""

    def __init__(self, path: Path | bytes, threads: int) -> None:
        ort = self.import_bindings()
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self.session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.stopwatch = Stopwatch()

    def run(self, feeds: Feeds) -> list[Array]:
        self.feeds = aligned_copies(feeds)
        self.binding = self.session.io_binding()
        for name, array in self.feeds.items():
            self.binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        # This call allocates the outputs, and later ones write to the same buffers.
        for output in self.session.get_outputs():
            self.binding.bind_output(output.name)
        self.call()
        return list(self.binding.copy_outputs_to_cpu())

    def call(self) -> None:
        self.session.run_with_iobinding(self.binding)

    @cached_property
    def empty(self) -> OnnxRuntime:
        import onnx.parser

        empty = OnnxRuntime(onnx.parser.parse_model(EMPTY_MODEL).SerializeToString(), 1)
        empty.run({"x": np.zeros(1, np.float32)})
        return empty

    def best_seconds(self, budget: float) -> float:
        return self.stopwatch.best_seconds(self.call, self.empty.call, budget)

    @staticmethod
    def library(path: Path) -> Path:
        return package_files("onnxruntime", "capi/onnxruntime_pybind11_state*.so")[0]

    @staticmethod
    def import_bindings() -> Any:
        return importlib.import_module("onnxruntime")

    @staticmethod
    def shipped_files(path: Path) -> list[Path]:
        return [path, *package_files("onnxruntime", "capi/libonnxruntime.so*")]


class OpenVino(Runner):
    """Its time is the request's latency, which OpenVINO measures in C++ around the inference."""

    def __init__(self, path: Path, threads: int) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": 1,
            "ENABLE_HYPER_THREADING": True,  # Or it would leave out one of two CPUs that share a core.
            "ENABLE_CPU_PINNING": False,  # The process is pinned already.
        }
        self.model = self.import_bindings().Core().compile_model(path, "CPU", settings)
        self.request = self.model.create_infer_request()
        self.best = math.inf

    def run(self, feeds: Feeds) -> list[Array]:
        self.feeds = aligned_copies(feeds)
        return list(self.request.infer(self.feeds, share_inputs=True).to_tuple())

    def timed_call(self) -> float:
        self.request.infer(share_outputs=True)
        return float(self.request.latency) * 1e-3

    def best_seconds(self, budget: float) -> float:
        self.best = min(self.best, shortest(self.timed_call, budget))
        return self.best

    @staticmethod
    def library(path: Path) -> Path:
        return package_files("openvino", "libs/libopenvino.so*")[0]

    @staticmethod
    def import_bindings() -> Any:
        # Importing OpenVINO reports to its makers, unless this package cannot be imported.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        return importlib.import_module("openvino")

    @staticmethod
    def shipped_files(path: Path) -> list[Path]:
        names = ["openvino", "openvino_intel_cpu_plugin", "openvino_onnx_frontend", "tbb"]
        return [path, *package_files("openvino", *(f"libs/lib{name}.so*" for name in names))]


class LiteRt(Runner):
    """The interpreter with its default delegate, XNNPACK."""

    def __init__(self, path: Path, threads: int) -> None:
        self.model = self.import_bindings().Interpreter(model_path=str(path), num_threads=threads)
        self.model.allocate_tensors()
        self.stopwatch = Stopwatch()

    def run(self, feeds: Feeds) -> list[Array]:
        # Converters rename tensors, but keep their order.
        for tensor, array in zip(self.model.get_input_details(), feeds.values(), strict=True):
            self.model.set_tensor(tensor["index"], array)
        self.model.invoke()
        return [self.model.get_tensor(tensor["index"]) for tensor in self.model.get_output_details()]

    @cached_property
    def empty(self) -> Any:
        """Its one element is both its input and its output."""
        from ai_edge_litert import schema_py_generated as schema
        from ai_edge_litert.tools import flatbuffer_utils

        graph = schema.SubGraphT(tensors=[schema.TensorT(shape=[1])], inputs=[0], outputs=[0], operators=[])
        model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()])
        content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        empty = self.import_bindings().Interpreter(model_content=content, num_threads=1)
        empty.allocate_tensors()
        return empty

    def best_seconds(self, budget: float) -> float:
        return self.stopwatch.best_seconds(self.model.invoke, self.empty.invoke, budget)

    @staticmethod
    def library(path: Path) -> Path:
        return package_files("ai_edge_litert", "libpywrap_litert_common.so")[0]

    @staticmethod
    def import_bindings() -> Any:
        return importlib.import_module("ai_edge_litert.interpreter")

    @staticmethod
    def shipped_files(path: Path) -> list[Path]:
        return [path, *package_files("ai_edge_litert", "libLiteRt.so")]


@cache
def ncnn_allocators() -> tuple[Any, Any]:
    """For blobs and for workspace. They must outlive every network and matrix."""
    ncnn = Ncnn.import_bindings()
    return ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()


class Ncnn(Runner):
    """Runs the .param and .bin that pnnx wrote, in float32, with memory from pools."""

    def __init__(self, path: Path, threads: int) -> None:
        self.ncnn = self.import_bindings()
        self.net = self.ncnn.Net()
        options = self.net.opt
        options.num_threads = threads
        options.blob_allocator, options.workspace_allocator = ncnn_allocators()
        options.use_packing_layout = options.use_winograd_convolution = options.use_sgemm_convolution = True
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_packed = options.use_bf16_storage = options.use_vulkan_compute = False
        if self.net.load_param(str(path)) != 0 or self.net.load_model(str(path.with_suffix(".bin"))) != 0:
            raise RuntimeError("ncnn cannot load what pnnx wrote")
        # Only pnnx's example script says which axis of each input and output is the batch.
        example = path.with_suffix(".py").read_text()
        found = re.findall(r"\b((?:in|out)\d+)\.numpy\(.*batch_index=(\d+)", example)
        self.batch_axes = {name: int(axis) for name, axis in found}
        self.outputs = {name: self.ncnn.Mat() for name in self.batch_axes if name.startswith("out")}
        self.stopwatch = Stopwatch()

    def run(self, feeds: Feeds) -> list[Array]:
        self.inputs = {}
        for index, array in enumerate(feeds.values()):
            narrow = np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32)
            name = f"in{index}"
            self.inputs[name] = self.ncnn.Mat(narrow, batch_index=self.batch_axes[name]).clone()
        self.call(self.net, self.inputs)
        return [np.array(mat.numpy(batch_index=self.batch_axes[name])) for name, mat in self.outputs.items()]

    def call(self, net: Any, inputs: dict[str, Any]) -> None:
        extractor = net.create_extractor()
        for name, mat in inputs.items():
            extractor.input(name, mat)
        for name, mat in self.outputs.items():
            if extractor.extract(name, mat) != 0:
                raise RuntimeError(f"ncnn cannot compute {name}")

    @cached_property
    def empty(self) -> tuple[Any, dict[str, Any]]:
        """A network that passes its first input to as many outputs as the model has, and its inputs."""
        layers = [f"Input {name} 0 1 {name}" for name in self.inputs]
        layers.append(f"Split split 1 {len(self.outputs)} in0 {' '.join(self.outputs)}")
        net = self.ncnn.Net()
        net.opt = self.net.opt
        net.load_param_mem("\n".join(["7767517", f"{len(layers)} {len(self.batch_axes)}", *layers, ""]))
        net.load_model(self.ncnn.DataReaderFromEmpty())
        return net, {name: self.ncnn.Mat(1) for name in self.inputs}

    def best_seconds(self, budget: float) -> float:
        net, inputs = self.empty
        return self.stopwatch.best_seconds(
            lambda: self.call(self.net, self.inputs), lambda: self.call(net, inputs), budget
        )

    @staticmethod
    def library(path: Path) -> Path:
        return package_files("ncnn", "ncnn.*.so")[0]

    @staticmethod
    def import_bindings() -> Any:
        return importlib.import_module("ncnn")

    @staticmethod
    def shipped_files(path: Path) -> list[Path]:
        return [path, path.with_suffix(".bin"), Ncnn.library(path)]
