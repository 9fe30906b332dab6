"""Lossless PNG for depth, normals and masks.

Pillow tries every filter on every row and then runs zlib. One fitting filter and libdeflate give smaller files in well
under half the time.
"""

import struct
import zlib
from typing import Literal

import deflate
import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FILTERS = {"left": 1, "above": 2}
_GREY, _RGB = 0, 2
_LEVEL = 7


def encode_png(pixels: np.ndarray, predict_from: Literal["left", "above"]) -> bytes:
    """(H, W) or (H, W, 3) pixels, uint8 or uint16. Each byte is stored as its difference from that neighbour's."""
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    lines = np.empty((height, 1 + rows.shape[1]), np.uint8)
    lines[:, 0], lines[:, 1:] = _FILTERS[predict_from], rows
    if predict_from == "left":
        step = rows.shape[1] // width
        lines[:, 1 + step :] -= rows[:, :-step]
    else:
        lines[1:, 1:] -= rows[:-1]
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, _RGB if pixels.ndim == 3 else _GREY)
    chunks = b"IHDR" + header, b"IDAT" + deflate.zlib_compress(lines.tobytes(), _LEVEL), b"IEND"
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
