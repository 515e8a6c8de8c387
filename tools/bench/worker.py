"""Keeps a runner in its own process, so that contenders share no libraries and a crash ends only one."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.runners import Array, Feeds, Runner

_runner: Runner  # Exists only in a worker's process.


def _load(make_runner: Callable[[Path], Runner], path: Path) -> None:
    global _runner
    _runner = make_runner(path)


def _run(feeds: Feeds) -> list[Array]:
    return _runner.run(feeds)


def _best_seconds(budget: float) -> float:
    return _runner.best_seconds(budget)


class Worker:
    """A Runner that passes each call to its process, and waits."""

    def __init__(self) -> None:
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def load(self, make_runner: Callable[[Path], Runner], path: Path) -> None:
        self.process.submit(_load, make_runner, path).result()

    def run(self, feeds: Feeds) -> list[Array]:
        return self.process.submit(_run, feeds).result()

    def best_seconds(self, budget: float) -> float:
        return self.process.submit(_best_seconds, budget).result()

    def close(self) -> None:
        self.process.shutdown()
