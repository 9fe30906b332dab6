"""What parameter a tiny new object would have to an anchor, at any point. Points are (P, 3), in centred metres.

A field keeps no voxels. It follows from the anchor's surface, and is evaluated where it is asked for.
"""

from abc import ABC, abstractmethod

import numpy as np

from copasg_builders.geometry.angles import STRAIGHT, degrees_of
from copasg_builders.geometry.caster import Caster, pack_rays
from copasg_builders.geometry.columns import Columns
from copasg_builders.geometry.directions import basis_around
from copasg_builders.geometry.meshes import ConnectedMesh
from copasg_builders.geometry.rays import back_surface, corners_of
from copasg_builders.geometry.resolution import NOISE, RIM
from copasg_builders.geometry.solids import solids_of
from copasg_builders.geometry.strips import surfaces_along
from copasg_builders.geometry.support.resting import level_faces
from copasg_builders.placement.probes import distances_at, just_above, steepness_at
from copasg_datasets.predicates import TOUCHING_DISTANCE


class Field(ABC):
    """By default a layer: 0 wherever it reaches, and too thin to hold a ball."""

    def values(self, points: np.ndarray) -> np.ndarray:
        """(P,) degrees or metres, and NaN where there would be no relation."""
        return np.where(self.reaches(points, 0, 0), 0, np.nan)

    @abstractmethod
    def reaches(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        """(P,) whether the value can be within `limit` in the ball around each point. Exact for a radius of 0."""

    def fills(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        """(P,) true only where the value is within `limit` in the whole ball around the point."""
        return np.zeros(len(points), bool)


class AngleField(Field):
    """The angle from an anchor's back surface along a unit `vector`, or against it.

    Within a limit it is a union of cones. A ball lies inside one if its centre does after moving back by
    radius / sin(limit), and touches one only if its centre is inside after moving forward as far.
    """

    def __init__(self, mesh: ConnectedMesh, vector: np.ndarray, against: bool) -> None:
        slices, (x, y) = Columns([mesh], threads=1).rows_along(vector)
        self._forest = surfaces_along(slices, np.zeros(1, np.int64), (x, y))
        height = basis_around(vector)[2]
        # Against the vector, the back surface is the front surface along it: the very strips that relations use.
        self._back = 0 if against else 1
        self.direction = -vector if against else vector
        self._axes = np.stack([np.cross(vector, height), height, self.direction])

    def values(self, points: np.ndarray) -> np.ndarray:
        steepness = steepness_at(self._forest, self._back, self._axes, points, 0.0, 0.0, STRAIGHT)
        return degrees_of(steepness.astype(np.float32))

    def reaches(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        if not radius:
            return self._within(points, limit, 0)
        # A narrow cone would have to move very far, so a wider one stands in for it.
        wider = min(max(limit, 2), 90)
        ahead = points @ self._axes[2] + radius + self._forest.boxes[self._back, 5] > 0
        return ahead & self._within(points, wider, radius / np.sin(np.radians(wider)))

    def fills(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        if not limit:
            return np.zeros(len(points), bool)
        return self._within(points, limit, -radius / np.sin(np.radians(min(limit, 90))))

    def _within(self, points: np.ndarray, limit: float, forward: float) -> np.ndarray:
        needed = np.clip(np.tan(np.radians(90 - limit)), 1e-9, STRAIGHT / 2)
        return steepness_at(self._forest, self._back, self._axes, points, float(forward), needed, needed) > 0


class SightField(Field):
    """The paper's variant: straight rays from the back surface, and from its corners, that stop at any object."""

    def __init__(self, open_field: AngleField, whole: Caster, anchor: int) -> None:
        self._open, self._vector, self._whole, self._anchor = open_field, open_field.direction, whole, anchor
        basis = basis_around(self._vector)
        surface = back_surface(Caster(whole.scene, 1, only=[anchor]), basis)
        self._corners = corners_of(surface, basis) if len(surface) else surface

    def values(self, points: np.ndarray) -> np.ndarray:
        found = np.full(len(points), np.nan)
        for corner in self._corners:
            steps = points - corner
            forward = steps @ self._vector
            angles = np.degrees(np.arccos(np.minimum(forward / np.linalg.norm(steps, axis=1), 1)))
            better = np.flatnonzero((forward > 0) & ~(found <= angles))
            seen = better[self._whole.cast_centred(pack_rays(corner, steps[better])).distances >= 1]
            found[seen] = angles[seen]
        straight = np.flatnonzero(self._open.reaches(points, 0, 0))
        met = self._whole.cast_centred(pack_rays(points[straight], -self._vector)).objects
        found[straight[met == self._anchor]] = 0
        return found

    def reaches(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        return self._open.reaches(points, limit, radius + RIM) if radius else self.values(points) <= limit


class TouchingField(Field):
    """0 in the layer around an anchor's surface."""

    def __init__(self, mesh: ConnectedMesh) -> None:
        self._solids = solids_of([mesh])

    def reaches(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        reach = max(limit, TOUCHING_DISTANCE) + radius
        return distances_at(self._solids, points, reach, reach) <= reach if reach > 0 else np.zeros(len(points), bool)

    def fills(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        return self.reaches(points, limit, -radius)


class DistanceField(TouchingField):
    """The distance to an anchor's surface: 0 where it would touch."""

    def values(self, points: np.ndarray) -> np.ndarray:
        distances = distances_at(self._solids, points, np.inf, TOUCHING_DISTANCE)
        return np.where(distances > TOUCHING_DISTANCE, distances, 0)


class OnField(Field):
    """0 in the layer above an anchor's roughly level faces."""

    def __init__(self, mesh: ConnectedMesh) -> None:
        level = mesh.faces[level_faces(mesh.points, mesh.faces)]
        self._solids = solids_of([mesh._replace(faces=level)]) if len(level) else None

    def reaches(self, points: np.ndarray, limit: float, radius: float) -> np.ndarray:
        if self._solids is None:
            return np.zeros(len(points), bool)
        if not radius:
            return just_above(self._solids, points)
        reach = radius + TOUCHING_DISTANCE / 2 + NOISE
        return distances_at(self._solids, points - (0, 0, TOUCHING_DISTANCE / 2), reach, reach) <= reach
