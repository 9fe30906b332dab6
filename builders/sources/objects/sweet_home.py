"""The objects in an OBJ file that Sweet Home 3D has exported.

It writes one group for each shape, numbered through the file: `wall_1_2` to `wall_1_7` for the sides of a wall, and
`room_5_26` for a floor or ceiling. A piece of furniture is a run of shapes with its model's names for its parts,
such as `Pied_32` or `50`. Nothing marks where it ends, and its name and its turn are lost.
"""

import re
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import shapely

from copasg_builders.shapes import concatenated
from copasg_builders.sources.nodes import Contents, Node
from copasg_builders.sources.objects.naming import OFTEN_PARTS, thing_of
from copasg_datasets.classes import STRUCTURE
from copasg_datasets.triangles import area_normals

_SHAPE = re.compile(r"(?:(?P<item>(?P<kind>wall|room|label|polyline|dimensionline)_\d+|ground)_|(?P<part>\w+)_)?(\d+)")
_METRES = 0.01
_LOWEST_ROOM = 100.0
_SLACK = 2.0
_NARROWEST_PIECE = 20.0
"""These three are in the file's centimetres."""
_NO_PIECES = frozenset({None, *OFTEN_PARTS, *STRUCTURE})


def home_of(roots: list[Node], is_signed: bool) -> list[Node] | None:
    """One node for each object, or None if the groups are not Sweet Home 3D's. `is_signed` says that the header is."""
    groups = [node for node in roots if node.name or node.meshes]
    shapes = {node: found for node in groups if not node.children and (found := _SHAPE.fullmatch(node.name))}
    if [int(found[4]) for found in shapes.values()] != list(range(1, len(groups) + 1)):
        return None
    if not is_signed and not any(found["kind"] in ("wall", "room") for found in shapes.values()):
        return None
    objects: list[Node] = []
    for item, run in groupby((node for node in shapes if node.meshes), lambda node: shapes[node]["item"]):
        nodes = list(run)
        if item is None:
            objects += map(_piece, _pieces(nodes, [shapes[node]["part"] for node in nodes]))
        elif item.startswith("room"):
            objects += _room(item.removeprefix("room_"), nodes)
        elif item.startswith(("wall", "ground")):  # The rest are notes on the plan.
            objects.append(Node(item, children=nodes, whole=True))
    return objects


def _room(number: str, shapes: list[Node]) -> list[Node]:
    """A room's floor, with the slab under it, and its ceiling. Either may be switched off."""
    bottoms = [shape.own_bounds()[0, 1] for shape in shapes]
    high = [shape for shape, bottom in zip(shapes, bottoms) if bottom > min(bottoms) + _LOWEST_ROOM]
    if not high and not any(map(_faces_up, shapes)):
        high = shapes
    parts = {"floor": [shape for shape in shapes if shape not in high], "ceiling": high}
    return [Node(f"{name}_{number}", children=nodes, whole=True) for name, nodes in parts.items() if nodes]


def _faces_up(shape: Node) -> bool:
    corners = np.concatenate([mesh.vertices[mesh.faces] for mesh in shape.meshes])
    return bool((area_normals(corners)[:, 1] > 0.5).any())


def _piece(parts: list[Node]) -> Node:
    """It is named after its only part, or a large one that names a thing, or else it has its first part's number."""
    if len(parts) == 1:
        return parts[0]
    length = np.ptp(Contents(parts).bounds(), axis=0).max()
    telling = (
        part.name
        for part in parts
        if thing_of(part.name) not in _NO_PIECES and 2 * np.ptp(part.own_bounds(), axis=0).max() > length
    )
    return Node(next(telling, f"Object_{parts[0].name.rpartition('_')[2]}"), children=parts, whole=True)


