"""Lowering things onto their supports. Infinigen places boxes, so what is inside them often floats by a centimetre."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Scene, SceneObject
from copasg_datasets.classes import STRUCTURE

LARGEST_GAP = 0.03
"""What floats higher, in metres, is meant to."""

FIXED = (*STRUCTURE, "art", "balloon", "door", "hardware", "mirror", "pillar", "window")

_DOWN = np.array([0.0, 0.0, -1.0])
_SOLE = 0.005
_TOUCH = 2e-4


def drops(objects: Sequence[SceneObject]) -> np.ndarray:
    """(N,): how far to lower each object, in metres. The lowest go first, and take along what stands on them."""
    lowered = np.zeros(len(objects))
    low, high = np.array([item.bounds for item in objects]).transpose(1, 0, 2)
    caster = cache(lambda index: Caster(Scene((objects[index],)), threads=1))
    done = np.array([item.label in FIXED for item in objects])
    for index in np.argsort(low[:, 2], kind="stable"):
        if done[index]:
            continue
        near = (low <= high[index]).all(axis=1) & (high + np.array([0, 0, LARGEST_GAP]) >= low[index]).all(axis=1)
        near[index] = False
        others = np.flatnonzero(near)
        gaps = np.array([_gap(objects[index], caster(other), bool(done[other])) for other in others])
        for position in np.flatnonzero(high[others, 2] <= low[index, 2]):
            # A support that is narrower than the item meets it with its own vertices.
            rises = caster(index).cast(objects[others[position]].vertices + _TOUCH * _DOWN, -_DOWN).distances
            gaps[position] = min(gaps[position], rises.min() - _TOUCH)
        if (gaps <= LARGEST_GAP).any() and (drop := (gaps.clip(0) + lowered[others]).min()) > _TOUCH:
            lowered[index] = drop
        done[index] = True
    return lowered


def _gap(item: SceneObject, other: Caster, settled: bool) -> float:
    """How far `item` can fall until one of its vertices meets the other object; negative if it has sunk into it.

    Rays from the sole start above it, to notice a board that it has sunk into. All others start just beneath their
    vertex, to miss what stands on the item.
    """
    lifts = np.where(settled & (item.vertices[:, 2] < item.bounds[0, 2] + _SOLE), LARGEST_GAP / 2, -_TOUCH)
    return float((other.cast(item.vertices - lifts[:, None] * _DOWN, _DOWN).distances - lifts).min())
