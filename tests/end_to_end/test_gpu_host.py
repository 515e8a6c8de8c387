"""The host's side of code for a GPU: its life, the caller's queue and buffers, the cache and failures."""

import json
from pathlib import Path

import pytest

from command import DENSE, LOOKUP, Generated, execute, find_program, missing, onnx2cpp, write_model
from gpu.devices import HERE, environment, target_of
from program import HOST_CXX, STRICT
from test_state import CACHE_OPTIONS, PAST_MASK, SUM

USAGE = 2
PRODUCT = """net (float[8, 8] x) => (float[8, 8] y) { y = MatMul(x, x) }"""
MAIN = """
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include "net/net.h"
{includes}
int main() {{
  static char message[4096];
  onnx2cpp_context context = {{}};
  onnx2cpp_gpu_options options = {{}};
  options.message = message;
  options.message_bytes = sizeof message;
  {body}
  net_destroy(&context);
  fputs(message, stdout);
}}
"""
CREATE = "assert(net_create(&context, &options) == ONNX2CPP_OK);"
JUST_CREATE = 'printf("%d ", net_create(&context, &options));'
each_target = pytest.mark.parametrize("device", ["oclgrind", "pretend_cuda"])


def build(text, device, body, *options, includes="", flags=(), edit=None):
    generated = Generated(write_model(text), "net", "--target", target_of(device), *options)
    if edit:
        Path("net/net.cpp").write_text(edit(Path("net/net.cpp").read_text()))
    Path("main.cpp").write_text(MAIN.format(body=body, includes=includes))
    compiler = (
        [HERE / "nvcc", "-std=c++17"] if device == "pretend_cuda" else [HOST_CXX, "-std=c++11", *STRICT]
    )
    sources = "main.cpp", *generated.files(".cu"), *generated.files(".cpp")
    execute(*compiler, *sources, *flags, "-ldl", "-o", "main", env=environment(device))


def run(device, **settings):
    return execute("./main", env=environment(device) | settings)


@each_target
def test_state_stays_on_the_device(device):
    body = """
        net_model model;
        const float x[2] = {1, 2};
        float y[2];
        assert(model.run(x, y) == ONNX2CPP_BAD_WORKSPACE && model.create(&options) == ONNX2CPP_OK);
        for (float expected : {2.f, 6.f, 10.f}) assert(model.run(x, y) == ONNX2CPP_OK && y[1] == expected);
        assert(model.reset() == ONNX2CPP_OK && model.run(x, y) == ONNX2CPP_OK && y[1] == 2);"""
    build(SUM, device, body, "--state=next=total", includes="#include <initializer_list>")
    assert run(device).stderr == ("a graph ran\n" * 5 if device == "pretend_cuda" else "")
    assert run(device, SPOIL_CAPTURES="1").stderr == ""


def test_the_callers_own_capture():
    body = f"""
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, 0);
        options.queue = stream;
        {CREATE}
        float x[3] = {{1, 2, 3}}, y[2] = {{0, 0}};
        const void* inputs[] = {{x}};
        void* outputs[] = {{y}};
        cudaGraph_t graph;
        cudaStreamBeginCapture(stream, 0);
        for (int i = 0; i < 2; ++i) assert(net_enqueue(&context, inputs, outputs, NULL) == ONNX2CPP_OK);
        cudaStreamEndCapture(stream, &graph);
        assert(y[0] == 0 && cudaGraphLaunch(graph, stream) == cudaSuccess && y[0] == 4);"""
    build(DENSE, "pretend_cuda", body, includes="#include <cuda_runtime.h>")
    run("pretend_cuda")


def test_inexact_division_is_corrected():
    def use_reciprocals(code):
        header = Path("net/onnx2cpp_opencl.h")
        header.write_text(
            header.read_text().replace("-DONNX2CPP_EXACT_DIVISION", "").replace("/ b;", "* (1 / b);")
        )
        return code

    body = f"""{CREATE}
        const float a[3] = {{21, 41, 94}}, b[3] = {{7, 41, 47}};
        float y[3];
        assert(net_run(&context, a, b, y) == ONNX2CPP_OK && y[0] == 3 && y[1] == 1 && y[2] == 2);"""
    build(
        "net (float[3] a, float[3] b) => (float[3] y) { y = Div(a, b) }",
        "oclgrind",
        body,
        edit=use_reciprocals,
    )
    run("oclgrind")


