"""Right answers, from a scene's measured parameters and meshes alone: no database, and no Cypher.

An item's `truth` is a Python expression over the public members of `Facts` and the names of the predicates. Wherever
one of them takes objects, a name or a label will do too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from benchmarks.questions.scenes import graph_of, scene_of
from copasg_datasets.classes import is_structure
from copasg_datasets.predicates import INDEX, KINDS, NEEDS_CAMERA, PREDICATES, Thresholds
from copasg_datasets.units import METRES_PER_UNIT

METRES = METRES_PER_UNIT | {"inch": METRES_PER_UNIT["in"], "yd": 0.9144}

Ids = frozenset[int]
Objects = Ids | str
Expected = dict[str, Any]
"""One right answer: `objects` (names), `kinds` (labels), `count`, `number` with its `unit`, `yes`, or `refusal`.
With `absent`, saying that the scene has no such thing is right too."""

_LIMITS = {"angle": Thresholds().angle[0], "distance": Thresholds().distance[0], "flag": 0.0}
_IN_VIEW = {"front": "view_front", "behind": "view_behind", "left": "view_left", "right": "view_right"}
_TIE = 0.005


def right_answers(scene: str, truth: str) -> list[Expected]:
    """The answer under each reading on which people may differ, without repeats."""
    answers = [Facts(scene, *reading).answer(truth) for reading in product((False, True), repeat=2)]
    return [answer for index, answer in enumerate(answers) if answer not in answers[:index]]


@dataclass(frozen=True)
class Facts:
    """A scene under one reading: whether the structure is among `things`, and whose side a `bare` direction is."""

    scene: str
    with_structure: bool = False
    from_camera: bool = False

    def answer(self, truth: str) -> Expected:
        names = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        names |= {predicate: partial(self.related, predicate) for predicate in PREDICATES} | METRES
        value = eval(truth, {"__builtins__": {"len": len, "bool": bool}, **names})  # The sets are part of this source.
        if isinstance(value, frozenset):
            return {"objects": sorted(self._objects[id_].name for id_ in value)}
        return value if isinstance(value, dict) else {"yes" if isinstance(value, bool) else "count": value}

    def of(self, *wanted: Objects) -> Ids:
        """The objects with any of these names or labels, each of which must exist."""
        found: set[int] = set()
        for one in wanted:
            if isinstance(one, str):
                if not (ids := {id_ for id_, item in enumerate(self._objects) if one in (item.name, item.label)}):
                    raise KeyError(f"The scene {self.scene} has no {one!r}.")
                found |= ids
            else:
                found |= one
        return frozenset(found)

    @property
    def things(self) -> Ids:
        objects = enumerate(self._objects)
        return frozenset(id_ for id_, item in objects if self.with_structure or not is_structure(item.label))

    @property
    def visible(self) -> Ids:
        return frozenset(graph_of(self.scene).views[0].objects)

    def related(self, predicate: str, anchors: Objects, limit: float | None = None) -> Ids:
        """Each x with "x predicate anchor" for some anchor, up to `limit` degrees or metres."""
        return _where(self._holds(predicate, limit)[:, sorted(self.of(anchors))].any(axis=1))

    def carrying(self, subjects: Objects) -> Ids:
        """What the subjects are on."""
        return _where(self._holds("on")[sorted(self.of(subjects))].any(axis=0))

    def bare(self, direction: str, anchor: Objects) -> Ids:
        """A direction without a stated frame: the camera's for an anchor without a front, and else either."""
        ids = self.of(anchor)
        own = all(self._objects[id_].front is not None for id_ in ids)
        in_view = not own or (self.from_camera and ids <= self.visible)
        return self.related(_IN_VIEW[direction] if in_view else direction, ids)

    def nearest(self, among: Objects, anchor: Objects, count: int = 1) -> Ids:
        return self._least(self.of(among) - self.of(anchor), lambda id_: self._gap(frozenset({id_}), anchor), count)

    def farthest(self, among: Objects, anchor: Objects, count: int = 1) -> Ids:
        return self._least(self.of(among) - self.of(anchor), lambda id_: -self._gap(frozenset({id_}), anchor), count)

    def tallest(self, among: Objects) -> Ids:
        return self._least(self.of(among), lambda id_: -self._height(id_))

    def shortest(self, among: Objects) -> Ids:
        return self._least(self.of(among), self._height)

    def fullest(self, among: Objects, load: Objects) -> Ids:
        """The one with the most of `load` on it."""
        return self._least(self.of(among), lambda id_: -len(self.related("on", frozenset({id_})) & self.of(load)))

    def distance(self, first: Objects, second: Objects, unit: float = 1.0) -> Expected:
        return {"number": round(self._gap(first, second) / unit, 3), "unit": unit}

    def height(self, one: Objects, unit: float = 1.0) -> Expected:
        (id_,) = self.of(one)
        return {"number": round(self._height(id_) / unit, 3), "unit": unit}

    def kinds(self, objects: Objects) -> Expected:
        return {"kinds": sorted({self._objects[id_].label for id_ in self.of(objects)})}

    def absent(self, label: str, kind: str = "refusal") -> Expected:
        """For a label that the scene lacks: a refusal, or the empty answer of a `kind` as well."""
        if any(label.casefold() in item.label.casefold() for item in self._objects):
            raise KeyError(f"The scene {self.scene} has a {label!r}.")
        return self.refusal if kind == "refusal" else {kind: {"yes": False, "count": 0}.get(kind, []), "absent": True}

    @property
    def refusal(self) -> Expected:
        return {"refusal": True}

    @property
    def _objects(self) -> tuple:
        return scene_of(self.scene).objects

    def _holds(self, predicate: str, limit: float | None = None) -> np.ndarray:
        """(N, N), indexed [subject, object]."""
        values = _parameters(self.scene)[..., INDEX[predicate]]
        return (values >= 0) & (values <= (_LIMITS[KINDS[INDEX[predicate]]] if limit is None else limit))

    def _gap(self, first: Objects, second: Objects) -> float:
        pairs = np.ix_(sorted(self.of(first)), sorted(self.of(second)))
        return float(np.nanmin(_parameters(self.scene)[..., INDEX["next_to"]][pairs]))

    def _height(self, id_: int) -> float:
        return float(np.ptp(self._objects[id_].bounds[:, 2]))

    def _least(self, among: Ids, measure: Callable[[int], float], count: int = 1) -> Ids:
        order = sorted(among, key=measure)
        if len(order) > count and measure(order[count]) - measure(order[count - 1]) < _TIE:
            raise ValueError(f"{self._objects[order[count]].name} ties in {self.scene}, so the question is not fair.")
        return frozenset(order[:count])


@cache
def _parameters(scene: str) -> np.ndarray:
    """(N, N, 13) for all objects, with the view's relations among those that it sees."""
    graph = graph_of(scene)
    array, seen, in_view = graph.to_array(), graph.views[0].objects, np.flatnonzero(NEEDS_CAMERA)
    array[np.ix_(seen, seen, in_view)] = graph.to_array(view=0)[..., in_view]
    return array


def _where(holds: np.ndarray) -> Ids:
    return frozenset(np.flatnonzero(holds).tolist())
