"""Which package may import which, as docs/architecture.md states it, and that setup.cfg declares all the rest.

Imports count wherever they stand: at the top, in a function, under `TYPE_CHECKING` or, for ours, in a string.
"""

import ast
import configparser
import re
import sys
from collections import Counter
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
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
    "copasg_scanning": {"copasg_datasets", "copasg_builders", "copasg_models"},
    "copasg_reasoning": {"copasg_datasets", "copasg_builders", "copasg_model_cards"},
}
ALLOWED["copasg_viewer"] = set(ALLOWED)
ALLOWED["copasg_cli"] = set(ALLOWED)
TORCH = {"torch", "transformers", "accelerate"}
# These scripts run in environments of their own.
ELSEWHERE = ("builders/sources/blender/scripts/*", "builders/placement/scripts/*")
CALL_BACK = "copasg_models.modeling.pipeline_copasg", "copasg_models.prediction"
"""A checkpoint's own code asks copasg, if that is installed, to find the objects of a photo."""

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
FOLDERS = dict(line.split(" = ") for line in SETUP["options"]["package_dir"].strip().splitlines())


def name_of(package, path):
    return ".".join([package, *path.relative_to(ROOT / FOLDERS[package]).with_suffix("").parts])


MODULES = {
    name_of(package, path): path
    for package, folder in FOLDERS.items()
    for path in sorted((ROOT / folder).rglob("*.py"))
    if not any(map(path.match, ELSEWHERE))
}
"""Each of our files by its dotted name, in which a package ends in `__init__`."""


def named_in(module, path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(source, names, level):
                source = resolve_name("." * level + (source or ""), module.rpartition(".")[0])
                yield from (f"{source}.{alias.name}" for alias in names)
            case ast.Constant(str(text)) if re.fullmatch(r"\w+\.[\w.:]+", text) and text.split(".")[0] in FOLDERS:
                yield text.replace(":", ".")


def home_of(name):
    """The module of ours that holds a name, through a package's lazy stub; or else the name of the library."""
    if name in MODULES:
        return name
    parent, _, last = name.rpartition(".")
    if (package := f"{name}.__init__") in MODULES:
        return package
    if (package := f"{parent}.__init__") in MODULES and (stub := MODULES[package].with_suffix(".pyi")).exists():
        return next((home_of(full) for full in named_in(package, stub) if full.endswith(f".{last}")), package)
    return home_of(parent) if parent else name


@cache
def imports_of(module):
    return {home_of(name) for name in named_in(module, MODULES[module])} - {module, *sys.stdlib_module_names}


def imported_by(package):
    own = [module for module in MODULES if module.startswith(f"{package}.")]
    return {name.split(".")[0] for module in own for name in imports_of(module)} - {package}


def reached_by(*modules):
    """Every top-level name that some modules can import, also through our other modules and their packages."""
    waiting, seen = list(modules), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            if name in MODULES:
                packages = [".".join([*name.split(".")[:depth], "__init__"]) for depth in range(1, name.count(".") + 1)]
                waiting += [*imports_of(name), *packages]
    return {name.split(".")[0] for name in seen}


def circle_in(imports):
    """Among pairs of (importer, imported), a circle of the files and folders that lie in one folder, or None.

    A circle of files in several folders is also one between those folders.
    """
    order = TopologicalSorter()
    for pair in imports:
        paths = [name.split(".") for name in pair]
        parting = next(depth for depth, (one, other) in enumerate(zip(*paths)) if one != other)
        order.add(*(".".join(path[: parting + 1]) for path in paths))
    try:
        order.prepare()
    except CycleError as error:
        return error.args[1]


def test_every_package_has_its_rule_and_none_is_called_copasg():
    assert set(FOLDERS) == set(ALLOWED)
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(FOLDERS.values())


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_those_below_it(package):
    assert imported_by(package) & set(FOLDERS) <= ALLOWED[package]


def test_no_files_or_folders_import_each_other_in_a_circle():
    imports = {(module, other) for module in MODULES for other in imports_of(module) if other in MODULES}
    assert len(imports) > 500 and CALL_BACK in imports
    assert circle_in(imports - {CALL_BACK}) is None
    # The call back leaves its folder, but must not lead round to its own file.
    assert circle_in({tuple(name.replace(".", "/") for name in pair) for pair in imports}) is None


def test_circles_are_found_between_files_and_between_folders():
    assert set(circle_in([("p.a", "p.b"), ("p.b", "p.c"), ("p.c", "p.a")])) == {"p.a", "p.b", "p.c"}
    assert set(circle_in([("p.x.a", "p.y.b"), ("p.y.c", "p.x.d")])) == {"p.x", "p.y"}
    assert circle_in([("p.top", "p.x.a"), ("p.x.a", "p.base"), ("p.top", "p.base")]) is None


def test_no_folder_is_crowded():
    folders = [*FOLDERS.values(), "benchmarks", "docs", "tests"]
    paths = [path for folder in folders for path in (ROOT / folder).rglob("[!.]*") if path.is_file()]
    counts = Counter(path.parent for path in paths if not {"__pycache__", "released"} & set(path.parts))
    assert {folder.name for folder, count in counts.items() if count > 20} <= {"modeling"}


def test_carried_code_imports_only_its_neighbours():
    carried = [module for module in MODULES if module.startswith("copasg_models.modeling.")]
    outward = {(module, other) for module in carried for other in imports_of(module) - {*carried} if other in MODULES}
    assert outward == {CALL_BACK, ("copasg_models.modeling.errors", "copasg_datasets.errors")}


def test_every_other_import_is_declared():
    lines = SETUP["options"]["install_requires"].strip().splitlines()
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    owners = {module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()}
    imported = set().union(*map(imported_by, FOLDERS)) - {*FOLDERS, *PACKAGE_OF_MODULE}
    assert {name for name in imported if not owners.get(name, set()) & declared} == set()


@pytest.mark.parametrize("command", ["annotate", "build", "export"])
def test_measuring_never_imports_torch(command):
    reached = reached_by("copasg_cli.main", f"copasg_cli.commands.{command}")
    assert "numpy" in reached and not reached & TORCH


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_training_and_prediction_never_import_open3d(command):
    reached = reached_by("copasg_cli.main", f"copasg_cli.commands.{command}")
    assert {"copasg_models", "torch"} <= reached and not reached & {"copasg_builders", "open3d"}