def test_what_not_every_device_has_is_named():
    double = write_model("net (double[2] x) => (double[2] y) { y = Neg(x) }")
    result = onnx2cpp(double, "--target=opencl")
    assert "cl_khr_fp64" in result.stdout + result.stderr
    names = [f"x{i}" for i in range(90)]
    wide = write_model(f"net (float {', float '.join(names)}) => (float y) {{ y = Sum({', '.join(names)}) }}")
    assert "reads 90 tensors" in onnx2cpp(wide, "--target=opencl", status=3).stderr


@each_target
def test_a_cache_of_keys_grows(device):
    words = "verify", write_model(PAST_MASK), *CACHE_OPTIONS, "--target", target_of(device)
    assert "passed" in onnx2cpp(*words, env=environment(device)).stdout


def test_a_captured_call_grows_the_state_once():
    text = """net (float[1] x, float[past] old) => (float[1] y, float[?] all) {
        all = Concat<axis = 0>(old, x)
        y = ReduceSum(all)
    }"""
    body = f"""{CREATE}
        float x = 1, y;
        for (int i = 0; i < 3; ++i)
          assert(net_reset(&context) == 0 && net_run(&context, &x, &y) == 0 && y == 1);
        assert(net_run(&context, &x, &y) == ONNX2CPP_OK && y == 2);
        assert(net_run(&context, &x, &y) == ONNX2CPP_BAD_SHAPE);"""
    build(text, "pretend_cuda", body, "--state=all=old", "--dim=past=0..2")
    assert "a graph ran" in run("pretend_cuda").stderr


@each_target
def test_failures_are_reported_once(device):
    body = f"""{CREATE}
        const int64_t bad[2] = {{0, 3}}, good[2] = {{2, -3}};
        float y[2];
        assert(net_run(&context, bad, y) == ONNX2CPP_BAD_INDEX);
        assert(net_run(&context, good, y) == ONNX2CPP_OK && y[0] == 30 && y[1] == 10);"""
    build(LOOKUP, device, body)
    assert "onnx2cpp_read" not in "".join(file.read_text() for file in Path("net").glob("net.c*"))
    run(device)


@each_target
def test_dimensions_and_weights_are_checked(device):
    body = f"""
        static char weights[NET_WEIGHT_BYTES];
        context.weights = weights;
        assert(net_create(&context, &options) == ONNX2CPP_BAD_WEIGHTS);
        assert(fread(weights, sizeof weights, 1, fopen("net/" NET_WEIGHTS_FILE, "rb")) == 1);
        {CREATE}
        const float x[6] = {{1, 2, 3, 0, 5, 1}};
        float y[5] = {{0, 0, 0, 0, -1}};
        net_dims dims = {{1 << 30}};
        assert(net_run(&context, x, y, &dims) == ONNX2CPP_BAD_DIMENSION);
        dims.batch = 2;
        assert(net_run(&context, x, y, &dims) == ONNX2CPP_OK && y[0] == 4 && y[3] == 4 && y[4] == -1);"""
    build(DENSE, device, body, "--dim=batch=1..3", "--weights=file")
    run(device)


def test_the_callers_queue_and_buffers():
    if not Path("/usr/include/CL/cl.h").exists():
        missing("OpenCL's headers")
    Path("include").mkdir()
    Path("include/CL").symlink_to("/usr/include/CL")
    body = f"""
        cl_platform_id platform;
        cl_device_id device;
        clGetPlatformIDs(1, &platform, NULL);
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
        cl_context cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        options.queue = clCreateCommandQueue(cl, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
        assert(net_create(&context, &options) == ONNX2CPP_DEVICE_ERROR && strstr(message, "in order"));
        cl_command_queue queue = clCreateCommandQueue(cl, device, 0, NULL);
        options.queue = queue;
        {CREATE}
        for (float last = 1; last < 4; ++last) {{
          float x[3] = {{1, 2, last}}, y[2];
          cl_mem input = clCreateBuffer(cl, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
          cl_mem output = clCreateBuffer(cl, 0, sizeof y, NULL, NULL);
          const void* inputs[] = {{input}};
          void* outputs[] = {{output}};
          assert(net_enqueue(&context, inputs, outputs, NULL) == ONNX2CPP_OK);
          clEnqueueReadBuffer(queue, output, CL_FALSE, 0, sizeof y, y, 0, NULL, NULL);
          assert(net_finish(&context) == ONNX2CPP_OK && y[0] == 1 + last);
          clReleaseMemObject(input);
          clReleaseMemObject(output);
        }}"""
    includes = "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>"
    # The test's compiler may have a C library of its own, so it must not search the system's folders.
    loader = next(Path("/usr/lib").glob("*/libOpenCL.so.1"))
    build(
        DENSE,
        "pocl",
        body,
        includes=includes,
        flags=["-isystem", "include", loader, "-Wl,--allow-shlib-undefined"],
    )
    run("pocl")


