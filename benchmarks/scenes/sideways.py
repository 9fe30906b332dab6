"""How often a scene without names is refused as lying on its side, when it does and when it does not.

Each scene is tried at random headings, level and tilted by up to 5°, as a file that declares Y up.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.spatial.transform import Rotation

from copasg_builders import Scene, SceneObject, read_scene
from copasg_builders.frames import ROTATIONS, Frame
from copasg_builders.sources.objects.plausibility import check_up
from copasg_builders.sources.rooms import generate_room
from copasg_datasets.errors import InputError


def is_refused(scene, turn):
    objects = tuple(SceneObject("", "object", item.vertices @ turn.T, item.faces) for item in scene.objects)
    try:
        check_up(Scene(objects, frame=Frame("y")), "", given=False)
    except InputError:
        return True
    return False


def trials(scene, rng):
    """Each case, and whether it is refused."""
    for _ in range(3):
        headings = {"square": 90 * rng.integers(4), "any heading": rng.uniform(0, 360)}
        for heading, yaw in headings.items():
            for slope, tilt in {"level": (0, 0), "tilted": rng.uniform(-3.5, 3.5, 2)}.items():
                turn = Rotation.from_euler("zxy", [yaw, *tilt], degrees=True).as_matrix()
                yield f"upright, {heading}, {slope}", is_refused(scene, turn)
                yield f"sideways, {heading}, {slope}", is_refused(scene, ROTATIONS["y"] @ turn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", help="upright scene files that declare their axes; else generated rooms")
    parser.add_argument("--rooms", type=int, default=20)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    generated = (generate_room(seed, args.split) for seed in range(args.rooms))
    rng, counts = np.random.default_rng(0), Counter()
    for scene in map(read_scene, args.scenes) if args.scenes else generated:
        counts.update(trials(scene, rng))
    print("| Case | Refused | Of |\n|---|---|---|")
    for case in sorted({case for case, _ in counts}):
        print(f"| {case} | {counts[case, True]} | {counts[case, True] + counts[case, False]} |")


if __name__ == "__main__":
    main()
