"""What frames and screens show, as (H, W, 3) uint8 sRGB."""

from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from copasg_builders.sources.rooms.finishes.colors import color
from copasg_builders.sources.rooms.finishes.textures import noise

SIDE = 128


def artwork(rng: Random) -> np.ndarray:
    """A painting, photograph or poster, often in a mount."""
    image = rng.choice((_landscape, _landscape, _shapes, _wash, _portrait, _poster, _skyline))(rng)
    if rng.random() < 0.15:
        image = ImageOps.grayscale(image).convert("RGB")
    if rng.random() < 0.45:
        image = ImageOps.expand(image, rng.randint(10, 36), _ink(rng, "white"))
    return np.asarray(image)


def display(rng: Random) -> np.ndarray:
    """A film or a desktop."""
    image = rng.choice((_landscape, _landscape, _portrait, _skyline, _wash))(rng)
    draw = ImageDraw.Draw(image)
    for _ in range(rng.choice((0, 0, 1, 2, 3))):
        left, top = rng.randint(2, 50), rng.randint(2, 40)
        right, bottom = left + rng.randint(40, 75), top + rng.randint(45, 80)
        draw.rectangle((left, top, right, bottom), _ink(rng, "white", "white", "black"))
        draw.rectangle((left, top, right, top + 5), _ink(rng, "grey", "deep"))
        _write(rng, draw, (left + 3, top + 10, right - 3, bottom - 3), 4)
    return np.asarray(image)


def _landscape(rng: Random) -> Image.Image:
    height = np.linspace(0, 1, SIDE)[:, None]
    zenith = rng.choice((np.array([0.3, 0.52, 0.85]), color(rng, "muted")))
    haze = color(rng, rng.choice(("white", "pastel", "fruit")))
    pixels = zenith + (haze - zenith) * (1.6 * height + 0.2 * noise(rng, 1.5, 4)[::2, ::2]).clip(0, 1)[..., None]
    land = color(rng, rng.choice(("green", "green", "brown", "deep")))
    ridges = rng.randint(2, 4)
    for ridge in range(ridges):
        near = (ridge + 1) / ridges
        below = height > 0.25 + 0.5 * near + rng.uniform(0.01, 0.09) * noise(rng, 2.0)[0, :SIDE]
        ground = (haze + (land - haze) * near) * (1 + 0.12 * near * noise(rng, 1.0)[::2, ::2, None])
        pixels[below] = ground[below]
    return _image(pixels)


def _wash(rng: Random) -> Image.Image:
    inks = np.array([_ink(rng, "white", "vivid", "muted", "deep", "beige") for _ in range(5)]) / 255
    field = noise(rng, rng.choice((1.5, 2.0)))[:SIDE, :SIDE] + 2
    return _image(np.stack([np.interp(field, range(5), channel) for channel in inks.T], axis=-1))


def _shapes(rng: Random) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), _ink(rng, "white", "beige", "pastel", "black"))
    draw = ImageDraw.Draw(image)
    inks = [_ink(rng, "vivid", "muted", "black", "fruit") for _ in range(4)]
    for _ in range(rng.randint(3, 16)):
        left, top = rng.randint(-10, 100), rng.randint(-10, 100)
        box = left, top, left + rng.randint(10, 70), top + rng.randint(10, 70)
        rng.choice((draw.ellipse, draw.rectangle, draw.line))(box, rng.choice(inks))
    return image


def _portrait(rng: Random) -> Image.Image:
    image = rng.choice((_landscape, _wash))(rng).filter(ImageFilter.BoxBlur(3))
    draw = ImageDraw.Draw(image)
    count = rng.randint(1, 3)
    for place in range(count):
        x, y, radius = SIDE * (place + 1) / (count + 1), rng.randint(40, 65), rng.randint(18, 24) - 3 * count
        draw.ellipse((x - 2 * radius, y + radius, x + 2 * radius, 2 * SIDE), _ink(rng, "deep", "black", "white"))
        draw.ellipse((x - radius - 2, y - 1.5 * radius, x + radius + 2, y + radius / 2), _ink(rng, "black", "brown"))
        draw.ellipse((x - radius, y - radius, x + radius, y + 1.3 * radius), _ink(rng, "pale wood", "warm wood"))
    return image.filter(ImageFilter.BoxBlur(1))


def _skyline(rng: Random) -> Image.Image:
    image = _landscape(rng)
    draw = ImageDraw.Draw(image)
    for _ in range(rng.randint(8, 20)):
        left, top = rng.randint(-5, SIDE), rng.randint(30, 100)
        box = left, top, left + rng.randint(8, 22), SIDE
        draw.rectangle(box, _ink(rng, "grey", "black", "beige", "brick"))
        _write(rng, draw, box, 5)
    return image


def _poster(rng: Random) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), _ink(rng, "white", "white", "black", "vivid"))
    image.paste(rng.choice((_shapes, _portrait, _wash))(rng).resize((SIDE - 24, 72)), (12, 10))
    _write(rng, ImageDraw.Draw(image), (12, 92, SIDE - 12, SIDE - 6), rng.randint(6, 14))
    return image


def _write(rng: Random, draw: ImageDraw.ImageDraw, box: tuple[int, int, int, int], spacing: int) -> None:
    """Dashes that pass for lines of text."""
    left, top, right, bottom = box
    ink = _ink(rng, "grey", "black")
    for y in range(top + 2, bottom, spacing):
        draw.line((left + 1, y, left + rng.uniform(0.4, 0.95) * (right - left), y), ink, spacing // 3)


def _ink(rng: Random, *families: str) -> tuple[int, ...]:
    return tuple((255 * color(rng, rng.choice(families))).astype(int).tolist())


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * pixels).clip(0, 255).astype(np.uint8))
