"""How many `on` and `above` labels flip when generated rooms are disturbed as other people's scenes are.

A flip is a change from positive to negative, or back, under the default thresholds. It is given as a share of the
labels that are positive in the undisturbed rooms.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from copasg_builders import annotate
from copasg_builders.sources.rooms import generate_room
from copasg_datasets import to_labels
from copasg_datasets.classes import is_structure
from copasg_datasets.predicates import INDEX, NEGATIVE, POSITIVE

PREDICATES = ("on", "above")


def shifted(scene, rng):
    """Each thing on its own, up to 3 cm up or down."""
    lifts = [0 if is_structure(item.label) else rng.uniform(-0.03, 0.03) for item in scene.objects]
    return [item.vertices + np.array([0, 0, lift]) for item, lift in zip(scene.objects, lifts)]


def tilted(scene, rng):
    """By up to 2° about any level axis."""
    heading = rng.uniform(0, 2 * np.pi)
    turn = Rotation.from_rotvec(np.radians(rng.uniform(0.2, 2)) * np.array([np.cos(heading), np.sin(heading), 0]))
    return [turn.apply(item.vertices) for item in scene.objects]


def noisy(scene, rng):
    """With a deviation of 3 mm along each axis. Vertices that coincide stay together."""
    moved = []
    for item in scene.objects:
        points, which = np.unique(item.vertices, axis=0, return_inverse=True)
        moved.append((points + rng.normal(0, 0.003, points.shape))[which])
    return moved


def labels_of(scene, vertices):
    """(N, N, 2) for `PREDICATES`. Fronts affect neither, and are left out to save time."""
    objects = tuple(replace(item, vertices=own, front=None) for item, own in zip(scene.objects, vertices))
    parameters = annotate(replace(scene, objects=objects), progress=False).to_array()
    return to_labels(parameters)[..., [INDEX[name] for name in PREDICATES]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=20)
    parser.add_argument("--split", default="test")
    parser.add_argument("--cases", type=int, default=0, help="also list this many of the commonest flips")
    args = parser.parse_args()
    disturbances = (shifted, tilted, noisy)
    positives, flips, cases = np.zeros(2), np.zeros((len(disturbances), 2)), [Counter() for _ in disturbances]
    for seed in range(args.rooms):
        scene, rng = generate_room(seed, args.split), np.random.default_rng(seed)
        before = labels_of(scene, [item.vertices for item in scene.objects])
        positives += (before == POSITIVE).sum(axis=(0, 1))
        for row, disturb in enumerate(disturbances):
            after = labels_of(scene, disturb(scene, rng))
            flipped = ((before == POSITIVE) & (after == NEGATIVE)) | ((before == NEGATIVE) & (after == POSITIVE))
            flips[row] += flipped.sum(axis=(0, 1))
            for subject, object_, which in np.argwhere(flipped):
                sign = "+" if after[subject, object_, which] == POSITIVE else "-"
                cases[row][sign, scene.objects[subject].label, PREDICATES[which], scene.objects[object_].label] += 1
    print(f"{args.rooms} rooms, with {positives[0]:,.0f} `on` and {positives[1]:,.0f} `above`")
    for disturb, counts, commonest in zip(disturbances, flips, cases):
        each = ", ".join(f"{name} {share:.1%}" for name, share in zip(PREDICATES, counts / positives))
        print(f"{disturb.__name__}: {counts.sum() / positives.sum():.1%} flip ({each})")
        if args.cases:
            print("   ", "; ".join(f"{count} {' '.join(case)}" for case, count in commonest.most_common(args.cases)))


if __name__ == "__main__":
    main()
