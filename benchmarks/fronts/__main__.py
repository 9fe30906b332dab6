"""How many fronts are estimated rightly, on furniture from makers that the estimator never saw.

Each piece is turned by a random yaw that is baked into its vertices. Seats stand free and the rest against a wall,
unless a row says otherwise. A front is right within 15°, and else wrong or unknown. Without labels, the walls have none
either.
"""

import argparse
import time
import zlib
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.fronts import furniture
from benchmarks.fronts.scans import scanned
from copasg_builders import Scene, SceneObject, read_scene
from copasg_builders.shapes import box_mesh, concatenated, halved, rotation
from copasg_builders.sources.objects.fronts import with_estimated_fronts


class Setting(NamedTuple):
    """`walls` is "boxes", "sheets", "one mesh" or "none". The gap to them is at most `gap` metres."""

    walls: str = "boxes"
    gap: float = 0.02
    in_corner: bool = False
    is_scan: bool = False
    seats_too: bool = False


SETTINGS = {
    "against a wall": Setting(),
    "seats too, up to 15 cm off a sheet": Setting("sheets", 0.15, seats_too=True),
    "in a corner of one mesh": Setting("one mesh", 0.05, in_corner=True, seats_too=True),
    "no walls": Setting("none"),
    "scanned": Setting("sheets", is_scan=True),
}


def room_around(piece, setting, rng):
    """The meshes of the piece, the floor and the walls."""
    is_free = piece.kind == "seat" and not setting.seats_too
    mesh = piece.vertices, piece.faces
    low, high = piece.vertices.min(axis=0), piece.vertices.max(axis=0)
    x0, y0 = low[:2] - [1.5 if is_free else rng.uniform(0, setting.gap), rng.uniform(0, setting.gap)]
    y0 -= 0 if setting.in_corner else 1.5
    x1, y1, thick = high[0] + 2, high[1] + 2, 0.12 * (setting.walls != "sheets")
    spans = [
        [(x0 - thick, y0, 0), (x0, y1, 2.6)],
        [(x0, y0 - thick, 0), (x1, y0, 2.6)],
        [(x0, y1, 0), (x1, y1 + thick, 2.6)],
        [(x1, y0, 0), (x1 + thick, y1, 2.6)],
    ]
    walls = [box_mesh(*span) for span in spans]
    if setting.is_scan:
        mesh = scanned(*mesh, rng, all_round=is_free)
    if setting.is_scan and not is_free:
        # The camera never saw the wall behind the piece.
        ys, zs = np.meshgrid([y0, low[1], high[1], y1], [0, min(high[2], 2.6), 2.6])
        quads = np.array([0, 2, 4, 5, 6])[:, None] + (0, 1, 5, 4)
        walls[0] = np.column_stack([np.full(12, x0), ys.ravel(), zs.ravel()]), halved(quads)
    walls = {"none": [], "one mesh": [concatenated(walls)]}.get(setting.walls, walls)
    return [mesh, box_mesh((x0, y0, -0.1), (x1, y1, 0)), *walls]


def staged(piece, setting, rng):
    """The scene with labels, the same without, and the piece's true front."""
    turn, shift = rotation(2, rng.uniform(0, 2 * np.pi)), rng.uniform(-5, 5, 3)
    meshes = [(vertices @ turn.T + shift, faces) for vertices, faces in room_around(piece, setting, rng)]
    scenes = [
        Scene(tuple(SceneObject(f"Cube.{at:03}", labels[at], *mesh) for at, mesh in enumerate(meshes)))
        for labels in ([piece.label, "floor", *["wall"] * 4], ["cube"] * 6)
    ]
    return *scenes, turn[:, 0]


def trials(pieces, repeats):
    """(setting, piece, scene with labels, scene without, true front), the same on every run."""
    rng = np.random.default_rng(0)
    for name, setting in SETTINGS.items():
        for piece in pieces:
            for _ in range(repeats if piece.kind in furniture.NOUNS else int(piece.kind == "none")):
                yield name, piece, *staged(piece, setting, rng)


