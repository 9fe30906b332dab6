"""Make the asset catalogue: `python -m copasg_builders.sources.infinigen.collect WORKDIR [-o FILE]`.

Full meshes stay in WORKDIR, so the same command resumes an interrupted run, and a new reduction needs no Blender.
"""

import argparse
import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.blender.environments import INFINIGEN, BlenderError
from copasg_builders.sources.blender.looks import kind_of, load, material_of
from copasg_builders.sources.blender.reduction import RegionMesh, face_areas, reduce
from copasg_builders.sources.catalogue import LABELS, PACKAGED, Asset, write_catalogue
from copasg_builders.sources.nodes import vector
from copasg_datasets.storage.layout import SPLIT_CYCLE

SEEDS = {
    40: "Chair",
    36: "Sofa",
    24: "Bed TableDining",
    20: "BookColumn BookStack CellShelf CoffeeTable KitchenCabinet LargeShelf OfficeChair SideTable SimpleBookcase "
    "SimpleDesk SingleCabinet Vase Window",
    16: "TVStand WallArt",
    14: "BarChair Bathtub Bowl CeilingLight Cup DeskLamp FloorLamp Toilet",
    12: "Monitor TV",
    10: "BeverageFridge Dishwasher Fruit Hardware Microwave Mirror Pan Pillow Plate Pot Rug Sink StandingSink Towel "
    "Wineglass",
    8: "Bottle LargePlantContainer Mattress NatureShelfTrinkets PlantContainer",
    6: "Boulder Chopsticks Fork GlassPanelDoor Knife LiteDoor LouverDoor Oven PanelDoor Pillar Spoon",
    4: "Balloon Blanket BoxComforter Comforter",
}
"""How many seeds each factory is tried with: most for the furniture that fills rooms, fewest for slow factories."""

SECONDS = 25
"""An asset that takes more CPU time is left out."""

TRIANGLES = {
    **dict.fromkeys(("cutlery", "fruit", "hardware", "rock"), 400),
    **dict.fromkeys(("book", "bottle", "bowl", "cup", "pan", "plate", "pot", "towel", "vase", "wineglass"), 700),
    **dict.fromkeys(("light", "pillow", "screen", "trinket"), 1000),
    "plant": 5000,
}
"""The budget by label, where it is not 2,000. A mesh exceeds it rather than lose detail above 0.4% of its diagonal."""

MOST_TRIANGLES = 12000
"""An asset that stays larger, such as a cactus with all its spines, is left out."""

ROUGH = ("fruit", "rock", "trinket")
"""Small things with bumpy skins, which may lose detail up to 1.2%."""

LENGTHS = {"Fruit": (0.07, 0.1), "Boulder": (0.1, 0.2)}
"""These factories work at the scale of a landscape. Their longest side is brought into this range, in metres."""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=PACKAGED)
    args = parser.parse_args(arguments)
    # Equal seeds would give different factories the same materials.
    plan = {
        factory: [zlib.crc32(factory.encode()) % 10000 * 1000 + number for number in range(count)]
        for count, factories in SEEDS.items()
        for factory in factories.split()
    }
    spawn(plan, args.workdir.absolute())
    write_catalogue(entries(plan, args.workdir), args.output)


def spawn(plan: dict[str, list[int]], folder: Path) -> None:
    """Try each factory with each of its seeds, unless that has been done. Blender restarts after a crash."""

    def untried(factory: str) -> list[tuple[str, int]]:
        return [(factory, seed) for seed in plan[factory] if not (folder / f"{factory}-{seed}.log").exists()]

    for factory in tqdm(plan, "Generating", unit=" factories"):
        while waiting := untried(factory):
            try:
                INFINIGEN.run_script("spawn", {"folder": str(folder), "seconds": SECONDS, "assets": waiting}, folder)
            except BlenderError:
                if untried(factory) == waiting:
                    raise
            except KeyboardInterrupt:
                # The latest one was stopped, and did not crash.
                for _, seed in [asset for asset in waiting if asset not in untried(factory)][-1:]:
                    (folder / f"{factory}-{seed}.log").unlink()
                raise


