"""From a dataset's rows to what a model trains on: its inputs, perhaps varied, and their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter

from copasg_datasets.arrays import arrays_from_table
from copasg_datasets.camera import UP, Camera
from copasg_datasets.predicates import PREDICATES
from copasg_datasets.storage.layout import digest, scene_folders
from copasg_datasets.storage.meshes import unpack_meshes
from copasg_datasets.storage.shards import map_shard
from copasg_models.modeling.descriptors import pixels_of
from copasg_models.modeling.inputs import read_depth, read_image, resample
from copasg_models.modeling.modeling_copasg import MIRRORED, swapped

FOOTPRINT_CORNERS = 16
NO_RELATION = -2
"""Stands for NaN in a label, where -1 is an unknown relation."""
_SHAPES = (3 / 4, 3 / 4, 1, 3 / 2, 3 / 2, 16 / 9, 4 / 3)
"""Widths over heights of users' photos."""


@dataclass(frozen=True)
class Variation:
    """How a training view differs from its row. It may be mirrored; a `seed` crops it and degrades its picture."""

    mirrored: bool = False
    seed: int | None = None


class Example:
    """One view of a dataset, decoded only as far as it is asked for."""

    def __init__(self, row: dict[str, Any], parameters: np.ndarray, variation: Variation) -> None:
        self.row, self.parameters, self.variation = row, parameters, variation
        self.camera = Camera.from_dict(row["camera"])
        width, height = self.camera.width, self.camera.height
        self.margins = (0, 0)
        if variation.seed is not None:
            shape = np.random.default_rng(variation.seed).choice(_SHAPES)
            self.margins = max(0, round(width - height * shape) // 2), max(0, round(height - width / shape) // 2)

    def pixels(self, column: str) -> np.ndarray:
        image = Image.open(BytesIO(self.row[column]["bytes"]))
        (left, top), array = self.margins, np.asarray(image)
        array = array[top : array.shape[0] - top, left : array.shape[1] - left]
        return np.ascontiguousarray(array[:, ::-1] if self.variation.mirrored else array)

    @cached_property
    def masks(self) -> np.ndarray:
        return self.pixels("segmentation")

    @cached_property
    def depth(self) -> np.ndarray:
        return self.pixels("depth")

    @property
    def intrinsics(self) -> np.ndarray:
        matrix = self.camera.intrinsic.copy()
        matrix[:2, 2] -= self.margins
        if self.variation.mirrored:
            matrix[0, 2] = self.camera.width - 2 * self.margins[0] - 1 - matrix[0, 2]
        return matrix

    def metres(self) -> np.ndarray:
        """The depth map as a model gets it."""
        depth, random = read_depth(self.depth), self._random()
        return _as_sensed(depth, random) if random and random.random() < 0.5 else depth

    def photo(self) -> Image.Image:
        """The image as a model gets it."""
        image, random = read_image(Image.fromarray(self.pixels("image"))), self._random()
        if random is None:
            return image
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            image = change(image).enhance(np.exp(random.normal(0, 0.25)))
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.2))) if random.random() < 0.3 else image

    def _random(self) -> np.random.Generator | None:
        return None if self.variation.seed is None else np.random.default_rng([self.variation.seed, 1])


