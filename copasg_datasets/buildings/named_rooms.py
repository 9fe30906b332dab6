"""Rooms that a scene tells only by the names of its floors and groups."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import shapely

from copasg_datasets.buildings.floor_plan import TOUCH, Prism
from copasg_datasets.buildings.storeys import HEADROOM, Body, Storeys
from copasg_datasets.nouns import PLACES, Key, key_of, words_of
from copasg_datasets.triangles import area_normals

_KINDS = {"".join(key_of(word)): word for word in words_of(PLACES)}
_BESIDE_THE_NAME = re.compile(r"floor(ing)?|furniture|group|grp", re.IGNORECASE)


@lru_cache(maxsize=4096)
def room_label(name: str) -> str | None:
    """The kind of room that a name mentions last: `living room` for `LivingRoom_2`, and `game room` for `Game_Room`."""
    words = key_of(name[:200])
    spellings = ("".join(words[max(end - count, 0) : end]) for end in range(len(words), 0, -1) for count in (2, 1))
    other = re.search(r"([^\W\d]+ )?\broom\b", " ".join(words))
    return next((_KINDS[word] for word in spellings if word in _KINDS), other[0] if other else None)


def named_rooms(
    objects: Sequence[Body], groups: Mapping[str, str], storeys: Storeys, known: set[Key]
) -> dict[str, list[int]]:
    """The rooms that floors and groups are named after, except the `known` ones, with their members' positions."""
    floors = {at: _room_name(item.name) for at, item in enumerate(objects) if item.label.lower() == "floor"}
    named = {at: name for at, name in floors.items() if room_label(name) and at != storeys.outdoors}
    grouped = {at: _room_name(groups[item.name]) for at, item in enumerate(objects) if item.name in groups}
    # A group over another room's floor is a wrapper.
    wrappers = {grouped[at] for at in named if at in grouped and key_of(grouped[at]) != key_of(named[at])}
    named = {at: name for at, name in grouped.items() if name not in wrappers} | named
    members: dict[tuple, list[int]] = {}
    for at in sorted(named):
        if key_of(named[at]) not in known:
            members.setdefault((key_of(named[at]), storeys.of[at][:1]), []).append(at)
    rooms, seen = {}, Counter[str]()
    for held in members.values():
        seen[name := named[held[0]]] += 1
        rooms[name if seen[name] == 1 else f"{name}#{seen[name]}"] = held
    return rooms


def prism_around(members: Sequence[Body]) -> Prism:
    """The space over the floors among a room's members, or without one over the hull of the members' boxes."""
    floors = [item for item in members if item.label.lower() == "floor"]
    corners = np.concatenate([np.empty((0, 3, 3)), *(item.vertices[item.faces] for item in floors)])
    if len(corners := corners[np.abs(area_normals(corners)[:, 2]) > 1e-9]):
        return shapely.union_all(shapely.polygons(corners[:, :, :2])), min(item.bounds[1, 2] for item in floors), np.inf
    boxes = np.array([item.bounds for item in members])
    hull = shapely.geometrycollections(shapely.box(*boxes[:, :, :2].reshape(-1, 4).T)).convex_hull
    return hull.buffer(TOUCH), boxes[:, 0, 2].min(), np.inf


def without_inner(prisms: Sequence[Prism]) -> Iterator[Prism]:
    """Where rooms overlap on one storey, as tiles that lie on a wider floor do, the place is the smaller one's."""
    outlines, floors = np.array([prism[0] for prism in prisms], object), np.array([prism[1] for prism in prisms])
    areas, tree = shapely.area(outlines), shapely.STRtree(outlines)
    for outline, floor, ceiling in prisms:
        met = tree.query(outline)
        inner = met[(areas[met] < outline.area) & (np.abs(floors[met] - floor) < HEADROOM)]
        rest = outline.difference(shapely.union_all(outlines[inner]))
        yield outline if rest.is_empty else rest, floor, ceiling


def _room_name(name: str) -> str:
    """`Bedroom_2` for `Floor_Bedroom_2` and for `Bedroom_2_Furniture`."""
    return re.sub(r"([\W_])[\W_]+", r"\1", _BESIDE_THE_NAME.sub("", name)).strip(" _-.")
