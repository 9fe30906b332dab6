"""Which of a view's thousands of relations a picture shows, and where its arrows and captions go. Units are pixels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from copasg_datasets.classes import is_structure
from copasg_datasets.predicates import KINDS, POSITIVE, PREDICATES, to_labels

# How much a reader learns from one more arrow of a predicate. Nearly every pair has a `view_*` relation.
_INTEREST = {"on": 3.0, "front": 2.2, "next_to": 1.9, "above": 1.7, "left": 1.8, "right": 1.8, "behind": 1.6}
_MAX_CANDIDATES = 2000
_CURVE_POINTS = 33


@dataclass(frozen=True, eq=False)
class Caption:
    """`box` is x0, y0, x1, y1."""

    text: str
    box: np.ndarray


@dataclass(frozen=True, eq=False)
class Arrow:
    """`curve` is (K, 2), from the subject's anchor to the object's."""

    curve: np.ndarray
    caption: Caption


@dataclass(eq=False)
class Layout:
    """Arrows and captions that never cross or cover each other, added greedily.

    `anchors` is (N, 2), a point on each object. `measure(text)` gives the width and height of a caption.
    """

    size: tuple[int, int]
    anchors: np.ndarray
    labels: Sequence[str]
    measure: Callable[[str], tuple[float, float]]
    arrows: list[Arrow] = field(default_factory=list)
    names: dict[int, Caption] = field(default_factory=dict)

    def add_relations(self, parameters: np.ndarray, areas: np.ndarray, count: int) -> None:
        """Add up to `count` of the positive relations in (N, N, 13) `parameters`, of varied predicates and objects."""
        subject, object_, predicate = np.nonzero(to_labels(parameters) == POSITIVE)
        length = np.linalg.norm(self.anchors[subject] - self.anchors[object_], axis=1) / max(self.size)
        weight = np.minimum(areas / areas.sum() / 0.004, 1) ** 0.5
        weight *= [0.15 if is_structure(label) else 1 for label in self.labels]
        scores = np.array([_INTEREST.get(name, 1.2) for name in PREDICATES])[predicate]
        scores *= weight[subject] * weight[object_] * np.exp(-(((length - 0.2) / 0.25) ** 2))
        # A lamp "next to 0 m" says less than that it touches.
        scores[(predicate == PREDICATES.index("next_to")) & (parameters[subject, object_, predicate] == 0)] = 0
        uses: Counter[int] = Counter()
        for _ in range(_MAX_CANDIDATES):
            if len(self.arrows) >= count or not scores.any():
                break
            best = scores.argmax()
            pair, kind = (int(subject[best]), int(object_[best])), predicate[best]
            scores[best] = 0
            if self._add_arrow(pair, _wording(kind, parameters[(*pair, kind)])):
                uses.update(pair)
                scores[predicate == kind] *= 0.35
                scores[object_ == pair[1]] *= 0.5
                scores[np.isin(subject, pair) & np.isin(object_, pair)] = 0
                for end in pair:
                    scores[(subject == end) | (object_ == end)] *= 0.5 if uses[end] < 3 else 0

    def add_name(self, position: int) -> bool:
        """Put an object's label beside its anchor, if there is room."""
        if position in self.names:
            return True
        text = self.labels[position]
        width, height = self.measure(text)
        reach = np.array([width, height]) / 2 + 0.35 * height
        for side in ((0, -1), (0, 1), (1, 0), (-1, 0), (0.9, -0.9), (-0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)):
            if caption := self._caption(text, self.anchors[position] + reach * side, [position]):
                self.names[position] = caption
                return True
        return False

    def _add_arrow(self, pair: tuple[int, int], text: str) -> bool:
        start, end = self.anchors[list(pair)]
        along = np.linspace(0, 1, _CURVE_POINTS)[:, None]
        across = (end - start)[::-1] * (1, -1)
        # Between close objects, only a wide bow leaves room for the caption.
        for bend in (0.1, -0.1, 0.25, -0.25, 0.55, -0.55, 0.9, -0.9):
            if abs(bend) > 0.1 and abs(bend) * np.linalg.norm(across) > 0.07 * max(self.size):
                break
            curve = start + along * (end - start) + 4 * along * (1 - along) * bend * across
            caption = self._caption(text, curve[_CURVE_POINTS // 2], pair)
            if not caption or _covers(caption.box, curve[[0, -1]], 1.1 * self.measure(text)[1]):
                continue
            if any(_covers(other.box, curve) for other in self._captions()) or not self._inside(curve):
                continue
            if any(_cross(curve[1:-1], arrow.curve[1:-1]) for arrow in self.arrows):
                continue
            names = dict(self.names)
            self.arrows.append(Arrow(curve, caption))
            if all(self.add_name(position) for position in pair):
                return True
            self.arrows.pop()
            self.names = names
        return False

    def _caption(self, text: str, centre: np.ndarray, also: Sequence[int]) -> Caption | None:
        """A caption at `centre`, unless it would hide an arrow, a caption, or a named anchor or one of `also`."""
        half = np.array(self.measure(text)) / 2
        box, gap = np.concatenate([centre - half, centre + half]), half[1] * 0.4
        blocked = (
            not self._inside(box.reshape(2, 2))
            or _covers(box, self.anchors[[*self.names, *also]], gap)
            or any(_covers(box, arrow.curve, gap) for arrow in self.arrows)
            or any((box[:2] < c.box[2:] + gap).all() and (c.box[:2] < box[2:] + gap).all() for c in self._captions())
        )
        hidden = any(_covers(other.box, self.anchors[list(also)], gap) for other in self._captions())
        return None if blocked or hidden else Caption(text, box)

    def _captions(self) -> list[Caption]:
        return [*self.names.values(), *(arrow.caption for arrow in self.arrows)]

    def _inside(self, points: np.ndarray) -> bool:
        return bool(((points >= 0) & (points <= self.size)).all())


def _wording(predicate: int, parameter: float) -> str:
    amount = {"angle": f" {parameter:.0f}°", "distance": f" {parameter:.2f} m", "flag": ""}
    return PREDICATES[predicate] + amount[KINDS[predicate]]


def _covers(box: np.ndarray, points: np.ndarray, margin: float = 0.0) -> bool:
    return bool(((points > box[:2] - margin) & (points < box[2:] + margin)).all(axis=1).any())


def _cross(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two curves come closer than their own points are to each other, as any two that cross must."""
    step = max(np.linalg.norm(np.diff(curve, axis=0), axis=1).max() for curve in (first, second))
    return bool(np.linalg.norm(first[1:-1, None] - second[1:-1], axis=2).min() < 0.75 * step)
