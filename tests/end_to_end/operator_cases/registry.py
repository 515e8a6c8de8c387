"""The list of cases."""

from collections.abc import Callable

from traps.builder import CaseFunction

MICROSOFT = "com.microsoft"
# For each case, the axis of each input that has the same extent and may be left to run time.
CASES: dict[CaseFunction, dict[str, int]] = {}


def case(**free_axes: int) -> Callable[[CaseFunction], CaseFunction]:
    def register(function: CaseFunction) -> CaseFunction:
        CASES[function] = free_axes
        return function

    return register
