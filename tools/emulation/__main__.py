"""Runs generated code for Arm under QEMU. Its figures are counts of instructions, never times."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

import corpus
from bench.models import folder_models
from emulation import tables
from emulation.build import Build
from emulation.counts import count
from emulation.pipelines import CORES
from emulation.toolchains import HERE, ROUTES, TARGETS, CommandError, MissingToolError
from generated import StatusError

BUILD = HERE.parents[1] / "build"
CHECKED_TARGETS = ["cortex-a53", "cortex-a76", "cortex-a7", "cortex-m4", "cortex-m55"]


def add_list(parser: argparse.ArgumentParser, name: str, known: list[str], default: list[str]) -> None:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(known)}")
        return text.split(",")

    parser.add_argument(
        name, type=parse, default=default, metavar="LIST", help=f"default: {','.join(default)}"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev arm", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, targets, routes in (
        (layers, ["cortex-m4"], ["gcc"]),
        (table, list(dict.fromkeys([*tables.BASELINES, *CORES])), ["gcc"]),
        (check, CHECKED_TARGETS, list(ROUTES)),
    ):
        command = commands.add_parser(
            action.__name__,
            help=action.__doc__,
            description=action.__doc__,
            epilog="What follows -- goes to onnx2cpp, as in: -- --tile-rows 1",
        )
        command.set_defaults(action=action)
        add = command.add_argument
        add(
            "models",
            nargs="+" if action is layers else "*",
            metavar="MODEL",
            help="an .onnx file, a folder of models, or a name in $ONNX2CPP_MODELS, with * for any text",
        )
        add_list(command, "--target", TARGETS, targets)
        add_list(command, "--route", list(ROUTES), routes)
        add(
            "--onnx2cpp", type=Path, default=BUILD / "bin/onnx2cpp", metavar="FILE", help="the command to use"
        )
        if action is check:
            add("--all-sets", action="store_true", help="run large models on every set of inputs too")
        else:
            add(
                "-o",
                dest="folder",
                type=Path,
                default=BUILD / "arm",
                help="for the code (default: build/arm)",
            )
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(options=words[end + 1 :]))


def chosen_models(words: list[str]) -> Iterator[corpus.Model]:
    folder = os.environ.get("ONNX2CPP_MODELS")
    for word in words or ["*"]:
        if Path(word).exists():
            found = folder_models(Path(word))
        else:
            found = [
                model
                for model in (folder_models(Path(folder)) if folder else [])
                if fnmatch(model.name, word)
            ]
        if not found:
            sys.exit(f"arm: {word} is neither a model, a folder of models nor a name in $ONNX2CPP_MODELS")
        yield from found


def measure(
    model: corpus.Model, target: str, route: str, arguments: argparse.Namespace
) -> tables.Measurement:
    folder = arguments.folder / f"{model.name}-{target}-{route}"
    build = Build(model, target, route, arguments.onnx2cpp.absolute(), folder, arguments.options)
    if not build.fits:
        sys.exit(f"arm: {model.name} does not fit the 16 MiB of QEMU's board for {target}")
    counts = count(build)
    (folder / "counts.s").write_text(counts.listing())
    return tables.Measurement(build, counts)


def show(*parts: list[str]) -> None:
    print("\n\n".join("\n".join(lines) for lines in parts) + "\n", flush=True)


def layers(arguments: argparse.Namespace) -> bool:
    """Count each kernel's instructions, and leave the code and its annotated assembly in a folder"""
    right = True
    for model, target, route in product(chosen_models(arguments.models), arguments.target, arguments.route):
        each = measure(model, target, route, arguments)
        show(
            tables.kernel_table(each),
            tables.totals_table([each]),
            [f"Code and counts.s: {each.build.folder}"],
        )
        right &= each.counts.agrees
    return right


def table(arguments: argparse.Namespace) -> bool:
    """Count the MLPerf Tiny models' instructions beside CMSIS-NN and XNNPACK, and estimate their hot loops"""
    baselines = {name: list(each["instructions"]) for name, each in tables.BASELINES.items()}
    names = sorted({name for each in baselines.values() for name in each})
    right = True
    for route in arguments.route:
        measurements = []
        for target, model in product(arguments.target, chosen_models(arguments.models or names)):
            # With no model named, a target runs those that it has a baseline for.
            if arguments.models or model.name in baselines.get(target, names):
                print(f"{model.name} on {target}", file=sys.stderr)
                measurements.append(measure(model, target, route, arguments))
        with_loops = [each for each in measurements if each.build.target in CORES]
        show(
            [f"Instructions executed under QEMU, not times, through {route} at -O2. Sizes are in bytes."],
            tables.totals_table(measurements),
            tables.means_table(measurements),
            ["One trip of each hot loop, by llvm-mca:"],
            tables.loops_table(with_loops),
        )
        right &= all(each.counts.agrees for each in measurements)
    return right


def check(arguments: argparse.Namespace) -> bool:
    """Check models against ONNX Runtime, and that on Cortex-M they use no heap and under 1 KiB of stack"""

    def passes(model: corpus.Model, target: str, route: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            try:
                build = Build(
                    model, target, route, arguments.onnx2cpp.absolute(), Path(folder), arguments.options
                )
                faults = build.faults(arguments.all_sets) if build.fits else []
                verdict = "right" if build.fits else "does not fit in 16 MiB"
            except (CommandError, StatusError) as error:
                faults, verdict = [f"{type(error).__name__}: {error}"], ""
        print(
            f"{model.name} on {target} through {route}:",
            f"FAILED: {'; '.join(faults)}" if faults else verdict,
            flush=True,
        )
        return not faults

    runs = list(product(chosen_models(arguments.models), arguments.target, arguments.route))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(lambda run: passes(*run), runs)).count(False)
    print(f"{failed} of {len(runs)} failed")
    return failed == 0


if __name__ == "__main__":
    try:
        chosen = parse_arguments()
        sys.exit(0 if chosen.action(chosen) else 1)
    except MissingToolError as error:
        sys.exit(f"arm: {error} is not installed. docs/arm.md lists the packages")
    except StatusError as error:
        sys.exit(f"arm: the model returned the status {error}")
    except (CommandError, OSError) as error:
        sys.exit(f"arm: {error}")
