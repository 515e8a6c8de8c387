"""The packages of this build, for the tests that use them as a new user would."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from command import ROOT, execute


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """The folder with all three. Compressing them would take most of a minute."""
    build, folder = Path(os.environ["ONNX2CPP_BUILD"]), tmp_path_factory.mktemp("packages")
    if "ONNX2CPP_BUNDLE_LIBRARIES:BOOL=OFF" in (build / "CMakeCache.txt").read_text():
        pytest.skip("only a build that bundles its libraries can be packaged")
    cmake = os.environ["ONNX2CPP_CMAKE"]
    execute(sys.executable, ROOT / "tools/package.py", build, folder, "--cmake", cmake, "--level", 0)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def archive(packages, tmp_path_factory):
    """The prefix that the archive unpacks to."""
    folder = tmp_path_factory.mktemp("an archive")
    execute("tar", "-xf", *packages.glob("*.tar.gz"), "-C", folder)
    (prefix,) = folder.iterdir()
    yield prefix
    shutil.rmtree(folder)
