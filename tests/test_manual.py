"""The manual's Python examples run as written, its commands parse, and its links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh
from PIL import Image

from copasg_builders import annotate
from copasg_builders.frames import Frame
from copasg_builders.geometry.caster import Caster
from copasg_builders.rendering.renderer import Renderer
from copasg_cli.main import make_parser
from copasg_datasets import Camera
from tests.support.building import build_here, room
from tests.support.shapes import small_room

ROOT = Path(__file__).parent.parent
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted(ROOT.glob("model_cards/*/README.md")),
]
NOT_RUN = {
    "scenes=300": "takes twenty minutes",
    "SLURMCluster": "needs a cluster",
    "push_to_hub": "needs the Hub; the tests of publishing have a stand-in",
    "read_output": "needs a room from Infinigen, which takes minutes",
    "step(0.92": "is one line of a recipe",
    ">>>": "runs with the tests of the metrics",
}
RUN_ALL = """
import json, sys
from copasg_cli.main import main
assert main(["init"]) == 0
for page, code in json.load(sys.stdin):
    exec(compile(code, page, "exec"), {})
"""


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_inputs(folder):
    """The files that the examples name."""
    file = trimesh.Scene()
    for item in small_room().objects:
        file.add_geometry(trimesh.Trimesh(Frame("y").to_file(item.vertices), item.faces), node_name=item.name)
    file.export(folder / "scene.glb")
    annotate(small_room()).save(folder / "graph.json")
    build_here((), folder / "copasg", source=room, scenes=3, views=2)
    view = Renderer(Caster(small_room())).render(Camera.looking_at([3.8, 0.2, 1.6], [1.8, 2, 0.7], 90, 320, 240))
    pictures = {
        "photo.jpg": view.image,
        "ids.png": view.segmentation,
        "depth.png": (view.depth * 1000).astype("uint16"),
    }
    for name in "abc":
        pictures |= {f"views/{name}.jpg": view.image, f"ids/{name}.png": view.segmentation}
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / name)


def test_the_python_examples_run(tmp_path):
    examples = [(str(page.relative_to(ROOT)), code) for page in PAGES for code in blocks(page, "python")]
    left_out = [code for _, code in examples if any(mark in code for mark in NOT_RUN)]
    assert len(left_out) <= len(NOT_RUN) + 1 < len(examples) / 2
    write_inputs(tmp_path)
    caches = {"HF_MODULES_CACHE": str(tmp_path / "modules"), "HF_DATASETS_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", RUN_ALL],
        input=json.dumps([example for example in examples if example[1] not in left_out]),
        cwd=tmp_path,
        env=os.environ | caches,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert (tmp_path / "view.png").exists() and (tmp_path / "photo.graph.png").exists()


def test_the_commands_parse():
    shell = "\n".join(code for page in PAGES for code in blocks(page, "sh|bash|console")).replace("\\\n", "")
    commands = re.findall(r"^(?:\$ )?copasg (.*)", shell, re.MULTILINE)
    assert len(commands) > 20
    for command in commands:
        assert make_parser().parse_args(shlex.split(command, comments=True)).run, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], link
