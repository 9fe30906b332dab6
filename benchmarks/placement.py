"""Speed and size of proto-relations, against marching the paper's rays through voxels.

python -m benchmarks.placement [SCENE.glb] [--skip-vdb]

The scene needs a sofa and a shelf with fronts, a table, a light and a floor. Without one, a living room is generated.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import resource
import tempfile
from pathlib import Path

import numba
import numpy as np

from benchmarks.timing import cpu_seconds
from copasg_builders import Space, find_poses, read_scene
from copasg_builders.annotation import measure
from copasg_builders.frames import Frame
from copasg_builders.geometry.caster import Caster, pack_rays
from copasg_builders.geometry.directions import basis_around
from copasg_builders.geometry.rays import FAN_STEP, back_surface, corners_of, fan_of
from copasg_builders.geometry.resolution import PITCH
from copasg_builders.placement.grids import EMPTY, field_blocks
from copasg_builders.placement.vdb import write_scene_vdb
from copasg_builders.sources.rooms import generate_room
from copasg_builders.sources.scene_rows import scene_row
from copasg_datasets.storage.schema import SCENE_FEATURES
from copasg_datasets.storage.shards import encode_shard
from copasg_reasoning import place
from tests.builders.placement.test_regions import CLOSED_FORMS, hall

REQUESTS = (
    'on("table") & next_to("light", 0.5) - front("sofa", 10)',
    'on("floor") & next_to("sofa", 1) - front("shelf", 10)',
    'front("sofa", 20) & next_to("sofa", 2) - above("table")',
    'on("shelf") | on("table") - next_to("sofa", 0.5)',
)


@numba.njit(cache=True, fastmath=True)
def march(rays, lengths, angles, grid):
    """Keep the least angle in each voxel that a ray crosses (Amanatides and Woo). Rays are given in voxels."""
    for ray in range(len(rays)):
        x, y, z, dx, dy, dz = rays[ray]
        i, j, k = int(x), int(y), int(z)
        di, dj, dk = (1 if dx > 0 else -1), (1 if dy > 0 else -1), (1 if dz > 0 else -1)
        sx, sy, sz = 1 / max(abs(dx), 1e-9), 1 / max(abs(dy), 1e-9), 1 / max(abs(dz), 1e-9)
        tx, ty, tz = abs(i + (dx > 0) - x) * sx, abs(j + (dy > 0) - y) * sy, abs(k + (dz > 0) - z) * sz
        travelled = 0.0
        while travelled < lengths[ray] and 0 <= i < grid.shape[0] and 0 <= j < grid.shape[1] and 0 <= k < grid.shape[2]:
            grid[i, j, k] = min(grid[i, j, k], angles[ray])
            if tx < ty and tx < tz:
                i, travelled, tx = i + di, tx, tx + sx
            elif ty < tz:
                j, travelled, ty = j + dj, ty, ty + sy
            else:
                k, travelled, tz = k + dk, tz, tz + sz


def marched_field(space, caster, anchor, vector, stop, step=FAN_STEP):
    """The paper's field. With `stop` its rays end at what they meet; without, they cover the same space as ours."""
    basis, (fan_angles, fan, _) = basis_around(vector), fan_of(step)
    surface = back_surface(Caster(space.scene, 1, only=[anchor]), basis)
    fans = pack_rays(corners_of(surface, basis)[:, None], fan @ basis).reshape(-1, 6)
    rays = np.concatenate([pack_rays(surface, vector), fans])
    lengths = caster.cast_centred(rays).distances.clip(max=1e4) / PITCH if stop else np.full(len(rays), 1e6, np.float32)
    rays[:, :3] = (rays[:, :3] - space.lattice.corner) / PITCH
    grid = np.full(space.lattice.shape, EMPTY, np.float32)
    march(rays, lengths, np.r_[np.zeros(len(surface)), np.tile(fan_angles, 4)].astype(np.float32), grid)
    return grid


def our_blocks(space, anchor, predicate):
    (term,) = space.proto(predicate, anchor).terms
    return field_blocks(term, space.lattice, space.scene.objects[anchor].bounds - space.origin)


