"""Which things are plainly hung or fixed where they are, and so are not on what lies a little below them."""

import numpy as np

from copasg_datasets.classes import CLASSES

_AT = 0.025
"""A thing is at a wall or a ceiling within this many metres."""
_FIXED = ("window", "curtain", "blind", "socket", "outlet", "switch")
_HUNG_AT_A_WALL = ("art", "mirror", "hardware", "clock", "radiator")
_MOUNTED_GAP = 0.045
"""A cabinet or a shelf on a wall that clears furniture by more metres than this was put there on purpose."""


def falls_of(
    subjects: np.ndarray,
    objects: np.ndarray,
    kinds: np.ndarray,
    sizes: np.ndarray,
    distances: np.ndarray,
    samples: np.ndarray,
    most: float,
) -> np.ndarray:
    """(P,) how many metres, up to `most`, each subject may float over its object. It is 0 for one that hangs.

    The N things have lower-case labels `kinds`, (N, 3) `sizes`, (N, N) `distances`, and `samples` of their undersides.
    """
    at_wall = (distances[:, kinds == "wall"] <= _AT).any(axis=1) & (kinds != "door")
    at_ceiling = (distances[:, kinds == "ceiling"] <= _AT).any(axis=1)
    hung = np.isin(kinds, _FIXED) | (at_wall & np.isin(kinds, _HUNG_AT_A_WALL)) | (at_ceiling & (sizes[:, 2] < 1.5))
    may_be_mounted = at_wall & (np.isin(kinds, ("shelf", "screen", "light")) | ~np.isin(kinds, CLASSES))
    for thing in np.flatnonzero(may_be_mounted):
        hung[thing] |= _is_slim(samples[thing], sizes[thing, 2])
    is_floor = np.isin(kinds, ("floor", "rug")) | (sizes[:, 0] * sizes[:, 1] > 6)
    clears = (may_be_mounted & (sizes[:, :2].max(axis=1) > 0.4))[subjects] & ~is_floor[objects]
    return np.select([hung[subjects], clears], [0.0, _MOUNTED_GAP], most)


def _is_slim(samples: np.ndarray, height: float) -> bool:
    """Whether a thing with these (S, 3) samples of its underside is too thin for its height to stand."""
    plan = samples[np.isfinite(samples[:, 2]), :2]
    if len(plan) < 3:
        return False
    across = np.linalg.eigh(np.cov(plan.T))[1][:, 0]
    return bool(np.ptp(plan @ across) < min(0.12, 0.2 * height))
