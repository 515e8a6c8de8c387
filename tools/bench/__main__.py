"""Times generated code beside ONNX Runtime, OpenVINO and LiteRT, on one core, checking every output."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.metadata
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import corpus
from bench import models, prepare, report
from bench.race import CONTENDERS, OURS, Race

BUILD = Path(__file__).parents[2] / "build"
PEER_PACKAGES = {"ort": "onnxruntime", "openvino": "openvino", "litert": "ai-edge-litert"}


def contender_list(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - set(CONTENDERS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(CONTENDERS)}")
    return [name for name in CONTENDERS if name in names]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench", usage="%(prog)s [FOLDER] [NAME ...] [options]", description=__doc__
    )
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="[FOLDER] NAME",
        help="a folder of models or one .onnx file (default: $ONNX2CPP_MODELS), then the models to time, "
        f"with * for any text (default: all). {', '.join(models.NETWORKS)} need no folder",
    )
    add("--target", default="native", help="onnx2cpp's target; peers use all that the CPU has")
    add("--contenders", type=contender_list, default=CONTENDERS, help=f"some of {','.join(CONTENDERS)}")
    add("--rounds", type=positive, default=10, help="turns for each contender (default: %(default)s)")
    add("--round-ms", type=positive, default=100, help="the length of a turn (default: %(default)s)")
    cores = sorted(os.sched_getaffinity(0))
    add("--core", type=int, choices=cores, default=cores[-1], metavar="N", help="default: %(default)s")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add("--json", type=Path, metavar="FILE", help="write every measurement here")
    add("--onnx2cpp", type=Path, default=BUILD / "bin/onnx2cpp", metavar="FILE", help="the command to time")
    add("--torch-python", default=sys.executable, metavar="FILE", help="the Python that exports the networks")
    return parser.parse_intermixed_args()


def chosen_models(words: list[str], torch_python: str) -> list[tuple[corpus.Model, str]]:
    """The models that the command line names, each with its group."""
    has_folder = bool(words) and ("/" in words[0] or Path(words[0]).exists())
    folder = words[0] if has_folder else os.environ.get("ONNX2CPP_MODELS")
    found = models.folder_models(Path(folder)) if folder else []
    if folder and not found:
        sys.exit(f"bench: {folder} holds neither NAME.onnx nor NAME/model.onnx")

    patterns = words[1:] if has_folder else words
    known = [*(model.name for model in found), *models.NETWORKS]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in known):
            sys.exit(f"bench: no model is named {pattern}. These are: {report.plain_line(', '.join(known))}")
    wanted = {name for name in known for pattern in patterns or ["*"] if fnmatch(name, pattern)}

    chosen = [(model, "Folder models") for model in found if model.name in wanted]
    for name in models.NETWORKS:
        if name in wanted:
            chosen.append((models.exported_network(name, BUILD / "bench", torch_python), "Exported networks"))
    return chosen


def describe_setup(race: Race) -> dict[str, str]:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    setup = {"CPU": cpu[1] if cpu else platform.machine()}
    if any(name in OURS for name in race.contenders):
        version = prepare.output_of(race.tools.onnx2cpp, "--version").strip()
        setup["Generator"] = f"{version}, target {race.tools.target}"
        setup["Compiler"] = prepare.output_of(*race.tools.cxx, "--version").splitlines()[0] + ", -O2"
    for name, package in PEER_PACKAGES.items():
        if name in race.contenders:
            setup[report.TITLES[name]] = importlib.metadata.version(package)
    setup["Timing"] = f"one thread, best call in {race.rounds} rounds of {race.round_seconds:g} s"
    return setup


def main() -> int:
    arguments = parse_arguments()
    tools = prepare.Tools(
        arguments.onnx2cpp.absolute(), arguments.target, shlex.split(os.environ.get("CXX") or "c++")
    )
    race = Race(tools, arguments.contenders, arguments.rounds, arguments.round_ms / 1000)
    setup = describe_setup(race)
    chosen = chosen_models(arguments.names, arguments.torch_python)

    os.sched_setaffinity(0, {arguments.core})  # Every process started from here on inherits it.
    with tempfile.TemporaryDirectory() as folder:
        fma_peak = tools.fma_peak(Path(folder))
    results = []
    for number, (model, group) in enumerate(chosen, 1):
        print(f"[{number}/{len(chosen)}] {report.plain_line(model.name)}", file=sys.stderr)
        results.append(race.run(model, group))

    text = report.markdown(results, race.contenders, setup, fma_peak)
    print(text, end="")
    if arguments.markdown:
        arguments.markdown.write_text(text, encoding="utf-8")
    if arguments.json:
        document = {"setup": setup, "peak_multiply_adds_per_second": fma_peak, "models": results}
        arguments.json.write_text(json.dumps(document, default=dataclasses.asdict, indent=2) + "\n")
    ours = [entry for result in results for name, entry in result.entries.items() if name in OURS]
    return int(any(entry.problem in ("failed", "differs") for entry in ours))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench: {shlex.join(map(str, error.cmd))} failed\n{error.stderr or ''}")
    except OSError as error:
        sys.exit(f"bench: {error}")
