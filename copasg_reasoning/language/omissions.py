"""What a text says and its form leaves out: a measure, a state, a room or a part of an object.

A form has few keywords, so the model writes the nearest one, and "heaviest" comes out as `Largest`. These checks never
make or change a reading. They refuse one, or say how it differs from what was asked.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import OSA

from copasg_datasets.classes import is_structure
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language import cues
from copasg_reasoning.language.forms import nouns_of, parse
from copasg_reasoning.language.names import Names
from copasg_reasoning.language.text import Task

_NO_MEASURE = "A scene graph holds sizes and places, and nothing that tells {!r}."
_NO_GRADE = "It is not clear what {!r} goes by. A scene graph holds only sizes and places."
_NO_STATE = "A scene graph does not record an object's state or looks, such as {!r}."
_NO_ROOM = "Rooms are not known by name, so nothing tells {!r}. Leave it out, or go by an object there."
_NO_PART = "Only whole objects are known, and no part such as {!r}. Go by a whole object, or a distance from one."
_NO_WIDTH = (
    "Plain words cannot rank or compare by {!r}. Ask how big an object is, or use `length` and `width` in Cypher."
)


class _Rule(NamedTuple):
    """It applies if the text has the `cue`, and the form matches `where` but not `unless`."""

    cue: str
    sentence: str
    unless: str = "(?!)"
    where: str = ""


_SIZED = rf"\b({'|'.join(measure.keywords for measure in cues.MEASURES)})\b"
_REFUSALS = (
    _Rule(cues.WIDEST, _NO_WIDTH, unless="Size|Longest"),
    _Rule(cues.RANKED_NOUN, _NO_GRADE, unless=f"{_SIZED}|Nearest|Farthest|Most|Least|Distance"),
    _Rule(cues.OTHER_SIZE, _NO_MEASURE, unless="Size", where=_SIZED),
    _Rule(cues.STATE_OF_NOUN, _NO_STATE),
    _Rule(cues.PART, _NO_PART, unless="Between"),
    _Rule(cues.SIDE_PART, _NO_PART, unless="Own (Left|Right)"),
    # A distance is measured between surfaces, so from the edge of anything that is not stood on.
    _Rule(cues.EDGE, _NO_PART, unless=r"^(?!.*\bOn (?!floor))(?=.*(Near|Far|Distance|Touch))|Own (Left|Right)"),
    _Rule(cues.TIER, _NO_PART, unless="Highest|Lowest"),
)
_REFUSED_QUESTIONS = (
    _Rule(cues.UNRECORDED_MEASURE, _NO_MEASURE),
    _Rule(cues.WIDER, _NO_WIDTH, unless="Size|Longest"),
    _Rule(cues.STATE, _NO_STATE),
    _Rule(cues.SWITCHED, _NO_STATE, unless="Has On (?!Thing$)|With|Where"),
    _Rule(cues.COMPONENT, _NO_PART, where=r"\b(On|Inside|Touch|Below)\b"),
    _Rule(cues.WHICH_ROOM, _NO_ROOM),
    _Rule(cues.PREDICATE, "A scene graph cannot tell whether something is {!r}.", where="^(Any|All) [^A-Z]+$"),
)
_ASSUMPTIONS = (
    _Rule(f"{cues.IN_ROOM}|{cues.ROOM_OF_NOUN}", "Rooms are not told apart, so the whole scene counted as {!r}."),
    _Rule(cues.EMPTY, "What an object contains is not recorded, so {!r} went by what is on it.", where="Has On"),
    _Rule(cues.DERIVED, "The rows give each object's own measures, and not the {!r}.", where="^(Height|Size|Level)"),
    _Rule(cues.EACH, "The row gives only the least distance of all pairs, in spite of {!r}.", where="^Distance"),
)


def check_omissions(task: Task, text: str, form: str, names: Names) -> tuple[str, ...]:
    """Raise `Unanswerable` if the form answers another question, and else say what it takes for granted.

    `text` is as the model read it. A request has no place for such sentences, and gets none.
    """
    nouns = list(nouns_of(parse(task, form).parts))
    rest = _without_nouns(text, nouns, names)
    rules = _REFUSALS + (_REFUSED_QUESTIONS if task == "question" else _refused_rooms(nouns, names))
    if measures := [measure.name for measure in cues.MEASURES if _is_unasked(measure, rest, form)]:
        rules += (_Rule(cues.WIDTH, _NO_WIDTH), _Rule(cues.GRADE, _NO_GRADE))
    if reason := next(_sentences(rules, rest, form), None):
        raise Unanswerable(reason)
    taken = [f"The measure was taken to be {name}." for name in measures]
    return (*taken, *_sentences(_ASSUMPTIONS, rest, form)) if task == "question" else ()


def _sentences(rules: tuple[_Rule, ...], rest: str, form: str) -> Iterator[str]:
    for rule in rules:
        if re.search(rule.where, form) and not re.search(rule.unless, form) and (found := re.search(rule.cue, rest)):
            words = next(filter(None, found.groups()))
            yield rule.sentence.format(re.sub(cues.NOUN, "...", words))


def _without_nouns(text: str, nouns: list[str], names: Names) -> str:
    """The text with ONE or MANY for each noun, so that an "end table" is no part. Words that were passed over stay."""
    for noun in sorted(set(nouns), key=len, reverse=True):
        match = names.find(noun)
        if not match.positions and re.fullmatch(cues.COMPONENTS, noun):
            continue
        passed_over = noun.split()[:-1][: len(match.ignored)] if match.positions else []
        # Where a noun comes twice, the first is often a new object or an aside, whose description does not matter.
        *earlier, last = re.split(rf"(?<!\w){re.escape(noun)}(?!\w)", text)
        if earlier:
            mark = " ".join([*passed_over, "MANY" if len(match.positions) > 1 else "ONE"])
            text = "ONE".join(earlier) + mark + last
    return text


def _refused_rooms(nouns: list[str], names: Names) -> tuple[_Rule, ...]:
    """A request may name its room if one anchor settles the place. In a lone room, any shelf is a "kitchen shelf"."""
    anchors = (names.find(noun).positions for noun in nouns)
    if any(len(found) == 1 and not is_structure(names.objects[found[0]].label) for found in anchors):
        return ()
    several_rooms = len(names.find("floor").positions) > 1
    return (_Rule(f"{cues.IN_ROOM}|{cues.ROOM_OF_NOUN}" if several_rooms else cues.IN_ROOM, _NO_ROOM),)


def _is_unasked(measure: cues.Measure, rest: str, form: str) -> bool:
    """Whether the form goes by a measure that the text has no words for."""
    if not re.search(rf"\b({measure.keywords})\b", form) or re.search(measure.phrase, rest):
        return False
    return not any(_spells(word, cue) for word in re.findall("[a-z]+", rest) for cue in measure.words.split())


def _spells(word: str, cue: str) -> bool:
    """One slip is forgiven, but for those that make "weight" of "height", or "tell" of "tall"."""
    forgiven = word[0] == cue[0] and (len(cue) > 4 or len(cue) == 4 != len(word))
    return OSA.distance(word, cue) <= forgiven
