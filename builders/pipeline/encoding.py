"""From a rendering to the image columns of its row."""

import io
from typing import Any

import numpy as np
from PIL import Image

from copasg_builders.compiled import kernel
from copasg_builders.pipeline.png import encode_png
from copasg_builders.rendering.renderer import Rendering

JPEG_QUALITY = 90


def encode_view(rendering: Rendering) -> dict[str, Any]:
    """The four image columns, and each visible object's `box` and `area`."""
    boxes, areas = _mask_extents(rendering.segmentation, len(rendering.objects))
    images = {
        "image": _encode_jpeg(rendering.image),
        "depth": encode_png(to_millimetres(rendering.depth), "left"),
        "normals": encode_png(to_bytes(rendering.normals), "above"),
        "segmentation": encode_png(rendering.segmentation.astype(np.uint16), "above"),
    }
    columns = {name: {"bytes": data, "path": None} for name, data in images.items()}
    return {**columns, "objects": {"box": boxes.tolist(), "area": areas.tolist()}}


def to_millimetres(depth: np.ndarray) -> np.ndarray:
    """uint16 from metres. What lies too far for 16 bits becomes 0, none, since any other number would be wrong."""
    millimetres = np.rint(depth * np.float32(1000))
    return np.where((depth > 0) & (millimetres <= 65535), np.maximum(millimetres, 1), 0).astype(np.uint16)


def to_bytes(normals: np.ndarray) -> np.ndarray:
    """uint8 from components between -1 and 1. Zero is the middle of a step, so that noise around it changes no byte."""
    return (normals * np.float32(127) + np.float32(128.5)).astype(np.uint8)


def _encode_jpeg(pixels: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return encoded.getvalue()


@kernel
def _mask_extents(segmentation: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 4) boxes, x0 y0 x1 y1 with exclusive ends, and (N,) pixel counts of the values 1 to N."""
    height, width = segmentation.shape
    boxes, areas = np.zeros((count + 1, 4), np.int32), np.zeros(count + 1, np.int32)
    boxes[:, 0], boxes[:, 1] = width, height
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            value = segmentation[y, start]
            if x == width or segmentation[y, x] != value:
                boxes[value, 0], boxes[value, 1] = min(boxes[value, 0], start), min(boxes[value, 1], y)
                boxes[value, 2], boxes[value, 3] = max(boxes[value, 2], x), y + 1
                areas[value] += x - start
                start = x
    return boxes[1:], areas[1:]
