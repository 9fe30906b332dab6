"""Cypher's words, numbers, strings and comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from copasg_datasets.errors import InputError
from copasg_reasoning.cypher.tables import printable

MAX_LETTERS = 20_000

TOKEN = re.compile(
    r"""
      (?P<space>   \s+ | //[^\n\r]* | /\*.*?\*/ )
    | (?P<string>  '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | (?P<name>    `(?:[^`]|``)+` )
    | (?P<open>    /\* | ['"`] )
    | (?P<number>  (?:[0-9]*\.[0-9]+|[0-9]+) (?:[eE][-+]?[0-9]+)? (?!\w) )
    | (?P<word>    [^\W0-9]\w* )
    | (?P<symbol>  \.\. | <> | != | <= | >= | =~ | . )
    """,
    re.VERBOSE | re.DOTALL,
)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}


class Token(NamedTuple):
    """`kind` is a group of `TOKEN` or "end". `value` has lost its quotes and escapes."""

    kind: str
    value: str
    start: int
    end: int


def quote(text: str) -> str:
    """A string literal whose value is `text`."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"


def tokens(text: str) -> Iterator[Token]:
    """A query without its spaces and comments, and then one token for its end."""
    if len(text) > MAX_LETTERS:
        raise InputError(f"The query has {len(text):,} characters, and the limit is {MAX_LETTERS:,}.")
    for found in TOKEN.finditer(text):
        kind, value = str(found.lastgroup), found[0]
        if kind == "open":
            raise InputError(f"The query never closes the {value} at character {found.start() + 1}.")
        if kind == "string":
            value = _unescape(value[1:-1])
        elif kind == "name":
            value = value[1:-1].replace("``", "`")
        if kind != "space":
            yield Token(kind, value, found.start(), found.end())
    yield Token("end", "", len(text), len(text))


def _unescape(text: str) -> str:
    # An unknown escape stays as it is, as in the regular expression '\d+'.
    plain = ESCAPE.sub(lambda found: ESCAPED.get(found[1], found[0] if len(found[1]) == 1 else _letter(found)), text)
    try:
        # Two escapes together can stand for one letter.
        return plain.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError as error:
        raise InputError(f"The string '{printable(text)}' is not Unicode text.") from error


def _letter(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16))


class Cursor:
    """A place in a query's tokens. Keywords match in any letter case, and never a string or a name in backticks."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(tokens(text))
        self.place = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)]

    def at(self, *wanted: str, ahead: int = 0) -> bool:
        """Whether these keywords or symbols come next, in this order."""
        coming = (self.peek(ahead + step) for step in range(len(wanted)))
        return all(t.kind in ("word", "symbol") and t.value.upper() == word for t, word in zip(coming, wanted))

    def at_name(self, ahead: int = 0) -> bool:
        return self.peek(ahead).kind in ("word", "name")

    def take(self, *wanted: str) -> bool:
        found = self.at(*wanted)
        if found:
            self.place += len(wanted)
        return found

    def take_one_of(self, *choices: str) -> str:
        """The first choice that comes next, or "". A choice may be several keywords."""
        return next((choice for choice in choices if self.take(*choice.split())), "")

    def expect(self, *wanted: str) -> None:
        if not self.take(*wanted):
            raise self.unexpected(" ".join(wanted))

    def advance(self) -> Token:
        self.place += 1
        return self.peek(-1)

    def name(self) -> str:
        if not self.at_name():
            raise self.unexpected("a name")
        return self.advance().value

    def unexpected(self, wanted: str) -> InputError:
        token = self.peek()
        if token.kind == "end":
            return InputError(f"The query ends where it needs {wanted}.")
        rest = printable(self.text[token.start : token.start + 30])
        return InputError(f"The query needs {wanted} at character {token.start + 1}, where it has: {rest}")
