"""The generated header and sources, as a user's program meets them."""

import json
import shutil
from pathlib import Path

import pytest

from command import (
    DENSE,
    LOOKUP,
    SEQUENCE,
    Generated,
    execute,
    find_program,
    onnx2cpp,
    rename_tensors,
    runs_here,
    write_model,
)
from program import HOST_CXX, STRICT
from traps import names
from traps.builder import Builder, write_case

C99, CPP11 = ["-x", "c", "-std=c99"], ["-x", "c++", "-std=c++11"]

CONVOLUTION = """net (float[1, 3, 9, 11] x, float[5, 3, 3, 3] w) => (float[1, 5, 4, 5] y)
<float[5] b = {1, 2, 3, 4, 5}> {
    c = Conv<pads = [1, 1, 1, 1]>(x, w, b)
    t = Tanh(c)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(t)
    y = Softmax<axis = 1>(p)
}"""

PRELUDE = """#include <assert.h>
#include <complex.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include "net.h"
unsigned char memory[NET_WORKSPACE_BYTES + 2 * ONNX2CPP_ALIGNMENT];
#define WORKSPACE (memory + (0 - (uintptr_t)memory) % ONNX2CPP_ALIGNMENT)
"""


@pytest.fixture(params=["host", "clang"])
def compiler(request):
    return HOST_CXX if request.param == "host" else find_program("clang++-22", "clang++")


def build(generated, body, language=C99, before=""):
    """A user's program whose `main` has this body."""
    Path("main.txt").write_text(f"{PRELUDE}{before}\nint main(void) {{\n{body}\nreturn 0;\n}}\n")
    execute(HOST_CXX, *language, *STRICT, "-I", generated.folder, "-c", "main.txt", "-o", "main.o")
    execute(HOST_CXX, "main.o", *generated.files(".cpp"), *generated.files(".o"), "-o", "main")
    return Path("main").resolve()


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_run_from_c(emit):
    generated = Generated(write_model(DENSE), "net", "--emit", emit)
    body = """
        const int shape[NET_INPUT_X_RANK] = NET_INPUT_X_SHAPE;
        const float x[NET_INPUT_X_ELEMENTS] = {1, 2, 3};
        float y[NET_OUTPUT_Y_ELEMENTS];
        onnx2cpp_context context = {0};
        context.workspace = WORKSPACE;
        assert(net_run(&context, x, y) == ONNX2CPP_OK && y[0] == 4 && y[1] == 0);
        assert(shape[0] == 1 && shape[1] == 3 && sizeof y == NET_OUTPUT_Y_BYTES && NET_STATE_BYTES == 0);"""
    execute(build(generated, body))


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_run_time_dimensions(emit):
    generated = Generated(write_model(SEQUENCE), "net", "--dim", "frames=2..6:2", "--emit", emit)
    derived = generated.manifest["dims"][1]["identifier"]
    body = f"""
        const float x[NET_INPUT_X_ELEMENTS] = {{1, 2, 3, 4}};
        float energy[NET_OUTPUT_ENERGY_ELEMENTS], twice[NET_OUTPUT_TWICE_ELEMENTS];
        net_dims dims;
        onnx2cpp_context context = {{0}};
        context.workspace = WORKSPACE;
        assert(NET_DIM_FRAMES_MIN == 2 && NET_DIM_FRAMES_MAX == 6 && NET_DIM_FRAMES_STEP == 2);
        for (dims.frames = -2; dims.frames <= 8; ++dims.frames) {{
          const int allowed = dims.frames == 2 || dims.frames == 4 || dims.frames == 6;
          const onnx2cpp_status status = net_run(&context, x, energy, twice, &dims);
          assert(status == (allowed ? ONNX2CPP_OK : ONNX2CPP_BAD_DIMENSION));
          if (!allowed) continue;
          assert(dims.{derived} == 2 * dims.frames && energy[1] == 25 && twice[2 * dims.frames] == 1);
        }}
        dims.frames = ((int64_t)1 << 32) + 2;
        assert(net_run(&context, x, energy, twice, &dims) == ONNX2CPP_BAD_DIMENSION);
        assert(net_run(&context, x, energy, twice, NULL) == ONNX2CPP_BAD_DIMENSION);"""
    execute(build(generated, body))


