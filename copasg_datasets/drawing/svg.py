"""A figure as SVG, which is sharp at any size, and in which a page can tell what was clicked.

Each object's outline and label are in elements with its id as `data-object`. All text is escaped.
"""

import base64
import io
from html import escape

import numpy as np
from PIL import Image

from copasg_datasets.drawing.callouts import Caption
from copasg_datasets.drawing.canvases import Color, object_color
from copasg_datasets.drawing.figures import CORNER, DOT, EDGE, INK, LETTERS, SHAFT, SHAFT_CORE, Figure, Stroke


def to_svg(figure: Figure) -> str:
    canvas, layout, unit, strokes = figure.canvas, figure.layout, figure.unit, figure.strokes()
    (width, height), backdrop = layout.size, _data_address(canvas.image)
    paths = {position: "".join(f"M{_points(line)}Z" for line in lines) for position, lines in canvas.outlines.items()}
    scale, opacities = width / canvas.masks.shape[1], figure.opacities()
    outlines = [
        f'<path data-object="{canvas.ids[position]}" d="{path}" color="{css(object_color(canvas.ids[position]))}" '
        f'fill="currentColor" stroke="currentColor" fill-opacity="{opacities[position, 0]}" '
        f'stroke-opacity="{opacities[position, 1]}"><title>{escape(canvas.names[position])}</title></path>'
        for position, path in paths.items()
    ]
    names = []
    for position, caption in layout.names.items():
        (x, y), color = layout.anchors[position], object_color(canvas.ids[position])
        dot = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{DOT * unit:.1f}" fill="{css(color)}" stroke="{css(INK)}"/>'
        names.append(f'<g data-object="{canvas.ids[position]}">{dot}{_caption(caption, color, INK, unit)}</g>')
    captions = [_caption(stroke.caption, INK, stroke.color, unit) for stroke in strokes]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" stroke-linejoin="round" '
        f'font-size="{LETTERS * unit:.1f}" text-anchor="middle" stroke-width="{EDGE * unit:.2f}">'
        f'<image href="{backdrop}" width="{width}" height="{height}" preserveAspectRatio="none"/>'
        f'<g class="outlines" transform="scale({scale:.5f})" stroke-width="{0.1 * unit / scale:.2f}" '
        f'fill-rule="evenodd">{"".join(outlines)}</g>'
        f'<g class="arrows" pointer-events="none">{"".join(_arrow(stroke, unit) for stroke in strokes)}</g>'
        f'<g class="names">{"".join(names)}</g><g class="captions" pointer-events="none">{"".join(captions)}</g></svg>'
    )


def css(color: Color) -> str:
    return "#{:02x}{:02x}{:02x}".format(*color)


def _data_address(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _points(points: np.ndarray) -> str:
    return " ".join(f"{value:g}" for value in points.round(1).ravel().tolist())


def _caption(caption: Caption, fill: Color, ink: Color, unit: float) -> str:
    left, top, right, bottom = caption.box.tolist()
    return (
        f'<rect x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}" '
        f'rx="{CORNER * unit:.1f}" fill="{css(fill)}" stroke="{css(ink)}"/>'
        f'<text x="{(left + right) / 2:.1f}" y="{(top + bottom) / 2:.1f}" dy=".34em" fill="{css(ink)}">'
        f"{escape(caption.text)}</text>"
    )


def _arrow(stroke: Stroke, unit: float) -> str:
    shaft, color = f'<polyline points="{_points(stroke.shaft)}" fill="none"', css(stroke.color)
    dashes = f"{0.5 * unit:.1f}" if stroke.dashed else "none"
    return (
        f'<g>{shaft} stroke="{css(INK)}" stroke-width="{SHAFT * unit:.1f}"/>'
        f'<polygon points="{_points(stroke.head)}" fill="{color}" stroke="{css(INK)}"/>'
        f'{shaft} stroke="{color}" stroke-width="{SHAFT_CORE * unit:.1f}" stroke-dasharray="{dashes}"/></g>'
    )
