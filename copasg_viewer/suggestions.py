"""What the scene page's boxes hold at first, so that its first screen shows a region."""

import json
from typing import NamedTuple

import numpy as np

from copasg_builders.scene import Scene
from copasg_datasets.classes import is_structure

_TELLING = ("sofa", "bed", "table", "shelf")


class Suggestions(NamedTuple):
    """A request in words and as an expression, and a question in words and in Cypher."""

    request: str
    expression: str
    question: str
    query: str


def suggestions_for(scene: Scene) -> Suggestions:
    """Suggestions about the scene's main piece of furniture or, if it has none that we know, about a typical object."""
    things = [item for item in scene.objects if not is_structure(item.label)] or list(scene.objects)
    things.sort(key=lambda item: -np.ptp(item.bounds, axis=0).prod())
    known = (item for label in _TELLING for item in things if item.label == label)
    anchor = next(known, things[len(things) // 4])
    label, alike = anchor.label, [item for item in things if item.label == anchor.label]
    words, text = f"the {label}", json.dumps(label, ensure_ascii=False)
    if label in ("table", "shelf"):
        on_it = f"MATCH (a)-[:on]->({{label: {text}}}) RETURN DISTINCT a.name, a.label"
        return Suggestions(f"on {words}", f"on({text})", f"What is on {words}?", on_it)
    near = f"MATCH (a)-[:next_to]->({{label: {text}}}) WHERE NOT a.structure RETURN DISTINCT a.name, a.label"
    question = f"What is next to {words}?", near
    if all(item.front is not None for item in alike):
        return Suggestions(
            f"in front of {words}, within 1 m of it", f"front({text}, 10) & next_to({text}, 1)", *question
        )
    return Suggestions(f"within 20 cm of {words}", f"next_to({text}, 0.2)", *question)
