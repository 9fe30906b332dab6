"""Lengths, angles and counts as people write them. The model only points at them: all arithmetic is here."""

import re
from typing import Literal, NamedTuple

from copasg_datasets.nouns import NUMBERS
from copasg_datasets.units import METRES_PER_UNIT

_METRES_PER_UNIT = METRES_PER_UNIT | {"dm": 0.1, "km": 1000.0, "yd": 0.9144}
_SPELLINGS = {
    "mm": "millimetre millimeter mil",
    "cm": "centimetre centimeter",
    "dm": "decimetre decimeter",
    "m": "metre meter mtr",
    "km": "kilometre kilometer",
    "in": "inch inche",
    "ft": "foot feet",
    "yd": "yard",
}
METRES = {word: _METRES_PER_UNIT[unit] for unit, words in _SPELLINGS.items() for word in (unit, *words.split())}
ARM = 0.75
"""Metres in an arm's length."""

_FACTORS = {"couple": 2, "dozen": 12, "hundred": 100, "thousand": 1000}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "tenth": 10}
_ORDINALS = {word: at for at, word in enumerate("first second third fourth fifth sixth".split(), 1)}  # noqa: SIM905
_PIECE = re.compile(r"\d+/[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d*[.,]\d+|\d+|[^\W\d]+|\S")


class Quantity(NamedTuple):
    """`value` is in metres or degrees. A range also has its `start`."""

    kind: Literal["length", "angle"]
    value: float
    start: float | None = None


def unit_of(word: str) -> str | None:
    """The key of `METRES` that a word spells."""
    return next((unit for unit in (word, word.removesuffix("s")) if unit in METRES), None)


def read_quantity(text: str) -> Quantity | None:
    """Such as "50cm", "a foot and a half", "5 ft 6 in", "1 to 2 m" or "twenty degrees"; None for any other text."""
    if re.fullmatch(r"(an )?arm'?s? (length|reach)", text):
        return Quantity("length", ARM)
    if angle := re.fullmatch(r"(.+?)[ -]?deg(ree)?s?", text):
        degrees = _number(_pieces(angle[1]))
        return None if degrees is None else Quantity("angle", degrees)
    pieces = _pieces(text)
    if (metres := _length(pieces)) is not None:
        return Quantity("length", metres)
    for at, piece in enumerate(pieces):
        first, second = pieces[:at], pieces[at + 1 :]
        if piece in ("and", "to", "-") and (end := _length(second)) is not None:
            start = _length(first) or _length(first + second[-1:])
            if start is not None:
                return Quantity("length", max(start, end), min(start, end))
    return None


def read_places(text: str) -> tuple[int, int] | None:
    """How many places of a ranking to skip and to keep: "three" is (0, 3), and "third" is (2, 1)."""
    if place := re.fullmatch(r"([1-9]\d?)(st|nd|rd|th)", text):
        return int(place[1]) - 1, 1
    if text in _ORDINALS:
        return _ORDINALS[text] - 1, 1
    count = int(text) if re.fullmatch(r"[0-9]{1,4}", text) else NUMBERS.get(text)
    return (0, count) if count else None


def _pieces(text: str) -> list[str]:
    # A hyphen joins words ("twenty-five", "a 2-metre gap"), but parts two figures.
    return _PIECE.findall(re.sub(r"-(?=[a-z])", " ", re.sub(r"\bup to\b", "to", text)))


def _length(pieces: list[str]) -> float | None:
    at, unit = next(((at, unit) for at, piece in enumerate(pieces) if (unit := unit_of(piece))), (0, None))
    if unit is None or (number := _number(pieces[:at])) is None:
        return None
    size, rest = METRES[unit], pieces[at + 1 :]
    if not rest:
        return number * size
    if rest[0] == "and" and (part := _number(rest[1:])) is not None and part < 1:
        return (number + part) * size
    # "1 m 20" and "5 ft 6 in" go on in the next smaller unit.
    smaller = {METRES["m"]: "cm", METRES["ft"]: "in"}.get(size)
    more = _length(rest) or (_length([*rest, smaller]) if smaller else None)
    return number * size + more if smaller and more and more < size else None


def _number(pieces: list[str]) -> float | None:
    match [piece for at, piece in enumerate(pieces) if not at or piece not in ("a", "an", "of")]:
        case ["a" | "an"]:
            return 1
        case [figure] if re.fullmatch(r"[0-9]+/[0-9]+", figure):
            above, below = figure.split("/")
            return int(above) / int(below)
        case [figure] if re.fullmatch(r"[0-9.,]*[0-9]", figure):
            thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", figure)
            return float(figure.replace(",", "" if thousands else "."))
        case [word] if word in NUMBERS:
            return NUMBERS[word]
        case [whole, "point", *digits] if digits and all(word in NUMBERS for word in (whole, *digits)):
            return float(f"{NUMBERS[whole]}.{''.join(str(NUMBERS[digit]) for digit in digits)}")
        case [*first, last]:
            return _compound(first, last)
    return None


def _compound(first: list[str], last: str) -> float | None:
    if "and" in first:
        at = first.index("and")
        whole, rest = _number(first[:at]), _number([*first[at + 1 :], last])
        # "One and a half" and "a hundred and ten" are numbers, but "one and two" is a range.
        adds = whole and rest and (("/" in last or last.rstrip("s") in _PARTS) or first[at - 1] in _FACTORS)
        return whole + rest if whole and rest and adds else None
    before = _number(first) if first else 1
    if before is None:
        return None
    if last.rstrip("s") in _PARTS:
        return before / _PARTS[last.rstrip("s")]
    if last in _FACTORS:
        return before * _FACTORS[last]
    rest = _number([last]) if first else None
    follows = rest and (
        ("/" in last and first[-1].isdigit()) or (last in NUMBERS and before % 10 == 0 and rest < before)
    )
    return before + rest if rest and follows else None
