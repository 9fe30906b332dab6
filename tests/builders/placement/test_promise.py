"""The promise of a proto-relation: put something there, annotate again, and the relation holds."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial import Delaunay

from copasg_builders import Scene, Space, find_poses
from copasg_builders.frames import Frame
from copasg_builders.geometry.relations import Geometry
from copasg_datasets import PREDICATES, Camera, InputError
from copasg_datasets.predicates import INDEX, KINDS
from copasg_reasoning import place
from tests.support import reference
from tests.support.clutter import clutter, placed, turn
from tests.support.shapes import box, boxes, small_room

CAMERA = Camera.looking_at((-1, -2, 1.5), (1, 1, 0))


def annotated(scene, newcomers, method="columns"):
    """(K, N, 13) parameters from each new object to each of the scene's."""
    geometry = Geometry(replace(scene, objects=(*newcomers, *scene.objects)), method)
    values = np.fmin(geometry.scene_parameters(), geometry.view_parameters(CAMERA, range(len(geometry.meshes))))
    return values[: len(newcomers), len(newcomers) :]


def specks(points, half=0.0002):
    return [box("speck", point - half, point + half) for point in points]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(PREDICATES))
def test_a_speck_has_the_relation_inside_the_region_and_not_outside(seed, predicate):
    scene, random = clutter(seed, count=10, walls=True), np.random.default_rng(seed)
    chair = boxes("chair", [((0, 0, 0), (0.3, 0.3, 0.25)), ((0, 0, 0.25), (0.05, 0.3, 0.5))], front=(1, 0, 0))
    scene = Scene((*scene.objects, placed(chair, turn(seed), (1.2, 1.2, 1.3))))
    anchor = random.choice([k for k, item in enumerate(scene.objects) if item.front is not None and k > 5])
    anchor = len(scene.objects) - 1 if predicate == "on" else int(anchor)
    limit, slack = {"angle": (15, 0.5), "distance": (0.3, 0.002), "flag": (None, 0)}[KINDS[INDEX[predicate]]]
    space = Space(scene)
    field = space.proto(predicate, anchor, CAMERA)
    region = field.within(limit)
    inside = region.points(12)
    low, high = scene.objects[anchor].bounds
    around = np.r_[random.uniform(low - 0.3, high + 0.3, (20, 3)), inside + random.normal(0, 0.03, inside.shape)]
    outside = around[space.proto("next_to", anchor).within(9).contains(around) & ~region.contains(around)]
    values = annotated(scene, specks(np.r_[inside, outside]))[:, anchor, INDEX[predicate]]
    assert (values[: len(inside)] <= (limit or 0) + slack).all()
    # A speck just outside may reach into the region, by the resolution at most.
    surprises = outside[values[len(inside) :] <= (limit or 0) - slack]
    nudges = np.r_[np.eye(3), -np.eye(3)] * 0.001
    assert (field.sample(surprises[:, None] + nudges) <= (limit or 0)).any(axis=1).all()
    assert len(outside) and (len(inside) or predicate == "below")


def test_line_of_sight_keeps_the_promise_of_the_papers_rays():
    scene = Scene(tuple(item for item in small_room().objects if item.label in ("sofa", "table", "ceiling")))
    points = Space(scene).proto("front", "sofa", line_of_sight=True).within(20).points(5)
    rays = [Geometry(Scene((*specks([p], 0.02), *scene.objects)), "rays").directional for p in points]
    assert all(each.sweep(3, np.array([1.0, 0, 0]))[0] <= 20.5 for each in rays)


def stool():
    legs = [((x, y, 0), (x + 0.03, y + 0.03, 0.3)) for x in (5, 5.27) for y in (2, 2.27)]
    return boxes("stool", [*legs, ((5, 2, 0.3), (5.3, 2.3, 0.33))])


@pytest.mark.parametrize("yaw", [0, 27])
@pytest.mark.parametrize(
    ("request_", "shape", "check"),
    [
        (
            'on("table") - next_to("cup", 0.1)',
            (0.3, 0.2, 0.4),
            lambda v: v["table", "on"] == 0 and v["cup", "next_to"] > 0.1,
        ),
        ('on("table")', (0.1, 0.6, 0.1), lambda v: v["table", "on"] == 0),
        (
            'front("sofa", 5) & next_to("sofa", 0.4)',
            stool(),
            lambda v: v["sofa", "front"] <= 5 and v["sofa", "next_to"] <= 0.4,
        ),
        ('on("floor") & below("table", 0)', (0.5, 0.5, 0.68), lambda v: v["floor", "on"] == v["table", "below"] == 0),
        (
            'touching("north") - below("art")',
            (0.4, 0.4, 1),
            lambda v: v["north", "touching"] == 0 and not v["art", "below"] <= 10,
        ),
    ],
)
def test_every_pose_fits_stands_and_fulfils_the_request(request_, shape, check, yaw):
    scene = Scene(tuple(placed(item, turn(yaw)) for item in small_room().objects))
    poses = find_poses(place(scene, request_), shape, count=6)
    names = [item.name for item in scene.objects]
    assert len(poses) == 6
    for pose, values in zip(poses, annotated(scene, [pose.placed for pose in poses])):
        assert check({(name, p): values[k, INDEX[p]] for k, name in enumerate(names) for p in PREDICATES})
        assert values[names.index(pose.on), INDEX["on"]] == 0
        assert reference.distances([pose.placed, *scene.objects])[0, 1:].min() > 0
        cup = scene.objects[names.index("cup")].bounds.mean(axis=0)
        assert Delaunay(pose.placed.vertices).find_simplex(cup) < 0


def test_what_does_not_fit_or_would_topple_has_no_pose():
    space = Space(small_room())
    assert find_poses(place(space, 'on("floor") & below("table", 0)'), (0.5, 0.5, 0.72)) == []
    assert find_poses(place(space, 'on("cup")'), (0.6, 0.6, 0.1)) == []
    assert find_poses(place(space, 'on("table") & touching("art")'), (0.1, 0.1, 0.1)) == []
    with pytest.raises(InputError, match="above 0"):
        find_poses(place(space, 'on("table")'), (0.1, 0, 0.1))


def test_a_transform_moves_the_mesh_in_the_files_frame():
    frame, own_frame, item = Frame("y", "cm"), Frame("z", "mm"), stool()
    pose = find_poses(
        place(replace(small_room(), frame=frame), 'on("table")'), Scene((item,), frame=own_frame), count=1
    )[0]
    moved = trimesh.transform_points(own_frame.to_file(item.vertices), pose.transform)
    assert moved == approx(frame.to_file(pose.placed.vertices))
    assert (moved[:, 1].min(), pose.position[1]) == approx((75.1, 75.1), abs=0.01)
