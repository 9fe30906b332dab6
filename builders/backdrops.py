"""Grounds and skies: the few meshes that dwarf all the rest, and must not set the scale for it."""

import numpy as np


def foreground(boxes: np.ndarray) -> np.ndarray:
    """(N,) which of the objects with the (N, 2, 3) `boxes` are no backdrop. At least half of them are.

    The smallest backdrop is over twice as large as the box around everything that is smaller than itself.
    """
    sizes = np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1)
    order = np.argsort(sizes, kind="stable")
    low, high = np.minimum.accumulate(boxes[order, 0]), np.maximum.accumulate(boxes[order, 1])
    dwarfs = sizes[order][1:] > 2 * np.linalg.norm(high - low, axis=1)[:-1]
    dwarfs &= (np.arange(1, len(boxes)) >= len(boxes) / 2) & (sizes[order][:-1] > 0)
    return sizes <= sizes[order][dwarfs.argmax() if dwarfs.any() else -1]


def box_around(boxes: np.ndarray) -> np.ndarray:
    """(2, 3): the lowest and highest corner of (N, 2, 3) boxes."""
    return np.stack([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
