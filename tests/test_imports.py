"""Which package may import which, as docs/architecture.md states it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ALLOWED = {
    "copasg_datasets": set(),
    "builders": {"copasg_datasets"},
    "metrics": {"copasg_datasets"},
    "copasg_models": {"copasg_datasets", "copasg_metrics", "copasg_model_cards"},
    "copasg_reasoning": {"copasg_datasets", "copasg_builders"},
}


def imported_packages(folder):
    for path in (ROOT / folder).rglob("*.py*"):
        if path.suffix in (".py", ".pyi"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.split(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module.split(".")[0]


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_package_imports_only_those_below_it(folder):
    imported = set(imported_packages(folder))
    itself = "copasg_" + folder.removeprefix("copasg_")
    assert "copasg_datasets" in imported
    assert {name for name in imported if name.startswith("copasg")} - {itself} <= ALLOWED[folder]
    assert folder == "copasg_models" or "torch" not in imported
    assert folder == "builders" or "open3d" not in imported
