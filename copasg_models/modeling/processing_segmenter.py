"""From images to the segmenter's tensors, and from its outputs to panoptic masks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import BatchFeature

from .errors import InputError
from .inputs import read_image, resample
from .processing_copasg import BackboneProcessor, collate
from .superpixels import SIZE, describe_superpixels

_LEAST_AREA = 1 / 6000
"""A little under the size from which the dataset counts an object as visible."""


class SegmenterProcessor(BackboneProcessor):
    """`superpixels`: into how many an image is cut. The other arguments are those of the backbone's input."""

    def __init__(
        self,
        modality: str = "rgb",
        grid: Sequence[int] = (18, 24),
        patch_size: int = 14,
        superpixels: int = 900,
        **kwargs: Any,
    ) -> None:
        super().__init__(modality, grid, patch_size, **kwargs)
        if modality != "rgb" or min(grid) < 2 or not 8 <= superpixels <= 4096:
            raise InputError("The segmenter takes `rgb` images, a grid of 2×2 or more, and 8 to 4096 superpixels.")
        self.superpixels = superpixels

    def preprocess(self, images: Any, return_tensors: str = "pt") -> BatchFeature:
        """Torch tensors for an image or a list of images, of any sizes."""
        if return_tensors != "pt":
            raise InputError("This processor returns torch tensors only.")
        photos = [read_image(image) for image in (images if isinstance(images, list | tuple) else [images])]
        return BatchFeature(collate([{"pixel_values": self.pixel_values(one), **self.describe(one)} for one in photos]))

    def describe(self, photo: Image.Image) -> dict[str, torch.Tensor]:
        """All tensors but `pixel_values` of one RGB image."""
        pixels = np.asarray(photo.resize(SIZE, Image.Resampling.BICUBIC, reducing_gap=3))
        return {name: torch.from_numpy(array) for name, array in describe_superpixels(pixels, self.superpixels).items()}

    def post_process_panoptic_segmentation(
        self,
        outputs: Mapping[str, torch.Tensor],
        threshold: float = 0.1,
        target_sizes: Sequence[Sequence[int]] | None = None,
    ) -> list[dict[str, Any]]:
        """For each view the (H, W) `segmentation`, with 0 for no object, and the `segments_info` of the ids from 1 on.

        A segment's `score` is the probability that it matches an object, in mask and in class; those under `threshold`
        are left out. Its `label_id` indexes the configuration's `classes`. `target_sizes` are heights and widths.
        """
        sureness, labels = outputs["class_logits"].float().softmax(-1).max(-1)
        scores, results = sureness * outputs["quality_logits"].float().sigmoid(), []
        for view, segments in enumerate(outputs["segmentation"].cpu().numpy()):
            if target_sizes is not None:
                segments = resample(segments.astype(np.int16), (target_sizes[view][1], target_sizes[view][0]))
            shown = np.bincount(segments.ravel(), minlength=scores.shape[1]) > 0
            kept = ((scores[view] >= threshold) & (outputs["areas"][view] >= _LEAST_AREA)).cpu().numpy() & shown
            found = zip(labels[view, kept].tolist(), scores[view, kept].tolist())
            info = [{"id": id_, "label_id": label, "score": score} for id_, (label, score) in enumerate(found, 1)]
            ids = (np.cumsum(kept) * kept).astype(np.int32)[segments]
            results.append({"segmentation": torch.from_numpy(ids), "segments_info": info})
        return results
