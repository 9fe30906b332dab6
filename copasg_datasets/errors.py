"""The one error that users are expected to see, and lists for its messages."""

import difflib
from collections.abc import Collection, Sequence


class InputError(ValueError):
    """A failure that the user can mend. The message says what is wrong and what to do, in a few plain lines."""


def abridged(names: Sequence[str], most: int, counted: bool = True) -> str:
    """The first `most` names, then "and 3 more" or, unless `counted`, "and more"."""
    rest = f" and {len(names) - most:,} more" if counted else " and more"
    return ", ".join(names[:most]) + rest * (len(names) > most)


def closest(word: str, choices: Collection[str], count: int = 3) -> str:
    """The choices that are most like `word`, quoted, for a message."""
    start = word.casefold()[:200]

    def likeness(choice: str) -> tuple[bool, float]:
        return start in choice.casefold(), difflib.SequenceMatcher(None, start, choice.casefold()[:200]).ratio()

    return ", ".join(repr(choice) for choice in sorted(choices, key=likeness, reverse=True)[:count])
