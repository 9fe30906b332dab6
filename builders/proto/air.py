"""Free space: what open air reaches, as opposed to the insides of furniture and walls.

Every voxel that a triangle touches is a barrier, so cracks narrower than a voxel are shut. The spaces between barriers
are open if they reach the outside or are rooms. A point in a barrier voxel is free if it can see an open voxel nearby.
"""

import numpy as np

from copasg_builders.compiled import inner, kernel, unsigned
from copasg_builders.geometry.clipping import clip, load_polygon, misses, new_polygon
from copasg_builders.geometry.resolution import PITCH
from copasg_builders.geometry.solids import Solids
from copasg_builders.geometry.trees import STACK, children, is_leaf
from copasg_builders.geometry.triangles import Point, minus, moved, normal_of, pierces, point_at, triangle_at
from copasg_datasets.predicates import TOUCHING_DISTANCE

VOXELS = 32_000_000
"""Voxels are 1 cm wide, or wider where the scene would need more than this many."""
ROOM_WIDTH = 0.7
"""A closed space narrower than this many metres, and than half the scene, is a cavity and no room."""

_STANDING_ROOM = np.array([1.2, 1.2, 1.9])
_THICKEST_WALL = 0.35

_SHUT, _BARRIER, _OPEN = 0, 1, 2
_BORDER = 3.4931
"""Voxels around the scene. The odd fraction keeps modelled faces off their boundaries."""
_NEARBY = np.array(sorted(np.indices((5, 5, 5)).reshape(3, -1).T - 2, key=lambda step: step @ step))
_GLANCES = 12


class Air:
    """`solids` is one tree over the whole scene, and `boxes` (N, 2, 3) its objects' bounds, all in centred metres."""

    def __init__(self, solids: Solids, boxes: np.ndarray, structure: np.ndarray) -> None:
        self._solids = solids
        self.low, self.high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
        self._pitch = PITCH
        while np.prod((self.high - self.low) / self._pitch + 2 * _BORDER) > VOXELS:
            self._pitch *= 1.05
        self._corner = self.low - _BORDER * self._pitch
        self._grid = np.zeros(np.ceil((self.high - self.low) / self._pitch + 2 * _BORDER).astype(int), np.uint8)
        # Runs along the last axis are the unit of work, so the longest axis goes there.
        self._order = np.argsort(self._grid.shape)
        self._grid = self._grid.reshape(np.sort(self._grid.shape))
        _mark_barriers(
            np.ascontiguousarray((solids.points - self._corner)[:, self._order] / self._pitch), solids.faces, self._grid
        )
        runs = _runs(self._grid)
        spaces = _join_runs(runs, self._grid.shape[1])
        opened = self._open_spaces(runs, spaces, boxes, structure)
        _open_runs(self._grid, runs[np.isin(spaces, opened)])
        if len(opened) == 1 and not structure[boxes[:, 1, 2].argmax()]:
            # In an open scene, there is room to put something on the tallest object too.
            self.high[2] += TOUCHING_DISTANCE

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 3) points is in open air, inside the scene's bounds."""
        grid = self._grid.transpose(np.argsort(self._order))
        return _free(grid, self._solids, points, self._corner, self._pitch, self.low, self.high)

    def _open_spaces(self, runs: np.ndarray, spaces: np.ndarray, boxes: np.ndarray, structure: np.ndarray) -> list[int]:
        """The space outside, and those closed ones that are wide, fill their box and are no furniture's inside."""
        volumes = np.bincount(spaces, runs[:, 3] - runs[:, 2]) * self._pitch**3
        width = min(ROOM_WIDTH, (self.high - self.low).min() / 2)
        middles, found = boxes.mean(axis=1), [0]
        for space in np.flatnonzero(volumes[1:] > width**3) + 1:
            mine = runs[spaces == space]
            cells = np.array([mine[:, :3].min(axis=0), mine[:, [0, 1, 3]].max(axis=0) + np.array([1, 1, 0])])
            low, high = self._corner + cells[:, np.argsort(self._order)] * self._pitch
            around = np.flatnonzero(
                ((boxes[:, 0] <= low + self._pitch) & (boxes[:, 1] >= high - self._pitch)).all(axis=1)
            )
            tight = (np.abs(boxes[around] - [low, high]) < _THICKEST_WALL).all(axis=(1, 2))
            held = np.delete(((middles > low) & (middles < high)).all(axis=1), around)
            roomy = (high - low).min() > width and volumes[space] > np.prod(high - low) / 4
            # Inside an object's box, a space must show that it is no cupboard: a room can be one mesh, by any name.
            is_room = 2 * held.sum() > len(held) or (held.any() and structure[around].all())
            is_room |= (high - low > _STANDING_ROOM).all() and (held.any() or structure[around[tight]].all())
            if roomy and (is_room or not len(around)):
                found.append(int(space))
        return found


