"""An object's four upright sides: which way they face, and what each looks like, as numbers for a small network.

Everything is measured on points that are spread over the surface, and no normal's sign is used. So it matters little
how a mesh is cut into triangles, how they are wound, or whether it is closed.
"""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.triangles import normal_of, triangle_at
from copasg_builders.geometry.vectors import dot, minus, moved, unit, write

_POINTS, _DETAILS = 6000, 1500
_SECTORS, _RINGS, _LAYERS = 72, 4, 6
_YAWS = np.radians(np.arange(0, 180, 0.5))
_ORDERS = np.arange(1, 19)
_WAVES = np.exp(-2j * np.outer(_YAWS, _ORDERS))
_PIXELS = 12
_SLABS = np.array([0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7])
"""The slab that each twelfth of the depth falls in. They are thinner at the ends, where doors and backs are."""
_RELIEF = np.array([0.004, 0.012, 0.025, 0.05, 0.1, 0.2])
"""Metres behind a side's foremost point. Handles set a front back by these, while a back is flush."""
_THINNEST = 0.004


class Sides(NamedTuple):
    """The upright box around an object, in metres: its (3,) `centre`, and its (3,) `size` along side 0, side 1 and +Z.

    `directions` are the (4, 3) outward normals, counter-clockwise. Row k of `looks` describes the object as if side k
    were its front, and is the same for its mirror image.
    """

    centre: np.ndarray
    size: np.ndarray
    directions: np.ndarray
    looks: np.ndarray


def sides_of(vertices: np.ndarray, faces: np.ndarray) -> Sides | None:
    """The sides of a mesh in metres with +Z up, or None if it has no area."""
    points, normals, details = _sample(vertices, faces)
    if not len(points):
        return None
    middle = np.ones(len(points)) @ points / len(points)
    points, details = points - middle, details - middle
    yaw, regularity = _main_axis(points, normals)
    cos, sin = np.cos(yaw), np.sin(yaw)
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    points, normals, details = axes @ points.T, axes @ normals.T, axes @ details.T
    low, high = np.minimum(points.min(axis=1), details.min(axis=1)), np.maximum(points.max(axis=1), details.max(axis=1))
    centre, size = (low + high) / 2, np.maximum(high - low, _THINNEST)
    shares = [(part - centre[:, None]) / size[:, None] for part in (points, details)]
    looks = _looks(*_tally(shares[0], normals, shares[1]), size, regularity)
    return Sides(middle + centre @ axes, size, np.concatenate([axes[:2], -axes[:2]]), looks)


