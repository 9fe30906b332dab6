"""The error for a user's mistake. A checkpoint also runs where copasg is not installed, and there it is a ValueError."""

try:
    from copasg_datasets.errors import InputError
except ImportError:
    InputError = ValueError  # type: ignore[assignment,misc]

__all__ = ["InputError"]