def report_fields(space):
    caster = Caster(space.scene, 1)
    fronted = [id_ for id_, item in enumerate(space.scene.objects) if item.front is not None and item.label != "window"]
    totals, errors, voxels, reached = np.zeros(3), [], 0, 0
    for repeat, anchor in enumerate(fronted[:1] + fronted[:: max(len(fronted) // 4, 1)][:4]):
        (term,) = space.proto("front", anchor).terms
        ours, _ = cpu_seconds(lambda anchor=anchor: sum(1 for _ in our_blocks(space, anchor, "front")))
        stopped = cpu_seconds(lambda term=term: marched_field(space, caster, term.anchor, term.field.direction, True))[
            0
        ]
        passing, grid = cpu_seconds(
            lambda term=term: marched_field(space, caster, term.anchor, term.field.direction, False)
        )
        if repeat:  # The first round only loads compiled code.
            totals += ours, stopped, passing
            reached += np.count_nonzero(grid < EMPTY)
            for first, block in our_blocks(space, anchor, "front"):
                voxels += np.count_nonzero(block < EMPTY)
                spots = np.random.default_rng(first).integers(0, block.shape, (50, 3))
                exact = np.nan_to_num(term.field.values(space.lattice.centres(first + spots)), nan=90)
                errors.append(np.abs(block[tuple(spots.T)].clip(max=90) - exact))
        del grid
    ours, stopped, passing = totals / repeat
    print(f"a full front field, mean of {repeat} anchors: {voxels / repeat / 1e6:.0f}M voxels in {ours:.3f} s of CPU")
    print(
        "  interpolation error: median {:.3f}°, 99.9th percentile {:.2f}°".format(
            *np.percentile(np.concatenate(errors), [50, 99.9])
        )
    )
    print(f"  marching through the same space: {passing:.2f} s ({passing / ours:.0f} times)")
    print(f"    it reaches {reached / voxels:.0%} of the voxels: {passing / ours * voxels / reached:.0f} times a voxel")
    fine = np.degrees(PITCH / 6)
    fan_of(fine)
    theirs, _ = cpu_seconds(lambda: marched_field(space, caster, anchor, term.field.direction, False, fine).shape)
    last, _ = cpu_seconds(lambda: sum(1 for _ in our_blocks(space, anchor, "front")))
    print(f"  with fans that miss no voxel within 6 m, last anchor: {theirs:.1f} s ({theirs / last:.0f} times)")
    print(f"  marching only as far as the first object: {stopped:.2f} s ({stopped / ours:.0f} times)")


def report_requests(scene):
    for request in REQUESTS:
        find_poses(place(scene, request), np.full(3, 0.2) / scene.frame.metres)
    for request in REQUESTS:
        space = Space(scene)
        first, _ = cpu_seconds(lambda space=space, request=request: place(space, request).points(10))
        again, _ = cpu_seconds(lambda space=space, request=request: place(space, request).points(10))
        region, size = place(space, request), np.full(3, 0.2) / scene.frame.metres
        posing, poses = cpu_seconds(lambda region=region, size=size: find_poses(region, size))
        print(
            f"{request}: {first:.2f} s as the first request, {again:.2f} s after; {len(poses)} poses in {posing:.2f} s"
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def report_sizes(space):
    row = scene_row("scene", space.scene, measure(space.scene, [], Frame()))
    stored = len(encode_shard([row], SCENE_FEATURES))
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = cpu_seconds(lambda: write_scene_vdb(space, Path(folder), progress=True))
        files = sum(path.stat().st_size for path in Path(folder).iterdir())
    print(f"stored {stored / 1e6:.1f} MB; VDB {files / 1e6:.0f} MB ({files / stored:.0f} times) in {seconds:.0f} s")


def report_volumes():
    """The worst error over a box's regions, upright and turned, whose volumes have closed forms."""
    errors = []
    for space in (hall(0), hall(31)):
        for (predicate, limit), exact in CLOSED_FORMS.items():
            errors.append(space.proto(predicate, "crate").within(limit).volume / exact - 1)
    print(f"volumes against {len(errors)} closed forms: worst error {np.abs(errors).max():.2%}")


def living_room():
    wanted = {"sofa", "shelf", "table", "light"}
    rooms = (generate_room(seed, "train") for seed in range(100))
    return next(room for room in rooms if wanted <= {item.label for item in room.objects})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?")
    parser.add_argument("--skip-vdb", action="store_true")
    args = parser.parse_args()
    scene = read_scene(args.scene) if args.scene else living_room()
    print(scene)
    report_volumes()
    report_requests(scene)
    report_fields(Space(scene))
    if not args.skip_vdb:
        report_sizes(Space(scene))


if __name__ == "__main__":
    main()
