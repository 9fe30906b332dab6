"""Which reader a path needs. To add a format, write a function from a path to `Contents` and add it to `READERS`."""

from pathlib import Path
from pkgutil import resolve_name

from copasg_builders.limits import check_counts
from copasg_builders.sources.naming import thing_of
from copasg_builders.sources.nodes import Contents, Node
from copasg_datasets.classes import STRUCTURE
from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing

# By name, so that only the reader that is needed is imported.
READERS = {
    ".glb": "gltf:read_gltf",
    ".gltf": "gltf:read_gltf",
    ".obj": "obj:read_obj",
    ".ply": "ply:read_ply",
    ".stl": "stl:read_stl",
    ".dae": "dae:read_dae",
    ".blend": "blend:read_blend",
    ".fbx": "fbx:read_fbx",
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "usd:read_usd"),
    ".scene_instance.json": "habitat:read_habitat",
}


def read_contents(path: Path) -> Contents:
    """The nodes of a file in any format, or of a folder of meshes, in its own axes and unit."""
    try:
        contents = _read_folder(path) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    if not check_size(path, contents.roots):
        raise InputError(f"{path} is empty: it has no faces. Points and lines alone bound nothing; export meshes.")
    return contents


def check_size(path: Path, roots: list[Node], earlier_triangles: int = 0) -> int:
    """The number of triangles under `roots`, with the earlier ones, if that is within the limits."""
    meshes = [mesh for root in roots for node in root.walk() for mesh in node.meshes]
    triangles = earlier_triangles + sum(len(mesh.faces) for mesh in meshes)
    check_counts(path.name, triangles=triangles, parts=len(meshes))
    return triangles


def stem_of(path: Path) -> str:
    """A file's name without its format's ending, or a folder's name."""
    return path.resolve().name if path.is_dir() else path.name[: -len(_ending(path))] or path.name


def _ending(path: Path) -> str:
    return next((ending for ending in READERS if path.name.lower().endswith(ending)), "")


def _read_file(path: Path) -> Contents:
    if not path.exists():
        hint = " Nothing is downloaded; give a local file." if path.parts[0] in ("http:", "https:") else ""
        raise InputError(f"Cannot read {path}: there is no such file.{hint}")
    if not _ending(path) or not path.is_file():
        raise InputError(f"{path} is not in a format that we read. Export it as one of these:\n{' '.join(READERS)}")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or export it again.")
    with needing(f"Reading {path.name}"):
        reader = resolve_name(f"copasg_builders.sources.{READERS[_ending(path)]}")
    return reader(path)


def _read_folder(folder: Path) -> Contents:
    """Each mesh file is one object. A subfolder that holds a single mesh gives that mesh its name."""
    paths = _mesh_files(folder)
    files = {stem_of(path): path for path in paths}
    for inner in sorted(entry for entry in folder.iterdir() if entry.is_dir() and not entry.name.startswith(".")):
        inside = _mesh_files(inner)
        files |= {inner.name if len(inside) == 1 else f"{inner.name}/{stem_of(path)}": path for path in inside}
        paths += inside
    if not files:
        raise InputError(f"The folder {folder} holds no mesh files. We read these:\n{' '.join(READERS)}")
    if twins := sorted(set(paths) - set(files.values())):
        raise InputError(f"{twins[0]} has the same name as another mesh in its folder. Keep one file for each object.")
    if len(paths) == 1:
        return _read_file(paths[0])
    check_counts(folder.name, objects=len(files))
    roots, frames, triangles = [], set(), 0
    for name, path in files.items():
        contents = read_contents(path)
        triangles = check_size(folder, contents.roots, triangles)
        roots.append(Node(name, children=contents.roots, whole=True))
        frames.add((contents.up, contents.unit, contents.scale))
    if 2 * sum(map(_is_furnished_room, roots)) > len(roots):
        raise InputError(
            f"The files in {folder} are whole scenes, and a folder is read as one scene with an object for each file.\n"
            f"Name the files themselves, such as {paths[0]}."
        )
    if len({frame for frame in frames if frame[0]}) > 1:
        raise InputError(f"The files in {folder} declare different up axes or units. Export them all alike.")
    up, unit, scale = frames.pop() if len(frames) == 1 else (None, None, 1.0)
    return Contents(roots, up, unit, scale=scale)


def _is_furnished_room(file: Node) -> bool:
    things = {thing_of(node.name) for root in file.children for node in root.walk()}
    return "floor" in things and bool(things - {None, "door", "window", *STRUCTURE})


def _mesh_files(folder: Path) -> list[Path]:
    """A .blend file beside other meshes is what they were exported from."""
    paths = sorted(path for path in folder.iterdir() if _ending(path) and path.is_file() and path.name[0] != ".")
    return [path for path in paths if _ending(path) != ".blend"] or paths
