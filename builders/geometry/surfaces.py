"""The front and back surface of sliced meshes along a direction, as strips.

A row is divided into columns along the direction v, and every segment that touches a column counts, so thin and edge-on
parts are never lost. Coordinates are u (across v, within the row), the height, and depth along v.
"""

import numpy as np

from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.resolution import NOISE, RIM, cell_at, cell_count, cell_start
from copasg_builders.geometry.slices import Slices
from copasg_builders.geometry.trees import Forest, plant

Direction = tuple[float, float]
"""A unit vector in the plane of the rows."""


def surfaces_along(slices: Slices, meshes: np.ndarray, direction: Direction) -> Forest:
    """Trees of strips: tree i is the front surface of `meshes[i]`, and tree `len(meshes) + i` its back surface.

    A strip's box spans u, height and *recess*: how far the surface lies back from something that faces it. That is depth
    for a front surface and minus depth for a back surface, so the forward distance between two is the sum of their
    recesses. The recess runs linearly across u. A tag is twice the strip's row, plus 1 if the recess falls with u.
    """
    items, tags, counts = _strips(slices, meshes, direction)
    middle = counts[0].sum()
    return plant(
        np.concatenate([items[0, :middle], items[1, : counts[1].sum()]]),
        np.concatenate([tags[0, :middle], tags[1, : counts[1].sum()]]),
        np.r_[0, np.cumsum(counts)],
    )


@inner
def _turned(segments: np.ndarray, index: int, direction: Direction) -> tuple[float, float, float, float]:
    """A segment's u and depth at both ends, the lower u first."""
    x, y = direction
    u0, d0 = segments[index, 0] * y - segments[index, 1] * x, segments[index, 0] * x + segments[index, 1] * y
    u1, d1 = segments[index, 2] * y - segments[index, 3] * x, segments[index, 2] * x + segments[index, 3] * y
    return (u0, d0, u1, d1) if u0 <= u1 else (u1, d1, u0, d0)


@inner
def depths_in_line(slices: Slices, row: int, direction: Direction, u: float) -> tuple[float, float]:
    """The first and last depth at which one line meets a row; infinity and minus infinity if it misses."""
    first, last = np.inf, -np.inf
    for index in range(slices.spans[row, 0], slices.spans[row, 1]):
        u0, d0, u1, d1 = _turned(slices.segments, index, direction)
        if u0 - NOISE <= u <= u1 + NOISE:
            if u1 - u0 >= RIM:
                d0 = d1 = d0 + (d1 - d0) * min(max((u - u0) / (u1 - u0), 0.0), 1.0)
            first, last = min(first, d0, d1), max(last, d0, d1)
    return first, last


@kernel
def _strips(slices: Slices, meshes: np.ndarray, direction: Direction) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(2, K, 6) boxes and (2, K) tags of front and back strips, and (2, M) how many each mesh has."""
    segments, spans, heights, first_row = slices
    items, tags = np.empty((2, 1 << 16, 6), np.float32), np.empty((2, 1 << 16), np.int32)
    recess, owner = np.empty((2, 1 << 16), np.float32), np.empty((2, 1 << 16), np.int32)
    counts, totals = np.zeros((2, len(meshes)), np.int64), np.zeros(2, np.int64)
    for position in range(len(meshes)):
        for row in range(first_row[meshes[position]], first_row[meshes[position] + 1]):
            low, high = np.inf, -np.inf
            for index in range(spans[row, 0], spans[row, 1]):
                u0, _, u1, _ = _turned(segments, index, direction)
                low, high = min(low, u0), max(high, u1)
            columns = cell_count(high - low)
            if max(totals[0], totals[1]) + columns > tags.shape[1]:
                items, tags = _grown(items, tags, totals, 2 * tags.shape[1] + columns)
                recess, owner = np.empty(tags.shape, np.float32), np.empty_like(tags)
            _rasterise(segments, spans[row, 0], spans[row, 1], direction, low, high - low, recess, owner)
            for side in range(2):
                total = _emit(
                    segments, heights, row, direction, low, high - low, recess, owner, side, items, tags, totals[side]
                )
                counts[side, position] += total - totals[side]
                totals[side] = total
    return items, tags, counts


@kernel
def _grown(items: np.ndarray, tags: np.ndarray, totals: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    more_items, more_tags = np.empty((2, size, 6), np.float32), np.empty((2, size), np.int32)
    for side in range(2):
        for item in range(totals[side]):
            more_tags[side, item] = tags[side, item]
            for value in range(6):
                more_items[side, item, value] = items[side, item, value]
    return more_items, more_tags


@inner
def _rasterise(
    segments: np.ndarray,
    start: int,
    end: int,
    direction: Direction,
    low: float,
    extent: float,
    recess: np.ndarray,
    owner: np.ndarray,
) -> None:
    """For both sides of one row, find the least recess in each column and the segment that has it."""
    columns = cell_count(extent)
    for column in range(columns):
        recess[0, column] = recess[1, column] = np.inf
    for index in range(start, end):
        u0, d0, u1, d1 = _turned(segments, index, direction)
        first, last = cell_at(u0 - low, extent, columns), cell_at(u1 - low, extent, columns)
        # A segment narrower than a rim is parallel to v: each column that it touches sees all of it.
        parallel = u1 - u0 < RIM
        slope, entering = (d1 - d0) / (u1 - u0), d0
        for column in range(np.uint64(first), np.uint64(last + 1)):
            leaving = d1
            if column < last and not parallel:
                leaving = d0 + slope * (low + cell_start(np.int64(column) + 1, extent, columns) - u0)
            near, far = np.float32(min(entering, leaving)), np.float32(-max(entering, leaving))
            owner[0, column] = index if near < recess[0, column] else owner[0, column]
            owner[1, column] = index if far < recess[1, column] else owner[1, column]
            recess[0, column], recess[1, column] = min(recess[0, column], near), min(recess[1, column], far)
            entering = d0 if parallel else leaving


@inner
def _emit(
    segments: np.ndarray,
    heights: np.ndarray,
    row: int,
    direction: Direction,
    low: float,
    extent: float,
    recess: np.ndarray,
    owner: np.ndarray,
    side: int,
    items: np.ndarray,
    tags: np.ndarray,
    total: int,
) -> int:
    """Append one side of a row's columns as strips, and return the new total.

    A column is a level strip at its least recess. But columns between others that the same segment owns show that
    segment whole, so they become one exact, slanted strip.
    """
    columns, column, sign = cell_count(extent), 0, 1 - 2 * side
    previous = -1
    while column < columns:
        after = column + 1
        if recess[side, column] == np.inf:
            column, previous = after, -1
            continue
        index = owner[side, column]
        while index == previous and after < columns and recess[side, after] < np.inf and owner[side, after] == index:
            after += 1
        at_start = at_end = np.float64(recess[side, column])
        slanted = after > column + 1
        if slanted:
            after -= 1
        start, end = low + cell_start(column, extent, columns), low + cell_start(after, extent, columns)
        if slanted:
            u0, d0, u1, d1 = _turned(segments, index, direction)
            slope = (d1 - d0) / (u1 - u0)
            at_start, at_end = sign * (d0 + slope * (start - u0)), sign * (d0 + slope * (end - u0))
        items[side, total, 0], items[side, total, 3] = start, end
        items[side, total, 1], items[side, total, 4] = heights[row, 0], heights[row, 1]
        items[side, total, 2], items[side, total, 5] = min(at_start, at_end), max(at_start, at_end)
        tags[side, total] = 2 * row + (at_end < at_start)
        total, column, previous = total + 1, after, index
    return total
