"""Walls, floors and ceilings are found by their geometry, and what resembles them is not."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders import Scene
from copasg_builders.shapes import rotation
from copasg_builders.sources.rooms import generate_room
from copasg_datasets.classes import is_structure
from copasg_scanning.extents import extent_of, originals
from copasg_scanning.structure import find_structure
from tests.support.shapes import box, boxes, quad

WALLS = [
    ((-0.1, 0, 0), (0, 4, 2.6)),
    ((5, 0, 0), (5.1, 4, 2.6)),
    ((0, -0.1, 0), (5, 0, 2.6)),
    ((0, 4, 0), (3.9, 4.1, 2.6)),
    ((3.9, 4, 0), (5, 4.1, 2.6)),
]
FLOOR, CEILING = box("floor", (0, 0, -0.2), (5, 4, 0)), box("ceiling", (0, 0, 2.6), (5, 4, 2.8))
LOOKALIKES = [
    quad("rug", [(1, 1, 0), (4, 1, 0), (4, 3, 0), (1, 3, 0)]),
    box("table top", (1.5, 1.5, 0.72), (3.5, 2.5, 0.75)),
    box("door", (0, 0.5, 0), (0.05, 1.4, 2.3)),
    box("wardrobe", (2, 0, 0), (4.5, 0.45, 2.2)),
    box("tall block", (4, 3, 0), (4.9, 3.9, 2.6)),
    boxes(
        "bookcase", [((0, 3.98, 0), (2.4, 4, 2.55)), *(((0, 3.7, z), (2.4, 4, z + 0.02)) for z in np.arange(6) * 0.5)]
    ),
    box("lamp panel", (1, 1, 2.5), (2.5, 2.2, 2.55)),
]


def moved(item, yaw=0.0, shift=(0, 0, 0), scale=1.0):
    return replace(item, vertices=(item.vertices @ rotation(2, yaw).T + shift) * scale)


def found_and_true(objects, scale=1.0):
    scene = Scene([replace(item, label="object") for item in objects])
    found = find_structure(scene, [extent_of(item) for item in objects], range(len(objects)), scale)
    return found, {id_: item.label for id_, item in enumerate(objects) if is_structure(item.label)}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(0, 7), st.tuples(*[st.floats(-500, 500)] * 3), st.sampled_from([0.1, 1, 10]), st.booleans())
def test_a_room_anywhere_with_its_walls_apart_or_in_one_mesh(yaw, shift, scale, joined):
    walls = [boxes("wall", WALLS)] if joined else [box("wall", *span) for span in WALLS]
    objects = [moved(item, yaw, shift, scale) for item in (*LOOKALIKES, FLOOR, CEILING, *walls)]
    found, true = found_and_true(objects, scale)
    assert found == true


def test_a_slab_between_storeys_is_the_floor_of_what_stands_on_it():
    below = [FLOOR, boxes("wall", WALLS), box("bed", (1, 1, 0), (3, 2.5, 0.6))]
    found, true = found_and_true([*below, *(moved(item, shift=(0, 0, 2.8)) for item in (*below, CEILING))])
    assert found == true


def test_a_room_in_one_mesh_is_wall_and_a_lone_slab_is_nothing():
    shell = boxes("wall", [*WALLS, ((0, 0, -0.2), (5, 4, 0))])
    assert found_and_true([shell, *LOOKALIKES[1:4]])[0] == {0: "wall"}
    assert found_and_true([LOOKALIKES[1], box("cup", (9, 9, 0), (9.1, 9.1, 0.1))])[0] == {}


@pytest.mark.parametrize("seed", range(3))
def test_generated_rooms(seed):
    found, true = found_and_true(generate_room(seed, "test").objects)
    assert found == true


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0, 7), st.tuples(*[st.floats(-1e4, 1e4)] * 3))
def test_extents_and_copies_do_not_depend_on_yaw_or_place(yaw, shift):
    desk = boxes("desk", [((0, 0, 0.7), (1.5, 0.6, 0.75)), ((0, 0, 0), (0.4, 0.6, 0.7))])
    assert extent_of(moved(desk, yaw, shift)).size == pytest.approx([1.5, 0.6, 0.75])
    toppled = replace(desk, vertices=desk.vertices @ rotation(0, np.pi / 2))
    stretched = replace(desk, vertices=desk.vertices * (1.2, 1, 1))
    assert originals([desk, toppled, stretched, moved(desk, yaw, shift), moved(desk, scale=2)]) == [0, 1, 2, 0, 4]
