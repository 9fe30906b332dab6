"""What the Blender scripts save of objects and lamps, as meshes and our materials and lights."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.appearance import EncodedImage, Light, Material
from copasg_builders.sources.blender.reduction import RegionMesh

# Infinigen names each material after its shader function. The first match decides.
_KINDS = {
    "light": "lampshade|bulb",
    "other": "soil|dirt|sand|plaster|mirror|black_glass|text",
    "metal": "metal|alumin",
    "wood": "wood|shelves",
    "fabric": "fabric|leather|rug|art_composite|velvet",
    "plastic": "plastic|rubber",
    "ceramic": "ceramic|tile",
    "stone": "marble|stone|rock|concrete|mountain|brick",
}


def load(path: Path) -> tuple[RegionMesh, list[dict[str, Any]]]:
    """A full mesh, and the description of each of its materials."""
    with np.load(path) as saved:
        mesh = RegionMesh(saved["vertices"], saved["faces"], saved["face_materials"])
        return mesh, json.loads(str(saved["materials"]))


def material_of(described: dict[str, Any], texture: EncodedImage | None = None) -> Material:
    # Cycles scatters light inside tinted plastics and lamp covers, which look solid; our glass is clear.
    glass = described["glass"] and not re.search("plastic|lampshade|bulb", described["name"])
    color, emission = (1.0, 1.0, 1.0) if texture else tuple(described["color"]), tuple(described["emission"])
    return Material(color, texture, 1.0, described["roughness"], described["metallic"], emission, glass)


def light_of(described: dict[str, Any]) -> Light:
    fields: dict[str, Any] = described | {key: tuple(described[key]) for key in ("vector", "color")}
    return Light(**fields)


def kind_of(described: dict[str, Any], label: str) -> str:
    """What a material on an object with that label is made of, coarsely: enough to choose another texture for it."""
    if label == "screen" and re.search("text|screen", described["name"]):
        return "screen"
    if material_of(described).glass:
        return "glass"
    fallback = {"plant": "leaf", "rock": "stone"}.get(label, "other")
    return next((kind for kind, words in _KINDS.items() if re.search(words, described["name"].lower())), fallback)
