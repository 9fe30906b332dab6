"""What the dataset and photo pages share: the filters, and a figure with the table of its relations."""

from dataclasses import replace
from html import escape

import gradio as gr
import numpy as np

from copasg_datasets.drawing.canvases import DEPTH_COLORS, Canvas, Color, object_color
from copasg_datasets.drawing.figures import FAMILY_COLORS, VERDICT_COLORS, Figure, compose, predicate_color
from copasg_datasets.drawing.selection import VERDICTS, Listing, Selection, amount
from copasg_datasets.drawing.svg import css, to_svg
from copasg_datasets.predicates import PREDICATES
from copasg_viewer.panels import MOST_ROWS, asset, counted, note, panel, table

_SIZE = 1000
# Rows slow down each step, and nobody reads thousands.
_OVERVIEW_ROWS = 100


def filters() -> tuple[gr.CheckboxGroup, gr.Slider, gr.Slider]:
    """The controls of a `Selection`, in the order of its fields."""
    usual = Selection()
    with gr.Row(elem_classes="bar"):
        predicates = gr.CheckboxGroup(
            PREDICATES,
            value=list(PREDICATES),
            label="All predicates",
            show_select_all=True,
            scale=12,
            elem_classes="chips",
        )
        angle = gr.Slider(0, 90, usual.angle, step=1, label="Angle up to (°)", scale=3, buttons=[])
        distance = gr.Slider(0, 5, usual.distance, step=0.05, label="Distance up to (m)", scale=3, buttons=[])
    return predicates, angle, distance


def stage_panel(elem_id: str, value: str) -> gr.HTML:
    """Its `select` event carries the `id` of the object that was clicked, or None."""
    return panel(elem_id, value, asset("stage.js"), elem_classes="staged")


def clicked(event: gr.EventData, focus: int | None) -> int | None:
    """The id that has the focus after a click. A second click on an object gives it up."""
    return None if event.id == focus else event.id


def alone(canvas: Canvas, listing: Listing, focus: int | None, title: str) -> str:
    figure = compose(canvas, listing, focus, relations=12, size=_SIZE, unit=_unit(canvas, 17))
    return _stage("", _figure(figure, title, _legend(FAMILY_COLORS)), _relations(figure))


def beside(canvas: Canvas, listing: Listing, focus: int | None, title: str, model: str, other: str = "") -> str:
    """The truth, and the model's side of a comparison or, while there is none, the HTML of `other`."""
    figure = compose(canvas, listing, focus, relations=9, labels=0, size=_SIZE, unit=_unit(canvas, 22))
    if listing.verdict is None:
        truth = _figure(figure, f"Truth: {title}", _legend(FAMILY_COLORS))
        guess = f'<figure><figcaption><b>{escape(model)}</b></figcaption><div class="blank">{other}</div></figure>'
    else:
        truth = _figure(figure, f"Truth: {title}", "")
        tally = {f"{count:,} {name}": color for (name, count), color in zip(listing.tally().items(), VERDICT_COLORS)}
        guess = _figure(replace(figure, predicted=True), model, _legend(dict(reversed(tally.items()))))
    return _stage("compared", truth, guess, _relations(figure))


def _unit(canvas: Canvas, usual: float) -> float:
    """Frames are about 4:3, so a taller image is shown smaller, and needs larger letters."""
    height, width = canvas.masks.shape
    return usual * max(width, height * 4 / 3) / max(width, height)


def _stage(kind: str, *parts: str) -> str:
    return f'<div class="stage {kind}">{"".join(parts)}</div>'


def _figure(figure: Figure, title: str, legend: str) -> str:
    if depths := figure.canvas.depths:
        ramp = ",".join(map(css, DEPTH_COLORS[::51]))
        legend += f'<span>{depths[0]:.1f} m<i class="ramp" style="background:linear-gradient(90deg,{ramp})"></i>'
        legend += f"{depths[1]:.1f} m</span>"
    caption = f"<figcaption><b>{escape(title)}</b></figcaption>"
    return f'<figure>{caption}<div class="frame">{to_svg(figure)}</div><div class="legend">{legend}</div></figure>'


def _legend(colors: dict[str, Color] | dict[str, tuple[int, int, int]]) -> str:
    return "".join(f"<span>{_swatch(color, 'line')}{escape(name)}</span>" for name, color in colors.items())


def _swatch(color: Color, shape: str = "dot") -> str:
    return f'<i class="{shape}" style="background:{css(color)}"></i>'


def _relations(figure: Figure) -> str:
    canvas, total = figure.canvas, len(figure.listing)
    shown = figure.rows(_OVERVIEW_ROWS if figure.focus is None else MOST_ROWS)
    if figure.focus is None:
        heading = f"<b>{counted(total, 'relation')}</b><span>Click an object to see its own</span>"
    else:
        heading = f"<b>{counted(total, 'relation')} of {escape(canvas.names[figure.focus])}</b>"
        heading += "<button data-object>Show all</button>"
    objects = [
        f'<td data-object="{id_}" title="{escape(f"{name} ({label})")}">{_swatch(object_color(id_))}{escape(name)}</td>'
        for id_, name, label in zip(canvas.ids, canvas.names, canvas.labels)
    ]
    predicates = [f"<td>{_swatch(predicate_color(index), 'line')}{name}</td>" for index, name in enumerate(PREDICATES)]
    columns = {
        "Subject": [objects[position] for position in shown.subject],
        "Predicate": [predicates[index] for index in shown.predicate],
        "Object": [objects[position] for position in shown.object],
    }
    if shown.verdict is None or shown.predicted is None:
        columns["Value"] = _amounts(shown, shown.parameter, "")
    else:
        columns |= {
            "True": _amounts(shown, shown.parameter, "yes"),
            "Predicted": _amounts(shown, shown.predicted, "yes"),
        }
        columns["Verdict"] = [f"<td>{_swatch(VERDICT_COLORS[one])}{VERDICTS[one]}</td>" for one in shown.verdict]
    if shown.score is not None:
        columns["Score"] = [f"<td>{score:.2f}</td>" for score in shown.score]
    body = (
        table(list(columns), map("".join, zip(*columns.values())), total) if total else note("None passes the filters.")
    )
    return f'<section class="relations"><header>{heading}</header>{body}</section>'


def _amounts(listing: Listing, values: np.ndarray, for_flags: str) -> list[str]:
    texts = ("no" if np.isnan(value) else amount(index, value) for index, value in zip(listing.predicate, values))
    return [f"<td>{text or for_flags}</td>" for text in texts]
