"""Hidden FBX nodes, in text and binary files. A record is (name, values, children)."""

import struct

import numpy as np
import pytest

from copasg_builders import read_scene
from tests.support.scene_writers import names
from tests.support.shapes import BOX_FACES, CORNERS

HIDDEN = ("P", ["Visibility", "Visibility", "", "A+", 0.0], [])
NOT_SHOWN = ("P", ["Show", "bool", "", "", 0], [])
INDEPENDENT = ("P", ["Visibility Inheritance", "Visibility Inheritance", "", "", 0], [])
NODES = [
    ("Crate", 0, []),
    ("Crate", 0, [HIDDEN]),
    ("Ящик", 0, [HIDDEN]),
    ("Tray", 3, []),
    ("Vase", 4, [INDEPENDENT]),
    ("Proxy", 0, [NOT_SHOWN]),
    ("Book", 6, []),
]
"""Each node's name, its parent's number counting from 1, and its properties."""


def records(version, creator, title):
    objects, links = [], []
    faces = np.column_stack([BOX_FACES[:, :2], ~BOX_FACES[:, 2]]).astype("<i4").ravel()
    for number, (name, parent, properties) in enumerate(NODES, 1):
        arrays = [("Vertices", [(100.0 * CORNERS + 200 * number).ravel()], []), ("PolygonVertexIndex", [faces], [])]
        model, geometry = np.int64(number), np.int64(100 + number)
        objects.append(("Geometry", [geometry, title("Geometry", ""), "Mesh"], arrays))
        objects.append(("Model", [model, title("Model", name), "Mesh"], [("Properties70", [], properties)]))
        links += [("C", ["OO", model, np.int64(parent)], []), ("C", ["OO", geometry, model], [])]
    header = ("FBXHeaderExtension", [], [("FBXVersion", [version], []), ("Creator", [creator], [])])
    return [header, ("Objects", [], objects), ("Connections", [], links)]


def as_text(name, values, children):
    if values and isinstance(values[0], np.ndarray):
        return f"{name}: *{values[0].size} {{\na: {','.join(map(str, values[0]))}\n}}\n"
    line = f"{name}: " + ", ".join(f'"{value}"' if isinstance(value, str) else str(value) for value in values)
    return line + (" {\n" + "".join(as_text(*child) for child in children) + "}\n" if children or not values else "\n")


def packed(value):
    if isinstance(value, str):
        return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, np.ndarray):
        return value.dtype.char.encode() + struct.pack("<III", value.size, 0, value.nbytes) + value.tobytes()
    kind, code = {np.int64: (b"L", "<q"), int: (b"I", "<i"), float: (b"D", "<d")}[type(value)]
    return kind + struct.pack(code, value)


def as_binary(items, start, layout):
    data, size = b"", struct.calcsize(layout)
    for name, values, children in items:
        own = b"".join(map(packed, values))
        end = start + len(data) + size + len(name) + len(own)
        inner = as_binary(children, end, layout) if children or not values else b""
        data += struct.pack(layout, end + len(inner), len(values), len(own), len(name)) + name.encode() + own + inner
    return data + bytes(size)


@pytest.mark.parametrize(("creator", "heirs"), [("FBX SDK", []), ("Blender (stable FBX IO) - 4.2.0", ["Tray"])])
@pytest.mark.parametrize("version", ["text", 7400, 7500])
def test_hidden_nodes_are_left_out(tmp_path, version, creator, heirs):
    path = tmp_path / "a.fbx"
    if version == "text":
        items = records(7400, creator, lambda kind, name: f"{kind}::{name}")
        path.write_text("; FBX 7.4.0 project file\n" + "".join(as_text(*item) for item in items), "utf-8")
    else:
        items = records(version, creator, lambda kind, name: f"{name}\0\1{kind}")
        head = b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", version)
        path.write_bytes(head + as_binary(items, len(head), "<IIIB" if version < 7500 else "<QQQB") + bytes(160))
    scene = read_scene(path, "z")
    assert names(scene) == ["Crate", *heirs, "Vase", "Book"]
    assert {len(item.faces) for item in scene.objects} == {12}
    assert scene.objects[0].bounds.min() == 2
