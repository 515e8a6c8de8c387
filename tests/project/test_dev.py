"""./dev in a scratch checkout, with stand-ins for everything that would download."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SYSTEM_TOOLS = "bash cat chmod cksum cp cut dirname grep ln mkdir nproc realpath rm sed"

# Logs its call, and makes an environment whose cmake does nothing.
CONDA = """#!/bin/bash
echo "${0##*/} $*" >>"$HOME/calls"
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2/bin" "$2/conda-meta"
[[ ! -e $HOME/offline ]] || exit 1
echo '#!/bin/bash' >"$2/bin/cmake"
chmod +x "$2/bin/cmake"
"""

# Prints an installer that, like the real one, takes its answers from the environment.
CURL = """#!/bin/bash
[[ ! -e $HOME/offline ]] || exit 6
echo '[[ $INIT_YES == no && $CONDA_FORGE_YES == no ]] || exit 1'
echo 'mkdir -p "$BIN_FOLDER" && cp ~/stand-in "$BIN_FOLDER/micromamba"'
"""


class Checkout:
    def __init__(self, home, name="project"):
        self.home = home
        self.root = home / name
        self.root.mkdir()
        for file in ("dev", "environment.yml"):
            shutil.copy(ROOT / file, self.root)
        (home / "bin").mkdir()
        for tool in SYSTEM_TOOLS.split():
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        self.write_script("bin/curl", CURL)
        self.write_script("stand-in", CONDA)

    def write_script(self, name, text):
        (self.home / name).write_text(text)
        (self.home / name).chmod(0o755)

    def dev(self, *arguments):
        environment = {"HOME": self.home, "PATH": self.home / "bin"}
        command = [self.root / "dev", *arguments]
        return subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True)

    def build(self):
        """Runs ./dev build, and gives its calls of a package manager."""
        log = self.home / "calls"
        log.write_text("")
        result = self.dev("build")
        assert result.returncode == 0, result.stderr
        return log.read_text().splitlines()


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_uses_the_manager_that_is_there(tmp_path, manager):
    checkout = Checkout(tmp_path)
    checkout.write_script(f"bin/{manager}", CONDA)
    (call,) = checkout.build()
    assert call.startswith(f"{manager} create ") and " libonnx=" in call
    assert not (checkout.root / ".env/micromamba").exists()


def test_gets_micromamba_if_there_is_none(tmp_path):
    checkout = Checkout(tmp_path)
    assert len(checkout.build()) == 1
    assert (checkout.root / ".env/micromamba/micromamba").exists()


def test_says_what_to_do_if_the_installer_is_out_of_reach(tmp_path):
    (tmp_path / "offline").touch()
    result = Checkout(tmp_path).dev("build")
    assert result.returncode == 1
    assert "Install micromamba, mamba or conda" in result.stderr


def test_installs_again_only_when_the_pins_change(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.build()
    assert checkout.build() == []
    with (checkout.root / "environment.yml").open("a") as file:
        file.write("  - another=1.0  # why\n")
    (call,) = checkout.build()
    assert call.startswith("micromamba create ") and call.endswith(" another=1.0")


def test_finishes_an_interrupted_installation(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.write_script("bin/conda", CONDA)
    (tmp_path / "offline").touch()
    assert checkout.dev("build").returncode != 0
    (tmp_path / "offline").unlink()
    (call,) = checkout.build()
    assert call.startswith("conda install ")


def test_keeps_environments_out_of_a_path_with_spaces(tmp_path):
    checkout = Checkout(tmp_path, "my project")
    checkout.build()
    assert (checkout.root / ".env/build").resolve().is_relative_to(tmp_path / ".cache/onnx2cpp")


def test_an_unknown_command_installs_nothing(tmp_path):
    checkout = Checkout(tmp_path)
    result = checkout.dev("biuld")
    assert result.returncode == 2 and "Usage" in result.stderr
    assert not (checkout.root / ".env").exists()
