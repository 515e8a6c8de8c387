"""Each way to get onnx2cpp, outside the checkout, with the system's tools and nothing but PATH."""

import re
import shutil
import sys

import pytest

from command import ONNX2CPP, ROOT, execute, find_program

FIND_PACKAGE = "find_package(onnx2cpp REQUIRED)"
FETCH = """include(FetchContent)
FetchContent_Declare(onnx2cpp GIT_REPOSITORY "{url}" GIT_TAG main)
FetchContent_MakeAvailable(onnx2cpp)"""
PROJECT = """cmake_minimum_required(VERSION 3.21)
project(app C)
add_executable(app main.c)
{get}
onnx2cpp_add_model(classifier MODEL model.onnx)
target_link_libraries(app PRIVATE classifier)
"""
# The real script takes many minutes to build the command. test_dev.py tests how it starts.
DEV = f"""#!/bin/sh
[ "$*" = build ] && [ -z "$CC$CFLAGS" ] || exit 1
mkdir -p "${{0%/*}}/build/bin" && ln -sf "{ONNX2CPP}" "${{0%/*}}/build/bin/onnx2cpp"
"""
SEVEN = ROOT / "samples/digits/images/7.pgm"


def bare(*command, prefix=None, environment=(), **options):
    path = f"{prefix}/bin:/usr/bin:/bin" if prefix else "/usr/bin:/bin"
    find_program(f"/usr/bin/{command[0]}", str(command[0]), f"{prefix}/bin/{command[0]}")
    return execute(*command, env={"PATH": path, **dict(environment)}, **options).stdout


def classify(*program, **options):
    with SEVEN.open() as image:
        return bare(*program, stdin=image, **options)


def build_project(folder, *options, get=FIND_PACKAGE, **settings):
    source = folder / "my app"
    source.mkdir()
    shutil.copy(ROOT / "samples/make/main.c", source)
    shutil.copy(ROOT / "samples/digits/model.onnx", source)
    (source / "CMakeLists.txt").write_text(PROJECT.format(get=get))
    log = bare("cmake", "-B", "build", *options, cwd=source, **settings)
    bare("cmake", "--build", "build", cwd=source)
    return source / "build/app", log


def check_installation(prefix, folder):
    app, _ = build_project(folder, prefix=prefix)
    assert "Prediction: 7," in classify(app)
    assert f"onnx2cpp_DIR:PATH={prefix}/" in (app.parent / "CMakeCache.txt").read_text()
    assert re.fullmatch(r"onnx2cpp \d+\.\d+\.\d+\n", bare("onnx2cpp", "--version", prefix=prefix))
    libraries = [line for line in bare("ldd", prefix / "bin/onnx2cpp").splitlines() if "=>" in line]
    outside = {line.split()[0].split(".so")[0] for line in libraries if str(prefix) not in line}
    assert outside <= {"libc", "libdl", "libm", "libpthread", "librt"}
    assert "Apache License" in (prefix / "share/doc/onnx2cpp/licences/libonnx/LICENSE").read_text()


def test_the_archive(archive, tmp_path):
    check_installation(archive, tmp_path)


def test_the_deb(packages, tmp_path):
    (deb,) = packages.glob("*.deb")
    assert re.fullmatch(r"libc6 \(>= 2\.\d+\)\n", bare("dpkg-deb", "--field", deb, "Depends"))
    bare("dpkg-deb", "--extract", deb, tmp_path / "root")
    check_installation(tmp_path / "root/usr", tmp_path)
    shutil.rmtree(tmp_path / "root")


def test_the_wheel(packages, tmp_path):
    prefix = tmp_path / "venv"
    execute(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    execute(*pip, "install", "--no-index", "--no-cache-dir", *packages.glob("*.whl"))
    check_installation(prefix, tmp_path)
    shutil.rmtree(prefix)


@pytest.fixture
def fetch(tmp_path):
    """The lines that fetch a repository with this checkout's CMake files."""
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "cmake", repository / "cmake")
    shutil.copy(ROOT / "CMakeLists.txt", repository)
    (repository / "dev").write_text(DEV)
    (repository / "dev").chmod(0o755)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "All"]):
        bare(*git, *words)
    return FETCH.format(url=f"file://{repository}")


