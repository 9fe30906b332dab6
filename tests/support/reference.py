"""Slow, obvious versions of the definitions. They share no code with the product."""

import fcl
import numba
import numpy as np

STEP = 0.0025
"""The width of the reference's columns: a quarter of the product's resolution."""
TILE = 16


def _basis(v):
    side = np.cross(v, (0, 0, 1.0)) if abs(v[2]) < 0.9 else np.cross(v, (0, 1.0, 0))
    side /= np.linalg.norm(side)
    return np.stack([side, np.cross(side, v), v])


@numba.njit(cache=True)
def _splat(triangles, near, far):
    """Sample each triangle, edges included, twice as finely as the columns; coordinates are in columns."""
    for triangle in triangles:
        lengths = np.array([np.sqrt(((triangle[k - 1] - triangle[k - 2]) ** 2).sum()) for k in range(3)])
        apex = lengths.argmax()
        a, b, c = triangle[apex - 2], triangle[apex - 1], triangle[apex]
        lines = int(2 * np.sqrt((np.cross(b - a, c - a) ** 2).sum()) / max(lengths[apex], 1e-9)) + 1
        for line in range(lines + 4):
            if line <= lines:
                start, end = a + (c - a) * (line / lines), b + (c - b) * (line / lines)
            else:
                start, end = triangle[line - lines - 1], triangle[line - lines - 2]
            count = int(2 * np.sqrt(((end - start) ** 2).sum())) + 1
            for k in range(count + 1):
                i, j = int(start[0] + (end[0] - start[0]) * k / count), int(start[1] + (end[1] - start[1]) * k / count)
                depth = start[2] + (end[2] - start[2]) * k / count
                near[i, j], far[i, j] = min(near[i, j], depth), max(far[i, j], depth)


def depth_maps(item, v):
    """The first and last depth along v in each column of a grid that all objects share, and the maps' first tile."""
    # The odd offset keeps modelled faces off the boundaries between columns.
    triangles = (item.vertices @ _basis(v).T / STEP + (0.3719, 0.5843, 0))[item.faces]
    corner = np.floor(triangles[..., :2].min(axis=(0, 1)) / TILE).astype(int)
    triangles[..., :2] -= corner * TILE
    shape = (triangles[..., :2].max(axis=(0, 1)) // TILE + 1).astype(int) * TILE
    near, far = np.full(shape, np.inf), np.full(shape, -np.inf)
    _splat(triangles, near, far)
    return _tiles(near), _tiles(far), corner


def _tiles(image):
    rows, columns = np.array(image.shape) // TILE
    return np.ascontiguousarray(image.reshape(rows, TILE, columns, TILE).swapaxes(1, 2))


@numba.njit(cache=True, fastmath={"reassoc", "contract", "nsz"})
def _steepest_between(near, far, di, dj):
    best = 0.0
    for i in range(TILE):
        for j in range(TILE):
            if near[i, j] < np.inf:
                for k in range(TILE):
                    for m in range(TILE):
                        forward = near[i, j] - far[k, m]
                        if 0.0001 / STEP < forward < np.inf:
                            across = (di + i - k) ** 2 + (dj + j - m) ** 2 + 1e-18
                            if forward * forward > best * across:
                                best = forward * forward / across
    return np.sqrt(best)


@numba.njit(cache=True)
def _steepest(near, far, fronts, deepest, backs, shallowest, shift):
    """Try every column against every column. Only tiles that provably cannot do better are passed over."""
    best = 0.0
    for demand in (np.inf, 1.0):
        for a in range(len(fronts)):
            for b in range(len(backs)):
                di, dj = (fronts[a, 0] + shift[0] - backs[b, 0]) * TILE, (fronts[a, 1] + shift[1] - backs[b, 1]) * TILE
                least = np.sqrt(max(abs(di) - TILE + 1, 0) ** 2 + max(abs(dj) - TILE + 1, 0) ** 2)
                # The first round only finds a good start: it tries tiles whose farthest columns already do better.
                across = least + 3 * TILE if demand > 1 else least
                if deepest[a] - shallowest[b] > max(best * across, 0.0001 / STEP):
                    best = max(
                        best, _steepest_between(near[fronts[a, 0], fronts[a, 1]], far[backs[b, 0], backs[b, 1]], di, dj)
                    )
    return best


def angle(subject_maps, object_maps):
    """Degrees at which a subject lies from an object along the direction of their `depth_maps`, or NaN."""
    (near, far, corner), (_, object_far, object_corner) = subject_maps, object_maps
    low = np.maximum(corner, object_corner)
    high = np.maximum(np.minimum(corner + near.shape[:2], object_corner + object_far.shape[:2]), low)
    mine, theirs = (tuple(map(slice, low - start, high - start)) for start in (corner, object_corner))
    shared = np.isfinite(near[mine]) & np.isfinite(object_far[theirs])
    first, last, end = near[mine][shared], far[mine][shared], object_far[theirs][shared]
    if ((first >= end - 0.01 / STEP) & (last > end + 0.0001 / STEP)).any():
        return 0.0
    deepest = np.where(np.isfinite(near), near, -np.inf).max(axis=(2, 3))
    shallowest = np.where(np.isfinite(object_far), object_far, np.inf).min(axis=(2, 3))
    fronts, backs = np.isfinite(deepest), np.isfinite(shallowest)
    steepness = _steepest(
        near,
        object_far,
        np.argwhere(fronts),
        deepest[fronts],
        np.argwhere(backs),
        shallowest[backs],
        corner - object_corner,
    )
    return np.degrees(np.arctan2(1, steepness)) if steepness else np.nan


def angles(objects, v):
    """(N, N) degrees, indexed [subject, object]."""
    maps = [depth_maps(item, np.asarray(v, float)) for item in objects]
    return np.array([[np.nan if a is b else angle(a, b) for b in maps] for a in maps])


def agreement(measured, expected):
    """The median error in degrees, and the share of positive labels that turn negative or the other way round."""
    both = np.isfinite(measured) & np.isfinite(expected)
    flipped = ((measured <= 10) & ~(expected <= 20)) | ((expected <= 10) & ~(measured <= 20))
    return np.median(np.abs(measured - expected)[both]), flipped.sum() / (expected <= 10).sum()


def distances(objects):
    """(N, N) exact metres between surfaces, from the Flexible Collision Library; 0 where they cross."""
    bodies = []
    for item in objects:
        model = fcl.BVHModel()
        model.beginModel(len(item.vertices), len(item.faces))
        model.addSubModel(item.vertices, item.faces)
        model.endModel()
        bodies.append(fcl.CollisionObject(model))
    found = np.full((len(objects), len(objects)), np.nan)
    for a, b in zip(*np.triu_indices(len(objects), 1)):
        found[a, b] = found[b, a] = max(fcl.distance(bodies[a], bodies[b]), 0)
    return found
