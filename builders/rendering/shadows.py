"""Which lights matter in a view, and how much of each one a sample sees."""

import numpy as np
from scipy import ndimage

from copasg_builders.compiled import kernel
from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.vectors import dot, minus, moved, read, scaled, tangents, write
from copasg_builders.rendering.interleaving import pattern
from copasg_builders.rendering.lights import ACROSS, ALONG, CENTRE, POWER, RADIUS, arriving
from copasg_builders.rendering.surfaces import MATERIAL, NORMAL, lifted

PERIOD = 4
PATTERN = pattern(PERIOD, 1).reshape(-1, 4)
MOST_LIGHTS = 8
# A light that gives less than this share of the direct light is left out.
FAINTEST = 0.015


def strongest_lights(opaque: Caster, lights: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The rows of `lights` that give the most to these samples."""
    given = np.array([direct_shares(opaque, lights, light, samples).sum() for light in range(len(lights))])
    given *= lights[:, POWER : POWER + 3].sum(axis=1)
    order = np.argsort(-given, kind="stable")[:MOST_LIGHTS]
    return lights[order[given[order] > FAINTEST * given.sum()]]


def direct_shares(opaque: Caster, lights: np.ndarray, light: int, samples: np.ndarray) -> np.ndarray:
    """The (N,) shares of a light's POWER that white surfaces at the samples return, from one shadow ray each."""
    rows = np.arange(len(samples))
    return _unblocked(opaque, lights, light, samples, rows, rows % len(PATTERN))


def visibility(opaque: Caster, lights: np.ndarray, samples: np.ndarray, width: int) -> np.ndarray:
    """(L, N): whether each sample of a lattice sees its own point of each light. Averaged, this gives soft shadows.

    A quarter of the samples go first. The rest cast a ray only where those disagree nearby, which marks a penumbra.
    """
    rows, columns = np.indices((len(samples) // width, width))
    phases, coarse = rows % PERIOD * PERIOD + columns % PERIOD, (rows * width + columns)[::2, ::2]
    coarse_phases = phases[: coarse.shape[0], : coarse.shape[1]].ravel()
    nearest, solid = (rows // 2 * coarse.shape[1] + columns // 2).ravel(), samples[:, MATERIAL] >= 0
    result = np.empty((len(lights), len(samples)), np.float32)
    for light in range(len(lights)):
        lit = _unblocked(opaque, lights, light, samples, coarse.ravel(), coarse_phases).reshape(coarse.shape) > 0
        # Each sample looks at one whole period of verdicts around the nearest one.
        some = ndimage.maximum_filter(lit, PERIOD, mode="nearest", origin=-1).take(nearest)
        every = ndimage.minimum_filter(lit, PERIOD, mode="nearest", origin=-1).take(nearest)
        result[light], doubtful = some, np.flatnonzero(some & ~every & solid)
        result[light, doubtful] = _unblocked(opaque, lights, light, samples, doubtful, phases.take(doubtful)) > 0
    return result


def _unblocked(
    opaque: Caster, lights: np.ndarray, light: int, samples: np.ndarray, rows: np.ndarray, phases: np.ndarray
) -> np.ndarray:
    shares, rays, casting = _shadow_rays(lights, light, samples, rows, phases)
    shares[casting[opaque.blocked(rays)]] = 0
    return shares


@kernel
def _shadow_rays(lights: np.ndarray, light: int, samples: np.ndarray, rows: np.ndarray, phases: np.ndarray) -> tuple:
    """Each row's share of the light if nothing is in the way; the rays of those that have one; and their indices."""
    shares, rays, casting = np.zeros(len(rows)), np.empty((len(rows), 6), np.float32), np.empty(len(rows), np.int64)
    radius, count = lights[light, RADIUS], 0
    for index, row in enumerate(rows):
        if samples[row, MATERIAL] < 0:
            continue
        origin, phase = lifted(samples, row, 2.0), phases[index]
        direction, shares[index], _ = arriving(lights, light, origin, read(samples, row, NORMAL))
        if shares[index] > 0:
            target = moved(read(lights, light, CENTRE), read(lights, light, ACROSS), PATTERN[phase, 0])
            target = moved(target, read(lights, light, ALONG), PATTERN[phase, 1])
            first, second = tangents(direction)
            target = moved(moved(target, first, radius * PATTERN[phase, 2]), second, radius * PATTERN[phase, 3])
            path = minus(target, origin)
            write(rays, count, 0, origin)
            # Whatever lies within the light's own radius, such as its bulb, casts no shadow.
            write(rays, count, 3, scaled(path, max(0.995 - radius / np.sqrt(dot(path, path)), 1e-3)))
            casting[count] = index
            count += 1
    return shares, rays[:count], casting[:count]
