"""The `openvdb` library, which PyPI does not have, in a process of its own."""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from copasg_builders.caches import cache_folder
from copasg_datasets.errors import InputError

PACKAGES = ("openvdb >=12", "numpy")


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


class Worker:
    """One running `vdb_worker.py`."""

    def __init__(self, process: subprocess.Popen) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout

    def send(self, message: dict[str, Any], voxels: np.ndarray | None = None) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")
        if voxels is not None:
            self._input.write(np.ascontiguousarray(voxels, np.float32).data)

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        self.send(message)
        self._input.flush()
        if not (answer := self._output.readline()):
            raise BrokenPipeError
        return json.loads(answer)


@contextmanager
def openvdb() -> Iterator[Worker]:
    """A worker, whose failure is raised with the last thing that it said."""
    command = [str(interpreter()), "-I", str(Path(__file__).with_name("vdb_worker.py"))]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        try:
            yield Worker(process)
        except BrokenPipeError:
            process.wait()
            log.seek(0)
            said = log.read().decode(errors="replace").strip().splitlines() or ["it was stopped"]
            raise InputError(f"OpenVDB failed: {said[-1]}") from None
        finally:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
