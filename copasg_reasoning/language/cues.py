"""How English names a measure, a state, a room or a part of an object, as regular expressions.

They are searched in a text that has ONE or MANY for each noun of its form, by how many objects that names. The first
group that matches holds the words to quote.
"""

from typing import NamedTuple

from copasg_datasets.nouns import PARTS, PLACES, words_of
from copasg_reasoning.language.quantities import METRES


class Measure(NamedTuple):
    """The `keywords` of forms that go by a measure, and the `words` and the `phrase` that ask for it."""

    name: str
    keywords: str
    words: str
    phrase: str = "(?!)"


def _any(words: str) -> str:
    """One of the words, in which `_` stands for a space."""
    return rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b"


NOUN = r"\b(?:ONE|MANY)\b"
_THINGS = _any("things? objects? items? ones? stuff anything something everything")
_SUBJECT = rf"(?:{NOUN}|{_THINGS})"
_SEVERAL = rf"(?:MANY|{_THINGS})"
_BE = _any("is are was were isn'?t aren'?t been looks? seems?")
_ADVERBS = rf"(?:{_any('not still already all both too very really actually currently now also even left')} )*"
_END = rf"(?= *(?:[,.;:?!]|$)| {_any('or and but now right_now today yet again at_the_moment please')})"

_HIGH = "high higher highest height low lower lowest"
_BIG = "big bigger biggest large larger largest small smaller smallest size"
MEASURES = (
    Measure(
        "height",
        "Tallest|Shortest|Taller|Shorter|Height",
        f"{_HIGH} tall taller tallest short shorter shortest flattest stubbiest towers vertical vertically",
        "top to (bottom|base)|(bottom|base|floor) to top",
    ),
    Measure(
        "the volume of the bounding box",
        "Largest|Smallest|Larger|Smaller",
        f"{_BIG} volume bulky bulkier bulkiest massive huge hugest tiny tinier tiniest littlest",
        "(most|least|more|less) (room|space)",
    ),
    Measure(
        "the height over the floor",
        "Highest|Lowest|Higher|Lower|Level",
        f"{_HIGH} topmost uppermost upper bottommost elevated elevation",
        r"(far|f[au]rthe(r|st)) (up|down)|(off|above) the (ground|floor)|the (sky|ceiling|top|bottom)\b(?! of)",
    ),
    Measure("the longer level side", "Longest", "long longer longest length wide wider widest width broadest"),
    Measure(
        "the sides of the bounding box",
        "Size",
        f"{_BIG} dimensions measurements measure extent footprint wide width long length deep depth area volume",
    ),
)

_WIDER = _any("wider narrower broader longer deeper thicker thinner slimmer")
_WIDEST = _any("widest narrowest broadest longest deepest thickest thinnest slimmest")
_WIDE = _any("wide narrow broad long deep thick thin across width length depth breadth thickness diameter")
WIDTH = f"({_WIDER}|{_WIDEST}|{_WIDE})"
WIDEST = rf"({_WIDEST}) {_SEVERAL}|{_BE} (?:the )?({_WIDEST}){_END}"
WIDER = (
    rf"({_WIDER}) than\b|{_BE} ({_WIDER})[,:]|\bas ({_WIDE}) as (?:the |a )?{NOUN}"
    rf"|{_any('than least most over under')} [\w. ]{{1,12}}?(?:{'|'.join(METRES)})s? (?:in )?({_WIDE})(?! from)"
)

_SUPERLATIVE = rf"(?!{_any('chest guest interest suggest request honest forest latest')})\b[a-z]{{3,}}est\b"
GRADE = (
    rf"({_SUPERLATIVE}|{_any('best worst better worse')}|\b(?:most|least|more|less) (?!than|of)[a-z]+)"
    rf"|\b(?!other|rather)([a-z]{{3,}}er)(?: than\b|[,:])|\b(how (?!many|much|about)[a-z]+)"
)
"""Any word that ranks, compares or measures. It matters where a form goes by a measure that the text does not name."""
RANKED_NOUN = rf"(?!nearest|closest)({_SUPERLATIVE}) {_SEVERAL}"
OTHER_SIZE = (
    rf"{_any('largest biggest greatest smallest most least larger bigger smaller more less highest lowest by in')}"
    rf" ({_any('area surface_area floor_area footprint capacity weight mass value width length depth diameter')})"
)
_UNRECORDED = _any(
    "heavier heaviest lightest lighter_than weighs?(?!.*_down|_on) kg kilos? kilograms? lbs cheaper cheapest expensive "
    "prices? costs? colou?rs? materials?(?!_MANY|_ONE) made_(?:of|from) brands? temperatures?"
)
UNRECORDED_MEASURE = f"({_UNRECORDED})"
DERIVED = f"({_any('average median total combined sum difference area volume')})"
EACH = f"({_any('each(?!_other) every average total')})"

