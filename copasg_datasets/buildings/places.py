"""The rooms and storeys of all objects of a scene."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from copasg_datasets.buildings.floor_plan import TOUCH, FloorPlan, Room, prism_of
from copasg_datasets.buildings.named_rooms import named_rooms, prism_around, room_label, without_inner
from copasg_datasets.buildings.storeys import BUILT_IN, Body, Storeys
from copasg_datasets.nouns import key_of
from copasg_datasets.objects import GraphRoom


class Place(NamedTuple):
    rooms: tuple[GraphRoom, ...]
    storeys: tuple[int, ...]


def locate(objects: Sequence[Body], rooms: Sequence[Room] = (), groups: Mapping[str, str] | None = None) -> list[Place]:
    """The rooms and the storeys of each object.

    Names add to the known `rooms`: those of floors, and in `groups` that of the room's group over an object's name.
    """
    storeys = Storeys(objects)
    members = named_rooms(objects, groups or {}, storeys, known={key_of(room.name) for room in rooms})
    names = [room.name for room in rooms] + list(members)
    if not names:
        return [Place((), spanned) for spanned in storeys.of]
    around = [prism_around([objects[at] for at in held]) for held in members.values()]
    plan = FloorPlan([*map(prism_of, rooms), *without_inner(around)])
    own = {at: room for room, held in enumerate(members.values(), len(rooms)) for at in held}
    described = [GraphRoom(name, room_label(name) or _without_numbers(name)) for name in names]
    middles = shapely.get_coordinates(shapely.point_on_surface(plan.outlines))
    levels = storeys.at(np.column_stack([middles, plan.floors + 2 * TOUCH])) if any(storeys.of) else None
    among = {spanned: levels is None or np.isin(levels, spanned) for spanned in set(storeys.of)}
    located = []
    for at, (item, spanned) in enumerate(zip(objects, storeys.of)):
        # A group knows better than its outline, but the wall or door that it holds is in the next room too.
        settled = at == storeys.outdoors or (at in own and item.label.lower() not in BUILT_IN)
        found = {*([] if settled else plan.rooms_of(item, among[spanned])), *([own[at]] if at in own else [])}
        located.append(Place(tuple(described[room] for room in sorted(found)), spanned))
    return located


def _without_numbers(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", name.lower())) or "room"
