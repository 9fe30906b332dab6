"""Random furniture of a few boxes, as people block out a room, and plain shapes that have no front.

Each function takes a NumPy generator and returns meshes. Things face +X, with their backs at x = 0.
"""

from itertools import pairwise

import numpy as np
import trimesh

from copasg_builders.shapes import box_mesh, rotation


def box(x0, x1, y0, y1, z0, z1):
    return box_mesh((x0, y0, z0), (x1, y1, z1))


def pair(x0, x1, y0, y1, z0, z1):
    return [box(x0, x1, y0, y1, z0, z1), box(x0, x1, -y0, -y1, z0, z1)]


def legs(rng, depth, half, top):
    thick = rng.uniform(0.02, 0.08)
    return [part for x in (0, depth - thick) for part in pair(x, x + thick, half - thick, half, 0, top)]


def leaning(parts, angle, height):
    """Tipped backward about a line at that height over the origin."""
    return [((points - (0, 0, height)) @ rotation(1, -angle).T + (0, 0, height), faces) for points, faces in parts]


def seat(rng):
    u, is_soft = rng.uniform, rng.random() < 0.55
    half = u(0.33, 1.4) if is_soft else rng.choice([u(0.19, 0.3), u(0.5, 1)], p=[0.85, 0.15])
    depth, thick = (u(0.65, 1.05), u(0.1, 0.3)) if is_soft else (u(0.38, 0.6), u(0.02, 0.08))
    height = u(0.3, 0.5) if is_soft or rng.random() < 0.85 else u(0.6, 0.8)
    top, under = height + u(0.2, 0.65), rng.choice([0, u(0.05, 0.2)]) if is_soft else height - u(0.02, 0.1)
    parts = [box(0, depth, -half, half, under, height), *(legs(rng, depth, half, under) if under else [])]
    start = u(height, top - 0.08) if not is_soft and rng.random() < 0.5 else under
    back = [
        box(0, thick, -half, half, start, top),
        *pair(0, thick, half - 0.04, half, height, top)[: 2 * (start > height)],
    ]
    parts += leaning(back, rng.choice([0, u(0, 0.35)]), height)
    if rng.random() < (0.8 if is_soft else 0.3):
        arm = min(top, height + u(0.1, 0.35))
        parts += pair(0, depth * u(0.8, 1), half, half + thick * u(0.5, 1), under if is_soft else arm - 0.04, arm)
    if half < 0.3 and rng.random() < 0.12:
        parts.append(box(0.2, depth + u(0, 0.2), u(-0.1, 0.2), half + u(0.05, 0.25), height + 0.22, height + 0.24))
    if is_soft and half > 0.9 and rng.random() < 0.4:
        end = min(depth + u(0.4, 1.2), 1.7 * half)
        parts.append(box(depth, end, half - u(0.6, 0.9), half, under, height))
        parts += [box(0, end, half - thick, half, height, top)] * (rng.random() < 0.5)
    return parts


def bench(rng):
    depth, half, height = rng.uniform([0.28, 0.45, 0.38], [0.55, 1, 0.6])
    top = box(0, depth, -half, half, height - rng.uniform(0.03, 0.12), height)
    ends = pair(0, depth, half - 0.05, half, 0, height)
    return [[top, *legs(rng, depth, half, height)], [top, *ends], [box(0, depth, -half, half, 0, height)]][
        rng.integers(3)
    ]


def bed(rng):
    u = rng.uniform
    length, half, height, under = u(1.85, 2.25), u(0.4, 1), u(0.25, 0.65), rng.choice([0, u(0.05, 0.2)])
    parts = [box(0, length, -half, half, under, height), *(legs(rng, length, half, under) if under else [])]
    if rng.random() < 0.4:
        parts.append(
            box(-0.03, length + 0.03, -half - 0.04, half + 0.04, under, under + (height - under) * u(0.3, 0.7))
        )
    if has_board := rng.random() < 0.8:
        rise, wide = u(0.15, 0.8), half + rng.choice([0, u(0, 0.1), u(0, 0.5)])
        parts.append(box(-u(0.03, 0.15), 0, -wide, wide, 0, height + rise))
        parts += [box(length, length + 0.05, -half, half, 0, height + rise * u(0, 0.7))] * (rng.random() < 0.35)
    if not has_board or rng.random() < 0.6:
        near, far, top = u(0.02, 0.12), u(0.35, 0.55), height + u(0.06, 0.2)
        one = [box(near, far, -0.7 * half, 0.7 * half, height, top)]
        parts += pair(near, far, 0.05, half - 0.08, height, top) if half > 0.6 else one
    if rng.random() < 0.4:
        parts.append(box(u(0.5, 1.4), length + 0.02, -half - 0.02, half + 0.02, height - 0.15, height + u(0.01, 0.07)))
    return parts


