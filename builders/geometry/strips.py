"""The front and back surface of sliced meshes along a direction, as strips.

A row is divided into columns along the direction v, and every segment that touches a column counts, so thin and edge-on
parts are never lost. Coordinates are u (across v, within the row), the height, and depth along v.
"""

import numpy as np

from copasg_builders.compiled import inner, kernel, unsigned
from copasg_builders.geometry.cliffs import drop_cliffs, rows_beside
from copasg_builders.geometry.resolution import NOISE, PITCH, RIM, cell_at, cell_count, cell_start
from copasg_builders.geometry.slices import Slices
from copasg_builders.geometry.trees import Forest, plant

_STRAIGHTNESS = 0.0002
"""How far columns may stray from a line and still be one strip, in metres."""

Direction = tuple[float, float]
"""A unit vector in the plane of the rows."""

Row = tuple[int, float, float, float, float]
"""A row's number, where it starts in u, its extent from there, and its lower and upper height."""


def surfaces_along(slices: Slices, meshes: np.ndarray, direction: Direction) -> Forest:
    """Trees of strips: tree i is the front surface of `meshes[i]`, and tree `len(meshes) + i` its back surface.

    A strip's box spans u, height and *recess*: how far the surface lies back from what faces it. That is depth
    for a front surface and minus depth for a back surface, so the forward distance between two is the sum of their
    recesses. The recess runs linearly across u. A tag is twice the strip's row, plus 1 if the recess falls with u.
    """
    items, tags, ranges = _strips(slices, meshes, direction)
    return plant(items, tags, ranges.reshape(-1, 2))


@inner
def _turned(segments: np.ndarray, index: int, direction: Direction) -> tuple[float, float, float, float]:
    """A segment's u and depth at both ends, the lower u first."""
    x, y = direction
    u0, d0 = segments[index, 0] * y - segments[index, 1] * x, segments[index, 0] * x + segments[index, 1] * y
    u1, d1 = segments[index, 2] * y - segments[index, 3] * x, segments[index, 2] * x + segments[index, 3] * y
    return min(u0, u1), d0 if u0 <= u1 else d1, max(u0, u1), d1 if u0 <= u1 else d0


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
    """The boxes and tags of all strips, and (2, M, 2) the range of each mesh's front and back strips among them."""
    segments, spans, heights, first_row, rough = slices
    items, tags, total = np.empty((1 << 16, 6), np.float32), np.empty(1 << 16, np.int32), 0
    ranges = np.empty((2, len(meshes), 2), np.int64)
    turned = np.empty((4, np.max(spans[:, 1] - spans[:, 0])), np.float32)
    recess = np.empty((2, 0), np.float32)
    for position in range(len(meshes)):
        backs, back_tags, back_total = np.empty((1 << 12, 6), np.float32), np.empty(1 << 12, np.int32), 0
        ranges[0, position, 0] = total
        for row in range(first_row[meshes[position]], first_row[meshes[position] + 1]):
            count = spans[row, 1] - spans[row, 0]
            low, extent = _turn_row(segments, spans[row, 0], count, direction, turned)
            columns = cell_count(extent)
            if columns >= recess.shape[1]:
                recess = np.empty((2, 2 * columns), np.float32)
            if total + columns > len(tags):
                items, tags = _grown(items, tags, total, columns)
            if back_total + columns > len(back_tags):
                backs, back_tags = _grown(backs, back_tags, back_total, columns)
            _rasterise(turned, count, low, extent, recess[0], recess[1])
            if rough[meshes[position]]:
                _mend_cliffs(slices, meshes[position], row, direction, low, extent, recess)
            place = row, low, extent, heights[row, 0], heights[row, 1]
            total = _emit(recess[0], place, items, tags, total)
            back_total = _emit(recess[1], place, backs, back_tags, back_total)
        if total + back_total > len(tags):
            items, tags = _grown(items, tags, total, back_total)
        _copy(backs, back_tags, back_total, items[total:], tags[total:])
        ranges[0, position, 1] = ranges[1, position, 0] = total
        total = ranges[1, position, 1] = total + back_total
    return items[:total], tags[:total], ranges


@kernel
def _mend_cliffs(
    slices: Slices, mesh: int, row: int, direction: Direction, low: float, extent: float, recess: np.ndarray
) -> None:
    """Compare both surfaces of a row with those of the rows beside it, whose segments are one range."""
    first, last = rows_beside(slices.heights, row, slices.first_row[mesh], slices.first_row[mesh + 1])
    start, count = slices.spans[first, 0], slices.spans[last, 1] - slices.spans[first, 0]
    turned = np.empty((4, count), np.float32)
    around_low, around_extent = _turn_row(slices.segments, start, count, direction, turned)
    around = np.empty((2, cell_count(around_extent) + 1), np.float32)
    _rasterise(turned, count, around_low, around_extent, around[0], around[1])
    for side in range(2):
        drop_cliffs(recess[side], extent, around[side], low - around_low, around_extent)


