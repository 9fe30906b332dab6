"""How much of other people's furniture `copasg identify` names rightly, with its names stripped.

    python -m benchmarks.scenes.identify FOLDER [--split test] [--grey]

FOLDER holds Sweet Home 3D's furniture libraries as zip files, and a `catalogue.json` of their entries. The models of
Scopia and Kator Legaz are for tuning, and those of all other makers for testing. An entry counts if the head of its
name is a noun of the vocabulary. The label of that kind of thing is right, and that of a kind above it; none is not.
Each model stands alone, at a random yaw and its catalogue's height over a floor.
"""

import argparse
import json
import re
import tempfile
import time
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from copasg_builders import Scene, SceneObject
from copasg_builders.appearance import Appearance
from copasg_builders.frames import ROTATIONS
from copasg_builders.shapes import box_mesh, rotation
from copasg_builders.sources.formats.readers import read_file
from copasg_builders.sources.objects.assembly import joined
from copasg_builders.sources.objects.naming import label_of
from copasg_datasets.nouns import THINGS, above, below, key_of, kinds_of, kinds_of_head

TUNING_MAKERS = ("Scopia", "Kator Legaz")
FLOOR = SceneObject("Floor", "floor", *box_mesh((-4, -4, -0.1), (4, 4, 0)))


def kinds_named(name):
    """The kinds that a catalogue's name means: "Vase with flowers" is a vase, and "Cup of tea" a cup."""
    phrase = re.split(r" (?:with|without|for|in|on|and) |[(,]", re.sub(r"\d+", "", name))[0]
    kinds = kinds_of_head(key_of(phrase)) or kinds_of_head(key_of(phrase.partition(" of ")[0]))
    return frozenset(kind for kind in kinds if not THINGS[kind].broad)


def right_labels(name):
    kinds = kinds_named(name)
    return {label_of(THINGS[kind].words[0]) for kind in kinds.union(*above(kinds))}


def entries_of(folder, split):
    """The split's entries, each with its position in the catalogue as a seed."""
    entries = json.loads((folder / "catalogue.json").read_text(encoding="utf-8"))
    return [
        entry | {"seed": seed}
        for seed, entry in enumerate(entries)
        if any(maker in entry["creator"] for maker in TUNING_MAKERS) == (split == "tuning")
    ]


def scene_of(entry, unpacked, grey):
    """A floor, and the entry's model without its name."""
    parts = [node for node in read_file(unpacked / entry["model"]).nodes() if node.meshes]
    matrix = np.eye(4)
    if (turn := entry["model_rotation"]) is not None:
        matrix[:3, :3] = np.array(turn.split() if isinstance(turn, str) else turn, float).reshape(3, 3)
    vertices, faces, _ = joined(parts, matrix)
    size = np.array([entry["size_cm"][side] for side in ("width", "height", "depth")]) / 100
    stretch = size / np.maximum(np.ptp(vertices[np.unique(faces)], axis=0), 1e-9)
    yaw = np.random.default_rng(entry["seed"]).uniform(0, 2 * np.pi)
    matrix[:3, :3] = rotation(2, yaw) @ ROTATIONS["y"] @ np.diag(stretch) @ matrix[:3, :3]
    item = SceneObject("Mesh_1", "object", *(mesh := joined(parts, matrix))[:2], appearance=mesh[2])
    shift = [*-item.bounds.mean(axis=0)[:2], (entry["elevation_cm"] or 0) / 100 - item.bounds[0, 2]]
    return Scene((FLOOR, replace(item, vertices=item.vertices + shift, appearance=Appearance() if grey else mesh[2])))


def main():
    from copasg_scanning import identify

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=("tuning", "test"), default="tuning")
    parser.add_argument("--grey", action="store_true", help="also strip materials, textures and smooth normals")
    parser.add_argument("--cases", action="store_true", help="list what is not right")
    args = parser.parse_args()
    entries = entries_of(args.folder, args.split)
    counted = [entry for entry in entries if kinds_named(entry["name"])]
    furniture = below(kinds_of(("furniture",)))
    outcomes, start = {"all": Counter(), "seats, tables, beds and storage": Counter()}, time.process_time()
    with tempfile.TemporaryDirectory() as unpacked:
        for library in {entry["library"] for entry in counted}:
            with zipfile.ZipFile(args.folder / f"{library}.zip") as archive:
                archive.extractall(unpacked)
        for entry in counted:
            item = identify(scene_of(entry, Path(unpacked), args.grey), progress=False).objects[1]
            outcome = "right" if item.label in right_labels(entry["name"]) else "wrong"
            outcome = outcome if "label" in item.estimated else "unnamed"
            for counts, belongs in zip(outcomes.values(), (True, kinds_named(entry["name"]) & furniture)):
                counts[outcome] += bool(belongs)
            if args.cases and outcome != "right":
                print(f"{entry['name']} ({entry['creator']}): {item.label}", flush=True)
    makers = len({entry["creator"] for entry in counted})
    print(f"{len(counted)} of {len(entries)} entries count, under {makers} makers' names.")
    for group, counts in outcomes.items():
        shares = ", ".join(f"{counts[key] / counts.total():.1%} {key}" for key in ("right", "unnamed", "wrong"))
        print(f"{group} ({counts.total()}): {shares}")
    print(f"{(time.process_time() - start) / len(counted):.1f} CPU s each, with reading.")


if __name__ == "__main__":
    main()
