"""Plain triangle meshes as (V, 3) vertices and (F, 3) faces: making, turning and joining them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

PlainMesh = tuple[np.ndarray, np.ndarray]

OCTANTS = np.indices((2, 2, 2)).reshape(3, -1).T
"""(8, 3): the corners of the unit cube."""

_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


def box_mesh(low: ArrayLike, high: ArrayLike) -> PlainMesh:
    """The box between two opposite corners, with its 12 triangles facing outward."""
    start, end = np.minimum(low, high), np.maximum(low, high)
    return (start + OCTANTS * (end - start)).astype(float), halved(_SIDES)


def halved(quads: np.ndarray) -> np.ndarray:
    """The (2 Q, 3) triangles of (Q, 4) quadrilaterals."""
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def concatenated(meshes: Iterable[PlainMesh]) -> PlainMesh:
    """Several meshes as one, in their order."""
    vertices, faces = zip(*meshes)
    starts = np.cumsum([0, *map(len, vertices)]).tolist()
    return np.concatenate(vertices), np.concatenate([own + start for own, start in zip(faces, starts)])


def parts_of(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """(V,) the number of the connected part that each vertex belongs to."""
    # SciPy is slow to import, and most users of this module have no need of it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = faces[:, :2].ravel(), faces[:, 1:].ravel()
    return connected_components(coo_array((np.ones(2 * len(faces), bool), edges), (vertex_count,) * 2))[1]


def rotation(axis: int, angle: float) -> np.ndarray:
    """The (3, 3) right-handed turn about the x (0), y (1) or z (2) axis, in radians."""
    matrix = np.eye(3)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
    return matrix
