"""--target with a list, on CPUs that QEMU imitates."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest

from command import (
    DENSE,
    LOOKUP,
    ONNX2CPP,
    Generated,
    execute,
    find_program,
    onnx2cpp,
    runs_here,
    write_model,
)
from generated import SharedLibrary
from program import HOST_CXX, STRICT
from test_generated_code import CONVOLUTION

UNSUPPORTED_CPU = 4
X86 = ["x86-64-v4", "x86-64-v3", "x86-64-v2"]

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")

# An 8-bit product, which uses SDOT where that exists.
QUANTIZED = """quantized (float[1, 4] x) => (float[1, 4] y)
<int8[4, 4] w = {1, 0, 0, 0, 0, 1, 0, 0, 1, -1, 0, 0, 0, 0, 0, 1}, float one = {1}, int8 zero = {0}> {
    codes = QuantizeLinear(x, one, zero)
    product = QLinearMatMul(codes, one, zero, w, one, zero, one, zero)
    y = DequantizeLinear(product, one, zero)
}"""

# Calls the model twice, so that the second call uses the remembered check.
MAIN = """#include <stdio.h>
#include "net.h"
static void note(void* user, int32_t layer) { if (layer >= 0) *(int32_t*)user = layer; }
int main(void) {
  static unsigned char workspace[NET_WORKSPACE_BYTES + 1] __attribute__((aligned(ONNX2CPP_ALIGNMENT)));
  const float x[4] = {1, 2, 3, 4};
  for (int call = 0; call < 2; ++call) {
    float y[4] = {0};
    int32_t layer = -1;
    onnx2cpp_context context = {0};
    context.workspace = workspace;
    context.profile = note;
    context.user = &layer;
    const onnx2cpp_status status = net_run(&context, x, y);
    printf("%d %d %g\\n", status, layer, y[0]);
  }
  return 0;
}
"""


def link(text, targets, emit, compiler):
    generated = Generated(write_model(text), "net", "--target", targets, "--emit", emit, "--profile")
    code = generated.files(".cpp") + generated.files(".o")
    if emit == "llvm":
        execute(find_program("clang-22"), "-O1", "-fPIC", "-c", *generated.files(".ll"), "-o", "net.o")
        code = ["net.o"]
    Path("main.c").write_text(MAIN)
    execute(*compiler, "-O2", *STRICT, "-I", "net", *code, "-x", "c", "main.c", "-o", "main")
    return generated


def target_that_runs(generated, emulator, cpu):
    """None if the model refuses the CPU."""
    first, second = execute(find_program(emulator), "-cpu", cpu, "./main").stdout.splitlines()
    assert first == second
    status, layer, y = map(int, first.split())
    if status == UNSUPPORTED_CPU:
        assert (layer, y) == (-1, 0)
        return None
    assert (status, y) == (0, 4)
    return generated.manifest["layers"][layer]["target"]


@on_x86
@pytest.mark.parametrize("emit", ["cpp", "llvm", "object"])
@pytest.mark.parametrize("last_resort", [None, "generic"])
def test_x86_runs_the_best_that_it_can(emit, last_resort):
    targets = filter(None, ["x86-64-v3", last_resort, "x86-64-v2", "x86-64-v4"])
    # conda's compiler marks its programs as needing x86-64-v2.
    generated = link(DENSE, ",".join(targets), emit, [find_program("/usr/bin/g++")])
    for cpu, expected in {
        "Haswell": "x86-64-v3",
        "Haswell,-f16c": "x86-64-v2",
        "Haswell,-xsave": "x86-64-v2",
        "Nehalem": "x86-64-v2",
        "qemu64": last_resort,
    }.items():
        assert target_that_runs(generated, "qemu-x86_64", cpu) == expected, cpu


@pytest.mark.parametrize("emit", ["cpp", "object"])
@pytest.mark.parametrize("fallback", ["cortex-a53", "generic"])
def test_aarch64_runs_the_best_that_it_can(emit, fallback):
    compiler = [find_program("aarch64-linux-gnu-g++"), "-static"]
    generated = link(QUANTIZED, f"{fallback},cortex-a76,cortex-a710,neoverse-v1", emit, compiler)
    assert target_that_runs(generated, "qemu-aarch64", "max,sve256=on") == "neoverse-v1"
    assert target_that_runs(generated, "qemu-aarch64", "max,sve512=on") == "cortex-a710"
    assert target_that_runs(generated, "qemu-aarch64", "max,sve=off") == "cortex-a710"
    assert target_that_runs(generated, "qemu-aarch64", "cortex-a76") == "cortex-a76"
    assert target_that_runs(generated, "qemu-aarch64", "cortex-a53") == fallback


def test_the_order_does_not_matter():
    model = write_model(CONVOLUTION)
    first = Generated(model, "first", "--target", "generic,x86-64-v4,x86-64-v2")
    Generated(model, "second", "--target", "x86-64-v2,generic,x86-64-v4,generic")
    assert (
        first.manifest["target"] == "x86-64-v4,x86-64-v2,generic"
        and first.manifest["target"] in first.summary
    )
    for name in first.manifest["files"]:
        assert Path("first", name).read_bytes() == Path("second", name).read_bytes()


@pytest.mark.parametrize("text", [CONVOLUTION, LOOKUP], ids=["convolution", "lookup"])
def test_targets_share_memory_and_equal_weights(text):
    model = write_model(text)
    each = [Generated(model, target, "--target", target).manifest for target in X86]
    together = Generated(model, "net", "--target", ",".join(X86)).manifest
    assert together["workspace_bytes"] == max(manifest["workspace_bytes"] for manifest in each)
    assert together["multiply_adds"] == each[0]["multiply_adds"]
    if text == LOOKUP:
        assert together["weight_bytes"] == each[0]["weight_bytes"] > 0


@pytest.mark.parametrize(
    ("targets", "kept", "dropped"),
    [("znver4,icelake-server", "icelake-server", "znver4"), ("generic,aarch64", "aarch64", "generic")],
)
def test_a_target_that_nothing_would_choose_is_left_out(targets, kept, dropped):
    generated = Generated(write_model(DENSE), "net", "--target", targets)
    assert generated.manifest["target"] == kept and f"{dropped} is left out" in generated.summary


@pytest.mark.parametrize(
    ("targets", "message"),
    [("x86-64-v3,generic,aarch64", "different architectures"), ("x86-64-v3,", 'unknown target ""')],
)
def test_bad_lists(targets, message):
    assert message in onnx2cpp(write_model(DENSE), "--target", targets, status=2).stderr


@on_x86
def test_state_and_a_file_of_weights():
    text = """sum (float[1, 3] x, float[1, 2] total) => (float[1, 2] y, float[1, 2] next)
    <float[3, 2] w = {1, 0, 0, 1, 1, -1}> {
        product = MatMul(x, w)
        next = Add(total, product)
        y = Neg(next)
    }"""
    Generated(
        write_model(text), "net", "--target=generic,x86-64-v2,native", "--weights=file", "--state=next=total"
    )
    library = SharedLibrary(Path("net/net.json"), [HOST_CXX, *STRICT])
    feeds = {"x": np.float32([[1, 2, 3]])}
    assert [library.run(feeds)[0].tolist() for _ in range(2)] == [[[-4, 1]], [[-8, 2]]]


@on_x86
def test_the_jit_chooses_too():
    model, targets = write_model(CONVOLUTION), ["icelake-server", *X86, "generic"]
    option = "--target=" + ",".join(reversed(targets))
    assert "passed" in onnx2cpp("verify", model, option).stdout
    report = json.loads(onnx2cpp("bench", model, option, "--per-layer", "--json", "--seconds=0.01").stdout)
    assert report["target"] == next(filter(runs_here, targets))
    assert all(layer["target"] == report["target"] and layer["seconds"] > 0 for layer in report["layers"])
    assert "cannot run" in onnx2cpp("verify", model, "--target=cortex-a76,generic", status=2).stderr


@on_x86
def test_the_jit_falls_back():
    emulated = [find_program("qemu-x86_64"), "-cpu", "Nehalem", ONNX2CPP, "bench", write_model(DENSE)]
    options = ["--target=x86-64-v3,x86-64-v2", "--per-layer", "--json", "--seconds=0.01"]
    report = json.loads(execute(*emulated, *options).stdout)
    assert report["target"] == "x86-64-v2" and report["layers"][0]["seconds"] > 0
