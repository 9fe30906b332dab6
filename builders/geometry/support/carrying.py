"""Which object carries which, as a person would say it: the predicate `on`."""

from collections.abc import Sequence

import numpy as np

from copasg_builders.geometry.resolution import CONTACT
from copasg_builders.geometry.solids import Solids
from copasg_builders.geometry.support.footing import footing, undersides
from copasg_builders.geometry.support.resting import may_be_on, rests_on

MAX_FLOAT = 0.1
"""A thing that floats up to this many metres over a surface is on it."""
MAX_SINK, _DEEPEST = 0.07, 0.25
"""A thing may be sunk the first of these metres or, if nothing else carries it, by half its height up to the second.

Neither may be over thrice its own size, so a tiny thing is only on what it touches, as a region `on` promises.
"""

_SOLE_SHARE, _DRAPED_SHARE = 0.4, 0.25
"""How much of a thing's sole, or of a cloth's whole underside, a support must carry. Less is only pushed into it."""
_MEANT = 0.003
"""A contact that is exact to this many metres was meant, and holds even if the thing passes through a rug."""
_HUNG = ("art", "mirror", "window", "hardware")
_CLOTH = ("blanket", "towel", "table cloth", "table linen", "bed linen")


def supports(
    solids: Solids, face_counts: np.ndarray, distances: np.ndarray, labels: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """(N, N) whether [subject, object] is `on`, and whether it is so on the object's very top.

    The N meshes have these labels and numbers of faces, and (N, N) `distances` between them.
    """
    count, kinds = len(labels), np.array([label.lower() for label in labels])
    low, high = solids.forest.boxes[:count, :3].astype(float), solids.forest.boxes[:count, 3:].astype(float)
    sizes, touching = high - low, distances == 0
    resting, near = rests_on(solids, touching, labels), may_be_on(kinds) & (distances <= MAX_FLOAT)
    samples = undersides(solids, face_counts, near.any(axis=1))
    near &= ~_is_hung(kinds, touching, sizes[:, 2], samples)[:, None]
    is_cloth, footprints = np.isin(kinds, _CLOTH), sizes[:, 0] * sizes[:, 1]
    near &= is_cloth[:, None] | (footprints >= _DRAPED_SHARE * footprints[:, None])
    gaps, on_top = np.where(resting, 0.0, np.nan), np.zeros_like(resting)

    def look(subjects: np.ndarray, rises: np.ndarray, by_sole: bool) -> None:
        pairs = np.argwhere(near & subjects[:, None])
        reaches = np.minimum(np.column_stack([np.full(count, MAX_FLOAT), rises]), 3 * sizes.max(axis=1)[:, None])
        found = footing(solids, samples, pairs, reaches, kinds == "floor", by_sole)
        enough = found.shares >= (_SOLE_SHARE if by_sole else _DRAPED_SHARE)
        gaps[*pairs[enough].T], on_top[*pairs[enough].T] = found.gaps[enough], found.uncovered[enough]

    # First what cuts through a thing's foot. Only one that is still loose may be buried, or hang over something.
    look(~is_cloth, np.minimum(MAX_SINK, sizes[:, 2] + _MEANT), by_sole=True)
    loose = ~(gaps <= CONTACT).any(axis=1)
    look(loose | is_cloth, np.full(count, MAX_SINK), by_sole=False)
    look(loose & ~is_cloth, np.clip(sizes[:, 2] / 2, MAX_SINK, _DEEPEST), by_sole=True)

    # Of two things that are sunk into each other, the plainly lower one carries, or else the wider.
    carries, rise = ~np.isnan(gaps), high[:, None, 2] - high[:, 2]
    is_upper = np.where(np.abs(rise) > MAX_SINK, rise > 0, footprints[:, None] < footprints)
    carries &= ~carries.T | resting | (is_upper & ~resting.T)
    lifts = _lifts(carries, gaps)
    on = carries & ((gaps + lifts[:, None] - lifts <= CONTACT) | (np.abs(gaps) <= _MEANT))
    return on, on & on_top


def _is_hung(kinds: np.ndarray, touching: np.ndarray, heights: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(N,) whether a thing hangs from a ceiling, or is on a wall and of a kind or a slimness that does not stand."""
    on_wall = (touching & (kinds == "wall")).any(axis=1) & (kinds != "door")
    hung = (on_wall & np.isin(kinds, _HUNG)) | ((touching & (kinds == "ceiling")).any(axis=1) & (heights < 1.5))
    for thing in np.flatnonzero(on_wall & (heights > 0.3)):
        if len(plan := samples[thing, np.isfinite(samples[thing, :, 2]), :2]) > 2:
            across = np.linalg.eigh(np.cov(plan.T))[1][:, 0]
            hung[thing] |= np.ptp(plan @ across) < min(0.12, 0.15 * heights[thing])
    return hung


def _lifts(carries: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(N,) how far each thing would rise, if each were put down on the highest of its (N, N) possible supports.

    A round settles one more level of every pile. Supports that run in a circle would rise for ever, so rounds are few.
    """
    subjects, objects = np.nonzero(carries)
    lifts = np.zeros(len(carries))
    for _ in range(32):
        needed = np.where(carries.any(axis=1), -np.inf, 0)
        np.maximum.at(needed, subjects, lifts[objects] - gaps[subjects, objects])
        if np.array_equal(needed, lifts):
            break
        lifts = needed
    return lifts
