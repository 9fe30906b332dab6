"""Wording that the question sets share with what a language model is prompted or trained with.

Only the training side of a clash is ever shown, so the sealed items stay unread.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby, islice
from pathlib import Path

import copasg_reasoning
from benchmarks.questions.scenes import read
from benchmarks.questions.sets import KINDS, SPLITS, items_of
from copasg_datasets import nouns
from copasg_datasets.classes import CLASSES
from copasg_reasoning.language.pairs import pairs

LONGEST_SHARED = 9
"""With nouns and numbers masked, texts may share so many words in a row, as "which * is to the left of the *" has."""
FEWEST_WORDS = 3
"""They never share all their words, unless fewer than this are left: "count the *" has no wording to give away."""

# No less than training takes: each step draws from the seed that is its number, until its batch is full.
_STEPS, _PAIRS_A_STEP = 1800, 40
_NUMBERS = "one two three four five six seven eight nine ten twenty half quarter quarters"
_UNITS = "m cm mm ft foot feet inch yard metre meter centimetre centimeter millimetre millimeter degree"
# Nouns of several words have these in them, as "chest of drawers" does.
_GRAMMAR = {"a", "and", "back", "can", "front", "in", "of", "on", "side", "the", "to", "top", "up"}

Template = tuple[str, ...]


def taught() -> Iterator[str]:
    """Each line of the nouns and of the package, which holds every prompt, and the text of each training pair."""
    for path in [Path(nouns.__file__).with_suffix(".txt"), *Path(copasg_reasoning.__file__).parent.rglob("*")]:
        if path.suffix in (".py", ".txt", ".md"):
            yield from path.read_text("utf-8").splitlines()
    yield from (pair.text for step in range(_STEPS) for pair in islice(pairs(step), _PAIRS_A_STEP))


def clashes(texts: Iterable[str]) -> list[str]:
    """Those of `texts` that have the template of an item, or a long run of its words."""
    templates = {template(item.words) for split in SPLITS for kind in KINDS for item in items_of(split, kind)}
    worded = {words for words in templates if len(words) - words.count("*") >= FEWEST_WORDS}
    sealed = worded.union(*map(_runs, templates))
    return [text for text in texts if (own := template(text)) in sealed or not sealed.isdisjoint(_runs(own))]


def template(text: str) -> Template:
    """The words of a text, with one `*` for each run of nouns, names, numbers and units."""
    words = re.findall(r"[a-z]+|\d+", text.lower().replace("'", ""))
    masked = ("*" if word.isdigit() or word in _masked() else word for word in words)
    return tuple(word for word, _ in groupby(masked))


def _runs(words: Template) -> set[Template]:
    return {words[start : start + LONGEST_SHARED + 1] for start in range(len(words) - LONGEST_SHARED)}


@cache
def _masked() -> frozenset[str]:
    made = [entry.get("objects", {}) for entry in read("scenes").values()]
    own = [f"{name} {label}" for objects in made for name, (label, *_) in objects.items()]
    listed = [*CLASSES, *own, *nouns.words_of(nouns.THINGS), _NUMBERS, _UNITS]
    words = set(re.findall(r"[a-z]+", " ".join(listed).lower().replace("'", ""))) - _GRAMMAR
    return frozenset(form for word in words for form in (word, f"{word}s", f"{word}es", re.sub("f$", "ves", word)))
