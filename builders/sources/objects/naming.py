"""What the name of an object or node says: its label, and whether it names a thing, a part or a group."""

import re
import unicodedata
from functools import lru_cache

from copasg_datasets.classes import LABEL_OF_FACTORY, STRUCTURE
from copasg_datasets.nouns import (
    ACCESSORIES,
    PARTS,
    PLACES,
    THINGS,
    below,
    key_of,
    kinds_of,
    labels_of,
    singular,
    words_of,
)

_FACTORY = re.compile(r"(?<![A-Za-z])([A-Z][A-Za-z]{1,60})Factory[\W_]{0,3}\d")
_ROOM_PART = re.compile(r"^([a-z][a-z_-]{0,40}_\d{1,2}[\W_]?\d{1,2})[\W_]?(wall|floor|ceiling|exterior)(?![a-z])")
_FILE_SUFFIX = re.compile(r"\.(fbx|obj|gltf|glb|dae|blend|3ds|max|stl|ply|skp|usd[acz]?)(\..*)?$", re.IGNORECASE)
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NO_WORDS = re.compile(
    r"(?<![a-z0-9])(?:undefined|unknown|unlabell?ed|unannotated|other.leaf|non.plane|anonymize_[a-z]+"
    r"|(?=[a-f]*\d)[0-9a-f]{16,})(?![a-z])",
    re.IGNORECASE,
)
"""What datasets write where they have no class, and the hashes by which they name models."""

_LABELS = labels_of(THINGS)
_ONE_THING = {"shelves"}
"""Plurals that name one thing."""
"""From a word, or a phrase without its spaces, to the label of the thing that it names."""
_PARTS, _PLACES = (frozenset(labels_of(kinds)) for kinds in (PARTS, PLACES))
_HEADS = {singular(word.replace(" ", "")): word for word in words_of(THINGS)} | labels_of(ACCESSORIES)
"""The same for all else that a name may end in, to its spelling in the vocabulary."""

LENGTHS = {
    "bathtub": (0.6, 3.0),
    "bed": (0.7, 3.5),
    "chair": (0.3, 1.8),
    "counter": (0.4, 15.0),
    "door": (0.25, 5.0),
    "dresser": (0.4, 3.0),
    "fridge": (0.4, 2.6),
    "oven": (0.3, 2.5),
    "screen": (0.25, 5.0),
    "shelf": (0.3, 30.0),
    "shower": (0.6, 3.5),
    "sink": (0.25, 4.0),
    "sofa": (0.6, 6.0),
    "table": (0.35, 10.0),
    "toilet": (0.35, 1.6),
    "wardrobe": (0.8, 8.0),
    "window": (0.25, 20.0),
}
"""The least and the most metres that real furniture measures along its longest side."""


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
    "material group grp empty null transform xform primitive surface polysurface component armature untitled "
    "sketchup ucx ubx usp ucp col convcol colonly convcolonly collider collision"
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

_LOOKS = (
    _QUALIFIERS
    | _SHAPES
    | _set_of(
        """glass iron cloth canvas paper rope timber rock tin plush orange lemon ball globe drum egg shell tube mobile
        child kid kids baby man woman machine mat"""
    )
)
"""Words that are things too, but after another noun say what it is like, or for whom: `Table_Glass`."""

_FITTINGS = _set_of("screw bolt nail beam post upright pipe wire chain hose valve motor tire tyre tank roof")
"""Things that are parts where they are named after another: `Table_Screw`."""

_LIKENESSES = _set_of("art statue sculpture toy trinket")
"""What is named after the thing that it shows: `Statue_Horse`."""

_PREPOSITIONS = _set_of("on in of with at by near under above over behind beside for from")


def label_of(name: str, metres: float | None = None) -> str:
    """The class of the object called `name`, or else the name's own words, or else `object`.

    An unknown last word may be a model or a thing: `Desk_Micke`, `Desk_Abacus`. It is taken for a thing if the object's
    longest side, in `metres`, is too short for the class.
    """
    thing = thing_of(name)
    if metres is not None and thing in LENGTHS and metres < LENGTHS[thing][0] and ends_unknown(name):
        thing = None
    return thing or " ".join(_words(name)) or "object"


def label_of_class(text: str) -> str:
    """Our label for a dataset's class, or `object` for a placeholder. A class has no model's name after its noun."""
    return " ".join(_words(text)) if ends_unknown(text) else label_of(text)


def ends_unknown(name: str) -> bool:
    """Whether a known noun is followed by a word that may name another thing."""
    words = _phrase(name)
    if is_infinigen(name) or not (nouns := _nouns(words)):
        return False
    end = nouns[-1][0]
    others = [word for word in words[end:] if singular(word) in _HEADS or not _describes(word)]
    return bool(others) and not _specifies(words[:end], words[end:])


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
        if any(word in ("room", "set") or singular(word) in _PARTS or singular(word) in _FITTINGS for word in rest):
            return None
        if label in SUPPORTS and not _ARRANGEMENTS.isdisjoint(rest):
            return None
        heads = [] if label in _LIKENESSES else _heads(words[:end], rest)
        return " ".join([*words[:end], *heads]) if heads else label
    if len(nouns) > 1 and nouns[-2][1] in _MOUNTED:
        return nouns[-2][1]  # Catalogues put the noun first: `Lamp_Floor`.
    return label if _qualify(rest) else None


def _heads(host: tuple[str, ...], rest: tuple[str, ...]) -> list[str]:
    """The other things that the `rest` of a name speaks of, after the words that end in its last known noun."""
    heads, at = [], 0
    while at < len(rest):
        words = rest[at : at + 2] if singular("".join(rest[at : at + 2])) in _HEADS else rest[at : at + 1]
        at += len(words)
        head = _HEADS.get(singular("".join(words)))
        if head and not _describes("".join(words)) and not _specifies(host, words):
            heads.append(head)
    return heads


def _specifies(host: tuple[str, ...], rest: tuple[str, ...]) -> bool:
    """Whether words after a noun only give a narrower or wider kind: `Plant_Fern`, `Table_Console`, `Apple_Food`."""
    noun, other = key_of(host[-1]), key_of(" ".join(rest))
    own = kinds_of(key_of(" ".join(host[-2:]))) or kinds_of(noun)
    kinds = kinds_of(other) | kinds_of(noun + other) | kinds_of(other + noun)
    return bool(kinds & below(own) or own & below(kinds))


def _describes(word: str) -> bool:
    return word in _LOOKS or _qualify((word,))


def is_plural(name: str) -> bool:
    words = _phrase(name)
    nouns = _nouns(words) if thing_of(name) and not is_infinigen(name) else []
    noun = words[nouns[-1][0] - 1] if nouns else ""
    return noun.endswith("s") and not noun.endswith("ss") and noun not in _LABELS and noun not in _ONE_THING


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
    is_wrapper = name == "SketchUp" or "sketchfab" in words or _FILE_SUFFIX.search(name)
    return bool(is_wrapper or (words and words[-1] in _GROUPS))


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
    text = _NO_WORDS.sub(" ", _FILE_SUFFIX.sub("", unicodedata.normalize("NFC", name[:200])))
    text = _CASE_CHANGE.sub(" ", text.replace("SketchUp", "sketchup"))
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
