"""Writes and reads .vdb files. A script, run by a Python that has `openvdb` and NumPy and need not have copasg.

Standard input holds lines of JSON, some followed by raw float32 voxels; answers go to standard output as JSON lines.
"""

import json
import sys

import numpy as np
import openvdb


def main() -> None:
    grids = []
    while line := sys.stdin.buffer.readline():
        match json.loads(line):
            case {"grid": name, "empty": empty, "matrix": matrix, "metadata": metadata}:
                grids.append(openvdb.FloatGrid(empty))
                grids[-1].name, grids[-1].creator, grids[-1].saveFloatAsHalf = name, "copasg", True
                grids[-1].transform = openvdb.createLinearTransform(matrix)
                grids[-1].updateMetadata(metadata)
            case {"first": first, "shape": shape}:
                block = np.frombuffer(bytearray(sys.stdin.buffer.read(4 * np.prod(shape))), np.float32).reshape(shape)
                grids[-1].copyFromArray(block, first)
            case {"write": path, "metadata": metadata}:
                for grid in grids:
                    grid.prune()
                openvdb.write(path, grids, metadata)
                grids = []
                print("{}", flush=True)
            case {"read": path, "points": points}:
                found, metadata = openvdb.readAll(path)
                print(
                    json.dumps({"metadata": metadata, "grids": {g.name: _describe(g, points) for g in found}}),
                    flush=True,
                )


def _describe(grid: openvdb.FloatGrid, points: list[list[float]]) -> dict:
    accessor = grid.getConstAccessor()
    probes = [accessor.probeValue(grid.transform.worldToIndexCellCentered(point)) for point in points]
    return {
        "metadata": grid.metadata,
        "voxels": grid.activeVoxelCount(),
        "voxel_size": grid.transform.voxelSize()[0],
        "values": [value if active else None for value, active in probes],
    }


if __name__ == "__main__":
    main()