def test_class_owns_its_memory():
    generated = Generated(write_model(SEQUENCE), "net", "--dim", "frames=1..4")
    body = """
        static struct { char misaligner; net_model model; } holder;
        const float x[] = {3, 4};
        float energy[NET_OUTPUT_ENERGY_ELEMENTS], twice[NET_OUTPUT_TWICE_ELEMENTS];
        net_dims dims = {1, 0};
        assert(holder.model.run(x, energy, twice, &dims) == ONNX2CPP_OK);
        assert(energy[0] == 25 && twice[3] == 4);"""
    execute(build(generated, body, CPP11))


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_bad_workspace(emit):
    generated = Generated(write_model(CONVOLUTION), "net", "--emit", emit)
    body = """
        static float x[NET_INPUT_X_ELEMENTS], w[NET_INPUT_W_ELEMENTS], y[NET_OUTPUT_Y_ELEMENTS];
        onnx2cpp_context context = {0};
        assert(net_run(&context, x, w, y) == ONNX2CPP_BAD_WORKSPACE);
        context.workspace = WORKSPACE + 32;
        assert(net_run(&context, x, w, y) == ONNX2CPP_BAD_WORKSPACE);
        context.workspace = WORKSPACE;
        assert(net_run(&context, x, w, y) == ONNX2CPP_OK);"""
    execute(build(generated, body))


def test_bad_index():
    body = """
        static net_model model;
        const int64_t good[] = {2, -3}, high[] = {0, 3}, low[] = {-4, 0};
        float y[2];
        assert(model.run(good, y) == ONNX2CPP_OK && y[0] == 30 && y[1] == 10);
        assert(model.run(high, y) == ONNX2CPP_BAD_INDEX && model.run(low, y) == ONNX2CPP_BAD_INDEX);"""
    execute(build(Generated(write_model(LOOKUP), "net"), body, CPP11))


@pytest.mark.parametrize("emit", ["cpp", "object"])
def test_cpu_without_the_instructions(emit):
    if not runs_here("x86-64-v2"):
        pytest.skip("needs an x86 machine")
    emulator = find_program("qemu-x86_64")
    generated = Generated(write_model(DENSE), "net", "--target", "x86-64-v3", "--emit", emit)
    body = """
        static net_model model;
        float x[3] = {0}, y[2];
        assert(model.run(x, y) == ONNX2CPP_UNSUPPORTED_CPU);"""
    execute(emulator, "-cpu", "Nehalem", build(generated, body, CPP11))


def test_profiling_hook():
    generated = Generated(write_model(CONVOLUTION), "net", "--profile")
    hook = 'static void hook(void* user, int32_t layer) { fprintf((FILE*)user, "%d ", (int)layer); }'
    body = """
        static float x[NET_INPUT_X_ELEMENTS], w[NET_INPUT_W_ELEMENTS], y[NET_OUTPUT_Y_ELEMENTS];
        onnx2cpp_context context = {0};
        context.workspace = WORKSPACE;
        assert(net_run(&context, x, w, y) == ONNX2CPP_OK);
        context.profile = hook;
        context.user = stdout;
        assert(net_run(&context, x, w, y) == ONNX2CPP_OK);
        printf("%d", NET_LAYER_COUNT);"""
    *layers, last, count = map(int, execute(build(generated, body, before=hook)).stdout.split())
    assert count == len(generated.manifest["layers"])
    assert (set(layers), last) == (set(range(count)), -1)


def assert_header_compiles(compiler, folder):
    Path("use.txt").write_text(PRELUDE.replace("#include <complex.h>\n", ""))
    for language in (C99, CPP11, ["-x", "c", "-std=gnu99"]):
        execute(compiler, *language, *STRICT, "-I", folder, "-fsyntax-only", "use.txt")


@pytest.mark.parametrize(
    "build_case", [names.names_are_keywords, names.names_collide_when_sanitised, names.names_need_escaping]
)
def test_awkward_names(compiler, build_case):
    case = build_case(Builder("names"))
    write_case(case, Path("case"))
    outputs = [name for node in case.model.graph.node for name in node.output]
    generated = Generated(
        "case/model.onnx", "net", *(word for name in outputs for word in ("--output", name))
    )
    assert [port["name"] for port in generated.manifest["inputs"]] == list(case.feeds)
    assert [port["name"] for port in generated.manifest["outputs"]] == outputs
    assert_header_compiles(compiler, "net")


@pytest.mark.parametrize(
    "name",
    [
        "context",
        "dims",
        "status",
        "slots",
        "outputs",
        "net_invoke",
        "net_dims",
        "onnx2cpp_status",
        "int64_t",
        "linux",
        "stdout",
        "NULL",
        "",
        "x" * 999,
    ],
    ids=lambda name: name[:16],
)
def test_names_that_the_header_uses(name):
    def edit(graph):
        rename_tensors(x=name or "???/")(graph)
        graph.input[0].type.tensor_type.shape.dim[0].dim_param = name or "\\"

    Generated(write_model(SEQUENCE, edit=edit), "net", "--shape", f"{name or '???/'}=1..4x2")
    assert_header_compiles(HOST_CXX, "net")


