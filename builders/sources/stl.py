"""STL, binary or text. Each `solid` of a text file is an object."""

import io
from pathlib import Path

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.companions import damaged
from copasg_builders.sources.mtl import as_utf8, decoded
from copasg_builders.sources.nodes import Contents, Mesh, Node

_HEADER = np.dtype([("title", "V80"), ("count", "<u4")])
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def read_stl(path: Path) -> Contents:
    count = int(np.fromfile(path, _HEADER, 1)["count"].sum())
    if path.stat().st_size != _HEADER.itemsize + _TRIANGLE.itemsize * count:
        return _read_text(path)
    check_counts(path.name, triangles=count)
    vertices = np.fromfile(path, _TRIANGLE, offset=_HEADER.itemsize)["corners"].reshape(-1, 3)
    return Contents(
        [Node("", meshes=[Mesh(vertices, np.arange(3 * count, dtype=np.int32).reshape(-1, 3))])] * (count > 0)
    )


def _read_text(path: Path) -> Contents:
    from trimesh.exchange.stl import load_stl

    data = decoded(as_utf8(path.read_bytes())).encode()
    if b"endsolid" not in data.rstrip().rpartition(b"\n")[2].lower():
        raise damaged(path, "it is cut off, or it is not STL")
    check_counts(path.name, triangles=data.count(b"endfacet"))
    try:
        loaded = load_stl(io.BytesIO(data))
    except ValueError as error:
        raise damaged(path, f"it is not valid STL ({error})") from error
    solids = loaded.get("geometry", {"": loaded})
    return Contents(
        [Node(name, meshes=[Mesh(solid["vertices"], solid["faces"])]) for name, solid in solids.items() if solid]
    )
