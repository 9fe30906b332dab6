"""Triangles as tuples of their corners, and exact distances to them."""

import numpy as np

from copasg_builders.compiled import inner
from copasg_builders.geometry.vectors import cross, dot, minus, moved, point_at

Point = tuple[float, float, float]
Triangle = tuple[Point, Point, Point]


@inner
def triangle_at(points: np.ndarray, faces: np.ndarray, face: int) -> Triangle:
    return point_at(points, faces[face, 0]), point_at(points, faces[face, 1]), point_at(points, faces[face, 2])


@inner
def normal_of(triangle: Triangle) -> Point:
    """Twice as long as the triangle's area is large."""
    return cross(minus(triangle[1], triangle[0]), minus(triangle[2], triangle[0]))


@inner
def _share(numerator: float, denominator: float) -> float:
    """A quotient held between 0 and 1, and 0 where a degenerate segment leaves it undefined."""
    return min(max(numerator / denominator, 0.0), 1.0) if denominator > 0 else 0.0


@inner
def offset_from_segment(point: Point, start: Point, end: Point) -> Point:
    """The vector to `point` from the nearest point of a segment."""
    along, offset = minus(end, start), minus(point, start)
    return moved(offset, along, -_share(dot(offset, along), dot(along, along)))


@inner
def _lies_over(point: Point, triangle: Triangle, normal: Point) -> bool:
    """Whether a point projects into the triangle. Nothing does if it has no area."""
    a, b, c = triangle
    return (
        dot(cross(minus(b, a), minus(point, a)), normal) > 0
        and dot(cross(minus(c, b), minus(point, b)), normal) > 0
        and dot(cross(minus(a, c), minus(point, c)), normal) > 0
    )


@inner
def offset_from_triangle(point: Point, triangle: Triangle) -> Point:
    """The vector to `point` from the nearest point of a triangle."""
    normal = normal_of(triangle)
    if _lies_over(point, triangle, normal):
        return moved((0.0, 0.0, 0.0), normal, dot(minus(point, triangle[0]), normal) / dot(normal, normal))
    nearest = offset_from_segment(point, triangle[2], triangle[0])
    for corner in range(2):
        offset = offset_from_segment(point, triangle[corner], triangle[corner + 1])
        if dot(offset, offset) < dot(nearest, nearest):
            nearest = offset
    return nearest


@inner
def _squared_between_segments(p: Point, p_end: Point, q: Point, q_end: Point) -> float:
    """The squared distance between two segments where it is reached inside both; otherwise, no less than it."""
    u, v, w = minus(p_end, p), minus(q_end, q), minus(q, p)
    normal = cross(u, v)
    size = dot(normal, normal)
    on_p, on_q = _share(dot(cross(w, v), normal), size), _share(dot(cross(w, u), normal), size)
    offset = moved(moved(w, v, on_q), u, -on_p)
    return dot(offset, offset)


@inner
def pierces(start: Point, end: Point, triangle: Triangle) -> bool:
    """Whether a segment passes through the inside of a triangle."""
    normal = normal_of(triangle)
    before, after = dot(minus(start, triangle[0]), normal), dot(minus(end, triangle[0]), normal)
    crossing = moved(start, minus(end, start), before / (before - after))
    return before * after < 0 and _lies_over(crossing, triangle, normal)


@inner
def _squared_from_outline(outline: Triangle, triangle: Triangle) -> float:
    """0 if an edge of `outline` pierces `triangle`; otherwise the squared distance from its nearest corner."""
    least = np.inf
    for corner in range(3):
        if pierces(outline[corner], outline[(corner + 1) % 3], triangle):
            return 0.0
        offset = offset_from_triangle(outline[corner], triangle)
        least = min(least, dot(offset, offset))
    return least


@inner
def distance_between(first: Triangle, second: Triangle) -> float:
    """Two triangles are nearest where one pierces the other, at a corner of one, or inside an edge of each."""
    least = min(_squared_from_outline(first, second), _squared_from_outline(second, first))
    for i in range(3):
        for j in range(3):
            least = min(least, _squared_between_segments(first[i], first[(i + 1) % 3], second[j], second[(j + 1) % 3]))
    return np.sqrt(least)
