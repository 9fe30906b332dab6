"""Stepping through a dataset's views. Only the scene that is asked for is opened, however many there are."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from copasg_datasets.arrays import Row
from copasg_datasets.classes import is_structure
from copasg_datasets.errors import InputError
from copasg_datasets.storage.layout import scene_folders, split_names
from copasg_datasets.storage.shards import map_shard


class Browser:
    """A dataset's folder. A scene is named by its split and its position in it, and a view by its position in that."""

    def __init__(self, folder: str | Path) -> None:
        self.folder, self.splits = Path(folder), split_names(folder)
        if not self.splits:
            raise InputError(f"{folder} has no scenes yet.")
        self._folders = cache(lambda split: scene_folders(folder, split))
        self._table = lru_cache(4)(self._open)

    def scene_count(self, split: str) -> int:
        return len(self._folders(split))

    def view_count(self, split: str, scene: int) -> int:
        return self._table(split, scene, "default").num_rows

    def row(self, split: str, scene: int, view: int) -> Row:
        """A row of the default config, with its images still encoded and its relations as arrays."""
        if not 0 <= view < self.view_count(split, scene):
            raise InputError(f"Scene {scene} of the split {split} has no view {view}.")
        return _row(self._table(split, scene, "default"), view)

    def scene_row(self, split: str, scene: int) -> Row:
        """A row of the config `scenes`."""
        return _row(self._table(split, scene, "scenes"), 0)

    def step(self, split: str, scene: int, view: int, forward: bool) -> tuple[int, int]:
        """The scene and the view that come next, or before. The last of a split is followed by its first."""
        view += 1 if forward else -1
        if 0 <= view < self.view_count(split, scene):
            return scene, view
        scene = (scene + (1 if forward else -1)) % self.scene_count(split)
        return scene, 0 if forward else max(self.view_count(split, scene) - 1, 0)

    def richest_view(self, split: str, scene: int) -> int:
        """The view of a scene with the most kinds of objects that are large enough to make out."""
        objects = self._table(split, scene, "default")["objects"].combine_chunks()
        richness = [
            sum(area**0.25 for label, area in zip(labels, areas) if not is_structure(label)) * len(set(labels))
            for labels, areas in zip(objects.field("label").to_pylist(), objects.field("area").to_pylist())
        ]
        return int(np.argmax(richness)) if richness else 0

    def _open(self, split: str, scene: int, config: str) -> pa.Table:
        if not 0 <= scene < self.scene_count(split):
            raise InputError(f"The split {split} has no scene {scene}.")
        return map_shard(self._folders(split)[scene], config)[0].table


def _row(table: pa.Table, index: int) -> dict[str, Any]:
    """Turning tens of thousands of relations into Python's numbers would take longer than drawing them."""
    row = {name: table[name][index].as_py() for name in table.column_names if name not in ("relations", "views")}
    return row | {"relations": {name: column.values.to_numpy() for name, column in table["relations"][index].items()}}
