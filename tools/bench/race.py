"""Checks and times all contenders on one model."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import corpus
from bench import avx2, footprint, peers, prepare
from bench.pnnx import Pnnx, UnconvertedError
from bench.results import PEERS, VARIANTS, Entry, Result, compared_with_peers
from bench.runners import Array, Feeds, Generated, Runner
from bench.worker import Worker

EMIT = {"cpp": "cpp", "llvm": "object"}
FRESH_STARTS = 3
Reference = list[tuple[Feeds, list[Array]]]


@dataclass
class Lane:
    """One contender on one model."""

    name: str
    entry: Entry
    kind: type[Runner]
    worker: Worker
    path: Path = Path()  # What the worker has loaded.


def tflite_file(model: corpus.Model) -> Path:
    """Where the same network may be, for LiteRT, which does not read ONNX."""
    return model.path.with_suffix(".tflite")


def is_quantized(model: corpus.Model) -> bool:
    marks = ("uantizeLinear", "QLinear", "Integer")
    return any(mark in node.op_type for node in model.proto.graph.node for mark in marks)


@contextmanager
def recording_failure(entry: Entry) -> Iterator[None]:
    """One contender's failure on one model is a result, and the benchmark goes on."""
    try:
        yield
    except Exception as error:
        problems = {prepare.RefusedError: "refused", UnconvertedError: "unconverted"}
        entry.seconds = None
        entry.problem = problems.get(type(error), "failed")
        entry.detail = error.stderr if isinstance(error, subprocess.CalledProcessError) else str(error)


def running(lanes: list[Lane]) -> list[Lane]:
    return [lane for lane in lanes if lane.entry.problem in (None, "differs")]


