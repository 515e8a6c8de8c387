"""The results as Markdown tables."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from bench.race import OURS, PEERS, Result

TITLES = {"cpp": "C++", "llvm": "LLVM", "ort": "ONNX Runtime", "openvino": "OpenVINO", "litert": "LiteRT"}


@dataclass
class Column:
    title: str
    value: Callable[[Result], float | str | None]
    format: str
    averaged: bool = False

    def cell(self, value: float | str | None) -> str:
        return self.format.format(value) if isinstance(value, float) else value or "-"

    def mean(self, results: list[Result]) -> str:
        values = [value for value in map(self.value, results) if isinstance(value, float) and value > 0]
        if not self.averaged or not values:
            return ""
        partial = f" ({len(values)} of {len(results)})" if len(values) < len(results) else ""
        return self.cell(statistics.geometric_mean(values)) + partial


def seconds_of(result: Result, *names: str) -> float | None:
    """The best time among `names`. Ours counts only if it is right; a peer's always does."""
    entries = [(name, entry) for name, entry in result.entries.items() if name in names]
    times = [entry.seconds for name, entry in entries if name in PEERS or not entry.problem]
    return min(filter(None, times), default=None)


def ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


def time_column(name: str) -> Column:
    def value(result: Result) -> str | None:
        entry = result.entries[name]
        if entry.seconds is None:
            return entry.problem
        micros = entry.seconds * 1e6
        text = f"{micros:,.0f}" if micros >= 100 else f"{micros:#.3g}"
        return f"{text} ({entry.problem})" if entry.problem else text

    return Column(f"{TITLES[name]}, µs", value, "{}")


def ratio_column(title: str, over: list[str], under: str) -> Column:
    return Column(title, lambda r: ratio(seconds_of(r, *over), seconds_of(r, under)), "{:.2f}", averaged=True)


def our_columns(ours: str, contenders: list[str], fma_peak: float) -> list[Column]:
    def share(result: Result) -> float | None:
        return ratio(ratio(result.multiply_adds, seconds_of(result, ours)), fma_peak)

    def generate_seconds(result: Result) -> float | None:
        cost = result.entries[ours].generate
        return cost.seconds if cost else None

    def generate_megabytes(result: Result) -> float | None:
        cost = result.entries[ours].generate
        return cost.peak_bytes / 1e6 if cost else None

    columns = []
    if "ort" in contenders:
        columns.append(ratio_column("x ONNX Runtime", ["ort"], ours))
    if any(name in contenders for name in PEERS if name != "ort"):
        columns.append(ratio_column("x best peer", list(PEERS), ours))
    if all(name in contenders for name in OURS):
        columns.append(ratio_column("C++ / LLVM", ["cpp"], "llvm"))
    columns += [
        Column("FMA peak", share, "{:.0%}", averaged=True),
        Column("Generate, s", generate_seconds, "{:.2f}"),
        Column("Generate, MB", generate_megabytes, "{:.0f}"),
    ]
    if ours == "cpp":
        columns.append(Column("Compile, s", lambda result: result.entries[ours].compile_seconds, "{:.1f}"))
    return columns


def plain_line(text: str) -> str:
    """Text from a model or a contender, made safe for a terminal and for a table's cell."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split()).replace("|", r"\|")


def table(results: list[Result], columns: list[Column]) -> list[str]:
    rows = [["Model", *(column.title for column in columns)]]
    rows += [[plain_line(r.name), *(column.cell(column.value(r)) for column in columns)] for r in results]
    if any(means := [column.mean(results) for column in columns]):
        rows.append(["Geometric mean", *means])
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return [f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |" for name, *cells in rows]


def markdown(results: list[Result], contenders: list[str], setup: dict[str, str], fma_peak: float) -> str:
    columns = [time_column(name) for name in contenders]
    if ours := next((name for name in OURS if name in contenders), None):
        columns += our_columns(ours, contenders, fma_peak)
    lines = [f"- {key}: {value}" for key, value in setup.items()]
    lines.append(f"- FMA peak: {2 * fma_peak / 1e9:.0f} GFLOP/s")
    for group in dict.fromkeys(result.group for result in results):
        lines += ["", f"### {group}", "", *table([r for r in results if r.group == group], columns)]
    notes = [
        plain_line(f"- {result.name}, {TITLES[name]}: {entry.detail}")[:300]
        for result in results
        for name, entry in result.entries.items()
        if entry.detail
    ]
    return "\n".join([*lines, *(["", *notes] if notes else []), ""])
