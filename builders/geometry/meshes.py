"""A mesh with its connectivity, whatever seams and winding its file gave it."""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class ConnectedMesh(NamedTuple):
    """(V, 3) distinct `points` and (F, 3) `faces`.

    Edge `3 * face + k` runs from the face's corner k to the next. `twins` is (3 F,): the same edge in a neighbouring
    face, or -1.
    """

    points: np.ndarray
    faces: np.ndarray
    twins: np.ndarray


def connect(vertices: np.ndarray, faces: np.ndarray, origin: np.ndarray) -> ConnectedMesh:
    """Join equal vertices, drop unused ones, find each edge's twin, and measure from `origin`."""
    points, faces = _weld(vertices, vertices.view(np.uint64), faces, origin)
    return ConnectedMesh(points, faces, _twins(faces, len(points)))


@kernel
def _weld(
    vertices: np.ndarray, bits: np.ndarray, faces: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct used vertices in the order of their first use, through a hash table of their bits."""
    width = int(np.log2(len(vertices))) + 2
    table = np.full(1 << width, -1, np.int32)
    number = np.full(len(vertices), -1, np.int32)
    points, welded, count = np.empty_like(vertices), np.empty_like(faces), 0
    for face in range(len(faces)):
        for corner in range(3):
            vertex = faces[face, corner]
            if number[vertex] < 0:
                key, code = (bits[vertex, 0], bits[vertex, 1], bits[vertex, 2]), np.uint64(0)
                for part in key:
                    code = (code ^ part ^ (part >> np.uint64(29))) * _MIXER
                slot = np.int64(code >> np.uint64(64 - width))
                other = table[slot]
                while other >= 0 and key != (bits[other, 0], bits[other, 1], bits[other, 2]):
                    slot = (slot + 1) & (len(table) - 1)
                    other = table[slot]
                if other >= 0:
                    number[vertex] = number[other]
                else:
                    table[slot], number[vertex] = vertex, count
                    for axis in range(3):
                        points[count, axis] = vertices[vertex, axis] - origin[axis]
                    count += 1
            welded[face, corner] = number[vertex]
    return points[:count], welded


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
