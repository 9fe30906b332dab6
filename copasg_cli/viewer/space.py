"""The files of a Space that runs the photo page.

copasg is on no package index, so the Space carries the source of the packages that the page imports.
"""

import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from copasg_models.checkpoints import SEGMENTER, release_folder
from copasg_models.finding import load_finder
from copasg_models.hub import Contents, Files

SOURCES = {
    "copasg_cli": ["__init__.py"],
    "copasg_cli.viewer": [
        *(f"{name}.py" for name in ("__init__", "guard", "panels", "photo_page", "server", "stage")),
        *("chooser.js", "stage.js", "viewer.css"),
    ],
    "copasg_datasets": ["*.py", "*.pyi"],
    "copasg_metrics": ["*.py", "*.pyi"],
    "copasg_models": ["*.py", "*.pyi"],
}
REQUIREMENTS = (
    *(
        "contourpy",
        "huggingface_hub",
        "lazy_loader",
        "matplotlib",
        "numpy",
        "orjson",
        "pillow",
        "pillow-heif",
        "pycocotools",
    ),
    *("safetensors", "scipy", "shapely", "torch", "transformers"),
)
_SEGMENTER_FILES = ("config.json", "*processor_config.json", "*.safetensors", "*.safetensors.index.json")

_APP = '''"""The photo page of copasg, as `copasg push --space` wrote it."""

import os
import threading
from pathlib import Path

from copasg_cli.viewer.photo_page import PhotoPage
from copasg_cli.viewer.server import LOOPBACK, make_app, serving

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


def space_contents(gradio_version: str, segmenter: str | None = None) -> Contents:
    """The Space without its model. A `segmenter` that is on this computer goes with it, and one on the Hub by name."""
    contents: Files = {}
    if segmenter:
        load_finder(segmenter)
    if segmenter and (segmenter == SEGMENTER or Path(segmenter).is_dir()):
        folder = Path(segmenter) if Path(segmenter).is_dir() else release_folder(segmenter)
        contents |= _matching(folder, _SEGMENTER_FILES, "segmenter")
        segmenter = "segmenter"
    for package, patterns in SOURCES.items():
        contents |= _matching(Path(str(files(package))), patterns, package.replace(".", "/"))
    # A label such as +cpu names a build that PyPI does not have.
    contents["requirements.txt"] = "".join(
        f"{name}=={version(name).partition('+')[0]}\n" for name in REQUIREMENTS
    ).encode()
    contents["app.py"] = _APP.format(segmenter=segmenter).encode()
    card = files("copasg_cli.viewer").joinpath("space_card.md").read_text("utf-8")
    card = card.format(gradio=gradio_version, python="{}.{}".format(*sys.version_info), copasg=version("copasg"))
    return Contents("space", card, contents, stale=r"(copasg_\w+|model|segmenter)/.+", sdk="gradio")


def _matching(folder: Path, patterns: list[str] | tuple[str, ...], prefix: str) -> Files:
    return {f"{prefix}/{path.name}": path for pattern in patterns for path in sorted(folder.glob(pattern))}
