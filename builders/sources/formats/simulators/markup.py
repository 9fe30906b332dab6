"""The XML of SDF, URDF and MJCF, read as leniently as the simulators read it, and the numbers in it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from copasg_builders.shapes import rotation
from copasg_builders.sources.formats.companions import parsing
from copasg_builders.sources.formats.text import as_utf8, decoded

_REMARKS = re.compile(r"<!--.*?(-->|\Z)|<\?.*?(\?>|\Z)", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def read_xml(path: Path) -> Element:
    """The root element. TinyXML allows undeclared prefixes, `--` in comments, a bare `&` and a late declaration."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    with parsing(path, "it is cut off, or it is not valid XML", expat.ExpatError):
        text = _REMARKS.sub(lambda remark: "\n" * remark[0].count("\n"), decoded(as_utf8(path.read_bytes())))
        parser.Parse(_BARE_AMPERSAND.sub("&amp;", text), True)
    return builder.close()


def text_of(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("true", "1")


def numbers(text: str | None, *default: float) -> np.ndarray:
    """As many numbers as `default` has, which stands in for an empty text. Any further ones are passed over."""
    values = np.array((text or "").replace(",", " ").split()[: len(default)] or default, float)
    if len(values) < len(default) or not np.isfinite(values).all():
        raise ValueError(f"{(text or '').strip()!r} is not {len(default)} finite numbers")
    return values


def posed(offset: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(4, 4): a turn by roll, pitch and yaw in radians about the fixed axes, and then a move."""
    matrix = np.eye(4)
    matrix[:3, :3] = rotation(2, angles[2]) @ rotation(1, angles[1]) @ rotation(0, angles[0])
    matrix[:3, 3] = offset
    return matrix
