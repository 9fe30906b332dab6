"""A building's storeys, found from its floors. All lengths are metres, with +Z up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from copasg_datasets.classes import CLASSES, STRUCTURE
from copasg_datasets.nouns import key_of, kinds_of_head
from copasg_datasets.objects import Named
from copasg_datasets.triangles import area_normals

HEADROOM = 1.8
"""A floor starts a storey if a person can stand under it. Less is a step, a platform or a split level."""
THICKEST_WALL = 0.5
OPENINGS = ("door", "window")
BUILT_IN = (*STRUCTURE, *OPENINGS)

_FURNITURE = frozenset(CLASSES) - {*BUILT_IN, "pillar"}
_SLACK = 0.04
"""Things sink and float by this much."""
_LEAST_AREA, _LEAST_WIDTH = 5.0, 2.0
"""A landing or a shelf is smaller than a floor."""
_STEP = 0.3


class Body(Named, Protocol):
    """An object with (V, 3) `vertices`, (F, 3) `faces` and the (2, 3) corners of its box."""

    @property
    def vertices(self) -> np.ndarray: ...
    @property
    def faces(self) -> np.ndarray: ...
    @property
    def bounds(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Surfaces:
    """K level surfaces: the (K,) position of the object that owns each, (K,) heights and areas, and (K, 2, 2) boxes."""

    owners: np.ndarray
    heights: np.ndarray
    areas: np.ndarray
    boxes: np.ndarray

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[which] for column in fields(self)))

    def pooled(self, groups: np.ndarray) -> Self:
        """One surface for each of the (K,) `groups` at each height, sorted by group and then from the lowest up."""
        bands = np.rint(self.heights / _SLACK)
        order = np.lexsort((bands, groups))
        starts = np.flatnonzero(np.diff(bands[order], prepend=np.nan) ** 2 + np.diff(groups[order], prepend=0) ** 2)
        rows = self[order]
        areas = np.add.reduceat(rows.areas, starts)
        corners = np.minimum.reduceat(rows.boxes[:, 0], starts), np.maximum.reduceat(rows.boxes[:, 1], starts)
        heights = np.add.reduceat(rows.heights * rows.areas, starts) / areas
        return type(self)(rows.owners[starts], heights, areas, np.stack(corners, axis=1))


class Storeys:
    """The storeys of some objects. `of` has each one's, from the lowest up, or none at all if no floor is found.

    `outdoors` is the position of the ground around the building, if there is one.
    """

    def __init__(self, objects: Sequence[Body]) -> None:
        boxes = np.array([item.bounds for item in objects]).reshape(-1, 2, 3)
        labels = np.array([item.label.lower() for item in objects], object)
        floors, self._ground, self.outdoors = _floors(objects, boxes, labels)
        levels = floors.pooled(np.zeros_like(floors.owners))
        self._levels = levels[levels.areas >= min(_LEAST_AREA, levels.areas.max(initial=0) / 2)]
        self.of: list[tuple[int, ...]] = [()] * len(objects)
        if len(self._levels):
            self._numbers = _numbered(self._levels, self._ground)
            self.of = self._spans(boxes, labels, floors)
        if self.outdoors is not None:
            self.of[self.outdoors] = (0,)

    def at(self, points: np.ndarray, margins: np.ndarray | float = 0) -> np.ndarray:
        """(P,) the storey of the highest floor under each of (P, 3) points, or within (P,) `margins` of being so.

        Where there is none, the height alone decides.
        """
        lower = self._levels.heights - _SLACK <= points[:, 2:]
        under = lower & _overlap(np.stack([points[:, :2]] * 2, axis=1), self._levels.boxes, margins)
        numbers, lowest = self._numbers, self._numbers[0]
        by_height = np.where(lower, numbers, lowest).max(axis=1)
        if self._ground is not None:
            by_height[(by_height < 0) & (points[:, 2] >= self._ground - _SLACK)] = 0
        return np.where(under.any(axis=1), np.where(under, numbers, lowest).max(axis=1), by_height)

    def _spans(self, boxes: np.ndarray, labels: np.ndarray, floors: Surfaces) -> list[tuple[int, ...]]:
        """Each object is on the storey that it stands in, and on those that it rises well into."""
        foot, top = boxes[:, :, 2].T
        # Taken well above its foot, an object's height is not upset by sinking. What hangs may reach into the slab.
        low = foot + np.minimum((top - foot) * 2 / 3, 0.5)
        low = np.where(labels == "light", np.minimum(low, top - _STEP / 2), low)
        high = np.where(_are_stairs(labels), top + _STEP, top - 1)
        walked_on = np.full(len(boxes), np.inf)
        np.minimum.at(walked_on, floors.owners, floors.heights)
        np.maximum.at(high, floors.owners, floors.heights + _SLACK)
        # A slab belongs to those who walk on it, but a whole room in one mesh to its own storey first.
        is_slab = np.isfinite(walked_on) & ((labels == "floor") | (top - foot <= THICKEST_WALL))
        low = np.where(labels == "ceiling", foot - _STEP / 2, np.where(is_slab, walked_on, low))
        # A floor ends at the inner side of its walls.
        margins = np.where([label in _FURNITURE for label in labels], _SLACK, THICKEST_WALL)
        first = self.at(np.column_stack([boxes[:, :, :2].mean(axis=1), low]), margins)
        reached = (self._levels.heights <= high[:, None]) & _overlap(boxes[:, :, :2], self._levels.boxes, margins)
        last = np.maximum(np.where(reached, self._numbers, first[:, None]).max(axis=1), first)
        return [tuple(range(start, end + 1)) for start, end in zip(first.tolist(), last.tolist())]


def _floors(
    objects: Sequence[Body], boxes: np.ndarray, labels: np.ndarray
) -> tuple[Surfaces, float | None, int | None]:
    """The surfaces that people walk on, the height of the ground, and the ground's owner if it only lies outdoors."""
    extents = boxes[:, 1] - boxes[:, 0]
    named, furniture = labels == "floor", np.array([label in _FURNITURE for label in labels], bool)
    broad = (extents[:, :2].min(axis=1) >= _LEAST_WIDTH) & ~furniture
    surfaces = _tops(objects, np.flatnonzero(named | broad))
    # Under any other name, a floor is broad and something stands on it. Beams and chimneys do not count, if names tell.
    things = boxes[(furniture if furniture.any() else ~(named | broad | named.any())) & (extents[:, 2] > _STEP)]
    surfaces = surfaces[named[surfaces.owners] | (surfaces.areas >= _LEAST_AREA)]
    walked = named[surfaces.owners]
    others = surfaces[~walked]
    stands = np.abs(things[:, 0, 2, None] - others.heights) <= 2 * _SLACK
    walked[~walked] = (stands & _overlap(things[:, :, :2], others.boxes)).any(axis=0)
    ground = _ground(surfaces, walked, boxes, labels)
    height = outdoors = None
    if ground is not None:
        height, is_ground = float(surfaces.heights[ground]), surfaces.owners == surfaces.owners[ground]
        # Where the building has no floor of its own near the ground, the ground serves as one.
        if (np.abs(surfaces.heights[walked & ~is_ground] - height) < HEADROOM).any():
            outdoors, walked = int(surfaces.owners[ground]), walked & ~is_ground
        elif not walked[ground]:
            height = None
    floors = surfaces[walked]
    # In a scene that is too large for its unit, a table is broad too.
    return floors[named[floors.owners] | (floors.areas >= floors.areas.max(initial=0) / 5)], height, outdoors


