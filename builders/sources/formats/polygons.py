"""From polygons whose corners have their own uvs and normals, as most formats store them, to triangle meshes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from copasg_builders.appearance import Appearance, Material
from copasg_builders.sources.nodes import WHITE, Mesh, renumbered
from copasg_datasets.errors import InputError
from copasg_datasets.triangles import area_normals


class Indexed(NamedTuple):
    """A table of `values`, and the (C,) `rows` of it that the corners of all polygons use, polygon by polygon."""

    values: np.ndarray
    rows: np.ndarray

    def fits(self, corners: int) -> bool:
        return len(self.rows) == corners and self.rows.min() >= 0 and self.rows.max() < len(self.values)


def polygon_meshes(
    positions: Indexed,
    sizes: np.ndarray,
    materials: Sequence[Material | None] = (None,),
    choices: np.ndarray | None = None,
    uvs: Indexed | None = None,
    colors: Indexed | None = None,
    normals: Indexed | None = None,
) -> list[Mesh]:
    """One mesh for each material in use. `sizes` and `choices` give each polygon's corner count and material.

    `uvs` count from the image's bottom left, as all these formats do. An attribute that does not fit is left out.
    """
    count = len(positions.rows)
    if not count:
        return []
    if not positions.fits(count) or sizes.min() < 0 or sizes.sum() != count:
        raise InputError("A face in the scene refers to a vertex that does not exist. Export it again.")
    uvs, colors, normals = (table if table and table.fits(count) else None for table in (uvs, colors, normals))
    picks: dict[int, np.ndarray | slice] = {0: slice(None)}
    if choices is not None or (sizes != 3).any():
        triangles, polygons = triangulated(positions.values, positions.rows, sizes)
        chosen = np.zeros(len(polygons), int) if choices is None else choices[polygons].clip(0, len(materials) - 1)
        picks = {choice: triangles[chosen == choice].ravel() for choice in np.flatnonzero(np.bincount(chosen)).tolist()}
    meshes = []
    for choice, corners in picks.items():
        material = materials[choice] or (WHITE if colors else Appearance.materials[0])
        used = [positions, uvs if material.textured else None, colors, normals]
        rows, faces = _shared_corners([table.rows[corners] for table in used if table])
        vertices, texels, *rest = (table.values.take(rows.pop(0), axis=0) if table else None for table in used)
        assert vertices is not None
        meshes.append(
            Mesh(vertices, faces, material, None if texels is None else texels[:, :2] * (1, -1) + (0, 1), *rest)
        )
    return meshes


def per_corner(values: np.ndarray) -> Indexed:
    """(C, K) values with equal rows merged, so that corners which agree can share a vertex."""
    values = np.ascontiguousarray(values, np.float32)
    keys = values.view(f"V{values.shape[1] * 4}").ravel()
    _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    return Indexed(values[first], rows)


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
    normals = area_normals(vertices[corners[triangles]])
    totals = np.column_stack([np.bincount(polygons, column, len(sizes)) for column in normals.T])
    concave = np.unique(polygons[np.einsum("fi,fi->f", normals, totals[polygons]) < 0])

    quads = concave[sizes[concave] == 4]
    triangles[firsts[quads]] = starts[quads, None] + [1, 2, 3]
    triangles[firsts[quads] + 1] = starts[quads, None] + [1, 3, 0]
    kept = np.ones(len(triangles), bool)
    for polygon in concave[sizes[concave] > 4]:
        start, first, normal = starts[polygon], firsts[polygon], totals[polygon]
        outline = vertices[corners[start : start + sizes[polygon]]]
        # A badly warped polygon has no inside to respect, and its shadow on a plane would lose parts of it.
        if not np.ptp(outline @ normal) < 0.1 * np.ptp(outline, axis=0).max() * np.linalg.norm(normal):
            continue
        ears = _ears(outline, normal, [len(outline)])[: counts[polygon]]
        triangles[first : first + len(ears)] = start + ears
        kept[first + len(ears) : first + counts[polygon]] = False
    return triangles[kept], polygons[kept]


def triangulated_with_holes(points: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """(F, 3) rows of the (C, 3) `points` of a flat polygon. `sizes` counts its outline's points, then each hole's."""
    outline = points[: sizes[0]] - points[0]
    return _ears(points, np.cross(outline[:-1], outline[1:]).sum(axis=0), sizes)


def _ears(points: np.ndarray, normal: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    import mapbox_earcut

    flat = np.delete(points - points[0], np.abs(normal).argmax(), axis=1)
    ears = mapbox_earcut.triangulate_float64(np.ascontiguousarray(flat, float), np.cumsum(sizes, dtype=np.uint32))
    ears = ears.reshape(-1, 3).astype(np.intp)
    return ears if area_normals(points[ears]).sum(axis=0) @ normal >= 0 else ears[:, ::-1]


def _shared_corners(indices: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Make one vertex of the corners that agree in each of several (C,) index arrays: position, uv, normal.

    Returns each array's index for each vertex, and the (C / 3, 3) faces.
    """
    distinct, vertex_of = renumbered(indices[0])
    rows = [distinct]
    for other in indices[1:]:
        own = np.empty(len(rows[0]), other.dtype)
        own[vertex_of] = other
        if not np.array_equal(own[vertex_of], other):
            span = int(other.max()) + 1
            keys, vertex_of = np.unique(vertex_of.astype(np.int64) * span + other, return_inverse=True)
            rows, own = [earlier[keys // span] for earlier in rows], keys % span
        rows.append(own)
    return rows, vertex_of.reshape(-1, 3)