@dataclass
class Race:
    tools: prepare.Tools
    contenders: list[str]
    rounds: int
    round_seconds: float
    cores: list[int]  # One for each thread.
    bounds: dict[str, str] = field(default_factory=dict)
    pnnx: Pnnx | None = None
    openvino_avx2: bool = False
    with_footprint: bool = False

    def run(self, model: corpus.Model, group: str) -> Result:
        result = Result(model.name, group, quantized=is_quantized(model))
        builds = self.builds(model)
        names = [*builds, *(name for name in self.contenders if name in PEERS)]
        if "litert" in names and not tflite_file(model).exists():
            names.remove("litert")
        result.entries = {name: Entry() for name in names}
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            lanes = []
            for name, entry in result.entries.items():
                worker = Worker(self.cores[-1:] if name == "one_thread" else self.cores)
                lanes.append(Lane(name, entry, self.runner(name), cleanup.enter_context(closing(worker))))
            self.make_ready(lanes, model, builds, folder, result)
            self.take_turns(lanes)
            if self.with_footprint:
                self.measure_footprints([lane for lane in lanes if lane.name not in VARIANTS], model)
        return result

    def builds(self, model: corpus.Model) -> dict[str, prepare.Build]:
        threads = len(self.cores)
        builds = {name: prepare.Build(EMIT[name], threads) for name in self.contenders if name in EMIT}
        if ours := compared_with_peers(self.contenders):
            if threads > 1:
                builds["one_thread"] = prepare.Build(EMIT[ours], 1)
            if any(self.bounds.keys() & prepare.dimension_names(value) for value in model.inputs):
                builds["bounded"] = prepare.Build(EMIT[ours], threads, self.bounds)
        return builds

    def runner(self, name: str) -> type[Runner]:
        kinds: dict[str, type[Runner]] = {
            "ort": peers.OnnxRuntime,
            "openvino": avx2.CheckedOpenVino if self.openvino_avx2 else peers.OpenVino,
            "litert": peers.LiteRt,
            "ncnn": peers.Ncnn,
        }
        return kinds.get(name, Generated)

    def restrict(self, worker: Worker, name: str) -> None:
        if name == "openvino" and self.openvino_avx2:
            worker.call(avx2.hold_this_process, self.tools.cxx)

    def make_ready(
        self,
        lanes: list[Lane],
        model: corpus.Model,
        builds: dict[str, prepare.Build],
        folder: Path,
        result: Result,
    ) -> None:
        """Nothing is being timed, so the contenders compile and load side by side, on all cores."""

        def load_and_check(lane: Lane) -> None:
            own_folder = folder / lane.name
            own_folder.mkdir()
            with recording_failure(lane.entry):
                self.restrict(lane.worker, lane.name)
                if lane.name in builds:
                    self.load_ours(lane, model, builds[lane.name], own_folder, result)
                else:
                    self.load_peer(lane, model, own_folder)
                check(lane.worker.run, model, reference.result(), lane.entry, lane.name in PEERS)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            reference = pool.submit(reference_of, model)
            list(pool.map(load_and_check, lanes))

    def load_ours(
        self, lane: Lane, model: corpus.Model, build: prepare.Build, folder: Path, result: Result
    ) -> None:
        cost = self.tools.generate(model, build, folder)
        lane.entry.generate_seconds, lane.entry.generate_bytes = cost.seconds, cost.peak_bytes
        if build.emit == "cpp":
            lane.entry.compile_seconds = self.tools.compile(folder)
        manifest = json.loads((folder / "model.json").read_text())
        lane.entry.workspace_bytes = manifest["workspace_bytes"]
        if not build.bounds:
            result.multiply_adds = manifest["multiply_adds"]
        load(lane, self.tools.link(folder, build.threads))

    def load_peer(self, lane: Lane, model: corpus.Model, folder: Path) -> None:
        if lane.name == "litert":
            load(lane, tflite_file(model))
            return
        copy = folder / "model.onnx"
        prepare.write_for_peers(model, copy)
        if lane.name == "ncnn" and self.pnnx:
            try:
                load(lane, self.pnnx.converted(copy))
            except RuntimeError as error:  # pnnx passes on the operators that it has no layer for.
                raise UnconvertedError(error) from error
            return
        try:
            load(lane, copy)
        except RuntimeError:  # Shape inference can fail in a branch that these shapes never take.
            load(lane, model.path)
            lane.entry.detail = "takes the model only as published, with its shapes left free"

    def take_turns(self, lanes: list[Lane]) -> None:
        """Taking turns spreads a slow spell of the machine over all contenders."""
        for _ in range(self.rounds):
            for lane in running(lanes):
                with recording_failure(lane.entry):
                    lane.entry.seconds = lane.worker.best_seconds(self.round_seconds)

    def measure_footprints(self, lanes: list[Lane], model: corpus.Model) -> None:
        feeds = model.feeds(0)
        for _ in range(FRESH_STARTS):
            for lane in running(lanes):
                entry, cores = lane.entry, self.cores
                with recording_failure(entry), closing(Worker(cores)) as fresh:
                    self.restrict(fresh, lane.name)
                    cost = fresh.call(footprint.first_result, lane.kind, lane.path, len(cores), feeds)
                    entry.startup_seconds = min(cost.seconds, entry.startup_seconds or cost.seconds)
                    entry.memory_bytes = min(cost.memory_bytes, entry.memory_bytes or cost.memory_bytes)
                    entry.file_bytes = sum(file.stat().st_size for file in lane.kind.shipped_files(lane.path))


def load(lane: Lane, path: Path) -> None:
    lane.worker.load(lane.kind, path)
    lane.path = path


def reference_of(model: corpus.Model) -> Reference:
    return [(feeds, model.expected(feeds)) for feeds in map(model.feeds, range(corpus.DATA_SETS))]


def in_form_of(actual: Array, expected: Array) -> Array:
    """A peer may drop extents of 1, or give its values in another type, and still be right."""
    if np.squeeze(actual).shape != np.squeeze(expected).shape:
        return actual
    return actual.reshape(expected.shape).astype(expected.dtype)


def check(
    run: Callable[[Feeds], list[Array]],
    model: corpus.Model,
    reference: Reference,
    entry: Entry,
    is_peer: bool,
) -> None:
    agreed = 0
    for feeds, expected in reference:
        actual = run(feeds)
        if len(actual) == len(expected):
            agreed += model.agrees(list(map(in_form_of, actual, expected)) if is_peer else actual, expected)
    # Rounding can flip a TopK, or grow through quantized layers.
    if agreed < len(reference) - (2 if model.low_precision else 1):
        entry.problem = "differs"
        entry.detail = f"agrees with unoptimised ONNX Runtime on {agreed} of {len(reference)} inputs"
