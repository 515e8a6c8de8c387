"""Checks and times all contenders on one model."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import corpus
from bench import prepare, runners
from bench.worker import Worker

OURS = {"cpp": "cpp", "llvm": "object"}  # With each one's --emit.
PEERS: dict[str, Callable[[Path], runners.Runner]] = {
    "ort": runners.OnnxRuntime,
    "openvino": runners.OpenVino,
    "litert": runners.LiteRt,
}
CONTENDERS = [*OURS, *PEERS]


@dataclass
class Entry:
    """One contender's results on one model."""

    seconds: float | None = None
    problem: str | None = None  # "refused", "failed", or "differs", which is still timed.
    detail: str | None = None
    generate: prepare.Cost | None = None
    compile_seconds: float | None = None


@dataclass
class Result:
    name: str
    group: str
    multiply_adds: int | None = None
    entries: dict[str, Entry] = field(default_factory=dict)


def tflite_file(model: corpus.Model) -> Path:
    """Where the same network may be, for LiteRT, which does not read ONNX."""
    return model.path.with_suffix(".tflite")


@contextmanager
def recording_failure(entry: Entry) -> Iterator[None]:
    """One contender's failure on one model is a result, and the benchmark goes on."""
    try:
        yield
    except Exception as error:
        entry.seconds = None
        entry.problem = "refused" if isinstance(error, prepare.RefusedError) else "failed"
        entry.detail = error.stderr if isinstance(error, subprocess.CalledProcessError) else str(error)


@dataclass
class Race:
    tools: prepare.Tools
    contenders: list[str]
    rounds: int
    round_seconds: float

    def run(self, model: corpus.Model, group: str) -> Result:
        result = Result(model.name, group, entries={name: Entry() for name in self.contenders})
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            workers = {}
            for name, entry in result.entries.items():
                if name == "litert" and not tflite_file(model).exists():
                    continue
                worker = cleanup.enter_context(closing(Worker()))
                with recording_failure(entry):
                    self.load(worker, name, model, folder / name, result)
                    check(worker, model, entry)
                    workers[name] = worker
            self.take_turns(workers, result)
        return result

    def load(self, worker: Worker, name: str, model: corpus.Model, folder: Path, result: Result) -> None:
        folder.mkdir()
        entry = result.entries[name]
        if name == "litert":
            worker.load(PEERS[name], tflite_file(model))
            return
        if name in PEERS:
            prepare.write_for_peers(model, folder / "model.onnx")
            try:
                worker.load(PEERS[name], folder / "model.onnx")
            except Exception:  # Shape inference can fail in a branch that these shapes never take.
                worker.load(PEERS[name], model.path)
                entry.detail = "takes the model only as published, with its shapes left free"
            return
        entry.generate = self.tools.generate(model, OURS[name], folder)
        if name == "cpp":
            entry.compile_seconds = self.tools.compile(folder)
        result.multiply_adds = json.loads((folder / "model.json").read_text())["multiply_adds"]
        worker.load(runners.Generated, self.tools.link(folder))

    def take_turns(self, workers: dict[str, Worker], result: Result) -> None:
        """Taking turns spreads a slow spell of the machine over all contenders."""
        for _ in range(self.rounds):
            for name, worker in workers.items():
                entry = result.entries[name]
                if entry.problem != "failed":
                    with recording_failure(entry):
                        seconds = worker.best_seconds(self.round_seconds)
                        entry.seconds = min(seconds, entry.seconds or seconds)


def check(runner: runners.Runner, model: corpus.Model, entry: Entry) -> None:
    all_feeds = map(model.feeds, range(corpus.DATA_SETS))
    agreed = sum(model.agrees(runner.run(feeds), model.expected(feeds)) for feeds in all_feeds)
    # Rounding can flip a TopK, or grow through quantized layers.
    if agreed < corpus.DATA_SETS - (2 if model.low_precision else 1):
        entry.problem = "differs"
        entry.detail = f"agrees with unoptimised ONNX Runtime on {agreed} of {corpus.DATA_SETS} inputs"
