"""Free space: what open air reaches, as opposed to the insides of furniture and walls.

Spaces are open if they reach the outside or are rooms, which one grid over the whole scene decides. A coarse grid shuts
more than it should, but opens nothing that is closed. So finer ones can start from its open voxels: one over the
foreground, if a ground or a sky makes the scene large, and small tiles around the points that are still in doubt.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from copasg_builders.backdrops import box_around, foreground
from copasg_builders.geometry.resolution import PITCH
from copasg_builders.geometry.solids import Solids
from copasg_builders.placement.voxels import REACH, Grid, Spaces
from copasg_datasets.predicates import TOUCHING_DISTANCE

VOXELS = 32_000_000
"""Voxels are 1 cm wide, or wider where a grid would need more than this many."""
COARSEST, TILE_PITCH = 0.02, 0.015
"""Where voxels are wider than the first, tiles with the second have the last word."""
ROOM_WIDTH = 0.7
"""A closed space narrower than this many metres, and than half the scene, is a cavity and no room."""

_STANDING_ROOM = np.array([1.2, 1.2, 1.9])
_THICKEST_WALL = 0.35
_BORDER = 3.4931
"""Voxels around the scene. The odd fraction keeps modelled faces off their boundaries."""
_TILE, _UNPACKED_TILES = 64, 256
_STEPS = np.indices((17, 17, 17)).reshape(3, -1).T / 16
_HULL = _STEPS[np.isin(_STEPS, (0, 1)).any(axis=1)]
"""Points on the surface of the unit cube."""


class FreeSpace:
    """`solids` is one tree over the whole scene, and `boxes` (N, 2, 3) its objects' bounds, all in centred metres."""

    def __init__(self, solids: Solids, boxes: np.ndarray, structure: np.ndarray) -> None:
        self._solids = solids
        self._packed: dict[tuple[int, ...], bytes] = {}
        self._tile = lru_cache(_UNPACKED_TILES)(self._unpacked_tile)
        self._bounds = self._near_bounds = box_around(boxes)
        self._whole, has_rooms = _surveyed(solids, boxes, structure, lambda hull: hull)
        self._near = self._whole
        if self._whole.pitch > COARSEST and not (near := foreground(boxes)).all():
            self._near_bounds = box_around(boxes[near])
            self._near, rooms_near = _surveyed(
                solids, boxes[near], structure[near], lambda hull: hull[self._whole.holds(solids, hull)]
            )
            has_rooms |= rooms_near
        if not has_rooms and not structure[boxes[:, 1, 2].argmax()]:
            # In an open scene, there is room to put something on the tallest object too.
            self._bounds[1, 2] += TOUCHING_DISTANCE

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 3) points is free, and inside the scene's bounds."""
        free, inside = np.zeros(len(points), bool), _within(self._bounds, points)
        near = inside if self._near is self._whole else _within(self._near_bounds, points)
        for grid, rows in ((self._near, near), (self._whole, inside & ~near)):
            free[rows] = grid.holds(self._solids, points.compress(rows, axis=0))
        doubtful = np.flatnonzero(near & ~free)
        if self._near.pitch > COARSEST and len(doubtful):
            tiles = ((points[doubtful] - self._near.corner) // (_TILE * TILE_PITCH)).astype(int)
            order = np.lexsort(tiles.T)
            for rows in np.split(order, np.flatnonzero(np.diff(tiles[order], axis=0).any(axis=1)) + 1):
                free[doubtful[rows]] = self._tile(*tiles[rows[0]]).holds(self._solids, points[doubtful[rows]])
        return free

    def _unpacked_tile(self, *index: int) -> Grid:
        """A cube of `_TILE` voxels with a rim. Tiles are kept compressed, since a large scene can need thousands."""
        start, rim = self._near.corner + np.array(index) * _TILE * TILE_PITCH, REACH + 1
        if index not in self._packed:
            # Free space may reach in by way of the surroundings, which must be wide enough to hold open voxels.
            margin = min(int((0.2 + 2 * self._near.pitch) / TILE_PITCH), _TILE)
            corner, edge = start - margin * TILE_PITCH, _TILE + 2 * margin
            spaces = Spaces(self._solids, corner, np.full(3, edge), TILE_PITCH)
            states = spaces.opened(spaces.at(self._near.open_points(corner, corner + edge * TILE_PITCH))).states
            kept = slice(margin - rim, edge - margin + rim)
            self._packed[index] = zlib.compress(states[kept, kept, kept].tobytes(), 1)
        states = np.frombuffer(bytearray(zlib.decompress(self._packed[index])), np.uint8)
        return Grid(states.reshape((_TILE + 2 * rim,) * 3), start - rim * TILE_PITCH, TILE_PITCH)


def _within(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([(low <= values) & (values <= high) for values, low, high in zip(points.T, *box)])


def _surveyed(
    solids: Solids, boxes: np.ndarray, structure: np.ndarray, outside: Callable[[np.ndarray], np.ndarray]
) -> tuple[Grid, bool]:
    """The grid around some objects, and whether it has rooms. `outside` picks the open ones of points around them."""
    low, high = box_around(boxes)
    pitch = PITCH
    while np.prod((high - low) / pitch + 2 * _BORDER) > VOXELS:
        pitch *= 1.05
    spaces = Spaces(solids, low - _BORDER * pitch, np.ceil((high - low) / pitch + 2 * _BORDER).astype(int), pitch)
    outdoors = spaces.at(outside(low - 1.25 * pitch + _HULL * (high - low + 2.5 * pitch)))
    width, volumes = min(ROOM_WIDTH, (high - low).min() / 2), spaces.volumes()
    closed = np.setdiff1d(np.flatnonzero(volumes > width**3), outdoors)
    rooms = [space for space in closed if _is_room(spaces.box(space), volumes[space], width, pitch, boxes, structure)]
    return spaces.opened(np.array([*outdoors, *rooms])), bool(rooms)


def _is_room(
    box: np.ndarray, volume: float, width: float, pitch: float, boxes: np.ndarray, structure: np.ndarray
) -> bool:
    """Whether a closed space is over `width` wide, fills its (2, 3) `box` and is no furniture's inside."""
    (low, high), middles = box, boxes.mean(axis=1)
    around = np.flatnonzero(((boxes[:, 0] <= low + pitch) & (boxes[:, 1] >= high - pitch)).all(axis=1))
    tight = (np.abs(boxes[around] - box) < _THICKEST_WALL).all(axis=(1, 2))
    held = np.delete(((middles > low) & (middles < high)).all(axis=1), around)
    roomy = (high - low).min() > width and volume > np.prod(high - low) / 4
    # Inside an object's box, a space must show that it is no cupboard: a room can be one mesh, by any name.
    shows = 2 * held.sum() > len(held) or (held.any() and structure[around].all())
    shows |= (high - low > _STANDING_ROOM).all() and (held.any() or structure[around[tight]].all())
    return bool(roomy and (shows or not len(around)))
