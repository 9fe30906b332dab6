"""Which of a simulator's models and bodies are objects. A building's pieces are left to the rule for all files."""

import re

import numpy as np

from copasg_builders.sources.formats.simulators.solids import Plane
from copasg_builders.sources.nodes import Contents, Node
from copasg_builders.sources.objects.naming import OFTEN_PARTS, is_plural, names_part, thing_of
from copasg_datasets.classes import STRUCTURE

_ROOM_METRES = 2.5
_ROLE = re.compile(r"(visual|vis|collision|link)[\W\d_]*$", re.IGNORECASE)
"""What simulators' names end in, without saying anything of the thing: `wall_left_visual`."""


def counted(name: str, matrix: np.ndarray, own: list[Node], held: list[Node], jointed: bool = False) -> list[Node]:
    """A model or body as one object, or else, for a building or a set of things, as several.

    `own` are its own shapes, and `held` the models or bodies in it. A `jointed` one has parts that move.
    """
    own, held = ([node for node in nodes if any(part.meshes for part in node.walk())] for nodes in (own, held))
    model = Node(name, matrix, children=own + held)
    pieces = [part for part in model.walk() if part.meshes]
    if not pieces:
        return []
    is_building = len(pieces) > 1 and _is_building(model, jointed)
    apart = [] if jointed else _standing_apart(name, own, held)
    if is_building:
        apart = held
    if len(model.children) == len(held) == 1:
        model.whole = held[0].whole
    elif apart:
        return counted(name, matrix, own, [node for node in held if node not in apart], jointed) + apart
    else:
        model.whole = not is_building
    for node in [model] if model.whole else model.walk():
        node.label = node.label or (None if thing_of(node.name) else thing_of(_ROLE.sub("", node.name)))
    if len(pieces) == 1 and _is_ground(pieces[0]) and not (model.label or thing_of(name)):
        model.label = "floor"
    return [model]


def _is_building(model: Node, jointed: bool) -> bool:
    """An aircraft or a fitted kitchen covers a room too, but it has joints or the name of a thing, and no walls."""
    if not (np.ptp(Contents([model]).bounds(), axis=0)[:2] > _ROOM_METRES).all():
        return False
    return not (jointed or thing_of(model.name)) or any(thing_of(part.name) in STRUCTURE for part in model.walk())


def _standing_apart(name: str, own: list[Node], held: list[Node]) -> list[Node]:
    """Models are also nested to build one thing: a cabinet from doors and shelves, a robot from a head and a torso."""
    if names_part(name) or 2 * sum(names_part(node.name) for node in held) > len(held):
        return []
    if own or (thing_of(name) and not is_plural(name)):
        return [
            node for node in held if (node.label or thing_of(node.name)) not in (None, thing_of(name), *OFTEN_PARTS)
        ]
    return held


def _is_ground(piece: Node) -> bool:
    normal = piece.matrix[:3, 2]
    return isinstance(piece.meshes[0], Plane) and normal[2] > 0.99 * np.linalg.norm(normal)
