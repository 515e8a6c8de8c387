"""What the benchmark checks and reports. No time is compared with anything."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from bench import avx2, builtin, chart, models, pnnx, prepare, race, report, runners
from bench.results import FOLDER, Entry, Result, Run
from bench.worker import Worker
from command import onnx2cpp

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "samples/digits/model.onnx"
CORES = sorted(os.sched_getaffinity(0))
UNKNOWN_OPERATOR = """
    <ir_version: 8, opset_import: ["": 17, "mine": 1]>
    unknown (float[2] x) => (float[2] y) { y = mine.Frobnicate(x) }"""
FREE_LENGTH = """
    <ir_version: 8, opset_import: ["": 17]>
    free (float[batch, length] x, float[batch, length] y) => (float[batch, length] z) { z = Add(x, y) }"""
COUNTS_THREADS = """
    #include <pthread.h>
    #include "model.h"
    static void note(void* ids, int32_t i) { static_cast<pthread_t*>(ids)[i] = pthread_self(); }
    onnx2cpp_status model_invoke(const onnx2cpp_context* context, const void* const*, void* const* out,
                                 int64_t*) {
      pthread_t threads[2];
      context->parallel_for(context->user, note, threads, 2);
      *static_cast<float*>(out[0]) = pthread_equal(threads[0], threads[1]) ? 1 : 2;
      return onnx2cpp_status();
    }"""


def bench(*arguments):
    command = [sys.executable, "-m", "bench", "--onnx2cpp", os.environ["ONNX2CPP"]]
    return subprocess.run(
        [*command, "--rounds=1", "--round-ms=1", *arguments], capture_output=True, text=True
    )


def timed(folder, *arguments):
    """The tables, and what was saved."""
    done = bench(folder, FOLDER, "--json", folder / "out.json", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, Run.load(folder / "out.json")


def result(name, group=FOLDER, quantized=False, **times):
    entries = {key: value if isinstance(value, Entry) else Entry(value) for key, value in times.items()}
    return Result(name, group, 1000, entries, quantized)


def run_of(*results):
    return Run({}, list(results[0].entries), 4000.0, list(results))


def section(text, title):
    """The rows of a table, each as its cells by their titles."""
    body = text.split(f"### {title}\n")[1].split("###")[0]
    lines = [line for line in body.splitlines() if line.startswith("|")]
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def summary(*results):
    rows = section(report.markdown(run_of(*results)), "Summary")
    return {(row["Models"], row["Ratio"]): (row["Geometric mean"], row["Worst"], row["On"]) for row in rows}


def test_times_a_folder_and_lists_what_is_refused(tmp_path):
    shutil.copy(DIGITS, tmp_path / "my digits.onnx")
    onnx.save(onnx.parser.parse_model(UNKNOWN_OPERATOR), tmp_path / "my unknown.onnx")
    text, run = timed(tmp_path, "--contenders=cpp,llvm,ort", "--chart", tmp_path / "first.svg")

    digits, unknown = run.models
    assert (
        digits.multiply_adds == json.loads(onnx2cpp("inspect", DIGITS, "--json").stdout)["multiply_adds"] > 0
    )
    assert [entry.problem for entry in digits.entries.values()] == [None, None, None]
    assert all(entry.seconds for entry in digits.entries.values())
    assert [entry.problem for entry in unknown.entries.values()] == ["refused", "refused", "failed"]
    assert "Frobnicate" in text and "(1 of 2)" in text

    assert bench("--from-json", tmp_path / "out.json", "--chart", tmp_path / "again.svg").stdout == text
    assert (tmp_path / "again.svg").read_bytes() == (tmp_path / "first.svg").read_bytes()


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_threads_are_timed_beside_one_thread(tmp_path):
    shutil.copy(DIGITS, tmp_path)
    text, _ = timed(tmp_path, "--contenders=llvm,ort", "--threads=2")
    assert "2 threads" in text
    assert float(section(text, "Folder models")[0]["x one thread"]) > 0


def test_the_timing_loop_gives_tasks_to_the_pool(tmp_path):
    tools = prepare.Tools(Path(os.environ["ONNX2CPP"]), "native", ["c++"])
    model = models.BareModel(DIGITS)
    tools.generate(model, prepare.Build("cpp", threads=2), tmp_path)
    (tmp_path / "model.cpp").write_text(COUNTS_THREADS)
    tools.compile(tmp_path)
    (output,) = runners.Generated(tools.link(tmp_path, threads=2), threads=2).run(model.feeds(0))
    assert output.flat[0] == 2


def test_only_models_with_the_dimension_are_timed_bounded(tmp_path):
    shutil.copy(DIGITS, tmp_path / "digits.onnx")
    (tmp_path / "free").mkdir()
    onnx.save(onnx.parser.parse_model(FREE_LENGTH), tmp_path / "free/model.onnx")
    about = {"shapes": {name: [2, 5] for name in "xy"}, "range": {name: [0, 1] for name in "xy"}}
    (tmp_path / "free/about.json").write_text(json.dumps(about))

    digits, free = timed(tmp_path, "--contenders=llvm", "--dim=length=1..9")[1].models
    assert "bounded" not in digits.entries and free.seconds("bounded")
    too_short = bench(tmp_path, "free", "--contenders=llvm", "--dim=length=1..4")
    assert too_short.returncode == 1 and "returned status" in too_short.stdout


def test_footprint_counts_the_weights_and_not_python(tmp_path):
    builtin.model("matmul_512", tmp_path, sys.executable)
    (product,) = timed(tmp_path, "--contenders=llvm,ort", "--footprint")[1].models
    ours, ort, matrix = product.entries["llvm"], product.entries["ort"], 512 * 512 * 4
    assert matrix < ours.file_bytes < 1.2 * matrix < ort.file_bytes
    assert 2.5 * matrix < ours.memory_bytes < 6 * matrix  # The input, the weights and the output.
    assert ours.startup_seconds and ort.startup_seconds


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "no model or group is named nothing"),
        (["--threads=9999"], "needs as many cores"),
        (["--dim=length=4"], "tokens=1..256"),
        ([DIGITS, FOLDER, "--dim=length=1..4"], "dimension named length"),
        (["--from-json", DIGITS], "not a file that --json wrote"),
    ],
)
def test_wrong_usage_is_explained(arguments, message):
    done = bench("--contenders=ort", *arguments)
    assert done.returncode != 0 and message in done.stderr and "Traceback" not in done.stderr


def test_held_out_networks_run_only_when_named(monkeypatch, tmp_path):
    monkeypatch.delenv("ONNX2CPP_MODELS", raising=False)
    monkeypatch.setattr(builtin, "model", lambda name, *_: name)

    def chosen(*words):
        return tuple(name for name, _ in models.chosen(list(words), tmp_path, ""))

    assert chosen() == builtin.DEFAULT
    assert chosen("*") == chosen("standard", "matmul")
    assert chosen("heldout") == builtin.GROUPS["heldout"]
    assert chosen("googlenet") == ("googlenet",)


@pytest.mark.parametrize(
    ("change", "as_ours", "as_peer"),
    [
        (lambda output: output, None, None),
        (lambda output: output * 1.01, "differs", "differs"),
        (np.squeeze, "differs", None),
    ],
)
def test_a_wrong_answer_is_caught(change, as_ours, as_peer):
    model = models.BareModel(DIGITS)

    def problem(is_peer):
        entry, reference = Entry(), race.reference_of(model)
        race.check(lambda feeds: list(map(change, model.expected(feeds))), model, reference, entry, is_peer)
        return entry.problem

    assert (problem(False), problem(True)) == (as_ours, as_peer)


def test_a_worker_is_pinned_stopped_between_calls_and_may_crash():
    with closing(Worker(CORES[-1:])) as worker:
        assert worker.call(os.sched_getaffinity, 0) == {CORES[-1]}
        deadline = time.monotonic() + 30
        while "(stopped)" not in Path(f"/proc/{worker.process.pid}/status").read_text():
            assert time.monotonic() < deadline
        with pytest.raises(RuntimeError, match="ended with status 7"):
            worker.call(os._exit, 7)


@pytest.mark.skipif(not avx2.can_hide_features(), reason="needs CPUID faulting")
def test_a_held_process_sees_avx2_and_no_more(tmp_path):
    probe = """#include <cpuid.h>
        int features(void) { unsigned a, b, c, d; __cpuid_count(7, 0, a, b, c, d); return b; }"""
    library = tmp_path / "probe.so"
    subprocess.run(["c++", "-shared", "-x", "c", "-", "-o", library], input=probe, text=True, check=True)
    script = "import ctypes, sys; from bench import avx2; features = ctypes.CDLL(sys.argv[1]).features; "
    script += "print(features()); avx2.hold_this_process(['c++']); print(features())"
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script, library]).split())
    has_avx2, has_avx512 = 1 << 5, 1 << 16
    assert after & (has_avx2 | has_avx512) == before & has_avx2


def test_pnnx_runs_once_for_a_model_even_if_it_fails(tmp_path):
    program = tmp_path / "pnnx"
    program.write_text(f"#!/bin/sh\necho >>'{tmp_path}/calls'\ngrep -q good $1 && touch net.param net.py\n")
    program.chmod(0o755)
    converter, model = pnnx.Pnnx("1", program, tmp_path / "cache"), tmp_path / "model.onnx"
    for _ in range(2):
        model.write_text("good")
        assert converter.converted(model).exists()
        model.write_text("bad")
        with pytest.raises(pnnx.UnconvertedError):
            converter.converted(model)
    assert (tmp_path / "calls").read_text() == "\n\n"


def test_ratios_and_means_count_only_right_answers():
    run = run_of(
        result("a", cpp=1.0, ort=2.0, openvino=1.0),
        result("b", cpp=1.0, ort=8.0, openvino=Entry(0.5, "differs")),
        result("c", cpp=Entry(0.1, "differs"), ort=5.0, openvino=5.0),
    )
    rows = section(report.markdown(run), "Folder models")
    assert [[row[title] for title in ("x ONNX Runtime", "x best peer", "FMA peak")] for row in rows] == [
        ["2.00", "1.00", "25%"],
        ["8.00", "8.00", "25%"],
        ["-", "-", "-"],
        ["4.00 (2 of 3)", "2.83 (2 of 3)", "25% (2 of 3)"],
    ]
    assert summary(*run.models)["Folder, from 5 µs", "x fastest peer, right or not"][1:] == ("0.50", "b")


def test_a_peer_is_the_best_only_where_it_ran():
    unconverted = Entry(problem="unconverted", detail="no layer")
    text = report.markdown(
        run_of(
            result("a", cpp=1.0, ort=4.0, litert=2.0, ncnn=3.0),
            result("b", cpp=1.0, ort=4.0, ncnn=unconverted),
        )
    )
    titles = ("LiteRT, µs", "ncnn, µs", "x best peer")
    assert [[row[title] for title in titles] for row in section(text, "Folder models")[:2]] == [
        ["2,000,000", "3,000,000", "2.00"],
        ["-", "-", "4.00"],
    ]


def test_summary_groups():
    rows = summary(
        result("brief", cpp=1e-8, ort=9e-6, ncnn=4e-6),
        result("float", cpp=1e-3, ort=9e-3, ncnn=8e-3, one_thread=1.1e-3, bounded=1.2e-3),
        result("int8", quantized=True, cpp=2e-3, ort=1e-3, one_thread=3.6e-3, bounded=2e-3),
        result("built-in", "standard", cpp=1e-3, ort=3e-3),
    )
    assert rows["Folder, from 5 µs", "x best peer"] == ("2.00", "0.50", "int8")
    assert rows["Folder, from 5 µs", "Bounded / fixed"] == ("1.10", "1.20", "float")
    assert rows["Folder, from 5 µs in ONNX Runtime", "x best peer"][0] == "11.70"
    assert rows["Folder, quantized", "x ONNX Runtime"] == ("0.50", "0.50", "int8")
    assert rows["Standard networks", "x best peer"] == ("3.00", "3.00", "built-in")
    assert rows["Over 2 ms on one thread", "x one thread"] == ("1.80", "1.80", "int8")


def test_chart_draws_a_loss_as_long_as_the_same_win():
    run = run_of(
        result("<win>", cpp=1.0, ort=3.0),
        result("loss", cpp=3.0, ort=1.0),
        result("none", cpp=Entry(problem="failed"), ort=1.0),
    )
    svg = ElementTree.fromstring(chart.svg(run, "cpp"))
    (win,), (loss,) = (svg.findall(f"*[@class='{style}']") for style in ("win", "loss"))
    assert win.get("width") == loss.get("width")
    assert math.isclose(float(loss.get("x")) + float(loss.get("width")), float(win.get("x")), abs_tol=0.15)
    assert {"<win>", "3.00", "0.33", "failed", "1x", "2x"} <= {element.text for element in svg}
