"""Which package may import which, as docs/architecture.md states it, and that setup.cfg declares all the rest."""

import ast
import configparser
import re
import sys
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from copasg_datasets.extras import PACKAGE_OF_MODULE

ROOT = Path(__file__).parent.parent
ALLOWED = {
    "copasg_datasets": set(),
    "copasg_builders": {"copasg_datasets"},
    "copasg_metrics": {"copasg_datasets"},
    "copasg_models": {"copasg_datasets", "copasg_metrics", "copasg_model_cards"},
    "copasg_model_cards": set(),
    "copasg_reasoning": {"copasg_datasets", "copasg_builders", "copasg_model_cards"},
}
ALLOWED["copasg_cli"] = set(ALLOWED)
TORCH = {"torch", "transformers", "accelerate"}
# These scripts run in environments of their own.
ELSEWHERE = ("builders/sources/infinigen/blender/*", "builders/proto/vdb_worker.py")

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
FOLDERS = dict(line.split(" = ") for line in SETUP["options"]["package_dir"].strip().splitlines())


def imports_of(path):
    """The full names that a file imports anywhere in it. Ours count in strings too, for imports by name."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, 0):
                yield from (module, *(f"{module}.{alias.name}" for alias in names))
            case ast.Constant(str(text)) if re.fullmatch(r"[\w.:]+", text) and text.split(".")[0] in FOLDERS:
                yield text


@cache
def imported_by(package):
    paths = [path for path in (ROOT / FOLDERS[package]).rglob("*.py*") if path.suffix in (".py", ".pyi")]
    ours = [path for path in paths if not any(map(path.match, ELSEWHERE))]
    return {name.split(".")[0] for path in ours for name in imports_of(path)} - {package, *sys.stdlib_module_names}


def reached_by(command):
    """Every top-level name that a subcommand can import, also through our other packages."""
    waiting, seen = ["copasg_cli.main", f"copasg_cli.commands.{command}"], set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            package, path = name.split(".")[0], ROOT.joinpath(*name.split(".")).with_suffix(".py")
            if package == "copasg_cli":
                waiting += imports_of(path) if path.is_file() else ()
            elif package in FOLDERS:
                waiting += imported_by(package)
    return {name.split(".")[0] for name in seen}


def test_every_package_has_its_rule_and_none_is_called_copasg():
    assert set(FOLDERS) == set(ALLOWED)
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(FOLDERS.values())


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_those_below_it(package):
    assert imported_by(package) & set(FOLDERS) <= ALLOWED[package]


def test_every_other_import_is_declared():
    lines = SETUP["options"]["install_requires"].strip().splitlines()
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    owners = {module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()}
    imported = set().union(*map(imported_by, FOLDERS)) - {*FOLDERS, *PACKAGE_OF_MODULE}
    assert {name for name in imported if not owners.get(name, set()) & declared} == set()


@pytest.mark.parametrize("command", ["annotate", "build", "export"])
def test_measuring_never_imports_torch(command):
    reached = reached_by(command)
    assert "numpy" in reached and not reached & TORCH


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_training_and_prediction_never_import_open3d(command):
    reached = reached_by(command)
    assert {"copasg_models", "torch"} <= reached and not reached & {"copasg_builders", "open3d"}
