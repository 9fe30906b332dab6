"""What stands at each of an object's four sides, found with a few parallel lines through its box."""

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.vectors import dot, minus, point_at
from copasg_builders.scene import Scene
from copasg_builders.sources.objects.sides import Sides

_NEAR, _FAR = 0.15, 0.45
"""A gap of up to `_NEAR` metres counts fully, and one of `_FAR` not at all."""
_ACROSS, _UP = np.array([-0.3, 0.01, 0.3]), np.array([-0.25, 0.05, 0.35])
_OVER = 0.12
"""One more row of lines passes this many metres over the object, since a scan lacks the wall that the object hid."""
_STEPS_AWAY, _STOREY = np.array([0.6, 1.1, 1.6]), 3.0
"""Metres from a window, beyond most eaves, at which to look up and down, and how far."""
_NEIGHBOURS = 24
"""Only the largest are looked at, so that a heap takes no quadratic time."""
_RUN = 64


class Surroundings:
    """A scene in which the objects that are marked in the (N,) `walls` count as walls."""

    def __init__(self, scene: Scene, walls: np.ndarray) -> None:
        self._objects, self._walls = scene.objects, walls
        self._low, self._high = np.ascontiguousarray(scene.boxes.transpose(1, 2, 0))
        self._sizes = np.linalg.norm(self._high - self._low, axis=0)
        self._runs: dict[int, np.ndarray] = {}

    def beside(self, id_: int, sides: Sides) -> tuple[np.ndarray, np.ndarray]:
        """(4,) and (4,), from 0 to 1: how plainly a wall stands at each side, and how plainly other things cover it."""
        half, rows = sides.size / 2, np.append(_UP * sides.size[2], sides.size[2] / 2 + _OVER)
        walled, covered = np.zeros(4), np.zeros(4)
        for axis in range(2):
            axes = np.array([sides.directions[axis], sides.directions[1 - axis], (0, 0, 1)])
            columns = _ACROSS * sides.size[1 - axis]
            gaps = self._distances(id_, sides.centre, axes, columns, rows, half[axis] + _FAR) - half[axis]
            nearness = ((_FAR - gaps) / (_FAR - _NEAR)).clip(0, 1)
            # What the object holds, such as its books, covers none of its sides.
            others, walls = nearness[0] * (gaps[0] > -0.02), nearness[1]
            walled[axis::2] = np.maximum(walls[..., :-1].mean(axis=(1, 2)), walls[..., -1].mean(axis=1))
            covered[axis::2] = others[..., :-1].mean(axis=(1, 2))
        # A wall may have a window, or end. A chair before a cupboard does not make that side its back.
        return (2 * walled - 0.3).clip(0, 1), (3 * covered - 1.7).clip(0, 1)

    def indoors(self, id_: int, sides: Sides) -> np.ndarray | None:
        """The (3,) broad side of an object that has plainly more floor and ceiling before it than the other."""
        axis = int(sides.size[:2].argmin())
        axes = np.array([(0, 0, 1), sides.directions[axis], sides.directions[1 - axis]])
        steps = sides.size[axis] / 2 + _STEPS_AWAY
        reach = sides.size[2] / 2 + _STOREY
        distances = self._distances(id_, sides.centre, axes, np.append(steps, -steps), np.zeros(1), reach)
        ahead, behind = (distances.min(axis=0) < reach).reshape(2, 2, -1).sum(axis=(0, 2))
        return np.sign(ahead - behind) * axes[1] if abs(ahead - behind) >= 2 else None

    def _distances(
        self, id_: int, centre: np.ndarray, axes: np.ndarray, columns: np.ndarray, rows: np.ndarray, reach: float
    ) -> np.ndarray:
        """(2, 2, C, R) metres to the nearest other thing and wall, along and against the first of (3, 3) `axes`.

        The lines start at the `columns` along the second axis and the `rows` along the third, counted from `centre`.
        """
        extent = np.array([reach, np.abs(columns).max(), np.abs(rows).max()]) @ np.abs(axes)
        box = np.array([centre - extent, centre + extent])
        near = np.flatnonzero(((self._low <= box[1, :, None]) & (self._high >= box[0, :, None])).all(axis=0))
        near = near[near != id_]
        found = np.full((2, 2, len(columns), len(rows)), np.inf)
        for other in near[np.argsort(-self._sizes[near], kind="stable")[:_NEIGHBOURS]].tolist():
            item = self._objects[other]
            if other not in self._runs:
                self._runs[other] = _boxes_of_runs(item.vertices, item.faces)
            own = found[int(self._walls[other])]
            _cross(item.vertices, item.faces, self._runs[other], box, centre, axes, columns, rows, own)
        return found


@kernel
def _boxes_of_runs(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(K, 2, 3) around each run of faces. Faces that follow each other mostly lie together."""
    boxes = np.empty(((len(faces) + _RUN - 1) // _RUN, 2, 3))
    for run in range(len(boxes)):
        for axis in range(3):
            low, high = np.inf, -np.inf
            for face in range(run * _RUN, min((run + 1) * _RUN, len(faces))):
                for corner in range(3):
                    value = vertices[faces[face, corner], axis]
                    low, high = min(low, value), max(high, value)
            boxes[run, 0, axis], boxes[run, 1, axis] = low, high
    return boxes


@kernel
def _cross(
    vertices: np.ndarray,
    faces: np.ndarray,
    runs: np.ndarray,
    box: np.ndarray,
    centre: np.ndarray,
    axes: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
) -> None:
    """Lower the (2, C, R) distances to where each line crosses a face. Runs outside `box` are passed over."""
    origin = centre[0], centre[1], centre[2]
    along, across, up = point_at(axes, 0), point_at(axes, 1), point_at(axes, 2)
    for run in range(len(runs)):
        apart = False
        for axis in range(3):
            apart |= runs[run, 0, axis] > box[1, axis] or runs[run, 1, axis] < box[0, axis]
        if apart:
            continue
        for face in range(run * _RUN, min((run + 1) * _RUN, len(faces))):
            first = point_at(vertices, faces[face, 0])
            a = minus(first, origin)
            b, c = minus(point_at(vertices, faces[face, 1]), first), minus(point_at(vertices, faces[face, 2]), first)
            ax, bx, cx, ay, by, cy = dot(a, across), dot(b, across), dot(c, across), dot(a, up), dot(b, up), dot(c, up)
            area = bx * cy - by * cx
            if abs(area) < 1e-12:
                continue
            for column in range(len(columns)):
                x = columns[column] - ax
                if x < min(0.0, bx, cx) or x > max(0.0, bx, cx):
                    continue
                for row in range(len(rows)):
                    y = rows[row] - ay
                    u, v = (x * cy - y * cx) / area, (bx * y - by * x) / area
                    if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                        distance = dot(a, along) + u * dot(b, along) + v * dot(c, along)
                        way = int(distance < 0)
                        found[way, column, row] = min(found[way, column, row], abs(distance))
