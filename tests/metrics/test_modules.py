import doctest
import json
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import evaluate
import numpy as np
import pytest

from copasg_cli.main import main
from copasg_datasets import InputError
from copasg_metrics import load, mean_average_precision, mean_recall, module_path, score
from copasg_metrics.folders import MODULES
from tests.support.scored_views import random_views

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("initialised")


@pytest.mark.parametrize("page", [*(f"metrics/{name}/README.md" for name in MODULES), "docs/metrics.md"])
def test_examples_run_and_contact_no_host(page, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("offline")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    failed, tried = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert (failed, attempts) == (0, [])
    assert tried > 5


@pytest.mark.parametrize("in_memory", [False, True])
def test_add_add_batch_and_compute_in_one_round_and_again(in_memory, initialised):
    predictions, references = random_views(0, [3, 0, 5, 1] * 20)
    metric = evaluate.load("copasg_ng_mr", k=7, keep_in_memory=in_memory)
    for _ in range(2):
        metric.add(prediction=predictions[0], reference=references[0])
        metric.add_batch(predictions=predictions[1:70], references=references[1:70])
        assert len(metric) == 70
        result = metric.compute(predictions=predictions[70:], references=references[70:], average="pooled")
        assert result == mean_recall(predictions, references, k=7, average="pooled")
    assert not list(initialised.rglob("*.arrow"))


def test_combine_gives_all_keys_unprefixed():
    arrays, references = random_views(0)
    predictions = [{"scores": array, "parameters": 30 * array} for array in arrays]
    references = [{"parameters": truth, "scene_id": index // 2} for index, truth in enumerate(references)]
    options = {"k": 9, "classic_k": [2], "mode": "exists", "bootstrap": 20}
    combined = evaluate.combine(list(MODULES))
    combined.add(predictions[0], references[0])
    combined.add_batch(predictions[1:], references[1:])
    result = combined.compute(**options)
    assert result == combined.compute(predictions, references, **options) == score(predictions, references, **options)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_a_refused_batch_adds_nothing_and_a_bad_option_loses_nothing():
    predictions, references = random_views(0, [3] * 50)
    metric = evaluate.load("copasg_map", "exists")
    metric.add_batch(predictions=predictions[:2], references=references[:2])
    with pytest.raises(InputError, match="View 49"):
        metric.add_batch(predictions=[*predictions[2:49], predictions[49] * np.nan], references=references[2:])
    with pytest.raises(InputError, match="no option 'modus'"):
        metric.compute(modus="exists")
    assert metric.compute() == mean_average_precision(predictions[:2], references[:2], mode="exists")


def test_a_failed_compute_leaves_the_module_usable(initialised):
    predictions, references = random_views(0)
    metric = evaluate.load("copasg_map")
    metric.add_batch(predictions=predictions, references=references)
    with pytest.raises(InputError, match="scene_ids"):
        metric.compute(bootstrap=10)
    assert not list(initialised.rglob("*.arrow"))
    metric.add_batch(predictions=predictions, references=references)
    options = {"bootstrap": 10, "scene_ids": list("aabbcc")}
    assert metric.compute(**options) == mean_average_precision(predictions, references, **options)


def test_loading_from_any_folder(initialised, monkeypatch):
    (initialised / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for name in MODULES:
        assert load(name).name == evaluate.load(module_path(name)).name == name
    with pytest.raises(InputError, match="no option 'top'"):
        load("copasg_ng_mr", top=5)


WORKER = """
import json, pickle, sys, time
import evaluate
rank = int(sys.argv[1])
metric = evaluate.load("copasg_map", num_process=3, process_id=rank, experiment_id="test", timeout=90)
with open("views.pickle", "rb") as file:
    predictions, references = pickle.load(file)
for part in [[slice(0, 1), slice(1, 3)], [slice(3, None)], []][rank]:
    metric.add_batch(predictions=predictions[part], references=references[part], scene_ids=list("aabbcc")[part])
time.sleep(0.5 if rank == 0 else 0)  # the others run ahead into the second round
first = metric.compute(bootstrap=10)
second = metric.compute(predictions=predictions[rank : rank + 1], references=references[rank : rank + 1])
print(json.dumps([first, second]))
"""


def test_two_rounds_in_three_processes_of_which_one_has_no_views_at_first():
    views = random_views(0)
    Path("views.pickle").write_bytes(pickle.dumps(views))
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, str(rank)], stdout=subprocess.PIPE) for rank in range(3)]
    results = [json.loads(worker.communicate(timeout=200)[0]) for worker in workers]
    first = mean_average_precision(*views, scene_ids=list("aabbcc"), bootstrap=10)
    assert results == [[first, mean_average_precision(views[0][:3], views[1][:3])], [None, None], [None, None]]


def test_init_says_what_it_wrote_and_can_be_repeated(capsys):
    assert main(["init", "new/folder", "--metrics-only"]) == 0
    assert capsys.readouterr().out.splitlines() == [f"Wrote new/folder/{name}/{name}.py" for name in MODULES]
    Path("new/folder/copasg_map/README.md").write_text("mine")
    assert main(["init", "new/folder", "--metrics-only"]) == 0
    assert "already" in capsys.readouterr().out
    assert Path("new/folder/copasg_map/README.md").read_text() == "mine"


@pytest.mark.parametrize("own", ["copasg_mae/copasg_mae.py", "copasg_ng_mr"])
def test_init_writes_nothing_if_a_users_file_is_in_the_way(own, capsys):
    path = Path("mine", own)
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert main(["init", "mine"]) == 2
    assert own in capsys.readouterr().err
    assert [(file, file.read_text()) for file in Path("mine").rglob("*") if file.is_file()] == [(path, "mine")]


def test_the_scripts_are_those_that_earlier_releases_wrote():
    for name, metric in [("Map", "map"), ("NgMr", "ng_mr"), ("Mae", "mae")]:
        assert Path(f"copasg_{metric}/copasg_{metric}.py").read_text() == (
            f'"""The `evaluate` module copasg_{metric}. Its code, and its card (`.description`), come with copasg."""\n'
            "\nimport copasg_metrics.module\n\n\n"
            f'class Copasg{name}(copasg_metrics.module.Module):\n    metric = "{metric}"\n'
        )
