"""The models to time: those in a folder, and the networks that the benchmark exports itself."""

from __future__ import annotations

import hashlib
import json
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import corpus

HERE = Path(__file__).parent
NETWORKS = ("mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "resnet18")
IMAGE_SHAPE = [1, 3, 224, 224]
IMAGE_RANGE = (-2.1, 2.6)  # What ImageNet's normalisation makes of [0, 1].


class BareModel(corpus.Model):
    """An .onnx file with no about.json. Free dimensions are 1, and inputs lie in [0, 1]."""

    def __init__(self, file: Path) -> None:
        super().__init__(file.parent)
        self.file = file

    @property
    def name(self) -> str:
        return self.folder.name if self.file.name == "model.onnx" else self.file.stem

    @property
    def path(self) -> Path:
        return self.file

    @cached_property
    def about(self) -> dict[str, Any]:
        shapes = {value.name: [max(extent, 1) for extent in declared_shape(value)] for value in self.inputs}
        return {"shapes": shapes, "range": {name: [0, 1] for name in shapes}}


def declared_shape(value: onnx.ValueInfoProto) -> list[int]:
    """A free dimension is 0 or less."""
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def model_at(file: Path) -> corpus.Model:
    if file.name == "model.onnx" and file.with_name("about.json").exists():
        return corpus.Model(file.parent)
    if file.parent.name in (public := json.loads((HERE / "public_models.json").read_text())):
        model = BareModel(file)
        model.about = public[file.parent.name]
        return model
    return BareModel(file)


def folder_models(path: Path) -> list[corpus.Model]:
    """The models in a folder, or the one that `path` is."""
    files = [path] if path.is_file() else [*path.glob("*.onnx"), *path.glob("*/model.onnx")]
    return sorted((model_at(file.absolute()) for file in files), key=lambda model: model.name)


def exported_network(name: str, cache: Path, torch_python: str) -> corpus.Model:
    """Exports the network, unless `cache` holds what the present script made."""
    script = HERE / "export_network.py"
    low, high = IMAGE_RANGE
    about = {
        "source": f"torchvision.models.{name}, with seeded weights",
        "script_sha256": hashlib.sha256(script.read_bytes()).hexdigest(),
        "shapes": {"input": IMAGE_SHAPE},
        "range": {"input": [low, high]},
    }
    model = corpus.Model(cache / name)
    about_file = model.folder / "about.json"
    if about_file.exists() and json.loads(about_file.read_text()) == about:
        return model

    model.folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(corpus.DATA_SETS)  # Not a seed that outputs are checked on.
    images = np.concatenate([low + (high - low) * corpus.picture(rng, IMAGE_SHAPE) for _ in range(16)])
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, images.astype(np.float32))
        subprocess.run([torch_python, "-I", script, name, file.name, model.path], check=True)
    about_file.write_text(json.dumps(about, indent=2) + "\n")
    return model
