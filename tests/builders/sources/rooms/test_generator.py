import hashlib
import os
import subprocess
import sys
from functools import cache
from random import Random

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.relations import Geometry
from copasg_builders.pipeline.sources import SOURCES
from copasg_builders.scene import Scene
from copasg_builders.sources import catalogue
from copasg_builders.sources.rooms import furnish_room, generate_room, pieces
from copasg_builders.sources.rooms.plan import draw_plan
from copasg_builders.sources.rooms.recipes import RECIPES
from copasg_datasets.classes import CLASSES, HAS_FRONT, is_structure
from copasg_datasets.errors import InputError
from copasg_datasets.predicates import INDEX
from copasg_datasets.storage.layout import SPLITS
from tests.support.physics import Physics
from tests.support.shapes import box

every_kind = pytest.mark.parametrize("kind", RECIPES)


@cache
def room_of(kind):
    index = list(RECIPES).index(kind)
    return furnish_room(index, SPLITS[index % 3], kind)


@cache
def parameters_of(kind):
    return Geometry(room_of(kind).scene).scene_parameters()


def labelled(scene, label):
    return [id_ for id_, item in enumerate(scene.objects) if item.label == label]


def digest(scene):
    whole = hashlib.sha256(repr((scene.lights, scene.sky)).encode())
    for item in scene.objects:
        whole.update(item.name.encode() + item.vertices.tobytes())
        for material in item.appearance.materials:
            whole.update(repr(material.color).encode() + np.asarray(material.texture, float).tobytes())
    return whole.hexdigest()


def test_the_independent_check_finds_each_fault():
    scene = Scene(
        (
            box("floor", (0, 0, -0.1), (9, 1, 0)),
            box("resting", (0, 0, 0), (1, 1, 1)),
            box("sunk", (2, 0.2, -0.003), (3, 0.8, 1)),
            box("hovering", (4, 0, 0.003), (5, 1, 1)),
            box("sealed", (0.4, 0.4, 0.4), (0.6, 0.6, 0.6)),
        )
    )
    assert Physics(scene).interpenetrating() == [(0, 2), (1, 4)]
    assert Physics(scene).floating() == [3, 4]


@every_kind
def test_nothing_floats_or_interpenetrates(kind):
    room = room_of(kind)
    physics = Physics(room.scene)
    assert physics.interpenetrating() == []
    assert physics.floating() == []
    assert all(physics.touch(support.subject, support.object) for support in room.supports)


@every_kind
def test_every_object_has_one_support(kind):
    room = room_of(kind)
    movable = [id_ for id_, item in enumerate(room.scene.objects) if not is_structure(item.label)]
    assert [support.subject for support in room.supports] == movable


def test_intended_supports_come_out_as_on():
    found = [
        parameters_of(kind)[subject, object_, INDEX["on"]] == 0
        for kind in RECIPES
        for subject, object_, rests in room_of(kind).supports
        if rests
    ]
    assert len(found) > 200
    assert np.mean(found) >= 0.99


@every_kind
def test_only_doors_and_windows_open_the_walls(kind):
    scene = room_of(kind).scene
    shell = Caster(Scene(tuple(item for item in scene.objects if is_structure(item.label))))
    for id_ in labelled(scene, "window"):
        window = scene.objects[id_]
        middle = window.bounds.mean(axis=0) + window.front * 0.4
        assert shapely.contains_xy(shapely.Polygon(scene.rooms[0].outline), *middle[:2])
        assert shell.cast(middle, -window.front[None]).objects[0] < 0
    start = np.array([*shapely.Polygon(scene.rooms[0].outline).representative_point().coords[0], 1.5])
    directions = np.random.default_rng(0).normal(size=(20000, 3))
    leaks = directions[shell.cast(start, directions).objects < 0]
    fillings = [scene.objects[id_].bounds for label in ("door", "window") for id_ in labelled(scene, label)]
    plugs = Caster(Scene(tuple(box("plug", low - 0.15, high + 0.15) for low, high in fillings)))
    assert len(leaks) > 0
    assert (plugs.cast(start, leaks).objects >= 0).all()


@every_kind
def test_the_way_to_each_door_is_clear(kind):
    scene = room_of(kind).scene
    outline = shapely.Polygon(scene.rooms[0].outline)
    for id_ in labelled(scene, "door"):
        way = shapely.Point(scene.objects[id_].bounds.mean(axis=0)[:2]).buffer(0.37) & outline
        for item in scene.objects:
            if item.label not in ("door", "rug") and not is_structure(item.label):
                assert not shapely.contains_xy(way, *item.vertices[item.vertices[:, 2] < 1.9, :2].T).any()


