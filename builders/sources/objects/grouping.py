"""Which nodes of a file are objects. docs/scenes.md states the rule for users.

A file's tree mixes three things that look alike: groups of objects, objects, and the parts of an object. Names tell
them apart where they can, and the layout of the children where they cannot.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from copasg_builders.limits import MAX_OBJECTS
from copasg_builders.sources.nodes import Contents, Node
from copasg_builders.sources.objects import naming
from copasg_datasets.classes import STRUCTURE
from copasg_datasets.errors import InputError

MAX_DEPTH = 200
_MOST_PARTS = 1000
_LONGEST_METRES, _WIDEST_METRES = 4.0, 2.5
"""Furniture may be long or wide; what is longer than this, or wider in two directions, is an arrangement."""


@dataclass(frozen=True)
class Found:
    """One object: the `node` that gives its name and axes, its label, and the nodes that hold its meshes."""

    node: Node
    label: str
    parts: list[Node]


def find_objects(roots: list[Node], metres: float, chosen: Callable[[str], bool]) -> list[Found]:
    """The objects under `roots`, in the file's order. `metres` is the file's unit; a `chosen` name is an object."""
    finder, roots = _Finder(metres, chosen), _with_meshes(roots)
    objects = (found for root in roots for found in finder.objects(root, alone=len(roots) == 1) if found.parts)
    return list(islice(objects, MAX_OBJECTS + 1))  # One more is enough to refuse the scene.


def _with_meshes(roots: list[Node]) -> list[Node]:
    """Drop cameras, lights, bones and all else that has no mesh below it."""
    top = Node("", children=roots)
    depths: dict[Node, int] = {}
    for node in reversed(list(top.walk())):
        node.children = [child for child in node.children if child.meshes or child.children]
        depths[node] = 1 + max((depths[child] for child in node.children), default=0)
    if depths[top] > MAX_DEPTH:
        raise InputError(
            f"The scene's nodes are nested {depths[top]:,} deep, and the limit is {MAX_DEPTH}. Flatten it."
        )
    return top.children


@dataclass(frozen=True)
class _Finder:
    metres: float
    chosen: Callable[[str], bool]

    def objects(self, top: Node, heading: str | None = None, alone: bool = False) -> Iterator[Found]:
        """The objects at and below `top`, which is `alone` if the file has nothing else.

        `heading` is the label that a group such as `Chairs` hands down.
        """
        node, named = self._unwrapped(top)
        if node.children and not self._settled(named) and self._is_group(node, named.name, alone):
            if node.meshes:
                yield self._found(named, None, [node])
            for child in node.children:
                yield from self.objects(child, naming.thing_of(named.name) or heading)
            return
        found = self._found(named, heading, [])
        others = list(self._gather(node, found))
        yield self._found(named, heading, found.parts)
        for other in others:
            yield from self.objects(other)

    def _found(self, node: Node, heading: str | None, parts: list[Node]) -> Found:
        """An object with its label: the file's class for it, or what its name says, or else its group's `heading`."""
        if node.label and (label := naming.label_of_class(node.label)) != "object":
            return Found(node, label, parts)
        if heading and (naming.is_anonymous(node.name) or naming.only_qualifies(node.name)):
            return Found(node, heading, parts)
        metres = None
        if parts and naming.ends_unknown(node.name):
            metres = float(np.ptp([part.own_bounds() for part in parts], axis=(0, 1)).max()) * self.metres
        return Found(node, naming.label_of(node.name, metres), parts)

    def _settled(self, node: Node) -> bool:
        return node.whole or self.chosen(node.name) or naming.is_infinigen(node.name)

    def _unwrapped(self, top: Node) -> tuple[Node, Node]:
        """The end of the chain of lone, empty parents that starts at `top`, and the node in it with the best name."""
        chain = [top]
        while not chain[-1].meshes and len(chain[-1].children) == 1:
            chain += chain[-1].children
        if len(chain) == 1:
            return top, top

        def rank(at: int) -> tuple[int, int]:
            name = chain[at].name
            if self._settled(chain[at]):
                return 6 + self.chosen(name), -at
            if naming.thing_of(name):
                return (4 if naming.is_plural(name) else 5), -at
            # Whatever is above a wrapper such as RootNode is a wrapper too.
            if any(naming.names_group(below.name) for below in chain[at:]) or naming.label_of(name) == "object":
                return (1 if name else 0), at
            return (2 if naming.is_anonymous(name) else 3), -at

        return chain[-1], chain[max(range(len(chain)), key=rank)]

    def _is_group(self, node: Node, name: str, alone: bool) -> bool:
        if _split_by_material(node) and not all(child.whole for child in node.children):
            return naming.names_group(name) and self._is_large(_boxes(node))
        if naming.names_group(name) or _holds_only_objects(node):
            return True
        if len(node.children) > _MOST_PARTS and not node.meshes and not naming.thing_of(name):
            return True
        names = [self._unwrapped(child)[1].name for child in node.children]
        things = [thing for thing in map(naming.thing_of, names) if thing]
        own = naming.thing_of(name)
        parts = sum(map(naming.names_part, names))
        if own and not naming.is_plural(name):
            if node.meshes or parts or _touch(boxes := _boxes(node)):
                return False
            return things == [own] * len(names) or self._is_large(boxes)
        if any(thing in STRUCTURE for thing in things) or (own and own in things):
            return True
        if node.meshes:
            boxes = np.array([node.own_bounds(), *_boxes(node)])
            return not parts and self._is_large(boxes) and (naming.is_anonymous(name) or not _touch(boxes))
        if len(things) > 1 and not naming.OFTEN_PARTS.issuperset(things):
            return True
        boxes = _boxes(node)
        if alone or self._is_large(boxes):
            # A room has a left and a back too.
            parts = sum(naming.names_part(child, sides=False) for child in names)
        if 2 * parts > len(names) or (parts and 2 * parts == len(names) and not things):
            return False
        # People name what they think of as objects, so a nameless parent of named children only holds them.
        if naming.is_anonymous(name) and not parts and not all(map(naming.is_anonymous, names)):
            return True
        # What holds the whole file wraps a scene, unless its children are named after it, as Blender's OBJ groups are.
        if alone and not (name and all(child.startswith(name) for child in names)):
            return True
        return self._is_large(boxes) or _are_copies(node.children) or not _touch(boxes)

    def _is_large(self, boxes: np.ndarray) -> bool:
        _, width, length = np.sort(np.ptp(boxes.reshape(-1, 3), axis=0)) * self.metres
        return length > _LONGEST_METRES or width > _WIDEST_METRES

    def _gather(self, node: Node, found: Found) -> Iterator[Node]:
        """Add `node` and its parts to an object, and yield what hangs below it but is an object of its own."""
        if node.meshes:
            found.parts.append(node)
        one_mesh = _split_by_material(node)
        for child in node.children:
            name = self._unwrapped(child)[1].name
            if self.chosen(name) or (not one_mesh and self._stands_alone(name, found)):
                yield child
            else:
                yield from self._gather(child, found)

    def _stands_alone(self, name: str, parent: Found) -> bool:
        if self.chosen(parent.node.name) or parent.node.whole:
            return False
        if naming.is_infinigen(name):
            return not name.startswith(parent.node.name)
        thing = naming.thing_of(name)
        if parent.label in STRUCTURE:
            return thing != parent.label and not (naming.is_anonymous(name) or naming.names_part(name))
        if not thing or thing == parent.label or naming.is_infinigen(parent.node.name):
            return False
        if parent.label == "table":
            return thing not in ("door", "shelf", "hardware", "tray", "pillar", "counter", "countertop")
        carries = parent.label in naming.SUPPORTS or not naming.thing_of(parent.node.name)
        return carries and thing not in naming.OFTEN_PARTS


def _holds_only_objects(node: Node) -> bool:
    """Whether all below a node is, or lies in, what the file declares to be objects."""
    return all(child.whole or (not child.meshes and _holds_only_objects(child)) for child in node.children)


def _split_by_material(node: Node) -> bool:
    """Sketchfab turns the mesh `Sofa` into an empty with the children `Sofa_Leather_0` and `Sofa_Wood_0`."""
    prefix = f"{node.name}_"
    return not node.meshes and all(
        child.name.startswith(prefix) and re.fullmatch(r".+_0", child.name.removeprefix(prefix)) and not child.children
        for child in node.children
    )


def _are_copies(nodes: list[Node]) -> bool:
    scales = np.linalg.norm([node.matrix[:3, :3] for node in nodes], axis=1)
    same = all(node.meshes == nodes[0].meshes and not node.children for node in nodes)
    return same and np.allclose(scales, scales[0])


def _boxes(node: Node) -> np.ndarray:
    """(K, 2, 3): a box around each child, with all below it."""
    return np.array([Contents([child]).bounds() for child in node.children])


def _touch(boxes: np.ndarray) -> bool:
    """Whether (K, 2, 3) boxes form one piece, across gaps of up to a fiftieth of its size."""
    if len(boxes) > _MOST_PARTS:
        return False
    gap = np.ptp(boxes.reshape(-1, 3), axis=0).max() / 50
    unreached, waiting = boxes[1:], [boxes[0]]
    while waiting and len(unreached):
        low, high = waiting.pop()
        meets = ((unreached[:, 0] <= high + gap) & (unreached[:, 1] >= low - gap)).all(axis=1)
        waiting += list(unreached[meets])
        unreached = unreached[~meets]
    return not len(unreached)
