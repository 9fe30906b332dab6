"""Textures as pyramids of ever smaller copies, read with as much blur as a pixel's footprint needs."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from copasg_builders.appearance import LARGEST_SIDE, linear
from copasg_builders.compiled import inner, unsigned

LEVELS = 12
MOST_TAPS = 3

# Linear values of sRGB ones, in quarter steps, since blending gives fractions.
DECODED = linear(np.arange(1024) / 1020).astype(np.float32)


def pack_textures(textures: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All (T, 4) RGBA texels, and (N, LEVELS, 3): the first texel, width and height of each texture's levels."""
    texels, levels = [np.zeros((0, 4), np.uint8)], np.zeros((len(textures), LEVELS, 3), np.int64)
    first = 0
    for index, texture in enumerate(textures):
        image = Image.fromarray(np.ascontiguousarray(texture)).convert("RGBA")
        while max(image.size) > LARGEST_SIDE:
            image = image.reduce(2)
        for level in range(LEVELS):
            levels[index, level] = first, *image.size
            texels.append(np.asarray(image).reshape(-1, 4))
            first += len(texels[-1])
            image = image.reduce(2)
    return np.concatenate(texels), levels


@inner
def filtered(texels: np.ndarray, levels: np.ndarray, texture: int, uv: tuple, long: tuple, short: tuple) -> tuple:
    """Linear RGB and alpha, averaged over a footprint at `uv` whose two axes are `long` and `short`, also in uv."""
    width, height = levels[texture, 0, 1], levels[texture, 0, 2]
    length = np.sqrt((long[0] * width) ** 2 + (long[1] * height) ** 2)
    breadth = np.sqrt((short[0] * width) ** 2 + (short[1] * height) ** 2)
    if breadth > length:
        length, breadth, long = breadth, length, short
    size = max(breadth, length / MOST_TAPS, 1.0)
    taps = max(1, min(int(length / size + 0.4), MOST_TAPS))
    level = 0
    while size >= 2 and level < LEVELS - 2:
        size, level = size / 2, level + 1
    # Levels blend only over the upper part of each octave, which hides the seams and mostly reads one level.
    coarser = min(max(2 * size - 3, 0.0), 1.0)
    red = green = blue = alpha = 0.0
    for step in range(2 if coarser > 0 else 1):
        share = (coarser if step else 1 - coarser) / taps
        first, columns, rows = levels[texture, level + step]
        for tap in range(taps):
            along = (tap + 0.5) / taps - 0.5
            left, right, across = _neighbours(uv[0] + long[0] * along, columns)
            top, bottom, down = _neighbours(uv[1] + long[1] * along, rows)
            for row, weight in ((top, share * (1 - down)), (bottom, share * down)):
                a, b = unsigned(first + row * columns + left), unsigned(first + row * columns + right)
                near, far = weight * (1 - across), weight * across
                red += near * texels[a, 0] + far * texels[b, 0]
                green += near * texels[a, 1] + far * texels[b, 1]
                blue += near * texels[a, 2] + far * texels[b, 2]
                alpha += near * texels[a, 3] + far * texels[b, 3]
    return DECODED[int(red * 4)], DECODED[int(green * 4)], DECODED[int(blue * 4)], alpha / 255


@inner
def _neighbours(coordinate: float, count: int) -> tuple[int, int, float]:
    """The texels on both sides of a repeating coordinate, and the weight of the second."""
    fraction = coordinate - np.floor(coordinate)
    position = (fraction if 0 <= fraction <= 1 else 0.0) * count + 0.5
    second = int(position)
    return second - 1 if second else count - 1, second if second < count else 0, position - second