def _carcass(rng):
    """The depth, half width and height of a wardrobe, bookcase, dresser, sideboard, nightstand, appliance or fridge."""
    low, high = np.array(
        [
            [(0.5, 0.4, 1.7), (0.68, 1.3, 2.4)],
            [(0.25, 0.3, 0.8), (0.42, 0.9, 2.2)],
            [(0.4, 0.35, 0.7), (0.6, 0.8, 1.3)],
            [(0.35, 0.5, 0.35), (0.62, 1.2, 0.95)],
            [(0.32, 0.2, 0.3), (0.45, 0.3, 0.7)],
            [(0.55, 0.2, 0.8), (0.68, 0.45, 0.95)],
            [(0.58, 0.28, 1.3), (0.75, 0.46, 2.1)],
        ][rng.integers(7)]
    )
    return rng.uniform(low, high)


def plain_cabinet(rng):
    depth, half, height = _carcass(rng)
    return [box(0, depth, -half, half, 0, height)]


def cabinet(rng):
    u, (depth, half, height) = rng.uniform, _carcass(rng)
    base = rng.choice([0, u(0.05, 0.2)])
    parts = [box(0, depth, -half, half, base, height)]
    if base:
        parts += legs(rng, depth, half, base) if rng.random() < 0.5 else [box(0, depth - 0.05, -half, half, 0, base)]
    if rng.random() < 0.4:
        parts.append(box(0, depth + u(0.01, 0.04), -half - 0.01, half + 0.01, height, height + 0.03))
    ys = np.linspace(-half, half, rng.integers(1, 2 + int(half / 0.3)) + 1)
    zs = np.linspace(base, height, rng.choice([2, 2, 3, 4, 5]))
    door, gap, out = rng.choice([0, u(0.008, 0.025)], p=[0.3, 0.7]), u(0.003, 0.03), u(0.015, 0.05)
    grip = [(0.015, 0.015), (u(0.04, 0.15), 0.01), (0.01, u(0.04, 0.12))][rng.integers(3)]
    has_grips = not door or rng.random() < 0.8
    for y0, y1 in pairwise(ys):
        for z0, z1 in pairwise(zs):
            parts += [box(depth, depth + door, y0 + gap, y1 - gap, z0 + gap, z1 - gap)] * bool(door)
            y, z = (y0 + y1) / 2 if grip[0] > 0.01 else min(y0 + 0.05, y1 - 0.05, key=abs), z0 + 0.6 * (z1 - z0)
            parts += [box(depth, depth + door + out, y - grip[0], y + grip[0], z - grip[1], z + grip[1])] * has_grips
    if height < 1.1 and rng.random() < 0.2:
        parts.append(box(0, depth * u(0.1, 0.6), -half, half, height, height + u(0.08, 1)))
    return parts


def shelves(rng):
    (depth, half, height), thick = _carcass(rng), rng.uniform(0.015, 0.05)
    zs = np.linspace(0, height - thick, 2 + int(height / rng.uniform(0.3, 0.5)))
    parts = [box(0, depth, -half, half, z, z + thick) for z in zs]
    if rng.random() < 0.15:
        return parts + legs(rng, depth, half, height)
    parts += [
        box(0, depth, y, y + thick, 0, height) for y in np.linspace(-half, half - thick, rng.choice([2, 2, 3, 4]))
    ]
    parts += [box(0, thick / 2, -half, half, 0, height)] * (rng.random() < 0.85)
    parts += [box(0, depth, -half, half, 0, zs[1])] * (len(zs) > 2 and rng.random() < 0.3)
    for z in zs[:-1][rng.random(len(zs) - 1) < rng.choice([0, 0.7])]:
        parts.append(box(0.02, 0.7 * depth, *rng.uniform(-half, half, 2), z, z + 0.7 * zs[1]))
    return parts