@kernel
def _mark_barriers(points: np.ndarray, faces: np.ndarray, grid: np.ndarray) -> None:
    """Mark the voxels that faces touch, given `points` in voxels. Each is scanned across the axis that it faces."""
    polygon, low, high = new_polygon(), np.empty(3, np.int64), np.empty(3, np.int64)
    for face in range(len(faces)):
        a, b, c = triangle_at(points, faces, face)
        for axis in range(3):
            low[axis], high[axis] = int(min(a[axis], b[axis], c[axis])), int(max(a[axis], b[axis], c[axis]))
        if (high[0] > low[0]) + (high[1] > low[1]) + (high[2] > low[2]) <= 1:
            _mark_box(grid, low, high)
            continue
        normal = normal_of((a, b, c))
        w = 0 if abs(normal[0]) > max(abs(normal[1]), abs(normal[2])) else 1 if abs(normal[1]) > abs(normal[2]) else 2
        u, v = (1 if w == 0 else 0), (1 if w == 2 else 2)
        along_u, along_v = -normal[u] / normal[w], -normal[v] / normal[w]
        spread = (abs(along_u) + abs(along_v)) / 2 if normal[w] else np.inf
        turned = (a[u], a[v], a[w]), (b[u], b[v], b[w]), (c[u], c[v], c[w])
        for i in range(low[u], high[u] + 1):
            corners = clip(polygon, load_polygon(polygon, turned), (1.0, 0.0, 0.0), i + 1.0)
            first, last, bottom, top = np.inf, -1.0, np.inf, -1.0
            for corner in range(clip(polygon, corners, (-1.0, 0.0, 0.0), -float(i))):
                first, last = min(first, polygon[0, corner, 1]), max(last, polygon[0, corner, 1])
                bottom, top = min(bottom, polygon[0, corner, 2]), max(top, polygon[0, corner, 2])
            for j in range(int(min(first, last + 1)), int(last) + 1):
                middle = a[w] + along_u * (i + 0.5 - a[u]) + along_v * (j + 0.5 - a[v]) if normal[w] else 0.0
                low[u], high[u], low[v], high[v] = i, i, j, j
                low[w], high[w] = int(max(middle - spread, bottom)), int(min(middle + spread, top))
                _mark_box(grid, low, high)


@inner
def _mark_box(grid: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for i in range(low[0], high[0] + 1):
        for j in range(low[1], high[1] + 1):
            for k in range(low[2], high[2] + 1):
                grid[i, j, k] = _BARRIER


@kernel
def _runs(grid: np.ndarray) -> np.ndarray:
    """(R, 4) the stretches without a barrier, in order: two indices, and a start and end along the last axis."""
    total = 0
    for i in range(grid.shape[0]):
        for j in range(grid.shape[1]):
            line = grid[i, j]
            for k in range(unsigned(len(line) - 1)):
                total += line[k] > line[k + unsigned(1)]
    runs, count = np.empty((total + grid.shape[0] * grid.shape[1], 4), np.int32), 0
    for i in range(grid.shape[0]):
        for j in range(grid.shape[1]):
            line, k = grid[i, j], unsigned(0)
            while k < len(line):
                start = k
                while k < len(line) and line[k] == _SHUT:
                    k += unsigned(1)
                if k > start:
                    runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = i, j, start, k
                    count += 1
                k += unsigned(1)
    return runs[:count]


@kernel
def _join_runs(runs: np.ndarray, lines: int) -> np.ndarray:
    """(R,) the first run of the connected space that each run is in, by union and find."""
    parents = np.arange(len(runs))
    for step in (1, lines):
        other = 0
        for run in range(len(runs)):
            line = runs[run, 0] * lines + runs[run, 1] - step
            while (runs[other, 0] * lines + runs[other, 1], runs[other, 3]) <= (line, runs[run, 2]):
                other += 1
            neighbour = other
            while runs[neighbour, 0] * lines + runs[neighbour, 1] == line and runs[neighbour, 2] < runs[run, 3]:
                a, b = _root(parents, run), _root(parents, neighbour)
                parents[max(a, b)] = min(a, b)
                neighbour += 1
    for run in range(len(runs)):
        parents[run] = parents[parents[run]]
    return parents


@inner
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def _open_runs(grid: np.ndarray, runs: np.ndarray) -> None:
    for run in range(len(runs)):
        grid[runs[run, 0], runs[run, 1], runs[run, 2] : runs[run, 3]] = _OPEN


@kernel
def _free(
    grid: np.ndarray,
    solids: Solids,
    points: np.ndarray,
    corner: np.ndarray,
    pitch: float,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    free, stack = np.zeros(len(points), np.bool_), np.empty(STACK, np.int64)
    for index in range(len(points)):
        x, y, z = point = point_at(points, index)
        if not (low[0] <= x <= high[0] and low[1] <= y <= high[1] and low[2] <= z <= high[2]):
            continue
        i, j, k = int((x - corner[0]) / pitch), int((y - corner[1]) / pitch), int((z - corner[2]) / pitch)
        free[index], glances = grid[i, j, k] == _OPEN, _GLANCES if grid[i, j, k] == _BARRIER else 0
        for step in range(len(_NEARBY)):
            if free[index] or not glances:
                break
            voxel = i + _NEARBY[step, 0], j + _NEARBY[step, 1], k + _NEARBY[step, 2]
            if grid[voxel] == _OPEN:
                middle = moved(
                    (corner[0], corner[1], corner[2]), (voxel[0] + 0.5, voxel[1] + 0.5, voxel[2] + 0.5), pitch
                )
                free[index], glances = not _blocked(solids, point, middle, stack), glances - 1
    return free


@inner
def _blocked(solids: Solids, start: Point, end: Point, stack: np.ndarray) -> bool:
    points, faces, forest = solids
    x, y, z = minus(end, start)
    centre, half = moved(start, (x, y, z), 0.5), (abs(x) / 2, abs(y) / 2, abs(z) / 2)
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if misses(forest.boxes, node, centre, half):
            continue
        if not is_leaf(forest.nodes, node):
            stack[depth], stack[depth + 1] = children(forest, node)
            depth += 2
        elif pierces(start, end, triangle_at(points, faces, forest.tags[forest.nodes[node, 0]])):
            return True
    return False
