"""What a run may and may not do to its output folder."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from command import DENSE, LOOKUP, ONNX2CPP, execute, onnx2cpp, write_model


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }


def test_folder_and_names_come_from_the_stem():
    onnx2cpp(write_model(DENSE, "2-layer net.v1.onnx"))
    name = "model_2_layer_net_v1"
    listed = json.loads(Path(name, f"{name}.json").read_text())["files"]
    assert {f"{name}.h", f"{name}.cpp", f"{name}_weights.cpp", "onnx2cpp_runtime.h"} <= set(listed)
    assert set(contents(name)) == {*listed, f"{name}.json"}


@pytest.mark.parametrize("emit", ["cpp", "llvm", "object"])
def test_output_is_the_same_from_any_folder_and_locale(emit):
    onnx2cpp(write_model(DENSE), "-o", "first", "--emit", emit)
    Path("elsewhere").mkdir()
    moved = Path(shutil.copy("net.onnx", "elsewhere")).resolve()
    onnx2cpp(
        moved,
        "-o",
        "deep/second",
        "--emit",
        emit,
        cwd="elsewhere",
        env=os.environ | {"LC_ALL": "tr_TR.UTF-8"},
    )
    assert contents("first") == contents("elsewhere/deep/second")


def test_stale_files_go_and_foreign_ones_stay():
    model = write_model(DENSE)
    onnx2cpp(model)
    Path("net/main.cpp").write_text("mine")
    onnx2cpp(model, "--emit", "object")
    onnx2cpp(model, "--emit", "object", "-o", "fresh")
    assert contents("net") == contents("fresh") | {"main.cpp": b"mine"}


@pytest.mark.parametrize("name", ["net.h", "net.cpp", "net.json", "onnx2cpp_runtime.h"])
def test_foreign_file_is_not_overwritten(name):
    Path("net").mkdir()
    mine = '{"name": "net", "files": ["net.h"]}'
    Path("net", name).write_text(mine)
    assert name in onnx2cpp(write_model(DENSE), status=2).stderr
    assert contents("net") == {name: mine.encode()}


def test_foreign_file_stops_a_later_run_before_any_change():
    model = write_model(DENSE)
    onnx2cpp(model)
    Path("net/net.o").write_text("compiled by hand")
    before = contents("net")
    onnx2cpp(model, "--emit", "object", status=2)
    assert contents("net") == before


def test_link_is_not_followed():
    model = write_model(DENSE)
    onnx2cpp(model)
    Path("mine.txt").write_text("mine")
    Path("net/net.h").unlink()
    Path("net/net.h").symlink_to("../mine.txt")
    onnx2cpp(model, status=2)
    assert Path("net/net.h").read_text() == "mine"


def test_manifest_cannot_reach_outside_its_folder():
    model, mine = write_model(DENSE), Path("mine.txt")
    onnx2cpp(model)
    mine.write_text("mine")
    manifest = json.loads(Path("net/net.json").read_text())
    manifest["files"] += ["../mine.txt", str(mine.resolve()), "..", "", 7]
    Path("net/net.json").write_text(json.dumps(manifest))
    onnx2cpp(model)
    assert mine.exists()


def test_bad_model_leaves_earlier_output():
    model = write_model(DENSE)
    onnx2cpp(model)
    before = contents("net")
    model.write_bytes(b"broken")
    onnx2cpp(model, status=3)
    assert contents("net") == before


def with_small_files_only(*arguments):
    return execute("sh", "-c", 'ulimit -f 1; exec "$0" "$@"', ONNX2CPP, *arguments, status=2)


def test_failed_write_leaves_earlier_output():
    onnx2cpp(write_model(DENSE))
    before = contents("net")
    assert "cannot write to net:" in with_small_files_only(write_model(LOOKUP)).stderr
    assert contents("net") == before


def test_failed_write_leaves_earlier_results_of_run():
    model = write_model("g (float[n] x) => (small, large) { small = ReduceSum(x)\n large = Neg(x) }")
    np.save("x.npy", np.ones(2))
    onnx2cpp("run", model, "--input=x=x.npy")
    before = contents("net_outputs")
    np.save("x.npy", np.ones(1000))
    with_small_files_only("run", model, "--input=x=x.npy")
    assert contents("net_outputs") == before


def test_failed_write_leaves_an_earlier_page():
    arguments = ["inspect", write_model(DENSE), "--html", "page.html"]
    onnx2cpp(*arguments)
    before = contents(".")
    assert "--html" in with_small_files_only(*arguments).stderr
    assert contents(".") == before


def signal_while_staging(number, *arguments):
    """Sends it once the hidden folder is there, and waits for the end."""
    with subprocess.Popen([ONNX2CPP, *arguments], stdout=subprocess.DEVNULL) as process:
        while not Path("out/.onnx2cpp-0").exists():
            assert process.poll() is None
        process.send_signal(number)
    assert process.returncode == -number


def test_interrupted_run_leaves_nothing_unfinished():
    model = write_model(DENSE)
    Path("out").mkdir()
    Path("samples").mkdir()
    for number in range(200):
        np.save(f"samples/{number}.npy", np.ones((1, 3)))
    quantize = ["quantize", model, "--calibration=samples", "-o", "out/int8.onnx"]
    signal_while_staging(signal.SIGTERM, *quantize)
    assert contents("out") == {}
    # Nothing can clean up after this one but the next run.
    signal_while_staging(signal.SIGKILL, *quantize)
    onnx2cpp(model, "-o", "out")
    onnx2cpp(model, "-o", "fresh")
    assert contents("out") == contents("fresh")


def test_files_of_a_run_in_progress_are_left_alone():
    Path("net/.onnx2cpp-0").mkdir(parents=True)
    Path("net/.onnx2cpp-0/other.h").touch()
    lock = os.open("net/.onnx2cpp-0", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    onnx2cpp(write_model(DENSE))
    os.close(lock)
    assert Path("net/.onnx2cpp-0/other.h").exists()


def test_folder_is_a_file():
    Path("net").write_text("mine")
    assert "-o" in onnx2cpp(write_model(DENSE), status=2).stderr
    assert Path("net").read_text() == "mine"


def test_models_share_a_folder_and_its_stub():
    onnx2cpp(write_model(DENSE), "-o", "both", "--name", "a")
    first = contents("both")
    Path("both/onnx2cpp_runtime.h").write_text("// An earlier version's")
    onnx2cpp(write_model(LOOKUP), "-o", "both", "--name", "b")
    assert first.items() < contents("both").items()


def test_another_models_file_is_not_overwritten():
    model = write_model(DENSE)
    onnx2cpp(model, "-o", "both", "--name", "a")
    assert "a_weights.cpp" in onnx2cpp(model, "-o", "both", "--name", "a_weights", status=2).stderr


def keep_branches_outside(*locations):
    """A model whose If has a tensor in each branch, in these files."""
    text = """pick (bool which, float[1] x, float[1] gain) => (float[1] y) {
        chosen = If(which) <
            then_branch = first () => (float[1] a) { a = Constant<value = float[1] {1}>() },
            else_branch = second () => (float[1] b) <float[1] c = {2}> { b = Neg(c) }>
        y = Sum(x, chosen, gain)
    }"""

    def edit(graph):
        first, second = (attribute.g for attribute in graph.node[0].attribute)
        for tensor, location in zip(
            (first.node[0].attribute[0].t, second.initializer[0]), locations, strict=True
        ):
            np.float32(tensor.float_data).tofile(location)
            tensor.ClearField("float_data")
            tensor.data_location = tensor.EXTERNAL
            tensor.external_data.add(key="location", value=location)

    return write_model(text, edit=edit)


def test_a_depfile_lists_all_that_was_read():
    np.save("gain.npy", np.float32([3]))
    onnx2cpp(keep_branches_outside("a b.bin", "c.bin"), "--const", "gain=gain.npy", "--depfile", "net/net.d")
    target, *sources = Path("net/net.d").read_text().rstrip().split(" \\\n  ")
    assert target == "net/net.json:"
    assert [Path(source).name for source in sources] == ["net.onnx", "a\\ b.bin", "c.bin", "gain.npy"]


def test_a_model_cannot_put_a_recipe_in_a_depfile():
    result = onnx2cpp(keep_branches_outside("a;b", "c.bin"), "--depfile", "net.d", status=2)
    assert "Make would misread it" in result.stderr
    assert not Path("net.d").exists() and not Path("net").exists()


def test_a_check_writes_nothing():
    assert onnx2cpp(write_model(DENSE), "--check").stdout == ""
    assert not Path("net").exists()
