"""Speed and accuracy of `copasg annotate`, against the paper's rays, a brute-force reference and bounding boxes.

python -m benchmarks.relations [SCENE.glb] [--supports supports.json] [--skip-accuracy]

Without a scene it uses light meshes: a room of 40 objects and about 50,000 triangles.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle BLAS threads spin, which would be charged to the rays.

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.timing import cpu_seconds, run_command
from copasg_builders import read_scene
from copasg_builders.annotation import measure
from copasg_builders.frames import Frame
from copasg_builders.geometry.directions import VERTICAL, basis_around, object_axes, view_axes
from copasg_builders.geometry.rays import Rays
from copasg_builders.geometry.relations import Geometry
from copasg_datasets import PREDICATES, SceneGraph, to_labels
from copasg_datasets.classes import is_structure
from copasg_datasets.predicates import INDEX, NEEDS_CAMERA, TOUCHING_DISTANCE
from tests.support import reference
from tests.support.clutter import clutter

VIEWS, SAMPLED_SWEEPS = 30, 100


def write_light_scene(folder):
    """Save the light meshes as a GLB with an objects file, and return the arguments that name both."""
    scene, frame = clutter(4, count=40, size=0.6, detail=3, walls=True), Frame("y", "m")
    file = trimesh.Scene()
    for item in scene.objects:
        file.add_geometry(trimesh.Trimesh(frame.to_file(item.vertices), item.faces), node_name=item.name)
    file.export(folder / "light.glb")
    fronts = {
        o.name: {"front": frame.direction_to_file(o.front).tolist()} for o in scene.objects if o.front is not None
    }
    (folder / "objects.json").write_text(json.dumps(fronts))
    return folder / "light.glb", folder / "objects.json"


def sweeps_of(scene, sights):
    """Every (anchor, direction) that the paper's procedure sweeps."""
    pairs = [(id_, VERTICAL) for id_ in range(len(scene.objects))]
    pairs += [
        (id_, axis) for id_, o in enumerate(scene.objects) if o.front is not None for axis in object_axes(o.front)
    ]
    pairs += [(id_, axis) for camera, ids in sights for axis in view_axes(camera) for id_ in ids]
    return [(id_, sign * axis.vector) for id_, axis in pairs for sign in (1, -1)]


def report_speed(scene, sights, command):
    runs = [run_command(*command) for _ in range(3)]
    whole, wall, memory = np.median(runs, axis=0)
    alone, _ = cpu_seconds(lambda: measure(scene, sights, scene.frame, threads=1), repeats=3)
    sweeps, rays = sweeps_of(scene, sights), Rays(scene)
    sample = [sweeps[k] for k in np.random.default_rng(0).permutation(len(sweeps))[:SAMPLED_SWEEPS]]
    rays.sweep(*sample[0])
    baseline = cpu_seconds(lambda: [rays.sweep(*sweep) for sweep in sample])[0] / len(sample) * len(sweeps)
    print(f"rays: {baseline:.0f} s of CPU for {len(sweeps)} sweeps, from a random {len(sample)}")
    print(f"whole command: {whole:.2f} s of CPU (1/{baseline / whole:.0f}), {wall:.2f} s of wall time, {memory:.0f} MB")
    print(f"relations alone: {alone:.3f} s of CPU (1/{baseline / alone:.0f})")


def report_accuracy(scene, sights, parameters):
    """Angles along the vertical, and along both axes of two views and of two objects, among what those views see."""
    geometry, found, expected = Geometry(scene), [], []
    for camera, ids in sights[:2]:
        ids = np.array(ids)
        fronted = [scene.objects[id_].front for id_ in ids if scene.objects[id_].front is not None]
        for axis in [VERTICAL, *view_axes(camera), *(object_axes(fronted[0]) if fronted else [])]:
            found.append(geometry.directional.angles(axis, ids, ids)[..., 0].ravel())
            expected.append(reference.angles([scene.objects[id_] for id_ in ids], axis.vector).ravel())
    found, expected = np.concatenate(found), np.concatenate(expected)
    median, flipped = reference.agreement(found, expected)
    print(
        f"angles against 2.5 mm brute force: median error {median:.3f}°, 95th percentile "
        f"{np.nanpercentile(np.abs(found - expected), 95):.2f}° over {np.isfinite(expected).sum()} relations; "
        f"{flipped:.2%} of {(expected <= 10).sum()} positives flipped"
    )
    theirs, exact = cpu_seconds(lambda: reference.distances(scene.objects))
    ours, _ = cpu_seconds(geometry.scene_steps()[1][0], repeats=3)
    error = np.nanmax(np.abs(parameters[..., INDEX["next_to"]] - np.where(exact <= TOUCHING_DISTANCE, 0, exact)))
    print(f"distances against python-fcl: worst error {1000 * error:.2f} mm; {ours:.3f} s against {theirs:.2f} s")


