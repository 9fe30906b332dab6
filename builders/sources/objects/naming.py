"""What the name of an object or node says: its label, and whether it names a thing, a part or a group."""

import re
import unicodedata
from functools import lru_cache

from copasg_datasets.classes import LABEL_OF_FACTORY, STRUCTURE
from copasg_datasets.nouns import ACCESSORIES, PARTS, PLACES, THINGS, labels_of, singular

_FACTORY = re.compile(r"(?<![A-Za-z])([A-Z][A-Za-z]{1,60})Factory[\W_]{0,3}\d")
_ROOM_PART = re.compile(r"^([a-z][a-z_-]{0,40}_\d{1,2}[\W_]?\d{1,2})[\W_]?(wall|floor|ceiling|exterior)(?![a-z])")
_FILE_SUFFIX = re.compile(r"\.(fbx|obj|gltf|glb|dae|blend|3ds|max|stl|ply|skp|usd[acz]?)(\..*)?$", re.IGNORECASE)
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_LABELS = labels_of(THINGS)
"""From a word, or a phrase without its spaces, to the label of the thing that it names."""
_PARTS, _ACCESSORIES, _PLACES = (frozenset(labels_of(kinds)) for kinds in (PARTS, ACCESSORIES, PLACES))


def _set_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOUNTED = _set_of("light shelf mirror art clock fan rug plant")
_ARRANGEMENTS = _set_of("decor decoration decorations props items clutter stuff accessories setting")
"""What stands on a support, taken together: `Shelf_Decor`."""
_SIDES = _set_of("back front left right side bottom upper lower middle")

SUPPORTS = _set_of("table shelf counter countertop dresser bench rug tray")
"""Things that others are put on, and often made children of so that they move along."""

OFTEN_PARTS = _set_of(
    "door window shelf pillow mattress blanket pot plate mirror screen light sink faucet hardware pillar counter "
    "countertop tray basket curtain blind fan vent switch socket keyboard speaker"
)
"""Things that may as well be a part of another: a cabinet's door, a sofa's pillow."""

_GROUPS = _PLACES | _set_of(
    """root rootnode scene auxscene world collection layer level stage environment furniture furnishings props decor
    decoration decorations objects items assets models stuff clutter contents architecture structure set wrapper"""
)

_FILLERS = _set_of(
    "mesh geo geom geometry node object obj model shape instance copy clone lod low high poly sm prefab default "
    "material group grp empty null transform xform primitive surface polysurface component armature untitled"
)
"""Words that exporters add, and that say nothing of what an object is."""

_SHAPES = _set_of("cube box plane cylinder sphere icosphere cone torus circle rectangle line")

_QUALIFIERS = (
    _PLACES
    | _SIDES
    | _set_of(
        """north south east west northeast northwest southeast southwest inner outer inside outside exterior int ext
        out rear far near main center centre long short big small large new old top living dining bath segment section
        piece tile tiles wood wooden brick concrete plaster paint painted stone marble parquet white black grey gray
        red green blue yellow support plane cube box slab"""
    )
)
"""What may follow `wall`, `floor` or `ceiling` in the name of one. Any other word names something fixed to it."""

_PREPOSITIONS = _set_of("on in of with at by near under above over behind beside for from")


def label_of(name: str) -> str:
    """The class of the object called `name`, or else the name's own words, or else `object`."""
    return thing_of(name) or " ".join(_words(name)) or "object"


def factory_of(name: str) -> str | None:
    """`Sofa` for Infinigen's `SofaFactory(1).spawn_asset(2)`, however an exporter has changed the punctuation."""
    match = _FACTORY.search(name)
    return match[1] if match else None


def room_of(name: str) -> str | None:
    """`kitchen_0/0` for Infinigen's `kitchen_0/0.wall`."""
    match = _ROOM_PART.search(name)
    return match[1] if match else None


def is_infinigen(name: str) -> bool:
    return bool(factory_of(name) or room_of(name))


