"""From polygons whose corners have their own uvs and normals, as most formats store them, to triangle meshes."""

import numpy as np

from copasg_builders.sources.nodes import renumbered


def triangulated(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons, convex or not, into triangles.

    `corners` holds the vertex indices of all polygons in a row, and `sizes` how many each has. Returns (F, 3) positions
    in `corners`, and the (F,) polygon that each triangle comes from, in ascending order.
    """
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3), np.arange(len(sizes))
    starts = np.cumsum(sizes) - sizes
    counts = np.maximum(sizes - 2, 0)
    firsts = np.cumsum(counts) - counts
    polygons = np.repeat(np.arange(len(sizes)), counts)
    steps = np.arange(len(polygons)) - firsts[polygons]
    triangles = starts[polygons, None] + np.column_stack([np.zeros_like(steps), steps + 1, steps + 2])

    # A fan covers its polygon exactly when none of its triangles is turned over.
    a, b, c = (vertices[corners[column]] for column in triangles.T)
    normals = np.cross(b - a, c - a)
    totals = np.column_stack([np.bincount(polygons, column, len(sizes)) for column in normals.T])
    concave = np.unique(polygons[np.einsum("fi,fi->f", normals, totals[polygons]) < 0])

    quads = concave[sizes[concave] == 4]
    triangles[firsts[quads]] = starts[quads, None] + [1, 2, 3]
    triangles[firsts[quads] + 1] = starts[quads, None] + [1, 3, 0]
    kept = np.ones(len(triangles), bool)
    for polygon in concave[sizes[concave] > 4]:
        start, first = starts[polygon], firsts[polygon]
        ears = _ears(vertices[corners[start : start + sizes[polygon]]], totals[polygon])[: counts[polygon]]
        triangles[first : first + len(ears)] = start + ears
        kept[first + len(ears) : first + counts[polygon]] = False
    return triangles[kept], polygons[kept]


def _ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    import mapbox_earcut

    flat = np.delete(outline - outline[0], np.abs(normal).argmax(), axis=1)
    ears = mapbox_earcut.triangulate_float64(np.ascontiguousarray(flat, float), np.array([len(flat)], np.uint32))
    ears = ears.reshape(-1, 3).astype(np.intp)
    a, b, c = outline[ears.T]
    return ears if np.cross(b - a, c - a).sum(axis=0) @ normal >= 0 else ears[:, ::-1]


def shared_corners(indices: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Make one vertex of the corners that agree in each of several (C,) index arrays: position, uv, normal.

    Returns a corner that stands for each vertex, and the (C / 3, 3) faces.
    """
    corners = np.arange(len(indices[0]))
    distinct, vertex_of = renumbered(indices[0])
    samples = np.empty(len(distinct), np.intp)
    samples[vertex_of] = corners
    for other in indices[1:]:
        if not np.array_equal(other[samples][vertex_of], other):
            keys = vertex_of.astype(np.int64) * (int(other.max()) + 1) + other
            distinct, vertex_of = np.unique(keys, return_inverse=True)
            samples = np.empty(len(distinct), np.intp)
            samples[vertex_of] = corners
    return samples, vertex_of.reshape(-1, 3)
