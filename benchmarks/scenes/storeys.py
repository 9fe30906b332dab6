"""Whether objects get their storeys and rooms, and how fast: `python -m benchmarks.scenes.storeys SCENE`.

SCENE is a furnished house of one storey. Copies of it are stacked and set side by side, so each object's storey is
known, and its rooms must be those that it has in the single house.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.timing import cpu_seconds, print_header, print_row
from copasg_builders import read_scene
from copasg_builders.limits import MAX_OBJECTS
from copasg_datasets.buildings.places import locate

STOREYS = 4


def stacked(scene, copies):
    """The objects and rooms of some copies of a scene, in towers of `STOREYS`."""
    width, _, height = np.ptp(scene.bounds, axis=0)
    objects, rooms = [], []
    for copy in range(copies):
        x, z = copy // STOREYS * (width + 2), copy % STOREYS * height
        objects += [replace(item, name="", vertices=item.vertices + np.array([x, 0, z])) for item in scene.objects]
        rooms += [
            replace(room, outline=room.outline + np.array([x, 0]), floor=room.floor + z, ceiling=room.ceiling + z)
            for room in scene.rooms
        ]
    return objects, rooms


def report(title, scene, copies, change=lambda item: item):
    objects, rooms = stacked(scene, copies)
    objects = [change(item) for item in objects]
    triangles = sum(len(item.faces) for item in objects if item.bounds.size)  # A scene has its boxes already.
    seconds, places = cpu_seconds(lambda: locate(objects, rooms))
    alone = locate(*stacked(scene, 1)) * copies
    storeys = [place.storeys == (at // len(scene.objects) % STOREYS,) for at, place in enumerate(places)]
    same = [place.rooms == single.rooms for place, single in zip(places, alone)]
    print_row(
        title, len(objects), f"{triangles:,}", f"{np.mean(storeys):.1%}", f"{np.mean(same):.1%}", f"{seconds:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("--up")
    parser.add_argument("--unit")
    args = parser.parse_args()
    scene, rng = read_scene(args.scene, args.up, args.unit), np.random.default_rng(0)

    def sunk(item):
        return replace(item, vertices=item.vertices + np.array([0, 0, rng.uniform(-0.03, 0.03)]))

    def noisy(item):
        return replace(item, vertices=item.vertices + rng.normal(0, 0.003, item.vertices.shape))

    print_header("House", "Objects", "Triangles", "Right storey", "Same rooms", "CPU seconds")
    report("as it is", scene, 1)
    report("stacked", scene, STOREYS)
    report("sunk or floating by up to 3 cm", scene, STOREYS, sunk)
    report("with 3 mm of noise", scene, STOREYS, noisy)
    report("without labels", scene, STOREYS, lambda item: replace(item, label="object"))
    report("at the limit of objects", scene, MAX_OBJECTS // len(scene.objects))


if __name__ == "__main__":
    main()
