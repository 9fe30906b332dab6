"""Free space does not depend on how far a scene reaches."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

from copasg_builders import SceneObject
from copasg_builders.placement.space import Space
from tests.support.shapes import box, small_room

_SKY = trimesh.creation.uv_sphere(400, [12, 12])
GROUND = box("Ground", (-100, -100, -0.5), (100, 100, -0.2))
SURROUNDINGS = {
    "none": (),
    "ground": (GROUND,),
    "ground and dome": (GROUND, SceneObject("Dome", "dome", _SKY.vertices, _SKY.faces)),
    "far neighbours": tuple(box(f"Shed{n}", (90, 9 * n, 0), (92, 9 * n + 2, 2)) for n in range(11)),
}


def rack():
    """Three boards of 60 × 40 cm, 6 cm apart, in a case that is open to one side."""
    parts = [box("", (1.5, 2.3, 1 + 0.08 * level), (2.1, 2.7, 1.02 + 0.08 * level)) for level in range(3)]
    parts += [box("", (x, 2.3, 1), (x + 0.001, 2.7, 1.18)) for x in (1.499, 2.1)]
    parts.append(box("", (1.5, 2.7, 1), (2.1, 2.701, 1.18)))
    faces = np.concatenate([part.faces + 8 * number for number, part in enumerate(parts)])
    return SceneObject("Rack", "rack", np.concatenate([part.vertices for part in parts]), faces)


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_narrow_shelves_stay_free_and_closed_boxes_shut(name):
    safe = box("Safe", (1.2, 1.6, 1.3), (1.6, 2, 1.7))
    space = Space(replace(small_room(), objects=(*small_room().objects, rack(), safe, *SURROUNDINGS[name])))
    assert space.proto("on", "Rack").within().area == pytest.approx(3 * 0.6 * 0.4, rel=0.02)
    near = space.proto("next_to", "Safe").within(0.3)
    assert near.contains([[1.4, 1.8, 1.5], [1.21, 1.61, 1.31], [1.19, 1.8, 1.5]]).tolist() == [False, False, True]


def test_the_ground_is_free_on_top_and_solid_inside():
    space = Space(replace(small_room(), objects=(*small_room().objects, GROUND)))
    found = space.proto("next_to", "Ground").within(1).contains([[60, 60, -0.195], [60, 60, -0.35]])
    assert found.tolist() == [True, False]


def test_a_label_that_means_many_objects():
    crates = [
        box(f"crate{n}", (n % 5 * 2, n // 5 * 2, 0), (n % 5 * 2 + 1, n // 5 * 2 + 0.5, 1), "crate") for n in range(20)
    ]
    space = Space(replace(small_room(), objects=(*crates, box("floor", (-1, -1, -0.1), (10, 8, 0)))))
    assert space.proto("on", "crate").within().area == pytest.approx(10, rel=0.02)
    clear = space.proto("on", "floor").within() - space.proto("next_to", "crate").within(0.2)
    assert clear.area == pytest.approx(99 - 20 * (0.5 + 3 * 0.2 + np.pi * 0.04), rel=0.02)
