"""The results as Markdown tables."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from bench.results import FOLDER, OURS, PEERS, TITLES, Entry, Result, Run, ratio

# Below this, a peer's time is mostly the error of taking Python's away.
LEAST_PEER_SECONDS = 5e-6
# Below this, threads are not expected to pay.
LEAST_THREADED_SECONDS = 2e-3
# What OpenVINO puts before its messages.
SOURCE_LINES = re.compile(r"(Exception from|Check '.*' failed at) src/\S+:\d+:")
GROUP_TITLES = {
    FOLDER: "Folder models",
    "standard": "Standard networks",
    "matmul": "Matrix product",
    "heldout": "Held-out networks",
}


@dataclass
class Column:
    title: str
    value: Callable[[Result], float | str | None]
    format: str = "{:.2f}"
    averaged: bool = False
    higher_is_better: bool = True

    def cell(self, value: float | str | None) -> str:
        return self.format.format(value) if isinstance(value, float) else value or "-"

    def numbers(self, results: list[Result]) -> list[tuple[float, str]]:
        """Each value that there is, with its model's name."""
        return [(value, r.name) for r in results if isinstance(value := self.value(r), float)]

    def mean(self, results: list[Result]) -> str:
        values = [value for value, _ in self.numbers(results) if value > 0]
        if not self.averaged or not values:
            return ""
        partial = f" ({len(values)} of {len(results)})" if len(values) < len(results) else ""
        return self.cell(statistics.geometric_mean(values)) + partial

    def worst(self, results: list[Result]) -> tuple[str, str]:
        value, name = (min if self.higher_is_better else max)(self.numbers(results))
        return self.cell(value), plain_line(name)


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def measured_column(name: str, unit: str, scale: float, field: Callable[[Entry], float | None]) -> Column:
    def value(result: Result) -> str | None:
        entry = result.entry(name)
        if (number := field(entry)) is None:
            return None if entry.problem == "unconverted" else entry.problem
        return three_digits(number * scale) + (f" ({entry.problem})" if entry.problem else "")

    return Column(f"{TITLES[name]}, {unit}", value)


def speedup_column(title: str, ours: str, *others: str, even_if_wrong: bool = False) -> Column:
    return Column(title, lambda r: r.speedup(ours, *others, even_if_wrong=even_if_wrong), averaged=True)


def ratio_columns(run: Run, ours: str) -> list[Column]:
    columns = []
    if run.has("ort"):
        columns.append(speedup_column("x ONNX Runtime", ours, "ort"))
    if run.has("openvino"):
        columns.append(speedup_column("x OpenVINO", ours, "openvino"))
    if sum(map(run.has, PEERS)) > 1 or run.has("litert", "ncnn"):
        columns.append(speedup_column("x best peer", ours, *PEERS))
    if run.has("one_thread"):
        columns.append(speedup_column("x one thread", ours, "one_thread"))
    if run.has("bounded"):
        columns.append(
            Column(
                "Bounded / fixed", lambda r: r.speedup(ours, "bounded"), averaged=True, higher_is_better=False
            )
        )
    return columns


def speed_columns(run: Run) -> list[Column]:
    columns = [measured_column(name, "µs", 1e6, lambda e: e.seconds) for name in TITLES if run.has(name)]
    if not (ours := run.ours):
        return columns

    def share(result: Result) -> float | None:
        return ratio(ratio(result.multiply_adds, result.seconds(ours)), run.peak_multiply_adds_per_second)

    columns += ratio_columns(run, ours)
    if all(map(run.has, OURS)):
        columns.append(speedup_column("C++ / LLVM", "llvm", "cpp"))
    return [*columns, Column("FMA peak", share, "{:.0%}", averaged=True)]


def in_units(size: int | None, unit: float) -> float | None:
    return None if size is None else size / unit


def build_columns(ours: str) -> list[Column]:
    columns = [
        Column("Workspace, kB", lambda r: in_units(r.entry(ours).workspace_bytes, 1e3), "{:,.1f}"),
        Column("Generate, s", lambda r: r.entry(ours).generate_seconds),
        Column("Generate, MB", lambda r: in_units(r.entry(ours).generate_bytes, 1e6), "{:.0f}"),
    ]
    if ours == "cpp":
        columns.append(Column("Compile, s", lambda r: r.entry(ours).compile_seconds, "{:.1f}"))
    return columns


