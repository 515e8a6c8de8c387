"""Keeps a runner in its own process, so that contenders share no libraries and a crash ends only one."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from bench.runners import Array, Feeds, Runner

PR_SET_PDEATHSIG = 1
PATIENCE_SECONDS = 300
T = TypeVar("T")

_runner: Runner  # Exists only in a worker's process.


def _load(kind: type[Runner], path: Path, threads: int) -> None:
    global _runner
    _runner = kind(path, threads)


def _run(feeds: Feeds) -> list[Array]:
    return _runner.run(feeds)


def _thread_times() -> dict[int, int]:
    tasks = Path("/proc/self/task").iterdir()
    return {int(task.name): int((task / "schedstat").read_text().split()[0]) for task in tasks}


def _spread_threads(cores: list[int]) -> None:
    """Gives each of the busiest threads a core of its own. Linux may leave them all on one."""
    before = _thread_times()
    _runner.best_seconds(0.02)
    busy = {thread: time - before.get(thread, 0) for thread, time in _thread_times().items()}
    for thread, core in zip(sorted(busy, key=lambda each: -busy[each]), cores, strict=False):
        os.sched_setaffinity(thread, [core])


def _best_seconds(budget: float) -> float:
    return _runner.best_seconds(budget)


def _serve(connection: Connection, cores: list[int], log: str) -> None:
    # A stopped process would never notice that the benchmark has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.sched_setaffinity(0, cores)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    while True:
        function, arguments = connection.recv()
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, str(error) or type(error).__name__))


class Worker:
    """Passes each call to its process, and waits.

    Between calls the process is stopped, so that threads which spin for work take nothing from the
    next contender. It lives no longer than the thread that made it.
    """

    def __init__(self, cores: list[int]) -> None:
        self.cores = cores
        self.log = tempfile.NamedTemporaryFile("r", errors="replace")  # noqa: SIM115
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(theirs, cores, self.log.name)
        )
        self.process.start()
        theirs.close()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        self.send_signal(signal.SIGCONT)
        result: T
        try:
            self.connection.send((function, arguments))
            if not self.connection.poll(PATIENCE_SECONDS):
                self.process.kill()
                raise RuntimeError(f"it gave no answer in {PATIENCE_SECONDS} s")
            result, error = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            result, error = None, f"its process ended with status {self.process.exitcode}"  # type: ignore[assignment]
        self.send_signal(signal.SIGSTOP)
        if error:
            raise RuntimeError(". ".join([error, *self.log.read().splitlines()[-1:]]))
        return result

    def send_signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def load(self, kind: type[Runner], path: Path) -> None:
        self.call(_load, kind, path, len(self.cores))

    def run(self, feeds: Feeds) -> list[Array]:
        return self.call(_run, feeds)

    def best_seconds(self, budget: float) -> float:
        if len(self.cores) > 1:
            self.call(_spread_threads, self.cores)
        return self.call(_best_seconds, budget)

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()
        self.log.close()
