"""Which reader a file needs. To add a format, write a function from a path to `Contents` and add it to `READERS`."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from copasg_builders.sources.formats.simulators.gazebo_paths import MODEL_CONFIG
from copasg_builders.sources.formats.simulators.stage_configs import as_stage
from copasg_builders.sources.nodes import Contents, check_size
from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing

# By name, so that only the reader that is needed is imported.
READERS = {
    **dict.fromkeys((".glb", ".gltf"), "copasg_builders.sources.formats.gltf:read_gltf"),
    ".obj": "copasg_builders.sources.formats.obj:read_obj",
    ".ply": "copasg_builders.sources.formats.ply:read_ply",
    ".stl": "copasg_builders.sources.formats.stl:read_stl",
    ".dae": "copasg_builders.sources.formats.dae:read_dae",
    ".blend": "copasg_builders.sources.formats.blend:read_blend",
    ".fbx": "copasg_builders.sources.formats.fbx:read_fbx",
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "copasg_builders.sources.formats.usd:read_usd"),
    ".scene_instance.json": "copasg_builders.sources.formats.simulators.habitat:read_habitat",
}
_WORLDS = {
    **dict.fromkeys((".sdf", ".world", MODEL_CONFIG), "copasg_builders.sources.formats.simulators.sdf:read_sdf"),
    **dict.fromkeys((".xml", ".mjcf"), "copasg_builders.sources.formats.simulators.mjcf:read_mjcf"),
}
"""Read only when they are named. In a folder of meshes, such files merely describe those, or something else."""
_PLACING = (".scene_instance.json", ".sdf", ".world", MODEL_CONFIG)
"""These only place meshes, so their readers are also given the function that reads one."""


def read_file(path: Path) -> Contents:
    """The nodes of a file in any format, or of a Gazebo model's folder, in its own axes and unit."""
    return as_stage(path, _read(path / MODEL_CONFIG if is_model_folder(path) else path, READERS | _WORLDS))


def is_model_folder(path: Path) -> bool:
    return (path / MODEL_CONFIG).is_file()


def stem_of(path: Path) -> str:
    """A file's name without its format's ending, or a folder's name."""
    if path.is_dir() or path.name == MODEL_CONFIG:
        return (path if path.is_dir() else path.parent).resolve().name
    return path.name[: -len(ending_of(path, READERS | _WORLDS))] or path.name


def ending_of(path: Path, endings: Iterable[str] = READERS) -> str:
    """The one of `endings` in which a file's name ends, if any."""
    return next((ending for ending in endings if path.name.lower().endswith(ending)), "")


def _read(path: Path, readers: dict[str, str]) -> Contents:
    if not path.exists():
        hint = " Nothing is downloaded; give a local file." if path.parts[0] in ("http:", "https:") else ""
        raise InputError(f"Cannot read {path}: there is no such file.{hint}")
    ending = ending_of(path, readers)
    if not ending or not path.is_file():
        raise InputError(f"{path} is not in a format that we read. Export it as one of these:\n{' '.join(readers)}")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or export it again.")
    with needing(f"Reading {path.name}"):
        reader = resolve_name(readers[ending])
    contents = reader(path, _read_mesh) if ending in _PLACING else reader(path)
    if not check_size(path, contents.roots):
        raise InputError(f"{path} is empty: it has no faces. Points and lines alone bound nothing; export meshes.")
    return contents


def _read_mesh(path: Path) -> Contents:
    return _read(path, {ending: reader for ending, reader in READERS.items() if ending not in _PLACING})