@kernel
def _grown(items: np.ndarray, tags: np.ndarray, count: int, more: int) -> tuple[np.ndarray, np.ndarray]:
    new_items, new_tags = np.empty((2 * len(tags) + more, 6), np.float32), np.empty(2 * len(tags) + more, np.int32)
    _copy(items, tags, count, new_items, new_tags)
    return new_items, new_tags


@inner
def _copy(items: np.ndarray, tags: np.ndarray, count: int, new_items: np.ndarray, new_tags: np.ndarray) -> None:
    for item in range(count):
        new_tags[item] = tags[item]
        for value in range(6):
            new_items[item, value] = items[item, value]


@inner
def _turn_row(
    segments: np.ndarray, start: int, count: int, direction: Direction, turned: np.ndarray
) -> tuple[float, float]:
    """Write a row's segments into the columns of `turned`, and return where the row starts in u and its extent."""
    for index in range(unsigned(count)):
        u0, d0, u1, d1 = _turned(segments, unsigned(start) + index, direction)
        turned[0, index], turned[1, index], turned[2, index], turned[3, index] = u0, d0, u1, d1
    low, high = turned[0, 0], turned[2, 0]
    for index in range(unsigned(count)):
        low, high = min(low, turned[0, index]), max(high, turned[2, index])
    return np.float64(low), np.float64(high) - low


@inner
def _rasterise(turned: np.ndarray, count: int, low: float, extent: float, front: np.ndarray, back: np.ndarray) -> None:
    """Find the least recess of both surfaces in each column of one row."""
    columns = cell_count(extent)
    for column in range(unsigned(columns)):
        front[column] = back[column] = np.inf
    for index in range(unsigned(count)):
        u0, d0, u1, d1 = turned[0, index] - low, turned[1, index], turned[2, index] - low, turned[3, index]
        first, last = cell_at(u0, extent, columns), cell_at(u1, extent, columns)
        slope = (d1 - d0) / (u1 - u0)
        leaves = d0 + slope * (cell_start(first + 1, extent, columns) - u0)
        enters = d0 + slope * (cell_start(last, extent, columns) - u0)
        # A segment narrower than a rim is parallel to v: each column that it touches sees all of it.
        whole = (first == last) | (u1 - u0 < RIM)
        _cover(front, back, first, d0, d1 if whole else leaves)
        _cover(front, back, last, d0 if whole else enters, d1)
        if last - first > 1:
            step, enters, leaves = (0.0, d0, d1) if whole else (slope * PITCH, leaves, enters)
            near, far = np.float32(min(enters, enters + step)), np.float32(-max(enters, enters + step))
            for offset in range(unsigned(last - first - 2)):
                column, shift = unsigned(first + 1) + offset, np.float32(step) * np.float32(np.int32(offset))
                front[column], back[column] = min(front[column], near + shift), min(back[column], far - shift)
            # The column before the last rim is narrower than the others.
            _cover(front, back, last - 1, enters + step * (last - first - 2), leaves)


@inner
def _cover(front: np.ndarray, back: np.ndarray, column: int, enters: float, leaves: float) -> None:
    at = unsigned(column)
    front[at] = min(front[at], np.float32(min(enters, leaves)))
    back[at] = min(back[at], np.float32(-max(enters, leaves)))


@inner
def _emit(recess: np.ndarray, row: Row, items: np.ndarray, tags: np.ndarray, total: int) -> int:
    """Append one surface's columns in a row as strips, and return the new total.

    A column is a level strip at its least recess. Three or more whose recesses lie on a line show a plane, and each has
    its value at the edge where that plane is nearest. So all but the most recessed become one exact, slanted strip.
    """
    columns, column = cell_count(row[2]), 0
    while column < columns:
        after, at_start, at_end = column + 1, recess[column], recess[column]
        if 0 < column < columns - 4:
            step, last = recess[column + 1] - at_start, column + 1
            while last < columns - 3 and abs(recess[last + 1] - at_start - step * (last + 1 - column)) < _STRAIGHTNESS:
                last += 1
            if last > column + 1 and step >= 0:
                after, at_end = last, recess[last]
            elif last > column + 1:
                total = _append(items, tags, total, row, column, after, at_start, at_start)
                column, after, at_end = after, last + 1, recess[last]
        if at_start < np.inf:
            total = _append(items, tags, total, row, column, after, at_start, at_end)
        column = after
    return total


@inner
def _append(
    items: np.ndarray, tags: np.ndarray, total: int, row: Row, column: int, after: int, at_start: float, at_end: float
) -> int:
    number, low, extent, bottom, top = row
    at, columns = unsigned(total), cell_count(extent)
    items[at, 0], items[at, 3] = low + cell_start(column, extent, columns), low + cell_start(after, extent, columns)
    items[at, 1], items[at, 4] = bottom, top
    items[at, 2], items[at, 5] = min(at_start, at_end), max(at_start, at_end)
    tags[at] = 2 * number + (at_end < at_start)
    return total + 1
