"""The colours that homes have, as (3,) sRGB between 0 and 1."""

from colorsys import hsv_to_rgb
from random import Random

import numpy as np

from copasg_builders.sources.nodes import vector
from copasg_builders.sources.rooms.sampling import Span
from copasg_datasets.objects import Vector

ANY_HUE = (0.0, 1.0)
FAMILIES: dict[str, tuple[Span | None, Span, Span]] = {
    "white": ((0.07, 0.16), (0.0, 0.08), (0.86, 0.95)),
    "beige": ((0.07, 0.13), (0.1, 0.3), (0.68, 0.92)),
    "grey": (ANY_HUE, (0.0, 0.05), (0.4, 0.8)),
    "black": (ANY_HUE, (0.0, 0.12), (0.1, 0.24)),
    "brown": ((0.04, 0.09), (0.35, 0.65), (0.25, 0.6)),
    "brick": ((0.02, 0.06), (0.4, 0.62), (0.48, 0.7)),
    "green": ((0.2, 0.36), (0.4, 0.68), (0.28, 0.52)),
    "fruit": ((0.0, 0.24), (0.7, 0.92), (0.65, 0.92)),
    "pale wood": ((0.075, 0.11), (0.24, 0.48), (0.66, 0.86)),
    "warm wood": ((0.055, 0.09), (0.48, 0.68), (0.48, 0.72)),
    "dark wood": ((0.03, 0.08), (0.35, 0.62), (0.22, 0.42)),
    "vivid": (None, (0.45, 0.85), (0.4, 0.88)),
    "pastel": (None, (0.06, 0.22), (0.72, 0.92)),
    "muted": (None, (0.14, 0.4), (0.42, 0.74)),
    "deep": (None, (0.35, 0.68), (0.25, 0.6)),
}
"""Ranges of hue, saturation and value. A family without hues takes the room's."""


def color(rng: Random, family: str, hue: float | None = None) -> np.ndarray:
    """A colour of a family; near `hue`, if the family has no hues of its own."""
    hues, saturations, values = FAMILIES[family]
    hues = hues or (ANY_HUE if hue is None else (hue - 0.025, hue + 0.025))
    return np.array(hsv_to_rgb(rng.uniform(*hues) % 1, rng.uniform(*saturations), rng.uniform(*values)))


def linear(srgb: np.ndarray) -> Vector:
    return vector(srgb**2.2)
