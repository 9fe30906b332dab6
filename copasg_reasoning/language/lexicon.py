"""The kinds of thing in `nouns.txt`, and the spelling under which nouns are compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from copasg_reasoning.language.quantities import NUMBERS

Key = tuple[str, ...]
Kinds = frozenset[int]

_SILENT = ("the", "a", "an", "my", "our", "number", "no", "nr")
# Not grammar: singular and plural need only come out the same.
_ENDINGS = ((r"(?<=[lr])ves$|(?<=[ao]a)ves$", "f"), (r"(?<=kni)ves$", "fe"), (r"(?<=..)ies$|(?<=...)ie$", "y"))
_PLURAL = re.compile(r"(?<=ss|ch|sh|to|ox)es$|(?<=.[^su])s$")


class Kind(NamedTuple):
    """`parent` is a position in the list of kinds; `filed_under` is a label that a scene may use for this kind."""

    words: tuple[str, ...]
    parent: int | None
    broad: bool
    filed_under: str


def key_of(text: str) -> Key:
    """Words in the singular, without case, accents or punctuation: "the DeskLamps #02" is ("desk", "lamp", "2")."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|['’]s\b", " ", text)
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
    words = re.findall(r"\d+|[^\W\d_]+", text)
    kept = [word for at, word in enumerate(words) if word not in _SILENT or at == len(words) - 1]
    return tuple(_singular(word) for word in kept)


@cache
def read_kinds() -> tuple[Kind, ...]:
    kinds: list[Kind] = []
    latest: dict[int, int] = {}
    for line in Path(__file__).with_name("nouns.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            depth = (len(line) - len(line.lstrip())) // 2
            words, _, filed_under = line.lstrip(" *").partition(" -> ")
            latest[depth] = len(kinds)
            kinds.append(Kind(tuple(words.split(", ")), latest.get(depth - 1), "*" in line, filed_under))
    return tuple(kinds)


@cache
def vocabulary() -> list[str]:
    return sorted({word for kind in read_kinds() for words in kind.words for word in key_of(words)})


def kinds_of(key: Key) -> Kinds:
    return _index().get("".join(key), frozenset())


def kinds_of_head(key: Key) -> Kinds:
    """The kinds of the longest known ending: a "school desk" is a desk."""
    return next(filter(None, (kinds_of(key[at:]) for at in range(len(key)))), frozenset())


@cache
def below(kinds: Kinds) -> Kinds:
    """These kinds and all their sub-kinds."""
    found = set(kinds)
    for at, kind in enumerate(read_kinds()):
        if kind.parent in found:
            found.add(at)
    return frozenset(found)


def above(kinds: Kinds) -> Iterator[Kinds]:
    """Step by step, the wider kinds under which a scene may have filed these."""
    listed, seen = read_kinds(), set(kinds)
    while kinds:
        parents = {at for kind in kinds if (at := listed[kind].parent) is not None and not listed[at].broad}
        kinds = frozenset(parents.union(*(kinds_of(key_of(listed[kind].filed_under)) for kind in kinds)) - seen)
        seen |= kinds
        yield kinds


@cache
def _index() -> dict[str, Kinds]:
    index: dict[str, Kinds] = {}
    for at, kind in enumerate(read_kinds()):
        for joined in ("".join(key_of(word)) for word in kind.words):
            index[joined] = index.get(joined, frozenset()) | {at}
    return index


def _singular(word: str) -> str:
    if word.isdecimal() or word in NUMBERS:
        return str(NUMBERS.get(word, word)).lstrip("0") or "0"
    for ending, singular in _ENDINGS:
        word = re.sub(ending, singular, word)
    return _PLURAL.sub("", word)
