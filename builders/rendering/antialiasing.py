"""Smooth the staircases that one ray per pixel leaves along edges."""

import numpy as np
from scipy import ndimage

from copasg_builders.compiled import inner, kernel, unsigned

CONTRAST = 10
REACH = 8
TILE = 8
SPECK_CONTRAST = 40
# The least share that a pixel at an edge takes from across it, and the same for a line one pixel wide.
SOFTNESS, THIN = 0.12, 0.26


@kernel
def smooth_edges(image: np.ndarray, objects: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A copy of an (H, W, 3) uint8 image, antialiased between pixels that show different (H, W) objects or faces.

    A straight edge runs between two rows for a stretch and then steps to the next. The true edge crosses the middle of
    each step, so a pixel's distance from the steps at both ends of its stretch tells how much of it the other side
    covers. The same holds for columns.
    """
    height, width = objects.shape
    colors, owners, parts = image.reshape(-1, 3), objects.ravel(), faces.ravel()
    result = colors.copy()
    for across, along in ((width, 1), (1, width)):
        for first in range(len(colors) - across):
            second = first + across
            if (owners[first] == owners[second]) & (parts[first] == parts[second]):
                continue
            contrast = _difference(colors, first, second)
            if contrast < CONTRAST or (across == 1 and second % width == 0):
                continue
            place, size = (first % width, width) if along == 1 else (first // width, height)
            back, back_side = _stretch(colors, first, second, -along, min(REACH, place), contrast)
            ahead, ahead_side = _stretch(colors, first, second, along, min(REACH, size - 1 - place), contrast)
            nearest, side = (back, back_side) if back < ahead else (ahead, ahead_side)
            covered = side * (0.5 - (nearest + 0.5) / (back + ahead + 1))
            for pixel, other, share in ((first, second, covered), (second, first, -covered)):
                beyond = 2 * pixel - other
                # What shows in one line of pixels only is mostly thinner than that line.
                if 0 <= beyond < len(colors) and 3 * _difference(colors, beyond, other) < contrast:
                    share = max(share, THIN)
                for channel in range(3):
                    change = (np.float64(colors[other, channel]) - colors[pixel, channel]) * max(share, SOFTNESS)
                    result[pixel, channel] = min(max(result[pixel, channel] + change + 0.5, 0), 255)
    return result.reshape(image.shape)


def speckled_pixels(image: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The pixels, numbered row by row, where parts thinner than a pixel crowd, as in a blind.

    Only more rays help there. At most a twelfth of the image is named, worst tiles first.
    """
    counts = _count_specks(image, faces)
    # Moiré comes in bands, and the tiles between them need the rays as much.
    crowds = ndimage.convolve(counts, np.ones((3, 3)), mode="constant").ravel()
    tiles = np.argsort(-crowds, kind="stable")[: len(crowds) // 12]
    tops, lefts = np.divmod(tiles[crowds[tiles] >= 2 * TILE], counts.shape[1])
    rows, columns = tops[:, None, None] * TILE + np.arange(TILE)[:, None], lefts[:, None, None] * TILE + np.arange(TILE)
    height, width = faces.shape
    return (rows * width + columns)[(rows < height) & (columns < width)]


@kernel
def _count_specks(image: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For each tile, how many pixels show a face of their own that stands out from two opposite, similar neighbours."""
    height, width = faces.shape
    colors, parts = image.reshape(-1, 3), faces.ravel()
    counts = np.zeros((-(-height // TILE), -(-width // TILE)), np.int64)
    for step in (1, width):
        for pixel in range(step, len(colors) - step):
            if (parts[pixel] != parts[pixel - step]) & (parts[pixel] != parts[pixel + step]):
                contrast = min(_difference(colors, pixel, pixel - step), _difference(colors, pixel, pixel + step))
                if contrast > SPECK_CONTRAST + _difference(colors, pixel - step, pixel + step):
                    counts[pixel // width // TILE, pixel % width // TILE] += 1
    return counts


@inner
def _difference(colors: np.ndarray, first: int, second: int) -> int:
    total = np.int64(0)
    for channel in range(3):
        total += abs(np.int64(colors[unsigned(first), channel]) - np.int64(colors[unsigned(second), channel]))
    return int(total) // 3


@inner
def _stretch(colors: np.ndarray, first: int, second: int, step: int, most: int, contrast: int) -> tuple[int, int]:
    """How many steps further the edge between two pixels runs, and how it ends.

    It ends with 1 if the second pixel's colour takes over both lines, -1 if the first one's does, and otherwise 0.
    """
    for count in range(most):
        shift = (count + 1) * step
        first_changes = 2 * _difference(colors, first, first + shift) > contrast
        second_changes = 2 * _difference(colors, second, second + shift) > contrast
        if first_changes or second_changes:
            return count, int(first_changes) - int(second_changes)
    return most, 0
