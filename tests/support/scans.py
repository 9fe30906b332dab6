"""A room as a scanner gives it: one noisy skin without hidden faces, cut into objects."""

import numpy as np
from scipy.spatial.transform import Rotation

from copasg_builders import Scene, SceneObject

CELL = 0.04
SOLIDS = {
    "floor": [((0, 0, 0), (50, 50, 1))],
    "cabinet": [((4, 4, 1), (18, 16, 21))],
    "bench": [((25, 20, 11), (45, 35, 13)), ((25, 20, 1), (28, 35, 11)), ((42, 20, 1), (45, 35, 11))],
    "box": [((31, 23, 13), (39, 31, 18))],
}
AT_A_WALL = {
    "wall": [((0, 0, 1), (50, 4, 30))],
    "shelf": [((25, 4, z), (45, 13, z + 2)) for z in (1, 11, 21)] + [((x, 4, 1), (x + 2, 13, 23)) for x in (25, 43)],
}
"""In cells. The floor's top is at z = 0.04, and the bench's at 0.52."""


def scanned_room(degrees=0.0, seed=0, with_wall=False, yaw=0.0):
    """Turned by `yaw`, tilted by `degrees` about x, with 2 mm of noise. Faces wind both inward and outward."""
    owners = np.full((50, 50, 30), -1)
    solids = SOLIDS | AT_A_WALL if with_wall else SOLIDS
    for id_, spans in enumerate(solids.values()):
        for low, high in spans:
            owners[tuple(map(slice, low, high))] = id_
    corners = np.moveaxis(np.indices(np.add(owners.shape, 1)), 0, -1)
    points = corners.reshape(-1, 3) * CELL + np.random.default_rng(seed).normal(0, 0.002, (corners.size // 3, 3))
    points = Rotation.from_euler("zx", (yaw, degrees), degrees=True).apply(points)
    faces, ids = [], []
    for step, u, v in (np.roll(np.eye(3, dtype=int), -axis, axis=0) for axis in range(3)):
        cells = np.argwhere(np.diff(owners >= 0, axis=step.argmax()))
        ring = np.ravel_multi_index((cells[:, None] + step + [0 * u, u, u + v, v]).T, corners.shape[:3]).T
        faces += [ring[:, [0, 1, 2]], ring[:, [0, 2, 3]]]
        ids += [np.maximum(owners[*cells.T], owners[*(cells + step).T])] * 2
    faces, ids = np.concatenate(faces), np.concatenate(ids)
    return Scene(tuple(SceneObject(name, name, points, faces[ids == id_]) for id_, name in enumerate(solids)))
