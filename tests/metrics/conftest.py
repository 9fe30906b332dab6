import evaluate
import pytest

from copasg_builders.pipeline.building import build
from copasg_metrics.folders import install_modules
from tests.support.shapes import small_room


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A real dataset with all three splits."""
    folder = tmp_path_factory.mktemp("built") / "copasg"
    build(output=folder, source=lambda seed, split: small_room(), scenes=10, views=2, workers=1, progress=False)
    return folder


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def initialised(tmp_path, monkeypatch, cache):
    """Work in a folder in which the modules load by name, offline, with caches outside the home folder."""
    install_modules(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", cache / "modules")
    monkeypatch.setenv("HF_HOME", str(cache))
    return tmp_path
