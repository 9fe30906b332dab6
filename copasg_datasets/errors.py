"""The one error that users are expected to see."""


class InputError(ValueError):
    """A failure that the user can mend. The message says what is wrong and what to do, in a few plain lines."""
