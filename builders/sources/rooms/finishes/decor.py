"""The materials that one room's surfaces and furniture share, so that they look chosen together."""

from dataclasses import replace
from functools import cached_property
from random import Random

import numpy as np

from copasg_builders.appearance import Material
from copasg_builders.sources.rooms.finishes import textures
from copasg_builders.sources.rooms.finishes.colors import color, linear
from copasg_builders.sources.rooms.sampling import weighted

WHITE = (1.0, 1.0, 1.0)
# Earth colours, blues, greens, reds, and rarely any other.
_HUES = {(0.03, 0.14): 4, (0.52, 0.63): 3.5, (0.2, 0.48): 1.5, (0.96, 1.02): 1, (0.0, 1.0): 1}
_WOODS = ("pale wood", "warm wood", "warm wood", "dark wood")


class Decor:
    """Methods draw a new material in the room's colours; attributes hold those that the room has once."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        hue = rng.uniform(*weighted(rng, _HUES))
        self._hues = hue, hue, rng.uniform(*weighted(rng, _HUES))
        self._weave = textures.mottled(rng, np.full(3, 0.93), 0.015, 0.04)
        self.metal = Material(linear(self.color("white", "white", "grey", "black", "pale wood")), None, 1, 0.3, 1.0)
        self.trim = self.paint("white") if rng.random() < 0.75 else self.wood()

    def color(self, *families: str) -> np.ndarray:
        return color(self.rng, self.rng.choice(families), self.rng.choice(self._hues))

    def paint(self, *families: str, roughness: float = 0.45) -> Material:
        return Material(linear(self.color(*families)), roughness=roughness)

    def wood(self) -> Material:
        texture = textures.wood(self.rng, self.color(*_WOODS))
        return Material(WHITE, texture, self.rng.uniform(0.5, 1.1), self.rng.uniform(0.3, 0.65))

    def cloth(self, *families: str, printed: float = 0.3) -> Material:
        """Plain, or with the chance `printed` in two colours."""
        rng, ground = self.rng, self.color(*families)
        if rng.random() >= printed:
            return Material(linear(ground), self._weave, rng.uniform(0.3, 0.8), 0.95)
        texture = textures.pattern(rng, ground, self.color("white", "white", "beige", "deep", "muted"), 0.03)
        return Material(WHITE, texture, rng.uniform(0.15, 0.5), 0.95)

    def surface(self, finish: str) -> Material:
        """For a wall, floor or worktop: one of the finishes that recipes name."""
        rng = self.rng
        light = self.color("white", "white", "white", "beige", "beige", "pastel", "pastel", "grey")
        match finish:
            case "plaster" | "paint" | "concrete":
                families = {
                    "paint": ("muted", "muted", "pastel", "pastel", "beige", "deep"),
                    "concrete": ("grey", "grey", "beige"),
                }
                ground = self.color(*families[finish]) if finish in families else light
                clouds = rng.uniform(0.02, 0.045) if finish == "concrete" else rng.uniform(0.002, 0.012)
                return Material(WHITE, textures.mottled(rng, ground, clouds, 0.4 * clouds), rng.uniform(1, 2.5), 0.85)
            case "wallpaper":
                ink = light + (self.color("muted", "white", "deep") - light) * rng.uniform(0.2, 0.7)
                return Material(WHITE, textures.pattern(rng, light, ink, 0.01), rng.uniform(0.3, 0.8), 0.85)
            case "brick":
                texture = textures.bricks(rng, self.color("brick", "brick", "white"), self.color("beige", "white"))
                return Material(WHITE, texture, rng.uniform(0.85, 1.0), 0.9)
            case "planks":
                texture = textures.planks(rng, self.color(*_WOODS, "pale wood", "grey"))
                return Material(WHITE, texture, rng.uniform(0.9, 2.0), rng.uniform(0.25, 0.6))
            case "wall tiles" | "floor tiles":
                ground = light if rng.random() < 0.7 else self.color("grey", "muted", "brick", "beige")
                texture = textures.tiles(rng, ground, self.color("black", "muted"), self.color("white", "grey"))
                size = rng.uniform(0.4, 1.2) if finish == "wall tiles" else rng.uniform(0.9, 2.4)
                return Material(WHITE, texture, size, rng.uniform(0.15, 0.45))
            case "marble":
                texture = textures.marble(rng, self.color("white", "white", "beige", "black"), self.color("grey"))
                return Material(WHITE, texture, rng.uniform(0.8, 2.0), 0.2)
            case "granite":
                texture = textures.mottled(rng, self.color("black", "grey", "beige", "white"), 0.03, 0.1)
                return Material(WHITE, texture, rng.uniform(0.5, 1.0), 0.25)
            case "carpet":
                texture = textures.mottled(rng, self.color("beige", "beige", "grey", "muted", "deep"), 0.02, 0.06)
                return Material(WHITE, texture, rng.uniform(0.7, 1.5), 1.0)
        return self.wood()

    def rug(self, oval: bool) -> Material:
        """Its texture covers the whole rug once."""
        rng = self.rng
        if rng.random() < 0.45:
            inks = [self.color("deep", "brick", "beige", "muted"), self.color("beige", "muted", "grey")]
            inks += [self.color("deep", "muted", "black"), self.color("beige", "brick")]
            return Material(WHITE, textures.rug(rng, inks, oval), roughness=1.0)
        return replace(self.cloth("beige", "grey", "muted", "deep", "white", printed=0.55), roughness=1.0)

    @cached_property
    def furniture(self) -> tuple[Material, ...]:
        """To draw from, for wooden furniture. Most of a room's pieces match."""
        main = self.wood() if self.rng.random() < 0.75 else self.paint("white", "white", "black")
        return main, main, main, self.wood(), self.paint("white", "white", "black", "grey", "muted")

    @cached_property
    def covers(self) -> tuple[Material, ...]:
        """To draw from, for books. Unlike the rest, they ignore the room's colours."""
        texture, families = textures.lettering(self.rng), ("vivid", "deep", "white", "muted", "black", "beige", "brick")
        inks = (color(self.rng, family, self.rng.uniform(*weighted(self.rng, _HUES))) for family in families * 3)
        return tuple(Material(linear(np.minimum(1.25 * ink, 1)), texture, 0.3, 0.5) for ink in inks)

    @cached_property
    def upholstery(self) -> Material:
        if self.rng.random() < 0.2:
            return self.paint("brown", "brown", "black", "beige")
        return self.cloth("grey", "grey", "beige", "beige", "muted", "deep", "white", printed=0.1)

    @cached_property
    def curtain(self) -> Material:
        return self.cloth("white", "beige", "muted", "pastel", "deep", "grey")

    @cached_property
    def fronts(self) -> Material:
        if self.rng.random() < 0.4:
            return self.wood()
        return self.paint("white", "white", "white", "beige", "grey", "muted", "deep", "black", roughness=0.3)

    @cached_property
    def worktop(self) -> Material:
        return self.surface(weighted(self.rng, {"granite": 3, "marble": 2, "wood": 2, "concrete": 1}))

    @cached_property
    def appliance(self) -> Material:
        if self.rng.random() < 0.5:
            return Material((0.5, 0.5, 0.5), roughness=0.4, metallic=0.5)
        return self.paint("white", "white", "black", roughness=0.25)

    @cached_property
    def china(self) -> Material:
        return self.paint("white", "white", "white", "pastel", "muted", "beige", roughness=0.2)
