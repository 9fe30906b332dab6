"""Which reader a file needs. To add a format, write a function from a path to `Contents` and add it to `READERS`."""

from pathlib import Path
from pkgutil import resolve_name

from copasg_builders.sources.nodes import Contents, check_size
from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing

_HABITAT = ".scene_instance.json"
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
    _HABITAT: "copasg_builders.sources.formats.habitat:read_habitat",
}


def read_file(path: Path) -> Contents:
    """The nodes of a file in any format, in its own axes and unit."""
    if not path.exists():
        hint = " Nothing is downloaded; give a local file." if path.parts[0] in ("http:", "https:") else ""
        raise InputError(f"Cannot read {path}: there is no such file.{hint}")
    ending = ending_of(path)
    if not ending or not path.is_file():
        raise InputError(f"{path} is not in a format that we read. Export it as one of these:\n{' '.join(READERS)}")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or export it again.")
    with needing(f"Reading {path.name}"):
        reader = resolve_name(READERS[ending])
    # A Habitat scene only places meshes, which are files in the other formats.
    contents = reader(path, read_file) if ending == _HABITAT else reader(path)
    if not check_size(path, contents.roots):
        raise InputError(f"{path} is empty: it has no faces. Points and lines alone bound nothing; export meshes.")
    return contents


def stem_of(path: Path) -> str:
    """A file's name without its format's ending, or a folder's name."""
    return path.resolve().name if path.is_dir() else path.name[: -len(ending_of(path))] or path.name


def ending_of(path: Path) -> str:
    """The key of `READERS` in which a file's name ends, if any."""
    return next((ending for ending in READERS if path.name.lower().endswith(ending)), "")
