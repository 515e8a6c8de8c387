"""--weights file, and the progress of the long runs that it goes with."""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from command import DENSE, ONNX2CPP, SEQUENCE, Generated, execute, onnx2cpp, write_model
from generated import SharedLibrary, StatusError, aligned_bytes
from program import HOST_CXX, STRICT
from test_generated_code import CPP11, build

BAD_WEIGHTS = "6"
X = {"x": np.float32([[1, 2, 3]])}


def load(text, folder, *options):
    Generated(write_model(text), folder, "--weights=file", *options)
    return SharedLibrary(Path(folder, "net.json"), [HOST_CXX, *STRICT])


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_only_the_models_own_file_is_taken(emit):
    library = load(DENSE, "net", "--emit", emit)
    retrained = load(DENSE.replace("-1}", "-2}"), "retrained", "--emit", emit)
    assert retrained.weights.size == library.weights.size
    assert library.run(X)[0].tolist() == [[4, 0]]

    shifted = aligned_bytes(library.weights.size + 8, 0)[8:]
    shifted[:] = library.weights
    for address in (None, shifted.ctypes.data, retrained.context.weights):
        library.context.weights = address
        with pytest.raises(StatusError, match=BAD_WEIGHTS):
            library.run(X)


def test_the_file_has_the_documented_header():
    generated = Generated(write_model(DENSE), "net", "--weights=file")
    contents = Path("net", generated.manifest["weights_file"]).read_bytes()
    mark, version, size, stored_hash, padding = struct.unpack_from("<8sQQQ32s", contents)
    assert (mark, version, padding) == (b"ONNX2CPP", 1, bytes(32))
    assert size == len(contents) == generated.manifest["weight_bytes"]
    value = 0
    for (word,) in struct.iter_unpack("<Q", contents[64:]):
        value = (value ^ word) * 0x9E3779B97F4A7C15 % 2**64
        value = (value << 29 | value >> 35) % 2**64
    assert stored_hash == value


def test_the_class_takes_the_file():
    body = """
        alignas(ONNX2CPP_ALIGNMENT) static unsigned char weights[NET_WEIGHT_BYTES];
        assert(fread(weights, NET_WEIGHT_BYTES, 1, fopen("net/" NET_WEIGHTS_FILE, "rb")) == 1);
        net_model model;
        const float x[3] = {1, 2, 3};
        float y[2];
        assert(model.run(x, y) == ONNX2CPP_BAD_WEIGHTS);
        model.set_weights(weights);
        assert(model.run(x, y) == ONNX2CPP_OK && y[0] == 4);"""
    execute(build(Generated(write_model(DENSE), "net", "--weights=file"), body, CPP11))


def test_each_form_replaces_the_other():
    for form, kept in (("embed", "net_weights.cpp"), ("file", "net.weights"), ("embed", "net_weights.cpp")):
        Generated(write_model(DENSE), "net", "--weights", form)
        assert [file.name for file in Path("net").glob("*weights*")] == [kept]
    assert json.loads(Path("net/net.json").read_text())["weights_file"] is None


@pytest.mark.parametrize(
    ("model", "options"), [(DENSE, []), (SEQUENCE, ["--dim=frames=3"])], ids=["some", "none"]
)
def test_verify_uses_the_file(model, options):
    assert "passed" in onnx2cpp("verify", write_model(model), "--weights=file", *options).stdout


def test_progress_shows_only_on_a_terminal():
    """A lease on the model keeps each run from opening it, until one of them has shown progress."""
    model = write_model(DENSE)
    screen, terminal = pty.openpty()
    with model.open("r+b") as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)  # Unlike SIGIO, it is ignored.
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        runs = [
            subprocess.Popen([ONNX2CPP, model, "-o", name], stdout=subprocess.DEVNULL, stderr=errors)
            for name, errors in (("piped", subprocess.PIPE), ("shown", terminal))
        ]
        appeared = select.select([screen], [], [], 30)[0]
    assert [run.wait() for run in runs] == [0, 0]
    assert appeared and runs[0].stderr.read() == b""
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 4096)
    assert b"onnx2cpp: reading the model (1 s)" in shown and shown.endswith(b"\r\x1b[K$")
