"""Each command and public function as a user meets it: on first use, when kernels are compiled, and after that.

python -m benchmarks.commands [SCENE] [--skip-first-use]

The scene needs a shelf and a floor, and is a generated room by default. `benchmarks.scaling` has the large inputs.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import copasg_builders as builders
import copasg_datasets as data
from benchmarks.scaling import REQUEST, furnished, saved
from benchmarks.timing import COPASG, cpu_seconds, print_header, print_row, run_command
from copasg_reasoning import place


def time_commands(scene, folder, first_use):
    compiling = {
        "annotate": ["annotate", *scene],
        "annotate --views 30": ["annotate", *scene, "--views", 30],
        "place --size": ["place", *scene, REQUEST, "--size", 0.1, 0.1, 0.1],
        "build --scenes 1 --views 3": ["build", "--scenes", 1, "--views", 3, "--split", "test", "-o"],
    }
    print_header("`copasg`", "First use, CPU s", "CPU s", "Peak MB")

    def row(title, arguments, first="", environment=None):
        cpu, _, peak = run_command(COPASG, *arguments, cwd=folder, env=environment)
        print_row(f"`{title}`", first, f"{cpu:.2f}", f"{peak:,.0f}")

    row("--help", ["--help"])
    # In this order, each command pays only for the kernels that the ones before it have not needed.
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(folder / "kernels")} if first_use else {})
    for title, arguments in compiling.items():
        once, again = (["first"], ["dataset"]) if arguments[-1] == "-o" else ([], [])
        first = f"{run_command(COPASG, *arguments, *once, cwd=folder, env=environment)[0]:.0f}" if first_use else ""
        row(title, arguments + again, first, environment)
    view = data.open_split(folder / "dataset", "test")[0]
    view["image"].save(folder / "image.png")
    Image.fromarray(np.asarray(view["segmentation"]).astype(np.uint8)).save(folder / "masks.png")
    row("export, 3 views", ["export", "dataset", "-o", "psg"])
    row("evaluate, 3 views", ["evaluate", "copasg-onepass-rgb", "dataset"])
    row("predict --masks", ["predict", "image.png", "--masks", "masks.png"])
    row("init --metrics-only", ["init", "metrics", "--metrics-only"])
    row("init", ["init", "all"])


def time_functions(scene_arguments, folder):
    print_header("Function", "First call, CPU ms", "Second call, CPU ms")

    def timed(title, work):
        (first, _), (second, result) = cpu_seconds(work), cpu_seconds(work)
        print_row(f"`{title}`", f"{1000 * first:,.0f}", f"{1000 * second:,.0f}")
        return result

    path, *_, objects = scene_arguments if len(scene_arguments) > 1 else (*scene_arguments, None)
    scene = timed("read_scene", lambda: builders.read_scene(path, objects=objects))
    graph = timed("annotate", lambda: builders.annotate(scene, progress=False))
    timed("SceneGraph.save", lambda: graph.save(folder / "saved.json"))
    timed("SceneGraph.load", lambda: data.SceneGraph.load(folder / "saved.json"))
    timed("SceneGraph.find", lambda: graph.find(predicate="on"))
    caster = timed("Caster", lambda: builders.Caster(scene, threads=1))
    cameras = timed("place_cameras, 30", lambda: builders.place_cameras(caster, 30))
    renderer = timed("Renderer", lambda: builders.Renderer(caster))
    timed("Renderer.render", lambda: renderer.render(cameras[0]))
    region = timed("place, volume", lambda: [found := place(scene, REQUEST), found.volume][0])
    timed("find_poses", lambda: builders.find_poses(region, (0.1, 0.1, 0.1), 10))
    timed("draw_region", lambda: builders.draw_region(region))
    rows = timed("open_split", lambda: data.open_split(folder / "dataset", "test"))
    row = timed("a row", lambda: rows[0])
    timed("graph_from_row", lambda: data.graph_from_row(row))
    timed("draw_row", lambda: data.draw_row(row))
    whole = data.open_split(folder / "dataset", "test", "scenes")[0]
    timed("scene_from_row", lambda: builders.scene_from_row(whole))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene", nargs="?", type=Path)
    parser.add_argument("--skip-first-use", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        scene = [args.scene.absolute()] if args.scene else saved(furnished(), folder)
        time_commands(scene, folder, not args.skip_first_use)
        time_functions(scene, folder)


if __name__ == "__main__":
    main()
