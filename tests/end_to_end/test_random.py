"""Random operators: their distributions, and what makes their draws differ."""

import math
from pathlib import Path

import numpy as np
import onnx
import pytest

from command import Generated, execute, onnx2cpp, write_model
from program import HOST_CXX, STRICT, Program

COUNT = 40_000
# Five standard deviations of the mean of COUNT values whose own deviation is 1.
MARGIN = 5 / math.sqrt(COUNT)

DRAWS = f"""draws (float[{COUNT}] x, float[2, 4] logits, float ratio, bool training)
        => (uniform, other, wide, normal, coins, classes, dropped, kept, by_trip) <int64 trips = {{2}}> {{
    uniform = RandomUniform<shape = [{COUNT}], low = -1.0, high = 3.0>()
    other = RandomUniformLike<low = -1.0, high = 3.0>(x)
    wide = RandomNormal<shape = [200, 200], dtype = 11, seed = 1.0>()
    normal = RandomNormalLike<mean = 2.0, scale = 3.0, seed = 2.0>(x)
    coins = Bernoulli<dtype = 9>(x)
    classes = Multinomial<sample_size = {COUNT}>(logits)
    dropped, kept = Dropout(x, ratio, training)
    by_trip = Loop<body = body (int64 trip, bool go) => (go, drawn) {{
        drawn = RandomUniformLike<seed = 3.0>(x)
    }}>(trips, "")
}}"""
CHANCES = np.float32([[0.1, 0.2, 0.7, 0], [0, 0.5, 0.25, 0.25]])


def runner(emit):
    model = write_model(DRAWS)
    generated = Generated(model, emit, "--emit", emit)
    program = Program([generated], f"{emit}_program")
    with np.errstate(divide="ignore"):
        logits = np.log(CHANCES) + 100

    def run(seed, training=True):
        inputs = [np.full(COUNT, 0.3, np.float32), logits, np.array(0.25, np.float32), np.array(training)]
        names = [port["name"] for port in generated.manifest["outputs"]]
        return dict(zip(names, program.run(generated, inputs, seed=seed), strict=True))

    return run


def assert_follows(values, cumulative):
    """The Kolmogorov-Smirnov distance is one that chance exceeds once in a million."""
    ranks = np.arange(values.size) / values.size
    assert np.abs(np.vectorize(cumulative)(np.sort(values, None)) - ranks).max() < 2.7 / math.sqrt(
        values.size
    )


def assert_unrelated(a, b):
    assert abs(np.corrcoef(a, b)[0, 1]) < MARGIN


def normal_cumulative(x):
    return (1 + math.erf(x / math.sqrt(2))) / 2


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_draws(emit):
    run = runner(emit)
    drawn = run(seed=7)
    assert_follows(drawn["uniform"], lambda x: (x + 1) / 4)
    assert drawn["wide"].dtype == np.float64
    assert_follows(drawn["wide"], normal_cumulative)
    assert_follows((drawn["normal"] - 2) / 3, normal_cumulative)
    assert drawn["coins"].mean() == pytest.approx(0.3, abs=MARGIN / 2)
    shares = np.array([np.bincount(row, minlength=4) / COUNT for row in drawn["classes"]])
    np.testing.assert_allclose(shares, CHANCES, atol=MARGIN / 2)
    assert not shares[CHANCES == 0].any()
    assert drawn["kept"].mean() == pytest.approx(0.75, abs=MARGIN / 2)
    np.testing.assert_allclose(drawn["dropped"], drawn["kept"] * 0.4, rtol=1e-6)

    assert_unrelated(drawn["uniform"][1:], drawn["uniform"][:-1])
    assert_unrelated(drawn["uniform"], drawn["other"])
    assert_unrelated(*drawn["by_trip"])
    assert_unrelated(drawn["uniform"], run(seed=8)["uniform"])
    assert_unrelated(drawn["normal"], run(seed=8)["normal"])
    assert all(np.array_equal(drawn[name], again) for name, again in run(seed=7).items())

    inference = run(seed=7, training=False)
    assert inference["kept"].all()
    assert (inference["dropped"] == np.float32(0.3)).all()


def test_each_call_of_a_function_draws_anew():
    text = """<ir_version: 8, opset_import: ["": 17, "local": 1]>
    twice (float[n] x) => (a, b) { a = local.noise(x)  b = local.noise(x) }
    <domain: "local", opset_import: ["": 17]>
    noise (x) => (y) { y = RandomUniformLike(x) }"""
    onnx.save(onnx.parser.parse_model(text), "net.onnx")
    np.save("x.npy", np.zeros(COUNT, np.float32))
    onnx2cpp("run", "net.onnx", "--input", "x=x.npy", "--dim", "n=1..50000", "-o", "out")
    assert_unrelated(np.load("out/a.npy"), np.load("out/b.npy"))


def test_the_class_passes_its_seed():
    generated = Generated(write_model("g () => (float[1] y) { y = RandomUniform<shape = [1]>() }"), "net")
    Path("main.cpp").write_text("""#include "net/net.h"
    static net_model model;
    static float draw(uintptr_t seed) {
      float y = 0;
      model.set_seed(seed);
      return model.run(&y) == ONNX2CPP_OK ? y : 0;
    }
    int main() { return draw(1) == draw(1) && draw(1) != draw(2) ? 0 : 1; }
    """)
    execute(HOST_CXX, "-std=c++11", *STRICT, "main.cpp", *generated.files(".cpp"), "-o", "main")
    execute("./main")


def test_verify_refuses_only_outputs_that_depend_on_draws():
    model = write_model("""noisy (float[8] x) => (clean, y) {
        clean = Relu(x)
        noise = RandomNormalLike(x)
        y = Add(clean, noise)
    }""")
    assert 'output "y" depends on random draws' in onnx2cpp("verify", model, status=3).stderr
    onnx2cpp("verify", model, "--output", "clean")
