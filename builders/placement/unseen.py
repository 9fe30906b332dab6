"""The insides of furniture in a scan, which no camera saw.

A scan is one skin that is cut into objects. None of them is closed, so open air would reach their insides from under
the floor. But from inside an object, one sees the back of its skin in most directions.
"""

from collections.abc import Sequence

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.caster import Caster, pack_rays
from copasg_builders.geometry.meshes import ConnectedMesh
from copasg_builders.scene import Scene
from copasg_datasets.classes import is_structure

_SEAM_POINTS, _SEAM_CELL = 24, 0.02
"""An object is cut from another if their borders pass through this many of the same cubes of this many metres."""
_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)]) + np.array([0.013, 0.007, 0.011])
"""Along the axes, but never exactly along a modelled face."""
_FRINGE = 0.025
_BACKS = 3
"""A cupboard in a corner shows this many backs from inside. Under a table whose underside is missing, there is one."""


def is_scan(meshes: Sequence[ConnectedMesh]) -> bool:
    """Whether over half of a scene's meshes are cut from another."""
    borders = [mesh.points[mesh.faces.ravel()[mesh.twins < 0]] for mesh in meshes]
    if 2 * sum(len(border) >= _SEAM_POINTS for border in borders) <= len(meshes):
        return False
    cubes = [np.unique((border // _SEAM_CELL).astype(np.int64) @ (1 << 42, 1 << 21, 1)) for border in borders]
    distinct, counts = np.unique(np.concatenate(cubes), return_counts=True)
    return 2 * sum(np.isin(own, distinct[counts > 1]).sum() >= _SEAM_POINTS for own in cubes) > len(meshes)


def upper_skin(mesh: ConnectedMesh) -> ConnectedMesh:
    """The faces of a scanned object that look up, without the fringe of its support that the cut left at its foot."""
    heights = mesh.points[:, 2] - mesh.points[:, 2].min()
    is_own = (heights[mesh.faces] > _FRINGE).any(axis=1) | (heights.max() < 2 * _FRINGE)
    return mesh._replace(faces=mesh.faces[is_own & ((_area_normals(mesh)[:, 2] > 0) != _faces_inward(mesh))])


class Unseen:
    """What lies behind the skin of a scan's furniture. The building is none, nor is what spans half of its plan."""

    def __init__(self, scene: Scene, meshes: Sequence[ConnectedMesh]) -> None:
        footprints = np.ptp(scene.boxes, axis=1)[:, :2].prod(axis=1)
        is_small = footprints < np.ptp(scene.bounds, axis=0)[:2].prod() / 2
        # A ray that meets nothing has the object -1.
        self._is_furniture = np.append(is_small & [not is_structure(item.label) for item in scene.objects], False)
        wound = {
            id_: np.where(_faces_inward(mesh)[:, None], item.faces[:, ::-1], item.faces)
            for id_, (item, mesh) in enumerate(zip(scene.objects, meshes))
        }
        self._caster = Caster(scene, faces=wound)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 3) points, in centred metres, is inside something."""
        backs = np.empty((len(_DIRECTIONS), len(points)), np.int32)
        for own, direction in zip(backs, _DIRECTIONS):
            hits = self._caster.cast_centred(pack_rays(points, direction))
            own[:] = np.where(self._is_furniture[hits.objects] & (hits.normals @ direction > 0), hits.objects, -1)
        return ((backs >= 0) & ((backs[:, None] == backs).sum(axis=1) >= _BACKS)).any(axis=0)


def _area_normals(mesh: ConnectedMesh) -> np.ndarray:
    a, b, c = mesh.points[mesh.faces].swapaxes(0, 1)
    return np.cross(b - a, c - a)


def _faces_inward(mesh: ConnectedMesh) -> np.ndarray:
    """(F,) which faces must be turned over to face outward, however the file winds them.

    A piece faces outward if, on the whole, it faces away from its own middle. Holes in it hardly change that.
    """
    turned, pieces = _turned_to_agree(mesh.faces, mesh.twins)
    normals, middles = _area_normals(mesh), mesh.points[mesh.faces].mean(axis=1)
    areas = np.linalg.norm(normals, axis=1) + 1e-30
    moments = np.column_stack([np.bincount(pieces, areas * values) for values in middles.T])
    centres = moments / np.bincount(pieces, areas)[:, None]
    outward = ((middles - centres[pieces]) * normals).sum(axis=1) * np.where(turned, -1, 1)
    return turned ^ (np.bincount(pieces, outward) < 0)[pieces]


@kernel
def _turned_to_agree(faces: np.ndarray, twins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F,) which faces to turn over so that neighbours run along their edge in opposite ways, and each one's piece."""
    turned, pieces, waiting = np.zeros(len(faces), np.bool_), np.full(len(faces), -1), np.empty(len(faces), np.int64)
    count = 0
    for seed in range(len(faces)):
        if pieces[seed] >= 0:
            continue
        waiting[0], pieces[seed], done, size = seed, count, 0, 1
        while done < size:
            face, done = waiting[done], done + 1
            for corner in range(3):
                other, own = divmod(twins[3 * face + corner], 3)
                if other >= 0 and pieces[other] < 0:
                    turned[other] = turned[face] ^ (faces[other, own] == faces[face, corner])
                    waiting[size], pieces[other], size = other, count, size + 1
        count += 1
    return turned, pieces