def plain_line(text: str) -> str:
    """Text from a model or a contender, made safe for a terminal and for a table's cell."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split()).replace("|", r"\|")


def aligned(rows: list[list[str]], text_columns: tuple[int, ...] = (0,)) -> list[str]:
    """A table whose first row is its titles. Text is set to the left, and numbers to the right."""
    widths = [max(2, *map(len, cells)) for cells in zip(*rows, strict=True)]
    rule = ["-" * w if i in text_columns else ":".rjust(w, "-") for i, w in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            c.ljust(widths[i]) if i in text_columns else c.rjust(widths[i]) for i, c in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return [line(cells) for cells in (rows[0], rule, *rows[1:])]


def table(results: list[Result], columns: list[Column]) -> list[str]:
    rows = [["Model", *(column.title for column in columns)]]
    rows += [[plain_line(r.name), *(column.cell(column.value(r)) for column in columns)] for r in results]
    if any(means := [column.mean(results) for column in columns]):
        rows.append(["Geometric mean", *means])
    return aligned(rows)


def too_brief(result: Result, peers: tuple[str, ...] = PEERS) -> bool:
    return 0 < (result.seconds(*peers) or 0) < LEAST_PEER_SECONDS


def summary_groups(run: Run) -> dict[str, list[Result]]:
    groups = run.groups()
    folder = groups.pop(FOLDER, [])
    by_best_peer = [r for r in folder if not too_brief(r)]
    by_ort = [r for r in folder if not too_brief(r, ("ort",))]
    return {
        "Folder, from 5 µs": by_best_peer,
        "Folder, from 5 µs in ONNX Runtime": by_ort if run.has("ort") and by_ort != by_best_peer else [],
        "Folder, quantized": [r for r in folder if r.quantized],
        **{GROUP_TITLES[group]: results for group, results in groups.items()},
        "Over 2 ms on one thread": [
            r for r in run.models if (r.seconds("one_thread") or 0) > LEAST_THREADED_SECONDS
        ],
    }


def summary(run: Run, ours: str) -> list[str]:
    rows = [["Models", "Count", "Ratio", "Geometric mean", "Worst", "On"]]
    for title, results in summary_groups(run).items():
        columns = ratio_columns(run, ours)
        # Leaving out a wrong peer flatters us, so the reader sees by how much.
        if any(r.fastest(*PEERS) != r.fastest(*PEERS, even_if_wrong=True) for r in results):
            columns.append(speedup_column("x fastest peer, right or not", ours, *PEERS, even_if_wrong=True))
        rows += [
            [title, str(len(results)), column.title, column.mean(results), *column.worst(results)]
            for column in columns
            if column.numbers(results)
        ]
    lines = aligned(rows, text_columns=(0, 2, 5)) if len(rows) > 1 else []
    if brief := [plain_line(r.name) for r in run.models if r.group == FOLDER and too_brief(r)]:
        lines += [""] * bool(lines) + [f"The best peer takes under 5 µs on {', '.join(brief)}."]
    return lines


def footprint_tables(run: Run) -> dict[str, list[str]]:
    def of(unit: str, scale: float, field: Callable[[Entry], float | None]) -> list[str]:
        return table(run.models, [measured_column(name, unit, scale, field) for name in run.contenders])

    if not any(entry.startup_seconds for r in run.models for entry in r.entries.values()):
        return {}
    return {
        "Start-up time": of("ms", 1e3, lambda entry: entry.startup_seconds),
        "Peak memory": of("MB", 1e-6, lambda entry: entry.memory_bytes),
        "Binary size": of("MB", 1e-6, lambda entry: entry.file_bytes),
    }


def notes(run: Run) -> list[str]:
    return [
        plain_line(f"- {result.name}, {TITLES[name]}: {SOURCE_LINES.sub('', entry.detail)}")[:300]
        for result in run.models
        for name, entry in result.entries.items()
        if entry.detail and entry.problem != "unconverted"
    ]


def markdown(run: Run) -> str:
    sections = {GROUP_TITLES[group]: table(each, speed_columns(run)) for group, each in run.groups().items()}
    if run.ours:
        sections["Summary"] = summary(run, run.ours)
        sections["Generating and compiling"] = table(run.models, build_columns(run.ours))
    sections |= footprint_tables(run) | {"Notes": notes(run)}
    lines = [f"- {key}: {value}" for key, value in run.setup.items()]
    lines.append(f"- FMA peak: {2 * run.peak_multiply_adds_per_second / 1e9:.0f} GFLOP/s")
    for title, body in sections.items():
        if body:
            lines += ["", f"### {title}", "", *body]
    return "\n".join([*lines, ""])
