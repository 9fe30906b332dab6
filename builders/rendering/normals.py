"""Shading normals for meshes that have none: smooth over gentle bends, and sharp at creases."""

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.meshes import distinct_vertices, faces_by_vertex
from copasg_builders.geometry.triangles import normal_of
from copasg_builders.geometry.vectors import dot, moved, read, unit, write

CREASE_COSINE = np.cos(np.radians(38))
MOST_NEIGHBOURS = 32


def corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(3 F, 3) float32 unit normals, one for each corner of each face, from (V, 3) float32 vertices.

    A corner averages the faces that meet at its position and lie nearly in its own face's plane. Weighting by area
    keeps a large face flat up to its bevel, and each neighbour is turned to agree first, so winding does not matter.
    """
    firsts, welded = distinct_vertices(vertices, faces)
    return _averaged(vertices.take(firsts, axis=0), welded)


@kernel
def _averaged(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    crossed, normals = np.empty((len(faces), 3)), np.empty((len(faces), 3))
    for face in range(len(faces)):
        i, j, k = faces[face]
        vector = normal_of((read(vertices, i, 0), read(vertices, j, 0), read(vertices, k, 0)))
        write(crossed, face, 0, vector)
        write(normals, face, 0, unit(vector))
    starts, around = faces_by_vertex(faces, len(vertices))
    result = np.empty((faces.size, 3), np.float32)
    for corner, vertex in enumerate(faces.ravel()):
        own, total = read(normals, corner // 3, 0), (0.0, 0.0, 0.0)
        first, stop = starts[vertex], starts[vertex + 1]
        for index in range(first, stop, 1 + (stop - first) // MOST_NEIGHBOURS):
            cosine = dot(own, read(normals, around[index], 0))
            if abs(cosine) > CREASE_COSINE:
                total = moved(total, read(crossed, around[index], 0), np.sign(cosine))
        write(result, corner, 0, unit(total))
    return result
