"""From a rendering to the image columns of its row."""

import io
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from copasg_builders.rendering.renderer import Rendering

JPEG_QUALITY = 90
PNG_LEVEL = 5
"""Pillow's default of 6 takes 30% longer, for files that are 3% smaller."""


def encode_view(rendering: Rendering) -> dict[str, Any]:
    """The four image columns, and each visible object's `area` and `box`: x0 y0 x1 y1, with exclusive ends."""
    masks = rendering.segmentation.astype(np.uint16)
    boxes = [[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(masks)]
    maps = {"depth": to_millimetres(rendering.depth), "normals": to_bytes(rendering.normals), "segmentation": masks}
    return {
        "image": _encoded(rendering.image, format="JPEG", quality=JPEG_QUALITY, optimize=True),
        **{name: _encoded(pixels, format="PNG", compress_level=PNG_LEVEL) for name, pixels in maps.items()},
        "objects": {"box": boxes, "area": np.bincount(masks.ravel())[1:].tolist()},
    }


def to_millimetres(depth: np.ndarray) -> np.ndarray:
    """uint16 from metres. What lies too far for 16 bits becomes 0, none, since any other number would be wrong."""
    millimetres = np.rint(depth * np.float32(1000))
    return np.where((depth > 0) & (millimetres <= 65535), np.maximum(millimetres, 1), 0).astype(np.uint16)


def to_bytes(normals: np.ndarray) -> np.ndarray:
    """uint8 from components between -1 and 1. Zero is the middle of a step, so that noise around it changes no byte."""
    return (normals * np.float32(127) + np.float32(128.5)).astype(np.uint8)


def _encoded(pixels: np.ndarray, **options: Any) -> dict[str, Any]:
    """The value of an image column. The `options` are Pillow's."""
    Image.fromarray(pixels).save(file := io.BytesIO(), **options)
    return {"bytes": file.getvalue(), "path": None}
