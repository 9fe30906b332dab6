"""Choosing a few points that stand for many."""

import numpy as np

from copasg_datasets.errors import InputError

MAX_COUNT = 5000


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Distinct indices of up to `count` of (P, 3) points that cover them evenly.

    Each next point is the farthest from those before it. That favours edges, so k-means then moves them inward.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The number of points or poses must be from 1 to {MAX_COUNT:,}, not {count:,}.")
    if len(points) <= count:
        return np.arange(len(points))
    chosen, distances = np.zeros(count, int), np.full(len(points), np.inf)
    for index in range(1, count):
        distances = np.minimum(distances, ((points - points[chosen[index - 1]]) ** 2).sum(axis=1))
        chosen[index] = distances.argmax()
    for _ in range(8):
        owners = _nearest(points, points[chosen])
        sums = np.column_stack([np.bincount(owners, column, count) for column in points.T])
        errors = ((points - sums[owners] / np.bincount(owners)[owners, None]) ** 2).sum(axis=1)
        order = np.lexsort((errors, owners))
        chosen = order[np.unique(owners[order], return_index=True)[1]]
    return chosen


def _nearest(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each point, the index of the nearest target."""
    squares, batches = (targets**2).sum(axis=1), np.array_split(points, len(points) * len(targets) // 2**22 + 1)
    return np.concatenate([(squares - 2 * batch @ targets.T).argmin(axis=1) for batch in batches])
