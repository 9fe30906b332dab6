"""Daylight, and the lamps that are on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from copasg_builders.appearance import Light
from copasg_builders.sources.nodes import vector
from copasg_builders.sources.rooms.plan import Plan
from copasg_builders.sources.rooms.sampling import weighted
from copasg_builders.sources.rooms.things import Model, Thing
from copasg_datasets.objects import Vector

_CANDLE, _NOON, _SHADE = np.array([1.0, 0.7, 0.42]), np.array([1.0, 0.97, 0.92]), np.array([0.75, 0.87, 1.0])


@dataclass(frozen=True)
class Lighting:
    """`glow` is the emission of each model of lamp that is on."""

    sky: Vector
    lights: tuple[Light, ...]
    glow: dict[Model, Vector]


def draw_lighting(rng: Random, plan: Plan, things: Sequence[Thing]) -> Lighting:
    """A sunny or overcast day, dusk or night. The darker it is outside, the more lamps are on."""
    windows = [thing for thing in things if thing.model.label == "window"]
    time = weighted(rng, {"sunny": 4, "overcast": 3, "dusk": 1, "night": 2})
    daylight = {"sunny": rng.uniform(3, 6), "overcast": rng.uniform(3, 6), "dusk": 0.8, "night": 0.02}[time]
    sky = daylight * _between(_SHADE, _NOON, rng.random())
    lights = []
    if time == "sunny" and windows:
        yaw, rise = rng.choice(windows).pose.yaw + rng.uniform(-0.9, 0.9), rng.uniform(0.25, 0.9)
        direction = np.array([math.cos(yaw) * math.cos(rise), math.sin(yaw) * math.cos(rise), -math.sin(rise)])
        sun = rng.uniform(2, 5) * _between(_CANDLE, _NOON, 0.3 + 0.7 * rise)
        lights.append(Light("sun", vector(direction), vector(sun), rng.uniform(0.01, 0.05)))
    tint = _between(_CANDLE, _NOON, rng.uniform(0.25, 1))
    lamps = [thing for thing in things if thing.model.label == "light"]
    overhead = sum(not lamp.rests for lamp in lamps)
    glow: dict[Model, Vector] = {}
    # Where glass is not a window's largest region, shutters keep the daylight out.
    dark = daylight < 1 or not any(window.model.mesh.kinds[0] == "glass" for window in windows)
    for model in dict.fromkeys(lamp.model for lamp in lamps):
        if (dark and model.piece in ("ceiling light", "pendant")) or rng.random() < (0.8 if dark else 0.5):
            glow[model] = vector(tint * rng.uniform(1.5, 3))
    for lamp in lamps:
        if lamp.model in glow:
            strength = rng.uniform(0.15, 0.4) if lamp.rests else plan.outline.area / overhead * rng.uniform(0.06, 0.1)
            lights.append(Light("point", vector(_bulb(lamp)), vector(tint * strength), 0.1))
    return Lighting(vector(sky), tuple(lights), glow)


def _bulb(lamp: Thing) -> np.ndarray:
    """Inside the shade of a standing lamp. Well under one on the ceiling, which would otherwise get a glaring spot."""
    height = lamp.model.size[2] - 0.06 if lamp.rests else -0.08 if lamp.model.piece == "pendant" else -0.4
    return lamp.pose.to_room(np.array([0, 0, height]))


def _between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    return first + (second - first) * share
