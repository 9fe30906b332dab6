"""Small meshes and scenes for tests and benchmarks."""

import numpy as np

from copasg_builders.scene import Scene, SceneObject

CORNERS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
BOX_FACES = np.array([triangle for a, b, c, d in QUADS for triangle in ((a, b, c), (a, c, d))])


def boxes(name, spans, label=None, front=None):
    """One object made of boxes, each given by its lowest and highest corner."""
    vertices = np.concatenate([np.array(low) + CORNERS * np.subtract(high, low) for low, high in spans])
    faces = np.concatenate([BOX_FACES + 8 * index for index in range(len(spans))])
    return SceneObject(name, label or name, vertices, faces, front)


def box(name, low, high, label=None, front=None):
    return boxes(name, [(low, high)], label, front)


def quad(name, corners, label=None, front=None):
    """A single-sided sheet through four corners."""
    return SceneObject(name, label or name, np.array(corners, float), np.array([[0, 1, 2], [0, 2, 3]]), front)


def small_room():
    """A closed 4 × 3 × 2.5 m room with a table, a cup on it, a sofa, a rug and a picture."""
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.7)) for x in (2.5, 3.45) for y in (1.2, 1.95)]
    return Scene(
        (
            box("floor", (0, 0, -0.1), (4, 3, 0)),
            box("ceiling", (0, 0, 2.5), (4, 3, 2.6)),
            box("west", (-0.1, 0, 0), (0, 3, 2.5), "wall"),
            box("east", (4, 0, 0), (4.1, 3, 2.5), "wall"),
            box("south", (0, -0.1, 0), (4, 0, 2.5), "wall"),
            box("north", (0, 3, 0), (4, 3.1, 2.5), "wall"),
            boxes("table", [((2.5, 1.2, 0.7), (3.5, 2, 0.75)), *legs]),
            box("cup", (2.9, 1.5, 0.75), (3, 1.6, 0.87)),
            boxes("sofa", [((0.05, 0.6, 0), (0.9, 2.4, 0.45)), ((0.05, 0.6, 0.45), (0.3, 2.4, 0.9))], front=(1, 0, 0)),
            box("rug", (1.1, 0.8, 0), (2.2, 2.2, 0.012)),
            box("art", (1.5, 2.97, 1.2), (2.3, 3, 1.8), front=(0, -1, 0)),
        ),
        name="small room",
    )