def verdict(front, truth):
    return "unknown" if front is None else "right" if front @ truth > np.cos(np.radians(15)) else "wrong"


def report(trials, weights_for, cases=False):
    counts, misses, seconds, runs = {name: [Counter(), Counter()] for name in SETTINGS}, Counter(), 0.0, 0
    for name, piece, labelled, unlabelled, truth in trials:
        for column, scene in enumerate([labelled, unlabelled]):
            start = time.process_time()
            first, *building = with_estimated_fronts(scene, weights_for(piece)).objects
            seconds, runs = seconds + time.process_time() - start, runs + 1
            outcome = verdict(first.front, truth)
            if piece.kind == "none":
                outcome = "plain" if first.front is None else "given one"
            counts[name][column].update([outcome], walls=sum(item.front is not None for item in building))
            if outcome not in ("right", "plain"):
                misses[name, ("labels", "no labels")[column], outcome, piece.name] += 1
    print("| Setting | With labels: right, wrong | Without: right, wrong | Plain things given a front | Walls |")
    for name, columns in counts.items():
        totals = [own["right"] + own["wrong"] + own["unknown"] for own in columns]
        shares = [f"{own['right'] / total:.1%}, {own['wrong'] / total:.1%}" for own, total in zip(columns, totals)]
        plain = [f"{own['given one']}" for own in columns]
        things = columns[0]["given one"] + columns[0]["plain"]
        print(f"| {name} | {' | '.join(shares)} | {' and '.join(plain)} of {things} | {columns[1]['walls']} |")
    print(f"{totals[0]} trials a cell; {1000 * seconds / runs:.1f} CPU ms a scene")
    for key in sorted({key[:3] for key in misses}) * cases:
        print(*key, [f"{miss[3]} {count}" for miss, count in misses.items() if miss[:3] == key])


def report_scenes(scenes, cases=False):
    """Take the fronts from scenes that know them, then the labels too, and count what comes back."""
    for title, keeps_labels in ("with labels", True), ("without", False):
        counts, misses = Counter(), Counter()
        for scene in scenes:
            bare = [replace(item, front=None, label=item.label if keeps_labels else "cube") for item in scene.objects]
            for item, found in zip(scene.objects, with_estimated_fronts(replace(scene, objects=bare)).objects):
                if item.front is not None:
                    outcome = verdict(found.front, item.front)
                else:
                    outcome = "no front" if found.front is None else "given one"
                counts[outcome] += item.front_known
                misses[outcome, item.label] += item.front_known and outcome not in ("right", "no front")
        print(f"{title}: {dict(counts)}", *[dict(+misses)] * cases)


def fold_of(piece):
    """Blend Swap's makers go by their names. Scopia made most of the rest, so its pieces are a fold of their own."""
    return 2 if piece.maker == "Scopia" else zlib.crc32(piece.maker.encode()) // 2 % 2


def cross_validated(pieces):
    """For each fold, weights that saw none of its makers."""
    from benchmarks.fronts import train

    *columns, makers = train.all_examples(pieces, np.random.default_rng(0))
    left_out = [np.isin(makers, [piece.maker for piece in pieces if fold_of(piece) == fold]) for fold in range(3)]
    return [train.fit(*(column[~out] for column in columns), networks=1) for out in left_out]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("furniture", help="a folder with catalogue.json and the zip files of Sweet Home 3D's libraries")
    parser.add_argument("--validate", action="store_true", help="cross-validate on the other makers, for tuning")
    parser.add_argument("--scene", nargs="+", default=[], help="also score these files, whose fronts are known")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cases", action="store_true", help="list the misses")
    args = parser.parse_args()
    pieces = furniture.load(args.furniture, held_out=not args.validate)
    folds = cross_validated(pieces) if args.validate else [None] * 3
    print(dict(Counter(piece.kind for piece in pieces)))
    report(trials(pieces, args.repeats), lambda piece: folds[fold_of(piece)], args.cases)
    if args.scene:
        report_scenes([read_scene(path) for path in args.scene], args.cases)


if __name__ == "__main__":
    main()
