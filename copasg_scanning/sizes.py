"""How well an object's size and place fit each noun, by the table in `sizes.txt`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copasg_datasets.nouns import THINGS

_SLACK = 0.25
"""The deviation of a side beyond its range, as a logarithm."""
_THIN = 0.02
"""Metres that are added to every side, since sheets are modelled with any thickness or none."""
_MISPLACED, _WORST = 2.5, 10.0
_OFF_THE_FLOOR = 0.25


class Usual(NamedTuple):
    """`sides` is (3, 2) or, for the longest alone, (1, 2): the least and most metres. `place` may be empty."""

    sides: np.ndarray
    place: str


def _read() -> dict[str, list[Usual]]:
    table = defaultdict(list)
    for line in Path(__file__).with_name("sizes.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            facts, _, nouns = line.partition(": ")
            sides = np.array([word.split("-") for word in facts.split() if word[0].isdigit()], float)
            for noun in nouns.split(", "):
                table[noun].append(Usual(sides, facts.split()[-1] if facts[-1].isalpha() else ""))
    for kind in THINGS:
        if kind.parent is not None and (parent := THINGS[kind.parent].words[0]) in table:
            table.setdefault(kind.words[0], table[parent])
    return dict(table)


USUAL = _read()


def misfits(nouns: Sequence[str], size: np.ndarray, elevation: float | None) -> np.ndarray:
    """(N,) what to take off each noun's logit, for a (3,) length, depth and height.

    `elevation` is the height of the object's base over the floor, if there is one. All are in metres.
    """
    return np.array(
        [min((_misfit(usual, size, elevation) for usual in USUAL.get(noun, ())), default=1.0) for noun in nouns]
    )


def oversize(noun: str, size: np.ndarray) -> float | None:
    """How many times as large as a typical `noun` a thing of a (3,) size is; None if those vary too much to say."""
    ranges = np.array([usual.sides.max(axis=0) for usual in USUAL.get(noun, ())]).reshape(-1, 2)
    if len(ranges) != 1 or ranges[0, 1] > 5 * ranges[0, 0]:
        return None
    return float(size.max() / np.sqrt(ranges.prod()))


def _misfit(usual: Usual, size: np.ndarray, elevation: float | None) -> float:
    sides = np.log((size if len(usual.sides) == 3 else size.max()) + _THIN)
    low, high = np.log(usual.sides + _THIN).T
    beyond = np.maximum(low - sides, sides - high).clip(0) / _SLACK
    place = "" if elevation is None else "raised" if elevation > _OFF_THE_FLOOR else "floor"
    return min(float(beyond @ beyond) / 2, _WORST) + _MISPLACED * bool(usual.place and place and usual.place != place)
