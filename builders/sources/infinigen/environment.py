"""Infinigen's own Python environment: creating it, and running our Blender scripts in it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock

from copasg_builders.caches import cache_folder
from copasg_datasets.errors import InputError

VERSION = "1.15.5"

# Infinigen's own pin of scikit-image has no wheel, and takes over ten minutes to compile; it runs on a later one.
REQUIREMENTS = (
    *("bpy==4.2.0", "coacd", "geomdl", "gin_config", "imageio<2.32", "matplotlib", "networkx", "numpy<2"),
    *("opencv-python<4.9", "OpenEXR", "pandas", "psutil", "python-fcl", "rtree", "scikit-image<0.22"),
    *("scikit-learn<1.4", "scipy", "shapely<=2.0.5", "submitit", "tqdm", "trimesh<3.23"),
)


class BlenderError(RuntimeError):
    """A script failed inside Blender. The message ends with its last output."""

    @property
    def cause(self) -> str:
        """The last line that names an error, or else how the script ended."""
        lines = str(self).splitlines()
        return next((line for line in reversed(lines) if "Error" in line), lines[0].rstrip(":"))


def location() -> Path:
    return cache_folder() / f"infinigen-{VERSION}"


def check() -> None:
    """Raise `InputError` unless the environment is complete."""
    if not (location() / "ready").exists():
        raise InputError(
            f"Infinigen is not installed in {location()}.\nRun `copasg setup infinigen` first (about 2 GB)."
        )


def install() -> Path:
    """Create the environment unless it is complete. The file `ready` comes last, so a broken attempt starts afresh."""
    folder = location()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if (folder / "ready").exists():
            return folder
        base = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if base is None:
            raise InputError(
                "Infinigen's Blender 4.2 runs only on Python 3.11. Install it, and put python3.11 on PATH."
            )
        pip = [_python(), "-m", "pip", "install", "--no-compile", "--disable-pip-version-check"]
        try:
            _step("create a Python 3.11 environment", [base, "-m", "venv", "--clear", folder])
            _step("install Blender", [*pip, "--only-binary", ":all:", *REQUIREMENTS])
            _step("install Infinigen", [*pip, "--no-deps", f"infinigen=={VERSION}"])
            _step("load Blender, which needs X11 and OpenGL libraries", [_python(), "-c", "import bpy, cv2"])
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        (folder / "ready").touch()
    return folder


def run_script(name: str, job: dict[str, Any], workdir: Path) -> None:
    """Run `blender/NAME.py` in `workdir`, where its job and its output are kept as NAME.json and NAME.log."""
    check()
    workdir.mkdir(parents=True, exist_ok=True)
    (workdir / f"{name}.json").write_bytes(orjson.dumps(job))
    # Blender would otherwise load the user's own add-ons and start-up scripts. A fixed hash seed orders sets.
    settings = {"BLENDER_USER_RESOURCES": str(location() / "blender"), "PYTHONHASHSEED": "0"}
    variables = _variables() | settings | {"PYTHONPATH": str(Path(__file__).parent)}
    log = workdir / f"{name}.log"
    with log.open("wb") as output:
        command = [str(_python()), "-P", "-m", f"blender.{name}", f"{name}.json"]
        status = subprocess.call(
            command, cwd=workdir, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    if status:
        ending = "\n".join(log.read_text("utf-8", "replace").splitlines()[-8:])
        raise BlenderError(f"Blender's {name} step ended with status {status}:\n{ending}")


def _python() -> Path:
    return location() / ("Scripts" if os.name == "nt" else "bin") / "python"


def _variables() -> dict[str, str]:
    """Ours, less those that would mix our packages with the environment's."""
    return {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME", "MPLBACKEND")}


def _step(purpose: str, command: list[Any]) -> None:
    # File descriptor 2 shows pip's progress, and keeps standard output for our one line.
    if subprocess.call(command, env=_variables(), stdout=2):
        raise InputError(f"Could not {purpose}: see the lines above.")
