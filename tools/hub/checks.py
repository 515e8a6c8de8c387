"""Runs each model's generated C++ beside ONNX Runtime."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime as ort

from generated import Array, SharedLibrary
from quantized_layers import Layers, steps_apart

# Of an output's largest magnitude.
TOLERANCE = 1e-4
# On the quantized MiniLM, ONNX Runtime with and without its optimisations comes down to 0.992.
LEAST_COSINE = 0.98
# "The quick brown fox jumps over the" in GPT-2's vocabulary.
PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262]


class MismatchError(Exception):
    """The generated code and ONNX Runtime disagree."""


@dataclass
class Trial:
    """One model on both sides."""

    model: Path
    onnx2cpp: Path
    compiler: list[str]
    largest_error: float = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def compile(self, model: Path, folder: Path, *options: str) -> SharedLibrary:
        command = [str(self.onnx2cpp), str(model), "-o", str(folder), "--name=model", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return SharedLibrary(folder / "model.json", self.compiler)

    def build(self, *options: str) -> tuple[SharedLibrary, ort.InferenceSession]:
        session = ort.InferenceSession(self.model, providers=["CPUExecutionProvider"])
        return self.compile(self.model, self.model.with_name("generated"), *options), session

    def compare(self, case: str, actual: Array, expected: Array) -> None:
        if actual.shape != expected.shape:
            raise MismatchError(f"{case}: the shape is {actual.shape}, expected {expected.shape}")
        error = float(np.abs(actual - expected).max() / np.abs(expected).max())
        if not error <= TOLERANCE:
            raise MismatchError(f"{case}: the error is {error:.2g} of the largest value")
        self.largest_error = max(self.largest_error, error)


def seeded_text(rng: np.random.Generator, tokens: int) -> dict[str, Array]:
    padding = rng.integers(tokens)
    return {
        "input_ids": rng.integers(30522, size=(1, tokens)),
        "attention_mask": (np.arange(tokens)[None] < tokens - padding).astype(np.int64),
        "token_type_ids": rng.integers(2, size=(1, tokens)),
    }


def text_encoder(trial: Trial) -> str:
    ours, theirs = trial.build("--dim=sequence_length=1..256", "--weights=file")
    for tokens in range(1, 257):
        feeds = seeded_text(trial.rng, tokens)
        trial.compare(f"{tokens} tokens", ours.run(feeds)[0], theirs.run(None, feeds)[0])
    return "each of 1..256 tokens from one build"


def quantized_text_encoder(trial: Trial) -> str:
    """One code that is rounded the other way changes all that follows, so the layers are checked apart."""
    layers, separated = Layers(trial.model), trial.model.with_name("layers.onnx")
    layers.write_separated(seeded_text(trial.rng, 64), separated)
    ours = trial.compile(separated, separated.with_suffix(""), "--weights=file")
    for _ in range(5):
        inputs, outputs = layers.reference(seeded_text(trial.rng, 64))
        for actual, (name, expected) in zip(ours.run(inputs), outputs.items(), strict=True):
            if expected.dtype == np.float32:
                trial.compare(name, actual, expected)
            elif (steps := steps_apart(actual, expected)) > 1:
                raise MismatchError(f"{name}: it is off by {steps} steps")

    ours, theirs = trial.build("--dim=sequence_length=1..256", "--weights=file")
    least = 1.0
    for tokens in (1, 2, 7, 16, 33, 64, 128, 255, 256):
        feeds = seeded_text(trial.rng, tokens)
        actual, expected = ours.run(feeds)[0].ravel(), theirs.run(None, feeds)[0].ravel()
        cosine = float(actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected))
        if not cosine >= LEAST_COSINE:
            raise MismatchError(f"{tokens} tokens: the cosine similarity is {cosine:.4f}")
        least = min(least, cosine)
    return f"each layer within one step, and a cosine similarity of {least:.4f} or more at 9 lengths"


def fixed_shapes(trial: Trial) -> str:
    ours, theirs = trial.build()
    for number in range(2):
        feeds = {
            port["name"]: trial.rng.standard_normal(port["shape"], np.float32)
            for port in ours.manifest["inputs"]
        }
        trial.compare(f"input {number}", ours.run(feeds)[0], theirs.run(None, feeds)[0])
    return "2 seeded inputs"


def decoder(trial: Trial) -> str:
    """Each side takes the prompt in one call, and then the token that it chose itself."""
    parts = [f"{layer}.{kind}" for layer in range(6) for kind in ("key", "value")]
    ours, theirs = trial.build(
        *("--dim=tokens=1..16", "--dim=past=0..255", "--dim=total=1..255", "--weights=file"),
        *(f"--state=present.{part}=past.{part}" for part in parts),
    )
    cache = {f"past.{part}": np.zeros((1, 12, 0, 64), np.float32) for part in parts}
    tokens, past = list(PROMPT), 0
    for step in range(20):
        feeds = {
            "input_ids": np.array([tokens[past:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(past, len(tokens))[None],
        }
        [actual], (expected, *present) = ours.run(feeds), theirs.run(None, feeds | cache)
        trial.compare(f"step {step}", actual, expected)
        if actual[0, -1].argmax() != expected[0, -1].argmax():
            raise MismatchError(f"step {step}: the two chose different tokens")
        cache, past = dict(zip(cache, present, strict=True)), len(tokens)
        tokens.append(int(actual[0, -1].argmax()))
    return "the same 20 tokens, with the cache in the state"
