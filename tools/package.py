"""Packs one installation of a build three ways: a relocatable archive, a .deb and a Python wheel."""

from __future__ import annotations

import argparse
import base64
import csv
import hashlib
import io
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SUMMARY = "Compiles ONNX models to standalone C++"
DESCRIPTION = "The onnx2cpp command, its CMake package and its library. Generated code needs no runtime."
MACHINE = platform.machine()
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Installation:
    prefix: Path
    version: str
    glibc: str  # The oldest that it runs on, such as "2.34".

    def files(self) -> list[Path]:
        return sorted(path for path in self.prefix.rglob("*") if path.is_file())


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def tool_of(build: Path, name: str) -> str:
    """One of the build's own binutils, since the machine may have none."""
    return (build / "CMakeCache.txt").read_text().split(f"\nCMAKE_{name}:FILEPATH=")[1].splitlines()[0]


def needed_glibc(readelf: str, binaries: list[Path]) -> str:
    versions = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", output_of(readelf, "--version-info", *binaries))
    return ".".join(max(versions, key=lambda version: [int(part) for part in version]))


def install(cmake: str, build: Path, prefix: Path) -> Installation:
    output_of(cmake, "--install", build, "--prefix", prefix)
    command, bundle = prefix / "bin/onnx2cpp", prefix / "lib/onnx2cpp"
    if not bundle.is_dir():
        raise SystemExit(f"{build} bundles no libraries. Configure it with ONNX2CPP_BUNDLE_LIBRARIES=ON")
    binaries = [command, *bundle.iterdir()]
    output_of(tool_of(build, "STRIP"), "--strip-unneeded", *binaries)
    version = output_of(command, "--version").split()[1]
    return Installation(prefix, version, needed_glibc(tool_of(build, "READELF"), binaries))


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """And readable by all, whatever the umask was."""
    mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry.replace(
        deep=False, uid=0, gid=0, uname="root", gname="root", mode=mode, mtime=int(entry.mtime)
    )


def write_tar(file: Path, folders: dict[str, Path], level: int) -> Path:
    # dpkg does not read the extensions of Python's default format.
    with tarfile.open(file, "w:gz", compresslevel=level, format=tarfile.GNU_FORMAT) as archive:
        for name, folder in folders.items():
            archive.add(folder, name, filter=owned_by_root)
    return file


def write_archive(installation: Installation, folder: Path, level: int) -> Path:
    name = f"onnx2cpp-{installation.version}-linux-{MACHINE}"
    return write_tar(folder / f"{name}.tar.gz", {name: installation.prefix}, level)


def write_ar(file: Path, members: list[Path]) -> Path:
    with file.open("wb") as archive:
        archive.write(b"!<arch>\n")
        for member in members:
            size = member.stat().st_size
            archive.write(f"{member.name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{size:<10}`\n".encode())
            with member.open("rb") as contents:
                shutil.copyfileobj(contents, archive)
            archive.write(b"\n" * (size % 2))
    return file


def write_deb(installation: Installation, folder: Path, level: int) -> Path:
    architecture = DEBIAN_ARCHITECTURES[MACHINE]
    fields = {
        "Package": "onnx2cpp",
        "Version": installation.version,
        "Architecture": architecture,
        "Maintainer": "The onnx2cpp project",
        "Installed-Size": sum(file.stat().st_size for file in installation.files()) // 1024,
        "Depends": f"libc6 (>= {installation.glibc})",
        "Section": "devel",
        "Priority": "optional",
        "Description": f"{SUMMARY}\n {DESCRIPTION}",
    }
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "debian-binary").write_text("2.0\n")
        (scratch / "control").write_text(as_headers(fields))
        # Debian's zsh looks only here.
        zsh = {"./usr/share/zsh/vendor-completions": installation.prefix / "share/zsh/site-functions"}
        members = [
            scratch / "debian-binary",
            write_tar(scratch / "control.tar.gz", {"./control": scratch / "control"}, level),
            write_tar(scratch / "data.tar.gz", {"./usr": installation.prefix, **zsh}, level),
        ]
        return write_ar(folder / f"onnx2cpp_{installation.version}_{architecture}.deb", members)


def as_headers(fields: Mapping[str, object]) -> str:
    return "".join(f"{key}: {value}\n" for key, value in fields.items())


def write_wheel(installation: Installation, folder: Path, level: int) -> Path:
    """pip unpacks NAME.data/data into the environment's prefix, where PATH, CMake and man all look."""
    name = f"onnx2cpp-{installation.version}"
    tag = f"py3-none-manylinux_{installation.glibc.replace('.', '_')}_{MACHINE}"
    metadata = {"Metadata-Version": "2.1", "Name": "onnx2cpp", "Version": installation.version}
    metadata |= {"Summary": SUMMARY, "License": "Apache-2.0, and those in share/doc/onnx2cpp/licences"}
    about = {"Wheel-Version": "1.0", "Generator": "onnx2cpp", "Root-Is-Purelib": "false", "Tag": tag}
    file, record = folder / f"{name}-{tag}.whl", io.StringIO()
    rows = csv.writer(record, lineterminator="\n")

    with zipfile.ZipFile(file, "w") as wheel:

        def store(path: str, contents: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED, level)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).decode().rstrip("=")
            rows.writerow([path, f"sha256={digest}", len(contents)])

        for source in installation.files():
            path = f"{name}.data/data/{source.relative_to(installation.prefix)}"
            store(path, source.read_bytes(), bool(source.stat().st_mode & 0o100))
        store(f"{name}.dist-info/METADATA", f"{as_headers(metadata)}\n{DESCRIPTION}\n".encode())
        store(f"{name}.dist-info/WHEEL", as_headers(about).encode())
        rows.writerow([f"{name}.dist-info/RECORD", "", ""])
        store(f"{name}.dist-info/RECORD", record.getvalue().encode())
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="CMake's build folder, with the command built")
    parser.add_argument("folder", type=Path, help="where to write the packages")
    parser.add_argument("--cmake", default="cmake")
    parser.add_argument("--level", type=int, default=6, choices=range(10), help="of compression")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        installation = install(arguments.cmake, arguments.build, Path(scratch, "prefix"))
        writers = (write_archive, write_deb, write_wheel)
        for file in pool.map(lambda write: write(installation, arguments.folder, arguments.level), writers):
            print(f"{file} ({file.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
