"""The files of a Space that runs the photo page.

copasg is on no package index, so the Space carries the source of the packages that the page imports.
"""

import re
import sys
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path
from typing import Any

import gradio

from copasg_models.checkpoints import SEGMENTER, TRAINED, release_folder
from copasg_models.hub import Contents, Files, push_app
from copasg_models.inference.object_finders import load_finder

SOURCES = {
    "copasg_viewer": [
        *(f"{name}.py" for name in ("__init__", "guard", "panels", "photo_page", "server", "stage")),
        *("chooser.js", "stage.js", "viewer.css"),
    ],
    "copasg_datasets": ["**/*.py", "*.pyi"],
    "copasg_metrics": ["*.py", "*.pyi"],
    "copasg_model_cards": ["__init__.py"],
    "copasg_models": ["**/*.py", "*.pyi"],
}
# Of our dependencies, the large ones that only scenes, questions and training use.
_NOT_NEEDED = ("ladybug", "py-rattler", "tensorboard", "trimesh")

_APP = '''"""The photo page of copasg, as `copasg push --space` wrote it."""

import os
import threading
from pathlib import Path

from copasg_viewer.photo_page import PhotoPage
from copasg_viewer.server import LOOPBACK, make_app, serving

os.chdir(Path(__file__).parent)
# On the Hub, the page is reached through a proxy and under the Space's name. Anywhere else it stays on this computer.
on_the_hub = "SPACE_ID" in os.environ
host = os.environ.get("GRADIO_SERVER_NAME", "0.0.0.0") if on_the_hub else LOOPBACK
page = PhotoPage(model="model", segmenter={segmenter!r})
app = make_app("Photos", {{"Photo": page.build}}, local=not on_the_hub)
with serving(app, int(os.environ.get("GRADIO_SERVER_PORT", 7860)), host) as address:
    print(f"The viewer is at {{address}}.", flush=True)
    threading.Event().wait()
'''


def push_space(model: str | Path, repo_id: str, segmenter: str | None = None, **options: Any) -> str:
    """Publish the photo page, and return its address. The `options` are those of `push_to_hub`.

    A `segmenter` in a folder goes with it, and one on the Hub by its id.
    """
    if segmenter:
        load_finder(segmenter)
    folder = Path(segmenter) if segmenter and Path(segmenter).is_dir() else None
    return push_app(model, repo_id, _contents("segmenter" if folder else segmenter), folder, **options)


def _contents(segmenter: str | None) -> Contents:
    # The default way of finding objects uses the released segmenter for walls and floors.
    contents = _matching(release_folder(SEGMENTER), ["*config.json", TRAINED], f"copasg_model_cards/{SEGMENTER}")
    for package, patterns in SOURCES.items():
        contents |= _matching(Path(str(files(package))), patterns, package)
    contents["requirements.txt"] = _requirements().encode()
    contents["app.py"] = _APP.format(segmenter=segmenter).encode()
    card = files("copasg_viewer").joinpath("space_card.md").read_text("utf-8")
    card = card.format(gradio=gradio.__version__, python="{}.{}".format(*sys.version_info), copasg=version("copasg"))
    return Contents("space", card, contents, stale=r"(copasg_\w+|model|segmenter)/.+", sdk="gradio")


def _requirements() -> str:
    """Our dependencies at their installed versions. Those with a condition are extras, or Open3D."""
    names = [re.split(r"[^\w.-]", line)[0] for line in requires("copasg") or () if ";" not in line]
    # A label such as +cpu names a build that PyPI does not have.
    return "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in names if name not in _NOT_NEEDED)


def _matching(folder: Path, patterns: list[str], prefix: str) -> Files:
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path for path in paths}
