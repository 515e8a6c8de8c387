"""--custom-op and --custom-node: nodes that call the user's own functions."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from command import DENSE, Generated, execute, onnx2cpp, rename_tensors, write_model
from generated import SharedLibrary, StatusError
from program import HOST_CXX, STRICT
from test_generated_code import build

SCALE = """net (float[n, 2] x) => (float[n, 2] y) DECLARATIONS {
    doubled = Add(x, x)
    [first] scaled = my.Scale<by = 3.0>(doubled)
    [second] twice = my.Scale<by = 0.5>(scaled)
    y = Neg(twice)
}"""
DECLARED = SCALE.replace("DECLARATIONS", "<float[n, 2] scaled, float[n, 2] twice>")
UNDECLARED = SCALE.replace("DECLARATIONS", "")
SCALE_FUNCTION = """
onnx2cpp_status scale(void*, const float* x, float* y, int64_t rows, int64_t columns, int64_t y_rows,
                      int64_t y_columns, int64_t node) {
  static const float by[] = NET_ATTRIBUTE_SCALE_BY;
  if (x[0] == 666 || y_rows != rows || y_columns != columns) return -1000;
  for (int64_t i = 0; i < rows * columns; ++i) y[i] = x[i] * by[node];
  return ONNX2CPP_OK;
}"""


def write_custom(text, edit=None):
    model = onnx.load(write_model(text, edit=edit))
    model.opset_import.add(domain="my", version=1)
    onnx.save(model, "net.onnx")
    return "net.onnx"


def load(text, functions, *options):
    Generated(write_custom(text), "net", *options)
    Path("functions.cpp").write_text(f'#include "net.h"\n{functions}\n')
    return SharedLibrary(Path("net/net.json"), [HOST_CXX, *STRICT, "functions.cpp"])


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DECLARED, ["--emit=cpp"]),
        (DECLARED, ["--emit=object"]),
        (UNDECLARED, ["--custom-output=Scale=input0"]),
        (UNDECLARED, ["--custom-output=scaled=float32[n, 2]", "--custom-output=twice=float32[n,2]"]),
    ],
    ids=["cpp", "object", "like_input", "given"],
)
def test_an_unknown_operator(model, options):
    library = load(model, SCALE_FUNCTION, "--custom-op=my::Scale=scale", "--dim=n=1..5", *options)
    assert library.manifest["outside_symbols"] == ["scale"]
    for rows in (1, 4):
        x = np.arange(2 * rows).reshape(rows, 2)
        assert np.array_equal(library.run({"x": x})[0], -3 * x)
    with pytest.raises(StatusError, match="-1000"):
        library.run({"x": [[333, 0]]})


def test_one_function_serves_several_ranks_and_a_node_may_have_its_own():
    model = """net (float[3] x, float[2, 3] m) => (float[2, 3] y) {
        a = Relu(x)
        sum = Add(a, m)
        b = Relu(sum)
        [last] y = Relu(b)
    }"""
    functions = """
    onnx2cpp_status add_rows(void*, const float* x, float* y, int64_t rows, int64_t columns, int64_t, int64_t,
                             int64_t) {
      for (int64_t i = 0; i < rows * columns; ++i) y[i] = x[i] + static_cast<float>(rows);
      return ONNX2CPP_OK;
    }
    onnx2cpp_status input(void*, const float* x, float* y, int64_t, int64_t, int64_t, int64_t, int64_t) {
      for (int i = 0; i < 6; ++i) y[i] = -x[i];
      return ONNX2CPP_OK;
    }"""
    library = load(model, functions, "--custom-op=Relu=add_rows", "--custom-node=last=input")
    x, m = np.float32([-5, 0, 5]), np.arange(6).reshape(2, 3)
    assert np.array_equal(library.run({"x": x, "m": m})[0], -(x + 1 + m + 2))


def test_an_overridden_convolution_sees_the_models_own_layout():
    model = """net (float[1, 8, 4, 4] x, float[8, 8, 1, 1] w) => (float[1, 8, 4, 4] y) {
        a = Conv(x, w)
        [middle] b = Conv<strides = [1, 1]>(a, w)
        y = Conv(b, w)
    }"""
    function = f"""
    onnx2cpp_status conv(void*, const float* x, const float* w, float* y{", int64_t" * 13}) {{
      static const int strides[][2] = NET_ATTRIBUTE_CONV_STRIDES;
      for (int i = 0; i < 8 * 16; ++i) {{
        y[i] = static_cast<float>(strides[0][1]);
        for (int k = 0; k < 8; ++k) y[i] += w[i / 16 * 8 + k] * x[k * 16 + i % 16];
      }}
      return ONNX2CPP_OK;
    }}"""
    rng = np.random.default_rng(0)
    x, w = rng.integers(-3, 4, (8, 16)), rng.integers(-3, 4, (8, 8))
    library = load(model, function, "--custom-node=middle=conv")
    [y] = library.run({"x": x.reshape(1, 8, 4, 4), "w": w.reshape(8, 8, 1, 1)})
    assert np.array_equal(y.reshape(8, 16), w @ (w @ w @ x + 1))


def test_other_types_and_omitted_tensors_from_c():
    model = """net (float16[2] x, bool[2] flags) => (int64[2] y, bool[2] inverse) {
        y, , inverse = my.Mix(x, , flags)
    }"""
    function = """
    onnx2cpp_status mix(void* user, const onnx2cpp_float16* x, const bool* flags, int64_t* y, bool* inverse,
                        int64_t a, int64_t b, int64_t c, int64_t d, int64_t node) {
      for (int i = 0; i < 2; ++i) y[i] = x[i], inverse[i] = !flags[i];
      *(int64_t*)user = a + b + c + d + node;
      return ONNX2CPP_OK;
    }"""
    body = """
        const onnx2cpp_float16 x[2] = {0x3c00, 0x4001};
        const bool flags[2] = {true, false};
        int64_t y[2], sum = 0;
        bool inverse[2];
        onnx2cpp_context context = {0};
        context.workspace = WORKSPACE;
        context.user = &sum;
        assert(net_run(&context, x, flags, y, inverse) == ONNX2CPP_OK && sum == 8);
        assert(y[0] == 0x3c00 && y[1] == 0x4001 && !inverse[0] && inverse[1]);"""
    execute(build(Generated(write_custom(model), "net", "--custom-op=Mix=mix"), body, before=function))


def test_text_from_the_model_stays_in_comments():
    def edit(graph):
        graph.node[1].name = "\n#error name\\"
        graph.node[1].attribute.append(onnx.helper.make_attribute("\n#error key", "\n#error value"))
        graph.node[1].attribute.append(onnx.helper.make_attribute("far", float("inf")))
        rename_tensors(doubled="*/ #error")(graph)

    generated = Generated(write_custom(DECLARED, edit), "net", "--custom-op=Scale=scale")
    execute(HOST_CXX, *STRICT, "-fsyntax-only", *generated.files(".cpp"))
    assert r'"\n#error key" is "\n#error value"' in Path("net/net.h").read_text()


STALE = SCALE.replace("DECLARATIONS", "<float[7, 2] doubled, float[7, 2] scaled, float[7, 2] twice>")
MIXED = "net (float[2] x, double[2] d) => (float[2] y, double[2] e) { y = Neg(x)  e = Neg(d) }"


@pytest.mark.parametrize(
    ("model", "arguments", "status", "message"),
    [
        (DECLARED, [], 3, "--custom-op"),
        (UNDECLARED, ["--custom-op=Scale=scale"], 2, "--custom-output scaled=input0"),
        (STALE, ["--custom-op=Scale=scale"], 2, "stale"),
        (UNDECLARED, ["--custom-op=Scale=scale", "--custom-output=Scale=input1"], 2, "no input 1"),
        (UNDECLARED, ["--custom-op=Scale=scale", "--custom-output=Scale=float32[m]"], 2, 'dimension "m"'),
        (UNDECLARED, ["--custom-op=Scale=scale", "--custom-output=Scale=real[2]"], 2, "not an element type"),
        (DECLARED, ["--custom-op=Scale=scale", "--custom-output=y=input0"], 2, "--custom-output names"),
        (DENSE, ["--custom-op=other::Relu=relu"], 2, "not an operator"),
        (DENSE, ["--custom-node=nothing=relu"], 2, "not a node"),
        (DENSE, ["--custom-op=Relu=a();b"], 2, "not a C identifier"),
        (DENSE, ["--custom-op=Relu=net_run"], 2, "reserved"),
        (MIXED, ["--custom-op=Neg=negate"], 2, "--custom-node"),
    ],
    ids=lambda value: value if isinstance(value, str) and "=>" not in value else "",
)
def test_a_mistake_is_explained(model, arguments, status, message):
    assert message in onnx2cpp(write_custom(model), *arguments, status=status).stderr


@pytest.mark.parametrize("command", ["run", "verify", "bench"])
def test_the_command_cannot_link_the_function_itself(command):
    assert "cannot link" in onnx2cpp(command, write_model(DENSE), "--custom-op=Relu=relu", status=2).stderr
