"""Whose left a question means, and which objects have no such side in a graph."""

from collections.abc import Sequence

import numpy as np

from copasg_datasets.errors import abridged
from copasg_datasets.graph import SceneGraph
from copasg_datasets.relations import View
from copasg_reasoning.cypher import schema
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language.forms import Condition

_EITHER_FRAME = {predicate: name for name, predicate in schema.SIDES.items()}
_SHOWN_NAMES = 5


def side_type(graph: SceneGraph, view: View | None, anchors: Sequence[int], condition: Condition, exact: bool) -> str:
    """The relationship type of a side. If `exact`, it is one of the predicates.

    `anchors` are positions among the objects; none means any object.
    """
    name, positions = condition.relation.lower(), list(anchors or range(len(graph.objects)))
    items = [graph.objects[at] for at in positions]
    if condition.frame != "View" and schema.has_fronts(graph)[positions].any():
        return name if condition.frame or exact else _EITHER_FRAME[name]
    if condition.frame == "Own" or (view is None and not condition.frame):
        raise Unanswerable(
            f"{items[0].name!r} has no known front, so it has no sides of its own. Ask as the camera sees it, "
            "in a graph with a view, or give it a front with `copasg annotate --objects`."
        )
    if view and not {item.id for item in items} & set(view.objects):
        raise Unanswerable(f"The camera does not see {items[0].name!r}.")
    return f"view_{name}"


def left_out(graph: SceneGraph, view: View | None, anchors: Sequence[int], type_: str) -> list[str]:
    """A sentence that names the anchors which no relationship of a side's type can reach, if there are any."""
    by_front = not type_.startswith("view_")
    by_camera = view is not None and (type_ in schema.SIDES or not by_front)
    seen = np.isin([item.id for item in graph.objects], view.objects if view else ())
    reached = (schema.has_fronts(graph) & by_front) | (seen & by_camera)
    # Of objects that nobody has named, only those are missed that may well have a front.
    wanted = anchors or [at for at, item in enumerate(graph.objects) if by_front and not item.front_known]
    if not (names := [repr(graph.objects[at].name) for at in wanted if not reached[at]]):
        return []
    reasons = ["no front is known"] * by_front + ["the camera does not see them"] * by_camera
    listed = abridged(names, _SHOWN_NAMES, counted=False)
    return [f"The sides of {listed} are left out, as {' and '.join(reasons)}."]
