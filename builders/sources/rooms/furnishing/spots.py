"""Where a mesh can carry things: its level faces that lie open from above or from the front."""

from random import Random
from typing import NamedTuple

import numpy as np

from copasg_builders.sources.rooms.contact import cast, level_areas
from copasg_builders.sources.rooms.meshes import ModelMesh

_LOWEST_HEADROOM = 0.09


class Spot(NamedTuple):
    """A point on a surface in the mesh's own frame, and the free metres from it to each side, at most to its box."""

    x: float
    y: float
    z: float
    headroom: float
    back: float
    front: float
    right: float
    left: float


def find_spots(rng: Random, mesh: ModelMesh, count: int) -> list[Spot]:
    """Up to `count` spots, spread evenly by area.

    Undersides, and the insides of solids and closed cupboards, drop out because they have no headroom or no way out.
    """
    corners = mesh.corners
    areas = level_areas(corners, 0.999)
    if not areas.any():
        return []
    draw = np.random.default_rng(rng.getrandbits(32))
    faces = draw.choice(len(areas), count, p=areas / areas.sum())
    points = np.einsum("nc,ncd->nd", draw.dirichlet((1, 1, 1), count), corners[faces])
    headroom = cast(corners, points + np.array([0, 0, 0.001]), (0.0, 0.0, 1.0))
    points, headroom = points[headroom > _LOWEST_HEADROOM], headroom[headroom > _LOWEST_HEADROOM]
    eyes = points + np.array([0, 0, 0.05])
    back, front, right, left = (
        cast(corners, eyes, (x, y, 0.0)) for x, y in ((-1.0, 0.0), (1.0, 0.0), (0.0, -1.0), (0.0, 1.0))
    )
    reachable = np.isinf(front) & (points[:, 2] > mesh.bounds[0, 2] + 0.005)
    low, high = points - mesh.bounds[0], mesh.bounds[1] - points
    free = np.minimum([back, front, right, left], [low[:, 0], high[:, 0], low[:, 1], high[:, 1]]).T
    return [Spot(*row) for row in np.column_stack([points, headroom, free])[reachable].tolist()]
