"""Generated code under other compilers, flags and systems. Its self-test says whether it is right.

ctest takes one small model and a few settings, and leaves out the tests under Wine, which is slow to install
and start. `./dev portable` takes all tests and settings, and any models.
"""

import functools
import itertools
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

import corpus
from command import Generated, execute, find_folder, find_program, onnx2cpp, runs_here, write_model
from program import HOST_CXX, STRICT, cross_toolchain

HERE = Path(__file__).resolve().parent / "portable"
MODELS = os.environ.get("ONNX2CPP_PORTABLE_MODELS", "").split()
X86 = ["generic", "x86-64-v2", "x86-64-v3", "icelake-server"]

SAMPLER = """sampler (float[1, 3, rows, 11] x, uint8[5, 24] codes) => (float[1, 9, ?, 5] y, uint8[5, 19] z)
<float scale = {0.02}, uint8 middle = {128}, int8 zero = {0}, float wide = {0.9}> {
    c = Conv<pads = [1, 1, 1, 1]>(x, kernel)
    t = Tanh(c)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(t)
    s = Softmax<axis = 1>(p)
    y = Sqrt(s)
    z = QLinearMatMul(codes, scale, middle, matrix, scale, zero, wide, middle)
}"""


def cases(few, *choices):
    return list(itertools.product(*choices)) if MODELS else few


def add_weights(graph):
    random = np.random.default_rng(0)
    graph.initializer.append(
        numpy_helper.from_array(random.normal(0, 0.3, (9, 3, 3, 3)).astype("f4"), "kernel")
    )
    graph.initializer.append(numpy_helper.from_array(random.integers(-127, 128, (24, 19), np.int8), "matrix"))


