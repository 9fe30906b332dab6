r"""Training pairs of a text and its form, drawn from the rules in `wording/`.

A rule stands under its `[section]` and reads `WEIGHT* TEXT => FORM`; the weight and the form are optional. In the text,
`(a|b|)` is a choice and `\[ \]` are brackets. `{section}` draws from a section, and stands for that draw's text on the
left and its form on the right; `{section2}` is a second draw. In a `[section copy]` the form is the text itself.
`{word}` is a thing of `copasg_datasets/nouns.txt` and `{invented}` a made-up one; `:plural` inflects. A form that
starts with `!View` has all its directions seen from the camera.
"""

import random
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from copasg_datasets.nouns import THINGS, words_of
from copasg_reasoning.language.text import Task, plain

REQUEST_SHARE, TYPO_SHARE, TERSE_SHARE, FILLER_SHARE = 0.3, 0.1, 0.08, 0.1
MAX_WORDS = 34

_SLOT = re.compile(r"\{([a-z_]+)(\d?)(:plural)?\}")
_CHOICE = re.compile(r"\(([^()]*)\)")
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


class Pair(NamedTuple):
    task: Task
    text: str
    form: str


class _Section(NamedTuple):
    copies: bool
    rules: list[tuple[str, str]]
    weights: list[float]


def pairs(seed: int) -> Iterator[Pair]:
    """An endless stream that depends only on the seed and the rules."""
    rng = random.Random(seed)
    while True:
        task: Task = "request" if rng.random() < REQUEST_SHARE else "question"
        text, form = _draw(task, rng)
        text, form = plain(text.replace(r"\[", "(").replace(r"\]", ")").replace(" 's", "'s")), _tidy(form)
        # Long draws cost the most and are the least like what people type.
        if len(text.split()) <= rng.uniform(0.4, 1) * MAX_WORDS:
            yield Pair(task, *_roughen(text, form, rng))


@cache
def _sections() -> dict[str, _Section]:
    words = words_of(THINGS)
    sections = {"word": _Section(True, [(word, "") for word in words], [1.0] * len(words))}
    for path in sorted((Path(__file__).parent / "wording").glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if heading := re.fullmatch(r"\[(\w+)( copy)?\]", line):
                section = sections[heading[1]] = _Section(bool(heading[2]), [], [])
            elif line and line[0] != "#" and (rule := re.fullmatch(r"(?:([\d.]+)\* ?)?(.*?)(?: => (.*))?", line)):
                section.rules.append((rule[2], rule[3] or ""))
                section.weights.append(float(rule[1] or 1))
    return sections


def _draw(name: str, rng: random.Random) -> tuple[str, str]:
    if name == "invented":
        word = "".join(rng.choice("bcdfghklmnprstvwz") + rng.choice("aeiou") + rng.choice(["", *"lnrst"]) for _ in "ab")
        return word, word
    section = _sections()[name]
    text, form = rng.choices(section.rules, section.weights)[0]
    while _CHOICE.search(text):
        text = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), text)
    draws = {slot[0]: _draw(slot[1], rng) for slot in _SLOT.finditer(text)}
    text = _SLOT.sub(lambda slot: _plural(draws[slot[0]][0]) if slot[3] else draws[slot[0]][0], text)
    return text, plain(text) if section.copies else _SLOT.sub(lambda slot: draws[slot[0]][1], form)


def _plural(word: str) -> str:
    for ending, plural in ((r"(?<=[^s])s", "s"), (r"(s|x|ch|sh)", r"\1es"), (r"(?<=[^aeou])y", "ies"), ("lf", "lves")):
        if re.search(f"{ending}$", word):
            return re.sub(f"{ending}$", plural, word)
    return f"{word}s"


def _tidy(form: str) -> str:
    form = " ".join(form.split()).replace("Has Has ", "")
    form = re.sub(r"Has (?=Near |Touch )", "", form)
    if form.startswith("!View "):
        form = re.sub(r"(?<!Own )(?<!View )\b(Left|Right|Front|Behind)\b", r"View \1", form.removeprefix("!View "))
    return form


def _roughen(text: str, form: str, rng: random.Random) -> tuple[str, str]:
    """Type the text as people do: with a slip of the finger, a needless word, or without articles and punctuation."""
    if rng.random() < TERSE_SHARE:
        text = re.sub(r"\bthe |[,?](?!\d)", "", text)
    if rng.random() < FILLER_SHARE:
        # Never inside the words that the form copies.
        gaps = [gap for gap in re.finditer(r"(\S+) ", text) if gap[1] not in [*form.split(), "the", "a"]]
        if gaps:
            at = rng.choice(gaps).end()
            text = f"{text[:at]}{plain(_draw('filler', rng)[0])} {text[at:]}"
    quantities = " ".join(re.findall(r"(?:By|In|Top) [^A-Z]*", form))
    words = [word for word in re.findall(r"\b[a-z]{3,}\b", text) if word not in quantities]
    if words and rng.random() < TYPO_SHARE:
        word = rng.choices(words, [len(word) - 2 for word in words])[0]
        typo = _mistype(word, rng)
        return re.sub(rf"\b{word}\b", typo, text), re.sub(rf"\b{word}\b", typo, form)
    return text, form


def _mistype(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word))
    row = next(row for row in _KEYS if word[at] in row)
    neighbour = row[abs(row.index(word[at]) - 1)]
    head, tail = word[:at], word[at + 1 :]
    return rng.choice(
        [head + tail, head + word[at] * 2 + tail, head + neighbour + tail, head + tail[:1] + word[at] + tail[1:]]
    )
