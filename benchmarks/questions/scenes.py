"""The scenes that the questions are about, made again from `scenes.yaml`."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from copasg_builders.annotation import measure
from copasg_builders.frames import Frame
from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Scene
from copasg_builders.sources.rooms.generator import generate_room
from copasg_datasets.camera import Camera
from copasg_datasets.graph import SceneGraph
from tests.support.shapes import box, boxes

FOLDER = Path(__file__).parent
_BOARD, _WALL = 0.04, 0.1


@cache
def read(name: str) -> Any:
    return yaml.safe_load((FOLDER / f"{name}.yaml").read_bytes())


@cache
def scene_of(name: str) -> Scene:
    entry = read("scenes")[name]
    if "room" in entry:
        split, seed = entry["room"]
        return generate_room(seed, split)
    objects = _shell(*entry["shell"])
    for title, (label, low, high, *front) in entry["objects"].items():
        spans = _on_legs(low, high) if title in entry["on_legs"] else [(low, high)]
        objects.append(boxes(title, spans, label, *front))
    return Scene(tuple(objects), name, Frame(*entry["frame"]))


@cache
def graph_of(name: str) -> SceneGraph:
    """The measured graph, with the scene's camera as its only view."""
    scene = scene_of(name)
    camera = Camera.looking_at(*read("scenes")[name]["camera"], fov=90)
    return measure(scene, [(camera, Caster(scene, threads=1).visible(camera))], scene.frame, threads=1)


def _shell(x: float, y: float, z: float) -> list:
    return [
        box("Floor", (0, 0, -_WALL), (x, y, 0), "floor"),
        box("Ceiling", (0, 0, z), (x, y, z + _WALL), "ceiling"),
        box("West wall", (-_WALL, 0, 0), (0, y, z), "wall"),
        box("East wall", (x, 0, 0), (x + _WALL, y, z), "wall"),
        box("South wall", (0, -_WALL, 0), (x, 0, z), "wall"),
        box("North wall", (0, y, 0), (x, y + _WALL, z), "wall"),
    ]


def _on_legs(low: list[float], high: list[float]) -> list:
    underside = high[2] - _BOARD
    corners = [(x, y) for x in (low[0], high[0] - _BOARD) for y in (low[1], high[1] - _BOARD)]
    legs = [((x, y, low[2]), (x + _BOARD, y + _BOARD, underside)) for x, y in corners]
    return [((low[0], low[1], underside), high), *legs]
