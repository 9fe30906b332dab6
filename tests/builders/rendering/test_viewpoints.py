from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.geometry.caster import Caster
from copasg_builders.rendering.viewpoints import place_cameras
from copasg_builders.scene import Room, Scene, SceneObject
from copasg_builders.sources.rooms import generate_room
from copasg_datasets.errors import InputError
from tests.support.shapes import box, boxes, quad, small_room


def positions(scene, count=30):
    return np.array([camera.position for camera in place_cameras(Caster(scene), count, 0)])


def within(points, low, high):
    return ((points > low) & (points < high)).all(axis=1)


def cups(low, count):
    return [box("cup", corner, corner + 0.08) for corner in np.add(low, np.outer(np.arange(count), (0, 0.1, 0)))]


def test_a_seed_fixes_the_cameras_and_more_only_adds():
    caster = Caster(small_room())
    few, many, other = (
        [camera.to_dict() for camera in place_cameras(caster, count, seed)] for count, seed in ((5, 1), (9, 1), (5, 2))
    )
    assert few == many[:5]
    assert few != other
    assert place_cameras(caster, 0, 1) == []
    with pytest.raises(InputError, match="negative"):
        place_cameras(caster, -1, 1)


def test_cameras_stand_free_in_the_room_and_vary():
    caster = Caster(small_room())
    cameras = place_cameras(caster, 200, 0)
    points = np.array([camera.position for camera in cameras])
    assert within(points, 0, (4, 3, 2.5)).all()
    assert caster.clearance(points).min() > 0.2
    assert not within(points, (0.05, 0.6, 0), (0.9, 2.4, 0.45)).any()
    right, _, forward = np.array([camera.rotation for camera in cameras]).transpose(1, 0, 2)
    fovs = [2 * np.degrees(np.arctan(320 / camera.intrinsic[0, 0])) for camera in cameras]
    assert np.ptp(points[:, 2]) > 1.5
    assert np.ptp(fovs) > 45
    assert np.ptp(np.degrees(np.arcsin(forward[:, 2]))) > 40
    assert 3 < np.degrees(np.arcsin(np.abs(right[:, 2]))).max() <= 8
    assert np.histogram(np.arctan2(forward[:, 1], forward[:, 0]), 8, (-np.pi, np.pi))[0].min() > 0
    assert set(np.concatenate([caster.visible(camera) for camera in cameras[:30]])) == set(range(11))


@pytest.mark.parametrize("known", [False, True])
def test_a_closed_cabinet_full_of_things_gets_no_camera(known):
    low, high = (1.2, 0.1, 0), (1.9, 2.9, 2.3)
    rooms = (Room("room", np.array([[0, 0], [4, 0], [4, 3], [0, 3]]), 0, 2.5),) if known else ()
    scene = Scene((*small_room().objects, box("cabinet", low, high), *cups((1.5, 0.2, 1), 25)), rooms=rooms)
    points = positions(scene, 60)
    assert within(points, 0, (4, 3, 2.5)).all()
    assert not within(points, low, high).any()


def test_the_furnished_room_wins_over_an_empty_one():
    room = small_room().objects
    empty = [replace(item, vertices=item.vertices * (2, 2, 1) + (4.4, 0, 0)) for item in room[:6]]
    assert within(positions(Scene((*empty, *room, *cups((2.6, 1.25, 0.75), 7)))), 0, (4, 3, 2.5)).all()


def test_a_room_made_of_one_mesh_is_entered():
    scene = Scene((box("shell", (0, 0, 0), (4, 3, 2.5)), *small_room().objects[6:]))
    assert within(positions(scene), 0, (4, 3, 2.5)).all()


def test_known_rooms_keep_cameras_inside_their_outline():
    outline = np.array([[0, 0], [4, 0], [4, 1.5], [2, 1.5], [2, 3], [0, 3]])
    points = positions(replace(small_room(), rooms=(Room("corner", outline, 0, 2.5),)))
    assert within(points, 0, (4, 3, 2.5)).all()
    assert not within(points, (2, 1.5, 0), 9).any()


@pytest.mark.parametrize("size", [0.05, 1, 4])
def test_objects_on_a_vast_plane_are_framed_from_outside(size):
    ground = quad("ground", [(-200, -200, 0), (200, -200, 0), (200, 200, 0), (-200, 200, 0)])
    solids = [box("cube", (x * size, 0, 0), ((x + 1) * size, size, size)) for x in (0, 1.5, 3)]
    caster = Caster(Scene((ground, *solids)))
    cameras = place_cameras(caster, 20, 0)
    points = np.array([camera.position for camera in cameras])
    assert (points[:, 2] > 0).all()
    assert not any(within(points, *solid.bounds).any() for solid in solids)
    assert np.mean([len(caster.visible(camera)) for camera in cameras]) > 3.8


@pytest.mark.parametrize(
    "item",
    [
        quad("rug", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]),
        quad("poster", [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)]),
        box("boulder", (0, 0, 0), (5, 5, 5)),
        box("pole", (0, 0, 0), (0.05, 0.05, 3)),
        boxes("far apart", [((0, 0, 0), (1, 1, 1)), ((5, 0, 0), (6, 1, 1))]),
    ],
    ids=lambda item: item.name,
)
def test_a_single_object_is_seen_in_every_view(item):
    caster = Caster(Scene((item,)))
    cameras = place_cameras(caster, 10, 0)
    assert [caster.visible(camera).tolist() for camera in cameras] == [[0]] * 10
    assert not within(np.array([camera.position for camera in cameras]), *item.bounds).any()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 0.01, 1, 300]))
def test_any_scene_gets_valid_cameras(seed, count, scale):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(count, 6, 3)) * scale * rng.integers(0, 2, (count, 1, 3))
    caster = Caster(Scene(tuple(SceneObject("a", "a", shape, rng.integers(0, 6, (4, 3))) for shape in shapes)))
    cameras = place_cameras(caster, 3, seed)
    assert len(cameras) == 3
    for camera in cameras:
        assert camera.rotation @ camera.rotation.T == pytest.approx(np.eye(3))
        assert np.isfinite(camera.position).all()


def test_generated_rooms_show_twenty_objects_a_view():
    for seed in range(3):
        caster = Caster(generate_room(seed, "train"))
        seen = [caster.visible(camera) for camera in place_cameras(caster, 30, seed)]
        assert np.mean([len(ids) for ids in seen]) >= 20
        assert len(set(np.concatenate(seen))) > 0.85 * len(caster.ids)


def test_a_shed_in_a_garden_is_seen_from_outside():
    ground = quad("ground", [(-9, -9, -0.1), (9, -9, -0.1), (9, 9, -0.1), (-9, 9, -0.1)])
    shrubs = [box("shrub", (x, y, -0.1), (x + 0.6, y + 0.6, 0.8)) for x in (-6, -3, 6) for y in range(-6, 7, 2)]
    assert not within(positions(Scene((ground, *small_room().objects[:6], *shrubs))), 0, (4, 3, 2.5)).any()
