"""Which predicate a form's relation means, in questions and in requests alike."""

from collections.abc import Sequence

from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language.names import Names

_PREDICATES = {"Near": "next_to", "Touch": "touching", "Inside": "on"}
_OPEN = (
    "shelf",
    "bowl",
    "sink",
    "bathtub",
    "basket",
    "cookware",
    "cup",
    "vase",
    "tray",
    "bed",
    "seating",
    "crate",
    "plate",
)


def predicate_of(relation: str, names: Names, anchors: Sequence[int]) -> str:
    """`anchors` are positions among the objects; none means any object."""
    if relation == "Inside" and anchors and not any(names.is_kind(at, *_OPEN) for at in anchors):
        # What is in an open thing also rests on it, but what is in a fridge is not what is on it.
        raise Unanswerable(f"A scene graph does not say what is inside {names.objects[anchors[0]].name!r}.")
    if relation == "On" and anchors and all(names.is_kind(at, "wall", "ceiling", "door") for at in anchors):
        return "touching"
    return _PREDICATES.get(relation, relation.lower())
