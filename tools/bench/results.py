"""What a run measured, as it is saved in JSON, and the ratios that follow from it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

OURS = ("cpp", "llvm")
PEERS = ("ort", "openvino", "litert", "ncnn")
# Further builds of our code, which the one that is compared with the peers is also compared with.
VARIANTS = ("one_thread", "bounded")
TITLES = {
    "cpp": "C++",
    "llvm": "LLVM",
    "one_thread": "One thread",
    "bounded": "Bounded",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "ncnn": "ncnn",
}
FOLDER = "folder"  # The group of the models that are not built in.


@dataclass
class Entry:
    """One contender's results on one model."""

    seconds: float | None = None
    problem: str | None = None  # "refused", "unconverted", "failed", or "differs", which is still timed.
    detail: str | None = None
    generate_seconds: float | None = None
    generate_bytes: int | None = None
    compile_seconds: float | None = None
    workspace_bytes: int | None = None
    startup_seconds: float | None = None
    memory_bytes: int | None = None
    file_bytes: int | None = None


@dataclass
class Result:
    name: str
    group: str
    multiply_adds: int | None = None
    entries: dict[str, Entry] = field(default_factory=dict)
    quantized: bool = False

    def entry(self, name: str) -> Entry:
        """An empty one for a contender that did not take part."""
        return self.entries.get(name, Entry())

    def fastest(self, *names: str, even_if_wrong: bool = False) -> str | None:
        times = {
            name: entry.seconds
            for name, entry in self.entries.items()
            if name in names and entry.seconds and (even_if_wrong or not entry.problem)
        }
        return min(times, key=times.__getitem__, default=None)

    def seconds(self, *names: str, even_if_wrong: bool = False) -> float | None:
        name = self.fastest(*names, even_if_wrong=even_if_wrong)
        return self.entries[name].seconds if name else None

    def speedup(self, ours: str, *others: str, even_if_wrong: bool = False) -> float | None:
        """The time of the fastest of `others` over that of `ours`, which must be right."""
        return ratio(self.seconds(*others, even_if_wrong=even_if_wrong), self.seconds(ours))


@dataclass
class Run:
    setup: dict[str, str]
    contenders: list[str]
    peak_multiply_adds_per_second: float  # Of all the cores that the run used.
    models: list[Result] = field(default_factory=list)

    @property
    def ours(self) -> str | None:
        return compared_with_peers(self.contenders)

    def has(self, *names: str) -> bool:
        return any(name in self.contenders or any(name in r.entries for r in self.models) for name in names)

    def groups(self) -> dict[str, list[Result]]:
        return {r.group: [other for other in self.models if other.group == r.group] for r in self.models}

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def load(file: Path) -> Run:
        def result(saved: dict[str, Any]) -> Result:
            saved["entries"] = {name: Entry(**entry) for name, entry in saved["entries"].items()}
            return Result(**saved)

        saved = json.loads(file.read_text())
        return Run(**saved | {"models": [result(each) for each in saved["models"]]})


def compared_with_peers(contenders: list[str]) -> str | None:
    return next((name for name in OURS if name in contenders), None)


def ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None
