"""What a user typed, in the shape that the language model reads."""

import re
import unicodedata
from typing import Literal

from copasg_datasets.errors import InputError

Task = Literal["question", "request"]

MAX_CHARACTERS = 500

MAX_SPAN = 7
"""A name or a quantity has at most this many words."""

_WORD = re.compile(r"(?<![\w.])\.\d\w*|\w+")
_PLAIN = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "`": "'", "–": "-", "—": " - ", "⁄": "/"})


def check_length(task: Task, text: str) -> None:
    if not text.strip():
        raise InputError(f"The {task} is empty.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A {task} in plain words may have at most {MAX_CHARACTERS} characters, not {len(text):,}.")


def plain(text: str) -> str:
    """Lower case, single spaces and no quotation marks. Capitals are left to the keywords of a form."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾])", " ", text)).translate(_PLAIN).lower()
    text = re.sub(r"""(?<!\w)(["'])(\w.*?)\1(?!\w)""", r" \2 ", text)
    for sign, unit in (("\"|''", "inches"), ("'(?!s)", "feet"), ("°", "degrees")):
        text = re.sub(rf"(?<=\d) ?(?:{sign})", f" {unit} ", text)
    # "1-1/2 in" is no range, and "1 500 mm" and "1 ft. 6 in." are one length each.
    text = re.sub(r"(?<=\d)-(?=\d+/\d)", " ", text)
    text = re.sub(r"(?<=\b\d) (?=\d{3} ?m)|(?<=ft)\.(?= ?\d)", "", text)
    # A word is the same token in the text and in its form only if a space comes before it in both.
    text = re.sub(r"([(\[])", r" \1 ", text.replace('"', " "))
    text = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r" (?=[,?!]|\.(?!\d)|'s\b)", "", " ".join(text.replace("<|", "< |").split()))


def spans(text: str) -> list[str]:
    """Every short run of whole words."""
    words = list(_WORD.finditer(text))
    runs = (text[first.start() : last.end()] for at, first in enumerate(words) for last in words[at : at + MAX_SPAN])
    return list(dict.fromkeys(runs))


def prompt(task: Task, text: str) -> str:
    """All that the adapted model reads before it writes a form."""
    return f"{task.title()} {text}\n"
