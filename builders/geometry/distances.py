"""Exact shortest distances between the surfaces of meshes."""

import numpy as np

from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.resolution import CONTACT
from copasg_builders.geometry.solids import Solids
from copasg_builders.geometry.trees import STACK, children, enters_first, gap, is_leaf
from copasg_builders.geometry.triangles import Point, Triangle, distance_between, offset_from_triangle, triangle_at
from copasg_builders.geometry.vectors import dot, minus

TOLERANCE = 0.0005
"""The search ignores improvements of less than this many metres, unless they would make two meshes touch."""


@kernel
def distances_between(solids: Solids, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(P,) metres between pairs of meshes, and 0 for those that touch, by branch and bound, the nearer half first."""
    points, faces, forest = solids
    _, tags, boxes, nodes, _ = forest
    stack, floors = np.empty((STACK, 2), np.int64), np.empty(STACK)
    found = np.empty(len(firsts))
    for pair in range(len(firsts)):
        stack[0, 0], stack[0, 1], floors[0] = firsts[pair], seconds[pair], 0.0
        depth, best, needed = 1, np.inf, np.inf
        while depth and best > CONTACT:
            depth -= 1
            if floors[depth] >= needed:
                continue
            large, small = stack[depth, 0], stack[depth, 1]
            if not enters_first(boxes, nodes, large, small):
                large, small = small, large
            if is_leaf(nodes, small):
                triangle = triangle_at(points, faces, tags[nodes[small, 0]])
                centre, reach = _centre_and_reach(boxes, large)
                # Boxes fit slanted triangles loosely; the gap along the line to the other's centre is much tighter.
                axis = offset_from_triangle(centre, triangle)
                limit = needed * np.sqrt(dot(axis, axis))
                if is_leaf(nodes, large):
                    other = triangle_at(points, faces, tags[nodes[large, 0]])
                    if not _gap_along(axis, triangle, other) > limit:
                        best = min(best, distance_between(triangle, other))
                        needed = max(best - TOLERANCE, CONTACT)
                    continue
                if dot(axis, axis) - dot((abs(axis[0]), abs(axis[1]), abs(axis[2])), reach) > limit:
                    continue
            far, near = children(forest, large)
            far_floor, near_floor = _box_distance(boxes, far, small), _box_distance(boxes, near, small)
            if far_floor < near_floor:
                far, near, far_floor, near_floor = near, far, near_floor, far_floor
            stack[depth, 0], stack[depth, 1], floors[depth] = far, small, far_floor
            stack[depth + 1, 0], stack[depth + 1, 1], floors[depth + 1] = near, small, near_floor
            depth += 2
        found[pair] = best if best > CONTACT else 0.0
    return found


@inner
def _box_distance(boxes: np.ndarray, first: int, second: int) -> float:
    x, y, z = gap(boxes, first, second, 0), gap(boxes, first, second, 1), gap(boxes, first, second, 2)
    return np.sqrt(x * x + y * y + z * z)


@inner
def _centre_and_reach(boxes: np.ndarray, node: int) -> tuple[Point, Point]:
    centre = (
        (boxes[node, 0] + boxes[node, 3]) / 2,
        (boxes[node, 1] + boxes[node, 4]) / 2,
        (boxes[node, 2] + boxes[node, 5]) / 2,
    )
    return centre, minus((boxes[node, 3], boxes[node, 4], boxes[node, 5]), centre)


@inner
def _gap_along(axis: Point, behind: Triangle, ahead: Triangle) -> float:
    """How far one triangle starts after the other ends, in lengths of `axis` squared; a floor for their distance."""
    start = min(dot(axis, ahead[0]), dot(axis, ahead[1]), dot(axis, ahead[2]))
    return start - max(dot(axis, behind[0]), dot(axis, behind[1]), dot(axis, behind[2]))
