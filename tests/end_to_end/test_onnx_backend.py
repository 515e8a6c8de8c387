"""ONNX's own backend tests, through the JIT and through the C++ back end, at ONNX's tolerances."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from command import find_folder
from suite import Case, Suite, read_tensors

SETTING = "ONNX2CPP_ONNX_TEST_DATA"
KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")
DATA = Path(os.environ.get(SETTING) or "missing")
NAMES = [
    f"{kind}/{model.parent.name}" for kind in KINDS for model in sorted(DATA.glob(f"{kind}/*/model.onnx"))
]

# Their outputs hold another generator's random numbers.
RANDOM = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")


def with_exact_inverse_dft(original, scratch):
    """ONNX's data has rounding errors of more than its own tolerance where the answer is 0."""
    folder = shutil.copytree(original, scratch / original.name)
    data_set = folder / "test_data_set_0"
    signal = read_tensors(data_set, "input")[0].astype(np.float64)
    result = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    exact = np.stack([result.real, result.imag], axis=-1).astype(np.float32)
    np.testing.assert_allclose(exact, read_tensors(data_set, "output")[0], rtol=1e-6, atol=1e-5)
    onnx.save_tensor(onnx.numpy_helper.from_array(exact), data_set / "output_0.pb")
    return folder


def load_case(folder, scratch):
    if folder.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
        folder = with_exact_inverse_dft(folder, scratch)
    case = Case(folder, rtol=1e-3, atol=1e-7)
    if (folder / "data.json").exists():
        settings = json.loads((folder / "data.json").read_text())
        case.rtol, case.atol = settings["rtol"], settings["atol"]
    # ONNX's own runner allows this much.
    if any(value.type.tensor_type.elem_type == TensorProto.BFLOAT16 for value in case.proto.graph.output):
        case.rtol = max(case.rtol, 2**-6)
    return case


def model_of(name):
    return onnx.load(DATA / name / "model.onnx", load_external_data=False)


@pytest.fixture(scope="module")
def suite(request, tmp_path_factory, destination):
    """Only the cases that were selected, so that `-k` is quick."""
    data = find_folder(SETTING)
    names = [
        item.callspec.params["name"] for item in request.session.items if item.originalname == "test_case"
    ]
    scratch = tmp_path_factory.mktemp("data")
    cases = {name: load_case(data / name, scratch) for name in names}
    return Suite(cases, tmp_path_factory.mktemp("suite"), *destination)


@pytest.mark.parametrize("name", NAMES)
def test_case(suite, name):
    case = suite.cases[name]
    if RANDOM.fullmatch(case.folder.name):
        suite.assert_refused(name)
        assert "depends on random draws" in suite.verdicts[name].stderr
    elif case.supported:
        suite.assert_right(name)
    else:
        suite.assert_refused(name)
        assert re.search("it trains|no image codecs|no regular expressions", suite.verdicts[name].stderr)


def test_counts(suite, capsys):
    assert {name.split("/")[0] for name in NAMES} == set(KINDS)
    statuses = Counter(verdict.returncode for verdict in suite.verdicts.values())
    with capsys.disabled():
        print(
            f"\nONNX backend tests: {statuses.total()} in all, {statuses[0]} pass, {statuses[3]} are refused"
        )
    assert set(statuses) <= {0, 3}
