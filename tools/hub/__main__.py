"""Fetches models from Hugging Face, and checks their generated C++ against ONNX Runtime."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from generated import StatusError
from hub import checks, exports

BUILD = Path(__file__).parents[2] / "build"
MODELS: dict[str, tuple[Callable[[Path], None], Callable[[checks.Trial], str]]] = {
    "minilm": (exports.minilm, checks.text_encoder),
    "minilm_quantized": (exports.quantized_minilm, checks.quantized_text_encoder),
    "resnet18_torchscript": (partial(exports.resnet, dynamo=False), checks.fixed_shapes),
    "resnet18_dynamo": (partial(exports.resnet, dynamo=True), checks.fixed_shapes),
    "whisper_encoder": (exports.whisper_encoder, checks.fixed_shapes),
    "distilgpt2": (exports.gpt2, checks.decoder),
}


def model_file(name: str, folder: Path) -> Path:
    """Exports the model, unless an earlier run did so with its real weights."""
    final, unfinished = folder / name, folder / f"{name}.unfinished"
    if not (final / "model.onnx").exists() or (final / exports.NOTE).exists():
        unfinished.mkdir(parents=True, exist_ok=True)
        (unfinished / exports.NOTE).unlink(missing_ok=True)
        MODELS[name][0](unfinished / "model.onnx")
        (final / exports.NOTE).unlink(missing_ok=True)
        final.mkdir(exist_ok=True)
        # The model goes last, as it marks the folder complete.
        for file in sorted(unfinished.iterdir(), key=lambda file: file.name == "model.onnx"):
            shutil.move(file, final / file.name)
        unfinished.rmdir()
    return final / "model.onnx"


def main() -> int:
    parser = argparse.ArgumentParser("./dev hub", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"some of {', '.join(MODELS)} (default: all)")
    add("--folder", type=Path, default=BUILD / "hub", help="where to keep the ONNX files and their code")
    add("--onnx2cpp", type=Path, default=BUILD / "bin/onnx2cpp", metavar="FILE", help="the command to check")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"{min(unknown)!r} is not one of {', '.join(MODELS)}")

    failures = 0
    for name in arguments.names or MODELS:
        model = model_file(name, arguments.folder)
        trial = checks.Trial(model, arguments.onnx2cpp, shlex.split(os.environ.get("CXX", "c++")))
        try:
            result = f"ok: {MODELS[name][1](trial)}; largest relative error {trial.largest_error:.1e}"
        except (checks.MismatchError, StatusError, subprocess.CalledProcessError) as error:
            result = f"FAILED: {error!r}"
            failures += 1
        note = model.with_name(exports.NOTE)
        print(f"{name:<21} {result}" + (f" ({note.read_text()})" if note.exists() else ""), flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
