"""Makes what the contenders load: libraries of generated code, and the peers' copy of a model."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import onnx

import corpus

HERE = Path(__file__).parent
EXIT_UNSUPPORTED = 3


class RefusedError(Exception):
    """onnx2cpp does not take the model."""


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def cost_of(*command: str | Path) -> Cost:
    seconds, peak_bytes = output_of(sys.executable, "-I", "-S", HERE / "usage.py", *command).split()
    return Cost(float(seconds), int(peak_bytes))


@dataclass
class Build:
    """One way to generate a model."""

    emit: str
    threads: int
    bounds: dict[str, str] = field(default_factory=dict)  # Dimensions left to run time, with their ranges.


def dimension_names(value: onnx.ValueInfoProto) -> list[str]:
    return [dim.dim_param for dim in value.type.tensor_type.shape.dim]


def shape_options(model: corpus.Model, bounds: dict[str, str]) -> list[str]:
    options = []
    for value in model.inputs:
        shape, names = model.about["shapes"][value.name], dimension_names(value)
        if bounds.keys() & names:
            options += [f"--dim={n}={bounds.get(n, size)}" for n, size in zip(names, shape, strict=True) if n]
        elif shape:
            options.append(f"--shape={value.name}={'x'.join(map(str, shape))}")
    return list(dict.fromkeys(options))


@dataclass
class Tools:
    onnx2cpp: Path
    target: str
    cxx: list[str]

    def generate(self, model: corpus.Model, build: Build, folder: Path) -> Cost:
        options = [str(model.path), "--name=model", f"--target={self.target}", f"--emit={build.emit}"]
        options += [f"--threads={build.threads}", *shape_options(model, build.bounds)]
        try:
            return cost_of(self.onnx2cpp, *options, "-o", folder)
        except subprocess.CalledProcessError as error:
            if error.returncode == EXIT_UNSUPPORTED:
                raise RefusedError(error.stderr) from error
            raise

    def compile(self, folder: Path) -> float:
        """Compiles each source to an object beside it, and gives the seconds that took."""
        return sum(
            cost_of(*self.cxx, "-O2", "-fPIC", "-c", source, "-o", source.with_suffix(".o")).seconds
            for source in folder.glob("*.cpp")
        )

    def link(self, folder: Path, threads: int) -> Path:
        library = folder / "model.so"
        inputs: list[str | Path] = [*folder.glob("*.o"), "-x", "c", HERE / "timing_loop.c"]
        flags = ["-O2", "-fPIC", "-shared", "-s", "-pthread", f"-DTHREADS={threads}"]
        output_of(*self.cxx, *flags, "-I", folder, *inputs, "-o", library)
        return library

    def fma_peak(self, folder: Path) -> float:
        """This core's float32 multiply-adds per second."""
        program = folder / "fma_peak"
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        output_of(*self.cxx, *flags, "-x", "c", HERE / "fma_peak.c", "-o", program)
        return float(output_of(program))


def write_for_peers(model: corpus.Model, path: Path) -> None:
    """Gives the peers what onnx2cpp assumes: fixed shapes, constant weights, and ZipMap as a tensor."""
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    graph = proto.graph
    proto.ir_version = max(proto.ir_version, 4)  # Before 4, every weight had to be an input too.
    del graph.input[:]
    for value in model.inputs:
        element = value.type.tensor_type.elem_type
        graph.input.append(
            onnx.helper.make_tensor_value_info(value.name, element, model.about["shapes"][value.name])
        )
    outputs = {output.name: output for output in graph.output}
    for node in list(graph.node):
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            tensor = onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None)
            outputs[node.output[0]].CopyFrom(tensor)
            graph.node.remove(node)
    onnx.save(proto, path)
