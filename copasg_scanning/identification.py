"""Labels for a scene's nameless objects from their looks, size and place, and then fronts."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from copasg_builders.compiled import in_threads
from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.levelling import levelled
from copasg_builders.scene import Scene
from copasg_builders.sources.objects.fronts import with_estimated_fronts
from copasg_datasets.classes import is_structure
from copasg_models.inference.crop_naming import SIGLIP, load_namer
from copasg_scanning.extents import Extent, extent_of, originals
from copasg_scanning.guessing import NOUNS, SURE, WORDING, best_label, plain_noun, scale_of
from copasg_scanning.objects_file import is_unnamed
from copasg_scanning.portraits import Portrait, Studio
from copasg_scanning.structure import fills_opening, find_structure, floor_under, with_label

_PLAIN_TO_SEE = 0.8
"""Under this chance, an object is looked at from a second side."""
_PRIMITIVE = 100
"""The looks of a mesh with no more faces say nothing of its size: a rafter looks like a chopstick."""
_OVERHEAD = 1.7
_AT_ONCE = 8


def identify(scene: Scene, model: str | Path | None = None, progress: bool = True) -> Scene:
    """The scene, turned level, with labels for objects such as `Cube.012` and with fronts, both marked as estimated.

    What is unsure stays as it was. `model` is a SigLIP model's folder or Hub id.
    """
    return identify_with_portraits(scene, model, progress=progress)[0]


def identify_with_portraits(
    scene: Scene, model: str | Path | None = None, labelled: Container[str] = (), progress: bool = True
) -> tuple[Scene, Iterator[Portrait]]:
    """Also a picture of each object, which is rendered when it is asked for. The `labelled` names keep their labels."""
    scene = levelled(scene)
    extents, copied = [extent_of(item) for item in scene.objects], originals(scene.objects)
    nameless = [id_ for id_, item in enumerate(scene.objects) if is_unnamed(item, labelled)]
    looks = _Looks(model or SIGLIP, progress)

    def first_look(scale: float) -> tuple[_Setting, dict[int, list[int]]]:
        """The setting, and the ids of the copies of each mesh that is still nameless, by the first of them."""
        setting = _Setting(_with_labels(scene, find_structure(scene, extents, nameless, scale)), extents, scale)
        setting.scene = _with_labels(setting.scene, _labels_of_copies(setting.scene, copied, labelled))
        copies = defaultdict(list)
        for id_ in nameless:
            if is_unnamed(setting.scene.objects[id_], labelled):
                copies[copied[id_]].append(id_)
        looks.add(setting, [ids[0] for ids in copies.values()], 0, "Looking at objects")
        return setting, {ids[0]: ids for ids in copies.values()}

    setting, copies = first_look(1.0)
    nouns = {id_: item.label for id_, item in enumerate(scene.objects) if id_ not in nameless}
    nouns |= {id_: plain_noun(looks.logits(id_)) for id_ in copies if len(scene.objects[id_].faces) > _PRIMITIVE}
    if (scale := scale_of((noun, extents[id_].size) for id_, noun in nouns.items())) != 1:
        times = float(f"{scale:.1g}")
        logging.getLogger(__name__).warning("Things are about %g times their usual size. Check --unit.", times)
        # In a scene that is too large, all that is on a table seemed overhead, and was seen from below.
        looks.forget(filter(setting.is_overhead, copies))
        setting, copies = first_look(scale)

    def guess(id_: int) -> tuple[str, float]:
        # Of stacked chairs, the lowest stands where a chair does.
        heights = (height for copy in copies[id_] if (height := setting.elevation(copy)) is not None)
        in_wall = any(map(setting.in_wall, copies[id_]))
        return best_label(looks.logits(id_), extents[id_].size / scale, min(heights, default=None), in_wall)

    looks.add(setting, [id_ for id_ in copies if guess(id_)[1] < _PLAIN_TO_SEE], 1, "Looking again")
    guesses = {id_: guess(id_) for id_ in copies}
    labels = {
        copy: label for id_, (label, chance) in guesses.items() if label and chance >= SURE for copy in copies[id_]
    }
    return with_estimated_fronts(_with_labels(setting.scene, labels)), looks.portraits(setting)


class _Setting:
    """A scene whose walls and floors are known, at `scale` times life size."""

    def __init__(self, scene: Scene, extents: Sequence[Extent], scale: float) -> None:
        self.scene, self._extents, self._scale = scene, extents, scale
        self._floors = [extents[id_] for id_ in with_label(scene, "floor")]
        self._walls = Caster(scene, only=walls) if (walls := with_label(scene, "wall")) else None

    def elevation(self, id_: int) -> float | None:
        """Metres at life size from the floor to an object's base, if there is a floor."""
        floor = floor_under(self._extents[id_], self._floors)
        return floor and (self._extents[id_].bottom - floor.top) / self._scale

    def is_overhead(self, id_: int) -> bool:
        return (self.elevation(id_) or 0) > _OVERHEAD

    def in_wall(self, id_: int) -> bool:
        return self._walls is not None and fills_opening(self._extents[id_], self._walls, self._scale)

    def portrait(self, id_: int, rank: int = 0) -> Portrait:
        item = self.scene.objects[id_]
        walls = None if is_structure(item.label) else self._walls
        return Studio(item, self._extents[id_], walls, self.is_overhead(id_)).portrait(rank)


