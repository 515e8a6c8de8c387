"""Converts models for ncnn with pnnx, and keeps the results."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import prepare

# Importing the package would import PyTorch, which its program does not need for ONNX files.
LOCATE = """
import importlib.metadata as metadata
package = metadata.distribution("pnnx")
print(package.version, package.locate_file("pnnx/pnnx"), sep="\\n")"""
OPTIONS = ["fp16=0", "ncnnparam=net.param", "ncnnbin=net.bin", "ncnnpy=net.py"]
FAILURE = "failure.txt"
PATIENCE_SECONDS = 300


class UnconvertedError(Exception):
    """pnnx cannot express the model in ncnn's layers."""


@dataclass
class Pnnx:
    version: str
    program: Path
    cache: Path

    @staticmethod
    def installed_in(python: str, cache: Path) -> Pnnx:
        version, program = prepare.output_of(python, "-I", "-c", LOCATE).splitlines()
        return Pnnx(version, Path(program), cache)

    def converted(self, model: Path) -> Path:
        """The .param file, with the .bin and pnnx's example script beside it."""
        key = hashlib.sha256(model.read_bytes() + " ".join([self.version, *OPTIONS]).encode())
        folder = self.cache / key.hexdigest()[:16]
        if not folder.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
                self.convert(model, Path(scratch)).rename(folder)
        if (folder / FAILURE).exists():
            raise UnconvertedError((folder / FAILURE).read_text())
        return folder / "net.param"

    def convert(self, model: Path, scratch: Path) -> Path:
        """Gives a folder that holds the result, or why there is none."""
        shutil.copyfile(model, scratch / "model.onnx")  # pnnx writes beside its input.
        command = [str(self.program), "model.onnx", *OPTIONS]
        status = subprocess.run(
            command, cwd=scratch, capture_output=True, timeout=PATIENCE_SECONDS
        ).returncode
        kept = scratch / "kept"
        kept.mkdir()
        if status != 0 or not (scratch / "net.py").exists():
            (kept / FAILURE).write_text(f"pnnx ended with status {status}")
        else:
            for file in scratch.glob("net.*"):
                file.rename(kept / file.name)
        return kept
