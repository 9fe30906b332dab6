"""STL, binary or text. Each `solid` of a text file is an object."""

import io
from pathlib import Path

from trimesh.exchange.stl import load_stl

from copasg_builders.sources.companions import damaged
from copasg_builders.sources.mtl import as_utf8, decoded
from copasg_builders.sources.nodes import Contents, Mesh, Node

_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50


def read_stl(path: Path) -> Contents:
    data = path.read_bytes()
    binary = len(data) == _HEADER_BYTES + _TRIANGLE_BYTES * int.from_bytes(data[80:84], "little")
    if not binary:
        data = decoded(as_utf8(data)).encode()
        if b"endsolid" not in data.rstrip().rpartition(b"\n")[2].lower():
            raise damaged(path, "it is cut off, or it is not STL")
    try:
        loaded = load_stl(io.BytesIO(data))
    except ValueError as error:
        raise damaged(path, f"it is not valid STL ({error})") from error
    solids = loaded.get("geometry", {"": loaded})
    return Contents(
        [Node(name, meshes=[Mesh(solid["vertices"], solid["faces"])]) for name, solid in solids.items() if solid]
    )
