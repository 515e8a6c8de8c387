"""Seeded inputs and ONNX Runtime's outputs for a folder of models.

Usage: python corpus.py MODELS OUT [NAME ...]

Each folder of MODELS holds model.onnx and about.json, which gives each input's entry of "shapes" and
either of "range" or "values".

Writes OUT/NAME/model.onnx and OUT/NAME/test_data_set_K/{input,output}_N.pb, the layout of
ONNX's own test data. A sequence of maps (ZipMap) is written as its tensor of values.
"""

from __future__ import annotations

import argparse
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
DATA_SETS = 5


def is_image(shape: list[int]) -> bool:
    return len(shape) == 4 and sorted(shape)[1] <= 3 and sorted(shape)[2] >= 28


def picture(rng: np.random.Generator, shape: list[int]) -> Array:
    """Ellipses and lines of strokes, in [0, 1]. On plain noise many vision models say nothing."""
    channels_last = shape[3] <= 3
    height, width, channels = shape[1:] if channels_last else (*shape[2:], shape[1])
    y, x = np.mgrid[:height, :width]
    image = np.ones((height, width, channels)) * rng.random(channels)
    for row, column, tall, wide in rng.random((24, 4)):
        distance = np.hypot((y / height - row) / (0.03 + tall / 3), (x / width - column) / (0.03 + wide / 4))
        image[distance < 1] = rng.random(channels)
    for top in rng.integers(0, height - 24, height // 120):
        glyphs = (rng.random((5, width // 6)) < 0.55) | (np.arange(width // 6) % 4 == 3)
        line = np.pad(np.kron(glyphs, np.ones((3, 3))), ((3, 3), (0, 0)), constant_values=1)
        image[top : top + 21, : line.shape[1]] = line[..., None]
    image = 0.9 * image + 0.1 * rng.random(image.shape)
    return (image if channels_last else image.transpose(2, 0, 1))[None]


@dataclass
class Model:
    """A folder that holds model.onnx and about.json."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / "model.onnx"

    @cached_property
    def about(self) -> dict[str, Any]:
        about: dict[str, Any] = json.loads((self.folder / "about.json").read_text())
        return about

    @cached_property
    def proto(self) -> onnx.ModelProto:
        return onnx.load(self.path)

    @property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        weights = {tensor.name for tensor in self.proto.graph.initializer}
        return [value for value in self.proto.graph.input if value.name not in weights]

    @property
    def low_precision(self) -> bool:
        """Whether the model computes in int8 or float16."""
        graph = self.proto.graph
        quantized = any("uantizeLinear" in node.op_type for node in graph.node)
        return quantized or any(t.data_type == onnx.TensorProto.FLOAT16 for t in graph.initializer)

    def feeds(self, seed: int) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        feeds = {}
        for value in self.inputs:
            dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            shape = self.about["shapes"][value.name]
            if value.name in self.about.get("values", {}):
                data = np.reshape(self.about["values"][value.name], shape)
            else:
                low, high = self.about["range"][value.name]
                data = low + (high - low) * (picture(rng, shape) if is_image(shape) else rng.random(shape))
                data = np.rint(data) if np.issubdtype(dtype, np.integer) else data
            feeds[value.name] = np.array(data, dtype)
        return feeds

    @cached_property
    def _session(self) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        return ort.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])

    def expected(self, feeds: dict[str, Array]) -> list[Array]:
        return [
            np.array([list(row.values()) for row in out], np.float32) if isinstance(out, list) else out
            for out in self._session.run(None, feeds)
        ]

    def agrees(self, actual: list[Array], expected: list[Array]) -> bool:
        """Each output is within 0.1% (low precision: 3%) of its largest expected magnitude."""
        tolerance = 3e-2 if self.low_precision else 1e-3
        for ours, theirs in zip(actual, expected, strict=True):
            if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
                return False
            a, b = ours.astype(np.float64), theirs.astype(np.float64)
            if not np.all(np.abs(a - b) <= tolerance * np.abs(b).max(initial=0) + 1e-6):
                return False
        return True


def models(root: Path) -> list[Model]:
    return [Model(about.parent) for about in sorted(root.glob("*/about.json"))]


def write_test_data(model: Model, out: Path) -> None:
    for seed in range(DATA_SETS):
        folder = out / f"test_data_set_{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        feeds = model.feeds(seed)
        for kind, arrays in (("input", feeds.values()), ("output", model.expected(feeds))):
            for index, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), folder / f"{kind}_{index}.pb")
    shutil.copyfile(model.path, out / "model.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    for each in models(arguments.models):
        if not arguments.names or each.name in arguments.names:
            write_test_data(each, arguments.out / each.name)