@pytest.mark.parametrize("stem", ["features", "math", "time"])
def test_model_named_like_a_system_header(stem):
    onnx2cpp(write_model(DENSE, f"{stem}.onnx"), "-o", "out", "--target", "generic")
    Path("use.cpp").write_text(f'#include <cmath>\n#include <ctime>\n#include "{stem}_model.h"\n')
    execute(HOST_CXX, "-I", "out", "-fsyntax-only", "use.cpp", *Path("out").glob("*.cpp"))


def test_name_that_is_not_utf8():
    model = write_model(DENSE, edit=rename_tensors(x="caf@"))
    model.write_bytes(model.read_bytes().replace(b"caf@", b"caf\xe9"))
    assert Generated(model, "net").manifest["inputs"][0]["name"] == "caf\ufffd"
    assert_header_compiles(HOST_CXX, "net")


def test_every_element_type_and_no_inputs(compiler):
    types = [
        "float16",
        "bfloat16",
        "double",
        "bool",
        "int8",
        "uint8",
        "int16",
        "uint16",
        "int32",
        "uint32",
        "int64",
        "uint64",
    ]
    inputs = ", ".join(f"{name}[2] in_{name}" for name in types)
    outputs = ", ".join(f"{name}[2] out_{name}" for name in types)
    nodes = "\n".join(f"out_{name} = Identity(in_{name})" for name in types)
    Generated(write_model(f"g ({inputs}) => ({outputs}) {{ {nodes} }}"), "types")
    assert_header_compiles(compiler, "types")
    Generated(write_model("g () => (float y) { y = Constant<value_float = 2.0>() }"), "constant")
    assert_header_compiles(compiler, "constant")


@pytest.mark.parametrize("target", ["generic", "native"])
def test_moved_folder_compiles_without_warnings_or_outside_symbols(compiler, target):
    manifest = Generated(write_model(CONVOLUTION), "net", "--target", target).manifest
    sources = Path(shutil.move("net", "a new place")).glob("*.cpp")
    execute(
        compiler,
        "-std=c++11",
        "-O2",
        "-fno-exceptions",
        "-fno-rtti",
        "-fno-stack-protector",
        *STRICT,
        "-c",
        *sources,
    )
    assert_self_contained(list(Path().glob("*.o")), manifest)


def test_object_has_no_outside_symbols():
    generated = Generated(write_model(CONVOLUTION), "net", "--emit", "object")
    assert_self_contained(generated.files(".o"), generated.manifest)


def test_manifest_lists_float64_functions():
    generated = Generated(
        write_model("g (double[3] x) => (double[3] y) { y = Exp(x) }"), "net", "--emit", "object"
    )
    assert "exp" in generated.manifest["outside_symbols"]
    assert_self_contained(generated.files(".o"), generated.manifest)


def assert_self_contained(objects, manifest):
    def symbols(*options):
        return set(execute(find_program("nm"), "--format=just-symbols", *options, *objects).stdout.split())

    exported = symbols("--defined-only", "--extern-only")
    assert "net_invoke" in exported
    assert exported <= {"net_invoke", "net_weights"}
    allowed = {"memcpy", "memset", "memmove", "_GLOBAL_OFFSET_TABLE_", *manifest["outside_symbols"]}
    assert symbols("-u") - exported <= allowed


def test_manifest():
    onnx2cpp(
        write_model(SEQUENCE, edit=rename_tensors(x="input:0")),
        "--dim",
        "frames=1..49",
        "--target",
        "generic",
    )
    manifest = json.loads(Path("net/net.json").read_text())
    frames, derived = manifest["dims"]
    assert (manifest["name"], manifest["target"], manifest["state_bytes"]) == ("net", "generic", 0)
    assert manifest["inputs"] == [
        {"name": "input:0", "identifier": "input_0", "type": "float32", "shape": ["frames", 2], "bytes": 392}
    ]
    assert [port["shape"] for port in manifest["outputs"]] == [["frames"], [derived["name"], 2]]
    assert [(dim["min"], dim["max"], dim["from_caller"]) for dim in (frames, derived)] == [
        (1, 49, True),
        (2, 98, False),
    ]
    header = Path("net/net.h").read_text()
    for field in ("workspace_bytes", "weight_bytes"):
        assert f"#define NET_{field.upper()} {manifest[field]}\n" in header