def test_a_git_url_builds_its_own_command_without_the_projects_toolchain(fetch, tmp_path):
    other = tmp_path / "other/bin/onnx2cpp"
    other.parent.mkdir(parents=True)
    other.write_text("#!/bin/sh\necho onnx2cpp 0.0.0\n")
    other.chmod(0o755)
    settings = {"prefix": tmp_path / "other", "environment": {"CC": "cc", "CFLAGS": "-Os"}}
    app, _ = build_project(tmp_path, get=fetch, **settings)
    assert "Prediction: 7," in classify(app)
    assert (app.parent / "_deps/onnx2cpp-src/build/bin/onnx2cpp").exists()


def test_a_git_url_uses_an_installed_command_of_its_version(fetch, archive, tmp_path):
    app, _ = build_project(tmp_path, get=fetch, prefix=archive)
    assert "Prediction: 7," in classify(app)
    assert not (app.parent / "_deps/onnx2cpp-src/build").exists()


def test_the_archive_cross_builds_for_a_cortex_m(archive, tmp_path):
    find_program("arm-none-eabi-gcc")
    find_program("qemu-system-arm")
    board = ROOT / "samples/cortex_m/board"
    # What a board's vendor would provide.
    memory = bare(board / "run", "--link-flag", "cortex-m4").strip()
    get = f"""{FIND_PACKAGE}
        target_sources(app PRIVATE "{board}/start.c")
        target_link_options(app PRIVATE --specs=rdimon.specs "-T{board}/board.ld" {memory})"""
    toolchain = archive / "share/cmake/onnx2cpp/toolchains/cortex-m.cmake"
    app, log = build_project(tmp_path, "--toolchain", toolchain, get=get, prefix=archive)
    assert "implies the target cortex-m4\n" in log
    assert "Prediction: 7," in classify(board / "run", "cortex-m4", "app", cwd=app.parent)


def test_the_makefile_sample_is_small_and_makes_only_what_is_stale(archive, tmp_path):
    for sample in ("make", "digits"):
        shutil.copytree(archive / "share/onnx2cpp/samples" / sample, tmp_path / sample)
    folder = tmp_path / "make"
    make = ["make", "-C", folder, "LDFLAGS=-static -s"]
    bare(*make, prefix=archive)
    assert "Prediction: 7," in classify(folder / "digits")
    bare(*make, "--question")

    # The same program with a model that does nothing has all the same parts of libc.
    (folder / "nothing.c").write_text("int classifier_invoke(void) { return 0; }")
    bare("cc", "-O2", "-static", "-s", "-Iclassifier", "main.c", "nothing.c", "-o", "nothing", cwd=folder)
    (weights,) = re.findall(r'"weight_bytes": (\d+)', (folder / "classifier/classifier.json").read_text())
    beyond = (folder / "digits").stat().st_size - (folder / "nothing").stat().st_size - int(weights)
    assert 0 < beyond < 50_000


def test_the_manual_page_has_every_option(archive):
    page = archive / "share/man/man1/onnx2cpp.1"
    result = execute(find_program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", page)
    assert result.stderr == ""
    for command in ([], ["inspect"], ["verify"], ["quantize"]):
        options = re.findall(r"^ +(--[a-z-]+)", execute(ONNX2CPP, *command, "--help").stdout, re.MULTILINE)
        assert options and [option for option in options if f"  {option}" not in result.stdout] == []


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("r", ["run", "resnet.onnx"]),
        ("inspect r", ["resnet.onnx"]),
        ("verify resnet.onnx --test", ["--test-data"]),
        ("resnet.onnx --test", []),
        ("resnet.onnx --emit ", ["cpp", "llvm", "object"]),
        ("bench --target generic,x86-64-v3", ["generic,x86-64-v3"]),
        ("resnet.onnx --profile -o r", ["resnet.onnx"]),
        ("resnet.onnx --dim ", []),
    ],
)
def test_bash_completes(archive, tmp_path, line, choices):
    (tmp_path / "resnet.onnx").touch()
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _onnx2cpp "$1" "${!#}"; echo "${COMPREPLY[@]}" """
    words = [archive / "share/bash-completion/completions/onnx2cpp", "onnx2cpp", *line.split(" ")]
    assert bare("bash", "-c", script, *words, prefix=archive, cwd=tmp_path).split() == choices
