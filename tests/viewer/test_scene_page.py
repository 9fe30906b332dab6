"""How much work the scene page does, without a browser."""

import gc
import json

import pytest

from copasg_builders import Scene
from copasg_datasets import InputError
from copasg_reasoning import open_database
from copasg_viewer import databases, scene_page
from copasg_viewer.server import make_app
from tests.support.shapes import box, small_room
from tests.support.viewing import Neighbour

COUNT = "MATCH (a) RETURN count(a)"


@pytest.fixture
def opened(monkeypatch):
    """Each database that is loaded."""
    found = []

    def open_and_note(*arguments):
        found.append(open_database(*arguments))
        return found[-1]

    monkeypatch.setattr(databases, "open_database", open_and_note)
    monkeypatch.setattr("copasg_reasoning.questions.open_database", open_and_note)
    yield found
    for database in found:
        database.close()


def page_of(scene, **options):
    page = scene_page.ScenePage(lambda: scene, **options)
    make_app("scene", {"Scene": page.build})
    return page


def test_a_scene_of_many_objects_is_not_measured_unasked(opened, monkeypatch):
    monkeypatch.delattr(scene_page, "annotate")
    page = page_of(Scene(tuple(box(f"b{x}", (x, 0, 0), (x + 0.5, 1, 1)) for x in range(scene_page.MOST_OBJECTS + 1))))
    *_, last = page._open(())
    assert "until you press Run" in last[page.answer] and "until you press Run" in last[page.placed] and not opened


def test_the_database_is_kept_until_the_eye_moves(opened):
    scene = small_room()
    with Neighbour() as server:
        server.reply, page = COUNT, page_of(scene, llm=f"stub@{server.url}/v1")
        for run, text in ((page._run_query, COUNT), (page._ask, "how many?"), (page._run_query, COUNT)):
            *_, last = run(text, "null")
            assert f"<td>{len(scene.objects)}</td>" in last[page.answer] and len(opened) == 1
        server.shutdown()
    list(page._run_query(COUNT, json.dumps([[5, 0, 1], [0, 0, 0]])))
    assert len(opened) == 2
    with pytest.raises(InputError, match="closed"):
        opened[0].query(COUNT)


def test_the_database_ends_with_its_keeper():
    latest = databases.LatestDatabase(lambda: scene_page.annotate(small_room(), progress=False))
    database = latest()
    del latest
    gc.collect()
    with pytest.raises(InputError, match="closed"):
        database.query(COUNT)
