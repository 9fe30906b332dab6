"""The HTML of notices, tables and figures. Whatever comes from a user, a file or a model is escaped here."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from html import escape
from importlib.resources import files
from typing import Any

import gradio as gr

from copasg_datasets.errors import InputError

MOST_ROWS = 500
QUICK: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private", "trigger_mode": "always_last"}
"""The options of every event. Pages show their own progress, and a burst of events ends with the last of them."""


def asset(name: str) -> str:
    return files("copasg_viewer").joinpath(name).read_text("utf-8")


def panel(elem_id: str, value: Any = "", script: str | None = None, **options: Any) -> gr.HTML:
    return gr.HTML(value, elem_id=elem_id, js_on_load=script, apply_default_css=False, **options)


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def working(text: str) -> str:
    return f'<div class="working" role="status"><progress></progress>{escape(text)}</div>'


def failure(error: BaseException) -> str:
    """A mendable failure's own sentences. Any other is ours, and its traceback goes to the terminal."""
    if not isinstance(error, InputError):
        logging.getLogger(__name__).error("The viewer failed.", exc_info=error)
    text = str(error) if isinstance(error, InputError) else "Something went wrong in copasg. The terminal says what."
    return f'<p class="failure" role="alert">{escape(text)}</p>'


def reporting(output: gr.HTML) -> Callable[[Callable[..., Iterator[dict]]], Callable[..., Iterator[dict]]]:
    """For an event's function, which yields its updates by component: show its failure in `output`.

    Of two messages in quick succession the page may show only the later, so each repeats what the panels hold by then.
    """

    def decorate(function: Callable[..., Iterator[dict]]) -> Callable[..., Iterator[dict]]:
        @wraps(function)
        def reported(*arguments: Any) -> Iterator[dict]:
            panels: dict[gr.HTML, Any] = {}
            try:
                for updates in function(*arguments):
                    for component, value in updates.items():
                        if isinstance(component, gr.HTML):
                            panels[component] = panels.get(component, {}) | value if isinstance(value, dict) else value
                    yield updates | panels
            except Exception as error:
                yield panels | {output: failure(error)}

        return reported

    return decorate


def table(columns: Sequence[str], rows: Iterable[str], total: int) -> str:
    """A table of the first of `total` rows, each given as the HTML of its cells."""
    head = "".join(f"<th>{escape(name)}</th>" for name in columns)
    lines = [f"<tr>{row}</tr>" for row in rows]
    body, more = "".join(lines), note(f"The first {len(lines)} of {total:,} are shown.") if total > len(lines) else ""
    return f'<div class="rows"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}</div>'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
