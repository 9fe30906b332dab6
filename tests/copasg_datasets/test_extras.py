import configparser
import sys
from importlib import import_module
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from copasg_datasets.errors import InputError
from copasg_datasets.extras import PACKAGE_OF_MODULE, needing


def test_a_missing_package_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with (
        pytest.raises(InputError, match=r"^A cluster needs .*pip install 'dask\[distributed\]'$"),
        needing("A cluster"),
    ):
        import_module("distributed")


def test_any_other_failure_keeps_its_traceback():
    with pytest.raises(ModuleNotFoundError), needing("This", "libgl1"):
        import_module("copasg_datasets.absent")


def test_every_extra_has_its_command():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    extras = [lines for name, lines in setup["options.extras_require"].items() if name != "dev"]
    declared = {Requirement(line).name for lines in extras for line in lines.strip().splitlines()}
    assert declared == {Requirement(package).name for package in PACKAGE_OF_MODULE.values()}
