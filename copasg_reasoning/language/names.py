"""Which objects of a scene a noun means: by name, label, plural, synonym, kind or in spite of a typo."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from copasg_builders.sources.objects.naming import factory_of
from copasg_datasets.errors import abridged
from copasg_datasets.nouns import Key, above, below, key_of, kinds_of, kinds_of_head, vocabulary
from copasg_datasets.objects import Named, called
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language.quantities import unit_of
from copasg_reasoning.language.text import plain

_DESCRIPTIONS = (
    "red orange yellow green blue purple pink brown black white grey gray beige golden silver dark striped wooden wood "
    "metal steel plastic glass leather ceramic marble big large small little tall short round square old new clean "
    "dirty broken heavy cheap expensive open closed full favourite favorite left right first second third"
)
UNRECORDED = frozenset(_DESCRIPTIONS.split())
"""Words that tell one object of a kind from another, by something that a label does not say."""

_IDLE = key_of("other same single individual separate different actual real total remaining of kitchen bathroom office")

_SHOWN_LABELS = 30


class Match(NamedTuple):
    """Positions among the objects, and the words of the noun that had to be passed over."""

    positions: tuple[int, ...]
    ignored: Key = ()


class Names:
    """`is_word` tells real words, which are not taken for typos of a label ("plane" is no "plate")."""

    def __init__(self, objects: Sequence[Named], is_word: Callable[[str], bool] = lambda word: False) -> None:
        self.objects, self._is_word = objects, is_word
        self._labels = [key_of(item.label) for item in objects]
        self._names = [key_of(item.name) for item in objects]
        titles = [key_of(factory_of(item.name) or item.name) for item in objects]
        self._stems = [(_without_serial(label), _without_serial(name)) for label, name in zip(self._labels, titles)]
        self._kinds = [kinds_of_head(label) or kinds_of_head(name) for label, name in self._stems]
        self._aliases: dict[str, str] = {}
        self._found: dict[str, Match] = {}
        self._required: dict[str, Match] = {}

    def mask(self, text: str) -> str:
        """The text as the model reads it. Each long or odd name in it becomes one harmless word, so it stays data."""
        text = unicodedata.normalize("NFC", text)
        titles = {title for item in self.objects for title in (item.name, item.label)}
        spelt = {unicodedata.normalize("NFC", title): title for title in sorted(titles) if _needs_alias(title)}
        present = sorted((title for title in spelt if title.lower() in text.lower()), key=len, reverse=True)

        def alias(found: re.Match[str]) -> str:
            # In "the shelf 2 m from the door", "shelf 2" is no name.
            following = text[found.end() :].lower()
            runs_on = re.match(r"[.,]\d| ?(?!in\b)(?P<unit>[a-z]+)", following) if found[0][-1].isdigit() else None
            if runs_on and (not runs_on["unit"] or unit_of(runs_on["unit"])):
                return found[0]
            title = found[0] if found[0] in spelt else present[(found.lastindex or 1) - 1]
            simple = re.fullmatch(r"[a-z0-9]+ [a-z0-9]+", title.lower())
            word = title.lower().replace(" ", "_") if simple else f"item_{present.index(title) + 1}"
            self._aliases[word] = spelt[title]
            return f" {word} "

        # Scripts without spaces have no word boundaries, so only Latin letters and digits may not adjoin.
        pattern = rf"(?<![a-z0-9_])(?:{'|'.join(f'({re.escape(title)})' for title in present)})(?![a-z0-9_])"
        return plain(re.sub(pattern, alias, text, flags=re.IGNORECASE) if present else text)

    def spellings(self) -> list[str]:
        """The labels and names as the model may write them."""
        titles = (title for item in self.objects for title in (item.label, item.name))
        return sorted({title.lower() for title in titles if re.fullmatch(r"[\w.-]+( [\w.-]+)?", title, re.ASCII)})

    def find(self, noun: str) -> Match:
        """The objects that are `called` so, with what synonyms, kinds and typos add."""
        if noun not in self._found:
            title = self._aliases.get(noun, noun)
            found = tuple(called(self.objects, title))
            # Only a name in its very spelling rules all else out: beside the node `Books`, "books" are all the books.
            is_name = found and all(self.objects[at].name == title != self.objects[at].label for at in found)
            words = " ".join(self._aliases.get(word, word) for word in noun.split())
            match = Match(found) if is_name else self._loosely(key_of(words))
            # A label of signs alone has no key.
            self._found[noun] = match if match.positions else Match(found)
        return self._found[noun]

    def require(self, nouns: Sequence[str], listed: bool = False, counted: bool = False) -> list[int]:
        """The positions of all that the nouns name.

        A word that had to be passed over matters if these objects are `listed` as the answer, and most if they are only
        `counted`: one sofa is no reason to say that there is a velvet sofa.
        """
        matches = [self.find(noun) for noun in nouns]
        self._required.update(zip(nouns, matches))
        for match in matches:
            own = {word for at in match.positions for word in (*self._labels[at], *self._names[at])}
            words = {word for word in match.ignored if word in UNRECORDED or (counted and word not in _IDLE)} - own
            if match.positions and words and (listed or counted or len(match.positions) > 1):
                names = ", ".join(repr(self.objects[at].name) for at in match.positions[:_SHOWN_LABELS])
                raise Unanswerable(f"The scene does not record which is {min(words)!r}. It has {names}.")
        if positions := sorted({at for match in matches for at in match.positions}):
            return positions
        labels = sorted({item.label for item in self.objects})
        known = abridged(list(map(repr, labels)), _SHOWN_LABELS, counted=False)
        raise Unanswerable(f"Nothing in the scene is called {self._aliases.get(nouns[0], nouns[0])!r}. It has {known}.")

    def assumptions(self) -> Iterator[str]:
        """A sentence for each required noun that is narrower than all that the scene knows of its objects."""
        for noun, match in self._required.items():
            kinds = below(kinds_of(key_of(noun)[len(match.ignored) :]))
            known = [self._kinds[at] | kinds_of_head(self._stems[at][1]) for at in match.positions]
            if kinds and known and not any(kinds & own for own in known):
                labels = " or ".join(sorted({repr(self.objects[at].label) for at in match.positions}))
                yield f"The scene does not record which {labels} is a kind of {noun!r}, so each one counted."

    def titles(self, positions: Sequence[int]) -> tuple[list[str], list[str]]:
        """The labels whose objects are all among these, and the names of the rest."""
        chosen = set(positions)
        partly = {item.label for at, item in enumerate(self.objects) if at not in chosen}
        items = [self.objects[at] for at in positions]
        labels, names = [i.label for i in items if i.label not in partly], [i.name for i in items if i.label in partly]
        return list(dict.fromkeys(labels)), list(dict.fromkeys(names))

    def is_kind(self, position: int, *words: str) -> bool:
        return any(self._kinds[position] & below(kinds_of(key_of(word))) for word in words)

    def strictly(self, key: Key) -> tuple[int, ...]:
        """The objects that these very words name, by the surest reading that finds any."""
        return next(filter(None, self._readings(key)), ()) if key else ()

    def _readings(self, key: Key) -> Iterator[tuple[int, ...]]:
        joined, kinds = "".join(key), kinds_of(key)
        within = below(kinds)
        # Armchairs and office chairs are chairs too, but a lunch box is no box.
        longer = [
            bool(within & own) and "".join(label).endswith(joined) for (label, _), own in zip(self._stems, self._kinds)
        ]
        if joined in (labels := ["".join(label) for label in self._labels]):
            yield self._where(label == joined or also for label, also in zip(labels, longer))
        for keys in (self._names, *zip(*self._stems)):
            yield self._where("".join(other) == joined for other in keys)
        if (stem := _without_serial(key)) != key:
            serial, alike = key[len(stem) :], self._loosely(stem).positions
            yield tuple(at for at in alike if self._names[at][-len(serial) :] == serial)
        yield self._where(sorted(name) == sorted(key) for name in self._names)
        # A synonym, or a longer word for the same: "lamp" means a desk lamp before it means a ceiling light.
        yield self._where(
            also or bool(kinds & kinds_of(label)) or key in (label[-len(key) :], name[-len(key) :])
            for (label, name), also in zip(self._stems, longer)
        )
        yield self._where(bool(within & own) for own in self._kinds)
        for wider in above(kinds):
            yield self._where(bool(wider & kinds_of(label)) for label, _ in self._stems)

    def _loosely(self, key: Key) -> Match:
        if found := self.strictly(key):
            return Match(found)
        if not key or kinds_of(key) or (len(key) > 1 and key[-1].isdigit() and self.strictly(key[:-1])):
            return Match(())
        if (mended := tuple(map(self._mend, key))) != key:
            return self._loosely(mended)
        # Part of a label of the user's own, as "hplc" is of "hplc system".
        own = [name if kinds_of(label) else label + name for label, name in self._stems]
        if found := self._where(set(key) <= set(words) and words[: len(key)] == key for words in own):
            return Match(found)
        rest = self._loosely(key[1:]) if _without_serial(key)[1:] else Match(())
        return Match(rest.positions, (key[0], *rest.ignored))

    def _mend(self, word: str) -> str:
        own = sorted({word for key in (*self._labels, *self._names) for word in key})
        if len(word) < 3 or word in own or word in vocabulary() or word in UNRECORDED:
            return word
        for known in (own, vocabulary()):
            close = process.extract(word, known, scorer=OSA.distance, score_cutoff=2, limit=None)
            # People seldom miss the first letter.
            for other, distance, _ in sorted(close, key=lambda found: (found[1], found[0][0] != word[0])):
                # A piece of a word may count as a word, so a dropped letter is forgiven in any case.
                slip = not self._is_word(word) or (len(word) > 3 and len(other) > len(word) and known is own)
                if (
                    slip
                    and other.isalpha()
                    and (distance == 1 or (min(len(word), len(other)) > 6 and word[0] == other[0]))
                ):
                    return other
        return word

    @staticmethod
    def _where(flags: Iterator[bool]) -> tuple[int, ...]:
        return tuple(at for at, flag in enumerate(flags) if flag)


def _without_serial(key: Key) -> Key:
    """ "Pallet B" and "lamp_02" without what tells them from their fellows."""
    while len(key) > 1 and (key[-1].isdigit() or (len(key[-1]) == 1 and key[-1].isascii())):
        key = key[:-1]
    return key


def _needs_alias(title: str) -> bool:
    return bool(key_of(title) or title.strip(" .,?!")) and not re.fullmatch(r"[A-Za-z0-9_]+", title)
