"""Views decoded once, into memory-mapped files, so that training spends its time on the model.

Each scene has three files for each copy: the backbone's features, the other inputs, and the labels. A file's name is a
hash of the scene's content and of all that went into it, so none can go stale, and models share what they can.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from tqdm import tqdm

from copasg_datasets.files import replacing
from copasg_datasets.storage.layout import digest
from copasg_models.modeling.modeling_copasg import BackboneModel
from copasg_models.training.examples import Example, SceneCopy, labels_of, shapes_of

Tensors = dict[str, torch.Tensor]

_VERSIONS = {"features": 1, "inputs": 1, "labels": 1}
"""Raise a part's number when the code that computes it changes."""
_VIEWS_AT_ONCE = 4


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, and float32 where it would be emulated."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    has_it = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if has_it else torch.float32


class Encoder:
    """Turns examples into a model's tensors."""

    def __init__(self, model: BackboneModel, processor: Any) -> None:
        self.model, self.processor, self.dtype = model, processor, fast_dtype(model.device)

    @cached_property
    def extractor(self) -> BackboneModel:
        return torch.nn.Module.to(copy.deepcopy(self.model), self.dtype).eval()

    @cached_property
    def input_keys(self) -> dict[str, str]:
        processor = self.processor
        inputs = digest(processor.modality, processor.grid, processor.longest_side)
        inputs = digest(inputs, processor.outline_points, processor.inner_points)
        return {"inputs": inputs, "labels": digest(inputs, _VERSIONS["inputs"], self.model.config.classes)}

    @cached_property
    def keys(self) -> dict[str, str]:
        """What decides each part, beside the scene."""
        processor, backbone, keys = self.processor, self.model.backbone, dict(self.input_keys)
        if backbone is not None:
            weights = [weight.detach().float().cpu().contiguous().numpy().data for weight in backbone.parameters()]
            keys["features"] = digest(processor.modality, processor.grid, self.model.config.backbone_layers, *weights)
        return keys

    def features(self, examples: Sequence[Example]) -> Iterator[Tensors]:
        picture_of = Example.metres if self.processor.modality == "depth" else Example.photo
        for start in range(0, len(examples), _VIEWS_AT_ONCE):
            pictures = [picture_of(example) for example in examples[start : start + _VIEWS_AT_ONCE]]
            pixels = torch.stack([self.processor.pixel_values(picture) for picture in pictures])
            for features in self.extractor.extract_features(pixels.to(self.model.device, self.dtype)):
                yield {"features": features.to("cpu", torch.bfloat16, copy=True)}

    def inputs(self, example: Example) -> Tensors:
        depth = example.metres() if self.processor.modality == "depth" else None
        return self.processor.describe(example.masks.shape[::-1], depth, example.masks, example.intrinsics, exact=True)

    def labeller(self, scene: SceneCopy) -> Callable[[Example, Tensors], Tensors]:
        """What gives the labels of one of a scene's examples, from its `inputs`."""
        shapes, classes, size_of = shapes_of(scene.folder), self.model.config.classes, self.processor.working_size
        return lambda example, inputs: labels_of(example, inputs, shapes, classes, size_of(example.masks.shape[::-1]))


class Cache:
    """The views of some scenes, in order. `parts` are among `features`, `inputs` and `labels`."""

    def __init__(self, encoder: Encoder, scenes: Sequence[SceneCopy], folder: str | Path, labelled: bool) -> None:
        self.encoder, self.scenes, self.folder = encoder, scenes, Path(folder)
        self.parts = [part for part in _VERSIONS if part in encoder.keys and (labelled or part != "labels")]
        self.places = [(scene, view) for scene in scenes for view in range(len(scene))]
        self._open: dict[Path, tuple[Any, list[str]]] = {}

    def __len__(self) -> int:
        return len(self.places)

    def path(self, scene: SceneCopy, part: str) -> Path:
        return self.folder / f"{part}-{digest(scene.key, self.encoder.keys[part], _VERSIONS[part])}.safetensors"

    def fill(self, share: int = 0, shares: int = 1) -> None:
        """Write the files that are missing, for every `shares`-th scene from `share` on."""
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = [scene for scene in islice(self.scenes, share, None, shares) if self._missing(scene)]
        for scene in tqdm(missing, "Caching", unit="scene", disable=not missing or share > 0):
            self._fill_scene(scene)

    def read(self, index: int, part: str) -> Tensors:
        """One part of one view; nothing if the model has no such part."""
        return self._read(*self.places[index], part) if part in self.parts else {}

    def object_counts(self) -> np.ndarray:
        handles = ((self._file(scene, "inputs")[0], view) for scene, view in self.places)
        return np.array([handle.get_slice(f"{view}.areas").get_shape()[0] for handle, view in handles])

    def _missing(self, scene: SceneCopy) -> list[str]:
        return [part for part in self.parts if len(scene) and not self.path(scene, part).exists()]

    def _fill_scene(self, scene: SceneCopy) -> None:
        encoder, examples = self.encoder, scene.examples()
        for part in self._missing(scene):
            if part == "features":
                views = list(encoder.features(examples))
            elif part == "inputs":
                views = [encoder.inputs(example) for example in examples]
            else:
                label = encoder.labeller(scene)
                views = [label(example, self._read(scene, view, "inputs")) for view, example in enumerate(examples)]
            tensors = {f"{view}.{name}": value for view, named in enumerate(views) for name, value in named.items()}
            with replacing(self.path(scene, part)) as draft:
                save_file(tensors, draft)

    def _file(self, scene: SceneCopy, part: str) -> tuple[Any, list[str]]:
        path = self.path(scene, part)
        if path not in self._open:
            handle = safe_open(path, "pt")
            self._open[path] = handle, [key[2:] for key in list(handle.keys()) if key.startswith("0.")]
        return self._open[path]

    def _read(self, scene: SceneCopy, view: int, part: str) -> Tensors:
        handle, names = self._file(scene, part)
        return {name: handle.get_tensor(f"{view}.{name}") for name in names}
