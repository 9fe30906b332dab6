"""The objects of one image, whether given or found, and the id image in which found ones are saved."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin
from scipy import ndimage

from copasg_datasets.errors import InputError
from copasg_models.inference.coco import read_coco
from copasg_models.modeling.inputs import read_masks

_FOUND = "copasg-found-masks/1"


class Objects(NamedTuple):
    """(H, W) `positions` hold each object's position plus one, and (N,) `ids` its id.

    `labels` and `scores` are by id, where known. `shared_ids` tells whether other views may use the same ids.
    """

    positions: np.ndarray
    ids: np.ndarray
    labels: Mapping[int, str]
    scores: Mapping[int, float | None]
    shared_ids: bool

    def boxes(self, size: tuple[int, int]) -> list[tuple[int, int, int, int]]:
        """Each mask's left, top, right and bottom edge in an image of `size` (width, height)."""
        extents = ndimage.find_objects(self.positions, len(self.ids))
        corners = [[(columns.start, rows.start), (columns.stop, rows.stop)] for rows, columns in extents]
        scaled = np.reshape(corners, (-1, 2, 2)) * np.divide(size, self.positions.shape[::-1])
        return [tuple(box) for box in np.rint(scaled).astype(int).reshape(-1, 4).tolist()]


def read_objects(masks: Any, image: Any, size: tuple[int, int], working_size: tuple[int, int]) -> Objects:
    """The objects in `masks`, as `read_masks` takes them or as COCO JSON, of an `image` of `size` (width, height)."""
    is_file = isinstance(masks, str | PathLike)
    if is_file and Path(masks).suffix.lower() == ".json":
        if not isinstance(image, str | PathLike):
            raise InputError("COCO's masks are looked up by the image's file name, so pass the image as a path.")
        return _from_coco(masks, image, size, working_size)
    are_ours = is_file and were_found(masks)
    positions, ids = read_masks(masks, size, working_size, exact=are_ours)
    # Only a stack of masks has the id 0. Its ids are positions, which shift when an object is out of sight.
    return Objects(positions, ids, {}, {}, shared_ids=not are_ours and 0 not in ids)


def save_found(positions: np.ndarray, size: tuple[int, int], path: str | Path) -> None:
    """Write found objects, whose ids are their (H, W) `positions`, as an id image of `size`."""
    note = PngImagePlugin.PngInfo()
    note.add_text("format", _FOUND)
    image = Image.fromarray(positions.astype(np.min_scalar_type(positions.max())))
    image.resize(size, Image.Resampling.NEAREST).save(path, "PNG", pnginfo=note, compress_level=1)


def were_found(path: str | PathLike) -> bool:
    """Whether `save_found` wrote this file."""
    # The note follows the header. Looking for it there leaves a faulty file to the reader's own messages.
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return _FOUND.encode() in file.read(100)


def _from_coco(path: Any, image: Any, size: tuple[int, int], working_size: tuple[int, int]) -> Objects:
    instances = read_coco(path, image, size, working_size)
    positions, ids = read_masks([item.mask for item in instances], working_size, working_size)
    tracks = [item.track for item in instances]
    if is_tracked := None not in tracks and len(set(tracks)) == len(tracks):
        ids = np.array(tracks, np.int64)
    by_id = dict(zip(ids.tolist(), instances))
    labels = {id_: item.label for id_, item in by_id.items() if item.label}
    return Objects(positions, ids, labels, {id_: item.score for id_, item in by_id.items()}, is_tracked)
