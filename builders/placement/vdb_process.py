"""The `openvdb` library, which PyPI does not have, in an environment and a process of its own."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from filelock import FileLock

from copasg_builders.caches import cache_folder
from copasg_datasets.errors import InputError
from copasg_datasets.processes.children import Child, foreign_variables

PACKAGES = ("openvdb >=12", "numpy")

Call = Callable[..., Any]
"""From the name of a function in `scripts/vdb_grids.py` and its arguments to its result."""


def _prefix() -> Path:
    return cache_folder() / "openvdb"


def install() -> Path:
    """Make a conda-forge environment that holds OpenVDB, unless it is there, and return its folder."""
    import rattler

    async def create() -> None:
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, _prefix(), show_progress=sys.stderr.isatty())

    _prefix().mkdir(parents=True, exist_ok=True)
    with FileLock(_prefix().with_suffix(".lock")):
        if not (_prefix() / "complete").exists():
            try:
                asyncio.run(create())
            except Exception as error:  # rattler's errors share no base class.
                raise InputError(f"Cannot install OpenVDB from conda-forge: {error}") from error
            (_prefix() / "complete").touch()
    return _prefix()


def interpreter() -> Path:
    """A Python that can import `openvdb`."""
    if find_spec("openvdb"):
        return Path(sys.executable)
    if not (_prefix() / "complete").exists():
        raise InputError("Writing .vdb files needs OpenVDB. Install it with: copasg setup vdb")
    return _prefix() / ("python.exe" if sys.platform == "win32" else "bin/python")


@contextmanager
def openvdb() -> Iterator[Call]:
    """A process that has the library. Its failures are the user's to mend: an unreadable file, or a full disk."""

    def call(function: str, *arguments: Any) -> Any:
        try:
            return child.call(f"vdb_grids:{function}", *arguments)
        except Exception as error:
            raise InputError(f"OpenVDB failed: {error}") from None

    with closing(Child(interpreter(), [Path(__file__).with_name("scripts")], foreign_variables(), DEVNULL)) as child:
        yield call
