"""The stored run lacks its checkpoints, so it could not predict again: all that it gives is read from its files."""

from pathlib import Path

import pytest

from copasg_models.benchmark.presets import Preset
from copasg_models.benchmark.runs import run_benchmark
from copasg_models.benchmark.tables import as_markdown
from tests.released.comparing import assert_holds, read_json

pytestmark = pytest.mark.usefixtures("stored", "float32")


def table_lines(text):
    return [line for line in text.splitlines() if line.startswith("|")]


def test_results_give_their_tables():
    expected = table_lines(Path("benchmark/tables.md").read_text("utf-8"))
    assert table_lines(as_markdown(read_json("benchmark/results.json"))) == expected


@pytest.mark.parametrize("lost", ["results.json", "steps/score-table[23]-onepass-*.json"])
def test_a_run_resumes_to_the_same_results(lost):
    expected, settings = read_json("benchmark/results.json"), read_json("benchmark/run.json")
    assert settings.pop("format") == expected.pop("format") == "copasg-benchmark/1"
    del settings["dataset"]
    paths = list(Path("benchmark").glob(lost))
    for path in paths:
        path.unlink()
    run_benchmark("dataset", "benchmark", Preset(**settings, scenes=None, workers=1), "releases/segmenter")
    assert paths and all(path.is_file() for path in paths)
    assert_holds(read_json("benchmark/results.json"), expected, tolerance=1e-4)
