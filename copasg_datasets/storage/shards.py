"""Arrow shards, and a split as a memory-mapped `datasets.Dataset`."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import datasets
import pyarrow as pa
from datasets.table import ConcatenationTable, MemoryMappedTable

from copasg_datasets.arrays import Row
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json
from copasg_datasets.storage.layout import RECORD, digest, is_whole, scene_folders
from copasg_datasets.storage.schema import FEATURES, as_stored

# Each batch of an open split costs memory and time, and streaming holds a whole batch.
ROWS_PER_BATCH = 32


def encode_shard(rows: Iterable[Row], features: datasets.Features) -> pa.Buffer:
    """An Arrow stream. It is not compressed, because a compressed one cannot be memory-mapped."""
    sink, schema, rows = pa.BufferOutputStream(), as_stored(features).arrow_schema, iter(rows)
    with pa.ipc.new_stream(sink, schema) as writer:
        while batch := list(islice(rows, ROWS_PER_BATCH)):
            writer.write_batch(pa.RecordBatch.from_pylist(batch, schema))
    return sink.getvalue()


def open_split(folder: str | Path, split: str = "train", config: str = "default") -> datasets.Dataset:
    """A split, mapped into memory from the folder's own shards, where `load_dataset` would copy them to its cache.

    The rows are the same, but `predicate` is typed as it is stored: an int8 index into `PREDICATES`.
    """
    if config not in FEATURES:
        raise InputError(f"There is no config {config!r}. The configs are: {', '.join(FEATURES)}.")
    shards = [map_shard(scene, config) for scene in scene_folders(folder, split)]
    return join_blocks([[table] for table, _ in shards], as_stored(FEATURES[config]), split, [key for _, key in shards])


def map_shard(scene: Path, config: str) -> tuple[MemoryMappedTable, str]:
    """One scene's rows, and a hash of them."""
    record = read_json(scene / RECORD)
    if not is_whole(scene, record):
        raise InputError(f"{scene} is damaged. Run the same `copasg build` again to rebuild that scene.")
    return MemoryMappedTable.from_file(str(scene / f"{config}.arrow")), digest(record["digest"], config)


def join_blocks(
    blocks: list[list[MemoryMappedTable]], features: datasets.Features, split: str, keys: list[str]
) -> datasets.Dataset:
    """A dataset from each scene's groups of columns. The scenes' `keys` tell `map` when its cache is stale."""
    table, info = ConcatenationTable.from_blocks(blocks), datasets.DatasetInfo(features=features)
    return datasets.Dataset(table, info, datasets.NamedSplit(split), fingerprint=digest(keys))
