"""OBJ's material libraries."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copasg_builders.appearance import EncodedImage, Material
from copasg_builders.sources.formats.companions import find_companion, texture_file, warn_missing
from copasg_builders.sources.formats.text import as_utf8, decoded
from copasg_builders.sources.nodes import is_glass, vector

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_MAP_OPTION = re.compile(rf"-([a-z]+)((?:\s+(?:{_NUMBER}|on|off|[rgbmlz])(?=\s))+)\s+")


class Surface(NamedTuple):
    """A material, and how its texture scales and moves a mesh's uvs. `uv_scale` is None without a texture."""

    material: Material | None = None
    uv_scale: np.ndarray | None = None
    uv_offset: np.ndarray | None = None


def read_libraries(scene: Path, references: list[str]) -> dict[str, Surface]:
    """The materials of an OBJ file's `mtllib` lines, by name."""
    surfaces: dict[str, Surface] = {}
    images: dict[tuple[Path, str], EncodedImage | None] = {}
    for reference in dict.fromkeys(references):
        # One line may hold a name with spaces or several names. A renamed scene still names its old library.
        for names in ([reference.strip('"')], reference.split(), [f"{scene.stem}.mtl"]):
            if paths := [path for name in names if (path := find_companion(scene, name))]:
                break
        else:
            warn_missing(scene, reference)
        for path in paths:
            surfaces |= {name: _surface(path, entry, images) for name, entry in _entries(path).items()}
    return surfaces


def _entries(path: Path) -> dict[str, dict[str, str]]:
    entries: dict[str, dict[str, str]] = {}
    entry: dict[str, str] = {}
    for line in as_utf8(path.read_bytes()).splitlines():
        keyword, value, *_ = *decoded(line).strip().split(maxsplit=1), "", ""
        if keyword.lower() == "newmtl":
            entry = entries[value] = {}
        else:
            entry[keyword.lower()] = value
    return entries


def _surface(path: Path, entry: dict[str, str], images: dict[tuple[Path, str], EncodedImage | None]) -> Surface:
    def values(keyword: str, default: float, count: int = 1) -> np.ndarray:
        return np.resize(_numbers(entry.get(keyword, "")) or [default], count)

    reference, options = entry.get("map_kd", ""), {}
    while match := _MAP_OPTION.match(reference):
        options[match[1]] = _numbers(match[2])
        reference = reference[match.end() :]
    if reference and (path, reference) not in images:
        images[path, reference] = texture_file(path, reference.strip('"'), alpha="map_d" in entry)
    texture = images.get((path, reference))
    # Some exporters write `Tr 1` for opaque, and nobody models an invisible surface.
    opacity = values("d", 1 - values("tr", 0)[0] % 1)[0]
    material = Material(
        # Exporters write any Kd beside a texture, black included, and mean the texture alone.
        color=(1.0, 1.0, 1.0) if texture else vector(values("kd", Material.color[0], 3).clip(0, 1)),
        texture=texture,
        roughness=float(values("pr", Material.roughness)[0]),
        metallic=float(values("pm", 0)[0]),
        emission=vector(values("ke", 0, 3)),
        glass=is_glass(opacity),
    )
    if not texture:
        return Surface(material)
    return Surface(material, np.array([*options.get("s", ()), 1, 1][:2]), np.array([*options.get("o", ()), 0, 0][:2]))


def _numbers(text: str) -> list[float]:
    return [float(word.replace(",", ".")) for word in re.findall(_NUMBER, text.partition("#")[0].lower())]
