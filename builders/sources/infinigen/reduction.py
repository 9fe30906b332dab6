"""Reducing dense meshes without losing thin parts, level boards or the borders between materials.

Each step moves one vertex onto a neighbour, so the vertices that remain are original ones. General-purpose decimation
chooses new positions by average error alone, which tilts shelves and eats rods from their ends.
"""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import kernel

WELD = 1e-5
"""Vertices are merged on a grid of this spacing, in metres."""

FLAT_AREA = 1e-3
"""Axis-aligned planes that hold this many square metres of faces stay exact."""


class Mesh(NamedTuple):
    """(V, 3) vertices in metres, (F, 3) triangles, and the (F,) material of each."""

    vertices: np.ndarray
    faces: np.ndarray
    regions: np.ndarray


def reduce(mesh: Mesh, budget: int, fine: float, coarse: float) -> Mesh:
    """Remove detail under `fine` metres, then larger detail, up to `coarse`, while over `budget` triangles remain."""
    vertices, faces, regions = weld(mesh)
    if not len(faces):
        return Mesh(vertices, faces, regions)
    planes = _flatten(vertices, faces)
    centred = vertices - vertices.mean(axis=0)
    quadrics = _quadrics(centred, faces, regions)
    drift = np.zeros(len(vertices))
    tolerance = fine
    while True:
        alive = _collapse_pass(centred, faces, planes, quadrics, drift, tolerance)
        if not alive.any():
            return weld(Mesh(vertices, faces, regions))
        faces, regions = faces[alive], regions[alive]
        if tolerance > fine and len(faces) <= budget:
            break
        if alive.mean() > 0.97:
            if len(faces) <= budget or tolerance >= coarse:
                break
            tolerance = min(1.5 * tolerance, coarse)
    return weld(Mesh(vertices, faces, regions))


def weld(mesh: Mesh) -> Mesh:
    """Merge coincident vertices, and drop unused ones and the faces that lose a corner."""
    used = np.flatnonzero(np.bincount(mesh.faces.ravel(), minlength=len(mesh.vertices)))
    cells = np.rint(mesh.vertices[used] / WELD).astype(np.int64)
    # One 64-bit hash sorts several times faster than rows do, and a collision is too unlikely to matter.
    keys = cells @ np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    # Keeping the original order keeps neighbours close in memory.
    order = np.argsort(first)
    position = np.zeros(len(mesh.vertices), np.int32)
    position[used] = np.argsort(order)[inverse]
    faces = position[mesh.faces]
    whole = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return Mesh(mesh.vertices[used[first[order]]].astype(float), faces[whole], mesh.regions[whole].astype(np.int32))


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) in square metres."""
    a, b, c = vertices[faces.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def _flatten(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Remove float noise from large axis-aligned planes, in place. Returns (V, 3): whether a vertex lies in one."""
    planes = np.zeros(vertices.shape, bool)
    for axis in range(3):
        a, b, c = vertices[:, axis][faces.T]
        level = np.flatnonzero((abs(a - b) < WELD / 2) & (abs(a - c) < WELD / 2))
        level = level[np.argsort(a[level])]
        starts = np.diff(a[level], prepend=-np.inf) > WELD
        plane = starts.cumsum() - 1
        large = (np.bincount(plane, face_areas(vertices, faces[level])) >= FLAT_AREA)[plane]
        vertices[faces[level[large]], axis] = a[level[starts]][plane[large], None]
        planes[faces[level[large]], axis] = True
    return planes


