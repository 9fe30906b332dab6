"""Whether an answer is right, by what it gives and never by how it is written."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from benchmarks.questions.scenes import graph_of, scene_of
from benchmarks.questions.truth import Expected
from copasg_builders.placement.regions import Region
from copasg_builders.placement.sets import PointSet, Term
from copasg_builders.placement.space import Space
from copasg_datasets.errors import InputError
from copasg_reasoning.placement_expressions import parse

LEAST_OVERLAP = 0.9
"""Two regions are the same from this intersection over union."""

_SHARE, _METRES = 0.01, 0.006  # A length may be off by both, so rounding to centimetres is no fault.

Rows = Sequence[Sequence[Any]]


def answers_question(scene: str, expected: Sequence[Expected], rows: Rows, note: str | None) -> bool:
    """Whether the rows, or the `note` that refuses the question, are one of the expected answers."""
    if note:
        return not rows and any("refusal" in one or "absent" in one for one in expected)
    return any(_matches(scene, one, rows) for one in expected)


def fulfils_request(scene: str, references: str, expression: str | None) -> bool:
    """Whether an expression gives the region of one of the references. None is a refusal."""
    try:
        region = None if expression is None else region_of(scene, expression)
    except InputError:
        region = None
    if region is None or references == "refusal":
        return region is None and references == "refusal"
    wanted = [region_of(scene, reference) for reference in references.split(";")]
    if _form(region.points_set) in [_form(one.points_set) for one in wanted]:
        return True
    return any(overlap(region, one) >= LEAST_OVERLAP for one in wanted)


def overlap(region: Region, reference: Region) -> float:
    """The intersection over union. Where the volumes alone rule out `LEAST_OVERLAP`, their ratio, which is more."""
    if not reference.volume:
        raise SystemExit(f"The reference {reference} is empty, so its scene has changed.")
    ratio = min(region.volume, reference.volume) / max(region.volume, reference.volume)
    if ratio < LEAST_OVERLAP:
        return ratio
    shared = (region & reference).volume
    return shared / (region.volume + reference.volume - shared)


@cache
def region_of(scene: str, expression: str) -> Region:
    return parse(expression)(_space(scene), graph_of(scene).views[0].camera, False)


@cache
def _space(scene: str) -> Space:
    return Space(scene_of(scene))


def _form(points_set: PointSet) -> tuple:
    """Equal for expressions that differ only in spelling, in defaults, or in the order of the sides of `&` or `|`."""
    if isinstance(points_set, Term):
        return points_set.predicate, points_set.anchor, round(points_set.limit, 3)
    parts = [_form(part) for part in points_set.parts]
    return points_set.operator, tuple(parts) if points_set.operator == "-" else frozenset(parts)


def _matches(scene: str, expected: Expected, rows: Rows) -> bool:
    match expected:
        case {"objects": names}:
            ids = {id_ for id_, item in enumerate(scene_of(scene).objects) if item.name in names}
            return any(found in (set(names), ids) for found in _columns(rows, "name"))
        case {"kinds": labels}:
            return set(labels) in _columns(rows, "label")
        case {"count": count}:
            return _numbers(rows) == [count]
        case {"number": number, "unit": unit}:
            found = _numbers(rows)
            return bool(found) and all(abs(x - number) <= _SHARE * number + _METRES / unit for x in found)
        case {"yes": yes}:
            return _verdict(rows) is yes
    return False


def _columns(rows: Rows, key: str) -> list[set]:
    """The values in each column. A cell may also be a list of values, or a whole node, whose `key` is read."""
    if not rows:
        return [set()]
    columns = [[x for cell in cells for x in (cell if isinstance(cell, list) else [cell])] for cells in zip(*rows)]
    values = [[x.get(key) if isinstance(x, dict) else x for x in column] for column in columns]
    # Python holds 1, 1.0 and True equal, and only the first is an id.
    return [set(column) for column in values if all(type(x) in (str, int) for x in column)]


def _numbers(rows: Rows) -> list[float]:
    return [cell for row in rows for cell in row if type(cell) in (int, float)]


def _verdict(rows: Rows) -> bool | None:
    """Yes or no, from a truth value, a count, or whether any object was found. A bare measurement is neither."""
    cells = [cell for row in rows for cell in row if cell is not None]
    if flags := {cell for cell in cells if isinstance(cell, bool)}:
        return flags.pop() if len(flags) == 1 else None
    if any(isinstance(cell, float) for cell in cells):
        return None
    return any(cells)
