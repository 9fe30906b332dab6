"""The error for a user's mistake. Where a checkpoint runs without copasg, it is a ValueError."""

try:
    from copasg_datasets.errors import InputError
except ImportError:
    InputError = ValueError  # type: ignore[assignment,misc]

__all__ = ["InputError"]
