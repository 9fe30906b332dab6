"""Drawing from short lists and ranges."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TypeVar

Item = TypeVar("Item")
Span = tuple[float, float]
Count = tuple[int, int]


def weighted(rng: Random, weights: Mapping[Item, float]) -> Item:
    return rng.choices(list(weights), list(weights.values()))[0]


def shuffled(rng: Random, items: Sequence[Item]) -> list[Item]:
    return rng.sample(items, len(items))


def sign(rng: Random) -> int:
    return rng.choice((-1, 1))