def wall_shelf(rng):
    """One to three boards on brackets."""
    depth, half, thick, step, drop = rng.uniform([0.15, 0.25, 0.015, 0.28, 0.06], [0.32, 0.7, 0.05, 0.42, 0.2])
    reach, parts = depth * rng.uniform(0.1, 0.8), []
    for z in step * np.arange(rng.integers(1, 4)):
        parts += [box(0, depth, -half, half, z, z + thick), *pair(0, reach, half - 0.12, half - 0.1, z - drop, z)]
    return parts


def wall_unit(rng):
    """Cabinets and shelves of several heights and depths in a row."""
    parts, start = [], 0.0
    for _ in range(rng.integers(2, 4)):
        unit = (cabinet if rng.random() < 0.6 else shelves)(rng)
        half = max(points[:, 1].max() for points, _ in unit)
        squeeze = min(1, 0.6 / half)
        parts += [(np.add(points * (1, squeeze, 1), (0, start + half * squeeze, 0)), faces) for points, faces in unit]
        start += 2 * half * squeeze
    return parts


def desk(rng):
    u = rng.uniform
    depth, half, height = u(0.45, 0.85), u(0.45, 0.95), u(0.7, 0.8)
    parts = [box(0, depth, -half, half, height - u(0.02, 0.06), height)]
    parts += legs(rng, depth, half, height) if rng.random() < 0.4 else pair(0, depth, half - 0.03, half, 0, height)
    extras = [
        [box(0.02, 0.04, -half, half, u(0, 0.5), height)],
        pair(0.02, depth - 0.02, half - u(0.3, 0.42), half, rng.choice([0, u(0, 0.5)]), height)[: rng.integers(1, 3)],
        [box(0, u(0.03, 0.3), -half, half, height, height + u(0.1, 0.7))],
    ]
    chosen = rng.random(3) < (0.55, 0.6, 0.15)
    if chosen[1] and rng.random() < 0.7:
        parts += [box(depth - 0.02, depth + 0.01, half - 0.24, half - 0.12, z, z + 0.02) for z in (0.52, 0.64)]
    return parts + [part for extra, wanted in zip(extras, chosen) if wanted for part in extra]


def toilet(rng):
    depth, half, height, tank = rng.uniform([0.6, 0.17, 0.36, 0.14], [0.78, 0.23, 0.45, 0.24])
    parts = [box(0.05, depth - 0.12, -0.7 * half, 0.7 * half, 0, height), box(0, depth, -half, half, 0.25, height)]
    return [*parts, box(0, tank, -half - 0.02, half + 0.02, height, rng.uniform(0.68, 0.9))]


def basin(rng):
    depth, half, deep, rim = rng.uniform([0.35, 0.22, 0.1, 0.08], [0.6, 0.6, 0.2, 0.14])
    floor = 0.85 - deep
    parts = [box(0, depth, -half, half, floor - 0.02, floor), box(0, rim, -half, half, floor, 0.85)]
    parts += [
        box(depth - 0.03, depth, -half, half, floor, 0.85),
        *pair(0, depth, min(half - 0.03, 0.25), half, floor, 0.85),
    ]
    tap = rng.uniform(0.95, 1.15)
    parts += [box(0.03, 0.07, -0.02, 0.02, 0.85, tap), box(0.03, 0.2, -0.015, 0.015, tap - 0.03, tap)]
    return parts + [[], [box(0.05, 0.25, -0.1, 0.1, 0, floor)], [box(0, depth, -half, half, 0, floor)]][rng.integers(3)]


def screen(rng):
    u = rng.uniform
    if rng.random() < 0.25:
        depth, half = u(0.2, 0.26), u(0.15, 0.19)
        return [box(0, depth, -half, half, 0, 0.015), *leaning([box(0, 0.008, -half, half, 0, depth)], u(0, 0.5), 0)]
    half, lift, thick = u(0.22, 0.75), u(0.04, 0.18), u(0.02, 0.06)
    top = lift + half * u(1.1, 1.5)
    parts = [box(0, thick, -half, half, lift, top), box(-0.04, 0, -0.04, 0.04, 0, lift + half * u(0.1, 0.7))]
    parts += [box(-u(0.02, 0.35), 0, -0.7 * half, 0.7 * half, lift + 0.03, top - 0.06)] * (rng.random() < 0.4)
    if rng.random() < 0.5:
        parts += pair(thick, thick + 0.008, half - 0.03, half, lift, top)
        parts += [box(thick, thick + 0.008, -half, half, z, z + 0.03) for z in (lift, top - 0.03)]
    parts += [box(0.17, 0.32, -0.22, 0.22, 0, 0.025)] * (half < 0.35 and rng.random() < 0.3)
    return [*parts, box(-u(0.08, 0.14), u(0.08, 0.14), -half * 0.4, half * 0.4, 0, 0.02)]


