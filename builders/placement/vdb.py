"""Regions and proto-relations as OpenVDB grids of 1 cm voxels, placed in the axes and unit of the scene's file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from copasg_builders.geometry.resolution import PITCH
from copasg_builders.placement.centred_scene import CentredScene
from copasg_builders.placement.grids import EMPTY, Block, field_blocks, scattered
from copasg_builders.placement.regions import Region
from copasg_builders.placement.sets import Term, wanted_terms
from copasg_builders.placement.space import ProtoRelation, Space
from copasg_builders.placement.vdb_process import Call, openvdb
from copasg_datasets.errors import InputError
from copasg_datasets.files import replacing
from copasg_datasets.predicates import INDEX, KINDS, TABLE, Thresholds

FORMAT = "copasg-vdb/1"

_UNITS = {"angle": "degrees", "distance": "metres", "flag": "none"}


def write_vdb(subject: Region | ProtoRelation, path: str | Path) -> None:
    """Write a proto-relation as one whole field for each anchor; or a region, with its terms' values inside it."""
    space = subject.space
    with openvdb() as call:
        if isinstance(subject, ProtoRelation):
            for term in subject.terms:
                _send_term(call, space, term, _whole(space, term))
            return _write(call, space, path, {})
        inside = list(scattered(((voxels, np.ones(len(voxels))) for voxels in subject.voxels()), empty=0))
        _send_grid(call, space, "region", 0.0, {"class": "fog volume"}, inside)
        masks = {tuple(first): block > 0 for first, block in inside}
        for term in {(term.anchor, term.predicate): term for term in wanted_terms(subject.points_set)}.values():
            _send_term(call, space, term, _masked(_whole(space, term), masks))
        _write(call, space, path, {"request": subject.points_set.text})


def write_scene_vdb(space: Space, folder: Path, progress: bool = False) -> None:
    """Write `ID.vdb` for each object that has none yet: each field that needs no camera, as far as a label reaches."""
    limits, objects = Thresholds(), space.scene.objects
    reach = {"angle": limits.angle[1], "distance": limits.distance[1], "flag": None}
    folder.mkdir(parents=True, exist_ok=True)
    missing = [id_ for id_ in range(len(objects)) if not (folder / f"{id_}.vdb").exists()]
    with openvdb() as call:
        for id_ in tqdm(missing, "Writing fields", leave=False, disable=not progress, unit="object"):
            for predicate in TABLE:
                try:
                    term = next(wanted_terms(space.proto(predicate.name, id_).within(reach[predicate.kind]).points_set))
                except InputError:  # The predicate needs a camera or a front, or nothing is on this.
                    continue
                _send_term(call, space, term, _whole(space, term))
            _write(call, space, folder / f"{id_}.vdb", {})


def read_vdb(path: str | Path, points: ArrayLike = ()) -> dict[str, Any]:
    """A file's `metadata` and `grids`; for each, its `metadata`, `voxel_size`, active `voxels` and (P,) `values`.

    The values are those of the voxels that hold (P, 3) `points`, and NaN where a voxel is not active.
    """
    with openvdb() as call:
        found = call("read", str(path), np.reshape(points, (-1, 3)).tolist())
    for grid in found["grids"].values():
        grid["values"] = np.array(grid["values"], float)
    return found


def _whole(space: CentredScene, term: Term) -> Iterator[Block]:
    return field_blocks(term, space.lattice, space.scene.objects[term.anchor].bounds - space.origin)


def _masked(blocks: Iterable[Block], masks: dict[tuple[int, ...], np.ndarray]) -> Iterator[Block]:
    for first, block in blocks:
        if (mask := masks.get(tuple(first))) is not None:
            yield first, np.where(mask[tuple(map(slice, block.shape))], block, EMPTY)


def _send_term(call: Call, space: CentredScene, term: Term, blocks: Iterable[Block]) -> None:
    anchor = space.scene.objects[term.anchor]
    metadata = {
        "predicate": term.predicate,
        "anchor_id": int(term.anchor),
        "anchor_name": anchor.name,
        "anchor_label": anchor.label,
        "unit": _UNITS[KINDS[INDEX[term.predicate]]],
        "limit": float(min(term.limit, EMPTY)),
    }
    _send_grid(call, space, f"{term.predicate}_{term.anchor}", EMPTY, metadata, blocks)


def _send_grid(
    call: Call, space: CentredScene, name: str, empty: float, metadata: dict, blocks: Iterable[Block]
) -> None:
    matrix = np.eye(4)
    matrix[:3, :3] = space.scene.frame.to_file(np.eye(3) * PITCH)
    matrix[3, :3] = space.in_file(space.lattice.centres(np.zeros(3)))
    call("start_grid", name, float(empty), matrix.tolist(), metadata)
    for first, block in blocks:
        call("add_block", first.tolist(), block.shape, bytearray(np.ascontiguousarray(block, np.float32).data))


def _write(call: Call, space: CentredScene, path: str | Path, metadata: dict[str, str]) -> None:
    scene = space.scene
    about = {"format": FORMAT, "scene": scene.name, "up": scene.frame.up, "unit": scene.frame.unit, **metadata}
    with replacing(path) as draft:
        call("write", str(draft), about)
