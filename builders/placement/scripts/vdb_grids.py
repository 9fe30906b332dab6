"""Writing and reading .vdb files. Only Python's own types cross to this process, whose NumPy may differ from ours."""

from typing import Any

import numpy as np
import openvdb

_unwritten: list[openvdb.FloatGrid] = []


def start_grid(name: str, empty: float, matrix: list[list[float]], metadata: dict[str, Any]) -> None:
    grid = openvdb.FloatGrid(empty)
    grid.name, grid.creator, grid.saveFloatAsHalf = name, "copasg", True
    grid.transform = openvdb.createLinearTransform(matrix)
    grid.updateMetadata(metadata)
    _unwritten.append(grid)


def add_block(first: list[int], shape: tuple[int, ...], voxels: bytearray) -> None:
    """Copy float32 voxels into the latest grid, from the index `first` on."""
    _unwritten[-1].copyFromArray(np.frombuffer(voxels, np.float32).reshape(shape), first)


def write(path: str, metadata: dict[str, str]) -> None:
    """Write the grids that were started since the last file."""
    for grid in _unwritten:
        grid.prune()
    openvdb.write(path, _unwritten, metadata)
    _unwritten.clear()


def read(path: str, points: list[list[float]]) -> dict[str, Any]:
    grids, metadata = openvdb.readAll(path)
    return {"metadata": metadata, "grids": {grid.name: _describe(grid, points) for grid in grids}}


def _describe(grid: openvdb.FloatGrid, points: list[list[float]]) -> dict:
    accessor = grid.getConstAccessor()
    probes = [accessor.probeValue(grid.transform.worldToIndexCellCentered(point)) for point in points]
    return {
        # As in JSON, a vector is a list.
        "metadata": {key: list(value) if isinstance(value, tuple) else value for key, value in grid.metadata.items()},
        "voxels": grid.activeVoxelCount(),
        "voxel_size": grid.transform.voxelSize()[0],
        "values": [value if active else None for value, active in probes],
    }
