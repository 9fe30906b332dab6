"""Meshes that stand in for an object in a game engine: its coarser levels of detail, and its colliders."""

import re
from collections.abc import Callable

import numpy as np
import shapely

from copasg_builders.sources.nodes import Node

_LEVEL = re.compile(r"(?:(?<![A-Za-z])[Ll][Oo][Dd]|(?<=[a-z])L(?:OD|od))[_ ]?(\d)(?!\d)")
_COLLIDER = re.compile(
    r"(?i:^(?:UCX|UBX|UCP|USP|MCDCX)_)"  # Unreal
    r"|(?i:[-_$](?:conv)?colonly(?![a-z]))"  # Godot, where -col and -convcol are shown
    r"|(?:(?<![A-Za-z])[cC]|(?<=[a-z])C)(?i:olli(?:der|sion)s?)(?![a-z])"
)
_MAYBE_COLLIDER = re.compile(r"_(col|coll|phys|physics|proxy)(?=[._]?\d*$)", re.IGNORECASE)
"""`Table_col` is a collider only beside a `Table`."""
_NEVER_SHOWN = re.compile(r"(?<![a-z])nav_?mesh(?![a-z])|[-_$](occonly|noimp)(?![a-z])", re.IGNORECASE)
_NO_NAME = re.compile(r"(box|mesh|sphere|capsule|cube|convex|shape|geo|geometry|hull|\d)*")


def drop_stand_ins(roots: list[Node], chosen: Callable[[str], bool]) -> None:
    """Empty each stand-in whose object has a better mesh in the same place, unless its name is `chosen`."""
    top = Node("", children=roots)
    suspects = {node for node in top.walk() if _is_suspect(node.name) and not chosen(node.name)}
    if not suspects:
        return
    unseen = {node for node in suspects if _COLLIDER.search(node.name) or _NEVER_SHOWN.search(node.name)}
    unseen = {below for node in unseen for below in node.walk()}
    boxes, plain = _boxes(top, set()), _boxes(top, unseen)
    # A wrapper is no rival to the levels of detail that lie in it.
    rivals = _boxes(top, unseen | {node for node in suspects if _LEVEL.search(node.name)})
    rivals |= {node: plain[node] for node in suspects & plain.keys() if _LEVEL.search(node.name)}
    shown = list(rivals)
    tree = shapely.STRtree([shapely.box(*rivals[node][:, :2].ravel()) for node in shown])

    def is_replaced(node: Node, parent: Node) -> bool:
        if _NEVER_SHOWN.search(node.name):
            return top in plain
        is_collider = node in unseen or _MAYBE_COLLIDER.search(node.name)
        stem = _stem(node.name)
        if node in unseen and _NO_NAME.fullmatch(stem):
            return parent in plain
        box, inside = boxes[node], set(node.walk())
        reach = box + np.ptp(box, axis=0).max() * np.array([[-0.02], [0.02]])
        near = [shown[at] for at in tree.query(shapely.box(*reach[:, :2].ravel()))]
        near = [other for other in near if other not in inside and _meet(rivals[other], reach)]
        if is_collider:
            better = [other for other in near if _stem(other.name).rstrip("0123456789") == stem.rstrip("0123456789")]
        else:
            better = [other for other in near if _stem(other.name) == stem and _level(other.name) < _level(node.name)]
        if better and _covers(np.concatenate([rivals[other] for other in better]), box):
            return True
        return node in unseen and any(_covers(rivals[other], box) and _covers(box, rivals[other]) for other in near)

    pairs = [(node, parent) for parent in top.walk() for node in parent.children if node in suspects and node in boxes]
    for node in [node for node, parent in pairs if is_replaced(node, parent)]:
        node.meshes, node.children = [], []


def _is_suspect(name: str) -> bool:
    return any(pattern.search(name) for pattern in (_LEVEL, _COLLIDER, _MAYBE_COLLIDER, _NEVER_SHOWN))


def _level(name: str) -> int:
    return int(found[1]) if (found := _LEVEL.search(name)) else 0


def _stem(name: str) -> str:
    """What a stand-in's name shares with its object's: `table2` for `Table_2_LOD1.001` and `UCX_Table_2`."""
    before, *rest = _LEVEL.split(re.sub(r"\.\d{3}$", "", name))
    name = before if re.search(r"[^\W_]", before) or not rest else rest[-1]
    return re.sub(r"[\W_]", "", _MAYBE_COLLIDER.sub("", _COLLIDER.sub("", name))).lower()


def _boxes(top: Node, without: set[Node]) -> dict[Node, np.ndarray]:
    """A (2, 3) box around all meshes at and below each node that has any, `without` some nodes."""
    boxes: dict[Node, np.ndarray] = {}
    for node in reversed(list(top.walk())):
        parts = [boxes[child] for child in node.children if child in boxes]
        if node not in without and (parts := [*parts, node.own_bounds()] if node.meshes else parts):
            boxes[node] = np.stack([np.min(parts, axis=(0, 1)), np.max(parts, axis=(0, 1))])
    return {node: box for node, box in boxes.items() if np.isfinite(box).all()}


def _meet(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((first[0] <= second[1]).all() and (second[0] <= first[1]).all())


def _covers(points: np.ndarray, box: np.ndarray) -> bool:
    """Whether (K, 3) points span half of a (2, 3) box along its two longest sides. A sheet's collider may be thick."""
    sides = box[1] - box[0]
    shared = np.minimum(points.max(axis=0), box[1]) - np.maximum(points.min(axis=0), box[0])
    return bool((2 * shared >= sides)[np.argsort(sides)[1:]].all())
