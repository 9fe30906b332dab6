"""A picture of one view with its masks, labels and some of its relations."""

import colorsys
import io
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from copasg_datasets.callouts import Arrow, Caption, Layout
from copasg_datasets.classes import is_structure
from copasg_datasets.errors import InputError
from copasg_datasets.rows import Row, array_from_row

MAX_LABEL_LENGTH = 24
# Pillow draws shapes without smoothing, so they are drawn this many times larger and then reduced.
_OVERSAMPLING = 2
_INK, _PAPER = (24, 28, 38), (255, 255, 255)

Color = tuple[int, ...]


def draw_row(row: Row, relations: int = 10, labels: int = 20, size: int = 1280) -> Image.Image:
    """The view, `size` pixels on its longer side, with up to `relations` arrows from subject to object.

    Arrows are positive under the default thresholds. Their objects are labelled, and then the largest others, where
    there is room, until `labels` objects are.
    """
    if "image" not in row:
        raise InputError("Only rows of views can be drawn, and this row has no image.")
    photo, masks = _pixels(row["image"]), _pixels(row["segmentation"])[..., 0]
    height, width = masks.shape
    scale = size / max(width, height)
    shape = max(round(width * scale), 1), max(round(height * scale), 1)
    names = [_shortened(str(label)) for label in row["objects"]["label"]]
    colors = [_color(int(id_)) for id_ in row["objects"]["id"]]
    picture = _tinted(photo, masks, colors, [is_structure(name) for name in names], shape)
    if not names:
        return picture

    unit = max(size / 64, 6) * _OVERSAMPLING
    canvas = picture.resize((shape[0] * _OVERSAMPLING, shape[1] * _OVERSAMPLING), Image.Resampling.NEAREST)
    anchors = _anchors(masks, len(names)) * scale * _OVERSAMPLING
    layout = Layout(canvas.size, anchors, names, partial(_measure, unit=unit))
    areas = np.asarray(row["objects"]["area"], float)
    layout.add_relations(array_from_row(row), areas, relations)
    for position in sorted(range(len(names)), key=lambda position: (is_structure(names[position]), -areas[position])):
        if len(layout.names) < labels:
            layout.add_name(position)

    pen = ImageDraw.Draw(canvas)
    for arrow in layout.arrows:
        _draw_arrow(pen, arrow, unit)
    for position, caption in layout.names.items():
        pen.circle(tuple(anchors[position]), 0.33 * unit, colors[position], _INK, round(0.08 * unit))
        _draw_caption(pen, caption, colors[position], _INK, unit)
    for arrow in layout.arrows:
        _draw_caption(pen, arrow.caption, _INK, _PAPER, unit)
    return canvas.reduce(_OVERSAMPLING)


def _pixels(column: Any) -> np.ndarray:
    """(H, W, C) from an image column: decoded, not decoded, or in NumPy's format or torch's, which has C first."""
    if isinstance(column, dict):
        column = Image.open(io.BytesIO(column["bytes"]))
    return np.atleast_3d(np.asarray(column.permute(1, 2, 0) if hasattr(column, "permute") else column))


def _shortened(label: str) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in label).strip() or "?"
    return label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…"


def _color(id_: int) -> Color:
    """The same in every view. Steps of the golden ratio keep neighbouring ids far apart in hue."""
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb(id_ * 0.618034 % 1, 0.72, 0.85))


def _tinted(
    photo: np.ndarray, masks: np.ndarray, colors: list[Color], faint: list[bool], shape: tuple[int, int]
) -> Image.Image:
    """The photo at its new size, with each mask tinted and outlined. The `faint` ones are only outlined, lightly."""
    pixels = np.asarray(Image.fromarray(photo.astype(np.uint8)).resize(shape, Image.Resampling.LANCZOS), np.float32)
    masks = np.asarray(Image.fromarray(masks.astype(np.int32)).resize(shape, Image.Resampling.NEAREST))
    fill, line = np.array([(0, 0), *((0, 0.25) if is_faint else (0.2, 0.95) for is_faint in faint)], np.float32).T
    opacity = np.where(_eroded(masks) == masks, fill[masks], line[masks])[..., None]
    pixels += opacity * (np.array([_PAPER, *colors], np.float32)[masks] - pixels)
    return Image.fromarray(pixels.round().astype(np.uint8))


def _eroded(masks: np.ndarray) -> np.ndarray:
    """The masks without their outermost pixels."""
    padded = np.pad(masks, 1)
    inner = np.ones(masks.shape, bool)
    for neighbour in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        inner &= neighbour == masks
    return masks * inner


def _anchors(masks: np.ndarray, count: int) -> np.ndarray:
    """(N, 2) x and y: of the pixels well inside each mask, the nearest to its centre, which may itself lie outside."""
    inset, remaining = np.zeros(masks.shape, np.int32), masks
    for _ in range(24):
        remaining = _eroded(remaining)
        inset += remaining > 0
    anchors = np.zeros((count, 2))
    for position in range(count):
        where = np.argwhere(masks == position + 1)
        if len(where):
            depths = inset[tuple(where.T)]
            inner = where[depths >= 0.7 * depths.max()]
            anchors[position] = inner[np.square(inner - where.mean(axis=0)).sum(axis=1).argmin(), ::-1] + 0.5
    return anchors


def _measure(text: str, unit: float) -> tuple[float, float]:
    return _font(text, unit).getlength(text) + 0.9 * unit, 1.4 * unit


def _draw_caption(pen: ImageDraw.ImageDraw, caption: Caption, fill: Color, ink: Color, unit: float) -> None:
    left, top, right, bottom = caption.box.tolist()
    pen.rounded_rectangle((left, top, right, bottom), 0.45 * unit, fill, ink, round(0.07 * unit))
    pen.text(((left + right) / 2, (top + bottom) / 2), caption.text, ink, _font(caption.text, unit), anchor="mm")


def _draw_arrow(pen: ImageDraw.ImageDraw, arrow: Arrow, unit: float) -> None:
    end = arrow.curve[-1]
    shaft = arrow.curve[np.linalg.norm(arrow.curve - end, axis=1) > unit]
    forward = (end - shaft[-1]) / np.linalg.norm(end - shaft[-1])
    tip, base, across = end - 0.3 * unit * forward, end - 1.2 * unit * forward, 0.42 * unit * forward[::-1] * (1, -1)
    line = [tuple(point) for point in (*shaft, end - unit * forward)]
    pen.line(line, _INK, round(0.3 * unit), joint="curve")
    pen.polygon([tuple(point) for point in (tip, base + across, base - across)], _PAPER, _INK, round(0.07 * unit))
    pen.line(line, _PAPER, round(0.16 * unit), joint="curve")


@cache
def _font(text: str, unit: float) -> ImageFont.FreeTypeFont:
    """Matplotlib's own sans-serif or, for a script that it lacks, the first font that has all of the letters."""
    from matplotlib import font_manager

    paths = [font_manager.findfont("DejaVu Sans"), *sorted({entry.fname for entry in font_manager.fontManager.ttflist})]
    able = (path for path in paths if all(font_manager.get_font(path).get_char_index(ord(c)) for c in text))
    return ImageFont.truetype(str(next(able, paths[0])), 0.88 * unit)
