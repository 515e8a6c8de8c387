"""Compiles random models and compares them with ONNX Runtime. A failure is shrunk, and left in a folder."""

import argparse
import itertools
import re
import shlex
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import onnx

import cases
from choices import shrink
from command import ROOT
from emulation.toolchains import CommandError
from routes import assert_right, can_run


def fault_of(case, folder):
    try:
        assert_right(case, folder)
    except (AssertionError, CommandError) as error:
        return str(error)
    return None


def kind_of(fault):
    """Shrinking must not wander from one fault to another."""
    return re.match(r"[a-z ]*", fault)[0], re.findall(r"(?:exited with|exit status) (-?\d+)", fault)


def describe(case):
    options = shlex.join(case.options(case.settings.threads))
    nodes = " ".join(node.op_type for node in case.model.graph.node)
    return f"{case.settings.route} {options}\n  {list(case.net.inputs.values())} {nodes}"


def report(seed, records, fault, arguments):
    folder = arguments.output / f"seed_{seed}"

    def still_fails(trial):
        case = cases.build(trial, routes=arguments.routes)
        other = case and can_run(case.settings) and fault_of(case, folder)
        return bool(other) and kind_of(other) == kind_of(fault)

    case = cases.build(shrink(records, still_fails, arguments.shrink), routes=arguments.routes)
    text = f"seed {seed}: {describe(case)}\n  {fault_of(case, folder) or fault}"
    graph = onnx.printer.to_text(case.model.graph)
    (folder / "fault.txt").write_text(f"{text}\n{re.sub(r'[{][-0-9.e,]{60,}[}]', '{...}', graph)}\n")
    print(text[:1500], flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first model's; each next one adds 1")
    parser.add_argument("--models", type=int, help="stop after this many")
    parser.add_argument("--seconds", type=float, default=600, help="stop after this long (default: 600)")
    parser.add_argument(
        "--routes", nargs="+", choices=sorted({*cases.ROUTES, "opencl"}), default=cases.ROUTES
    )
    parser.add_argument("--layers", type=int, default=cases.MOST_LAYERS, help="at most (default: 7)")
    parser.add_argument("--shrink", type=int, default=120, metavar="TRIES", help="for each failure")
    parser.add_argument("--output", type=Path, default=ROOT / "build/fuzz", help="default: build/fuzz")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    deadline, counts, failures = time.monotonic() + arguments.seconds, Counter(), 0
    scratch = arguments.output / f"from_{arguments.seed}"
    for seed in itertools.islice(itertools.count(arguments.seed), arguments.models):
        records, case = cases.from_seed(seed, arguments.routes, arguments.layers)
        if can_run(case.settings):
            counts[case.settings.route] += 1
            if fault := fault_of(case, scratch):
                failures += 1
                report(seed, records, fault, arguments)
        if time.monotonic() > deadline:
            break
    shutil.rmtree(scratch, ignore_errors=True)
    routes = ", ".join(f"{count} {route}" for route, count in counts.most_common())
    print(f"{failures} of {counts.total()} models failed ({routes}). The next seed is {seed + 1}.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
