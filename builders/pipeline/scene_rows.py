"""Between a `Scene` with its graph and a row of the config `scenes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from copasg_builders.scene import Room, Scene, SceneObject
from copasg_datasets.errors import InputError
from copasg_datasets.graph import SceneGraph
from copasg_datasets.rows import Row, object_columns, relation_columns

# Vertices are stored on one grid of about a micrometre, however far they lie from the origin. Points that were equal,
# or level with each other, stay so.
STEPS_PER_METRE = 2**20

_START = b"copasg-meshes/1\n"
# NumPy's format strips trailing zero bytes from a binary column.
_END = b"\n"


def scene_row(scene_id: str, scene: Scene, graph: SceneGraph) -> dict[str, Any]:
    """The row of a scene whose `graph` is in metres with +Z up."""
    return {
        "scene_id": scene_id,
        "objects": object_columns(graph.objects),
        "relations": relation_columns(graph.relations),
        "views": [
            {
                "camera": view.camera and view.camera.to_dict(),
                "objects": view.objects,
                "relations": relation_columns(view.relations),
            }
            for view in graph.views
        ],
        "rooms": [{**vars(room), "outline": np.asarray(room.outline, float).tolist()} for room in scene.rooms],
        "meshes": _pack(scene.objects),
    }


def scene_from_row(row: Row) -> Scene:
    """The meshes, labels, fronts and rooms of a row of `scenes`, in metres with +Z up. Its looks are not stored."""
    if "meshes" not in row:
        raise InputError("Only rows of the config 'scenes' hold a scene: use load_dataset(folder, 'scenes').")
    columns = row["objects"]
    objects = tuple(
        SceneObject(str(name), str(label), vertices, faces, front if front.any() else None)
        for name, label, front, (vertices, faces) in zip(
            columns["name"], columns["label"], np.asarray(columns["front"]), _unpack(bytes(row["meshes"]))
        )
    )
    rooms = tuple(
        Room(str(room["name"]), np.asarray(room["outline"], float), float(room["floor"]), float(room["ceiling"]))
        for room in row["rooms"]
    )
    return Scene(objects, str(row["scene_id"]), rooms=rooms)


def _pack(objects: Sequence[SceneObject]) -> bytes:
    """Each object's counts of vertices and faces, then all vertices, then all faces."""
    counts = np.array([(len(item.vertices), len(item.faces)) for item in objects], np.int64)
    vertices = np.rint(np.concatenate([item.vertices for item in objects]) * STEPS_PER_METRE).astype(np.int64)
    faces = np.concatenate([item.faces for item in objects], dtype=np.int64)
    return b"".join([_START, *map(_compress, (counts, vertices, faces)), _END])


def _unpack(packed: bytes) -> list[tuple[np.ndarray, np.ndarray]]:
    if not packed.startswith(_START):
        raise InputError("These meshes were packed by a later version of copasg. Upgrade it to read them.")
    stream = pa.BufferReader(packed[len(_START) :])
    counts, vertices, faces = (_decompress(stream) for _ in range(3))
    vertex_ends, face_ends = counts.cumsum(axis=0)[:-1].T
    return list(zip(np.split(vertices / STEPS_PER_METRE, vertex_ends), np.split(faces, face_ends)))


def _compress(table: np.ndarray) -> bytes:
    """An int64 table, as its shape, the size of what follows, and the steps down each column under Zstandard.

    Neighbours in a mesh are near each other, so steps are small. With the sign in the lowest bit, and bytes ordered by
    significance, most of the data is long runs of zeros.
    """
    steps = np.diff(table, axis=0, prepend=0).T.ravel()
    folded = ((steps << 1) ^ (steps >> 63)).astype("<i8", copy=False)
    data = pa.Codec("zstd", 9).compress(folded.view(np.uint8).reshape(-1, 8).T.tobytes(), asbytes=True)
    return np.array([*table.shape, len(data)], "<i8").tobytes() + data


def _decompress(stream: pa.BufferReader) -> np.ndarray:
    rows, columns, size = np.frombuffer(stream.read(24), "<i8").tolist()
    planes = np.frombuffer(pa.decompress(stream.read(size), rows * columns * 8, "zstd"), np.uint8)
    folded = planes.reshape(8, -1).T.copy().view("<i8").reshape(columns, rows)
    return ((folded >> 1) ^ -(folded & 1)).cumsum(axis=1).T