@kernel
def _sample(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points at even steps of area with their unit normals, and the middles of faces at even steps of their number.

    The second kind gathers where the maker took care, as at knobs and handles. Within a face, points follow the
    additive sequence of the plastic number, which leaves no large holes.
    """
    ends, total = np.empty(len(faces)), 0.0
    for face in range(len(faces)):
        normal = normal_of(triangle_at(vertices, faces, face))
        total += np.sqrt(dot(normal, normal))
        ends[face] = total
    count = _POINTS if total > 0 else 0
    points, normals, details = np.empty((count, 3)), np.empty((count, 3)), np.empty((min(len(faces), _DETAILS), 3))
    face = 0
    for at in range(count):
        while ends[face] < (at + 0.5) / count * total:
            face += 1
        a, b, c = triangle_at(vertices, faces, face)
        u, v = at * 0.7548776662466927, at * 0.5698402909980532
        u, v = u - int(u), v - int(v)
        if u + v > 1:
            u, v = 1 - u, 1 - v
        write(points, at, 0, moved(moved(a, minus(b, a), u), minus(c, a), v))
        write(normals, at, 0, unit(normal_of((a, b, c))))
    for at in range(len(details)):
        a, b, c = triangle_at(vertices, faces, at * len(faces) // len(details))
        write(details, at, 0, moved(moved(a, minus(b, a), 1 / 3), minus(c, a), 1 / 3))
    return points, normals, details


def _main_axis(points: np.ndarray, normals: np.ndarray) -> tuple[float, np.ndarray]:
    """The yaw along which faces are square and the shape is its own mirror image, for points around their mean.

    A ring with the Fourier coefficients c matches its reflection in the yaw t by the sum of Re(c[k]² exp(-2ikt)).
    Also returns how square and how far from round the shape is, and how symmetric along that yaw and across it.
    """
    rings, headings = _polar(points, normals)
    spectra = np.fft.rfft(np.sqrt(rings / len(points)))[:, _ORDERS].conj()
    power = (np.abs(spectra) ** 2).sum() + 1e-9
    mirror = (_WAVES @ (spectra**2).sum(axis=0)).real / power
    # Orders 4 and 8 of the headings: the second sharpens the peak where faces are flat.
    square = (_WAVES[:, [1, 3]] * headings).real
    best = int(np.argmax(mirror + square @ (1.5, 0.5)))
    across = mirror[(best + len(_YAWS) // 2) % len(_YAWS)]
    return _YAWS[best], np.array([*square[best], np.sqrt(power / _SECTORS), mirror[best], across])


@kernel
def _polar(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts by ring and sector around the upright axis, and the mean 4th and 8th powers of the normals' headings."""
    reach, low, high = 1e-9, 0.0, 1e-9
    for at in range(len(points)):
        reach = max(reach, points[at, 0] ** 2 + points[at, 1] ** 2)
        low, high = min(low, points[at, 2]), max(high, points[at, 2])
    rings, headings, upright = np.zeros((_LAYERS * _RINGS, _SECTORS)), np.zeros(2, np.complex128), 1e-9
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        layer = min(int((z - low) / (high - low) * _LAYERS), _LAYERS - 1)
        ring = layer * _RINGS + min(int(np.sqrt((x * x + y * y) / reach) * _RINGS), _RINGS - 1)
        rings[ring, int((np.arctan2(y, x) / (2 * np.pi) + 1) * _SECTORS + 0.5) % _SECTORS] += 1
        level = normals[at, 0] ** 2 + normals[at, 1] ** 2
        heading = complex(normals[at, 0], normals[at, 1])
        twice = heading * heading * (1 / (level + 1e-12))
        fourth = twice * twice
        headings[0] += level * fourth
        headings[1] += level * fourth * fourth
        upright += level
    for order in range(2):
        headings[order] *= 1 / upright
    return rings, headings


@kernel
def _tally(
    points: np.ndarray, normals: np.ndarray, details: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each side as the front, from (3, K) coordinates between -0.5 and 0.5:

    a depth image from the front and a height image from above, as shares of the box; the area that faces forward,
    sideways and up, and that near the middle plane, by slab and layer; and details by slab, at the rim and within it.
    """
    depths, heights = np.ones((4, _PIXELS, _PIXELS)), np.zeros((4, 8, 6))
    areas, counts = np.zeros((4, 4, 8, 6)), np.zeros((4, 2, 8))
    for side in range(4):
        ahead, beside, sign = side % 2, 1 - side % 2, 1 if side < 2 else -1
        for at in range(points.shape[1]):
            depth, across, up = 0.5 - sign * points[ahead, at], 0.5 + points[beside, at], 0.5 + points[2, at]
            slab, column, row = _SLABS[int(depth * 11.999)], int(across * 11.999), int(up * 11.999)
            depths[side, row, column] = min(depths[side, row, column], depth)
            heights[side, slab, column // 2] = max(heights[side, slab, column // 2], up)
            areas[side, 0, slab, row // 2] += normals[ahead, at] ** 2
            areas[side, 1, slab, row // 2] += normals[beside, at] ** 2
            areas[side, 2, slab, row // 2] += normals[2, at] ** 2
            areas[side, 3, slab, row // 2] += 3 <= column < 9
        for at in range(details.shape[1]):
            within = abs(details[beside, at]) < 0.42 and abs(details[2, at]) < 0.42
            counts[side, int(within), _SLABS[int((0.5 - sign * details[ahead, at]) * 11.999)]] += 1 / details.shape[1]
    return depths, heights, areas, counts


def _looks(
    depths: np.ndarray,
    heights: np.ndarray,
    areas: np.ndarray,
    counts: np.ndarray,
    size: np.ndarray,
    regularity: np.ndarray,
) -> np.ndarray:
    """(4, L) float32, each of the order of 1."""
    extents = size[[[0, 1, 2], [1, 0, 2]] * 2]
    metres, seen = depths * extents[:, :1, None], depths < 1
    coarse = depths.reshape(4, 6, 2, 6, 2).mean(axis=(2, 4))
    steps = np.concatenate([np.diff(metres, axis=1), np.diff(metres, axis=2).swapaxes(1, 2)], axis=1)
    view = _rows(
        (coarse + coarse[..., ::-1])[..., :3],
        2 * ((metres[..., None] < _RELIEF) & seen[..., None]).mean(axis=(1, 2)),
        3 * (np.abs(steps)[..., None] > _RELIEF[::2]).mean(axis=(1, 2)),
        2 * seen.mean(axis=(1, 2)),
        5 * np.abs(coarse - coarse[..., ::-1]).mean(axis=(1, 2)),
    )
    return _rows(
        view,
        np.roll(view, 2, axis=0),
        (np.roll(view, 1, axis=0) + np.roll(view, 3, axis=0))[:, 18:] / 2,
        (heights + heights[..., ::-1])[..., :3],
        np.sqrt(areas * (48 / _POINTS)),
        2 * np.sqrt(counts),
        np.log(extents + 0.02),
        extents.clip(max=4),
        2 * np.log((extents[:, 0] + 0.02) / (extents[:, 1] + 0.02)).clip(-1, 1),
        2 * regularity[[[0, 1, 2, 3, 4], [0, 1, 2, 4, 3]] * 2],
    ).astype(np.float32)


def _rows(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.reshape(4, -1) for part in parts], axis=1)