def _pieces(shapes: list[Node], names: list[str | None]) -> list[list[Node]]:
    """Cut a sequence of shapes into the longest runs that hang together, have no seam and repeat no part's name."""
    if len(shapes) == 1:
        return [shapes]
    from scipy.sparse.csgraph import connected_components

    boxes = np.array([shape.own_bounds() for shape in shapes])
    contacts = _contacts(shapes, boxes)
    corners = (np.concatenate([mesh.vertices[np.unique(mesh.faces)] for mesh in shape.meshes]) for shape in shapes)
    outlines = [shapely.multipoints(points[:, ::2]).convex_hull for points in corners]
    runs, waiting = [], [(0, len(shapes))]
    while waiting:
        start, end = waiting.pop()
        components = connected_components(contacts[start:end, start:end], directed=False)[1]
        gaps = np.diff(components) if components.any() else _seams(outlines[start:end])
        if cuts := (start + 1 + np.flatnonzero(gaps)).tolist() or _repeat(names, start, end):
            waiting += pairwise([start, *cuts, end])
        else:
            runs.append((start, end))
    # Loose parts, such as a pane in its frame, lie within the box of the rest.
    joined: list[tuple[int, int]] = []
    for start, end in sorted(runs):
        while (
            joined and _nested(boxes[slice(*joined[-1])], boxes[start:end]) and not _repeat(names, joined[-1][0], end)
        ):
            start = joined.pop()[0]
        joined.append((start, end))
    return [shapes[start:end] for start, end in joined]


def _seams(outlines: list[Any]) -> np.ndarray:
    """(K - 1,) whether the ground plans before and after each place lie side by side, as those of cabinets do."""

    def rectangles(sequence: list[Any]) -> np.ndarray:
        hulls = accumulate(sequence[:-1], lambda hull, more: shapely.GeometryCollection([hull, more]).convex_hull)
        return shapely.oriented_envelope(np.array(list(hulls), object))

    before, after = rectangles(outlines), rectangles(outlines[::-1])[::-1]
    are_wide = ~shapely.is_empty(shapely.buffer([before, after], -_NARROWEST_PIECE / 2)).any(axis=0)
    return are_wide & ~shapely.intersects(shapely.buffer(before, -_SLACK), after)


def _repeat(names: list[str | None], start: int, end: int) -> list[int]:
    """The first position in a range at which a name returns, if any. No model has two parts of one name."""
    seen = set()
    for at in range(start, end):
        if names[at] and names[at] in seen:
            return [at]
        seen.add(names[at])
    return []


def _nested(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether one of two sets of (K, 2, 3) boxes lies within the box around the other."""
    lows, highs = first.min(axis=(0, 1)) - second.min(axis=(0, 1)), second.max(axis=(0, 1)) - first.max(axis=(0, 1))
    margins = np.concatenate([lows, highs])
    return bool(margins.min() > -_SLACK or margins.max() < _SLACK)


def _contacts(shapes: list[Node], boxes: np.ndarray) -> Any:
    """A sparse (K, K) matrix of which shapes touch. Boxes would not do: a chair is pushed under its table."""
    # Numba and SciPy import slowly, and other OBJ files need neither.
    from scipy.sparse import csr_array

    from copasg_builders.geometry.distances import distances_between
    from copasg_builders.geometry.meshes import connect
    from copasg_builders.geometry.solids import solids_of

    meshes = [concatenated((mesh.vertices, mesh.faces) for mesh in shape.meshes) for shape in shapes]
    solids = solids_of([connect(vertices * _METRES, faces, boxes[0, 0] * _METRES) for vertices, faces in meshes])
    pairs = [
        (at, other)
        for at, (low, high) in enumerate(boxes)
        for other in np.flatnonzero(((boxes[:at, 0] < high + _SLACK) & (boxes[:at, 1] > low - _SLACK)).all(axis=1))
    ]
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    touch = distances_between(solids, first, second) == 0
    return csr_array((np.ones(touch.sum()), (first[touch], second[touch])), shape=(len(shapes),) * 2)
