"""The column `meshes` of the config `scenes`: every object's triangles, packed into one value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from copasg_datasets.errors import InputError

StoredMesh = tuple[np.ndarray, np.ndarray]
"""(V, 3) vertices in metres with +Z up, and (F, 3) triangles."""

# Vertices are stored on one grid of micrometres, however far they lie from the origin. Points that were equal,
# level with each other or a round distance apart stay so.
STEPS_PER_METRE = 1_000_000

_START = b"copasg-meshes/1\n"
# NumPy's format strips trailing zero bytes from a binary column.
_END = b"\n"


def pack_meshes(meshes: Sequence[StoredMesh]) -> bytes:
    """Each object's counts of vertices and faces, then all vertices, then all faces."""
    counts = np.array([(len(vertices), len(faces)) for vertices, faces in meshes], np.int64)
    vertices = np.rint(np.concatenate([mesh[0] for mesh in meshes]) * STEPS_PER_METRE).astype(np.int64)
    faces = np.concatenate([mesh[1] for mesh in meshes], dtype=np.int64)
    return b"".join([_START, *map(_compress, (counts, vertices, faces)), _END])


def unpack_meshes(packed: bytes) -> list[StoredMesh]:
    """The mesh of each object, by id."""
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
