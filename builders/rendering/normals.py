"""Shading normals for meshes that have none: smooth over gentle bends, and sharp at creases."""

import numpy as np

from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.vectors import cross, dot, minus, moved, read, unit, write

CREASE_COSINE = np.cos(np.radians(38))
MOST_NEIGHBOURS = 32


@inner
def find_slot(keys: np.ndarray, key: int) -> int:
    """The place of a non-zero key in a hash table, which it claims if new. The size is a power of two, with room."""
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & (len(keys) - 1)
    keys[slot] = key
    return slot


@kernel
def corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(3 F, 3) float32 unit normals, one for each corner of each face, from (V, 3) float32 vertices.

    A corner averages the faces that meet at its position and lie nearly in its own face's plane. Weighting by area
    keeps a large face flat up to its bevel, and each neighbour is turned to agree first, so winding does not matter.
    """
    welded = _weld(vertices)[faces.ravel()]
    crossed, normals = np.empty((len(faces), 3)), np.empty((len(faces), 3))
    for face in range(len(faces)):
        a = read(vertices, faces[face, 0], 0)
        vector = cross(minus(read(vertices, faces[face, 1], 0), a), minus(read(vertices, faces[face, 2], 0), a))
        write(crossed, face, 0, vector)
        write(normals, face, 0, unit(vector))
    starts = np.zeros(len(vertices) + 2, np.int64)
    for vertex in welded:
        starts[vertex + 2] += 1
    starts = np.cumsum(starts)
    around = np.empty(len(welded), np.int32)
    for corner, vertex in enumerate(welded):
        around[starts[vertex + 1]] = corner // 3
        starts[vertex + 1] += 1
    result = np.empty((len(welded), 3), np.float32)
    for corner, vertex in enumerate(welded):
        own, total = read(normals, corner // 3, 0), (0.0, 0.0, 0.0)
        first, stop = starts[vertex], starts[vertex + 1]
        for index in range(first, stop, 1 + (stop - first) // MOST_NEIGHBOURS):
            cosine = dot(own, read(normals, around[index], 0))
            if abs(cosine) > CREASE_COSINE:
                total = moved(total, read(crossed, around[index], 0), np.sign(cosine))
        write(result, corner, 0, unit(total))
    return result


@kernel
def _weld(vertices: np.ndarray) -> np.ndarray:
    """For each vertex, the first one at the same position."""
    size = 4
    while size < 2 * len(vertices):
        size *= 2
    keys, firsts = np.zeros(size, np.int64), np.full(size, -1, np.int32)
    bits = vertices.view(np.int32)
    result = np.empty(len(vertices), np.int32)
    for index in range(len(vertices)):
        key = (bits[index, 0] * 0x1F3D5B79A1C3E587 + bits[index, 1]) * 0x2B992DDFA23249D7 + bits[index, 2]
        slot = find_slot(keys, key if key else 1)
        if firsts[slot] < 0:
            firsts[slot] = index
        result[index] = firsts[slot]
    return result
