"""The vocabulary in `nouns.txt`, and the spelling under which nouns are compared.

Names of a scene's objects get their labels from it, and questions their synonyms and kinds.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

Key = tuple[str, ...]
Kinds = frozenset[int]
"""Positions in `THINGS`."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {word: at for at, word in enumerate(_SMALL.split())} | {w: 10 * at for at, w in enumerate(_TENS.split(), 2)}
_SILENT = ("the", "a", "an", "my", "our", "number", "no", "nr")
# Not grammar: singular and plural need only come out the same.
_ENDINGS = ((r"(?<=[lr])ves$|(?<=[ao]a)ves$", "f"), (r"(?<=kni)ves$", "fe"), (r"(?<=..)ies$|(?<=...)ie$", "y"))
_PLURAL = re.compile(r"(?<=ss|ch|sh|to|ox)es$|(?<=[pt]us)es$|(?<=.[^su])s$")


class Kind(NamedTuple):
    """A line of the file. Questions know its `words`, and `labels` has the label that a word gives in a name.

    `parent` is a position in the same section, and `filed_under` is a label that a scene may use for this kind.
    """

    words: tuple[str, ...]
    labels: dict[str, str]
    parent: int | None
    broad: bool
    filed_under: str


def _read_section(name: str) -> tuple[Kind, ...]:
    text = Path(__file__).with_name("nouns.txt").read_text(encoding="utf-8")
    kinds: list[Kind] = []
    latest: dict[int, int] = {}
    for line in text.partition(f"[{name}]\n")[2].partition("\n\n")[0].splitlines():
        depth = (len(line) - len(line.lstrip())) // 2
        rest, _, label = line.partition(" = ")
        rest, _, filed_under = rest.partition(" -> ")
        in_questions, _, only_in_names = rest.partition("(")
        in_names = re.findall(r"\+(\w[\w ]*\w)", in_questions) + re.findall(r"\w[\w ]*\w", only_in_names)
        words, labels = re.findall(r"\w[\w ]*\w", in_questions), {word: label or word for word in in_names}
        latest[depth] = len(kinds)
        kinds.append(Kind(tuple(words), labels, latest.get(depth - 1), "*" in line, filed_under))
    return tuple(kinds)


THINGS, PARTS, ACCESSORIES, PLACES = map(_read_section, ("things", "parts", "accessories", "places"))


def words_of(kinds: tuple[Kind, ...]) -> list[str]:
    """The words of a section that questions know, in the file's order."""
    return [word for kind in kinds for word in kind.words]


def labels_of(kinds: tuple[Kind, ...]) -> dict[str, str]:
    """From each word of a section that counts in names, without its spaces, to the label that it gives."""
    return {singular(word.replace(" ", "")): label for kind in kinds for word, label in kind.labels.items()}


def key_of(text: str) -> Key:
    """Words in the singular, without case, accents or punctuation: "the DeskLamps #02" is ("desk", "lamp", "2")."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|['’]s\b", " ", text)
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
    words = re.findall(r"\d+|[^\W\d_]+", text)
    kept = [word for at, word in enumerate(words) if word not in _SILENT or at == len(words) - 1]
    return tuple(_spelling(word) for word in kept)


@cache
def vocabulary() -> list[str]:
    """Each single word in the keys of the things."""
    return sorted({word for noun in words_of(THINGS) for word in key_of(noun)})


def kinds_of(key: Key) -> Kinds:
    return _index().get("".join(key), frozenset())


def kinds_of_head(key: Key) -> Kinds:
    """The kinds of the longest known ending: a "school desk" is a desk."""
    return next(filter(None, (kinds_of(key[at:]) for at in range(len(key)))), frozenset())


@cache
def below(kinds: Kinds) -> Kinds:
    """These kinds and all their sub-kinds."""
    found = set(kinds)
    for at, kind in enumerate(THINGS):
        if kind.parent in found:
            found.add(at)
    return frozenset(found)


def above(kinds: Kinds) -> Iterator[Kinds]:
    """Step by step, the wider kinds under which a scene may have filed these."""
    seen = set(kinds)
    while kinds:
        parents = {at for kind in kinds if (at := THINGS[kind].parent) is not None and not THINGS[at].broad}
        kinds = frozenset(parents.union(*(kinds_of(key_of(THINGS[kind].filed_under)) for kind in kinds)) - seen)
        seen |= kinds
        yield kinds


@cache
def _index() -> dict[str, Kinds]:
    index: dict[str, Kinds] = {}
    for at, kind in enumerate(THINGS):
        for joined in ("".join(key_of(word)) for word in kind.words):
            index[joined] = index.get(joined, frozenset()) | {at}
    return index


def _spelling(word: str) -> str:
    if word.isdecimal() or word in NUMBERS:
        return str(NUMBERS.get(word, word)).lstrip("0") or "0"
    return singular(word)


@lru_cache(maxsize=4096)
def singular(word: str) -> str:
    """The spelling that a lower-case word shares with its plural."""
    for ending, stem in _ENDINGS:
        word = re.sub(ending, stem, word)
    return _PLURAL.sub("", word)
