"""The manual's Python examples that start from `scene.glb` run as written, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import trimesh

from copasg_builders.frames import Frame
from tests.shapes import small_room

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if '"scene.glb"' in code and "build(" not in code
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    file = trimesh.Scene()
    for item in small_room().objects:
        file.add_geometry(trimesh.Trimesh(Frame("y").to_file(item.vertices), item.faces), node_name=item.name)
    monkeypatch.chdir(tmp_path)
    file.export("scene.glb")
    names = {}
    exec(code, names)
    assert {"graph", "region", "view"} & set(names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], link
