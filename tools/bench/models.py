"""The models to time: those in a folder, and the built-in ones that the command line names."""

from __future__ import annotations

import json
import os
import sys
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx

import corpus
from bench import builtin
from bench.report import plain_line
from bench.results import FOLDER

HERE = Path(__file__).parent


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


def selects(pattern: str, name: str, group: str) -> bool:
    # A held-out network stays unseen until it is asked for by name.
    return pattern in (name, group) or (group != builtin.HELD_OUT and fnmatch(name, pattern))


def chosen(words: list[str], cache: Path, torch_python: str) -> list[tuple[corpus.Model, str]]:
    """The models that the command line names, each with its group."""
    is_group = bool(words) and words[0] in (FOLDER, *builtin.GROUPS)
    has_folder = bool(words) and not is_group and ("/" in words[0] or Path(words[0]).exists())
    folder = words[0] if has_folder else os.environ.get("ONNX2CPP_MODELS")
    found = folder_models(Path(folder)) if folder else []
    if folder and not found:
        sys.exit(f"bench: {folder} holds neither NAME.onnx nor NAME/model.onnx")

    patterns = words[1:] if has_folder else words
    built_in = [(name, group) for group, names in builtin.GROUPS.items() for name in names]
    known = [*((model.name, FOLDER) for model in found), *built_in]
    for pattern in patterns:
        if not any(selects(pattern, *each) for each in known):
            names = plain_line(", ".join(dict.fromkeys(word for each in known for word in reversed(each))))
            sys.exit(f"bench: no model or group is named {pattern}. These are: {names}")

    def wanted(name: str, group: str) -> bool:
        return any(selects(pattern, name, group) for pattern in patterns or [FOLDER, *builtin.DEFAULT])

    return [(model, FOLDER) for model in found if wanted(model.name, FOLDER)] + [
        (builtin.model(name, cache, torch_python), group) for name, group in built_in if wanted(name, group)
    ]
