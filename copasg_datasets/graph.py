"""The scene graph, measured or predicted, and its file `graph.json`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import orjson

from copasg_datasets.camera import Camera
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json, replacing
from copasg_datasets.predicates import INDEX, NEEDS_CAMERA, NEEDS_FRONT, PREDICATES, UNKNOWN, index_of

FORMAT = "copasg-graph/1"
RELATIONS_AT_ONCE = 100_000

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class GraphObject:
    """An object has a `front` (a unit vector), has none, or has one that is not known (`front_known` is false).

    `bounds` are the lowest and highest corners of its axis-aligned box, where its place is known. An object that was
    found in a photo has a `box` (left, top, right and bottom, in the upright image's pixels) and the finder's `score`.
    """

    id: int
    name: str
    label: str
    front: Vector | None = None
    front_known: bool = True
    bounds: tuple[Vector, Vector] | None = None
    box: tuple[int, int, int, int] | None = None
    score: float | None = None

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        front, bounds, box = data.get("front"), data.get("bounds"), data.get("box")
        return cls(
            data["id"],
            data["name"],
            data["label"],
            None if front is None else tuple(front),
            data.get("front_known", True),
            None if bounds is None else (tuple(bounds[0]), tuple(bounds[1])),
            None if box is None else tuple(box),
            data.get("score"),
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None or name not in ("box", "score")}


def positions(objects: Sequence[GraphObject], ids: np.ndarray) -> np.ndarray:
    """The position in `objects` of each of an array of ids, or -1."""
    known = np.array([item.id for item in objects], np.int64)
    order = np.append(np.argsort(known), -1)
    found = order[np.searchsorted(known[order[:-1]], ids)]
    return np.where(np.append(known, -1)[found] == ids, found, -1)


class Relation(NamedTuple):
    """One relation; `subject` and `object` are ids, and `parameter` is in degrees or metres."""

    subject: int
    predicate: str
    object: int
    parameter: float
    score: float | None = None


@dataclass(frozen=True, eq=False)
class Relations:
    """Many relations as equal-length columns: ids, indices into `PREDICATES`, parameters and, if predicted, scores."""

    subject: np.ndarray
    predicate: np.ndarray
    object: np.ndarray
    parameter: np.ndarray
    score: np.ndarray | None = None

    @classmethod
    def from_array(cls, parameters: np.ndarray, ids: Sequence[int] | np.ndarray | None = None) -> Self:
        """The relations in an (N, N, 13) array indexed [subject, object, predicate]; `ids` default to positions."""
        holds = parameters >= 0
        holds[np.diag_indices(len(holds))] = False
        subject, object_, predicate = np.nonzero(holds)
        names = np.asarray(range(len(holds)) if ids is None else ids, np.int32)
        return cls(names[subject], predicate.astype(np.int8), names[object_], parameters[holds].astype(np.float32))

    @classmethod
    def from_dicts(cls, rows: Sequence[dict[str, Any]]) -> Self:
        return cls(
            np.array([row["subject"] for row in rows], np.int32),
            np.array([INDEX[row["predicate"]] for row in rows], np.int8),
            np.array([row["object"] for row in rows], np.int32),
            np.array([row["parameter"] for row in rows], np.float32),
            np.array([row["score"] for row in rows], np.float32) if rows and "score" in rows[0] else None,
        )

    def __len__(self) -> int:
        return len(self.subject)

    def __getitem__(self, keep: slice | np.ndarray) -> Self:
        return type(self)(**{name: column[keep] for name, column in vars(self).items() if column is not None})

    def __iter__(self) -> Iterator[Relation]:
        return (Relation(**row) for row in self.to_dicts())

    def to_dicts(self) -> list[dict[str, Any]]:
        # Rounding drops the digits that float32 invents (0.3 would read 0.30000001192).
        parameters = self.parameter.astype(float).round(5).tolist()
        columns = zip(self.subject.tolist(), self.predicate.tolist(), self.object.tolist(), parameters)
        rows = [{"subject": s, "predicate": PREDICATES[p], "object": o, "parameter": x} for s, p, o, x in columns]
        if self.score is not None:
            for row, score in zip(rows, self.score.tolist()):
                row["score"] = score
        return rows


@dataclass(frozen=True, eq=False)
class View:
    """The ids of the objects that a camera sees, and the `view_*` relations among them."""

    camera: Camera | None
    objects: tuple[int, ...]
    relations: Relations


@dataclass(frozen=True, eq=False, repr=False)
class SceneGraph:
    """Objects, the relations that no camera affects, and views.

    `up` and `unit` name the frame of the objects' and cameras' coordinates. Parameters are degrees and metres in
    every frame.
    """

    objects: tuple[GraphObject, ...]
    relations: Relations
    views: tuple[View, ...] = ()
    up: str = "z"
    unit: str = "m"

    def __repr__(self) -> str:
        return f"SceneGraph({len(self.objects)} objects, {len(self.relations)} relations, {len(self.views)} views)"

    def _repr_jpeg_(self) -> bytes:
        from copasg_datasets import drawing, notebooks

        return notebooks.jpeg_of(drawing.draw_graph(self, size=notebooks.SIZE))

    def to_array(self, view: int | None = None) -> np.ndarray:
        """(N, N, 13) float32 parameters, indexed [subject, object, predicate]: NaN is none, and negative unknown.

        With `view`, N covers that view's objects, in its order. Without, it covers all objects, and the `view_*`
        predicates are unknown.
        """
        objects, parts = self.objects, [self.relations]
        if view is not None:
            by_id = {item.id: item for item in objects}
            objects = tuple(by_id[id_] for id_ in self.views[view].objects)
            parts.append(self.views[view].relations)
        array = np.full((len(objects), len(objects), len(PREDICATES)), np.nan, np.float32)
        unknown = np.array([not item.front_known for item in objects], bool)[:, None] & NEEDS_FRONT
        array[:, unknown | (NEEDS_CAMERA & (view is None))] = UNKNOWN
        for part in parts:
            subject, object_ = positions(objects, part.subject), positions(objects, part.object)
            seen = (subject >= 0) & (object_ >= 0)
            array[subject[seen], object_[seen], part.predicate[seen]] = part.parameter[seen]
        array[np.diag_indices(len(objects))] = np.nan
        return array

    def find(
        self,
        subject: int | str | None = None,
        predicate: str | None = None,
        object: int | str | None = None,
        view: int | None = None,
    ) -> list[Relation]:
        """The relations that match; an object is given by id, name or label. `view_*` relations need a `view`."""
        if predicate is not None and NEEDS_CAMERA[index_of(predicate)] and view is None:
            raise InputError(f"{predicate} depends on a camera: pass the number of a view as `view`.")
        found: list[Relation] = []
        for part in [self.relations] if view is None else [self.relations, self.views[view].relations]:
            keep = np.isin(part.subject, self._ids(subject, view)) & np.isin(part.object, self._ids(object, view))
            if predicate is not None:
                keep &= part.predicate == INDEX[predicate]
            found += part[keep]
        return found

    def _ids(self, wanted: int | str | None, view: int | None) -> list[int]:
        ids = [item.id for item in self.objects if wanted is None or wanted in (item.id, item.name, item.label)]
        if wanted is not None and not ids:
            raise InputError(f"No object has the id, name or label {wanted!r}.")
        return ids if view is None else [id_ for id_ in ids if id_ in self.views[view].objects]

    def to_dict(self) -> dict[str, Any]:
        """The structure of `graph.json`."""
        return {
            "format": FORMAT,
            "up": self.up,
            "unit": self.unit,
            "objects": [item.to_dict() for item in self.objects],
            "relations": self.relations.to_dicts(),
            "views": [
                {
                    "camera": view.camera and view.camera.to_dict(),
                    "objects": list(view.objects),
                    "relations": view.relations.to_dicts(),
                }
                for view in self.views
            ],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        found = data.get("format") if isinstance(data, dict) else None
        if found != FORMAT:
            raise InputError(f"This version of copasg reads graphs of the format {FORMAT!r}, not {found!r}.")
        views = tuple(
            View(
                Camera.from_dict(view["camera"]) if view.get("camera") else None,
                tuple(view["objects"]),
                Relations.from_dicts(view["relations"]),
            )
            for view in data.get("views", ())
        )
        objects = tuple(GraphObject.from_dict(item) for item in data["objects"])
        graph = cls(objects, Relations.from_dicts(data["relations"]), views, data.get("up", "z"), data.get("unit", "m"))
        graph.check_ids()
        return graph

    def check_ids(self) -> None:
        """Raise `InputError` unless each id that the graph uses belongs to exactly one object."""
        ids = [item.id for item in self.objects]
        if len(set(ids)) < len(ids):
            raise InputError("Two objects of the graph have the same id.")
        parts = [self.relations, *(view.relations for view in self.views)]
        used = [ends for part in parts for ends in (part.subject, part.object)]
        for named in [*used, *(np.array(view.objects, int) for view in self.views)]:
            if (strangers := named[~np.isin(named, ids)]).size:
                raise InputError(f"The graph names the id {strangers[0]}, which no object has.")

    def to_json(self) -> bytes:
        """The contents of `graph.json`, in UTF-8."""
        return b"".join(self._json_pieces())

    def _json_pieces(self) -> Iterator[bytes]:
        """The file in pieces, since a dict for each of a building's relations would take gigabytes."""
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        rest = orjson.dumps(replace(self, relations=self.relations[:0]).to_dict(), option=options)
        # Inside a name, the quotes would be escaped.
        before, opening, after = rest.partition(b'"relations":[')
        yield before + opening
        for start in range(0, len(self.relations), RELATIONS_AT_ONCE):
            rows = self.relations[start : start + RELATIONS_AT_ONCE].to_dicts()
            yield (b"," if start else b"") + orjson.dumps(rows)[1:-1]
        yield after

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(self._json_pieces())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        data = read_json(path)
        try:
            return cls.from_dict(data)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not a whole scene graph: {error} is missing or of the wrong type.") from error
        except InputError:
            raise
        except (ValueError, OverflowError, AttributeError, IndexError) as error:
            raise InputError(f"{path} holds a value that no scene graph can: {error}.") from error