@pytest.fixture(scope="module", params=MODELS or ["sampler"])
def generate(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    if request.param == "sampler":
        path, shapes = write_model(SAMPLER, folder / "net.onnx", add_weights), ["--dim", "rows=2..30"]
    else:
        model = corpus.Model(find_folder("ONNX2CPP_MODELS") / request.param)
        path = model.path
        shapes = [
            f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in model.about["shapes"].items()
        ]
    numbers = itertools.count()

    @functools.cache
    def generated(target, *options, name="net"):
        words = "--self-test", "--target", target, *shapes, *options
        return Generated(path, folder / str(next(numbers)), *words, name=name)

    return generated


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Runs a Windows program, in a Windows of its own."""
    loader = find_program("wine64", "/usr/lib/wine/wine64", "wine")
    prefix = tmp_path_factory.mktemp("wine")
    settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    yield lambda program: execute(loader, program, env=os.environ | settings)
    execute(
        find_program("wineserver", "/usr/lib/wine/wineserver"), "-k", env=os.environ | settings, status=None
    )
    shutil.rmtree(prefix, ignore_errors=True)


def clang(*flags):
    return (find_program("clang++-22", "clang++"), *flags)


def mingw(*flags):
    return (find_program("x86_64-w64-mingw32-g++"), *flags)


def require_cpu(target):
    if not runs_here(target):
        pytest.skip(f"this CPU cannot run {target}")


def objects_of(generated, *compiler):
    if sources := generated.files(".cpp"):
        execute(*compiler, *STRICT, "-c", *sources)
    return generated.files(".o") + [f"{source.stem}.o" for source in sources]


def main_for(generated):
    return "-I", generated.folder, "-x", "c", HERE / "main.c", "-x", "none"


def symbols(option, files):
    listed = execute(find_program("llvm-nm-22", "llvm-nm"), "--just-symbol-name", option, *files).stdout
    return {line for line in listed.splitlines() if line and not line.endswith(":")}


def assert_needs_little(generated, files, helpers="", prefix=""):
    """`helpers` matches those of the compiler. `prefix` starts the name of a C function."""
    allowed = ["memcpy", "memset", "memmove", *generated.manifest["outside_symbols"]]
    defined = symbols("--defined-only", files)
    assert f"{prefix}net_invoke" in defined
    needed = symbols("--undefined-only", files) - defined - {prefix + name for name in allowed}
    assert {name for name in needed if not re.fullmatch(f"_GLOBAL_OFFSET_TABLE_|{helpers}", name)} == set()


LEVELS = ["c++11 -O0", "c++14 -Os", "c++17 -O3", "c++20 -O2", "c++23 -O3 -march=native"]


@pytest.mark.parametrize(
    ("compiler", "target", "level"),
    cases(
        [
            ("gcc", "generic", "c++23 -O3 -march=native"),
            ("gcc", "x86-64-v3", "c++11 -O0"),
            ("clang", "generic", "c++14 -Os"),
            ("clang", "x86-64-v2", "c++23 -O3"),
        ],
        ["gcc", "clang"],
        X86,
        LEVELS,
    ),
)
def test_standards_and_levels(generate, compiler, target, level):
    require_cpu(target)
    generated, flags = generate(target), f"-std={level}".split()
    command = (HOST_CXX, *flags) if compiler == "gcc" else clang(*flags)
    objects = objects_of(generated, *command)
    assert_needs_little(generated, objects)
    execute(*command, *STRICT, "-I", generated.folder, "-x", "c++", HERE / "main.c", "-x", "none", *objects)
    execute("./a.out")


@pytest.mark.parametrize(
    ("target", "level"), cases([("x86-64-v3", "-O2")], X86, ["-O0", "-Os", "-O2", "-O3"])
)
def test_mingw_under_wine(generate, wine, target, level):
    require_cpu(target)
    generated = generate(target, "--threads", 2)
    objects = objects_of(generated, *mingw(level))
    assert_needs_little(generated, objects, "___chkstk_ms")
    execute(*mingw("-static", "-DTHREADS=2"), *STRICT, *main_for(generated), *objects)
    wine("a.exe")


def objects_for_windows(generate, target, route):
    """`route` is a level of clang-cl's, or the end of a triple for `--emit object`."""
    if route in ("gnu", "msvc"):
        generated = generate(target, "--emit", "object", "--triple", f"x86_64-pc-windows-{route}")
        return generated, generated.files(".o")
    generated = generate(target, "--weights-section", ".model")
    flags = "/c", route, "/W4", "/WX", "/GS-", "/Zl", "/clang:-ffreestanding"
    execute(find_program("clang-cl-22", "clang-cl"), *flags, "--", *generated.files(".cpp"))
    return generated, list(Path().glob("*.obj"))


WINDOWS = cases([("x86-64-v3", "msvc"), ("x86-64-v3", "/O2")], X86, ["gnu", "msvc", "/Od", "/O2"])


@pytest.mark.parametrize(("target", "route"), WINDOWS)
def test_objects_for_windows(generate, target, route):
    assert_needs_little(*objects_for_windows(generate, target, route), "__chkstk|___chkstk_ms|_fltused")


@pytest.mark.parametrize(("target", "route"), WINDOWS)
def test_objects_under_wine(generate, wine, target, route):
    require_cpu(target)
    generated, objects = objects_for_windows(generate, target, route)
    Path("fltused.c").write_text("int _fltused;")
    helpers = "-x", "c", "fltused.c", "-x", "none", "-Wl,-u,___chkstk_ms,--defsym,__chkstk=___chkstk_ms"
    execute(*mingw("-static"), *main_for(generated), *objects, *helpers)
    wine("a.exe")


@pytest.mark.parametrize("target", X86 if MODELS else ["x86-64-v3"])
def test_the_path_for_visual_studio_under_wine(generate, wine, target):
    require_cpu(target)
    generated = generate(target)
    march = [] if target == "generic" else [f"-march={target}"]
    # GCC's own intrinsics use uninitialized vectors, and the stub excuses that only when it sees GCC.
    quiet = "-Wno-unknown-pragmas", "-Wno-uninitialized", "-Wno-maybe-uninitialized"
    shim = "-std=c++14", "-O1", "-include", HERE / "as_msvc.h", *quiet, *march
    execute(*mingw("-static"), *main_for(generated), *objects_of(generated, *mingw(*shim)))
    wine("a.exe")


def test_weights_keep_to_visual_studios_limits():
    def edit(graph):
        """The first has no zero at which a literal could end."""
        for name, values in (
            ("a", 1 + np.arange(70000).astype(np.uint8) // 2),
            ("b", np.arange(70000).astype(np.uint8)),
        ):
            graph.initializer.append(numpy_helper.from_array(values, name))

    text = "g (uint8[70000] x) => (uint8[70000] y) { sum = Add(x, a)\ny = Mul(sum, b) }"
    generated = Generated(write_model(text, edit=edit), "net", "--target", "generic")
    source = (generated.folder / "net_weights.cpp").read_text()
    parts = [int(size) for size in re.findall(r"part\d+\[(\d+)\]", source)]
    assert sum(parts) >= 140000
    assert max(parts) <= 65535
    assert max(map(len, source.splitlines())) < 2048
    assert max(map(int, re.findall(r"alignas\((\d+)\)", source))) <= 8192


ARM64_ANDROID, ARMV7_ANDROID = "aarch64-linux-android24", "armv7a-linux-androideabi24"


def generate_for(generate, target, triple, emit):
    return generate(target, *(["--emit", "object", "--triple", triple] if emit == "object" else []))


def freestanding(triple, *flags):
    return clang(f"--target={triple}", "-O2", "-ffreestanding", "-nostdlibinc", *flags)


def run_without_libraries(generated, compiler, objects, emulator):
    start = "-x", "c", HERE / "start.c", "-x", "none"
    execute(*compiler, "-fuse-ld=lld", "-static", "-nostdlib", *main_for(generated), *start, *objects)
    execute(find_program(emulator), "./a.out")


@pytest.mark.parametrize("emit", ["cpp", "object"])
@pytest.mark.parametrize(
    ("triple", "target", "flags"),
    [
        (ARM64_ANDROID, "cortex-a76,aarch64", []),
        (ARMV7_ANDROID, "cortex-a7", ["-mthumb", "-mfloat-abi=softfp", "-mfpu=neon-vfpv4"]),
        *cases([], [ARMV7_ANDROID], ["generic"], [["-mthumb", "-mfloat-abi=softfp"]]),
    ],
)
def test_android(generate, triple, target, flags, emit):
    generated, compiler = generate_for(generate, target, triple, emit), freestanding(triple, "-fPIC", *flags)
    objects = objects_of(generated, *compiler)
    execute(*compiler, "-fuse-ld=lld", "-shared", "-nostdlib", *objects, "-o", "libnet.so")
    assert_needs_little(generated, ["libnet.so"], r"__aeabi_\w+")
    if triple == ARM64_ANDROID:
        run_without_libraries(generated, compiler, objects, "qemu-aarch64")


@pytest.mark.parametrize(
    ("triple", "target", "emit"),
    cases(
        [("arm64-apple-macos11", "cortex-a76", "object"), ("arm64-apple-ios13", "aarch64", "cpp")],
        ["arm64-apple-macos11", "arm64-apple-ios13"],
        ["aarch64", "cortex-a76"],
        ["cpp", "object"],
    ),
)
def test_apple(generate, triple, target, emit):
    generated = generate_for(generate, target, triple, emit)
    objects = objects_of(generated, *freestanding(triple))
    assert_needs_little(generated, objects, "_bzero|_memset_pattern16|___stack_chk_(fail|guard)", prefix="_")
    # Only Linux lets a program read the CPU's registers of features.
    assert (
        "mrs" not in execute(find_program("llvm-objdump-22", "llvm-objdump"), "-d", *objects).stdout.split()
    )


def test_sections_of_apples_objects(generate):
    options = "--emit", "object", "--triple", "arm64-apple-macos11", "--weights-section"
    objects = generate("aarch64", *options, "__TEXT,__model").files(".o")
    assert "__model" in execute(find_program("llvm-objdump-22", "llvm-objdump"), "-h", *objects).stdout
    model = write_model(SAMPLER, edit=add_weights)
    message = onnx2cpp(model, "--dim", "rows=4", "--target", "aarch64", *options, ".model", status=2).stderr
    assert "--weights-section" in message


def test_riscv32(generate):
    generated = generate("generic")
    soft = objects_of(generated, *freestanding("riscv32-unknown-elf", "-march=rv32imc"))
    assert_needs_little(generated, soft, r"__[a-z]+[sd][fi]\w*")
    compiler = freestanding("riscv32-unknown-elf", "-march=rv32imafdc", "-mabi=ilp32d")
    run_without_libraries(generated, compiler, objects_of(generated, *compiler), "qemu-riscv32")


@pytest.mark.parametrize(("triple", "reason"), [("avr", "32 bits"), ("powerpc-linux-gnu", "little-endian")])
def test_cpus_that_would_get_wrong_results_are_refused(generate, triple, reason):
    source = generate("generic").folder / "net.cpp"
    assert reason in execute(*freestanding(triple), "-fsyntax-only", source, status=1).stderr


SKETCH = """#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define abs(x) ((x) > 0 ? (x) : -(x))
#define bit(b) (1UL << (b))
#define word(...) makeWord(__VA_ARGS__)
#define INPUT 0
#define OUTPUT 1
typedef unsigned char byte;
typedef unsigned word;
#include "src/net/net.h"
#include "src/other/other.h"
static net_model net;
static other_model other;
int main() { return net.self_test() | other.self_test(); }
"""


def test_a_project_that_compiles_every_source_in_its_folder(generate):
    """As Arduino's does: with its macros and flags, and no include paths."""
    tools = cross_toolchain("cortex-m4")
    for name in ("net", "other"):
        shutil.copytree(generate("cortex-m4", name=name).folder, f"src/{name}")
    Path("sketch.cpp").write_text(SKETCH)
    flags = "-std=gnu++11", "-Os", "-fno-rtti", "-ffunction-sections", "-fdata-sections", "-Wall", "-Werror"
    execute(*tools.compiler, *flags, "-Wdouble-promotion", "-c", *Path().rglob("*.cpp"))
    execute(*tools.linker, *tools.start_up, *Path().glob("*.o"))
    execute(*tools.emulator, "a.out")
