"""Where a scene has room for a camera or a lamp. Rays decide, so open meshes and any winding work."""

from dataclasses import dataclass

import numpy as np
import shapely

from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Room, Scene

PROBES = 192
# A place is roomy when three quarters of its rays run this far, in metres: no wardrobe or wall is that thick.
ROOMY = 0.65
LOWEST_BUILDING = 1.8


def _spiral(count: int) -> np.ndarray:
    """(count, 3) unit vectors that cover the sphere evenly, from the top down."""
    index = np.arange(count) + 0.5
    height = 1 - 2 * index / count
    angle = np.pi * (1 + 5**0.5) * index
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


PANORAMA = _spiral(96)


@dataclass(frozen=True)
class Interior:
    """K points in the free space of a scene's rooms. K is 0 where the scene is not a building.

    `points` is (K, 3), and `floors` and `ceilings` are the (K,) heights of the room around each.
    """

    points: np.ndarray
    floors: np.ndarray
    ceilings: np.ndarray


def find_interior(caster: Caster) -> Interior:
    """Probe the scene for places that are enclosed, roomy and not inside an object. The result is not random."""
    scene = caster.scene
    points = _probe_points(scene)
    hits = caster.cast(points[:, None], PANORAMA)
    met = hits.objects >= 0
    heights = np.where(met, points[:, 2:] + np.where(met, hits.distances, 0) * PANORAMA[:, 2], points[:, 2:])
    floors, ceilings = np.sort(heights, axis=1)[:, [3, -4]].T
    reach = np.sort(hits.distances, axis=1)[:, len(PANORAMA) // 4]
    usable = ~_encased(hits.objects[:, PANORAMA[:, 2] > 0], scene.boxes)
    if scene.rooms:
        for room in scene.rooms:
            inside = in_room(room, points)
            floors[inside], ceilings[inside] = room.floor, room.ceiling
        usable &= np.any([in_room(room, points) for room in scene.rooms], axis=0)
        usable &= reach >= min(ROOMY, 0.9 * reach[usable].max(initial=0))
    else:
        usable &= walled(met) & (reach >= ROOMY) & (ceilings - floors >= LOWEST_BUILDING)
    return Interior(points[usable], floors[usable], ceilings[usable])


def walled(met: np.ndarray) -> np.ndarray:
    """Which of N points have walls all around and a floor below, given which of their (N, R) PANORAMA rays met a mesh.

    A room needs no ceiling, since many models leave it out.
    """
    rise = PANORAMA[:, 2]
    return (met[:, (rise > 0) & (rise < 0.4)].mean(axis=1) >= 0.84) & (met[:, rise < 0].mean(axis=1) >= 0.9)


def in_room(room: Room, points: np.ndarray) -> np.ndarray:
    """Which of (N, 3) points lie in the room."""
    x, y, z = points.T
    return shapely.contains_xy(shapely.Polygon(room.outline), x, y) & (z > room.floor) & (z < room.ceiling)


def _probe_points(scene: Scene) -> np.ndarray:
    """(PROBES, 3) points: in the known rooms, or else half near objects and half anywhere."""
    rooms, rng = scene.rooms, np.random.default_rng(0)
    if rooms:
        boxes = np.array(
            [[[*np.min(room.outline, 0), room.floor], [*np.max(room.outline, 0), room.ceiling]] for room in rooms]
        )
        low, high = boxes[np.arange(PROBES) % len(rooms)].transpose(1, 0, 2)
        return low + (high - low) * rng.uniform((0, 0, 0.35), (1, 1, 0.75), (PROBES, 3))
    low, high = scene.bounds
    chosen = scene.boxes[rng.integers(len(scene.objects), size=PROBES // 2)]
    near = rng.uniform(chosen[:, 0], chosen[:, 1]) + rng.uniform((-1.5, -1.5, -0.5), (1.5, 1.5, 1.5), (PROBES // 2, 3))
    return np.concatenate([near, rng.uniform(low, high, (PROBES // 2, 3))])


def _encased(overhead: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Which probes are inside one object, given the (N, R) ids that their upward rays met and all (O, 2, 3) bounds.

    An object that holds half of the others is a room modelled as one mesh, and does not count.
    """
    commonest = np.sort(overhead, axis=1)[:, overhead.shape[1] // 2]
    encased = (commonest >= 0) & ((overhead == commonest[:, None]).mean(axis=1) > 0.9)
    for id_ in np.unique(commonest[encased]):
        low, high = bounds[id_] + [[-0.05], [0.05]]
        held = ((bounds[:, 0] >= low) & (bounds[:, 1] <= high)).all(axis=1).sum() - 1
        if held >= max(1, (len(bounds) - 1) / 2):
            encased[commonest == id_] = False
    return encased
