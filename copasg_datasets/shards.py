"""Arrow shards, and a split as a memory-mapped `datasets.Dataset`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import datasets
import pyarrow as pa
from datasets.table import ConcatenationTable, MemoryMappedTable

from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json, replacing
from copasg_datasets.layout import RECORD, digest, is_whole, scene_folders
from copasg_datasets.predicates import Thresholds
from copasg_datasets.rows import Row, thresholded_columns
from copasg_datasets.schema import FEATURES, THRESHOLDED_COLUMNS, as_stored

# Each batch of an open split costs memory and time, and streaming holds a whole batch.
ROWS_PER_BATCH = 32


def encode_shard(rows: Iterable[Row], features: datasets.Features) -> pa.Buffer:
    """An Arrow stream. It is not compressed, because a compressed one cannot be memory-mapped."""
    sink, schema, rows = pa.BufferOutputStream(), as_stored(features).arrow_schema, iter(rows)
    with pa.ipc.new_stream(sink, schema) as writer:
        while batch := list(islice(rows, ROWS_PER_BATCH)):
            writer.write_batch(pa.RecordBatch.from_pylist(batch, schema))
    return sink.getvalue()


def read_batches(scene: Path, config: str = "default") -> Iterator[pa.RecordBatch]:
    """One scene's rows, memory-mapped."""
    yield from pa.ipc.open_stream(pa.memory_map(str(scene / f"{config}.arrow")))


def open_split(
    folder: str | Path,
    split: str = "train",
    config: str = "default",
    thresholds: Thresholds | None = None,
    cache_dir: str | Path | None = None,
) -> datasets.Dataset:
    """A split, mapped into memory from the folder's own shards, where `load_dataset` would copy them to its cache.

    With `thresholds` it is the thresholded variant, whose `relations` and `ignored` alone are written to `cache_dir`
    (by default the cache of `datasets`).
    """
    if config not in FEATURES:
        raise InputError(f"There is no config {config!r}. The configs are: {', '.join(FEATURES)}.")
    if thresholds and config != "default":
        raise InputError("Only the config 'default' has a thresholded variant.")
    blocks, digests = [], []
    for scene in scene_folders(folder, split):
        record, shard = read_json(scene / RECORD), scene / f"{config}.arrow"
        if not is_whole(scene, record):
            raise InputError(f"{scene} is damaged. Run the same `copasg build` again to rebuild that scene.")
        table = MemoryMappedTable.from_file(str(shard))
        digests.append(digest(record["digest"], config, repr(thresholds)))
        if thresholds:
            cached = Path(cache_dir or datasets.config.HF_DATASETS_CACHE, "copasg-thresholded", f"{digests[-1]}.arrow")
            blocks.append([table.drop(["relations"]), _thresholded(scene, thresholds, cached)])
        else:
            blocks.append([table])
    features = datasets.Features({**FEATURES[config], **(THRESHOLDED_COLUMNS if thresholds else {})})
    return datasets.Dataset(
        ConcatenationTable.from_blocks(blocks),
        datasets.DatasetInfo(features=as_stored(features), config_name=config),
        datasets.NamedSplit(split),
        fingerprint=digest(digests),
    )


def _thresholded(scene: Path, thresholds: Thresholds, cached: Path) -> MemoryMappedTable:
    if not cached.exists():
        rows = (row for batch in read_batches(scene) for row in thresholded_columns(batch, thresholds))
        cached.parent.mkdir(parents=True, exist_ok=True)
        with replacing(cached) as draft:
            draft.write_bytes(encode_shard(rows, THRESHOLDED_COLUMNS))
    return MemoryMappedTable.from_file(str(cached))
