"""Procedural textures that repeat without a seam, as (H, W, 3) uint8 sRGB. Colours are (3,) sRGB between 0 and 1."""

from functools import cache
from random import Random

import numpy as np

from copasg_builders.sources.rooms.sampling import weighted

SIDE = 256
_DOWN, _ACROSS = (np.indices((SIDE, SIDE), np.float32) + 0.5) / SIDE


def noise(rng: Random, smoothness: float, stretch: float = 1.0) -> np.ndarray:
    """(SIDE, SIDE), of mean 0 and deviation 1. Smoothness 0 is white noise, 2 clouds; `stretch` makes streaks."""
    return np.roll(_spectral(smoothness, stretch, rng.randrange(4)), (rng.randrange(SIDE), rng.randrange(SIDE)), (0, 1))


def mottled(rng: Random, color: np.ndarray, clouds: float, speckle: float) -> np.ndarray:
    """Plaster, concrete, carpet, granite or plain cloth, by the strengths of its broad and its fine variation."""
    return _shaded(color, 1 + clouds * noise(rng, 1.5) + speckle * noise(rng, 0.3))


def wood(rng: Random, color: np.ndarray) -> np.ndarray:
    shade = _grain(rng)
    return _shaded(color, shade.T if rng.random() < 0.5 else shade)


def planks(rng: Random, color: np.ndarray) -> np.ndarray:
    """Boards with staggered ends, or parquet in squares that alternate in direction."""
    rows = rng.choice((8, 8, 16))
    row = (_DOWN * rows).astype(int)
    along = (_ACROSS + np.array([rng.random() for _ in range(rows)], np.float32)[row]) % 1
    spread = rng.uniform(0.02, 0.1)
    tones = np.array([rng.gauss(1, spread) for _ in range(2 * rows)], np.float32)
    shade = np.take_along_axis(_grain(rng), (along * SIDE).astype(int) % SIDE, axis=1) * tones[2 * row + (along > 0.5)]
    shade[(_DOWN * rows % 1 < rows / SIDE) | (along * 2 % 1 < 2 / SIDE)] *= rng.uniform(0.55, 0.85)
    if rng.random() < 0.15:
        shade = np.where(_checks(4), shade, shade.T)
    return _shaded(color, shade.T if rng.random() < 0.5 else shade)


def tiles(rng: Random, color: np.ndarray, other: np.ndarray, grout: np.ndarray) -> np.ndarray:
    """Four tiles across: square, oblong in staggered rows, chequered, or with a few in the `other` colour."""
    style = weighted(rng, {"square": 5, "oblong": 3, "chequered": 1, "sprinkled": 1})
    tile, joint, tones = _courses(rng, 4, 8 if style == "oblong" else 4, 1.5, rng.uniform(0.005, 0.04))
    odd = _checks(4) if style == "chequered" else (tile % 7 == 3) & (style == "sprinkled")
    shade = tones + rng.uniform(0, 0.035) * noise(rng, 1.2)
    return _shaded(np.array([color, other, grout], np.float32)[np.where(joint, 2, odd)], shade)


def bricks(rng: Random, color: np.ndarray, mortar: np.ndarray) -> np.ndarray:
    """Four bricks across and twelve down."""
    _, joint, tones = _courses(rng, 4, 12, 3, rng.uniform(0.03, 0.12))
    return _shaded(_mixed(color, mortar, joint), np.where(joint, 0.95, tones) + 0.04 * noise(rng, 0.7))


def marble(rng: Random, color: np.ndarray, vein: np.ndarray) -> np.ndarray:
    wave = np.abs(np.sin(np.pi * (_ACROSS * rng.randint(1, 2) + _DOWN) + noise(rng, 2.0)))
    veins = rng.uniform(0.2, 0.55) * (1 - wave) ** rng.randint(3, 8)
    return _shaded(_mixed(color, vein, veins), 1 + 0.02 * noise(rng, 1.2))


