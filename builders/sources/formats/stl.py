"""STL, binary or text. Each `solid` of a text file is an object."""

import io
import logging
from pathlib import Path

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing
from copasg_builders.sources.formats.text import as_utf8, decoded
from copasg_builders.sources.nodes import Contents, Mesh, Node

_HEADER = np.dtype([("title", "V80"), ("count", "<u4")])
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def read_stl(path: Path) -> Contents:
    count = int(np.fromfile(path, _HEADER, 1)["count"].sum())
    spare = path.stat().st_size - _HEADER.itemsize - _TRIANGLE.itemsize * count
    # Binary files may start with `solid` too, and a long text is larger than what its letters announce as a count.
    if spare < 0 or b"endloop" in as_utf8(np.fromfile(path, np.uint8, 4096).tobytes()).lower():
        return _read_text(path)
    check_counts(path.name, triangles=count)
    if spare >= _TRIANGLE.itemsize:
        message = "%s has %d bytes after the %d triangles that it announces. They are left out."
        logging.getLogger(__name__).warning(message, path.name, spare, count)
    vertices = np.fromfile(path, _TRIANGLE, count, offset=_HEADER.itemsize)["corners"].reshape(-1, 3)
    faces = np.arange(3 * count, dtype=np.int32).reshape(-1, 3)
    return Contents([Node("", meshes=[Mesh(vertices, faces)])] if count else [])


def _read_text(path: Path) -> Contents:
    from trimesh.exchange.stl import load_stl

    data = decoded(as_utf8(path.read_bytes())).encode()
    if b"endsolid" not in data.rstrip().rpartition(b"\n")[2].lower():
        raise damaged(path, "it is cut off, or it is not STL")
    check_counts(path.name, triangles=data.count(b"endfacet"))
    with parsing(path, "it is not valid STL"):
        loaded = load_stl(io.BytesIO(data))
    solids = loaded.get("geometry", {"": loaded})
    return Contents(
        [Node(name, meshes=[Mesh(solid["vertices"], solid["faces"])]) for name, solid in solids.items() if solid]
    )