def panel(rng):
    half, height, thick, bar = rng.uniform([0.12, 0.25, 0.004, 0.02], [0.8, 1.3, 0.05, 0.07])
    frame = pair(0, thick + 0.015, half - bar, half, 0, height)
    frame += [box(0, thick + 0.015, -half, half, z, z + bar) for z in (0, height - bar)]
    return [box(0, thick, -half, half, 0, height), *frame * (rng.random() < 0.6)]


def wall(rng):
    """Straight, with a doorway or a window, or round a corner or a whole room."""
    u = rng.uniform
    thick, half, height = rng.choice([0.001, u(0.05, 0.35)], p=[0.2, 0.8]), u(0.15, 3.2), u(2.1, 3.2)
    style, edge = rng.integers(6), half * u(0.2, 0.8)
    if style < 2:
        sill = [box(0, thick, -edge, edge, 0, 0.9)] * style
        return [*pair(0, thick, edge, half, 0, height), box(0, thick, -edge, edge, 2, height), *sill]
    wings = pair(0, u(1, 5), half - thick, half, 0, height)[: rng.integers(1, 3) * (style == 2)]
    return [box(0, thick, -half, half, 0, height), *wings]


def table(rng):
    depth, half, height = rng.uniform([0.4, 0.2, 0.35], [1.2, 1.2, 0.8])
    return [box(0, depth, -half, half, height - rng.uniform(0.02, 0.12), height), *legs(rng, depth, half, height)]


def lump(rng):
    """A box of any proportions, a slab on the floor or a cube."""
    size = np.exp(rng.uniform(-2.3, 1, 3))
    size = [size, size, size * (2, 2, 0.05), size[0] * rng.uniform(0.9, 1.1, 3)][rng.integers(4)]
    return [box_mesh((0, 0, 0), size)]


def turned(rng):
    """A ball, or a round thing of any profile with few or many sides: a vase, a column, a lamp, a round table."""
    radius, height, steps = rng.uniform(0.1, 0.7), rng.uniform(0.25, 1.9), rng.integers(1, 5)
    profile = np.column_stack([radius * rng.uniform(0.08, 1, steps).repeat(2), np.sort(rng.random(2 * steps)) * height])
    if rng.random() < 0.2:
        angles = np.linspace(0, np.pi, 9)[1:-1]
        profile = radius * np.column_stack([np.sin(angles), -np.cos(angles)])
    profile = np.vstack([(0, profile[0, 1]), profile, (0, profile[-1, 1])])
    mesh = trimesh.creation.revolve(profile, sections=rng.choice([6, 8, 12, 32]), process=False)
    return [(np.array(mesh.vertices), np.array(mesh.faces))]


def stairs(rng):
    half, count = rng.uniform(0.4, 0.8), rng.integers(3, 15)
    return [box(0, 0.27 * (count - step), -half, half, 0.18 * step, 0.18 * (step + 1)) for step in range(count)]


MAKERS = {
    seat: ("seat", 10),
    bench: ("seat", 2),
    bed: ("bed", 6),
    cabinet: ("storage", 10),
    plain_cabinet: ("storage", 4),
    shelves: ("storage", 5),
    wall_unit: ("storage", 3),
    wall_shelf: ("storage", 2),
    desk: ("desk", 5),
    toilet: ("fixture", 1),
    basin: ("fixture", 2),
    screen: ("screen", 3),
    panel: ("panel", 3),
    wall: ("none", 6),
    table: ("none", 3),
    lump: ("none", 5),
    turned: ("none", 3),
    stairs: ("none", 1),
}
"""Each function's kind, and its share of the examples."""
