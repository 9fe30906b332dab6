"""Seeded scenes of boxes, round things, thin parts and sheets, and ways to restate a scene without changing it."""

from dataclasses import replace

import numpy as np
import trimesh

from copasg_builders.scene import Scene, SceneObject
from tests.support.shapes import box, boxes, quad


def turn(degrees):
    """The (3, 3) rotation about Z."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])


def placed(item, rotation=None, shift=(0, 0, 0)):
    rotation = np.eye(3) if rotation is None else rotation
    front = None if item.front is None else rotation @ item.front
    return replace(item, vertices=item.vertices @ rotation.T + shift, front=front)


def subdivided(item):
    vertices, faces = trimesh.remesh.subdivide(item.vertices, item.faces)
    return replace(item, vertices=vertices, faces=faces)


def rewound(item, random):
    flip = random.random(len(item.faces)) < 0.5
    return replace(item, faces=np.where(flip[:, None], item.faces[:, ::-1], item.faces))


def unwelded(item):
    return replace(item, vertices=item.vertices[item.faces.ravel()], faces=np.arange(item.faces.size).reshape(-1, 3))


def random_shape(random, size, detail=1):
    """Something about `size` metres across that stands on z = 0. Each step of `detail` has four times the triangles."""
    w, d, h = size * random.uniform(0.5, 1, 3)
    kind = random.choice(["chair", "shelf", "ball", "drum", "ring", "cone", "sheet", "crate"])
    if kind == "chair":
        legs = [((x, y, 0), (x + 0.015, y + 0.015, h / 2)) for x in (0, w - 0.015) for y in (0, d - 0.015)]
        item = boxes(
            kind, [*legs, ((0, 0, h / 2), (w, d, h / 2 + 0.02)), ((0, 0, h / 2), (0.02, d, h))], front=(1, 0, 0)
        )
    elif kind == "shelf":
        boards = [((0, 0, z), (w / 2, d, z + 0.015)) for z in (0, h / 2, h)]
        item = boxes(kind, [*boards, ((0, 0, 0), (0.004, d, h))], front=(1, 0, 0))
    elif kind == "sheet":
        item = quad(kind, [(0, 0, 0), (0, d, 0), (w / 3, d, h), (w / 3, 0, h)], front=(1, 0, 0))
    elif kind == "crate":
        item = box(kind, (0, 0, 0), (w, d, h))
    else:
        sections = 6 * 2**detail
        mesh = {
            "ball": lambda: trimesh.creation.icosphere(detail, 0.5),
            "drum": lambda: trimesh.creation.cylinder(0.5, 1, sections),
            "ring": lambda: trimesh.creation.torus(0.4, 0.1, sections, sections // 2),
            "cone": lambda: trimesh.creation.cone(0.5, 1, sections),
        }[kind]()
        item = SceneObject(kind, kind, mesh.vertices * (w, d, h), mesh.faces)
    while len(item.faces) < 10 * 4**detail:
        item = subdivided(item)
    return placed(item, shift=(*-item.bounds.mean(axis=0)[:2], -item.bounds[0, 2]))


def clutter(seed, count=8, size=0.4, detail=1, walls=False):
    """`count` objects in all: a floor, perhaps walls and a ceiling, and shapes that stand or hang at any yaw."""
    random = np.random.default_rng(seed)
    side = int(np.ceil(np.sqrt(count)))
    width = 1.5 * size * side
    objects = [box("floor", (0, 0, -0.05), (width, width, 0))]
    if walls:
        objects.append(box("ceiling", (0, 0, 2.6), (width, width, 2.7)))
        wall = box("wall", (-width / 2, width / 2, 0), (width / 2, width / 2 + 0.1, 2.6))
        objects += [placed(wall, turn(90 * k), (width / 2, width / 2, 0)) for k in range(4)]
    for cell in random.permutation(side * side)[: count - len(objects)]:
        spot = (np.array(divmod(cell, side)) + 0.5) * 1.5 * size + random.uniform(-0.05, 0.05, 2) * size
        height = 0 if random.random() < 0.6 else random.uniform(0.1, 1.5) * size
        objects.append(placed(random_shape(random, size, detail), turn(random.uniform(0, 360)), (*spot, height)))
    return Scene(tuple(replace(item, name=f"{item.name}_{k}") for k, item in enumerate(objects)))
