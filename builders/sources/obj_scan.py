"""The numbers in an OBJ file, read in one compiled pass over its bytes."""

from typing import NamedTuple

import numpy as np

from copasg_builders.compiled import kernel

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _BACKSLASH = b"\t\n\r #+,-./0\\"
_E, _F, _G, _L, _M, _N, _O, _P, _T, _U, _V = b"efglmnoptuv"
_POWERS = 10.0 ** np.arange(309)

VERTICES, UVS, NORMALS, CORNERS, POLYGONS, STATEMENTS, COLORED, VERTICES_AT_LAST_ELEMENT, BAD_BYTE = range(9)
"""Positions in the array of counts. `BAD_BYTE` is where the first line that makes no sense starts, or -1."""


class Tables(NamedTuple):
    """`corners` is (C, 3): each corner's vertex, uv and normal, counted from 0, with -1 for none.

    `sizes` is the number of corners of each polygon. `statements` is (S, 5), one row for each line that may name an
    object, group or material: its first and last byte, how many polygons come before it, and how many vertices come
    before the last of those polygons and before the next one.
    """

    vertices: np.ndarray
    colors: np.ndarray
    uvs: np.ndarray
    normals: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray
    statements: np.ndarray


def count(text: np.ndarray) -> np.ndarray:
    """How much `text` holds, without storing any of it. `text` is uint8 and ends with a line feed."""
    return _scan(text, False, *_tables(np.zeros(BAD_BYTE, np.int64)))


def read(text: np.ndarray, counts: np.ndarray) -> Tables:
    tables = _tables(counts)
    _scan(text, True, *tables)
    return tables


def _tables(counts: np.ndarray) -> Tables:
    return Tables(
        np.empty((counts[VERTICES], 3)),
        np.ones((counts[VERTICES] if counts[COLORED] else 0, 3), np.float32),
        np.zeros((counts[UVS], 2), np.float32),
        np.zeros((counts[NORMALS], 3), np.float32),
        np.full((counts[CORNERS], 3), -1, np.int32),
        np.empty(counts[POLYGONS], np.int64),
        np.zeros((counts[STATEMENTS], 5), np.int64),
    )


@kernel
def _skip_blanks(text: np.ndarray, at: int) -> int:
    """Past spaces, and past a backslash that continues the line."""
    while True:
        if text[at] == _SPACE or text[at] == _TAB:
            at += 1
        elif text[at] == _BACKSLASH:
            after = at + 1
            while text[after] == _SPACE or text[after] == _TAB:
                after += 1
            if text[after] == _CR and text[after + 1] == _LF:
                after += 1
            if (text[after] != _LF and text[after] != _CR) or after + 1 == len(text):
                return at
            at = after + 1
        else:
            return at


@kernel
def _digits(text: np.ndarray, at: int, value: float) -> tuple[float, int]:
    """Append the digits at `at` to `value`; also returns the position after them."""
    while _ZERO <= text[at] <= _ZERO + 9:
        value = value * 10 + (text[at] - _ZERO)
        at += 1
    return value, at


@kernel
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number at `at` and the position after it. A word that is no number, such as `nan` or `1.#IND`, gives NaN."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += 1
    value, end = _digits(text, at, 0.0)
    digits, power = end - at, 0
    # Exporters that follow the computer's language write a decimal comma.
    if text[end] == _DOT or text[end] == _COMMA:
        at = end + 1
        value, end = _digits(text, at, value)
        digits, power = digits + end - at, at - end
    if text[end] | 32 == _E:
        negative = text[end + 1] == _MINUS
        at = end + 2 if negative or text[end + 1] == _PLUS else end + 1
        exponent, end = _digits(text, at, 0.0)
        digits = digits if end > at else 0
        power += int(min(exponent, 999)) * (-1 if negative else 1)
    if text[end] == _COMMA and text[end + 1] <= _SPACE:
        end += 1
    comment = text[end] == _HASH and text[end - 1] != _DOT
    if digits == 0 or power > 308 or (text[end] > _SPACE and text[end] != _BACKSLASH and not comment):
        while text[end] > _SPACE:
            end += 1
        return np.nan, end
    return sign * (value / _POWERS[min(-power, 308)] if power < 0 else value * _POWERS[power]), end


