"""Which of a view's thousands of relations somebody wants to see, and how a model's differ from the true ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from copasg_datasets.arrays import array_among
from copasg_datasets.objects import GraphObject
from copasg_datasets.predicates import KINDS, NEGATIVE, POSITIVE, PREDICATES, Thresholds, index_of, to_labels
from copasg_datasets.relations import Relations, View

VERDICTS = ("wrong", "missed", "borderline", "correct")
WRONG, MISSED, BORDERLINE, CORRECT = range(len(VERDICTS))

_DEFAULTS = Thresholds()


@dataclass(frozen=True)
class Selection:
    """The relations of some `predicates`, up to `angle` degrees and `distance` metres.

    With a `focus`, which is a position among the view's objects, only those from or to that object.
    """

    focus: int | None = None
    predicates: Collection[str] = PREDICATES
    angle: float = _DEFAULTS.angle[0]
    distance: float = _DEFAULTS.distance[0]

    @property
    def thresholds(self) -> Thresholds:
        """Past each limit lies a band that is neither true nor false, as wide as that of the default labels."""
        angle, distance = (high - low for low, high in (_DEFAULTS.angle, _DEFAULTS.distance))
        return Thresholds((self.angle, self.angle + angle), (self.distance, round(self.distance + distance, 6)))


@dataclass(frozen=True, eq=False)
class Listing(Relations):
    """Relations whose `subject` and `object` are positions among the objects of a canvas.

    In a comparison, `parameter` is the true one and `predicted` the model's, each NaN where there is no relation, and
    `verdict` indexes `VERDICTS`.
    """

    predicted: np.ndarray | None = None
    verdict: np.ndarray | None = None

    def tally(self) -> dict[str, int]:
        """How many relations have each verdict. It is empty unless this is a comparison."""
        if self.verdict is None:
            return {}
        return dict(zip(VERDICTS, np.bincount(self.verdict, minlength=len(VERDICTS)).tolist()))

    def errors(self) -> Self:
        """The wrong and the missed relations of a comparison."""
        return self if self.verdict is None else self[np.isin(self.verdict, (WRONG, MISSED))]

    def caption(self, row: int, predicted: bool = False) -> str:
        """A relation's predicate and parameter: the true ones or, in a comparison, the model's."""
        predicate, parameter, mark = int(self.predicate[row]), self.parameter[row], ""
        if predicted and self.predicted is not None and self.verdict is not None:
            parameter = self.predicted[row]
            mark = f"{VERDICTS[self.verdict[row]]}: " if self.verdict[row] in (WRONG, MISSED) else ""
        return f"{mark}{PREDICATES[predicate]} {amount(predicate, parameter)}".strip()


class Graph(Protocol):
    """What is drawn of a `SceneGraph`. That class draws itself in notebooks, so it comes after this folder."""

    @property
    def objects(self) -> Sequence[GraphObject]: ...
    @property
    def relations(self) -> Relations: ...
    @property
    def views(self) -> Sequence[View]: ...
    @property
    def up(self) -> str: ...


def graph_arrays(graph: Graph, ids: Sequence[int]) -> tuple[np.ndarray, np.ndarray | None]:
    """The (N, N, 13) parameters among some objects, and their scores if the graph is predicted.

    The `view_*` relations are those of the graph's view, if it has just one.
    """
    by_id = {item.id: item for item in graph.objects}
    objects = [by_id[id_] for id_ in ids]
    parts = [graph.relations, graph.views[0].relations] if len(graph.views) == 1 else [graph.relations]
    is_predicted = any(part.score is not None for part in parts)
    return array_among(objects, parts, True), array_among(objects, parts, True, scores=True) if is_predicted else None


def select(parameters: np.ndarray, selection: Selection, scores: np.ndarray | None = None) -> Listing:
    """The selected relations of (N, N, 13) `parameters`, indexed [subject, object, predicate], with their `scores`."""
    holds = _wanted(len(parameters), selection) & (to_labels(parameters, thresholds=selection.thresholds) == POSITIVE)
    subject, object_, predicate = np.nonzero(holds)
    return Listing(subject, predicate, object_, parameters[holds], None if scores is None else scores[holds])


def compare(parameters: np.ndarray, predicted: np.ndarray, selection: Selection) -> Listing:
    """The selected relations that hold in the true or in the `predicted` (N, N, 13) parameters, each with a verdict.

    One that holds in both is correct. Otherwise it is missed or wrong, unless the other side has it in the band just
    past the limit, which makes it borderline. Where the truth is unknown, nothing is listed.
    """
    true, guess = (to_labels(array, thresholds=selection.thresholds) for array in (parameters, predicted))
    holds = _wanted(len(parameters), selection) & ((true == POSITIVE) | (guess == POSITIVE)) & ~(parameters < 0)
    true, guess = true[holds], guess[holds]
    verdict = np.select([true == guess, true == NEGATIVE, guess == NEGATIVE], [CORRECT, WRONG, MISSED], BORDERLINE)
    subject, object_, predicate = np.nonzero(holds)
    return Listing(subject, predicate, object_, parameters[holds], None, predicted[holds], verdict)


def amount(predicate: int, parameter: float) -> str:
    """A parameter with its unit. It is empty for a predicate that has none, and where there is no relation."""
    texts = {"angle": f"{parameter:.0f}°", "distance": f"{parameter:.2f} m", "flag": ""}
    return "" if np.isnan(parameter) else texts[KINDS[predicate]]


def _wanted(count: int, selection: Selection) -> np.ndarray:
    """(N, N, 13): whether a relation is between two objects, of a selected predicate, and about the focus."""
    pairs = ~np.eye(count, dtype=bool)
    if selection.focus is not None:
        is_focus = np.arange(count) == selection.focus
        pairs &= is_focus | is_focus[:, None]
    return pairs[..., None] & np.isin(range(len(PREDICATES)), [index_of(name) for name in selection.predicates])
