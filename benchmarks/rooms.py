"""How fast rooms are generated, and whether they are sound: `python -m benchmarks.rooms [--sheet FILE]`."""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.relations import Geometry
from copasg_builders.rendering.renderer import Renderer
from copasg_builders.rendering.viewpoints import place_cameras
from copasg_builders.sources.rooms import furnish_room
from copasg_builders.sources.rooms.recipes import RECIPES
from copasg_datasets.classes import CLASSES
from copasg_datasets.predicates import INDEX, POSITIVE, PREDICATES, to_labels
from copasg_datasets.storage.layout import SPLITS
from tests.support.physics import Physics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=60, help="how many, shared evenly among the splits")
    parser.add_argument("--views", type=int, default=10, help="views of each room")
    parser.add_argument("--seed", type=int, default=500, help="the first seed")
    parser.add_argument("--sheet", type=Path, help="write a contact sheet to this image file instead")
    arguments = parser.parse_args()
    if arguments.sheet:
        contact_sheet(arguments.seed).save(arguments.sheet, quality=80, optimize=True)
    else:
        report(range(arguments.seed, arguments.seed + arguments.rooms), arguments.views)


def report(seeds: range, views: int) -> None:
    # The first rooms load the compiled kernels and the catalogue.
    for kind in RECIPES:
        furnish_room(-1, "train", kind)
    samples: dict[str, list[float]] = defaultdict(list)
    labels: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    positives = {split: np.zeros(len(PREDICATES), int) for split in SPLITS}
    intended = 0
    for seed in tqdm(seeds, unit="room", disable=None):
        split = SPLITS[seed % len(SPLITS)]
        start = time.process_time()
        room = furnish_room(seed, split)
        samples["CPU seconds a room"].append(time.process_time() - start)
        scene = room.scene
        samples["objects a room"].append(len(scene.objects))
        samples["triangles a room"].append(sum(len(item.faces) for item in scene.objects))
        labels.update(item.label for item in scene.objects)

        geometry, physics = Geometry(scene, threads=1), Physics(scene)
        positive = to_labels(geometry.scene_parameters()) == POSITIVE
        positives[split] += positive.sum(axis=(0, 1))
        resting = [(subject, object_) for subject, object_, rests in room.supports if rests]
        intended += len(resting)
        for fault, found in (
            ("not on", [pair for pair in resting if not positive[*pair, INDEX["on"]]]),
            ("interpenetrating", physics.interpenetrating()),
            ("floating", [(id_,) for id_ in physics.floating()]),
        ):
            faults[fault] += len(found)
            for ids in found:
                tqdm.write(f"{scene.name}, {split}: {fault}: {', '.join(scene.objects[id_].name for id_ in ids)}")

        caster = Caster(scene, threads=1)
        for index, camera in enumerate(place_cameras(caster, views, seed) if views else []):
            visible = caster.visible(camera)
            samples["visible objects a view"].append(len(visible))
            if index == 0:
                positives[split] += (to_labels(geometry.view_parameters(camera, visible)) == POSITIVE).sum(axis=(0, 1))

    print(f"{len(seeds)} rooms{'':20}{'least':>10}{'mean':>10}{'most':>10}")
    for name, values in samples.items():
        print(f"{name:28}{min(values):10.2f}{np.mean(values):10.2f}{max(values):10.2f}")
    print(f"intended supports that are `on`: {intended - faults['not on']} of {intended}")
    print(f"interpenetrating pairs: {faults['interpenetrating']}; floating objects: {faults['floating']}")
    print("objects by class:", ", ".join(f"{label} {labels[label]}" for label in CLASSES))
    print(f"{'positives':14}{''.join(f'{split:>12}' for split in SPLITS)}   (view_*: first view of each room)")
    for index, name in enumerate(PREDICATES):
        print(f"{name:14}{''.join(f'{positives[split][index]:12}' for split in SPLITS)}")


def contact_sheet(seed: int, columns: int = 4, rows: int = 3, width: int = 400, height: int = 300) -> Image.Image:
    """The first view of consecutive seeds, with the kinds of room in turn."""
    kinds = list(RECIPES)
    sheet = Image.new("RGB", (columns * width, rows * height))
    for index in range(columns * rows):
        scene = furnish_room(seed + index, "train", kinds[index % len(kinds)]).scene
        caster = Caster(scene)
        (camera,) = place_cameras(caster, 1, seed + index)
        image = Image.fromarray(Renderer(caster).render(camera).image)
        row, column = divmod(index, columns)
        sheet.paste(image.resize((width, height), Image.Resampling.LANCZOS), (column * width, row * height))
    return sheet


if __name__ == "__main__":
    main()
