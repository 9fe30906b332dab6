"""Furniture that is built to measure: kitchen units, wall shelves and rails. All of it faces +X."""

from dataclasses import dataclass
from itertools import pairwise
from random import Random

import shapely

from copasg_builders.sources.rooms.meshes import ModelMesh, block, merged, prism
from copasg_builders.sources.rooms.things import Model

_BOARD = 0.018
_HANDLE = 0.025


@dataclass(frozen=True)
class Style:
    """What the units of one kitchen share, in metres. `openness` is the share of wall units that have no doors."""

    height: float
    worktop: float
    handle: float
    panelled: bool
    openness: float


def draw_style(rng: Random) -> Style:
    sizes = rng.uniform(0.86, 0.94), rng.uniform(0.02, 0.05), rng.uniform(0.025, 0.2)
    return Style(*sizes, panelled=rng.random() < 0.5, openness=rng.choice((0, 0.2, 0.3, 0.8)))


def base_unit(
    rng: Random, style: Style, piece: str, depth: float, width: float, hole: shapely.Polygon | None = None
) -> Model:
    """A hollow cupboard with doors or drawers, under a worktop that may have a hole for a sink."""
    back, front, half = -depth / 2, depth / 2 - _HANDLE - _BOARD, width / 2
    under = style.height - style.worktop
    carcass = shapely.box(back, -half, front, half)
    slab = shapely.box(back, -half, depth / 2, half)
    parts = [
        prism(carcass - carcass.buffer(-0.012), 0.1, under, "fronts"),
        block((back, -half, 0), (front - 0.05, half, 0.1), "fronts"),
        prism(slab - hole if hole else slab, under, style.height, "worktop"),
    ]
    for right, left in _bays(width):
        drawers = (0.1, 0.38, 0.66, under) if hole is None and rng.random() < 0.3 else None
        heights = drawers or ((0.1, under - 0.16, under) if rng.random() < 0.5 else (0.1, under))
        for bottom, top in pairwise(heights):
            parts += _front(style, front, right, left, bottom, top, top - 0.06)
    return Model("shelf", piece, merged(parts))


def wall_unit(style: Style, width: float, height: float) -> Model:
    parts = [block((0, -width / 2, 0), (0.3, width / 2, height), "fronts")]
    for right, left in _bays(width):
        parts += _front(style, 0.3, right, left, 0, height, 0.06)
    return Model("shelf", "wall unit", merged(parts).grounded())


def wall_shelf(rng: Random, width: float) -> Model:
    """One to three boards, on brackets or between uprights."""
    depth, thickness, pitch = rng.uniform(0.2, 0.28), rng.uniform(0.02, 0.045), rng.uniform(0.3, 0.38)
    levels = [pitch * level for level in range(rng.choice((1, 1, 2, 2, 3)))]
    parts = [block((0, -width / 2, z), (depth, width / 2, z + thickness), "wood") for z in levels]
    for left in (-0.38 * width, 0.38 * width):
        parts.append(block((0, left - 0.012, -0.08), (0.008, left + 0.012, levels[-1]), "metal"))
        parts += [block((0, left - 0.008, z - 0.015), (0.8 * depth, left + 0.008, z), "metal") for z in levels]
    return Model("shelf", "wall shelf", merged(parts).grounded())


def rail(width: float) -> Model:
    """A towel rail, whose bar is the front 2 cm of its 9 cm."""
    parts = [block((0.07, -width / 2, 0), (0.09, width / 2, 0.02), "metal")]
    parts += [block((0, side * width / 2, 0), (0.07, side * (width / 2 - 0.02), 0.02), "metal") for side in (-1, 1)]
    return Model("hardware", "rail", merged(parts).grounded())


def _bays(width: float) -> list[tuple[float, float]]:
    count = max(1, round(width / 0.48))
    return [(width * (bay / count - 0.5), width * ((bay + 1) / count - 0.5)) for bay in range(count)]


def _front(
    style: Style, x: float, right: float, left: float, bottom: float, top: float, grip: float
) -> list[ModelMesh]:
    """A door or drawer front, with a handle at the height `grip`."""
    right, left, bottom, top = right + 0.003, left - 0.003, bottom + 0.003, top - 0.003
    middle, face, reach = (right + left) / 2, x + _BOARD, min(style.handle, left - right - 0.04) / 2
    parts = [block((face, middle - reach, grip - 0.008), (face + _HANDLE, middle + reach, grip + 0.008), "metal")]
    if not style.panelled or top - bottom < 0.2:
        return [*parts, block((x, right, bottom), (face, left, top), "fronts")]
    parts.append(block((x, right, bottom), (face - 0.01, left, top), "fronts"))
    for start, end in (right, right + 0.06), (left - 0.06, left):
        parts.append(block((x, start, bottom), (face, end, top), "fronts"))
    for start, end in (bottom, bottom + 0.07), (top - 0.07, top):
        parts.append(block((x, right + 0.06, start), (face, left - 0.06, end), "fronts"))
    return parts
