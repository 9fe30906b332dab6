"""Results as text for a terminal, in which nothing that a name holds can act."""

import json
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

WIDEST_PADDING = 60
JOINERS = "\u200c\u200d"
"""Invisible, but harmless, and part of Persian words and of emoji."""


def printable(text: str) -> str:
    """The text on one line, with escapes in place of control characters and of marks that turn the reading order."""
    return "".join(letter if letter.isprintable() or letter in JOINERS else ascii(letter)[1:-1] for letter in text)


def format_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], cut_off: bool = False) -> str:
    """Aligned columns under a heading, one line a row."""
    if not rows:
        return "No rows."
    heading, *body = [[cell_text(value) for value in row] for row in (columns, *rows)]
    widths = [min(max(map(cell_len, column)), WIDEST_PADDING) for column in zip(heading, *body)]
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths)).rstrip()
        for row in (heading, ["-" * width for width in widths], *body)
    ]
    return "\n".join([*lines, f"Cut off after {len(rows)} rows."] if cut_off else lines)


def cell_text(value: Any) -> str:
    """One value of a result, on one line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