def pattern(rng: Random, color: np.ndarray, other: np.ndarray, weave: float) -> np.ndarray:
    """A two-colour print for cloth or wallpaper; `weave` is the strength of its threads."""
    count, width = rng.choice((2, 4, 4, 8)), rng.uniform(0.15, 0.5)
    u, v = _ACROSS * count % 1, _DOWN * count % 1
    middle_u, middle_v = np.abs(u - 0.5), np.abs(v - 0.5)
    prints = (
        lambda: u < width,
        lambda: (u < width) | (np.abs(u - 0.75) < 0.03),
        lambda: 0.5 * (u < width) + 0.5 * (v < width),
        lambda: np.hypot(middle_u, middle_v) < width * 0.6,
        lambda: np.abs(middle_u + middle_v - 0.5) < width * 0.25,
        lambda: (v + middle_u) % 1 < width,
        lambda: np.hypot(middle_u, middle_v) < 0.27 + 0.13 * np.cos(6 * np.arctan2(u - 0.5, v - 0.5)),
        lambda: np.abs(np.cos(2 * np.pi * u) + np.cos(2 * np.pi * v) - 0.5) < width,
        lambda: np.clip(3 * noise(rng, 1.0) - 1.5, 0, 1),
    )
    return _shaded(_mixed(color, other, rng.choice(prints)()), 1 + weave * noise(rng, 0.3))


def rug(rng: Random, colors: list[np.ndarray], oval: bool) -> np.ndarray:
    """One whole rug in four colours: borders around a mirrored ornament, with a medallion."""
    u, v = np.abs(_ACROSS - 0.5), np.abs(_DOWN - 0.5)
    quarter = noise(rng, rng.choice((0.7, 1.0, 1.2)))[: SIDE // 2, : SIDE // 2]
    ornament = np.pad(quarter, (0, SIDE // 2), "symmetric") > rng.uniform(0.3, 1)
    edge, border = 0.5 - (np.hypot if oval else np.maximum)(u, v), rng.uniform(0.06, 0.14)
    index = np.where((edge < border) | (u + v < rng.uniform(0, 0.28)), 2 + ornament, ornament)
    index[(np.abs(edge - border) < 0.008) | (edge < 0.015)] = 1
    return _shaded(np.array(colors, np.float32)[index], 1 + 0.05 * noise(rng, 0.3))


def lettering(rng: Random) -> np.ndarray:
    """Grey with bands of light and dark marks, which pass for the print on covers and labels."""
    rows = (_DOWN * 24).astype(int)
    ink = np.array([rng.choice((0, 0, 0, 0, 0.3, -0.45)) for _ in range(24)], np.float32)[rows]
    return _shaded(np.full(3, 0.75), 1 + ink * (noise(rng, 0.7) > -0.3))


@cache
def _spectral(smoothness: float, stretch: float, variant: int) -> np.ndarray:
    """Noise whose amplitude falls with frequency to the power of `smoothness`; a Fourier series, so it repeats."""
    white = np.random.default_rng(variant).standard_normal((SIDE, SIDE))
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], stretch * np.fft.rfftfreq(SIDE)).clip(2 / SIDE)
    field = np.fft.irfft2(np.fft.rfft2(white) * frequency**-smoothness)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def _grain(rng: Random) -> np.ndarray:
    rings = np.sin(rng.uniform(3, 8) * noise(rng, 2.0, 8))
    return 1 + rng.uniform(0.015, 0.06) * rings + rng.uniform(0.02, 0.05) * noise(rng, 0.7, 16)


def _courses(rng: Random, columns: int, rows: int, joint: float, spread: float) -> tuple[np.ndarray, ...]:
    """Each texel's tile, whether it lies in a joint of that many texels, and its tile's brightness."""
    row = (_DOWN * rows).astype(int)
    along = (_ACROSS * columns + 0.5 * (row % 2) * (rows != columns)).astype(np.float32) % columns
    tile = row * columns + along.astype(int)
    tones = np.array([rng.gauss(1, spread) for _ in range(rows * columns)], np.float32)
    return tile, (along % 1 < joint * columns / SIDE) | (_DOWN * rows % 1 < joint * rows / SIDE), tones[tile]


def _checks(count: int) -> np.ndarray:
    return ((_ACROSS * count).astype(int) + (_DOWN * count).astype(int)) % 2 == 0


def _mixed(color: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    return color.astype(np.float32) + share.astype(np.float32)[..., None] * (other - color).astype(np.float32)


def _shaded(color: np.ndarray, shade: np.ndarray) -> np.ndarray:
    return (255 * color.astype(np.float32) * shade[..., None]).clip(0, 255).astype(np.uint8)
