"""What the benchmark checks and reports. No time is compared with anything."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx

from bench import models, race, report

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "samples/digits/model.onnx"
UNKNOWN_OPERATOR = """
    <ir_version: 8, opset_import: ["": 17, "mine": 1]>
    unknown (float[2] x) => (float[2] y) { y = mine.Frobnicate(x) }"""


def test_times_a_folder_and_lists_what_is_refused(tmp_path):
    shutil.copy(DIGITS, tmp_path / "my digits.onnx")
    onnx.save(onnx.parser.parse_model(UNKNOWN_OPERATOR), tmp_path / "my unknown.onnx")
    command = [sys.executable, "-m", "bench", tmp_path, "my *", "--json", tmp_path / "out.json"]
    command += ["--onnx2cpp", os.environ["ONNX2CPP"]]
    command += ["--contenders=cpp,llvm,ort", "--rounds=1", "--round-ms=1"]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    digits, unknown = json.loads((tmp_path / "out.json").read_text())["models"]
    assert digits["multiply_adds"] == 26 * 26 * 16 * 9 + 11 * 11 * 32 * 16 * 9 + 800 * 10
    assert [entry["problem"] for entry in digits["entries"].values()] == [None, None, None]
    assert all(entry["seconds"] is not None for entry in digits["entries"].values())
    assert [entry["problem"] for entry in unknown["entries"].values()] == ["refused", "refused", "failed"]
    assert "Frobnicate" in text and "(1 of 2)" in text


def test_a_wrong_answer_is_caught():
    model = models.BareModel(DIGITS)

    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        def run(self, feeds):
            return [output * self.factor for output in model.expected(feeds)]

    right, wrong = race.Entry(), race.Entry()
    race.check(Scaled(1), model, right)
    race.check(Scaled(1.01), model, wrong)
    assert (right.problem, wrong.problem) == (None, "differs")


def test_ratios_and_means_count_only_right_answers():
    def result(name, cpp, ort, openvino, problem=None):
        entries = {"cpp": race.Entry(cpp, problem), "ort": race.Entry(ort), "openvino": race.Entry(openvino)}
        return race.Result(name, "Group", 1000, entries)

    results = [result("a", 1.0, 2.0, 1.0), result("b", 1.0, 8.0, 9.0), result("c", 0.1, 5.0, 5.0, "differs")]
    text = report.markdown(results, ["cpp", "ort", "openvino"], {}, fma_peak=4000.0)
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in text.splitlines() if "|" in line]
    assert [row[4:7] for row in rows[2:]] == [
        ["2.00", "1.00", "25%"],
        ["8.00", "8.00", "25%"],
        ["-", "-", "-"],
        ["4.00 (2 of 3)", "2.83 (2 of 3)", "25% (2 of 3)"],
    ]


def test_litert_is_the_best_peer_only_where_it_ran():
    def result(name, litert):
        entries = {"cpp": race.Entry(1.0), "ort": race.Entry(4.0), "litert": race.Entry(litert)}
        return race.Result(name, "Group", 1000, entries)

    text = report.markdown([result("a", 2.0), result("b", None)], ["cpp", "ort", "litert"], {}, 1.0)
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in text.splitlines() if "|" in line]
    assert [row[3:6] for row in rows[2:4]] == [["2,000,000", "4.00", "2.00"], ["-", "4.00", "4.00"]]
