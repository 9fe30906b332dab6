"""What a mesh tells without being looked at: its upright box, its glass, and which other mesh it copies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from copasg_builders.scene import SceneObject
from copasg_builders.shapes import OCTANTS, rotation


class Extent(NamedTuple):
    """The smallest upright box. `size` is its (3,) length, depth and height in metres, and its length is no less than
    its depth. It runs along +X turned by `yaw` radians about +Z."""

    centre: np.ndarray
    size: np.ndarray
    yaw: float

    @property
    def bottom(self) -> float:
        return float(self.centre[2] - self.size[2] / 2)

    @property
    def top(self) -> float:
        return float(self.centre[2] + self.size[2] / 2)

    @property
    def corners(self) -> np.ndarray:
        """(8, 3) in the scene."""
        return ((OCTANTS - 0.5) * self.size) @ rotation(2, self.yaw).T + self.centre

    def covers(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Whether (..., 3) points lie in the box, or over or under it."""
        offsets = (points - self.centre) @ rotation(2, self.yaw)
        return (np.abs(offsets[..., :2]) <= self.size[:2] / 2 + margin).all(axis=-1)


def extent_of(item: SceneObject) -> Extent:
    middle = item.bounds.mean(axis=0)
    points = item.vertices[np.unique(item.faces)] - middle
    sides = np.diff(
        shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(points[[0, *range(len(points))], :2]))),
        axis=0,
    )
    x, y = max(sides, key=np.linalg.norm, default=(1.0, 0.0))
    turn = rotation(2, yaw := float(np.arctan2(y, x)))
    low, high = (points @ turn).min(axis=0), (points @ turn).max(axis=0)
    return Extent(middle + turn @ (low + high) / 2, high - low, yaw)


def glass_faces(item: SceneObject) -> np.ndarray:
    """(F,) which faces let light through."""
    look = item.appearance
    materials = np.zeros(len(item.faces), int) if look.face_materials is None else look.face_materials
    return np.array([paint.glass for paint in look.materials])[materials]


def originals(objects: Sequence[SceneObject]) -> list[int]:
    """For each object, the position of the first that is the same but for its place and yaw, or a mirror image."""
    alike: dict[tuple, list[tuple[int, np.ndarray]]] = defaultdict(list)
    firsts = []
    for at, item in enumerate(objects):
        look = item.appearance
        # One plane with two textures may be a rug and a map.
        paints = tuple(id(paint) if paint.textured else None for paint in look.materials)
        uvs = None if look.uvs is None or not any(paints) else hash(look.uvs.tobytes())
        earlier = alike[len(item.vertices), hash(np.sort(item.faces).tobytes()), paints, uvs]
        profile = _profile(item.vertices)
        same = (first for first, other in earlier if np.abs(profile - other).max() <= 0.01 * profile.max())
        firsts.append(next(same, at))
        if firsts[-1] == at:
            earlier.append((at, profile))
    return firsts


def _profile(vertices: np.ndarray) -> np.ndarray:
    """(V, 3): each vertex's height over the mean, and distances from the mean and the first. No yaw changes them."""
    offsets = vertices - vertices.mean(axis=0)
    return np.column_stack([offsets[:, 2], *np.linalg.norm([offsets, offsets - offsets[0]], axis=2)])