def _as_sensed(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Metres as a sensor gives them: a little beside the masks, with holes, and with noise that grows with distance."""

    def blotches(size: int) -> np.ndarray:
        coarse = random.standard_normal((depth.shape[0] // size + 1, depth.shape[1] // size + 1), np.float32)
        return np.asarray(Image.fromarray(coarse).resize(depth.shape[::-1], Image.Resampling.BILINEAR))

    down, right = random.integers(3, size=2)
    depth = np.pad(depth, 1, "edge")[down : down + depth.shape[0], right : right + depth.shape[1]]
    noise = random.uniform(0, 0.002) * np.minimum(depth, 6) ** 2 * blotches(3)
    return np.where(blotches(16) < random.uniform(1.2, 3), depth + noise, 0).astype(np.float32)


class SceneCopy:
    """The views in a scene's folder. Odd copies are mirrored, and the share `varied` is cropped and recoloured."""

    def __init__(self, folder: Path, number: int = 0, varied: float = 0.0) -> None:
        self.folder, self.number, self.varied = folder, number, varied
        self.table, content = map_shard(folder, "default")
        self.key = digest(content, number, float(varied))

    def __len__(self) -> int:
        return len(self.table)

    def examples(self) -> list[Example]:
        random, table = np.random.default_rng(int(self.key, 16)), self.table.table
        seeds = [int(random.integers(2**31)) if random.random() < self.varied else None for _ in range(len(self))]
        rows = zip(table.drop_columns(["relations"]).to_pylist(), arrays_from_table(table), seeds)
        return [Example(row, parameters, Variation(self.number % 2 == 1, seed)) for row, parameters, seed in rows]


def scenes_of(datasets: Sequence[str | Path], split: str, copies: int = 1, varied: float = 0.0) -> list[SceneCopy]:
    folders = [folder for dataset in datasets for folder in scene_folders(dataset, split)]
    return [SceneCopy(folder, number, varied) for number in range(copies) for folder in folders]


def examples_of(places: Sequence[tuple[SceneCopy, int]]) -> Iterator[list[Example]]:
    """The views with these numbers in these scenes, a scene at a time."""
    for scene, group in groupby(places, lambda place: place[0]):
        examples = scene.examples()
        yield [examples[view] for _, view in group]


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Each label's index among the `classes`, in any letter case, or -1."""
    return np.array([classes.index(label) if label in classes else -1 for label in map(str.lower, labels)], np.int64)


@dataclass(frozen=True)
class Shapes:
    """A scene's objects, by id: (N, 16, 2) `footprints`, the (N, 2) `axis` of each (its front, or a side of
    its smallest rectangle), (N,) `axis_weight`, which is 0 for a round one, and the heights of the `floors`."""

    footprints: np.ndarray
    axis: np.ndarray
    axis_weight: np.ndarray
    floors: np.ndarray


def shapes_of(scene: Path) -> Shapes:
    batch = map_shard(scene, "scenes")[0].table
    objects = batch["objects"][0].as_py()
    turns = np.radians(np.arange(0, 360, 2))
    compass = np.stack([np.cos(turns), np.sin(turns)], axis=1, dtype=np.float32)
    around = np.arange(FOOTPRINT_CORNERS) * 2 * np.pi / FOOTPRINT_CORNERS
    footprints, axes, weights = [], [], []
    for (vertices, _), front in zip(unpack_meshes(batch["meshes"][0].as_py()), objects["front"]):
        middle = vertices[:, :2].mean(axis=0)
        flat = (vertices[:, :2] - middle).astype(np.float32)
        hull = flat[(compass[::5] @ flat.T).argmax(axis=1)]
        sides = (compass @ hull.T).max(axis=1).reshape(4, -1)
        areas = (sides[0] + sides[2] + 1e-3) * (sides[1] + sides[3] + 1e-3)
        has_front = np.hypot(*front[:2]) > 0.1
        turn = np.arctan2(front[1], front[0]) if has_front else turns[areas.argmin()]
        directions = np.stack([np.cos(turn + around), np.sin(turn + around)], axis=1, dtype=np.float32)
        footprints.append(flat[(directions @ flat.T).argmax(axis=1)] + middle)
        axes.append(directions[0])
        weights.append(1 if has_front else np.clip(2 * (areas.max() / areas.min() - 1.15), 0, 1))
    bounds = np.array(objects["bounds"])
    floors = [top for label, top in zip(objects["label"], bounds[:, 1, 2]) if label.lower() == "floor"]
    return Shapes(np.array(footprints), np.array(axes), np.array(weights), np.array([bounds[:, 0, 2].min(), *floors]))


def labels_of(
    example: Example, inputs: dict[str, torch.Tensor], shapes: Shapes, classes: Sequence[str], size: tuple[int, int]
) -> dict[str, torch.Tensor]:
    """The labels of the objects in `inputs`, whose masks were described at `size`. Batches add `flags`.

    parameters (N, N, 13): -1 is unknown and -2 no relation. classes, has_front (N,): -1 is unknown.
    up (3,), focal (1,), point_depths (N, P) and point_normals (N, P, 3) are in the camera's frame.
    camera_height (1,), footprints (N, 16, 2), heights (N, 2), axis (N, 2) and axis_weight (N,) are in the levelled one.
    """
    objects, camera = example.row["objects"], example.camera
    kept = inputs["object_ids"].numpy() - 1
    ids = np.array(objects["id"], int)[kept]
    sign = np.array([-1 if example.variation.mirrored else 1, 1, 1])
    level = np.stack([np.cross(camera.level_forward, UP), camera.level_forward])[:, :2].T * sign[:2]
    parameters = np.nan_to_num(example.parameters[np.ix_(kept, kept)], nan=NO_RELATION)
    if example.variation.mirrored:
        parameters = parameters[..., swapped(list(PREDICATES), MIRRORED)]
    where = pixels_of(inputs["points"].numpy(), size[::-1])
    has_front = np.hypot(*np.reshape(objects["front"], (-1, 3))[kept, :2].T) > 0.1
    height = camera.position[2]
    floats = {
        "parameters": parameters,
        "up": camera.rotation @ UP * sign,
        "focal": inputs["intrinsics"][:1].numpy(),
        "point_depths": resample(example.depth, size)[where] / 1000,
        "point_normals": (resample(example.pixels("normals"), size)[where] - 128.0) / 127 * sign,
        "camera_height": [height - shapes.floors.max(where=shapes.floors < height, initial=shapes.floors[0])],
        "footprints": (shapes.footprints[ids] - camera.position[:2]) @ level,
        "heights": np.reshape(objects["bounds"], (-1, 2, 3))[kept, :, 2] - height,
        "axis": shapes.axis[ids] @ level,
        "axis_weight": shapes.axis_weight[ids],
    }
    whole = {
        "classes": class_numbers(objects["label"], classes)[kept],
        "has_front": np.where(np.array(objects["front_known"], bool)[kept], has_front, -1),
    }
    tensors = {name: torch.tensor(np.ascontiguousarray(value), dtype=torch.float32) for name, value in floats.items()}
    return tensors | {name: torch.tensor(value, dtype=torch.int64) for name, value in whole.items()}
