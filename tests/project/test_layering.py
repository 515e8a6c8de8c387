"""All components share one include root, so the build alone accepts an include in the wrong direction."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_components():
    """Each CMake target's folder, and the targets that it uses."""
    table = Path(os.environ["ONNX2CPP_BUILD"], "tests/project/components.tsv").read_text()
    rows = [line.split("\t") for line in table.splitlines()]
    folders = {name: Path(folder).resolve() for name, folder, _ in rows}
    return folders, {name: set(libraries.split(";")) & folders.keys() for name, _, libraries in rows}


def reachable(name, uses):
    return {name}.union(*(reachable(used, uses) for used in uses[name]))


def wrong_includes(root, folders, uses):
    def owner(file):
        holders = [name for name, folder in folders.items() if file.is_relative_to(folder)]
        return max(holders, key=lambda name: len(folders[name].parts), default=None)

    for file in {file for folder in folders.values() for file in folder.rglob("*")}:
        if file.suffix in (".cpp", ".h"):
            allowed = reachable(owner(file), uses) | {None}
            for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', file.read_text(), re.MULTILINE):
                for path in (root / header, file.parent / header):
                    if path.is_file() and owner(path.resolve()) not in allowed:
                        yield f"{file.relative_to(root)} includes {header}"


def test_components_include_only_what_their_targets_use():
    folders, uses = read_components()
    assert "onnx2cpp_base" in uses["onnx2cpp_graph_ir"]
    assert sorted(wrong_includes(ROOT, folders, uses)) == []


def test_a_wrong_arrow_is_found(tmp_path):
    folders = {name: tmp_path / name for name in ("low", "middle", "high")}
    uses = {"low": set(), "middle": {"low"}, "high": {"middle"}}
    includes = {"low": "high/a.h", "middle": "../high/a.h", "high": "low/a.h"}
    for name, folder in folders.items():
        folder.mkdir()
        (folder / "a.h").write_text(f'#include "{includes[name]}"\n')
    assert sorted(wrong_includes(tmp_path, folders, uses)) == [
        "low/a.h includes high/a.h",
        "middle/a.h includes ../high/a.h",
    ]
