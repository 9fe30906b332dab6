"""The dataset page: one view at a time, alone or beside a model's prediction."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple
from uuid import uuid4

import gradio as gr
import numpy as np

from copasg_datasets.arrays import array_from_row
from copasg_datasets.drawing.canvases import LAYERS, Canvas, row_canvas
from copasg_datasets.drawing.selection import Selection, compare, select
from copasg_datasets.storage.browsing import Browser
from copasg_viewer import stage
from copasg_viewer.panels import QUICK, counted, failure, working
from copasg_viewer.predictions import Predictions

_ARROW_KEYS = """() => document.addEventListener("keydown", (event) => {
  const button = document.getElementById({ ArrowLeft: "previous", ArrowRight: "next" }[event.key]);
  const taken = event.altKey || event.metaKey || event.target.matches("textarea, input:not([type=checkbox])");
  if (button?.offsetParent && !taken) button.click();
})"""


class Controls(NamedTuple):
    """The values of the page's controls. `model` is a position among the models, or -1, and `focus` an object's id."""

    split: str
    scene: int
    view: int
    layer: str
    model: int
    errors_only: bool
    focus: int | None
    predicates: list[str]
    angle: float
    distance: float


Change = Callable[..., Controls]


class DatasetPage:
    def __init__(self, browser: Browser, models: Sequence[str], compared: bool = False) -> None:
        """With `compared`, the page opens beside the first of the `models`."""
        self.browser, self.models, self.compared, self.predictions = browser, models, compared, Predictions()
        self._view = lru_cache(8)(self._read_view)

    def build(self, blocks: gr.Blocks, tab: gr.Tab) -> None:
        browser = self.browser
        # A model has not seen the test split.
        split = "test" if "test" in browser.splits else browser.splits[0]
        with gr.Row(elem_classes="bar"):
            self.split = gr.Dropdown(
                browser.splits, value=split, label="Split", filterable=False, scale=2, min_width=110
            )
            # With a list of thousands of names in the page, each of its events would take Gradio twice as long.
            slider = partial(gr.Slider, step=1, scale=4, buttons=[])
            self.scene = slider(value=0, label="Scene", **_reach(browser.scene_count(split)))
            previous = gr.Button("‹", scale=0, min_width=44, elem_id="previous")
            self.view = slider(
                value=browser.richest_view(split, 0), label="View", **_reach(browser.view_count(split, 0))
            )
            following = gr.Button("›", scale=0, min_width=44, elem_id="next")
            layer = gr.Radio(LAYERS, value=LAYERS[0], label="Layer", scale=0, min_width=280, elem_classes="chips")
            models = [(name, index) for index, name in enumerate(["no model", *self.models], -1)]
            model = gr.Dropdown(models, value=self.compared - 1, label="Compare with", filterable=False, scale=4)
            errors = gr.Checkbox(label="Errors only", scale=0, min_width=120, elem_classes="switch")
        self.focus, filters = gr.State(None), stage.filters()
        self.stage = stage.stage_panel("dataset", working("Opening the dataset."))
        self.wanted, arrived = gr.State(None), gr.State(None)

        inputs = [self.split, self.scene, self.view, layer, model, errors, self.focus, *filters]
        outputs = [self.scene, self.view, self.focus, self.stage, self.wanted]
        # One at a time, so that answers arrive in order. A view past the end of a shorter scene is ours to mend.
        on = partial(gr.on, inputs=inputs, outputs=outputs, concurrency_id="dataset", preprocess=False, **QUICK)
        changes = [control.change for control in (layer, model, errors, *filters, arrived)]
        on([blocks.load, self.view.input, *changes], self._event(lambda now: now))
        on(previous.click, self._event(partial(self._step, forward=False)))
        on(following.click, self._event(partial(self._step, forward=True)))
        on(self.scene.input, self._event(self._enter_scene, entering=True))
        on(self.split.input, self._event(lambda now: self._enter_scene(now._replace(scene=0)), entering=True))
        on(self.stage.select, self._click)
        # The truth is drawn first. A prediction only fills the cache, and then the page draws whatever view it is at.
        self.wanted.change(self._predict, self.wanted, arrived, **QUICK)
        blocks.load(None, js=_ARROW_KEYS)

    def draw(self, now: Controls) -> tuple[str, tuple | None]:
        """The stage's HTML, and the key of the prediction that it still lacks."""
        canvas, parameters, title = self._view(now.split, now.scene, now.view, now.layer)
        focus = canvas.position_of(now.focus)
        selection = Selection(focus, now.predicates, max(now.angle or 0, 0), max(now.distance or 0, 0))
        if now.model < 0:
            return stage.alone(canvas, select(parameters, selection), focus, title), None
        model = self.models[now.model]
        predicted = self.predictions.get(key := (now.split, now.scene, now.view, model))
        if isinstance(predicted, np.ndarray):
            listing = compare(parameters, predicted, selection)
            return stage.beside(canvas, listing.errors() if now.errors_only else listing, focus, title, model), None
        waiting = "Predicting." if model in self.predictions.warm else "Loading the model, and predicting."
        other, wanted = (working(waiting), key) if predicted is None else (failure(predicted), None)
        return stage.beside(canvas, select(parameters, selection), focus, title, model, other), wanted

    def _event(self, change: Change, entering: bool = False) -> Callable[..., dict]:
        return lambda *values: self._updates(Controls(*values), change, entering)

    def _click(self, event: gr.EventData, *values: Any) -> dict:
        return self._updates(Controls(*values), lambda now: now._replace(focus=stage.clicked(event, now.focus)))

    def _updates(self, before: Controls, change: Change, entering: bool = False) -> dict:
        """Change the controls, and draw. Only those that changed are sent, since the user may be moving the others."""
        updates: dict[Any, Any] = {}
        try:
            before = before._replace(scene=int(before.scene or 0), view=int(before.view or 0))
            now = change(before)
            moved: dict[str, Any] = {"value": now.scene} if now.scene != before.scene else {}
            if entering or moved:
                now = now._replace(focus=None)
                updates[self.scene] = gr.update(**moved, **_reach(self.browser.scene_count(now.split)))
                updates[self.view] = gr.update(value=now.view, **_reach(self.browser.view_count(now.split, now.scene)))
            elif now.view != before.view:
                updates[self.view] = now.view
            html, wanted = self.draw(now)
            return updates | {self.focus: now.focus, self.stage: html, self.wanted: wanted}
        except Exception as error:
            return updates | {self.stage: failure(error)}

    def _step(self, now: Controls, forward: bool) -> Controls:
        scene, view = self.browser.step(now.split, now.scene, now.view, forward)
        return now._replace(scene=scene, view=view)

    def _enter_scene(self, now: Controls) -> Controls:
        return now._replace(view=self.browser.richest_view(now.split, now.scene))

    def _predict(self, key: tuple[str, int, int, str] | None) -> Any:
        if key is None:
            return gr.skip()
        self.predictions.make(key, self.browser.row(*key[:3]), key[3])
        return uuid4().hex

    def _read_view(self, split: str, scene: int, view: int, layer: str) -> tuple[Canvas, np.ndarray, str]:
        row = self.browser.row(split, scene, view)
        title = f"{row['scene_id']}, view {row['view_id']}, {counted(len(row['objects']['id']), 'object')}"
        return row_canvas(row, layer), array_from_row(row), title


def _reach(count: int) -> dict[str, Any]:
    """The options of a slider over so many things. It needs two ends, even for one."""
    return {"maximum": max(count - 1, 1), "interactive": count > 1}
