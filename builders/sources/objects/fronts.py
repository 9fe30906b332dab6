"""Estimating fronts from shape and surroundings.

A small network says from an object's shape what kind of thing it is, and for each kind which side would be its front.
A telling label settles the kind, and walls and neighbours shift the odds. A side that is not plainly best is not taken.
`python -m benchmarks.fronts.train` makes the network's weights.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.objects.naming import is_anonymous
from copasg_builders.sources.objects.sides import sides_of
from copasg_builders.sources.objects.surroundings import Surroundings
from copasg_datasets.nouns import THINGS, below, key_of, kinds_of, kinds_of_head

WEIGHTS = Path(__file__).parent.with_name("data") / "fronts.npz"
Weights = Mapping[str, np.ndarray]


class Habit(NamedTuple):
    """How a kind of thing is placed: what a wall behind it, a wall before it, and another thing that covers its front
    each add to the log odds of a side. `nouns` are in `nouns.txt`, and include their sub-kinds."""

    backed: float
    facing: float
    covered: float
    nouns: str


KINDS = {
    "none": Habit(0, 0, 0, ""),
    "seat": Habit(1.5, -2, 0, "chair, sofa, stool, bench"),
    "bed": Habit(2, -2, 0, "bed, crib"),
    "storage": Habit(
        3.5,
        -7,
        -3,
        "storage, counter, nightstand, shoe rack, safe, fridge, freezer, oven, microwave, dishwasher, washing machine, "
        "dryer, piano, fireplace",
    ),
    "desk": Habit(2.5, -7, 0, "desk, dressing table, workbench"),
    "fixture": Habit(3, -6, 0, "sink, toilet"),
    "screen": Habit(2.5, -6, 0, "screen, laptop"),
    "panel": Habit(3, -7, 0, "art, mirror, radiator, whiteboard, blackboard, notice board, wall clock"),
}
"""In the order of the network's outputs."""

SURE = 0.85
"""The least probability of a side that is taken."""

_LEAST_SIZE, _MOST_SIZE = 0.25, np.array([7, 7, 3.2])
"""In metres. Outside these, only a label makes an object furniture."""
_WALL_HEIGHT, _WALL_LENGTH = 1.8, 1.5
_BACKED, _FACING, _COVERED = np.array([habit[:3] for habit in KINDS.values()]).T


def with_estimated_fronts(scene: Scene, weights: Weights | None = None) -> Scene:
    """The scene with a level front, marked as estimated, for each object whose front is unknown but plain to see.

    It does not depend on the other objects' fronts, so a second call changes nothing. `weights` stand in for the
    packaged ones.
    """
    unknown = [id_ for id_, item in enumerate(scene.objects) if not item.front_known]
    if not unknown:
        return scene
    surroundings = Surroundings(scene, np.array([_is_wall(item) for item in scene.objects]))
    objects = list(scene.objects)
    for id_ in unknown:
        item = objects[id_]
        if (front := _front_of(item, id_, surroundings, weights or _packaged())) is not None:
            objects[id_] = replace(item, front=front, estimated=tuple(dict.fromkeys([*item.estimated, "front"])))
    return scene if tuple(objects) == scene.objects else replace(scene, objects=tuple(objects))


def _front_of(item: SceneObject, id_: int, surroundings: Surroundings, weights: Weights) -> np.ndarray | None:
    is_window, allowed = _is_a(item.label, "window"), _kinds_allowed(item.label)
    size = item.bounds[1] - item.bounds[0]
    if _says_nothing(item.label) and (size.max() < _LEAST_SIZE or (size > _MOST_SIZE).any()):
        return None
    if not (is_window or allowed.any()) or (sides := sides_of(item.vertices, item.faces)) is None:
        return None
    if is_window:
        return surroundings.indoors(id_, sides)
    walled, covered = surroundings.beside(id_, sides)
    placed = np.outer(walled[[2, 3, 0, 1]], _BACKED) + np.outer(walled, _FACING) + np.outer(covered, _COVERED)
    odds = np.exp(log_odds(sides.looks, weights) + placed) * allowed
    chances = odds[:, 1:].sum(axis=1) / odds.sum()
    return sides.directions[chances.argmax()] if chances.max() >= SURE else None


def log_odds(looks: np.ndarray, weights: Weights) -> np.ndarray:
    """(4, K): the log probability that a shape with these (4, L) looks is of each kind and has each side in front.

    Every side passes through the same layers, so sides that look alike are equally likely.
    """
    hidden = np.maximum(looks @ weights["first"] + weights["first_bias"][:, None], 0)
    hidden = np.maximum(hidden @ weights["second"] + weights["second_bias"][:, None], 0)
    outputs = (hidden @ weights["last"] + weights["last_bias"][:, None]).mean(axis=0, dtype=float)
    kinds, sides = outputs[:, : len(KINDS)].mean(axis=0), outputs[:, len(KINDS) :]
    return kinds - np.logaddexp.reduce(kinds) + sides - np.logaddexp.reduce(sides, axis=0)


@cache
def _packaged() -> Weights:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def _is_wall(item: SceneObject) -> bool:
    """Doors and windows continue a wall. Without a telling label, whatever is tall and long enough may be one."""
    if not _says_nothing(item.label):
        return _is_a(item.label, "wall, window, door")
    size = item.bounds[1] - item.bounds[0]
    return bool(size[2] >= _WALL_HEIGHT and np.hypot(size[0], size[1]) >= _WALL_LENGTH)


@lru_cache(maxsize=4096)
def _kinds_allowed(label: str) -> np.ndarray:
    """(K,) which kinds a thing with this label can be."""
    return np.array([_says_nothing(label) or _is_a(label, habit.nouns) for habit in KINDS.values()])


@lru_cache(maxsize=4096)
def _says_nothing(label: str) -> bool:
    """As `cube`, `furniture` and words that we do not know."""
    return is_anonymous(label) or all(THINGS[kind].broad for kind in kinds_of_head(key_of(label)))


@lru_cache(maxsize=4096)
def _is_a(label: str, nouns: str) -> bool:
    named = frozenset().union(*(kinds_of(key_of(noun)) for noun in nouns.split(", ")))
    return not below(named).isdisjoint(kinds_of_head(key_of(label)))
