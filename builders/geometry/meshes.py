"""A mesh with its connectivity, whatever seams and winding its file gave it."""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.vectors import point_at

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class ConnectedMesh(NamedTuple):
    """(V, 3) distinct `points` and (F, 3) `faces`.

    Edge `3 * face + k` runs from the face's corner k to the next. `twins` is (3 F,): the same edge in a neighbouring
    face, or -1.
    """

    points: np.ndarray
    faces: np.ndarray
    twins: np.ndarray


def border_of(mesh: ConnectedMesh) -> np.ndarray:
    """(B,) the point at which each edge without a twin starts."""
    return mesh.faces.ravel()[mesh.twins < 0]


def connect(vertices: np.ndarray, faces: np.ndarray, origin: np.ndarray) -> ConnectedMesh:
    """Join equal vertices, drop unused ones, find each edge's twin, and measure from `origin`."""
    firsts, faces = distinct_vertices(vertices, faces)
    return ConnectedMesh(vertices.take(firsts, axis=0) - origin, faces, _twins(faces, len(firsts)))


def distinct_vertices(vertices: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weld those of (V, 3) vertices that an array of `indices` names, where they are equal bit for bit.

    Returns the (K,) index of each distinct vertex, in the order of first use, and `indices` renumbered to match.
    """
    bits = np.ascontiguousarray(vertices, float).view(np.uint64)
    firsts, renumbered = _distinct_rows(bits, indices.astype(np.int32, copy=False).ravel())
    return firsts, renumbered.reshape(indices.shape)


@kernel
def _distinct_rows(bits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Looks each vertex up once, in a hash table that is at most half full."""
    width = int(np.log2(max(len(bits), 1))) + 2
    table, number = np.full(1 << width, -1, np.int32), np.full(len(bits), -1, np.int32)
    firsts, renumbered, count = np.empty_like(number), np.empty_like(indices), 0
    for place, vertex in enumerate(indices):
        if number[vertex] < 0:
            key, code = (bits[vertex, 0], bits[vertex, 1], bits[vertex, 2]), np.uint64(0)
            for part in key:
                code = (code ^ part ^ (part >> np.uint64(29))) * _MIXER
            slot = np.int64(code >> np.uint64(64 - width))
            while table[slot] >= 0 and key != point_at(bits, table[slot]):
                slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot], number[vertex], firsts[count] = vertex, count, vertex
                count += 1
            number[vertex] = number[table[slot]]
        renumbered[place] = number[vertex]
    return firsts[:count], renumbered


@kernel
def counting_sort(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Group (N,) keys below `count`: those equal to k are at `order[starts[k]:starts[k + 1]]`, in their given order."""
    starts, order = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int32)
    for key in keys:
        starts[key + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    for place, key in enumerate(keys):
        order[starts[key + 1]] = place
        starts[key + 1] += 1
    return starts[:-1], order


@kernel
def faces_by_vertex(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The faces at vertex v of `count` are `members[starts[v]:starts[v + 1]]`."""
    starts, corners = counting_sort(faces.ravel(), count)
    return starts, corners // np.int32(3)


@kernel
def _twins(faces: np.ndarray, point_count: int) -> np.ndarray:
    """Pair up equal edges. Each waits in a list at its lower vertex until a second one takes it from there.

    Searches are cut short, so that the hub of a huge fan cannot make them quadratic. An edge left without its twin is
    treated as a border, which costs time but never accuracy.
    """
    twins = np.full(faces.size, -1, np.int32)
    first = np.full(point_count, -1, np.int32)
    following, upper = np.empty(faces.size, np.int32), np.empty(faces.size, np.int32)
    for face in range(len(faces)):
        for corner in range(3):
            edge, a, b = 3 * face + corner, faces[face, corner], faces[face, (corner + 1) % 3]
            low, high = min(a, b), max(a, b)
            previous, waiting, tries = -1, first[low], 0
            while waiting >= 0 and upper[waiting] != high and tries < 32:
                previous, waiting, tries = waiting, following[waiting], tries + 1
            if waiting < 0 or upper[waiting] != high:
                following[edge], upper[edge], first[low] = first[low], high, edge
                continue
            twins[edge], twins[waiting] = waiting, edge
            if previous < 0:
                first[low] = following[waiting]
            else:
                following[previous] = following[waiting]
    return twins