def box_gaps(objects, axes):
    """(N, N, 3): how far each subject's box starts after each object's ends, along three axes."""
    spans = [item.vertices @ axes.T for item in objects]
    low, high = np.array([span.min(axis=0) for span in spans]), np.array([span.max(axis=0) for span in spans])
    return low[:, None] - high


def box_parameters(objects, camera):
    """Our definitions applied to boxes. Directions get boxes aligned with themselves, which fit best."""
    values = np.full((len(objects), len(objects), len(PREDICATES)), np.nan)
    tests = [(axis, slice(None)) for axis in [VERTICAL, *(view_axes(camera) if camera else [])]]
    tests += [(axis, k) for k, item in enumerate(objects) if item.front is not None for axis in object_axes(item.front)]
    for axis, anchors in tests if camera is None else tests[1:3]:
        for sign, predicate in ((1, axis.along), (-1, axis.against)):
            gaps = box_gaps(objects, basis_around(sign * axis.vector))
            sideways = np.linalg.norm(np.maximum(gaps, gaps.swapaxes(0, 1)).clip(0)[..., 1:], axis=-1)
            holds = gaps[..., 0] > np.where(sideways == 0, -TOUCHING_DISTANCE, 0)
            angles = np.where(holds, np.degrees(np.arctan2(sideways, gaps[..., 0].clip(1e-9))), np.nan)
            values[:, anchors, predicate] = angles[:, anchors]
    gaps = box_gaps(objects, np.eye(3))
    distances = np.linalg.norm(np.maximum(gaps, gaps.swapaxes(0, 1)).clip(0), axis=-1)
    touching, movable = distances <= TOUCHING_DISTANCE, np.array([not is_structure(item.label) for item in objects])
    values[..., INDEX["next_to"]] = distances
    values[touching, INDEX["touching"]] = 0
    values[touching & movable[:, None] & (np.abs(gaps[..., 2]) <= TOUCHING_DISTANCE), INDEX["on"]] = 0
    return values


def report_boxes(scene, graph, sights):
    missed, invented, positives = np.zeros((3, len(PREDICATES)), int)
    cases = [(None, None, range(len(scene.objects))), *((view, *sight) for view, sight in enumerate(sights))]
    for view, camera, ids in cases:
        scored = ~np.eye(len(ids), dtype=bool)[..., None] & (NEEDS_CAMERA == (view is not None))  # noqa: SIM300
        truth = to_labels(graph.to_array(view))
        guess = to_labels(box_parameters([scene.objects[id_] for id_ in ids], camera))
        missed += (scored & (truth == 1) & (guess == 0)).sum(axis=(0, 1))
        invented += (scored & (truth == 0) & (guess == 1)).sum(axis=(0, 1))
        positives += (scored & (truth == 1)).sum(axis=(0, 1))
    print("bounding-box rules: true positives, missed, invented")
    for row in [*zip(PREDICATES, positives, missed, invented), ("all", positives.sum(), missed.sum(), invented.sum())]:
        print("  {:12}{:7}{:7}{:7}".format(*row))


def report_supports(graph, path):
    pairs = [(pair["subject"], pair["object"]) for pair in json.loads(Path(path).read_text())]
    found = sum(len(graph.find(subject, "on", object_)) for subject, object_ in pairs)
    reversed_ = sum(len(graph.find(object_, "on", subject)) for subject, object_ in pairs)
    print(f"supports: {found} of {len(pairs)} are on, {reversed_} reversed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?")
    parser.add_argument("--supports", help='JSON: [{"subject": name, "object": name}, ...]')
    parser.add_argument("--skip-accuracy", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, objects = (args.scene, None) if args.scene else write_light_scene(Path(folder))
        output = Path(folder) / "graph.json"
        command = [Path(sys.executable).with_name("copasg"), "annotate", path, "--views", VIEWS, "-o", output]
        command += ["--objects", objects] if objects else []
        run_command(*command)
        scene, graph = read_scene(path, objects=objects), SceneGraph.load(output)
        sights = [(scene.frame.camera_to_scene(view.camera), view.objects) for view in graph.views]
        print(f"{scene}, {VIEWS} views of {np.mean([len(ids) for _, ids in sights]):.1f} objects")
        report_speed(scene, sights, command)
    if args.supports:
        report_supports(graph, args.supports)
    report_boxes(scene, graph, sights)
    if not args.skip_accuracy:
        report_accuracy(scene, sights, graph.to_array())


if __name__ == "__main__":
    main()
