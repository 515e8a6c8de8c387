"""Follows a page of the manual as a reader would, in an empty folder.

A block whose first line is a comment with a file's name is that file. An `sh` block is run. A `text` block
has lines that the commands before it print, with ... for what varies. Other blocks are excerpts.
"""

import re
import shlex
import sys
import tempfile
from pathlib import Path

from command import ONNX2CPP, ROOT, execute

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|#) ([\w-]+\.\w+)\n")
# These build onnx2cpp or install packages, which the caller has done.
NOT_RUN = re.compile(r"^(\./dev|sudo|pip install) .*\n", re.MULTILINE)


def follow(page, folder, path):
    """`path` is all of the environment. Gives what the commands printed."""
    script, expected = ["set -eo pipefail"], []
    for language, text in BLOCK.findall((ROOT / page).read_text()):
        if name := FILE_NAME.match(text):
            script.append(f"printf %s {shlex.quote(text)} >{name[1]}")
        elif language == "sh":
            script.append(NOT_RUN.sub("", text))
        elif language == "text":
            expected += filter(None, text.splitlines())
    environment = {"PATH": ":".join(map(str, [*path, "/usr/bin", "/bin"])), "ORT_DISABLE_TELEMETRY": "1"}
    printed = execute("bash", "-c", "\n".join(script), cwd=folder, env=environment).stdout
    assert printed, f"{page} runs nothing"
    for line in expected:
        pattern = ".*".join(" +".join(map(re.escape, part.split())) for part in line.split("..."))
        assert re.search(pattern, printed), f"{page} shows {line!r}, but its commands print:\n{printed}"
    return printed


if __name__ == "__main__":
    # manual.py PAGE FOLDER: for the pages that need a framework, whose Python is in FOLDER.
    with tempfile.TemporaryDirectory() as scratch:
        follow(sys.argv[1], scratch, [Path(ONNX2CPP).parent, sys.argv[2]])
    print(f"{sys.argv[1]} works")
