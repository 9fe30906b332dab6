"""What the names in a scan by Apple's RoomPlan tell: which nodes are objects, and which way they face.

RoomPlan calls each element after its category, `Chair0`, and files them in `Chair_grp`, or with their wall in
`Wall_0_grp`. Apple does not document where an object's front is. In scans it is the element's own +Z.
"""

import re

import numpy as np

from copasg_builders.sources.nodes import Contents, Node

_FACING = "Bed|Chair|Dishwasher|Fireplace|Oven|Refrigerator|Sink|Sofa|Storage|Stove|Television|Toilet|WasherDryer"
_ELEMENT = re.compile(rf"(?:{_FACING}|Bathtub|Stairs|Table|Wall|Floor|Door|Window|Opening)\d+")
_SECTIONS = frozenset({"Arch_grp", "Object_grp"})


def mark_roomplan(roots: list[Node], up: str, is_usd: bool) -> None:
    """If the nodes are RoomPlan's, make each element one object, with a front if it has one and still shows it.

    Without RoomPlan's groups, a file counts only if it `is_usd`, starts counting at 0 and has nothing but elements.
    """
    elements, others, waiting = [], [], list(roots)
    while waiting:
        if _ELEMENT.fullmatch((node := waiting.pop()).name):
            elements.append(node)
        else:
            others.append(node)
            waiting += node.children
    is_bare = is_usd and not any(node.meshes for node in others) and {"Floor0", "Wall0"} & {e.name for e in elements}
    if not is_bare and not any(node.name in _SECTIONS for node in others):
        return
    # A group takes its kind from the elements that it refers to, if it has none of its own.
    for node in others:
        node.whole &= not node.name.endswith("_grp")
    for node in elements:
        node.whole = True
        if node.name.startswith("Opening"):
            node.meshes, node.children = [], []  # A box that stands for a hole in a wall.
        if node.name.startswith("Storage"):
            node.label = "cabinet"
        # The pose is on the shape, which lies in an empty of the same name.
        placed = node if node.meshes else next((part for part in node.children if part.name == node.name), node)
        if re.match(_FACING, node.name) and _has_own_axes(placed, "xyz".index(up)):
            node.matrix, node.front = placed.matrix, (0.0, 0.0, 1.0)


def _has_own_axes(node: Node, up: int) -> bool:
    """Whether an element's +Y is up and its origin in its middle. A converter may have turned or baked its axes."""
    if not any(part.meshes for part in node.walk()):
        return False
    box = Contents([node]).bounds()
    offset = np.delete(box.mean(axis=0) - node.matrix[:3, 3], up)
    is_upright = node.matrix[up, 1] > 0.99 * np.linalg.norm(node.matrix[:3, 1])
    return bool(is_upright and np.abs(offset).max() < 0.1 * np.ptp(box, axis=0).max())
