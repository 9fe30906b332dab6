"""Open, noisy meshes, as a depth camera would leave of an object."""

import numpy as np

from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.shapes import concatenated, halved, rotation

PIXELS = 64


def scanned(vertices, faces, rng, all_round):
    """What four views from above see of a mesh that faces +X, fused on a grid. Unless `all_round`, not its back."""
    caster = Caster(Scene((SceneObject("thing", "thing", vertices, faces),)), threads=1)
    yaws = np.arange(4) * np.pi / 2 + rng.uniform(0, 7) if all_round else np.linspace(-1.2, 1.2, 4)
    ids = np.arange(PIXELS**2).reshape(PIXELS, PIXELS)
    grid = halved(np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]], axis=-1).reshape(-1, 4))
    views, steps = [], []
    for yaw in yaws:
        turn = rotation(2, yaw + rng.uniform(-0.2, 0.2)) @ rotation(1, -rng.uniform(0.15, 0.8))
        seen = turn.T @ vertices.T
        low, high = seen.min(axis=1), seen.max(axis=1)
        ys, zs = np.meshgrid(*np.linspace(low[1:], high[1:], PIXELS).T)
        origins = np.column_stack([np.full(ys.size, high[0] + 1), ys.ravel(), zs.ravel()]) @ turn.T
        depths = caster.cast(origins, -turn[:, 0]).distances.clip(max=1e3)
        steps.append((high - low)[1:].max() / PIXELS)
        a, b, c = depths[grid.T]
        whole = (a < 1e3) & (np.maximum(np.abs(a - b), np.abs(a - c)) < 4 * steps[-1])
        views.append((origins - depths[:, None] * turn[:, 0], grid[whole]))
    points, triangles = concatenated(views)
    if not len(triangles):
        return vertices, faces
    return _fused(points[triangles.ravel()], np.mean(steps), rng)


def _fused(corners, step, rng):
    """Corners in one cell of a grid become their mean, with 2 to 6 mm of noise."""
    cells = ((corners - corners.min(axis=0)) / step).astype(int) @ [1, 1 << 10, 1 << 20]
    _, merged, counts = np.unique(cells, return_inverse=True, return_counts=True)
    points = np.column_stack([np.bincount(merged, column) for column in corners.T]) / counts[:, None]
    faces = np.sort(merged.reshape(-1, 3), axis=1)
    faces = faces[np.unique(faces @ [1 << 40, 1 << 20, 1], return_index=True)[1]]
    faces = faces[np.diff(faces, axis=1).all(axis=1)]
    return points + rng.normal(0, rng.uniform(0.002, 0.006), points.shape), faces.astype(np.int32)
