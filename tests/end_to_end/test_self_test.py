"""`--self-test` passes where the code is right, and fails where it is not."""

import re
from pathlib import Path

import numpy as np
import pytest

from command import DENSE, LOOKUP, ROOT, SEQUENCE, Generated, execute, onnx2cpp, write_model
from program import HOST_CXX, STRICT, cross_toolchain

FAILED = 8
DIGITS = ROOT / "samples/digits/model.onnx"

MAIN = """#include <stdio.h>
#include "net.h"
static unsigned char workspace[NET_WORKSPACE_BYTES] __attribute__((aligned(64)));
static unsigned char state[NET_STATE_BYTES + 1] __attribute__((aligned(64)));
#ifdef CORRUPT
onnx2cpp_status __real_net_invoke(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
onnx2cpp_status __wrap_net_invoke(const onnx2cpp_context* c, const void* const* x, void* const* y,
                                  int64_t* dims) {
  const onnx2cpp_status status = __real_net_invoke(c, x, y, dims);
  CORRUPT;
  return status;
}
#endif
int main(void) {
  onnx2cpp_context context = {0};
  if (net_self_test(&context) != ONNX2CPP_BAD_WORKSPACE) return 1;
  context.workspace = workspace;
  context.state = state;
  context.seed = 5;
  state[0] = NET_STATE_BYTES > 0;
  printf("%d", (int)net_self_test(&context));
  for (size_t i = 0; i < sizeof state; ++i) if (state[i] != 0) return 2;
  return 0;
}
"""

TYPES = """types (float[7] x) => (float[7] odd, float16[7] half, double[7] wide, int8[7] small, bool[7] sign,
                                 int64[1, ?] places) <float hundred = {100}, float zero = {0}> {
    odd = Log(x)
    half = Cast<to = 10>(x)
    wide = Cast<to = 11>(x)
    scaled = Mul(x, hundred)
    small = Cast<to = 3>(scaled)
    sign = Less(x, zero)
    places = NonZero(sign)
}"""


def generate(model, *options):
    return Generated(model, "net", "--self-test", *options)


def status_of(generated, corruption=None, compiler=(HOST_CXX,), start_up=(), emulator=()):
    """`corruption` is a statement that runs after each call of the model."""
    Path("main.c").write_text(MAIN)
    wrap = [f"-DCORRUPT={corruption}", "-Wl,--wrap=net_invoke"] if corruption else []
    execute(
        *compiler, "-x", "c", "-std=c99", "-O2", "-ffast-math", *STRICT, *wrap[:1], "-Inet", "-c", "main.c"
    )
    code = generated.files(".o") + generated.files(".cpp")
    execute(*compiler, "-Os", *start_up, "main.o", *code, *wrap[1:], "-o", "main")
    return int(execute(*emulator, Path("main").resolve()).stdout)


def test_each_type_of_output_is_checked():
    generated = generate(write_model(TYPES), "--emit", "object")
    assert status_of(generated) == 0
    assert status_of(generated, "((double*)y[2])[6] *= 1.0005") == 0
    for corruption in (
        "for (int i = 0; i < 7; ++i) if (((const float*)x[0])[i] < 0) ((float*)y[0])[i] = 0",
        "((uint16_t*)y[1])[3] ^= 0x8000",
        "((double*)y[2])[6] *= 1.002",
        "((double*)y[2])[6] *= 0.998",
        "((int64_t*)y[2])[0] = -1",
        "((int8_t*)y[3])[6] ^= 1",
        "((uint8_t*)y[4])[0] ^= 1",
        "dims[0] -= 1",
    ):
        assert status_of(generated, corruption) == FAILED, corruption


def test_damaged_weights_fail():
    generated = generate(DIGITS, "--target", "generic")
    assert status_of(generated) == 0
    weights = Path("net/net_weights.cpp")
    weights.write_text(weights.read_text().replace("\\275", "\\75"))
    assert status_of(generated) == FAILED


def test_narrowed_weights_pass():
    generated = generate(DIGITS, "--weight-type", "int8", "--emit", "object")
    assert 'the self-test lets "probabilities" be off by' in generated.summary
    assert status_of(generated) == 0


def test_a_large_output_is_checked_in_every_column():
    generated = generate(
        write_model("g (float[3000, 4] x) => (float[3000, 4] y) { y = Neg(x) }"), "--emit", "object"
    )
    assert status_of(generated) == 0
    assert (
        status_of(generated, "for (int row = 2990; row < 3000; ++row) ((float*)y[0])[4 * row + 1] = 9")
        == FAILED
    )


def test_quantized_model_on_a_microcontroller():
    tools = cross_toolchain("cortex-m4")
    generated = generate(
        ROOT / "samples/cortex_m/model_int8.onnx", "--target", "cortex-m4", "--emit", "object"
    )
    board = {"compiler": tools.compiler, "start_up": tools.start_up, "emulator": tools.emulator}
    assert status_of(generated, **board) == 0
    assert (
        status_of(generated, "((uint8_t*)y[0])[NET_OUTPUT_PROBABILITIES_BYTES - 1] ^= 0xc0", **board)
        == FAILED
    )


def test_state_is_carried_and_then_reset():
    model = write_model(
        "g (float[4] x, float[4] old) => (float[4] y, float[4] new) { new = Add(x, old)\ny = Neg(new) }"
    )
    generated = generate(model, "--state", "new=old", "--emit", "object")
    assert status_of(generated) == 0
    assert status_of(generated, "net_reset(c)") == FAILED


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SEQUENCE, ["--dim", "frames=1..49", "--threads", 2]),
        ("g () => (float[5] y) { y = RandomUniform<shape = [5]>() }", []),
    ],
    ids=["bounded", "random"],
)
def test_from_the_class(text, options):
    generated = generate(write_model(text), "--emit", "object", *options)
    Path("main.cpp").write_text(
        '#include "net/net.h"\nstatic net_model model;\nint main() { return model.self_test(); }'
    )
    execute(HOST_CXX, "-std=c++11", *STRICT, "main.cpp", *generated.files(".o"), "-o", "main")
    execute("./main")


def test_given_inputs():
    model = write_model(LOOKUP)
    np.save("index.npy", np.array([2, -3]))
    assert status_of(generate(model, "--input", "index=index.npy", "--emit", "object")) == 0
    assert "0x0000000000000002, 0xfffffffffffffffd" in Path("net/net_self_test.h").read_text()
    np.save("index.npy", np.array([2, 3]))
    assert "out of range" in onnx2cpp(model, "--self-test", "--input", "index=index.npy", status=2).stderr
    assert "--self-test" in onnx2cpp(model, "--input", "index=index.npy", status=2).stderr


def test_what_it_refuses():
    model = write_model(DENSE)
    assert "custom functions" in onnx2cpp(model, "--self-test", "--custom-op", "Relu=mine", status=2).stderr
    assert re.search(
        "adds 64 bytes.*--max-ram", onnx2cpp(model, "--self-test", "--max-ram", 1, status=2).stderr
    )


def test_its_files_go_without_the_option():
    model = write_model(DENSE)
    with_it = generate(model).manifest["workspace_bytes"]
    assert Generated(model, "net").manifest["workspace_bytes"] == with_it - 64
    assert list(Path("net").glob("*self_test*")) == []
