"""Reading scene files, against trimesh and Open3D: `python -m benchmarks.reading [SCENE.glb ...]`.

Each time is the CPU time of a fresh process, imports included, less that of one which only imports NumPy.
Without arguments, rooms of textured spheres are written in each format by trimesh.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from benchmarks.timing import print_header, print_row, run_command

READERS = {
    "copasg": "import copasg_builders; copasg_builders.read_scene(sys.argv[1], 'y', 'm')",
    "trimesh": (
        "import trimesh; "
        "trimesh.load_scene(sys.argv[1], process=False, split_objects=True, group_material=False).dump()"
    ),
    "open3d": "import open3d; open3d.io.read_triangle_model(sys.argv[1])",
}


def write_rooms(folder):
    rng = np.random.default_rng(0)
    material = trimesh.visual.material.SimpleMaterial(Image.fromarray(rng.integers(0, 255, (512, 512, 3), np.uint8)))
    for size, objects, subdivisions in (("small", 40, 3), ("large", 100, 5)):
        sphere = trimesh.creation.icosphere(subdivisions, radius=0.3)
        sphere.visual = trimesh.visual.TextureVisuals(sphere.vertices[:, :2], material)
        scene = trimesh.Scene([sphere.copy().apply_translation(rng.uniform(0, 8, 3)) for _ in range(objects)])
        for suffix in ("glb", "obj", "ply"):
            scene.export(folder / f"{size}.{suffix}")
            yield folder / f"{size}.{suffix}"


def measure(code, path, repeats):
    """The least CPU seconds of several runs."""
    return min(run_command(sys.executable, "-c", f"import sys, numpy; {code}", path)[0] for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    start_up = measure("pass", "", 3)
    print_header("File", "MB", *(f"{name} (s)" for name in READERS), "Times faster than the best")
    with tempfile.TemporaryDirectory() as folder:
        for path in args.scenes or write_rooms(Path(folder)):
            ours, *others = times = [measure(code, path, args.repeats) - start_up for code in READERS.values()]
            cells = path.name, f"{path.stat().st_size / 1e6:.1f}", *(f"{time:.2f}" for time in times)
            print_row(*cells, f"{min(others) / ours:.1f}")


if __name__ == "__main__":
    main()
