"""Cloth that hangs or lies over something, which rigid assets cannot do."""

import math
from random import Random

import numpy as np

from copasg_builders.sources.rooms.meshes import ModelMesh, sheet


def curtain(rng: Random, width: float, height: float, folds: int) -> ModelMesh:
    """Pleats in the plane x = 0, at most 4.5 cm to either side of it, from z = 0 upward."""
    across, up = np.meshgrid(np.linspace(-0.5, 0.5, 6 * folds + 1), np.linspace(0, 1, 4))
    phase = 2 * np.pi * folds * across + (1 - up) * np.sin(rng.uniform(5, 12) * across + rng.uniform(0, 6))
    return sheet(np.stack([(0.045 - 0.02 * up) * np.sin(phase), width * across, height * up], axis=-1), "curtain")


def draped(rng: Random, depth: float, width: float, sides: float, end: float, rumple: float) -> ModelMesh:
    """Cloth over a box top of depth × width centred at the origin, hanging down both sides and the end at +X.

    It never dips below z = 0 over the box, and touches it between creases that are up to `rumple` high.
    """
    forward, left = np.meshgrid(_spread(depth, 0, end), _spread(width, sides, sides), indexing="ij")
    on_box = np.stack([forward.clip(-depth / 2, depth / 2), left.clip(-width / 2, width / 2)], axis=-1)
    beyond = np.stack([forward, left], axis=-1) - on_box
    hanging = np.linalg.norm(beyond, axis=-1)
    outward = beyond / np.maximum(hanging, 1e-9)[..., None]
    creases = np.zeros_like(forward)
    for _ in range(5):
        heading, waves = rng.uniform(0, math.pi), rng.uniform(5, 16)
        run = forward * math.cos(heading) + left * math.sin(heading)
        creases += np.sin(waves * run + np.sin(4 * left + rng.uniform(0, 6)) + rng.uniform(0, 6))
    creases = (creases / 5 + 0.3).clip(0, 1)
    radius = min(0.025, width / 2)
    bend = np.minimum(hanging / radius, np.pi / 2)
    spread = radius * np.sin(bend) + creases * hanging * rumple * 3
    height = rumple * creases * np.cos(bend) - radius * (1 - np.cos(bend)) - (hanging - radius * bend)
    points = np.concatenate([on_box + outward * spread[..., None], height[..., None]], axis=-1)
    points[..., 2] = np.maximum(points[..., 2], -1.15 * max(sides, end))
    return sheet(points, "fabric")


def folded(rng: Random, depth: float, width: float) -> ModelMesh:
    """Cloth folded to and fro along x into a low pile, `ModelMesh.grounded`."""
    radius, turn = rng.uniform(0.008, 0.016), np.linspace(0, np.pi, 5)
    profile = [np.array([[-depth / 2, 0]])]
    for layer in range(rng.randint(2, 4)):
        reach = depth / 2 * rng.uniform(0.9, 1) + radius * np.sin(turn)
        profile.append(np.column_stack([(-1) ** layer * reach, radius * (2 * layer + 1 - np.cos(turn))]))
    profile.append(profile[-1][-1:] * (-1, 1))
    forward, up = np.concatenate(profile).T[..., None]
    left = np.linspace(-width / 2, width / 2, 7)
    # The open sides slump.
    up = up * (1 - 0.6 * (2 * left / width) ** 6)
    return sheet(np.stack(np.broadcast_arrays(forward, left, up), -1), "fabric").grounded()


def _spread(length: float, before: float, after: float) -> np.ndarray:
    """Grid lines over a length and what hangs beyond its ends, closer together where the cloth bends."""

    def overhang(reach: float) -> np.ndarray:
        steps = np.array([0.013, 0.026, 0.04, 0.12, 0.25])
        return length / 2 + np.append(steps[steps < reach], reach) if reach else np.empty(0)

    middle = np.linspace(-length / 2, length / 2, 2 + int(length / 0.07))
    return np.concatenate([-overhang(before)[::-1], middle, overhang(after)])