def _tops(objects: Sequence[Body], positions: np.ndarray) -> Surfaces:
    """The level faces of some objects that face up, or down in a sheet that is wound the other way."""
    meshes = [objects[at].vertices[objects[at].faces] for at in positions]
    corners = np.concatenate([np.empty((0, 3, 3)), *meshes])
    owners = np.repeat(positions, [len(mesh) for mesh in meshes])
    normals = area_normals(corners)
    rise = np.where(normals[:, 2] ** 2 > 0.9 * (normals**2).sum(axis=1), normals[:, 2], 0)
    up, down = (np.bincount(owners, np.maximum(side * rise, 0)) for side in (1, -1))
    areas = np.where((down > 2 * up)[owners], -rise, rise)
    owners, corners, areas = owners[areas > 0], corners[areas > 0], areas[areas > 0]
    boxes = np.stack([corners[:, :, :2].min(axis=1), corners[:, :, :2].max(axis=1)], axis=1)
    return Surfaces(owners, corners[:, :, 2].mean(axis=1), areas, boxes).pooled(owners)


def _ground(surfaces: Surfaces, walked: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> int | None:
    """The main surface of the lowest among the widest objects, if it is over twice the size of the building."""
    if not walked.any():
        return None
    spreads = np.ptp(boxes[:, :, :2], axis=1).prod(axis=1) * (labels != "ceiling")
    widest = surfaces[spreads[surfaces.owners] >= 0.8 * spreads[surfaces.owners].max()]
    owner = widest.owners[widest.heights.argmin()]
    others = surfaces.boxes[walked & (surfaces.owners != owner)]
    building = np.concatenate([others, boxes[labels == "wall", :, :2]])
    if not len(others) or spreads[owner] <= 2 * np.ptp(building, axis=(0, 1)).prod():
        return None
    return int((surfaces.areas * (surfaces.owners == owner)).argmax())


def _numbered(levels: Surfaces, ground: float | None) -> np.ndarray:
    """The (K,) storeys of levels that are sorted from the lowest up, given the height of the ground."""
    numbers = np.zeros(len(levels), int)
    for at in range(1, len(numbers)):
        below = _overlap(levels.boxes[at : at + 1], levels.boxes[:at], -_STEP)[0]
        # A floor with none under it is measured from the highest one beside it.
        below[-1] |= not below.any()
        clear = below & (levels.heights[at] - levels.heights[:at] >= HEADROOM)
        numbers[at] = numbers[at - 1] + (numbers[:at][clear] == numbers[at - 1]).any()
    if ground is not None:
        # From the ground, people go up a few steps rather than down.
        return numbers - numbers[min(int(np.searchsorted(levels.heights, ground - HEADROOM / 2)), len(numbers) - 1)]
    # Architects put the ground floor at the height 0.
    nearest = np.abs(levels.heights).argmin()
    return numbers - numbers[nearest] if abs(levels.heights[nearest]) <= _STEP else numbers


def _overlap(boxes: np.ndarray, others: np.ndarray, margins: np.ndarray | float = 0) -> np.ndarray:
    """(N, K): which of (N, 2, 2) boxes, grown by (N,) margins, meet each of (K, 2, 2) others."""
    gaps = np.maximum(boxes[:, None, 0] - others[:, 1], others[:, 0] - boxes[:, None, 1]).max(axis=2)
    return gaps <= np.reshape(margins, (-1, 1))


def _are_stairs(labels: np.ndarray) -> np.ndarray:
    stairs = kinds_of_head(key_of("stairs"))
    found = {label for label in set(labels) if kinds_of_head(key_of(label)) & stairs}
    return np.array([label in found for label in labels], bool)
