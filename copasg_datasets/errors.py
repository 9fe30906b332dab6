"""The one error that users are expected to see, and lists for its messages."""

from collections.abc import Sequence


class InputError(ValueError):
    """A failure that the user can mend. The message says what is wrong and what to do, in a few plain lines."""


def abridged(names: Sequence[str], most: int, counted: bool = True) -> str:
    """The first `most` names, then "and 3 more" or, unless `counted`, "and more"."""
    rest = f" and {len(names) - most:,} more" if counted else " and more"
    return ", ".join(names[:most]) + rest * (len(names) > most)
