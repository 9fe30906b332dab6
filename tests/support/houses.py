"""Small buildings of boxes, for tests of rooms and storeys."""

import numpy as np

from copasg_builders.scene import Room, Scene
from tests.support.shapes import box


def block(name, x, y, z):
    """A box from its span along each axis. Its label is its name up to a `_`."""
    return box(name, *zip(x, y, z), label=name.partition("_")[0])


def rectangle(name, x, y, floor=0.0, ceiling=2.5):
    return Room(name, np.array([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])], float), floor, ceiling)


def house():
    """A kitchen and a living room with a door between them, a bedroom over both, and a bin outside."""
    objects = (
        block("floor_0", (0, 8.2), (0, 4), (-0.2, 0)),
        block("floor_1", (0, 8.2), (0, 4), (2.5, 2.7)),
        block("wall_shared", (4, 4.2), (0, 4), (0, 2.5)),
        block("wall_south", (0, 8.2), (-0.2, 0), (0, 5.2)),
        block("door_inner", (4, 4.04), (1, 1.9), (0, 2)),
        block("door_front", (4.25, 5.15), (-0.15, -0.1), (0, 2)),
        block("oven", (3.4, 4), (3, 3.6), (0, 0.9)),
        block("sofa", (5, 7), (3, 4), (0, 0.8)),
        block("bed", (1, 3), (1, 3), (2.7, 3.2)),
        block("bin", (1, 1.6), (-0.8, -0.2), (0, 1)),
    )
    rooms = (
        rectangle("kitchen_0/0", (0, 4), (0, 4)),
        rectangle("living-room_0/0", (4.2, 8.2), (0, 4)),
        rectangle("bedroom_1/0", (0, 8.2), (0, 4), 2.7, 5.2),
    )
    return Scene(objects, "house", rooms=rooms)
