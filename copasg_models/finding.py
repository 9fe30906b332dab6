"""The objects of a photo that comes without masks, from a segmenter of ours or any of `transformers`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from scipy import ndimage
from transformers import AutoConfig, AutoImageProcessor, PreTrainedConfig
from transformers.utils import logging

from copasg_datasets.errors import InputError
from copasg_models.checkpoints import SEGMENTER
from copasg_models.detection import SAM, Detections, detect, fold_batch_norms, load_sam, replace_timm_backbone
from copasg_models.inputs import MOST_OBJECTS, read_masks
from copasg_models.loading import once
from copasg_models.objects import Objects
from copasg_models.segmenter import Segmenter, load_segmenter

DETECTOR = "facebook/detr-resnet-50"
_LEAST_PIECE = 0.001
"""The share of the image under which a piece of a semantic class is a speck, and no object."""
_NOTHING = ("background", "unlabeled", "unlabelled", "void", "n/a")

Finder = Callable[[Image.Image], Detections]


def find_objects(photo: Image.Image, segmenter: str | Path | None = None) -> Objects:
    """The objects in an RGB photo, with ids from 1. Where masks overlap, the smaller one wins."""
    masks, labels, scores = (part[:MOST_OBJECTS] for part in load_finder(segmenter or DETECTOR)(photo))
    positions, ids = read_masks(masks, photo.size, photo.size)
    return Objects(positions, ids + 1, dict(enumerate(labels, 1)), dict(enumerate(scores, 1)), shared_ids=False)


@once
def load_finder(name: str) -> Finder:
    """What finds masks, labels and scores, by a released name, a folder or a Hub id. No code of it is run."""
    if name == SEGMENTER:
        return partial(_with_ours, load_segmenter(name))
    if not Path(name).is_dir() and (name.count("/") != 1 or name.startswith((".", "/", "~"))):
        raise InputError(f"The segmenter {name} is not a folder, a Hub id (owner/name) or {SEGMENTER}.")
    with _loading(name):
        settings, _ = PreTrainedConfig.get_config_dict(name)
        if settings.get("model_type", "").startswith("copasg"):
            return partial(_with_ours, load_segmenter(name))
        architecture = (settings.get("architectures") or ["model of no known kind"])[0]
        if not architecture.endswith(("Segmentation", "ForObjectDetection")) or "ZeroShot" in architecture:
            raise InputError(f"{name} is a {architecture}. Name a model that segments images or detects objects.")
        if not hasattr(transformers, architecture):
            raise InputError(f"{name} needs code of its own, which is never run. Name a model that transformers has.")
        model, processor = _load(name, architecture)
        if architecture.endswith("Segmentation"):
            # OneFormer is told its task in words.
            words = {"tokenizer": name} if model.config.model_type == "oneformer" else {}
            pipe = transformers.pipeline("image-segmentation", model, image_processor=processor, **words)
            return partial(_with_pipeline, pipe)
    with _loading(SAM):
        load_sam()
    # DETR's softmax is sure of nearly all that it finds, where later detectors' sigmoids are not.
    return partial(detect, model, processor, least_score=0.7 if model.config.model_type in ("detr", "yolos") else 0.5)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hide the library's report on unused weights, and turn its failures into ours."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise InputError(f"Cannot load {name}: {str(error).strip().splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)


def _load(name: str, architecture: str) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    renamed = replace_timm_backbone(config)
    model, report = getattr(transformers, architecture).from_pretrained(
        name, config=config, key_mapping=renamed, dtype=torch.float32, output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(f"{name} lacks {len(report['missing_keys'])} of the weights of a {architecture}.")
    fold_batch_norms(model)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    return model.to(device), AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def _with_ours(segmenter: Segmenter, photo: Image.Image) -> Detections:
    found = segmenter(photo)
    return [found.masks == position + 1 for position in range(len(found.labels))], found.labels, found.scores.tolist()


def _with_pipeline(pipe: Any, photo: Image.Image) -> Detections:
    """Panoptic or instance segments as they are. A semantic class has no score, and each of its pieces is an object."""
    found: Detections = [], [], []
    task = {"subtask": "panoptic"} if pipe.model.config.model_type == "oneformer" else {}
    for segment in pipe(photo, threshold=0.7, **task):
        mask = np.asarray(segment["mask"]) > 0
        if segment["label"].lower() in _NOTHING or not mask.any():
            continue
        for piece in [mask] if segment["score"] is not None else pieces(mask):
            for column, value in zip(found, (piece, segment["label"].strip(), segment["score"])):
                column.append(value)  # type: ignore[attr-defined]
    return found


def pieces(mask: np.ndarray) -> list[np.ndarray]:
    """The connected parts of an (H, W) mask, without its specks."""
    numbered, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(numbered.ravel())[1:]
    return [numbered == index + 1 for index in np.flatnonzero(areas >= _LEAST_PIECE * mask.size)]
