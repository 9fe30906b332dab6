"""The look of an SDF visual: its colours, its PBR texture, or the Ogre script that Gazebo Classic takes them from."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from copasg_builders.appearance import EncodedImage, Material
from copasg_builders.sources.formats.companions import warn_missing
from copasg_builders.sources.formats.simulators.gazebo_paths import Resources
from copasg_builders.sources.formats.simulators.markup import numbers, text_of
from copasg_builders.sources.formats.simulators.solids import paint
from copasg_builders.sources.formats.text import decoded
from copasg_builders.sources.nodes import WHITE, is_glass

_STOCK = {
    "darkgrey": (0.175, 0.175, 0.175),
    "grey": (0.7, 0.7, 0.7),
    "gray": (0.7, 0.7, 0.7),
    "white": (1, 1, 1),
    "black": (0.1, 0.1, 0.1),
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "purple": (1, 0, 1),
    "turquoise": (0, 1, 1),
    "orange": (1, 0.5, 0.05),
    "gold": (0.8, 0.65, 0.12),
    "wood": (0.7, 0.5, 0.3),
    "brick": (0.6, 0.3, 0.2),
    "grass": (0.3, 0.45, 0.2),
}
"""By a word in their names, about the colours of the `Gazebo/` materials, for a computer without Gazebo."""


class Materials:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._image = cache(lambda file: EncodedImage(file.name, file.read_bytes()))
        self._scripts = cache(_scripts)

    def of(self, visual: Element, file: Path) -> Material | None:
        """None if the visual says nothing, so that a mesh keeps its own."""
        if (element := visual.find("material")) is None:
            return None
        material = self._scripted(element, file)
        if color := text_of(element, "diffuse") or text_of(element, "ambient"):
            material = material if material and material.textured else _colored(color)
        if uri := text_of(element, "pbr/*/albedo_map"):
            material = self._textured(self._resources.find(uri, file), uri, file) or material
        if material and is_glass(opacity_of(visual)):
            material = replace(material, glass=True)
        return material

    def _scripted(self, material: Element, file: Path) -> Material | None:
        name = text_of(material, "script/name")
        found = (self._resources.find((uri.text or "").strip(), file) for uri in material.findall("script/uri"))
        places = list(filter(None, found))
        script = next(filter(None, (self._scripts(place).get(name) for place in places)), "")
        if texture := re.search(r"^\s*texture\s+(\S+)", script, re.MULTILINE):
            folders = [folder for place in places for folder in (place, *(up / "textures" for up in place.parents[:2]))]
            image = next(filter(Path.is_file, (folder / texture[1] for folder in folders)), None)
            return self._textured(image, texture[1], file)
        for key in ("diffuse", "ambient"):
            if color := re.search(rf"^\s*{key}((?:[ \t]+\d*\.?\d+){{3,4}})", script, re.MULTILINE):
                return _colored(color[1])
        return next((paint([*color, 1]) for word, color in _STOCK.items() if word in name.lower()), None)

    def _textured(self, image: Path | None, reference: str, file: Path) -> Material | None:
        if image and image.is_file():
            return replace(WHITE, texture=self._image(image))
        warn_missing(file, reference)
        return None


def opacity_of(visual: Element) -> float:
    return 1 - numbers(visual.findtext("transparency"), 0).item()


def _colored(text: str) -> Material:
    """Gazebo takes a number over 1 to be out of 255, and transparency from elsewhere."""
    color = numbers(f"{text} 0 0", 0, 0, 0)
    return paint([*np.where(color > 1, color / 255, color), 1])


def _scripts(place: Path) -> dict[str, str]:
    """The text of each material in a script, or in a folder of scripts."""
    files = filter(Path.is_file, place.glob("*.material")) if place.is_dir() else [place]
    text = "\n".join(decoded(file.read_bytes()) for file in files)
    _, *pieces = re.split(r"^[ \t]*material\s+([^\s{]+)", text, flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2]))
