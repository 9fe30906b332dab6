"""Light that arrives from other surfaces and from the sky, which also darkens corners and the ground under things.

Each sample of the lattice gathers along a few rays. The light where those land is pooled in cells of space, one for
each side that a surface can face. Some of the landing points test the lights and cast a ray further, to another cell,
and passing light along these links a few times adds the later bounces. The cells belong to the view alone, so no view
depends on another, and they suit any scale.
"""

import numpy as np

from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.caster import Caster, Hits
from copasg_builders.geometry.vectors import dot, moved, read, scaled, tangents, tinted, unit, write
from copasg_builders.rendering.interleaving import pattern
from copasg_builders.rendering.lights import POWER, sky_color, sky_of
from copasg_builders.rendering.shadows import direct_shares, strongest_lights
from copasg_builders.rendering.surfaces import (
    DISTANCE,
    EMISSION,
    FLAT_NORMAL,
    GLASS,
    HEADING,
    MATERIAL,
    MEAN_COLOR,
    METALLIC,
    NORMAL,
    ROUGHNESS,
    Surfaces,
    describe,
    lifted,
)
from copasg_datasets.objects import Vector

PERIOD = 8
RAYS = 2
PATTERN = pattern(PERIOD, RAYS)
GLOSS_PATTERN = pattern(PERIOD // 2, 1)
GLOSSY = 0.42
SCOUTS = 5000
BOUNCES = 5
CELL_BITS = 15
# No single ray may bring more than this many times the mean, or a small bright spot would leave blotches.
BRIGHTEST = 12.0
# Stands in for the bounces that are cut off, and keeps a room without any light from being black.
FILL, DARKNESS = 0.07, 1e-3

CellTable = tuple[np.ndarray, np.ndarray, float]
"""The keys of a hash table of cells, the (3,) eye that they lie around, and the nearest ones' size in metres."""


def gather(
    caster: Caster,
    opaque: Caster,
    surfaces: Surfaces,
    lights: np.ndarray,
    windows: np.ndarray,
    samples: np.ndarray,
    width: int,
    eye: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For a lattice of N samples, seen from the centred `eye`: (3, N) diffuse light, and (4, N) finer details.

    The details are the glossy reflection's RGB, and how open the sample's near surroundings are, from 0 to 1. Both
    arrays still need averaging: over PERIOD, and over half of it.
    """
    sky = sky_of(caster.scene)
    rays, owners = _gathering_rays(samples, surfaces.materials, width)
    hits = caster.cast_centred(rays)
    distances = samples[::7, DISTANCE][samples[::7, MATERIAL] >= 0]
    cell_size = max(float(np.median(distances)) / 10, 1e-9) if len(distances) else 1.0
    table = np.zeros(1 << CELL_BITS, np.int64), eye, cell_size
    cells, albedos, glows = _landings(surfaces, windows, rays, hits, sky, table)
    landed = np.flatnonzero(cells[:, 0] >= 0)
    # An irregular choice, since any fixed step would keep picking the same directions of the pattern.
    count = min(SCOUTS, len(landed))
    places = (np.arange(count) + np.random.default_rng(0).random(count)) * len(landed) / max(count, 1)
    chosen = landed[places.astype(int)]
    # The scouts of one cell go in a row, so their rays spread evenly and share the work of tracing.
    chosen = chosen[np.lexsort(cells[chosen].T)]
    scouts = describe(surfaces, rays[chosen], hits.at(chosen), 0.0)
    lights = strongest_lights(opaque, lights, scouts[::23].copy())
    direct = np.zeros((count, 3))
    for number, power in enumerate(lights[:, POWER : POWER + 3]):
        direct += np.outer(direct_shares(opaque, lights, number, scouts), power)
    onward = _onward_rays(scouts)
    further = _landings(surfaces, windows, onward, caster.cast_centred(onward), sky, table)
    light = _settle(cells[chosen], direct, *further)
    return _collect(owners, cells, albedos, glows, hits.distances, light, samples, cell_size)


@inner
def _scattered(normal: Vector, flat: Vector, x: float, y: float) -> Vector:
    """The direction above the point (x, y) of the unit disc around a normal, kept above the face."""
    first, second = tangents(normal)
    return _above(moved(moved(scaled(normal, np.sqrt(1 - x * x - y * y)), first, x), second, y), flat)


@inner
def _above(direction: Vector, flat: Vector) -> Vector:
    return moved(direction, flat, -2 * min(dot(direction, flat), 0.0))


@kernel
def _gathering_rays(samples: np.ndarray, materials: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit rays, and the sample that casts each. The owner of a glossy ray is given as -1 - its sample."""
    rays, owners = np.empty(((RAYS + 1) * len(samples), 6), np.float32), np.empty((RAYS + 1) * len(samples), np.int32)
    count, height = 0, len(samples) // width
    # Samples of one phase cast nearly parallel rays, which are faster to trace in a row.
    for phase in range(PERIOD * PERIOD * (RAYS + 1)):
        ray, top, left = phase // PERIOD**2, phase // PERIOD % PERIOD, phase % PERIOD
        for row in range(top, height, PERIOD):
            for index in range(row * width + left, (row + 1) * width, PERIOD):
                material = int(samples[index, MATERIAL])
                if material < 0 or (ray == RAYS and not is_glossy(materials, material)):
                    continue
                normal, flat = read(samples, index, NORMAL), read(samples, index, FLAT_NORMAL)
                if ray < RAYS:
                    direction = _scattered(normal, flat, PATTERN[top, left, ray, 2], PATTERN[top, left, ray, 3])
                else:
                    blur = min(1.3 * materials[material, ROUGHNESS] ** 2, 0.4)
                    x, y = GLOSS_PATTERN[top % 4, left % 4, 0, 2], GLOSS_PATTERN[top % 4, left % 4, 0, 3]
                    facet, heading = _scattered(normal, flat, blur * x, blur * y), read(samples, index, HEADING)
                    direction = _above(moved(heading, facet, -2 * dot(heading, facet)), flat)
                write(rays, count, 0, lifted(samples, index, 1.0))
                write(rays, count, 3, direction)
                owners[count] = index if ray < RAYS else -1 - index
                count += 1
    return rays[:count], owners[:count]


@inner
def is_glossy(materials: np.ndarray, material: int) -> bool:
    """Whether a material shows reflections of its surroundings. Others reflect just their diffuse light."""
    return materials[material, ROUGHNESS] < GLOSSY + 0.15 * materials[material, METALLIC]


@kernel
def _onward_rays(scouts: np.ndarray) -> np.ndarray:
    rays = np.empty((len(scouts), 6), np.float32)
    for index in range(len(scouts)):
        radius, angle = np.sqrt((index * 0.7548776662 + 0.5) % 1), 2 * np.pi * index * 0.5698402910
        flat = read(scouts, index, FLAT_NORMAL)
        write(rays, index, 0, lifted(scouts, index, 1.0))
        write(rays, index, 3, _scattered(flat, flat, 0.999 * radius * np.cos(angle), 0.999 * radius * np.sin(angle)))
    return rays


@kernel
def _landings(
    surfaces: Surfaces, windows: np.ndarray, rays: np.ndarray, hits: Hits, sky: Vector, table: CellTable
) -> tuple:
    """For each ray: its (2,) small and large cell, or -1; the (3,) albedo there; and the (3,) light that is emitted.

    A window gives nothing here, because it is one of the lights.
    """
    first_faces, _, faces, _, _, colors, face_materials, materials, _, _ = surfaces
    objects, distances, hit_faces, _, normals = hits
    keys, eye, cell_size = table
    cells = np.full((len(rays), 2), -1, np.int32)
    albedos, glows = np.zeros((len(rays), 3), np.float32), np.zeros((len(rays), 3), np.float32)
    parents = np.full(len(keys), -1, np.int32)
    used = np.count_nonzero(keys)
    for index in range(len(rays)):
        heading = read(rays, index, 3)
        if objects[index] < 0:
            write(glows, index, 0, sky_color(sky, unit(heading)))
            continue
        face = first_faces[objects[index]] + hit_faces[index]
        material = face_materials[face]
        if materials[material, GLASS] and windows[objects[index]]:
            continue
        write(glows, index, 0, read(materials, material, EMISSION))
        albedo = tinted(read(materials, material, MEAN_COLOR), read(colors, faces[face, 0], 0))
        write(albedos, index, 0, scaled(albedo, 0.92))
        normal = read(normals, index, 0)
        side = _side(normal if dot(normal, heading) < 0 else scaled(normal, -1.0))
        offset = moved(moved(read(rays, index, 0), heading, distances[index]), (eye[0], eye[1], eye[2]), -1.0)
        offset, level = scaled(offset, 1 / cell_size), 0
        # Far cells are larger, so that a landscape needs few.
        while max(abs(offset[0]), abs(offset[1]), abs(offset[2])) > 24 and level < 60:
            offset, level = scaled(offset, 0.5), level + 1
        x, y, z = int(offset[0] + 32.37), int(offset[1] + 32.37), int(offset[2] + 32.37)
        kind = (level * 8 + side) * 2
        if used < len(keys) // 2:
            cell = _find_slot(keys, (kind << 21 | x << 14 | y << 7 | z) + 1)
            if parents[cell] < 0:
                parents[cell] = _find_slot(keys, ((kind + 1) << 21 | x // 4 << 14 | y // 4 << 7 | z // 4) + 1)
                used += 2
            cells[index, 0], cells[index, 1] = cell, parents[cell]
        else:
            cells[index, 0] = cells[index, 1] = _find_slot(keys, -1)
    return cells, albedos, glows


@inner
def _find_slot(keys: np.ndarray, key: int) -> int:
    """The place of a non-zero key in a hash table, which it claims if new. The size is a power of two, with room."""
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & (len(keys) - 1)
    keys[slot] = key
    return slot


@inner
def _side(normal: Vector) -> int:
    x, y, z = abs(normal[0]), abs(normal[1]), abs(normal[2])
    if z * 1.02 > max(x, y):
        return 4 + (normal[2] > 0)
    return 2 + (normal[1] > 0) if y * 1.02 > x else 0 + (normal[0] > 0)


@inner
def _add(table: np.ndarray, row: int, color: Vector, times: float) -> None:
    write(table, row, 0, moved(read(table, row, 0), color, times))


@inner
def _pooled(light: np.ndarray, cells: np.ndarray, index: int) -> Vector:
    """The mean light in a ray's small cell. Where few scouts landed it leans on the large cell, and that on them all.

    Each row of `light` holds a sum of RGB and a count. The last holds the mean over all scouts.
    """
    mean = read(light, len(light) - 1, 0)
    for level in (1, 0):
        cell = cells[index, level]
        mean = scaled(moved(read(light, cell, 0), mean, 0.7), 1 / (light[cell, 3] + 0.7))
    return mean


@kernel
def _settle(
    homes: np.ndarray, direct: np.ndarray, cells: np.ndarray, albedos: np.ndarray, glows: np.ndarray
) -> np.ndarray:
    """The table that `_pooled` reads, from the scouts' own cells, their direct light, and their rays' landings."""
    light = np.zeros(((1 << CELL_BITS) + 1, 4), np.float32)
    values = np.empty((len(homes), 3))
    for _ in range(BOUNCES):
        fill = moved((DARKNESS, DARKNESS, DARKNESS), (1.0, 1.0, 1.0), FILL * light[-1, :3].sum() / 3)
        for index in range(len(homes)):
            value = moved(moved(read(direct, index, 0), read(glows, index, 0), 1.0), fill, 1.0)
            if cells[index, 0] >= 0:
                value = moved(value, tinted(read(albedos, index, 0), _pooled(light, cells, index)), 0.85)
            write(values, index, 0, value)
        for cell in homes.ravel():
            light[cell, :] = 0
        light[-1, :] = 0
        for index in range(len(homes)):
            value = read(values, index, 0)
            for cell in (homes[index, 0], homes[index, 1]):
                _add(light, cell, value, 1.0)
                light[cell, 3] += 1
            _add(light, len(light) - 1, value, 1 / len(homes))
    return light


@kernel
def _collect(
    owners: np.ndarray,
    cells: np.ndarray,
    albedos: np.ndarray,
    glows: np.ndarray,
    distances: np.ndarray,
    light: np.ndarray,
    samples: np.ndarray,
    cell_size: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Add up what each sample's rays bring."""
    total = 0.0
    for index in range(len(owners)):
        if cells[index, 0] >= 0:
            _add(glows, index, tinted(read(albedos, index, 0), _pooled(light, cells, index)), 1.0)
        total += glows[index, 0] + glows[index, 1] + glows[index, 2]
    limit = BRIGHTEST * total / max(len(owners), 1)
    diffuse, details = np.zeros((3, len(samples)), np.float32), np.zeros((4, len(samples)), np.float32)
    for index, owner in enumerate(owners):
        scale = min(1.0, limit / (glows[index, 0] + glows[index, 1] + glows[index, 2] + 1e-30))
        for channel in range(3):
            if owner >= 0:
                diffuse[channel, owner] += glows[index, channel] * scale / RAYS
            else:
                details[channel, -1 - owner] = glows[index, channel] * scale
        if owner >= 0:
            details[3, owner] += min(distances[index] / (0.4 * cell_size), 1.0) / RAYS
    return diffuse, details
