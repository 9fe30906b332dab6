"""The tables of a PLY file. The libraries that keep custom properties are under the GPL, or fail on mixed polygons."""

import mmap
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing
from copasg_builders.sources.formats.text import as_utf8

_OLD_NAMES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_HEADER = re.compile(rb"ply\s(.*?)^end_header[ \t]*\r?\n", re.DOTALL | re.MULTILINE)

Table = dict[str, np.ndarray]
"""An element's properties by name. A list is flat, and its rows' lengths are under `NAME.sizes`."""


class _Property(NamedTuple):
    name: str
    dtype: np.dtype
    size_dtype: np.dtype | None


def read_tables(path: Path) -> dict[str, Table]:
    """The `vertex` and `face` elements, and whatever comes before them."""
    with path.open("rb") as file:
        # Mapped, so that a file past the limits is refused unread, and unused properties are never copied.
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data = mapped if mapped[:3] == b"ply" else as_utf8(mapped[:])
    header = _HEADER.match(data)
    if not header:
        raise damaged(path, "it is cut off, or it is not PLY")
    with parsing(path, "it is cut off, or it is not valid PLY"):
        text, elements = _elements(header[1])
        counts = {name: count for name, count, _ in elements}
        check_counts(path.name, triangles=counts.get("face", 0), vertices=counts.get("vertex", 0))
        # Text becomes one array of doubles, and is then read like a binary file in which every type is double.
        body = np.fromstring(data[header.end() :], sep=" ").view(np.uint8).data if text else memoryview(data)
        offset = 0 if text else header.end()
        tables: dict[str, Table] = {}
        for name, count, properties in elements:
            if "vertex" not in tables or "face" not in tables:
                tables[name], offset = _table(body, offset, count, properties)
    return tables


def _elements(header: bytes) -> tuple[bool, list[tuple[str, int, list[_Property]]]]:
    """Whether the body is text, and each element's name, row count and properties."""
    encoding = "ascii"
    elements: list[tuple[str, int, list[_Property]]] = []

    def dtype(name: str) -> np.dtype:
        stored = np.dtype(_OLD_NAMES.get(name, name)).newbyteorder(">" if encoding == "binary_big_endian" else "<")
        return np.dtype(float) if encoding == "ascii" else stored

    for line in header.decode("latin-1").splitlines():
        match line.split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, count]:
                elements.append((name, int(count), []))
            case ["property", "list", size, kind, name]:
                elements[-1][2].append(_Property(name, dtype(kind), dtype(size)))
            case ["property", kind, name]:
                elements[-1][2].append(_Property(name, dtype(kind), None))
    return encoding == "ascii", elements


def _table(body: memoryview, start: int, count: int, properties: list[_Property]) -> tuple[Table, int]:
    """Read runs of rows whose lists have equal lengths as records. Most files are one such run."""
    runs: list[np.ndarray] = []
    window = count
    while count > 0:
        record = _record(body, start, properties)
        fitting = (len(body) - start) // record.itemsize if record.itemsize else 0
        if not fitting:
            raise ValueError(f"{count:,} rows are missing")
        rows = np.frombuffer(body, record, min(count, fitting, window), start)
        for item in properties:
            if item.size_dtype is not None:
                differs = rows[f"{item.name}.sizes"] != rows[f"{item.name}.sizes"][0]
                rows = rows[: differs.argmax()] if differs.any() else rows
        runs.append(rows)
        # Looking only a little further than the last run keeps the work linear when lengths alternate.
        start, count, window = start + rows.nbytes, count - len(rows), 2 * len(rows) + 16
    names = runs[0].dtype.names or () if runs else ()
    if len(runs) == 1:
        return {name: runs[0][name].reshape(-1) for name in names}, start
    return {name: np.concatenate([rows[name].ravel() for rows in runs]) for name in names}, start


def _record(body: memoryview, offset: int, properties: list[_Property]) -> np.dtype:
    """The layout of the row at `offset`."""
    fields: list[tuple[str, np.dtype, tuple[int, ...]]] = []
    for name, dtype, size_dtype in properties:
        if size_dtype is None:
            fields.append((name, dtype, ()))
            offset += dtype.itemsize
        else:
            size = int(np.frombuffer(body, size_dtype, 1, offset)[0])
            fields += [(f"{name}.sizes", size_dtype, ()), (name, dtype, (size,))]
            offset += size_dtype.itemsize + size * dtype.itemsize
    return np.dtype(fields)
