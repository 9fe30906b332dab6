"""The `datasets` builder of a built folder. It reads images in place, and adds the thresholded variant."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.table import MemoryMappedTable, table_cast
from fsspec.core import url_to_fs

from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json, replacing
from copasg_datasets.predicates import Thresholds
from copasg_datasets.storage.layout import RECORD, digest, scene_folders, split_names
from copasg_datasets.storage.rows import thresholded_columns
from copasg_datasets.storage.schema import FEATURES, THRESHOLDED_COLUMNS, as_stored
from copasg_datasets.storage.shards import join_blocks, map_shard


@dataclass
class CopaSGConfig(datasets.BuilderConfig):
    """`angle` (degrees) and `distance` (metres) are the limits of `thresholded`: positive up to, and negative past."""

    angle: tuple[float, float] = Thresholds.angle
    distance: tuple[float, float] = Thresholds.distance


class CopaSG(datasets.ArrowBasedBuilder):
    """For example `CopaSG(data_dir="copasg", config_name="thresholded", angle=(5, 15)).as_dataset("train")`.

    In `thresholded`, `relations` holds the positive labels and `ignored` the ignored ones; all else is negative.
    """

    BUILDER_CONFIG_CLASS = CopaSGConfig
    BUILDER_CONFIGS = [CopaSGConfig(name) for name in ("default", "thresholded", "scenes")]  # noqa: RUF012
    DEFAULT_CONFIG_NAME = "default"

    def __init__(self, data_dir: str | Path = "copasg", config_name: str | None = None, **options: Any) -> None:
        # Limits ask for the variant that uses them; on another config they would silently do nothing.
        has_limits = "angle" in options or "distance" in options
        config_name = config_name or ("thresholded" if has_limits else "default")
        if has_limits and config_name != "thresholded":
            raise ValueError(f"Limits belong to the config 'thresholded', not {config_name!r}.")
        split_names(data_dir)
        super().__init__(data_dir=str(Path(data_dir).resolve()), config_name=config_name, **options)

    @property
    def _stored_config(self) -> str:
        return "scenes" if self.config.name == "scenes" else "default"

    @property
    def _thresholds(self) -> Thresholds | None:
        return Thresholds(self.config.angle, self.config.distance) if self.config.name == "thresholded" else None

    def _info(self) -> datasets.DatasetInfo:
        features = {**FEATURES[self._stored_config], **(THRESHOLDED_COLUMNS if self._thresholds else {})}
        splits = datasets.SplitDict()
        for name in split_names(self.config.data_dir):
            records = [read_json(scene / RECORD) for scene in scene_folders(self.config.data_dir, name)]
            views = sum(record["statistics"]["views"] for record in records)
            splits.add(datasets.SplitInfo(name, num_examples=len(records) if self.config.name == "scenes" else views))
        return datasets.DatasetInfo(features=datasets.Features(features), splits=splits)

    def download_and_prepare(self, output_dir: str | Path | None = None, **options: Any) -> None:
        """Only needed to write a copy into a new or empty `output_dir`, for example with `file_format="parquet"`."""
        if output_dir is None:
            return
        # `datasets` would keep an earlier copy, however stale, and delete any other folder with all that is in it.
        system, path = url_to_fs(str(output_dir), **(options.get("storage_options") or {}))
        if system.exists(path) and system.ls(path):
            raise InputError(f"{output_dir} already exists and is not an empty folder. Name a new one for the copy.")
        self.info = self._info()
        super().download_and_prepare(str(output_dir), **options)

    def as_dataset(self, split: Any = None, in_memory: bool = False) -> Any:
        """One split, which may be sliced or joined (`"train[:10%]+test"`), a list of them, or by default all."""
        names = split_names(self.config.data_dir)
        if split is None:
            return datasets.DatasetDict({name: self.as_dataset(name, in_memory) for name in names})
        if isinstance(split, list | tuple):
            return [self.as_dataset(item, in_memory) for item in split]
        instruction = datasets.ReadInstruction.from_spec("+".join(names) if str(split) == "all" else str(split))
        lengths = {name: info.num_examples for name, info in self._info().splits.items()}
        parts = []
        for part in instruction.to_absolute(lengths):
            whole = self._open(part.splitname)
            rows = range(len(whole))[part.from_ : part.to]
            parts.append(whole if len(rows) == len(whole) else whole.select(rows))
        dataset = parts[0] if len(parts) == 1 else datasets.concatenate_datasets(parts)
        return dataset.flatten_indices(keep_in_memory=True) if in_memory else dataset

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        folder = self.config.data_dir
        return [datasets.SplitGenerator(name, {"scenes": scene_folders(folder, name)}) for name in split_names(folder)]

    def _generate_tables(self, scenes: list[Path]) -> Iterator[tuple[str, pa.Table]]:
        for scene in scenes:
            shard, _ = map_shard(scene, self._stored_config)
            for index, batch in enumerate(shard.to_batches()):
                yield f"{scene.name}-{index}", self._typed(batch)

    def _typed(self, batch: pa.RecordBatch) -> pa.Table:
        """Stored rows with this config's features."""
        columns = dict(zip(batch.schema.names, batch.columns))
        if thresholds := self._thresholds:
            rows = list(thresholded_columns(batch, thresholds))
            labels = pa.RecordBatch.from_pylist(rows, as_stored(THRESHOLDED_COLUMNS).arrow_schema)
            columns.update(zip(labels.schema.names, labels.columns))
        return table_cast(pa.table(columns), self.info.features.arrow_schema)

    def _open(self, split: str) -> datasets.Dataset:
        """Columns from `relations` on differ from what is stored, and go to the cache. Images come before them."""
        names = list(self.info.features)
        changed = names[names.index("relations") :]
        blocks, keys = [], []
        for scene in scene_folders(self.config.data_dir, split):
            shard, key = map_shard(scene, self._stored_config)
            keys.append(digest(key, repr(self._thresholds)))
            cached = Path(self._cache_dir_root, "copasg-relations", f"{keys[-1]}.arrow")
            if not cached.exists():
                table = pa.concat_tables(self._typed(batch).select(changed) for batch in shard.to_batches())
                cached.parent.mkdir(parents=True, exist_ok=True)
                with replacing(cached) as draft, pa.ipc.new_stream(str(draft), table.schema) as writer:
                    writer.write_table(table)
            kept = shard.drop([name for name in changed if name in shard.column_names])
            blocks.append([kept, MemoryMappedTable.from_file(str(cached))])
        return join_blocks(blocks, self.info.features, split, keys)