def test_a_cache_serves_only_its_own_driver():
    body = f"""
        static char cache[1 << 22];
        if (FILE* file = fopen("cache", "rb")) {{
          options.cache = cache;
          options.cache_bytes = fread(cache, 1, sizeof cache, file);
        }}
        {CREATE}
        const float x[3] = {{1, 2, 3}};
        float y[2];
        assert(net_run(&context, x, y) == ONNX2CPP_OK && y[0] == 4);
        const size_t size = net_cache(&context, NULL, 0);
        if (size > 0) fwrite(cache, net_cache(&context, cache, size), 1, fopen("cache", "wb"));
        fputs(size > 0 ? "stored " : "used", stdout);"""
    build(DENSE, "pocl", body)
    assert [run("pocl").stdout for _ in range(2)] == ["stored ", "used"]
    assert run("oclgrind").stdout.startswith("stored the cache was not used")
    Path("cache").write_bytes(Path("cache").read_bytes()[:-1])
    assert run("oclgrind").stdout.startswith("stored the cache was not used")


def test_a_failed_build_gives_its_log():
    build(DENSE, "oclgrind", JUST_CREATE, edit=lambda code: code.replace("get_global_id", "no_such + "))
    assert "10 the kernels do not build" in (said := run("oclgrind").stdout) and "no_such" in said


def test_oclgrind_finds_a_missing_barrier():
    build(PRODUCT, "oclgrind", CREATE, edit=lambda code: code.replace("barrier(CLK_LOCAL_MEM_FENCE);", "", 1))
    assert "data race" in run("oclgrind").stderr


def test_groups_stay_within_the_devices_limit():
    words, small = ("verify", write_model(PRODUCT), "--target=opencl"), {"OCLGRIND_MAX_WGSIZE": "24"}
    assert "--optimize size" in onnx2cpp(*words, env=environment("oclgrind") | small, status=USAGE).stderr
    assert onnx2cpp(*words, "--optimize=size", env=environment("oclgrind") | small).stderr == ""


def test_no_opencl_device():
    settings = environment("pocl") | {"OCL_ICD_VENDORS": str(Path.cwd())}
    result = onnx2cpp("bench", write_model(PRODUCT), "--target=opencl", env=settings, status=USAGE)
    assert "there is no OpenCL device" in result.stderr


def test_no_cuda_device_or_compiler():
    words, settings = ("verify", write_model(PRODUCT), "--target=cuda"), environment("pretend_cuda")
    assert "CUDACXX" in onnx2cpp(*words, env=settings | {"CUDACXX": "absent"}, status=USAGE).stderr
    hidden = {"CUDACXX": find_program("nvcc"), "CUDA_VISIBLE_DEVICES": ""}
    assert "there is no CUDA device" in onnx2cpp(*words, env=settings | hidden, status=USAGE).stderr


def test_bench_times_each_layer():
    words = "bench", write_model(SUM), "--state=next=total", "--target=opencl", "--per-layer", "--json"
    layers = json.loads(onnx2cpp(*words, "--seconds=0.1", env=environment("pocl")).stdout)["layers"]
    assert layers and all(layer["seconds"] > 0 for layer in layers)


def test_text_from_the_model_stays_out_of_the_kernels():
    def rename(graph):
        graph.node[0].name = ')cl", oops */ \\'
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = "kernel"

    words = "verify", write_model(DENSE, edit=rename), "--dim=kernel=1..3", "--target=opencl"
    assert "passed" in onnx2cpp(*words, env=environment("oclgrind")).stdout


@pytest.mark.parametrize(
    "option",
    ["--emit=object", "--threads=2", "--optimize=ram", "--max-ram=99", "--self-test", "--custom-op=Relu=f"],
)
def test_what_only_cpus_have_is_refused(option):
    assert (
        "is not for the target cuda"
        in onnx2cpp(write_model(DENSE), "--target=cuda", option, status=USAGE).stderr
    )


def test_a_gpu_is_in_no_list():
    assert "list" in onnx2cpp(write_model(DENSE), "--target=opencl,generic", status=USAGE).stderr