_STATES = _any(
    "open closed shut ajar locked(?!_away) unlocked lit unlit (?:switched|turned|powered)_(?:on|off) plugged_in "
    "unplugged running working charged broken damaged cracked full(?!_of|_with) clean dirty dusty stained wet dry hot "
    "cold warm frozen ripe rotten alive dead(?!_ahead) new old heavy soft fragile comfortable folded "
    "red orange yellow green blue purple pink brown black white gr[ae]y beige wooden metal plastic leather"
)
STATE_OF_NOUN = rf"{_any('the a an any all many which what of')} ({_STATES}) MANY"
STATE = (
    rf"{_SUBJECT} (?:that |which )?(?:{_BE} )?{_ADVERBS}({_STATES}){_END}"
    rf"|{_SUBJECT} (?:that |which )?{_BE} {_ADVERBS}({_STATES})(?! {NOUN})"
    rf"|{NOUN} (?:and|but) {_ADVERBS}({_STATES}){_END}"
    rf"|{_any('there_an? any many which')} ({_STATES}) (?:ONE|{_THINGS})"
)
SWITCHED = (
    rf"(?:{_SUBJECT}|\bis it) (?:{_BE} )?{_ADVERBS}(on|off)(?= *(?:[.?!]|$)| or (?:on|off|not)\b| (?:right )?now\b)"
)
EMPTY = f"({_any('empty(?!_of)')})"
_PRESENT = _any(
    "here there present around anywhere somewhere included available listed existing real part scene graph scan "
    "(?:the|this)_(?:room|house|place|space)"
)
PREDICATE = rf"(?:^|[,.:] )(?:is|are) (?:the|my|our|this|that) {NOUN} (?![^,.;?!]*{_PRESENT})([a-z][^,.;?!]*)"
"""What is asked of a known object, where its form only asks whether there is one."""

_ROOMS = _any(" ".join(place.replace(" ", "_?") for place in words_of(PLACES)))
_IN = rf"{_any('in inside within')} (?:(?:the|my|our|your|a) )?(?:[a-z']+ )??"
IN_ROOM = rf"{_IN}(?<!this )({_ROOMS})(?! {NOUN})|({_any('upstairs downstairs')})"
ROOM_OF_NOUN = rf"({_ROOMS})(?:'s)? MANY"
WHICH_ROOM = (
    rf"\b((?:which|what|same|other|another|next|each|every|per|different) room){_END}"
    rf"|\b((?:which|same|different) room)\b"
    rf"|\b((?:not in|n't in|outside|outside of|out of) (?:the |my |our )?{_ROOMS})(?! {NOUN})"
    rf"|({_IN}{_ROOMS} (?:than|or) (?:in )?(?:the )?{_ROOMS})"
)

COMPONENTS = _any(" ".join(f"{part}s?" for part in words_of(PARTS)))
COMPONENT = rf"({COMPONENTS})(?! {NOUN})"
_OWNER = rf"(?:(?:the|a|an|my|our|this|that|each|any) )?(?:[a-z]+ )?(?:{NOUN}|room\b)"


def _part(parts: str) -> str:
    return rf"({parts}) of {_OWNER}|(?:{NOUN}'s|\bits) (?:[a-z]+ )?({parts})|{NOUN} ({parts}){_END}"


PART = "|".join(
    [
        _part(rf"(?:{COMPONENTS}|{_any('middle cent(?:er|re) midpoint corners? head tip bottom')})"),
        rf"\b(?:the|either|one) (?:[a-z]+ )?(half|third|part|portion|section) of {_OWNER}",
        rf"\b(?:in|into|at) (?:the|a|one|any) (?:[a-z]+ )?({_any('middle cent(?:er|re) corner')})(?! {NOUN}| of)",
        rf"({_any('cent(?:e?red)')}) on\b",
    ]
)
SIDE_PART = _part(_any("ends? arms?"))
EDGE = _part(_any("edges? rim border"))
TIER = (
    rf"\b(?:the|its|'s) ({_any('top bottom upper lower middle')})"
    rf" (?:{NOUN}|{_any('shelf board level tier rack row step rung drawer bunk')})"
)
