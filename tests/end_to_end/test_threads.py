"""--threads, and the pool that comes with it."""

import json
from pathlib import Path

import pytest

from command import Generated, execute, onnx2cpp, write_model
from program import HOST_CXX
from test_generated_code import CONVOLUTION, CPP11, build

# Enough work to be worth splitting.
LARGE = """large (float[1, 32, 48, 48] x, float[32, 32, 3, 3] w) => (float[1, 32, 48, 48] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, w)
    y = Tanh(c)
}"""


def test_the_pool_ships_only_with_threads():
    for threads in (2, 1):
        manifest = Generated(write_model(LARGE), "net", "--threads", threads).manifest
        assert manifest["threads"] == threads
        assert Path("net/onnx2cpp_threads.h").exists() == (threads > 1)


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_the_class_takes_a_pool(emit):
    body = """
        static net_model model;
        static onnx2cpp_pool pool;
        static float x[NET_INPUT_X_ELEMENTS], w[NET_INPUT_W_ELEMENTS], y[2][NET_OUTPUT_Y_ELEMENTS];
        for (int i = 0; i < NET_INPUT_X_ELEMENTS; ++i)
          x[i] = w[i % NET_INPUT_W_ELEMENTS] = float(i % 23 - 11) / 64;
        assert(model.run(x, w, y[0]) == ONNX2CPP_OK);
        assert(onnx2cpp_pool_start(&pool, 2) == 2);
        model.set_parallel_for(onnx2cpp_pool_run);
        model.set_user(&pool);
        assert(model.run(x, w, y[1]) == ONNX2CPP_OK);
        onnx2cpp_pool_stop(&pool);
        for (int i = 0; i < NET_OUTPUT_Y_ELEMENTS; ++i) assert(y[0][i] == y[1][i]);"""
    generated = Generated(write_model(LARGE), "net", "--threads=3", "--emit", emit)
    execute(build(generated, body, CPP11, before='#include "onnx2cpp_threads.h"'))


def test_concurrent_calls_share_nothing():
    generated = Generated(write_model(CONVOLUTION), "net", "--target=generic")
    Path("main.cpp").write_text("""#include <pthread.h>
        #include <string.h>
        #include "net/net.h"
        static float x[NET_INPUT_X_ELEMENTS] = {1, 2, 3}, w[NET_INPUT_W_ELEMENTS] = {4, 5, 6};
        static float y[2][NET_OUTPUT_Y_ELEMENTS];
        static void* call(void* result) {
          net_model model;
          return model.run(x, w, static_cast<float*>(result)) == ONNX2CPP_OK ? result : nullptr;
        }
        int main() {
          pthread_t other;
          void* theirs = nullptr;
          if (pthread_create(&other, nullptr, call, y[0]) != 0 || !call(y[1])) return 1;
          pthread_join(other, &theirs);
          return !theirs || memcmp(y[0], y[1], sizeof y[0]) != 0;
        }""")
    execute(HOST_CXX, "-fsanitize=thread", "-pthread", "main.cpp", *generated.files(".cpp"), "-o", "main")
    execute("./main")


def test_the_commands_profile_and_verify_with_threads():
    model = write_model(LARGE)
    assert "passed" in onnx2cpp("verify", model, "--threads=2").stdout
    report = json.loads(
        onnx2cpp("bench", model, "--threads=2", "--per-layer", "--json", "--seconds=0.01").stdout
    )
    assert report["threads"] == 2 and all(layer["seconds"] > 0 for layer in report["layers"])
