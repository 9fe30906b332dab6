"""From how well an object's pictures fit each noun, and from its size and place, to a label or none."""

from collections.abc import Iterable

import numpy as np
from scipy.special import softmax

from copasg_builders.sources.objects.naming import label_of, thing_of
from copasg_datasets.classes import STRUCTURE
from copasg_datasets.nouns import THINGS, Kind
from copasg_models.inference.crop_naming import KINDS
from copasg_scanning.sizes import misfits, oversize

WORDING = "a 3d model of {}"
SURE = 0.5
"""The least chance of a label that is given."""
_TEMPERATURE = 1.3
"""SigLIP is surer of a rendering than it should be."""
_COMMON = 1.5
"""What is added to the logit of the things that the names in scenes are usually about."""
_IN_WALL = 5.0
"""And to that of doors and windows, for what fills an opening."""
_SHAPES = ("plain cube", "plain cuboid", "geometric shape", "blank flat panel", "cylinder", "sphere", "rod")
"""What looks most like one of these is nothing in particular."""
_LIFE_SIZE, _LEAST_VOTES = 2.0, 3


def _filed(kind: Kind) -> Kind:
    """The kind whose word gives the label: a fern is a plant, and a sectional a sofa."""
    parent = None if kind.parent is None else THINGS[kind.parent]
    return kind if thing_of(kind.words[0]) or parent is None or parent.broad else _filed(parent)


_KINDS = {noun: _filed(kind) for noun, kind in KINDS.items()}
_THINGS = {noun: label for noun, kind in _KINDS.items() if (label := label_of(kind.words[0])) not in STRUCTURE}
NOUNS = (*_THINGS, *_SHAPES)
"""What pictures are compared with. Walls, floors and ceilings are left to their geometry."""
_LABELS, _LABEL_OF_NOUN = np.unique([_THINGS.get(noun, "") for noun in NOUNS], return_inverse=True)
_PRIORS = np.array([_COMMON * (noun in _THINGS and bool(_KINDS[noun].labels)) for noun in NOUNS])
_OPENINGS = np.isin(_LABELS, ("door", "window"))[_LABEL_OF_NOUN]


def best_label(
    logits: np.ndarray, size: np.ndarray, elevation: float | None, in_wall: bool = False
) -> tuple[str, float]:
    """The likeliest label and its chance, from the (N,) `logits` of `NOUNS`. A plain shape has the label "".

    `size` is the (3,) length, depth and height, and `elevation` the base's over the floor, in metres at life size.
    `in_wall` says that it fills an opening in a wall. Nouns with one label pool their chances, so that doubt between a
    desk and a dining table leaves a sure table.
    """
    priors = _PRIORS + in_wall * _IN_WALL * _OPENINGS - misfits(NOUNS, size, elevation)
    chances = np.bincount(_LABEL_OF_NOUN, softmax(logits / _TEMPERATURE + priors))
    return str(_LABELS[chances.argmax()]), float(chances.max())


def plain_noun(logits: np.ndarray) -> str:
    """The noun that the (N,) `logits` make sure without any size, or else ""."""
    chances = softmax(logits / _TEMPERATURE + _PRIORS)
    best = int(chances.argmax())
    return NOUNS[best] if np.bincount(_LABEL_OF_NOUN, chances)[_LABEL_OF_NOUN[best]] >= SURE else ""


def scale_of(things: Iterable[tuple[str, np.ndarray]]) -> float:
    """How many times life size a scene is, from the noun and (3,) size of each of its things.

    It is 1 unless most of them agree on over twice or under half of that.
    """
    votes = np.log([times for noun, size in things if (times := oversize(noun, size))])
    if len(votes) < _LEAST_VOTES:
        return 1.0
    middle, limit = np.median(votes), np.log(_LIFE_SIZE)
    agree = np.mean(np.abs(votes - middle) < limit) > 0.5
    return float(np.exp(middle)) if agree and abs(middle) > limit else 1.0