@lru_cache(maxsize=4096)
def thing_of(name: str) -> str | None:
    """The label of the known thing that a name stands for. As in English, the last noun decides: `floor_lamp`."""
    if factory := factory_of(name):
        return LABEL_OF_FACTORY.get(factory) or label_of(factory)
    if match := _ROOM_PART.search(name):
        return "wall" if match[2] == "exterior" else match[2]
    if name.lower().startswith("skirtingboard"):
        return "wall"
    words = _phrase(name)
    nouns = _nouns(words)
    if not nouns:
        return None
    end, label = nouns[-1]
    rest = words[end:]
    if label not in STRUCTURE:
        # `Chair_Eames` is a chair, but `Chair_Leg` and `TV room` are not.
        if any(word in ("room", "set") or singular(word) in _PARTS for word in rest):
            return None
        if label in SUPPORTS and not _ARRANGEMENTS.isdisjoint(rest):
            return None
        heads = [word for word in map(singular, rest) if word in _ACCESSORIES]
        return " ".join([*words[:end], *heads]) if heads else label
    if len(nouns) > 1 and nouns[-2][1] in _MOUNTED:
        return nouns[-2][1]  # Catalogues put the noun first: `Lamp_Floor`.
    return label if _qualify(rest) else None


def is_plural(name: str) -> bool:
    words = _phrase(name)
    nouns = _nouns(words) if thing_of(name) and not is_infinigen(name) else []
    noun = words[nouns[-1][0] - 1] if nouns else ""
    return noun.endswith("s") and not noun.endswith("ss") and noun not in _LABELS


def names_part(name: str, sides: bool = True) -> bool:
    """Whether a name is that of a part, such as `Leg`, or with `sides` of a side, such as `Left`."""
    words = _phrase(name)
    parts = _PARTS | _SIDES if sides else _PARTS
    return not thing_of(name) and any(singular(word) in parts for word in words)


def names_group(name: str) -> bool:
    """Whether a name is an exporter's wrapper, a room or a heading such as `Furniture`."""
    if thing_of(name):
        return False
    words = _words(name)
    return bool(_FILE_SUFFIX.search(name)) or "sketchfab" in words or bool(words and words[-1] in _GROUPS)


def is_anonymous(name: str) -> bool:
    """Whether a name is one that a program gave: `Cube.003`, `Object_12`, `pCylinder2`."""
    words = _words(name)
    return all(word in _SHAPES for word in (words[1:] if words[:1] == ("p",) else words))


def only_qualifies(name: str) -> bool:
    """Whether a name says which one, but not what: `North`, `left_B`."""
    return _qualify(_words(name))


def _qualify(words: tuple[str, ...]) -> bool:
    return all(word in _QUALIFIERS or (len(word) < 3 and word.isascii()) for word in words)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name in any script, without numbers, fillers and file suffixes."""
    text = _CASE_CHANGE.sub(" ", _FILE_SUFFIX.sub("", unicodedata.normalize("NFC", name[:200])))
    letters = "".join(sign if unicodedata.category(sign)[0] in "LM" else " " for sign in text.lower())
    return tuple(word for word in letters.split() if word not in _FILLERS)


def _phrase(name: str) -> tuple[str, ...]:
    """The words up to a preposition: `cup_on_table` is a cup."""
    words = _words(name)
    return words[: next((at for at, word in enumerate(words) if at and word in _PREPOSITIONS), None)]


def _nouns(words: tuple[str, ...]) -> list[tuple[int, str]]:
    """Each known noun's label, and the position after it."""
    nouns: list[tuple[int, str]] = []
    at = 0
    while at < len(words):
        pair = _LABELS.get(singular(words[at] + words[at + 1])) if at + 1 < len(words) else None
        label = pair or _noun(words[at])
        at += 2 if pair else 1
        # `Sofa_Mat_0` is named after its material.
        if label and not (nouns and words[at - 1] == "mat" and nouns[-1][1] not in ("floor", "door", "table")):
            nouns.append((at, label))
    return nouns


def _noun(word: str) -> str | None:
    """The label of a word, also where two are written as one: `floorlamp`, `leftwall`."""
    word = singular(word)
    if word in _LABELS:
        return _LABELS[word]
    if word == "background":
        return None
    for cut in range(2, len(word) - 2):
        first = word[:cut]
        if word[cut:] in _LABELS and (first in _LABELS or first in _QUALIFIERS):
            return _LABELS[word[cut:]]
    return None
