"""The environments in which code for a GPU finds each device."""

import os
import shutil
from pathlib import Path

import pytest

from command import execute, find_program, missing
from program import HOST_CXX

HERE = Path(__file__).resolve().parent
DRIVERS = {"pocl": "/etc/OpenCL/vendors/pocl.icd", "oclgrind": "/usr/lib/oclgrind/liboclgrind-rt-icd.so"}
OCLGRIND = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1", "OCLGRIND_CHECK_API": "1"}


def target_of(device):
    return "opencl" if device in DRIVERS else "cuda"


def environment(device):
    """`device` is pocl, oclgrind, nvidia, or pretend_cuda, which is the CPU."""
    settings = {**os.environ, "CXX": HOST_CXX}
    if device == "pretend_cuda":
        return {**settings, "CUDACXX": str(HERE / "nvcc")}
    if device == "nvidia":
        if not shutil.which("nvidia-smi") or "GPU" not in execute("nvidia-smi", "-L", status=None).stdout:
            pytest.skip("needs an NVIDIA GPU")
        return {**os.environ, "CUDACXX": find_program("nvcc")}
    if not Path(DRIVERS[device]).exists():
        missing(device)
    return {
        **settings,
        **OCLGRIND,
        "OCL_ICD_VENDORS": DRIVERS[device],
        "POCL_CACHE_DIR": str(Path("pocl").resolve()),
    }
