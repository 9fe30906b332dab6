"""A canvas with its labels and arrows laid out and coloured, which `raster` paints as pixels and `svg` as shapes."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from matplotlib import font_manager
from PIL import ImageFont

from copasg_datasets.classes import is_structure
from copasg_datasets.drawing.callouts import Arrow, Caption, Layout
from copasg_datasets.drawing.canvases import Canvas, Color
from copasg_datasets.drawing.selection import MISSED, WRONG, Listing
from copasg_datasets.predicates import TABLE

MAX_LABEL_LENGTH = 24
INK, PAPER = (24, 28, 38), (255, 255, 255)
FAMILY_COLORS = {
    "by the object's front": (255, 200, 87),
    "up and down": (196, 167, 255),
    "as the camera sees it": (110, 205, 255),
    "distance": (255, 255, 255),
    "contact": (115, 235, 170),
}
VERDICT_COLORS = ((255, 105, 115), (255, 200, 87), (175, 182, 196), (115, 235, 170))
"""In the order of `VERDICTS`."""

# Lengths in units of a figure, which are a little more than the height of its letters.
LETTERS, DOT, CORNER, EDGE, SHAFT, SHAFT_CORE = 0.88, 0.33, 0.45, 0.07, 0.32, 0.18


def predicate_color(predicate: int) -> Color:
    own, vertical, view, distance, contact = FAMILY_COLORS.values()
    by_axes = {"object": own, "world": vertical, "camera": view}[TABLE[predicate].reference]
    return {"angle": by_axes, "distance": distance, "flag": contact}[TABLE[predicate].kind]


@dataclass(frozen=True, eq=False)
class Stroke:
    """An arrow as it is painted: a (K, 2) `shaft`, a (3, 2) `head`, and its caption."""

    shaft: np.ndarray
    head: np.ndarray
    caption: Caption
    color: Color
    dashed: bool


@dataclass(frozen=True, eq=False)
class Figure:
    """Some of a listing's relations, laid out on a canvas. `unit` and the layout are in the figure's pixels.

    The figure of a comparison shows the truth or, with `predicted`, the model's side of the same arrows.
    """

    canvas: Canvas
    listing: Listing
    layout: Layout
    unit: float
    focus: int | None = None
    predicted: bool = False

    def strokes(self) -> list[Stroke]:
        verdicts, strokes = self.listing.verdict, []
        for arrow in self.layout.arrows:
            color, dashed = predicate_color(self.listing.predicate[arrow.row]), False
            if verdicts is not None:
                verdict = verdicts[arrow.row]
                if verdict == WRONG and not self.predicted:
                    continue
                color, dashed = (VERDICT_COLORS[verdict], verdict == MISSED) if self.predicted else (PAPER, False)
            caption = self._caption(arrow, self.listing.caption(arrow.row, self.predicted))
            strokes.append(Stroke(*self._shaft_and_head(arrow.curve), caption, color, dashed))
        return strokes

    def opacities(self) -> np.ndarray:
        """(N, 2): how strongly each object is tinted, and how strongly outlined."""
        opacities = np.tile((0.05, 0.5) if self.focus is None else (0, 0.2), (len(self.canvas.ids), 1))
        opacities[list(self.layout.names)] = 0.12, 0.95
        opacities[[is_structure(label) for label in self.canvas.labels]] = 0, 0.2
        if self.focus is not None:
            opacities[self.focus] = 0.4, 1
        return opacities * (self.canvas.tintable, 1)

    def rows(self, count: int) -> Listing:
        """The first `count` relations for a table: those with an arrow, then errors, then contacts and near things."""
        listing = self.listing
        drawn = np.isin(np.arange(len(listing)), [arrow.row for arrow in self.layout.arrows])
        shell = np.array([is_structure(label) for label in self.canvas.labels], bool)
        keys = [listing.parameter, -listing.predicate, shell[listing.subject] | shell[listing.object]]
        keys += [] if listing.verdict is None else [listing.verdict]
        return listing[np.lexsort([*keys, ~drawn])[:count]]

    def _caption(self, arrow: Arrow, text: str) -> Caption:
        centre, half = arrow.caption.box.reshape(2, 2).mean(axis=0), np.array(self.layout.measure(text)) / 2
        return Caption(text, np.concatenate([centre - half, centre + half]))

    def _shaft_and_head(self, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        end = curve[-1]
        shaft = curve[np.linalg.norm(curve - end, axis=1) > self.unit]
        forward = (end - shaft[-1]) / np.linalg.norm(end - shaft[-1]) * self.unit
        base, across = end - 1.2 * forward, 0.42 * forward[::-1] * (1, -1)
        return np.vstack([shaft, end - forward]), np.array([end - 0.3 * forward, base + across, base - across])


def compose(
    canvas: Canvas,
    listing: Listing,
    focus: int | None = None,
    relations: int = 10,
    labels: int = 20,
    size: int = 1280,
    unit: float | None = None,
) -> Figure:
    """A figure of `size` pixels on its longer side, with up to `relations` arrows from subject to object.

    The `focus` and the arrows' objects are labelled. Without a focus, so are the largest others, where there is room,
    until `labels` objects are.
    """
    height, width = canvas.masks.shape
    scale, unit = size / max(width, height), unit or max(size / 64, 6)
    shape = max(round(width * scale), 1), max(round(height * scale), 1)
    names, areas = [_shortened(label) for label in canvas.labels], canvas.areas
    layout = Layout(shape, canvas.anchors * scale, names, partial(_measure, unit=unit))
    if focus is not None:
        layout.add_name(focus)
    layout.add_relations(listing, areas, relations, focus)
    for position in sorted(range(len(names)), key=lambda position: (is_structure(names[position]), -areas[position])):
        if focus is None and len(layout.names) < labels and areas[position]:
            layout.add_name(position)
    return Figure(canvas, listing, layout, unit, focus)


@lru_cache(4096)
def font_for(text: str, unit: float) -> ImageFont.FreeTypeFont:
    """Matplotlib's own sans-serif or, for a script that it lacks, the first font that has all of the letters."""
    paths = [font_manager.findfont("DejaVu Sans"), *sorted({entry.fname for entry in font_manager.fontManager.ttflist})]
    able = (path for path in paths if all(font_manager.get_font(path).get_char_index(ord(c)) for c in text))
    return _font(str(next(able, paths[0])), LETTERS * unit)


_font = lru_cache(32)(ImageFont.truetype)


def _measure(text: str, unit: float) -> tuple[float, float]:
    return font_for(text, unit).getlength(text) + 0.9 * unit, 1.4 * unit


def _shortened(label: str) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in label).strip() or "?"
    return label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…"
