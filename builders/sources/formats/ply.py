"""PLY meshes whose faces or vertices carry instance ids, with the label files of Replica, ScanNet and their kin."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.appearance import linear
from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing
from copasg_builders.sources.formats.ply_data import Table, read_tables
from copasg_builders.sources.formats.polygons import Indexed, polygon_meshes
from copasg_builders.sources.nodes import Contents, Mesh, Node
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json

_ID_PROPERTIES = ("objectid", "instanceid", "instance", "instancelabel", "objid", "segmentid")
_UNLABELLED = -1


def read_ply(path: Path) -> Contents:
    """One object for each instance id, or a single object where there are none."""
    tables = read_tables(path)
    vertex, face = tables.get("vertex", {}), tables.get("face", {})
    key = next((key for key in ("vertex_indices", "vertex_index") if f"{key}.sizes" in face), None)
    if key is None or not {"x", "y", "z"} <= set(vertex):
        return Contents([])
    vertices = np.column_stack([vertex[axis] for axis in "xyz"])
    corners, sizes = face[key].astype(np.int32, copy=False), face[f"{key}.sizes"].astype(np.int32)
    if sizes.min() < 1 or not Indexed(vertices, corners).fits(len(corners)):
        raise damaged(path, "a face refers to a vertex that does not exist")
    with parsing(path, "the label files beside it are not in Replica's or ScanNet's form"):
        ids, labels = _instances(path, vertex, face, corners, sizes)
    colors, normals = _colors(vertex), _columns(vertex, ("nx", "ny", "nz"))

    def meshes(rows: np.ndarray, sizes: np.ndarray) -> list[Mesh]:
        shades, smooth = (None if values is None else Indexed(values, rows) for values in (colors, normals))
        return polygon_meshes(Indexed(vertices, rows), sizes, colors=shades, normals=smooth)

    if ids is None:
        return Contents([Node("", meshes=meshes(corners, sizes))])
    order = np.argsort(ids, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)
    check_counts(path.name, objects=len(groups))
    starts = np.cumsum(sizes) - sizes
    sizes_alike = sizes.min() == sizes.max()
    roots = []
    for polygons in groups:
        own = sizes[polygons]
        if sizes_alike:
            rows = corners.reshape(len(sizes), -1).take(polygons, axis=0).ravel()
        else:
            rows = corners[np.repeat(starts[polygons] - (np.cumsum(own) - own), own) + np.arange(own.sum())]
        id_ = int(ids[polygons[0]])
        label = labels.get(id_)
        name = f"{label or 'object'}_{id_}" if id_ != _UNLABELLED else "unlabelled" if len(groups) > 1 else ""
        roots.append(Node(name, meshes=meshes(rows, own), label=label))
    return Contents(roots)


def _instances(
    path: Path, vertex: Table, face: Table, corners: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray | None, dict[int, str]]:
    """Each polygon's instance id, if there are any, and the labels of the ids."""
    # Replica numbers the instances of its two segmentations differently.
    kinds = "info_preseg_semantic" if "preseg" in path.name.lower() else "info_semantic"
    annotation = next(_beside(path, f"aggregation|segments_anno|semseg|{kinds}"), {})
    groups = [(int(group.get("objectId", group.get("id"))), group) for group in annotation.get("segGroups", [])]
    labels = {id_: str(group["label"]) for id_, group in groups}
    labels |= {int(entry["id"]): str(entry["class_name"]) for entry in annotation.get("objects", [])}
    if (ids := _ids(face)) is not None:
        return ids, labels
    ids = _ids(vertex)
    if ids is None and groups:
        choices = (file.get("segIndices", []) for file in _beside(path, "v?segs|segments"))
        segments = next((choice for choice in choices if len(choice) == len(vertex["x"])), None)
        if segments is None:
            raise InputError(f"{path} needs the segs.json that has one segment for each of its vertices, beside it.")
        owners = {segment: id_ for id_, group in groups for segment in group["segments"]}
        ids = np.array([owners.get(segment, _UNLABELLED) for segment in segments])
    if ids is None and ("label" in vertex or "label" in face):
        raise InputError(
            f"{path} has a 'label' property, which usually holds classes, but no instance ids.\n"
            "Put ScanNet's aggregation.json and segs.json beside it or, if these are instances, call them object_id."
        )
    if ids is None:
        return None, labels
    # A polygon on a border goes to the id that most of its first three corners have.
    starts = np.cumsum(sizes) - sizes
    first, second, third = (ids[corners[starts + np.minimum(step, sizes - 1)]] for step in range(3))
    return np.where(second == third, second, first), labels


def _ids(table: Table) -> np.ndarray | None:
    columns = {name.lower().replace("_", ""): values for name, values in table.items()}
    ids = next((columns[name] for name in _ID_PROPERTIES if name in columns), None)
    return None if ids is None else np.maximum(ids.astype(np.int64), _UNLABELLED)


def _beside(path: Path, kinds: str) -> Iterator[dict[str, Any]]:
    """The label files `SCAN.KIND.json` and `KIND.json` that may serve a mesh, best first. `kinds` is a pattern.

    The scan `room1` has the meshes `room1.ply` and `room1_semantic.ply`, but not `room10.ply` or `room1_2.ply`.
    """
    # ScanNet puts its segmenter's threshold, 0.010000, after the mesh's name.
    pattern = re.compile(rf"(?:(.+?)(?:\.0\.\d+)?[\W_])?(?:{kinds})(?:\..*)?\.json")
    mesh, ranked = path.name.lower(), []
    for file in path.parent.iterdir():
        if match := pattern.fullmatch(file.name.lower()):
            name = match[1] or ""
            scan = name.partition("_vh_clean")[0]
            if not scan or re.match(rf"{re.escape(scan)}[\W_]+[^\W\d_]", mesh):
                # Of one ScanNet scan's files, the mesh's own come first, and those of its other meshes last.
                ranked.append((-len(scan), not mesh.startswith(f"{name}."), len(name), file))
    return (read_json(file) for *_, file in sorted(ranked))


def _columns(table: Table, names: tuple[str, ...]) -> np.ndarray | None:
    return np.column_stack([table[name] for name in names]).astype(np.float32) if set(names) <= set(table) else None


def _colors(vertex: Table) -> np.ndarray | None:
    colors = _columns(vertex, ("red", "green", "blue"))
    if colors is not None and vertex["red"].dtype == np.uint8:
        return linear(np.arange(256, dtype=np.float32) / 255)[colors.astype(np.uint8)]
    return None if colors is None else linear(colors / 255 if colors.max() > 1 else colors)
