"""Splitting the ring of a room's walls, which Infinigen makes as one sheet, into single walls."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from copasg_builders.shapes import concatenated
from copasg_builders.sources.blender.reduction import RegionMesh, weld

SHORTEST = 0.25
"""A shorter stretch, such as the side of an opening, is part of the wall beside it. In metres."""

UNEVEN = 0.025
"""How far from level the top of a ring may be: at oblique corners, Infinigen leaves vertices a centimetre higher."""

LONGEST_FACET = 1.5
"""A curved wall consists of straight stretches up to this long."""


class _Guide(NamedTuple):
    """Where a wall is: its top edges in x and y, and its ring's lowest and highest z."""

    edges: shapely.Geometry
    low: float
    high: float


def split_walls(rings: list[RegionMesh], trims: list[RegionMesh]) -> list[list[RegionMesh]]:
    """The walls of each ring. Each face of `trims` (skirting boards) joins the nearest wall of any ring."""
    guides = [_guides(ring) for ring in rings]
    walls = [_deal(ring, own) for ring, own in zip(rings, guides)]
    flat = [pieces for room in walls for pieces in room]
    for trim in trims:
        for pieces, more in zip(flat, _deal(trim, [guide for own in guides for guide in own])):
            pieces += more
    return [[_joined(pieces) for pieces in room if pieces] for room in walls]


def _guides(ring: RegionMesh) -> list[_Guide]:
    vertices, faces, _ = weld(ring)
    low, high = vertices[:, 2].min(), vertices[:, 2].max()
    edges = np.unique(np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)
    steps = np.diff(vertices[edges, :2], axis=1)[:, 0]
    lengths = np.linalg.norm(steps, axis=1)
    top = (vertices[edges, 2] > high - UNEVEN).all(axis=1) & (lengths > 1e-3)
    edges, directions, lengths = edges[top], steps[top] / lengths[top, None], lengths[top]
    lines = vertices[edges, :2]
    if not len(edges):
        return [_Guide(shapely.Point(vertices[0, :2]), low, high)]

    meet = np.linalg.norm(lines[:, None, :, None] - lines[None, :, None, :], axis=-1).min(axis=(2, 3)) < 0.005
    turns = np.degrees(np.arccos(np.abs(directions @ directions.T).clip(max=1)))
    # Infinigen also leaves slight kinks between long edges. The short facets of a curve turn as little.
    straight = meet & (turns < np.where(np.minimum(lengths, lengths[:, None]) > 0.5, 4, 1))
    _, stretch = connected_components(coo_array(straight))
    facet = np.bincount(stretch, lengths)[stretch] <= LONGEST_FACET
    _, wall = connected_components(coo_array(straight | (meet & (turns < 25) & facet & facet[:, None])))
    walls = [lines[wall == index] for index in np.flatnonzero(np.bincount(wall, lengths) >= SHORTEST)]
    return [_Guide(shapely.multilinestrings(own), low, high) for own in walls or [lines]]


def _deal(mesh: RegionMesh, guides: list[_Guide]) -> list[list[RegionMesh]]:
    """For each wall, the faces whose centres are nearest to it: a list of one mesh, or of none."""
    x, y, z = mesh.vertices[mesh.faces].mean(axis=1).T
    centres = shapely.points(x, y)
    distances = [np.hypot(shapely.distance(centres, edges), z - z.clip(low, high)) for edges, low, high in guides]
    owners = np.argmin(distances, axis=0)
    masks = (owners == index for index in range(len(guides)))
    return [
        [weld(RegionMesh(mesh.vertices, mesh.faces[mine], mesh.regions[mine]))] if mine.any() else [] for mine in masks
    ]


def _joined(pieces: list[RegionMesh]) -> RegionMesh:
    vertices, faces = concatenated((piece.vertices, piece.faces) for piece in pieces)
    return RegionMesh(vertices, faces, np.concatenate([piece.regions for piece in pieces]))
