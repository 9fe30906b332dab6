"""One image's masks and labels from a file of COCO instances or results."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json
from copasg_models.inputs import check_count


def read_coco(path: str | Path, image: str | Path, size: tuple[int, int]) -> tuple[list[np.ndarray], dict[int, str]]:
    """The (H, W) masks of the image with that file name and `size` (width, height), and their labels by position.

    Masks may be polygons or either kind of run lengths. Crowds, empty masks and scores under 0.5 are left out.
    """
    data = read_json(path)
    try:
        annotations = [item for item in _annotations_of(data, Path(image), size, path) if not item.get("iscrowd")]
        annotations = [item for item in annotations if item.get("score", 1) >= 0.5]
        check_count(len(annotations))
        if any(not item.get("segmentation") for item in annotations):
            raise InputError(f"{path} has objects with a box but no `segmentation`. The models need masks.")
        names = {item["id"]: item["name"] for item in data.get("categories", ())} if isinstance(data, dict) else {}
        found = [(_decode(item["segmentation"], size), names.get(item.get("category_id"))) for item in annotations]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a file of COCO instances: {error} is missing or of the wrong type.") from error
    found = [(mask, name) for mask, name in found if mask.any()]
    return [mask for mask, _ in found], {position: name for position, (_, name) in enumerate(found) if name}


def _annotations_of(data: Any, image: Path, size: tuple[int, int], path: str | Path) -> list[dict[str, Any]]:
    if isinstance(data, list):
        # Results name no files. COCO's own images are named by their ids.
        ids = {item["image_id"] for item in data}
        wanted = {id_ for id_ in ids if str(id_).lstrip("0") == image.stem.lstrip("0")}
        if ids and not wanted and (len(ids) > 1 or image.stem.isdecimal()):
            raise InputError(f"{path} holds no results for an image with the id {image.stem!r}.")
        return [item for item in data if item["image_id"] in (wanted or ids)]
    parts = {index: Path(item["file_name"].replace("\\", "/")) for index, item in enumerate(data["images"])}
    named = [index for index, name in parts.items() if name.stem == image.stem]
    if len(named) > 1:
        named = [index for index in named if image.resolve().parts[-len(parts[index].parts) :] == parts[index].parts]
    if len(named) != 1:
        raise InputError(f"{path} does not list exactly one image named {image.name}.")
    entry = data["images"][named[0]]
    if (entry.get("width", size[0]), entry.get("height", size[1])) != size:
        raise InputError(
            f"{path} is for {entry['width']}×{entry['height']}, but the upright image is {size[0]}×{size[1]}."
        )
    annotations = [item for item in data["annotations"] if item["image_id"] == entry["id"]]
    if any("segments_info" in item for item in annotations):
        raise InputError(
            f"{path} is COCO's panoptic format, which keeps its masks in a PNG. Pass that PNG as the masks."
        )
    return annotations


def _decode(segmentation: Any, size: tuple[int, int]) -> np.ndarray:
    width, height = size
    if isinstance(segmentation, list):
        polygons = [polygon for polygon in segmentation if len(polygon) >= 6]
        if not polygons:
            return np.zeros((height, width), bool)
        if not all(np.abs(polygon).max() < 4 * max(size) for polygon in polygons):
            raise InputError(f"A polygon lies far outside the image of {width}×{height}.")
        segmentation = rle.merge(rle.frPyObjects(polygons, height, width))
    elif list(segmentation["size"]) != [height, width]:
        raise InputError(f"A mask has the size {segmentation['size']}, but the upright image has {[height, width]}.")
    elif isinstance(segmentation["counts"], list):
        segmentation = rle.frPyObjects(segmentation, height, width)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return rle.decode(segmentation).view(bool)
    except ValueError as error:
        raise InputError(f"A mask's run lengths do not fit its size: {error}") from error