@kernel
def _faces_by_vertex(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The faces at vertex v are `members[starts[v]:starts[v + 1]]`."""
    starts = np.zeros(count + 2, np.int32)
    for corner in faces.ravel():
        starts[corner + 2] += 1
    for vertex in range(count):
        starts[vertex + 2] += starts[vertex + 1]
    members = np.empty(faces.size, np.int32)
    for face in range(len(faces)):
        for k in range(3):
            members[starts[faces[face, k] + 1]] = face
            starts[faces[face, k] + 1] += 1
    return starts, members


Point = tuple[float, float, float]


@kernel
def _between(vertices: np.ndarray, start: int, end: int) -> Point:
    return (
        vertices[end, 0] - vertices[start, 0],
        vertices[end, 1] - vertices[start, 1],
        vertices[end, 2] - vertices[start, 2],
    )


@kernel
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _others(faces: np.ndarray, face: int, vertex: int) -> tuple[int, int]:
    """The two corners that follow `vertex` around a face."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    return (b, c) if a == vertex else (c, a) if b == vertex else (a, b)


@kernel
def _add_plane(quadrics: np.ndarray, vertices: np.ndarray, vertex: int, normal: Point, weight: float) -> None:
    """Add the squared distance to the plane through a vertex: ten coefficients, then the sum of weights."""
    length = np.sqrt(_dot(normal, normal))
    if length > 0:
        x, y, z = normal[0] / length, normal[1] / length, normal[2] / length
        d = -(x * vertices[vertex, 0] + y * vertices[vertex, 1] + z * vertices[vertex, 2])
        terms = (x * x, y * y, z * z, x * y, x * z, y * z, x * d, y * d, z * d, d * d, 1.0)
        for k in range(11):
            quadrics[vertex, k] += weight * terms[k]


@kernel
def _quadrics(vertices: np.ndarray, faces: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """(V, 11): the planes of each vertex's faces, and upright planes that pin open edges and material borders."""
    starts, members = _faces_by_vertex(faces, len(vertices))
    quadrics = np.zeros((len(vertices), 11))
    for face in range(len(faces)):
        normal = _cross(
            _between(vertices, faces[face, 0], faces[face, 1]), _between(vertices, faces[face, 0], faces[face, 2])
        )
        size = _dot(normal, normal) ** 0.25
        for k in range(3):
            start, end = faces[face, k], faces[face, (k + 1) % 3]
            _add_plane(quadrics, vertices, start, normal, size)
            border = True
            for slot in range(starts[start], starts[start + 1]):
                other = members[slot]
                if other != face and regions[other] == regions[face] and end in _others(faces, other, start):
                    border = False
                    break
            if border:
                edge = _between(vertices, start, end)
                for vertex in (start, end):
                    _add_plane(quadrics, vertices, vertex, _cross(edge, normal), 4 * np.sqrt(_dot(edge, edge)))
    return quadrics


@kernel
def _mean_square(q: np.ndarray, vertices: np.ndarray, source: int, target: int) -> float:
    """The mean squared distance from `target` to the planes that `source` stands for."""
    x, y, z = vertices[target, 0], vertices[target, 1], vertices[target, 2]
    total = q[source, 0] * x * x + q[source, 1] * y * y + q[source, 2] * z * z + q[source, 9]
    total += 2 * (q[source, 3] * x * y + q[source, 4] * x * z + q[source, 5] * y * z)
    total += 2 * (q[source, 6] * x + q[source, 7] * y + q[source, 8] * z)
    return total / (q[source, 10] + 1e-30)


@kernel
def _square_to_triangle(vertices: np.ndarray, point: int, a: int, b: int, c: int, normal: Point) -> float:
    """The squared distance from a vertex to a triangle: to its plane if it lies over it, or else to an edge."""
    nearest, inside = np.inf, True
    for start, end in ((a, b), (b, c), (c, a)):
        edge, offset = _between(vertices, start, end), _between(vertices, start, point)
        inside &= _dot(_cross(edge, offset), normal) > 0
        along = min(max(_dot(edge, offset) / (_dot(edge, edge) + 1e-30), 0.0), 1.0)
        nearest = min(nearest, _dot(offset, offset) - along * (2 * _dot(edge, offset) - along * _dot(edge, edge)))
    return _dot(_between(vertices, a, point), normal) ** 2 / _dot(normal, normal) if inside else max(nearest, 0.0)


@kernel
def _distance_left(vertices: np.ndarray, faces: np.ndarray, fan: np.ndarray, source: int, target: int) -> float:
    """How far `source` is from its faces once they hang from `target`; infinite if one of them would fold over."""
    step = _between(vertices, source, target)
    nearest = _dot(step, step)
    for face in fan:
        b, c = _others(faces, face, source)
        if target != b and target != c:
            before = _cross(_between(vertices, source, b), _between(vertices, source, c))
            after = _cross(_between(vertices, target, b), _between(vertices, target, c))
            if _dot(before, before) > 1e-24 and _dot(before, after) <= 0.3 * np.sqrt(
                _dot(before, before) * _dot(after, after)
            ):
                return np.inf
            nearest = min(nearest, _square_to_triangle(vertices, source, target, b, c, after))
    return np.sqrt(nearest)


@kernel
def _pinches(
    faces: np.ndarray, fan: np.ndarray, target_fan: np.ndarray, source: int, target: int, marks: np.ndarray
) -> bool:
    """Whether the two share a neighbour outside their common faces, as across a rod of triangular section."""
    for face in fan:
        b, c = _others(faces, face, source)
        marks[b] = marks[c] = True
    for face in fan:
        b, c = _others(faces, face, source)
        if target in (b, c):
            marks[b] = marks[c] = False
    shared = False
    for face in target_fan:
        if faces[face, 0] >= 0:
            b, c = _others(faces, face, target)
            shared |= marks[b] or marks[c]
    for face in fan:
        b, c = _others(faces, face, source)
        marks[b] = marks[c] = False
    return shared


@kernel
def _collapse_pass(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    quadrics: np.ndarray,
    drift: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Move vertices onto neighbours, changing `faces`, `quadrics` and `drift`. Returns (F,): which faces remain.

    `drift` adds up how far the surface has withdrawn from the vertices merged into each one. It is what saves the tips
    of thin parts, whose planes weigh almost nothing. A vertex that has received faces waits for the next pass, because
    its list of faces is out of date.
    """
    starts, members = _faces_by_vertex(faces, len(vertices))
    work = faces.copy()
    waiting, marks = np.zeros(len(vertices), np.bool_), np.zeros(len(vertices), np.bool_)
    room = np.diff(starts).max()
    fan, targets, costs = np.empty(room, np.int32), np.empty(2 * room, np.int32), np.empty(2 * room)
    for source in range(len(vertices)):
        if waiting[source] or starts[source] == starts[source + 1]:
            continue
        size = choices = 0
        for slot in range(starts[source], starts[source + 1]):
            if work[members[slot], 0] < 0:
                continue
            fan[size] = members[slot]
            size += 1
            for target in _others(work, members[slot], source):
                if waiting[target] or marks[target]:
                    continue
                step = _between(vertices, source, target)
                if (
                    (planes[source, 0] and step[0])
                    or (planes[source, 1] and step[1])
                    or (planes[source, 2] and step[2])
                ):
                    continue
                cost = _mean_square(quadrics, vertices, source, target)
                if cost <= tolerance**2:
                    # Among equals, as on a flat face, the nearest neighbour keeps triangles well shaped.
                    targets[choices], costs[choices] = target, cost + 1e-7 * _dot(step, step)
                    marks[target] = True
                    choices += 1
        for choice in range(choices):
            marks[targets[choice]] = False
        for _ in range(min(choices, 4)):
            best = costs[:choices].argmin()
            target, costs[best] = targets[best], np.inf
            distance = drift[source] + _distance_left(vertices, work, fan[:size], source, target)
            if distance > 3 * tolerance:
                continue
            if _pinches(work, fan[:size], members[starts[target] : starts[target + 1]], source, target, marks):
                continue
            for face in fan[:size]:
                b, c = _others(work, face, source)
                work[face, 0], work[face, 1], work[face, 2] = -1 if target in (b, c) else target, b, c
            for k in range(11):
                quadrics[target, k] += quadrics[source, k]
            drift[target] = max(drift[target], distance)
            waiting[target] = True
            break
    alive = work[:, 0] >= 0
    if alive.any():
        faces[:] = work
    return alive