def entries(plan: dict[str, list[int]], folder: Path) -> Iterator[Asset]:
    """The sound assets among those generated, without repeats, dealt into splits."""
    seen = set()
    for factory, seeds in tqdm(plan.items(), "Reducing", unit=" factories"):
        kept = 0
        for path in (folder / f"{factory}-{seed}.npz" for seed in seeds):
            entry = prepare(path) if path.exists() else None
            if entry is None or len(entry.faces) > MOST_TRIANGLES:
                continue
            if (shape := hashlib.sha256(entry.vertices.round(3).tobytes()).digest()) in seen:
                continue
            seen.add(shape)
            yield replace(entry, split=SPLIT_CYCLE[kept % len(SPLIT_CYCLE)])
            kept += 1


def prepare(path: Path) -> Asset | None:
    """The asset in FACTORY-SEED.npz, posed and reduced; None if a modifier has thrown vertices far out."""
    factory, seed = path.stem.split("-")
    label, rng = LABELS[factory], np.random.default_rng(int(seed))
    mesh, described = load(path)
    vertices = mesh.vertices.astype(float)
    if label in ("door", "window"):
        vertices = vertices[:, [1, 0, 2]] * (1, -1, 1)
    size = np.ptp(vertices[np.unique(mesh.faces)], axis=0)
    if factory in LENGTHS:
        scale = rng.uniform(*LENGTHS[factory]) / size.max()
        vertices, size = vertices * scale, size * scale
    if not (size < (8, 8, 3.5)).all():
        return None
    full, diagonal = mesh._replace(vertices=vertices), float(np.linalg.norm(size))
    coarse = 0.012 if label in ROUGH else 0.004
    reduced = reduce(full, TRIANGLES.get(label, 2000), 2e-4 * diagonal, coarse * diagonal)
    low, high = reduced.vertices.min(axis=0), reduced.vertices.max(axis=0)
    origin = np.array([*(low + high)[:2] / 2, low[2]])

    areas = np.bincount(reduced.regions, face_areas(reduced.vertices, reduced.faces))
    order = np.argsort(-areas, kind="stable")
    regions = [described[index] for index in order[: np.count_nonzero(areas)]]
    kinds = [kind_of(region, label) for region in regions]
    if label == "art":
        # The picture is the one plain quadrilateral, whichever shader it has.
        kinds[np.bincount(np.argsort(order)[reduced.regions]).argmin()] = "art"
    elif factory in ("DeskLamp", "FloorLamp"):
        kinds[0] = "light"
    return Asset(
        name=path.stem,
        factory=factory,
        split="train",
        size=vector((high - low).round(6)),
        vertices=reduced.vertices - origin,
        faces=reduced.faces,
        face_materials=np.argsort(order)[reduced.regions].clip(max=len(regions) - 1),
        materials=tuple(map(material_of, regions)),
        kinds=tuple(kinds),
        deviation=round(deviation(full, reduced, rng), 5),
    )


def deviation(full: RegionMesh, reduced: RegionMesh, rng: np.random.Generator) -> float:
    """The distance from the reduced surface, in metres, that 99% of 5,000 points on the full one stay within."""
    areas = face_areas(full.vertices, full.faces)
    corners = full.vertices[full.faces[rng.choice(len(areas), 5000, p=areas / areas.sum())]]
    points = np.einsum("nk,nkd->nd", rng.dirichlet((1, 1, 1), len(corners)), corners)
    surface = Caster(Scene((SceneObject("reduced", "reduced", reduced.vertices, reduced.faces),)), threads=1)
    return float(np.quantile(surface.clearance(points), 0.99))


if __name__ == "__main__":
    main()
