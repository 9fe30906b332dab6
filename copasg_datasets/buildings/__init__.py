"""Rooms and storeys, and which of them each object is in."""