@kernel
def _scan(
    text: np.ndarray,
    store: bool,
    vertices: np.ndarray,
    colors: np.ndarray,
    uvs: np.ndarray,
    normals: np.ndarray,
    corners: np.ndarray,
    sizes: np.ndarray,
    statements: np.ndarray,
) -> np.ndarray:
    """Both passes take the same path through the text, so the second writes exactly as many rows as the first counted.

    No loop can run off the end: each stops at a line feed, and the text ends with one.
    """
    counts = np.zeros(BAD_BYTE + 1, np.int64)
    values = np.zeros(8)
    at = answered = 0
    while at < len(text):
        start = at = _skip_blanks(text, at)
        while text[at] > _SPACE:
            at += 1
        first, length = text[start] | 32, at - start
        second = text[start + 1] | 32 if length == 2 else 0
        valid = True
        if first == _V and (length == 1 or second in (_T, _N)):
            found = 0
            at = _skip_blanks(text, at)
            while text[at] > _SPACE and text[at] != _HASH:
                values[min(found, 7)], at = _number(text, at)
                found += 1
                at = _skip_blanks(text, at)
            kind = VERTICES if length == 1 else UVS if second == _T else NORMALS
            if kind == VERTICES:
                # Not isfinite, whose subtraction fast math folds away.
                valid = found >= 3 and abs(values[0]) + abs(values[1]) + abs(values[2]) < np.inf
                counts[COLORED] += found >= 6
            for axis in range(min(found, 3) if store else 0):
                if kind == VERTICES:
                    vertices[counts[kind], axis] = values[axis]
                    if found >= 6:
                        colors[counts[kind], axis] = values[3 + axis]
                elif kind == NORMALS:
                    normals[counts[kind], axis] = values[axis]
                elif axis < 2:
                    uvs[counts[kind], axis] = values[axis]
            counts[kind] += 1
        elif first == _F and length == 1:
            size = fields = first_fields = 0
            at = _skip_blanks(text, at)
            while valid and text[at] > _SPACE and text[at] != _HASH:
                for kind in range(3):
                    negative = text[at] == _MINUS
                    number, at = _digits(text, at + 1 if negative or text[at] == _PLUS else at, 0.0)
                    index = counts[kind] - min(number, 2e9) if negative else min(number, 2e9) - 1
                    valid = valid and (kind != VERTICES or (number > 0 and index >= 0))
                    if store and number > 0:
                        corners[counts[CORNERS] + size, kind] = index
                    fields = kind + 1
                    if text[at] != _SLASH:
                        break
                    at += 1
                first_fields = first_fields or fields
                size += 1
                at = _skip_blanks(text, at)
            # On a last line without a line end, a short polygon or corner shows that the file was cut.
            if at == len(text) - 1 and (size < 3 or fields < first_fields):
                valid = False
            if store:
                sizes[counts[POLYGONS]] = size
                for statement in range(answered, counts[STATEMENTS]):
                    statements[statement, 4] = counts[VERTICES]
                answered = counts[STATEMENTS]
            counts[CORNERS] += size
            counts[POLYGONS] += 1
        if length == 1 and first in (_F, _L, _P):
            counts[VERTICES_AT_LAST_ELEMENT] = counts[VERTICES]
        if not valid:
            counts[BAD_BYTE] = start
            return counts
        while text[at] != _LF and text[at] != _CR:
            at = max(at + 1, _skip_blanks(text, at)) if text[at] == _BACKSLASH and text[start] != _HASH else at + 1
        if length and first in (_O, _G, _U, _M):
            if store:
                row = statements[counts[STATEMENTS]]
                row[0], row[1], row[2], row[3] = start, at, counts[POLYGONS], counts[VERTICES_AT_LAST_ELEMENT]
            counts[STATEMENTS] += 1
        at += 1
    counts[BAD_BYTE] = -1
    return counts