class _Looks:
    """The pictures that the model has seen, and what it made of them. It is loaded only if there are any."""

    def __init__(self, model: str | Path, progress: bool) -> None:
        self._model, self._progress = model, progress
        self._logits: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        self._portraits: dict[int, Portrait] = {}

    def add(self, setting: _Setting, ids: Sequence[int], rank: int, title: str) -> None:
        """Look at those objects from their side of this `rank` that have not been seen from it."""
        if not (ids := [id_ for id_ in ids if rank not in self._logits[id_]]):
            return
        namer = load_namer(self._model)
        rendered = zip(ids, in_threads(lambda id_: setting.portrait(id_, rank), ids))
        with tqdm(desc=title, total=len(ids), leave=False, disable=not self._progress) as bar:
            while batch := dict(islice(rendered, _AT_ONCE)):
                for id_, logits in zip(batch, namer.scores([seen.image for seen in batch.values()], NOUNS, WORDING)):
                    self._logits[id_][rank] = logits
                    self._portraits.setdefault(id_, batch[id_])
                bar.update(len(batch))

    def forget(self, ids: Iterable[int]) -> None:
        for id_ in ids:
            del self._logits[id_], self._portraits[id_]

    def logits(self, id_: int) -> np.ndarray:
        return np.mean(list(self._logits[id_].values()), axis=0)

    def portraits(self, setting: _Setting) -> Iterator[Portrait]:
        ids = range(len(setting.scene.objects))
        rendered = in_threads(lambda id_: self._portraits.get(id_) or setting.portrait(id_), ids)
        yield from tqdm(rendered, "Drawing the sheet", len(ids), leave=False, disable=not self._progress, delay=1)


def _labels_of_copies(scene: Scene, copied: Sequence[int], labelled: Container[str]) -> dict[int, str]:
    """For each nameless copy of a named thing, that label. A ceiling may be a copy of the floor, so those give none."""
    named = {id_: item.label for id_, item in enumerate(scene.objects) if not is_unnamed(item, labelled)}
    known = {copied[id_]: label for id_, label in named.items() if not is_structure(label)}
    return {id_: known[first] for id_, first in enumerate(copied) if first in known and id_ not in named}


def _with_labels(scene: Scene, labels: dict[int, str]) -> Scene:
    objects = list(scene.objects)
    for id_, label in labels.items():
        objects[id_] = replace(
            objects[id_], label=label, estimated=tuple(dict.fromkeys(["label", *objects[id_].estimated]))
        )
    return replace(scene, objects=tuple(objects))
