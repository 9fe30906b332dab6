"""From samples and the light on the lattice to the colours of an image."""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import inner, kernel, unsigned
from copasg_builders.geometry.vectors import dot, minus, moved, read, scaled, tinted, write
from copasg_builders.rendering.bounce import is_glossy
from copasg_builders.rendering.lights import POWER, arriving, sky_color
from copasg_builders.rendering.surfaces import (
    ALBEDO,
    DISTANCE,
    EMISSION,
    FLAT_NORMAL,
    HEADING,
    MATERIAL,
    METALLIC,
    NORMAL,
    POSITION,
    ROUGHNESS,
    TINT,
    VEIL,
)
from copasg_datasets.objects import Vector

# The columns of a lattice's light: diffuse RGB, glossy RGB, then how much of each light is in sight.
DIFFUSE, GLOSS, SHADOWS = 0, 3, 6
# Below this misfit a pixel lies on a smooth patch of the lattice, and simply interpolates its light.
SMOOTH = 0.01
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
WHITE_BALANCE = 0.65
TONE_STEPS = 4096
BRIGHTEST = 16.0


def _tone_curve() -> np.ndarray:
    """8-bit sRGB by the square root of the exposed value: a camera's slight toe, and a shoulder for highlights."""
    value = (np.arange(TONE_STEPS) / (TONE_STEPS - 1)) ** 2 * BRIGHTEST
    value = 1.25 * value**1.12
    value = np.minimum(1.005 * value / (1 + value**1.7) ** (1 / 1.7), 1)
    encoded = np.where(value <= 0.0031308, 12.92 * value, 1.055 * value ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype(np.uint8)


TONE_CURVE = _tone_curve()


class Illumination(NamedTuple):
    """A view's light, measured at every `stride`-th pixel of every `stride`-th row, `spacing` radians apart.

    `places` is (N, 7): the position, normal and material of each sample of the lattice, which is `width` samples wide.
    `values` is (N, SHADOWS + L) for the L `lights`, and `totals` comes from `total_light`. Glass reflects `ambient`.
    """

    places: np.ndarray
    values: np.ndarray
    totals: np.ndarray
    width: int
    stride: int
    spacing: float
    lights: np.ndarray
    sky: Vector
    ambient: Vector


@kernel
def shade(
    samples: np.ndarray, pixels: np.ndarray, width: int, materials: np.ndarray, light: Illumination
) -> np.ndarray:
    """The (N, 3) linear radiance of samples that were seen at (N,) pixels of an image `width` pixels wide."""
    result = np.empty((len(samples), 3), np.float32)
    places, totals = light.places, light.totals
    for index in range(len(samples)):
        material, heading = int(samples[index, MATERIAL]), read(samples, index, HEADING)
        if material < 0:
            color = sky_color(light.sky, heading)
        else:
            row = int((pixels[index] + 0.5) / width)
            column = pixels[index] - row * width
            taps, weights = _taps(len(places), light.width, column / light.stride, row / light.stride)
            normal = read(samples, index, NORMAL)
            flat = scaled(read(samples, index, FLAT_NORMAL), 1 / (light.spacing * samples[index, DISTANCE] + 1e-30))
            place = read(samples, index, POSITION), flat, normal
            misfits = (
                _misfit(places, taps[0], place),
                _misfit(places, taps[1], place),
                _misfit(places, taps[2], place),
                _misfit(places, taps[3], place),
            )
            plain = max(misfits) < SMOOTH
            for tap in taps:
                plain &= places[unsigned(tap), 6] == material
            if plain:
                diffuse, glossy = _mixed(totals, taps, weights, DIFFUSE), _mixed(totals, taps, weights, GLOSS)
            else:
                mix = taps, _trusted(weights, misfits)
                diffuse, glossy = _lit(samples, index, materials, light.lights, light.values, mix)
            albedo, metallic = read(samples, index, ALBEDO), materials[material, METALLIC]
            smoothness, slant = 1 - materials[material, ROUGHNESS], 1 + dot(normal, heading)
            coat = (0.016 + 0.024 * smoothness + 0.9 * slant**5 * smoothness**2) * (1 - metallic)
            color = scaled(tinted(albedo, diffuse), (1 - metallic) * (1 - coat))
            color = moved(color, tinted(moved((coat, coat, coat), albedo, metallic), glossy), 1.0)
            color = moved(color, read(materials, material, EMISSION), 1.0)
        veil = samples[index, VEIL]
        write(result, index, 0, moved(scaled(tinted(color, read(samples, index, TINT)), 1 - veil), light.ambient, veil))
    return result


@kernel
def total_light(samples: np.ndarray, materials: np.ndarray, lights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, 6): the diffuse and the glossy RGB at the samples of the lattice themselves, with the direct light added."""
    totals = np.zeros((len(samples), 6), np.float32)
    for index in range(len(samples)):
        if samples[index, MATERIAL] >= 0:
            itself = (index, index, index, index), (1.0, 0.0, 0.0, 0.0)
            diffuse, glossy = _lit(samples, index, materials, lights, values, itself)
            write(totals, index, DIFFUSE, diffuse)
            write(totals, index, GLOSS, glossy)
    return totals


@inner
def _lit(
    samples: np.ndarray, index: int, materials: np.ndarray, lights: np.ndarray, values: np.ndarray, mix: tuple
) -> tuple[Vector, Vector]:
    """A sample's diffuse and glossy light, with bounces and shadows from a `mix`: four taps and their weights."""
    taps, weights = mix
    material, heading = int(samples[index, MATERIAL]), read(samples, index, HEADING)
    position, normal = read(samples, index, POSITION), read(samples, index, NORMAL)
    diffuse = _mixed(values, taps, weights, DIFFUSE)
    glossy = _mixed(values, taps, weights, GLOSS) if is_glossy(materials, material) else diffuse
    for number in range(len(lights)):
        seen = 0.0
        for tap in range(4):
            seen += weights[tap] * values[unsigned(taps[tap]), unsigned(SHADOWS + number)]
        if seen > 0:
            direction, share, breadth = arriving(lights, number, position, normal)
            power = scaled(read(lights, number, POWER), seen * share)
            diffuse = moved(diffuse, power, 1.0)
            glossy = moved(glossy, power, _lobe(normal, heading, direction, materials[material, ROUGHNESS], breadth))
    return diffuse, glossy


@inner
def _lobe(normal: Vector, heading: Vector, direction: Vector, roughness: float, breadth: float) -> float:
    """The GGX highlight relative to a white matte surface, widened by the light's own breadth."""
    half = minus(direction, heading)
    squared = dot(half, half) + 1e-9
    slope = roughness**4 + 0.2 * breadth * breadth + 1e-3
    peak = dot(normal, half) ** 2 / squared * (slope - 1) + 1
    return slope / (peak * peak * max(squared, 0.4))


@inner
def _taps(count: int, width: int, x: float, y: float) -> tuple:
    """The four samples around (x, y) in a lattice of `count`, and their bilinear weights."""
    left, top = int(x + 1e-6), int(y + 1e-6)
    across, down = x - left, y - top
    first = top * width + left
    right, below = 1 if left + 1 < width else 0, width if first + width < count else 0
    weights = (1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down
    return (first, first + right, first + below, first + below + right), weights


@inner
def _misfit(places: np.ndarray, tap: int, place: tuple) -> float:
    """How far a sample of the lattice is from a place's plane and from its normal: 0 on the same flat surface."""
    position, flat, normal = place
    height, bend = dot(minus(read(places, tap, 0), position), flat), 1 - dot(read(places, tap, 3), normal)
    return height * height + 30 * bend * bend


@inner
def _trusted(weights: tuple, misfits: tuple) -> tuple:
    """Bilinear weights, changed to all but ignore samples on other surfaces."""
    a, b = (weights[0] + 0.01) / (1 + misfits[0]) ** 2, (weights[1] + 0.01) / (1 + misfits[1]) ** 2
    c, d = (weights[2] + 0.01) / (1 + misfits[2]) ** 2, (weights[3] + 0.01) / (1 + misfits[3]) ** 2
    scale = 1 / (a + b + c + d + 1e-300)
    return a * scale, b * scale, c * scale, d * scale


@inner
def _mixed(values: np.ndarray, taps: tuple, weights: tuple, column: int) -> Vector:
    total = moved(scaled(read(values, taps[0], column), weights[0]), read(values, taps[1], column), weights[1])
    return moved(moved(total, read(values, taps[2], column), weights[2]), read(values, taps[3], column), weights[3])


def exposure(radiance: np.ndarray, whites: np.ndarray) -> np.ndarray:
    """(3,) gains, from the (N, 3) radiance of some surfaces and what it would be if they were white and matte.

    Metering both keeps a white room brighter than a dark one. The colour of the light is partly corrected.
    """
    if not len(radiance):
        return np.ones(3)
    brightness, light = radiance @ LUMINANCE + 1e-12, whites @ LUMINANCE + 1e-12
    typical, typical_light = (
        np.mean(np.sqrt(np.minimum(values, np.quantile(values, 0.95)))) ** 2 for values in (brightness, light)
    )
    gain = np.sqrt(0.29 / max(typical, 0.05 * typical_light) * 0.58 / typical_light)
    cast = (whites / light[:, None]).mean(axis=0).clip(0.3, 3)
    return gain * cast**-WHITE_BALANCE


@kernel
def develop(radiance: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(N, 3) 8-bit sRGB from linear radiance."""
    result = np.empty(radiance.shape, np.uint8)
    for index in range(len(radiance)):
        for channel in range(3):
            value = radiance[index, channel] * gains[channel] / BRIGHTEST
            step = np.sqrt(min(value, 1.0)) * (TONE_STEPS - 1) + 0.5 if value > 0 else 0.0
            result[index, channel] = TONE_CURVE[np.uint64(step)]
    return result