def test_the_sofa_and_the_screen_face_each_other():
    scene, parameters = room_of("living room").scene, parameters_of("living room")
    sofa, screen = labelled(scene, "sofa")[0], labelled(scene, "screen")[0]
    assert parameters[screen, sofa, INDEX["front"]] <= 10
    assert parameters[sofa, screen, INDEX["front"]] <= 10


def test_chairs_face_the_dining_table():
    scene, parameters = room_of("dining room").scene, parameters_of("dining room")
    chairs, table = labelled(scene, "chair")[:4], labelled(scene, "table")[0]
    assert len(chairs) == 4
    for chair in chairs:
        toward = scene.objects[table].bounds.mean(axis=0) - scene.objects[chair].bounds.mean(axis=0)
        assert scene.objects[chair].front @ toward > 0.3
        assert parameters[table, chair, INDEX["next_to"]] < 0.6


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(-(2**70), 2**70), st.sampled_from(SPLITS))
def test_any_seed_gives_a_complete_room(seed, split):
    scene = generate_room(seed, split)
    (room,) = scene.rooms
    assert 40 <= len(scene.objects) <= 120
    assert sum(len(item.faces) for item in scene.objects) <= 200_000
    assert len({item.name for item in scene.objects}) == len(scene.objects)
    assert len(labelled(scene, "wall")) == len(room.outline)
    assert labelled(scene, "door")
    assert scene.lights or labelled(scene, "window")
    inside = shapely.Polygon(room.outline).buffer(1e-6)
    assert shapely.LinearRing(room.outline).is_ccw
    for item in scene.objects:
        assert item.label in CLASSES
        assert (item.front is not None) == (item.label in HAS_FRONT)
        if not is_structure(item.label) and item.label not in ("door", "window"):
            assert shapely.contains_xy(inside, *item.vertices[::10, :2].T).all()
            assert room.floor <= item.bounds[0, 2] < item.bounds[1, 2] <= room.ceiling


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 2**32), st.sampled_from(list(RECIPES)))
def test_plans_are_simple_polygons_whose_openings_fit(seed, kind):
    plan = draw_plan(Random(seed), RECIPES[kind].proportions)
    assert plan.outline.is_valid
    for wall in plan.walls:
        assert shapely.contains_xy(plan.outline, *wall.pose.moved(0.01)[:2])
        assert wall.length + plan.thickness * sum(wall.mitres) > 0
        for opening in wall.openings:
            assert abs(opening.left) + opening.width / 2 < wall.length / 2
            assert 0 <= opening.bottom < opening.top < plan.height


def test_pieces_draw_on_every_factory_but_the_flat_blankets():
    used = {factory for piece in pieces.PIECES.values() for factory in piece.factories.split()}
    assert used == {factory for factory, label in catalogue.LABELS.items() if label != "blanket"}


@pytest.mark.parametrize("split", SPLITS)
def test_a_room_holds_only_its_own_splits_assets(split, monkeypatch):
    made, make = [], pieces.Stock.make
    monkeypatch.setattr(pieces.Stock, "make", lambda *args, **sizes: made.append(make(*args, **sizes)) or made[-1])
    generate_room(5, split)
    assert {model.asset.split for model in made if model.asset} == {split}


def test_a_seed_gives_the_same_room_in_any_process():
    code = f"from runpy import run_path; t = run_path({__file__!r}); print(t['digest'](t['generate_room'](7, 'test')))"
    other = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True)
    assert other.strip() == digest(generate_room(7, "test")) != digest(generate_room(8, "test"))


def test_another_catalogue_changes_the_fingerprint_and_may_be_refused(tmp_path, monkeypatch):
    before, cup = SOURCES["rooms"].fingerprint(), catalogue.assets("train", "Cup")[0]
    catalogue.write_catalogue([cup], tmp_path / "cup.zip")
    monkeypatch.setenv("COPASG_CATALOGUE", str(tmp_path / "cup.zip"))
    assert SOURCES["rooms"].fingerprint() != before
    with pytest.raises(InputError, match=r"has no .*Door in the split 'train'"):
        generate_room(0, "train")


def test_unknown_splits_and_kinds_are_refused():
    with pytest.raises(InputError, match="train, validation, test"):
        generate_room(0, "val")
    with pytest.raises(InputError, match="living room"):
        furnish_room(0, "train", "garage")
