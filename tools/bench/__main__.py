"""Times generated code beside ONNX Runtime, OpenVINO, LiteRT and ncnn, checking every output."""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import avx2, builtin, chart, models, prepare, report
from bench.pnnx import Pnnx
from bench.race import Race
from bench.results import FOLDER, OURS, PEERS, TITLES, Run, compared_with_peers

BUILD = Path(__file__).parents[2] / "build"
CONTENDERS = [*OURS, *PEERS]
PEER_PACKAGES = {"ort": "onnxruntime", "openvino": "openvino", "litert": "ai-edge-litert", "ncnn": "ncnn"}


def contender_list(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - set(CONTENDERS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(CONTENDERS)}")
    return [name for name in CONTENDERS if name in names]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def bound(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"(.+)=(\d+\.\.\d+(:\d+)?)", text)):
        raise argparse.ArgumentTypeError("it must be like tokens=1..256 or height=32..640:32")
    return match[1], match[2]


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
        f"with * for any text, or their groups: {', '.join([FOLDER, *builtin.GROUPS])} "
        f"(default: {', '.join([FOLDER, *builtin.DEFAULT])})",
    )
    add("--target", default="native", help="onnx2cpp's target; peers use all that the CPU has")
    add("--openvino-avx2", action="store_true", help="hold OpenVINO to AVX2, to match --target x86-64-v3")
    add("--contenders", type=contender_list, default=CONTENDERS, help=f"some of {','.join(CONTENDERS)}")
    add("--threads", type=positive, default=1, metavar="N", help="threads and cores for each contender")
    add(
        "--dim",
        type=bound,
        action="append",
        default=[],
        metavar="NAME=LOW..HIGH",
        help="also time it bounded",
    )
    add("--footprint", action="store_true", help="also measure start-up time, peak memory and binary size")
    add("--rounds", type=positive, default=10, help="turns for each contender (default: %(default)s)")
    add("--round-ms", type=positive, default=100, help="the length of a turn (default: %(default)s)")
    cores = sorted(os.sched_getaffinity(0))
    add("--core", type=int, choices=cores, default=cores[-1], metavar="N", help="the last core to use")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed-up over the best peer here")
    add("--json", type=Path, metavar="FILE", help="write every measurement here")
    add("--from-json", type=Path, metavar="FILE", help="time nothing, and report what --json wrote")
    add("--onnx2cpp", type=Path, default=BUILD / "bin/onnx2cpp", metavar="FILE", help="the command to time")
    add("--torch-python", default=sys.executable, metavar="FILE", help="a Python with torchvision and pnnx")
    arguments = parser.parse_intermixed_args()

    arguments.cores = [core for core in cores if core <= arguments.core][-arguments.threads :]
    if len(arguments.cores) < arguments.threads:
        parser.error(f"--threads {arguments.threads} needs as many cores, and has {len(arguments.cores)}")
    return arguments


def make_race(arguments: argparse.Namespace) -> Race:
    cxx = shlex.split(os.environ.get("CXX") or "c++")
    with_ncnn = "ncnn" in arguments.contenders
    return Race(
        tools=prepare.Tools(arguments.onnx2cpp.absolute(), arguments.target, cxx),
        contenders=arguments.contenders,
        rounds=arguments.rounds,
        round_seconds=arguments.round_ms / 1000,
        cores=arguments.cores,
        bounds=dict(arguments.dim),
        pnnx=Pnnx.installed_in(arguments.torch_python, BUILD / "bench/ncnn") if with_ncnn else None,
        openvino_avx2=arguments.openvino_avx2,
        with_footprint=arguments.footprint,
    )


def describe_setup(race: Race) -> dict[str, str]:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    setup = {"CPU": cpu[1] if cpu else platform.machine()}
    if compared_with_peers(race.contenders):
        version = prepare.output_of(race.tools.onnx2cpp, "--version").strip()
        setup["Generator"] = f"{version}, target {race.tools.target}"
        setup["Compiler"] = prepare.output_of(*race.tools.cxx, "--version").splitlines()[0] + ", -O2"
    if race.bounds:
        setup["Bounded"] = ", ".join(f"{name}={extents}" for name, extents in race.bounds.items())
    for name, package in PEER_PACKAGES.items():
        if name in race.contenders:
            setup[TITLES[name]] = importlib.metadata.version(package)
    if race.openvino_avx2 and "openvino" in race.contenders:
        setup["OpenVINO"] += ", held to AVX2" + ("" if avx2.can_hide_features() else " except in MLAS")
    if race.pnnx:
        setup["pnnx"] = race.pnnx.version
    threads = f"{len(race.cores)} threads" if len(race.cores) > 1 else "one thread"
    setup["Timing"] = f"{threads}, best call in {race.rounds} rounds of {race.round_seconds:g} s"
    return setup


def measure(arguments: argparse.Namespace) -> Run:
    race = make_race(arguments)
    setup = describe_setup(race)
    chosen = models.chosen(arguments.names, BUILD / "bench", arguments.torch_python)
    dimensions = {name for model, _ in chosen for v in model.inputs for name in prepare.dimension_names(v)}
    if unused := race.bounds.keys() - dimensions:
        sys.exit(f"bench: no input of these models has a dimension named {min(unused)}")

    with tempfile.TemporaryDirectory() as folder:
        run = Run(setup, race.contenders, race.tools.fma_peak(Path(folder)) * len(race.cores))
    for number in range(1, (count := len(chosen)) + 1):
        model, group = chosen.pop(0)  # A model holds its weights and a session until it is dropped.
        print(f"[{number}/{count}] {report.plain_line(model.name)}", file=sys.stderr)
        run.models.append(race.run(model, group))
        if arguments.json:
            run.save(arguments.json)
    return run


def saved_run(file: Path) -> Run:
    try:
        return Run.load(file)
    except (ValueError, TypeError, KeyError, AttributeError):
        sys.exit(f"bench: {file} is not a file that --json wrote")


def main() -> int:
    arguments = parse_arguments()
    run = saved_run(arguments.from_json) if arguments.from_json else measure(arguments)
    text = report.markdown(run)
    print(text, end="")
    if arguments.markdown:
        arguments.markdown.write_text(text, encoding="utf-8")
    if arguments.chart:
        if not run.ours:
            sys.exit("bench: there is no chart of a run that timed neither cpp nor llvm")
        arguments.chart.write_text(chart.svg(run, run.ours), encoding="utf-8")
    ours = [entry for result in run.models for name, entry in result.entries.items() if name not in PEERS]
    return int(any(entry.problem in ("failed", "differs") for entry in ours))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"bench: {shlex.join(map(str, error.cmd))} failed\n{error.stderr or ''}")
    except (OSError, ImportError) as error:
        sys.exit(f"bench: {error}")
