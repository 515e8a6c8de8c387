"""The instruction counts of one model by kernel, and of the MLPerf Tiny models beside their baselines."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from bench.report import aligned
from emulation.build import SOFT_FLOAT, Build
from emulation.counts import Counts, Function
from emulation.pipelines import estimate
from emulation.toolchains import HERE, WITHOUT_FPU, output_of

BASELINES: dict[str, dict[str, Any]] = json.loads((HERE / "baselines.json").read_text())
LEAST_HOT_SHARE = 0.1
LOOP_HEADINGS = ["Loop", "MACs", "Cycles", "MACs/cycle", "Limit"]


@dataclass
class Measurement:
    build: Build
    counts: Counts

    def baseline(self, figure: str) -> int | None:
        value: int | None = BASELINES.get(self.build.target, {}).get(figure, {}).get(self.build.model.name)
        return value

    @property
    def gain(self) -> float | None:
        """The baseline's instructions over ours. A wrong result has none."""
        baseline = self.baseline("instructions")
        return baseline / self.counts.executed if baseline and self.counts.agrees else None

    @property
    def ram_bytes(self) -> int:
        return self.build.ram_bytes + self.counts.stack_bytes


def number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def loop_cells(function: Function, target: str) -> list[str]:
    loop = estimate(function, target)
    if not loop:
        return ["-"] * len(LOOP_HEADINGS)
    rate = ratio(loop.multiply_adds / loop.cycles)
    return [str(loop.instructions), str(loop.multiply_adds), f"{loop.cycles:.1f}", rate, f"{loop.limit:g}"]


def layers_of(build: Build) -> list[dict[str, Any]]:
    onnx2cpp, *words = build.generator
    if "--emit" in words:
        del words[words.index("--emit") : words.index("--emit") + 2]
    layers: list[dict[str, Any]] = json.loads(output_of(onnx2cpp, "inspect", *words, "--json"))["layers"]
    return layers


def kernel_table(measurement: Measurement) -> list[str]:
    build, counts = measurement.build, measurement.counts
    work: Counter[str] = Counter()
    shapes = {}
    for layer in layers_of(build):
        work[layer["function"].lower()] += layer["multiply_adds"]
        shapes[layer["function"].lower()] = layer["shapes"]
    order = {name: position for position, name in enumerate(shapes)}
    rows = [
        ["Kernel", "Calls", "Instructions", "%", "Per MAC", "On stack", "Bytes", *LOOP_HEADINGS, "Shapes"]
    ]
    for function in sorted(counts.functions, key=lambda each: order.get(each.name, len(order))):
        name, executed = function.name, function.executed
        rows.append(
            [
                *(name, number(function.calls), number(executed), f"{100 * executed / counts.executed:.1f}"),
                ratio(executed / work[name] if work[name] else None),
                *(number(function.stack_accesses), number(function.size)),
                *(loop_cells(function, build.target) if name in shapes else ["-"] * len(LOOP_HEADINGS)),
                shapes.get(name, ""),
            ]
        )
    return aligned(rows, (0, len(rows[0]) - 1))


def totals_table(measurements: list[Measurement]) -> list[str]:
    peers = ["Peer's", "x fewer", "Code", "Peer's", "Weights", "RAM", "Peer's", "Stack"]
    rows = [["Model", "Target", "Result", "Instructions", *peers]]
    for each in measurements:
        build, counts = each.build, each.counts
        result = "right" if counts.agrees else "WRONG"
        if build.target in WITHOUT_FPU and build.linked(SOFT_FLOAT):
            result += ", soft float"
        rows.append(
            [
                *(build.model.name, build.target, result, number(counts.executed)),
                *(number(each.baseline("instructions")), ratio(each.gain)),
                *(number(build.code_bytes), number(each.baseline("code_bytes"))),
                *(number(build.manifest["weight_bytes"]), number(each.ram_bytes)),
                *(number(each.baseline("ram_bytes")), number(counts.stack_bytes)),
            ]
        )
    return aligned(rows, (0, 1, 2))


def means_table(measurements: list[Measurement]) -> list[str]:
    rows = [["Target", "Peer", "Models", "x fewer, geometric mean", "Worst"]]
    for target, baseline in BASELINES.items():
        if gains := [each.gain for each in measurements if each.build.target == target and each.gain]:
            rows.append(
                [target, baseline["peer"], str(len(gains)), ratio(geometric_mean(gains)), ratio(min(gains))]
            )
    return aligned(rows, (0, 1))


def loops_table(measurements: list[Measurement]) -> list[str]:
    rows = [["Model", "Target", "Kernel", "%", *LOOP_HEADINGS]]
    for each in measurements:
        for function in each.counts.functions:
            if (share := function.executed / each.counts.executed) >= LEAST_HOT_SHARE:
                names = [each.build.model.name, each.build.target, function.name]
                rows.append([*names, f"{100 * share:.0f}", *loop_cells(function, each.build.target)])
    return aligned(rows, (0, 1, 2))
