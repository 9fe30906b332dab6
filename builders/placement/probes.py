"""The relations of single points to a mesh: the searches of `geometry`, with a point as the subject."""

import numpy as np

from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.angles import STRAIGHT, steepest_from, strip_of, worth_finding
from copasg_builders.geometry.clipping import heights_in_box, new_polygon
from copasg_builders.geometry.distances import TOLERANCE
from copasg_builders.geometry.solids import Solids
from copasg_builders.geometry.trees import STACK, Forest, children, is_leaf
from copasg_builders.geometry.triangles import Point, offset_from_triangle, triangle_at
from copasg_builders.geometry.vectors import dot, point_at
from copasg_datasets.predicates import TOUCHING_DISTANCE


@kernel
def steepness_at(
    forest: Forest, back: int, axes: np.ndarray, points: np.ndarray, forward: float, least: float, enough: float
) -> np.ndarray:
    """(P,) the greatest steepness from the back surface `back` to (P, 3) points, moved `forward` along v.

    The rows of `axes` are u, height and v. What is no more than `least` reads 0, and the search stops at `enough`.
    Points tend to follow their neighbours, so each search starts from the strip that won the last one.
    """
    _, tags, boxes, nodes, _ = forest
    stack, bounds = np.empty(STACK, np.int64), np.empty(STACK)
    found, winner = np.zeros(len(points)), -1
    for index in range(len(points)):
        given = point_at(points, index)
        point = dot(given, point_at(axes, 0)), dot(given, point_at(axes, 1)), dot(given, point_at(axes, 2)) + forward
        stack[0], bounds[0], depth = back, _steepness_bound(boxes, nodes, tags, back, point), 1
        if winner >= 0:
            stack[1], bounds[1], depth = winner, _steepness_bound(boxes, nodes, tags, winner, point), 2
        best, needed = 0.0, least
        while depth and best < enough:
            depth -= 1
            node = stack[depth]
            if bounds[depth] <= needed:
                continue
            if is_leaf(nodes, node):
                best, needed, winner = bounds[depth], worth_finding(bounds[depth]), node
                continue
            first, second = children(forest, node)
            lesser = _steepness_bound(boxes, nodes, tags, first, point)
            greater = _steepness_bound(boxes, nodes, tags, second, point)
            if lesser > greater:
                first, second, lesser, greater = second, first, greater, lesser
            stack[depth], stack[depth + 1], bounds[depth], bounds[depth + 1] = first, second, lesser, greater
            depth += 2
        found[index] = best
    return found


@inner
def _steepness_bound(boxes: np.ndarray, nodes: np.ndarray, tags: np.ndarray, node: int, point: Point) -> float:
    """No steepness from a node to the point is greater than this. For a leaf it is exact."""
    upward = _outside(boxes, node, point, 1)
    if is_leaf(nodes, node):
        return min(steepest_from(point[0], point[2], strip_of(boxes, nodes, tags, node), upward), STRAIGHT)
    forward = point[2] + boxes[node, 5]
    return min(forward / np.sqrt(upward**2 + _outside(boxes, node, point, 0) ** 2 + 1e-30), STRAIGHT)


@inner
def _outside(boxes: np.ndarray, node: int, point: Point, axis: int) -> float:
    return max(boxes[node, axis] - point[axis], point[axis] - boxes[node, axis + 3], 0.0)


@kernel
def distances_at(solids: Solids, points: np.ndarray, most: float, enough: float) -> np.ndarray:
    """(P,) metres from (P, 3) points to the first tree. Past `most` is infinity; the search stops at `enough`."""
    vertices, faces, forest = solids
    _, tags, boxes, nodes, _ = forest
    stack, floors = np.empty(STACK, np.int64), np.empty(STACK)
    found, winner = np.empty(len(points)), 0
    for index in range(len(points)):
        point = point_at(points, index)
        stack[0], stack[1], floors[0], floors[1] = 0, winner, _squared_to_box(boxes, 0, point), 0.0
        depth, best, needed = 2 if winner else 1, np.inf, most * most
        while depth and best > enough:
            depth -= 1
            node = stack[depth]
            if floors[depth] > needed:
                continue
            if is_leaf(nodes, node):
                offset = offset_from_triangle(point, triangle_at(vertices, faces, tags[nodes[node, 0]]))
                if dot(offset, offset) <= needed:
                    best, winner = np.sqrt(dot(offset, offset)), node
                    needed = max(best - TOLERANCE, enough) ** 2
                continue
            far, near = children(forest, node)
            far_floor, near_floor = _squared_to_box(boxes, far, point), _squared_to_box(boxes, near, point)
            if far_floor < near_floor:
                far, near, far_floor, near_floor = near, far, near_floor, far_floor
            stack[depth], stack[depth + 1], floors[depth], floors[depth + 1] = far, near, far_floor, near_floor
            depth += 2
        found[index] = best
    return found


@inner
def _squared_to_box(boxes: np.ndarray, node: int, point: Point) -> float:
    outside = _outside(boxes, node, point, 0), _outside(boxes, node, point, 1), _outside(boxes, node, point, 2)
    return dot(outside, outside)


@kernel
def just_above(solids: Solids, points: np.ndarray) -> np.ndarray:
    """(P,) whether the first tree has a face straight below each of (P, 3) points, within touching distance."""
    stack, polygon = np.empty(STACK, np.int64), new_polygon()
    found, half = np.empty(len(points), np.bool_), TOUCHING_DISTANCE / 2
    for index in range(len(points)):
        centre = points[index, 0], points[index, 1], points[index, 2] - half
        found[index] = heights_in_box(solids, 0, centre, (1e-9, 1e-9, half), 0.0, stack, polygon)[0] < np.inf
    return found
