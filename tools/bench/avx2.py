"""Holds OpenVINO to AVX2."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import tempfile
from pathlib import Path

from bench import peers

# OpenVINO chooses oneDNN's kernels by the first, and its own by the second.
SETTINGS = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}


def can_hide_features() -> bool:
    return "cpuid_fault" in Path("/proc/cpuinfo").read_text().split()


def hold_this_process(cxx: list[str]) -> None:
    """OpenVINO's float32 matrix products come from MLAS, which has no setting and believes only CPUID."""
    os.environ.update(SETTINGS)
    if not can_hide_features():
        return
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("avx2_only.c"), Path(folder) / "avx2_only.so"
        subprocess.run([*cxx, "-O2", "-fPIC", "-shared", "-x", "c", source, "-o", library], check=True)
        if ctypes.CDLL(str(library)).report_only_avx2() != 0:
            raise RuntimeError("the system does not let a process answer its own CPUID")


class CheckedOpenVino(peers.OpenVino):
    """Fails if it chose a kernel beyond AVX2."""

    def __init__(self, path: Path, threads: int) -> None:
        super().__init__(path, threads)
        for node in self.model.get_runtime_model().get_ops():
            kernel = node.get_rt_info()["primitiveType"].astype(str)
            if re.search("avx512|amx", kernel):
                raise RuntimeError(f"it is not held to AVX2: it chose {kernel}")
