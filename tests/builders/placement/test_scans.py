"""Placement in tilted scenes, and in scans whose furniture is open where no camera saw it."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from copasg_builders import Scene, Space, annotate, find_poses
from copasg_datasets import InputError
from tests.support.clutter import placed
from tests.support.scans import scanned_room
from tests.support.shapes import box, small_room


@pytest.mark.parametrize("degrees", [0, 3])
def test_regions_and_poses_stay_out_of_unseen_insides(degrees):
    space, tilt = Space(scanned_room(degrees)), Rotation.from_euler("x", degrees, degrees=True)
    in_cabinet, in_box, under_bench, in_the_open = (0.4, 0.4, 0.4), (1.4, 1.1, 0.6), (1.4, 1.1, 0.2), (1, 0.3, 0.4)
    anywhere = space.proto("next_to", "floor").within(9)
    assert anywhere.contains(tilt.apply([in_cabinet, in_box, under_bench, in_the_open])).tolist() == [0, 0, 1, 1]
    region = space.proto("on", "bench").within()
    assert region.area == pytest.approx(0.8 * 0.6 - 0.32**2, rel=0.05)
    poses = find_poses(region, (0.1, 0.1, 0.05), count=5)
    heights = tilt.inv().apply([*region.points(50), *(pose.position for pose in poses)])[:, 2]
    assert len(poses) == 5 and heights == pytest.approx(0.525, abs=0.015)


def test_a_pose_in_a_tilted_scene_is_in_that_scenes_coordinates_and_keeps_its_promise():
    turn = Rotation.from_euler("y", 4, degrees=True).as_matrix()
    scene = Scene(tuple(placed(item, turn) for item in small_room().objects))
    (pose,) = find_poses(Space(scene).proto("on", "table").within(), (0.3, 0.2, 0.1), count=1)
    own = trimesh.creation.box(bounds=[(-0.15, -0.1, 0), (0.15, 0.1, 0.1)]).vertices
    moved = trimesh.transform_points(own, pose.transform)
    assert np.sort(moved, axis=0) == pytest.approx(np.sort(pose.placed.vertices, axis=0))
    assert np.unique((moved @ turn)[:, 2].round(4)).tolist() == [0.751, 0.851]
    graph = annotate(replace(scene, objects=(*scene.objects, pose.placed)), progress=False)
    assert [graph.objects[found.object].name for found in graph.find("new object", "on")] == ["table"]


def test_nothing_can_be_placed_on_a_ceiling():
    with pytest.raises(InputError, match="Nothing is on a ceiling"):
        Space(small_room()).proto("on", "ceiling")


@pytest.mark.parametrize("yaw", [0, 40])
def test_a_scanned_bookcase_without_a_back_is_hollow_at_any_heading(yaw):
    space, turn = Space(scanned_room(with_wall=True, yaw=yaw)), Rotation.from_euler("z", yaw, degrees=True)
    rng = np.random.default_rng(0)
    in_cabinet, between_boards = rng.uniform((0.2, 0.2, 0.1), (0.7, 0.6, 0.8), (200, 3)), [(1.4, 0.3, 0.3)]
    anywhere = space.proto("next_to", "floor").within(9)
    assert not anywhere.contains(turn.apply(in_cabinet)).any() and anywhere.contains(turn.apply(between_boards)).all()
    heights = space.proto("on", "shelf").within().points(100)[:, 2]
    assert set(heights.round(1).tolist()) == {0.1, 0.5, 0.9}


def test_a_pose_is_judged_with_what_carries_its_support():
    floor, rug = box("floor", (-2, -2, -0.1), (2, 2, 0)), box("rug", (-1, -1, 0.02), (1, 1, 0.025))
    space = Space(Scene((floor, rug)))
    for pose in find_poses(space.proto("on", "rug").within() - space.proto("on", "floor").within(), (0.2,) * 3, 3):
        graph = annotate(Scene((floor, rug, pose.placed)), progress=False)
        assert [found.object for found in graph.find("new object", "on")] == [1]
    assert find_poses(space.proto("on", "rug").within(), (0.2,) * 3, 1)
