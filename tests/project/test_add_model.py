"""onnx2cpp_add_model, as a project outside this one uses it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from command import find_program, table_rows

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["ONNX2CPP_BUILD"])
CMAKE = os.environ["ONNX2CPP_CMAKE"]
MAKE = os.environ["ONNX2CPP_MAKE"]
GENERATING = "Generating code for the model"

MODEL = """
    <ir_version: 8, opset_import: ["": 17]>
    scale (float[n] x, float[1] factor) => (float[n] y) { scaled = Mul(x, factor)  y = Neg(scaled) }"""
KEYWORDS = "MODEL scale.onnx DIMS n=2 CONSTS factor=factor.npy"
# Valid as C and as C++.
MAIN = """
#include <stdio.h>
#include "scale.h"
static char workspace[SCALE_WORKSPACE_BYTES + 1] __attribute__((aligned(64)));
int main(void) {
  onnx2cpp_context context = {workspace};
  float x[2] = {1, 2}, y[2];
  if (scale_run(&context, x, y) != ONNX2CPP_OK) return 1;
  printf("%g %g", y[0], y[1]);
  return 0;
}
"""
TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER "{compiler}")
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)
"""
SUBDIRECTORY = f'add_subdirectory("{ROOT}" onnx2cpp)'


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    run(CMAKE, "--install", BUILD, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


@pytest.fixture
def cross(tmp_path):
    find_program("qemu-aarch64")
    (tmp_path / "toolchain.cmake").write_text(
        TOOLCHAIN.format(compiler=find_program("aarch64-linux-gnu-g++"))
    )
    return f"--toolchain={tmp_path / 'toolchain.cmake'}"


class Project:
    def __init__(self, folder, keywords=KEYWORDS, get="find_package(onnx2cpp REQUIRED)", language="CXX"):
        self.source = folder / "my project"
        self.binary = self.source / "build"
        self.generated = self.binary / "onnx2cpp_models/model"
        self.source.mkdir()
        main = "main.c" if language == "C" else "main.cpp"
        (self.source / main).write_text(MAIN)
        onnx.save(onnx.parser.parse_model(MODEL), self.source / "scale.onnx")
        np.save(self.source / "factor.npy", np.float32([3]))
        (self.source / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.21)
            project(outside {language})
            {get}
            onnx2cpp_add_model(model NAME scale {keywords})
            add_executable(app {main})
            target_link_libraries(app PRIVATE model)""")

    def configure(self, *options):
        run(CMAKE, "-S", self.source, "-B", self.binary, f"-DCMAKE_MAKE_PROGRAM={MAKE}", *options)
        return self

    def build(self, *options):
        return run(CMAKE, "--build", self.binary, "--verbose", *options)

    def answer(self, *emulator):
        self.build()
        return run(*emulator, self.binary / "app")

    def regenerates(self):
        return GENERATING in run(CMAKE, "--build", self.binary)

    def manifest(self):
        return json.loads((self.generated / "scale.json").read_text())


def test_the_sample_builds_against_an_installation(tmp_path, prefix):
    sample = ROOT / "samples/digits"
    run(CMAKE, "-S", sample, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    log = run(CMAKE, "--build", tmp_path, "--verbose")
    (compile_line,) = (line for line in log.splitlines() if " -c " in line and "classifier.cpp" in line)
    assert " -O2 " in compile_line
    assert "Prediction: 4," in run(tmp_path / "digits", sample / "images/4.pgm")


@pytest.mark.parametrize(("target", "languages"), [("opencl", "CXX"), ("cuda", "CXX CUDA")])
def test_gpu_targets(tmp_path, prefix, target, languages):
    if target == "cuda":
        find_program("nvcc")
    project = Project(tmp_path, f"{KEYWORDS} TARGET {target}", language=languages)
    # Whether there is a device is for other tests.
    (project.source / "main.cpp").write_text(
        '#include "scale.h"\nint main() { return scale_model().create() % ONNX2CPP_NO_DEVICE; }'
    )
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}").answer()
    assert project.manifest()["target"] == target


def test_a_bundled_installation_has_the_licences(prefix):
    licences = prefix / "share/doc/onnx2cpp/licences"
    assert licences.exists() == (prefix / "lib/onnx2cpp").exists()
    if licences.exists():
        packages = {row[0] for row in table_rows((licences / "README.md").read_text())}
        assert {"cli11", "fmt", "libonnx", "libprotobuf", "libstdcxx", "nlohmann_json"} <= packages
        assert "cmake" not in packages
        assert all(any((licences / package).iterdir()) for package in packages)
        assert "Apache License" in (licences / "libonnx/LICENSE").read_text()


def test_every_option_has_a_documented_keyword(tmp_path, prefix):
    options = set(
        re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", run(prefix / "bin/onnx2cpp", "--help"), re.MULTILINE)
    )
    options -= {"--help", "--version", "--dump-after", "--check"}
    assert {"--dim", "--target"} <= options
    keywords = re.findall(r"(?:^\| |, )`([A-Z_]+)[ `]", (ROOT / "docs/cmake.md").read_text(), re.MULTILINE)
    special = {"NAME": "", "EMIT": "EMIT object", "MODEL": "MODEL scale.onnx"}
    special |= {flag: flag for flag in ("PROFILE", "SELF_TEST")}
    project = Project(tmp_path, " ".join(special.get(word, f"{word} x") for word in keywords), language="C")
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    rules = "".join(file.read_text() for file in project.binary.rglob("build.[nm][ia]*"))
    assert options - set(re.findall(r"--[a-z-]+", rules)) == set()


def test_self_test(tmp_path, prefix):
    project = Project(tmp_path, f"{KEYWORDS} SELF_TEST INPUTS x=x.npy", language="C")
    np.save(project.source / "x.npy", np.float32([5, 6]))
    (project.source / "main.c").write_text(
        MAIN.replace("scale_run(&context, x, y)", "scale_run(&context, x, y) | scale_self_test(&context)")
    )
    assert project.configure(f"-DCMAKE_PREFIX_PATH={prefix}").answer() == "-3 -6"
    np.save(project.source / "x.npy", np.float32([7, 8]))
    assert project.regenerates()


def test_regenerates_when_the_model_a_constant_or_the_command_changes(tmp_path, prefix):
    project = Project(tmp_path).configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    assert project.answer() == "-3 -6"
    project.configure()
    assert not project.regenerates()

    onnx.save(onnx.parser.parse_model(MODEL.replace("Neg", "Abs")), project.source / "scale.onnx")
    assert project.answer() == "3 6"
    np.save(project.source / "factor.npy", np.float32([5]))
    assert project.answer() == "5 10"
    (prefix / "bin/onnx2cpp").touch()
    assert project.regenerates()
    assert not project.regenerates()

    project.build("--target", "clean")
    assert project.answer() == "5 10"


@pytest.mark.parametrize(("generator", "make"), [("Ninja", "ninja"), ("Unix Makefiles", "make")])
def test_several_models_follow_their_external_data_and_options(tmp_path, prefix, generator, make):
    def save(name, factor, **options):
        model = onnx.parser.parse_model(MODEL.replace(", float[1] factor", ""))
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([factor]), "factor"))
        onnx.save(model, project.source / name, size_threshold=0, **options)

    def regenerated():
        return re.findall(rf"{GENERATING} (\w+)", run(CMAKE, "--build", project.binary))

    more = """onnx2cpp_add_model(other MODEL "an other.onnx" DIMS n=${N})
        target_link_libraries(model INTERFACE other"""
    project = Project(tmp_path, f"MODEL scale.onnx DIMS n=2)\n{more}", language="C")
    data = project.source / "the #1 $weights.bin"
    save("scale.onnx", 3, save_as_external_data=True, location=data.name)
    save("an other.onnx", 1)
    tools = [f"-G{generator}", f"-DCMAKE_MAKE_PROGRAM={find_program(make)}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    assert project.configure(*tools, "-DN=1").answer() == "-3 -6"
    assert not re.search("Generating|Building|Linking", run(CMAKE, "--build", project.binary))

    np.float32([7]).tofile(data)
    assert regenerated() == ["scale"]
    assert project.answer() == "-7 -14"
    project.configure(*tools, "-DN=2")
    assert regenerated() == ["other"]
    data.unlink()
    save("scale.onnx", 2)
    assert project.answer() == "-2 -4"
    assert regenerated() == []


def test_a_model_that_the_build_makes_links_into_a_shared_library(tmp_path, prefix):
    get = """find_package(onnx2cpp REQUIRED)
        set(made ${CMAKE_BINARY_DIR}/made.onnx)
        add_custom_command(OUTPUT ${made}
          COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/scale.onnx ${made})
        add_library(shared SHARED main.cpp)
        target_link_libraries(shared PRIVATE model)"""
    project = Project(tmp_path, KEYWORDS.replace("scale.onnx", "${made}"), get)
    assert project.configure(f"-DCMAKE_PREFIX_PATH={prefix}").answer() == "-3 -6"
    assert "scale_invoke" in run("nm", "--defined-only", project.binary / "libshared.so")


def test_keywords_reach_the_command_from_a_project_in_c(tmp_path, prefix):
    keywords = "MODEL scale.onnx SHAPES x=2 CONSTS factor=4 OUTPUTS scaled TARGET generic TILE_ROWS 1"
    project = Project(tmp_path, f"{keywords} PROFILE THREADS 2", language="C")
    assert "--profile" in project.configure(f"-DCMAKE_PREFIX_PATH={prefix}").build()
    assert project.answer() == "4 8"
    assert (project.manifest()["target"], project.manifest()["threads"]) == ("generic", 2)


def test_a_subdirectory_uses_a_given_command(tmp_path):
    project = Project(tmp_path, get=SUBDIRECTORY).configure(f"-DONNX2CPP_EXECUTABLE={BUILD}/bin/onnx2cpp")
    assert project.answer() == "-3 -6"
    assert not (project.binary / "onnx2cpp/compiler").exists()


@pytest.mark.parametrize(
    ("emit", "flags", "target"),
    [
        ("cpp", "", "aarch64"),
        ("object", "-mcpu=cortex-a76", "cortex-a76"),
        ("cpp", "-march=armv8-a", "aarch64"),
    ],
)
def test_a_cross_build_takes_its_target_from_the_toolchain(tmp_path, prefix, cross, emit, flags, target):
    project = Project(tmp_path, f"{KEYWORDS} EMIT {emit}")
    project.configure(cross, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={flags}")
    assert project.answer("qemu-aarch64") == "-3 -6"
    assert project.manifest()["target"] == target


@pytest.mark.parametrize(
    ("triple", "settings", "target"),
    [
        ("aarch64-none-linux-android21", "-DANDROID_ABI=arm64-v8a", "aarch64"),
        ("aarch64-none-linux-android21", "-DCMAKE_C_FLAGS=-march=armv8.2-a+dotprod", "cortex-a76"),
        ("armv7-none-linux-androideabi21", "-DANDROID_ABI=armeabi-v7a", "generic"),
        (
            "armv7-none-linux-androideabi21",
            "-DCMAKE_C_FLAGS=-mfpu=neon-vfpv4 -mfloat-abi=softfp",
            "cortex-a7",
        ),
        ("x86_64-none-linux-android21", "-DANDROID_ABI=x86_64", "x86-64-v2"),
        ("i686-none-linux-android21", "-DCMAKE_C_FLAGS=-msse4.2", "generic"),
        ("x86_64-linux-gnu", "-DCMAKE_C_FLAGS=-march=skylake", "x86-64-v3"),
    ],
)
def test_a_clang_toolchain_implies_a_target(tmp_path, prefix, triple, settings, target):
    options = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={find_program('clang-22', 'clang')}"]
    options += [f"-DCMAKE_C_COMPILER_TARGET={triple}", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    project = Project(tmp_path, language="C").configure(f"-DCMAKE_PREFIX_PATH={prefix}", settings, *options)
    assert f"--triple={triple}" in project.build("--target", "model")
    assert project.manifest()["target"] == target


@pytest.mark.parametrize(("cpu", "digit"), [("cortex-m4", 2), ("cortex-m55", 7)])
def test_the_bare_metal_sample_runs(tmp_path, prefix, cpu, digit):
    find_program("arm-none-eabi-g++")
    find_program("qemu-system-arm")
    package, image = prefix / "share/cmake/onnx2cpp", ROOT / f"samples/digits/images/{digit}.pgm"
    options = [f"--toolchain={package}/toolchains/cortex-m.cmake", f"-Donnx2cpp_DIR={package}"]
    options += [f"-DCMAKE_MAKE_PROGRAM={MAKE}", f"-DONNX2CPP_CPU={cpu}", f"-DIMAGE={image}"]
    assert f"implies the target {cpu}\n" in run(
        CMAKE, "-S", ROOT / "samples/cortex_m", "-B", tmp_path, *options
    )
    assert f"Prediction: {digit}," in run(CMAKE, "--build", tmp_path, "--target", "run")


@pytest.mark.parametrize(
    ("system", "compiler", "emulator", "target"),
    [
        ("aarch64", "aarch64-linux-gnu-g++", "qemu-aarch64", "aarch64"),
        ("armv7", "arm-linux-gnueabihf-g++", "qemu-arm", "cortex-a7"),
    ],
)
def test_the_sample_runs_on_arm_linux(tmp_path, system, compiler, emulator, target):
    """Configured as `./dev demo` does it."""
    find_program(compiler)
    find_program(emulator)
    options = [f"--toolchain={ROOT}/cmake/toolchains/{system}-linux.cmake", f"-DCMAKE_MAKE_PROGRAM={MAKE}"]
    options += [f"-Donnx2cpp_DIR={ROOT}/cmake", f"-DONNX2CPP_EXECUTABLE={BUILD}/bin/onnx2cpp"]
    log = run(CMAKE, "-S", ROOT / "samples/digits", "-B", tmp_path, *options)
    assert f"implies the target {target}\n" in log
    assert "Prediction: 2," in run(CMAKE, "--build", tmp_path, "--target", "run")


@pytest.mark.parametrize(
    ("flags", "target", "float_abi"),
    [
        ("-mcpu=cortex-m0plus", "cortex-m0", "soft"),
        ("-mcpu=cortex-m33+nodsp -mfloat-abi=softfp", "cortex-m3", "soft"),
        ("-mcpu=cortex-m7 -mfloat-abi=softfp", "cortex-m7", "softfp"),
        ("-mcpu=cortex-m55+nomve -mfloat-abi=hard", "cortex-m4", "hard"),
    ],
)
def test_a_cortex_m_gets_only_what_its_flags_allow(tmp_path, prefix, flags, target, float_abi):
    find_program("arm-none-eabi-gcc")
    toolchain = f"--toolchain={prefix}/share/cmake/onnx2cpp/toolchains/cortex-m.cmake"
    project = Project(tmp_path, f"{KEYWORDS} EMIT object", language="C")
    project.configure(toolchain, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS=-mthumb {flags}")
    assert re.search(rf"--float-abi={float_abi}\b", project.build("--target", "model"))
    assert project.manifest()["target"] == target


def test_a_cross_build_of_a_subdirectory_finds_the_command_on_the_path(tmp_path, cross, monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    project = Project(tmp_path, f"{KEYWORDS} TARGET generic EMIT object", get=SUBDIRECTORY).configure(cross)
    assert project.answer("qemu-aarch64") == "-3 -6"


@pytest.mark.parametrize(
    ("keywords", "options", "message"),
    [
        ("DIMS n=2", [], "give the ONNX file after MODEL"),
        ("MODEL scale.onnx DIM n=2", [], "unknown arguments: DIM"),
        (f"{KEYWORDS} TARGET", [], "give a value after TARGET"),
        ("MODEL absent.onnx", [], "absent.onnx: there is no such file"),
        ("MODEL scale.onnx", [], "--dim n="),
        (f"{KEYWORDS} TARGET z80", [], 'target "z80"'),
        (f"{KEYWORDS} OPTIMIZE rom", [], "--optimize: rom"),
        (f"{KEYWORDS} EMIT llvm", [], "EMIT must be cpp or object"),
        (f"{KEYWORDS} TARGET native", ["-DCMAKE_SYSTEM_NAME=Linux"], "TARGET native is the build machine"),
    ],
)
def test_wrong_use_stops_the_configuration(tmp_path, prefix, keywords, options, message):
    with pytest.raises(AssertionError, match=message):
        Project(tmp_path, keywords).configure(f"-DCMAKE_PREFIX_PATH={prefix}", *options)
