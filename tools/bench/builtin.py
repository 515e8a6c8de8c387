"""The models that the benchmark exports, downloads or makes itself, in groups."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import corpus

EXPORT_SCRIPT = Path(__file__).with_name("export_network.py")
IMAGE_SHAPE = [1, 3, 224, 224]
IMAGE_RANGE = (-2.1, 2.6)  # What ImageNet's normalisation makes of [0, 1].
MINILM = "Xenova/all-MiniLM-L6-v2"

DEFAULT = ("mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "resnet18")
HELD_OUT = "heldout"
GROUPS = {
    "standard": (*DEFAULT, "resnet50", "minilm_16", "minilm_128"),
    "matmul": ("matmul_1024",),
    HELD_OUT: (
        "regnet_y_400mf",
        "densenet121",
        "convnext_tiny",
        "googlenet",
        "shufflenet_v2_x1_0",
        "deit_tiny",
    ),
}


@dataclass
class Recipe:
    about: dict[str, Any]
    write: Callable[[Path], object]


def torchvision_network(name: str, torch_python: str) -> Recipe:
    low, high = IMAGE_RANGE

    def write(file: Path) -> None:
        rng = np.random.default_rng(corpus.DATA_SETS)  # Not a seed that outputs are checked on.
        images = np.concatenate([low + (high - low) * corpus.picture(rng, IMAGE_SHAPE) for _ in range(16)])
        with tempfile.NamedTemporaryFile(suffix=".npy") as saved:
            np.save(saved.name, images.astype(np.float32))
            subprocess.run([torch_python, "-I", EXPORT_SCRIPT, name, saved.name, file], check=True)

    about = {
        "source": f"{name} from torchvision, with seeded weights",
        "script_sha256": hashlib.sha256(EXPORT_SCRIPT.read_bytes()).hexdigest(),
        "shapes": {"input": IMAGE_SHAPE},
        "range": {"input": [low, high]},
    }
    return Recipe(about, write)


def minilm(tokens: int) -> Recipe:
    def write(file: Path) -> None:
        import huggingface_hub

        shutil.copyfile(huggingface_hub.hf_hub_download(MINILM, "onnx/model.onnx"), file)

    ranges = {"input_ids": [1000, 30000], "attention_mask": [1, 1], "token_type_ids": [0, 0]}
    return Recipe(
        {"source": MINILM, "shapes": {name: [1, tokens] for name in ranges}, "range": ranges}, write
    )


def matmul(size: int) -> Recipe:
    def write(file: Path) -> None:
        matrix = f"float[{size}, {size}]"
        graph = f"matmul ({matrix} x) => ({matrix} y) {{ y = MatMul(x, w) }}"
        proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
        weights = np.random.default_rng(corpus.DATA_SETS).normal(0, size**-0.5, (size, size))
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
        onnx.save(proto, file)

    about = {
        "source": "one MatMul, with seeded weights",
        "shapes": {"x": [size, size]},
        "range": {"x": [-1, 1]},
    }
    return Recipe(about, write)


def recipe_for(name: str, torch_python: str) -> Recipe:
    match name.split("_"):
        case "minilm", tokens:
            return minilm(int(tokens))
        case "matmul", size:
            return matmul(int(size))
    return torchvision_network(name, torch_python)


def model(name: str, cache: Path, torch_python: str) -> corpus.Model:
    """Makes the model, unless `cache` holds what the present recipe made."""
    recipe = recipe_for(name, torch_python)
    made = corpus.Model(cache / name)
    about_file = made.folder / "about.json"
    if not about_file.exists() or json.loads(about_file.read_text()) != recipe.about:
        made.folder.mkdir(parents=True, exist_ok=True)
        recipe.write(made.path)
        about_file.write_text(json.dumps(recipe.about, indent=2) + "\n")
    return made
