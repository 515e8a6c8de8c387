"""The manual's commands run, and its links lead somewhere."""

import re
import shutil

import numpy as np
import onnx
import pytest

from command import DENSE, ROOT, onnx2cpp, rename_tensors, write_model
from manual import BLOCK, follow

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("samples/*/README.md")]


def test_the_readme(archive, tmp_path):
    shutil.copytree(ROOT / "samples/digits", tmp_path / "samples/digits")
    follow("README.md", tmp_path, [archive / "bin"])


def test_getting_started(packages, tmp_path):
    for package in packages.iterdir():
        (tmp_path / package.name).symlink_to(package)
    follow("docs/getting-started.md", tmp_path, [])
    shutil.rmtree(tmp_path)


def test_the_library(archive, tmp_path):
    shutil.copy(ROOT / "samples/digits/model.onnx", tmp_path)
    follow("docs/library.md", tmp_path, [archive / "bin"])


@pytest.mark.parametrize("page", ["command", "dispatch", "quantization"])
def test_a_page_about_the_readers_own_model(archive, tmp_path, page):
    for name in ("kws", "net"):
        write_model(DENSE, tmp_path / f"{name}.onnx", rename_tensors(x="features"))
    clip, answer = np.float32([[1, 2, 3]]), np.float32([[4, 0]])
    for file in ("clip.npy", "clips/0.npy", "samples/0.npy"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        np.save(tmp_path / file, clip)
    data = tmp_path / "tests/kws/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(clip), data / "input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(answer), data / "output_0.pb")
    follow(f"docs/{page}.md", tmp_path, [archive / "bin"])


def test_the_table_of_targets_is_the_commands():
    assert onnx2cpp("targets", "--markdown").stdout in (ROOT / "docs/targets.md").read_text()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)(.+?)\)", prose_of(page))]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
