"""Reducing dense meshes without losing thin parts, level boards or the borders between materials.

Each step moves one vertex onto a neighbour, so the vertices that remain are original ones. General-purpose decimation
chooses new positions by average error alone, which tilts shelves and eats rods from their ends.
"""

from typing import NamedTuple

import numpy as np

from copasg_builders.geometry.meshes import distinct_vertices
from copasg_builders.shapes import parts_of
from copasg_builders.sources.blender.collapsing import collapse_pass, vertex_quadrics
from copasg_datasets.triangles import area_normals

WELD = 1e-5
"""Vertices are merged on a grid of this spacing, in metres."""

FLAT_AREA = 1e-3
"""Axis-aligned planes that hold this many square metres of faces stay exact."""


class RegionMesh(NamedTuple):
    """(V, 3) vertices in metres, (F, 3) triangles, and the (F,) material of each."""

    vertices: np.ndarray
    faces: np.ndarray
    regions: np.ndarray


def reduce(mesh: RegionMesh, budget: int, fine: float, coarse: float) -> RegionMesh:
    """Remove detail under `fine` metres, then larger detail, up to `coarse`, while over `budget` triangles remain."""
    vertices, faces, regions = weld(mesh)
    if not len(faces):
        return RegionMesh(vertices, faces, regions)
    planes = _flatten(vertices, faces)
    centred = vertices - vertices.mean(axis=0)
    quadrics = vertex_quadrics(centred, faces, regions)
    drift = np.zeros(len(vertices))
    tolerance = fine
    while True:
        alive = collapse_pass(centred, faces, planes, quadrics, drift, tolerance)
        if not alive.any():
            return weld(RegionMesh(vertices, faces, regions))
        faces, regions = faces[alive], regions[alive]
        if tolerance > fine and len(faces) <= budget:
            break
        if alive.mean() > 0.97:
            if len(faces) <= budget or tolerance >= coarse:
                break
            tolerance = min(1.5 * tolerance, coarse)
    return weld(RegionMesh(vertices, faces, regions))


def weld(mesh: RegionMesh) -> RegionMesh:
    """Merge coincident vertices, and drop unused ones and the faces that lose a corner."""
    used = np.flatnonzero(np.bincount(mesh.faces.ravel(), minlength=len(mesh.vertices)))
    cells = np.rint(mesh.vertices / WELD) + 0.0  # Adding zero turns -0.0 into 0.0.
    position = np.zeros(len(mesh.vertices), np.int32)
    # Taking the vertices in their original order keeps neighbours close in memory.
    firsts, position[used] = distinct_vertices(cells, used)
    faces = position[mesh.faces]
    whole = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return RegionMesh(mesh.vertices[firsts].astype(float), faces[whole], mesh.regions[whole].astype(np.int32))


def drop_specks(mesh: RegionMesh, size: float) -> RegionMesh:
    """A welded mesh without its separate pieces under `size` metres, such as a cactus's spines, if others remain."""
    vertices, faces, regions = mesh
    piece = parts_of(faces, len(vertices))
    low, high = np.full((piece.max() + 1, 3), np.inf), np.full((piece.max() + 1, 3), -np.inf)
    np.minimum.at(low, piece, vertices)
    np.maximum.at(high, piece, vertices)
    kept = (np.linalg.norm(high - low, axis=1) >= size)[piece[faces[:, 0]]]
    return weld(RegionMesh(vertices, faces[kept], regions[kept])) if kept.any() else mesh


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) in square metres."""
    return np.linalg.norm(area_normals(vertices[faces]), axis=1)


def _flatten(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Remove float noise from large axis-aligned planes, in place. Returns (V, 3): whether a vertex lies in one."""
    planes = np.zeros(vertices.shape, bool)
    for axis in range(3):
        a, b, c = vertices[:, axis][faces.T]
        level = np.flatnonzero((abs(a - b) < WELD / 2) & (abs(a - c) < WELD / 2))
        level = level[np.argsort(a[level])]
        starts = np.diff(a[level], prepend=-np.inf) > WELD
        plane = starts.cumsum() - 1
        large = (np.bincount(plane, face_areas(vertices, faces[level])) >= FLAT_AREA)[plane]
        vertices[faces[level[large]], axis] = a[level[starts]][plane[large], None]
        planes[faces[level[large]], axis] = True
    return planes
