"""`inspect --html` in Chromium, and the JSON of inspect and verify."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from browser import ask_page
from command import DENSE, LOOKUP, find_folder, onnx2cpp, rename_tensors, write_model

RESIDUAL = """net (float[8, 8] x, float[8, 8] a, float[8, 8] b) => (float[8, 8] y) {
    first = MatMul(x, a)
    hidden = Relu(first)
    second = MatMul(hidden, b)
    third = MatMul(second, b)
    y = Add(third, hidden)
}"""

LOOK = """
const box = (element) => ["x", "y", "width", "height"].map((side) => element.getBoundingClientRect()[side]);
const cells = (row) => [...row.cells].map((cell) => cell.textContent);
const seen = {
  heading: cells(find("#layers thead tr")),
  rows: all("#layers tbody tr").map(cells),
  boxes: all("#graph .box").map(box),
  arrows: buildGraph().map(({sources}) => sources.map(({layer, buffer}) => layer?.position ?? buffer.name)),
  arrow_count: all("#graph [marker-end]").length,
  buffers: all(".buffer").map(box),
  peak: find("#peak")?.textContent,
  summary: find("#summary").textContent,
  requests: performance.getEntriesByType("resource").length,
  fits: document.documentElement.scrollWidth <= innerWidth,
};
click(find('#graph [data-layer="0"]'));
seen.details = find("#details").textContent;
seen.selected = all(".selected").map((element) => element.dataset.layer);
click(all("#layers th button")[1]);
seen.by_macs = all("#layers tbody tr").map((row) => Number(row.dataset.layer));
find("#filter").value = "RELU";
find("#filter").dispatchEvent(new Event("input"));
seen.filtered = all("#layers tbody tr:not([hidden])").length;
seen.foreign = all("img, b b, main script").length;
return seen;"""


def inspect(model, *options):
    report = json.loads(
        onnx2cpp("inspect", model, "--html", "page.html", "--seconds", 0, "--json", *options).stdout
    )
    return report, ask_page("page.html", LOOK)


def overlap(a, b):
    return all(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) > 1.6 for i in (0, 1))


def assert_shows(report, page):
    layers, (plan,) = report["layers"], report["plans"]
    macs = [layer["multiply_adds"] for layer in layers]
    column = page["heading"].index("MACs")
    assert [row[column] for row in page["rows"]] == [f"{count:,}" for count in macs]
    assert [macs[layer] for layer in page["by_macs"]] == sorted(macs, reverse=True)
    assert all(row[page["heading"].index("Time")].endswith("s") for row in page["rows"])
    assert set(page["selected"]) == {"0"}
    assert all(node["op_type"] + node["name"] in page["details"] for node in layers[0]["nodes"])

    assert len(page["boxes"]) == len(layers) + len(report["inputs"]) + len(report["outputs"])
    assert page["arrow_count"] == sum(map(len, page["arrows"]))
    scratch = [buffer for buffer in plan["buffers"] if buffer["kind"] == "workspace"]
    assert len(page["buffers"]) == len(scratch)
    for shapes in (page["boxes"], page["buffers"]):
        assert not any(itertools.starmap(overlap, itertools.combinations(shapes, 2)))

    live = np.zeros(len(layers), int)
    for buffer in scratch:
        span = range(buffer["live"]["begin"], buffer["live"]["end"])
        assert set(buffer["readers"] + buffer["writers"]) <= set(span)
        live[span] += buffer["bytes"]
    assert max(buffer["offset"] + buffer["bytes"] for buffer in scratch) == report["workspace_bytes"]
    assert page["peak"].startswith(f"Peak: {live.max():,} bytes")
    assert (page["requests"], page["fits"]) == (0, True)


def test_small_model():
    report, page = inspect(write_model(RESIDUAL))
    assert_shows(report, page)
    assert [set(sources) for sources in page["arrows"][3:]] == [{"x", "a"}, {0, "b"}, {0, 1, "b"}, {2}]
    assert page["filtered"] == 1


def test_large_model():
    report, page = inspect(find_folder("ONNX2CPP_MODELS") / "yolox_nano/model.onnx")
    assert len(report["layers"]) > 100
    assert report["plans"][0]["chains"]
    assert_shows(report, page)


def test_names_stay_text_and_another_cpu_is_not_timed():
    name = '</script></body><!--<script><img src=x><b>"&amp;REPORT_JSON'

    def edit(graph):
        rename_tensors(x=name, y="caf@\u202e\0")(graph)
        graph.node[0].name = name

    model = write_model(DENSE, edit=edit)
    model.write_bytes(model.read_bytes().replace(b"caf@", b"caf\xe9"))
    report, page = inspect(model, "--target", "cortex-m4")
    assert report["inputs"][0]["name"] == name
    assert name in page["summary"]
    assert name in page["details"]
    assert "caf\ufffd\\u{202e}\\u{0}" in page["summary"]
    assert page["foreign"] == 0
    assert "the layers are not timed" in page["summary"]
    assert "Time" not in page["heading"]


def test_inputs_that_the_model_refuses():
    np.save("bad.npy", np.array([7, 7]))
    options = "inspect", write_model(LOOKUP), "--html", "page.html", "--input", "index=bad.npy"
    assert "an index is out of range" in onnx2cpp(*options, status=2).stderr
    assert not Path("page.html").exists()


def test_a_page_that_cannot_be_written():
    options = "inspect", write_model(DENSE), "--html", "missing/page.html", "--seconds", 0
    assert "cannot write to missing/page.html" in onnx2cpp(*options, status=2).stderr


def test_each_target_has_a_plan():
    report = json.loads(
        onnx2cpp("inspect", write_model(RESIDUAL), "--target", "x86-64-v3,generic", "--json").stdout
    )
    assert [plan["target"] for plan in report["plans"]] == ["x86-64-v3", "generic"]


@pytest.mark.parametrize("status", [0, 1])
def test_verify_as_json(status):
    model = write_model("g (float[64] x) => (float[64] y) { y = Exp(x) }", edit=rename_tensors(y='"y"\n'))
    options = ["--rtol", 0, "--atol", 0] * status
    result = json.loads(onnx2cpp("verify", model, "--json", *options, status=status).stdout)
    (trial,) = result["trials"]
    (comparison,) = trial["comparisons"]
    assert result["passed"] == trial["passed"] == (comparison["mismatch"] is None) == (status == 0)
    assert comparison["tensor"] == '"y"\n'
    assert 0 < comparison["largest_error"] < 1e-6
