"""Checks for the JSON that users type: `--objects` and `--cameras`. `where` names the entry in a message."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from copasg_datasets.errors import InputError, closest
from copasg_datasets.files import read_json


def loaded(given: Any, noun: str) -> tuple[Any, str]:
    """The content of a JSON file, or a value that is given in its place; and its path or `noun`, for messages."""
    return (read_json(os.fspath(given)), str(given)) if isinstance(given, str | os.PathLike) else (given, noun)


def fields(entry: Any, keys: tuple[str, ...], where: str, example: str) -> dict[str, Any]:
    """The values of an entry that has only these `keys`. A null counts as left out."""
    if not isinstance(entry, Mapping):
        raise InputError(f"{where} must look like {example}, not {brief(entry)}.")
    for key in entry:
        if key not in keys:
            raise InputError(
                f"{where} has the unknown key {key!r}. Did you mean {closest(str(key), keys, 1)}?\n"
                f"The keys are {', '.join(keys)}."
            )
    return {key: value for key, value in entry.items() if value is not None}


def numbers(value: Any, shape: tuple[int, ...], where: str, expected: str) -> np.ndarray:
    """`value` as a finite float array of this shape. Strings and booleans are not numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{where} must be {expected}, not {brief(value)}.")
    return array.astype(float)


def point(value: Any, where: str) -> np.ndarray:
    return numbers(value, (3,), where, "three finite numbers, such as [0, 0, 1]")


def brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
