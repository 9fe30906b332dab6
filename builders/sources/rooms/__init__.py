"""Furnished rooms from a seed: Infinigen's assets, laid out by recipes in a building of our own."""

from copasg_builders.sources.rooms.generator import FurnishedRoom, Support, furnish_room, generate_room

__all__ = ["FurnishedRoom", "Support", "furnish_room", "generate_room"]
